// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A request that its keys do not cover. The culprit goes to a second MR, so that the requests
 * around it are sound.
 */
#include "tests/faults/faults.h"

static struct ibv_mr *register_target(struct end *end, struct ibv_pd *pd, unsigned int access)
{
	size_t length = end->mr->length;
	void *buffer = rig_map(2 * length);
	struct ibv_mr *mr = MUST_MAKE(AT("target_site", ibv_reg_mr(pd, buffer, length, access)));

	fact_unsigned("target_addr", (uintptr_t)buffer);
	fact_unsigned("target_length", length);
	fact("target_key", end->is_client ? mr->lkey : mr->rkey);
	return mr;
}

/* Where a request must start to end --excess past a range; an atomic stays aligned. */
static uint64_t start_for_overrun(struct end *end, const struct ibv_mr *mr)
{
	bool is_atomic = end->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	uint64_t excess = is_atomic ? (asked.excess + 7) & ~7ULL : asked.excess;

	fact_unsigned("bytes_past_end", excess);
	return (uintptr_t)mr->addr + mr->length + excess - end->size;
}

struct target {
	uint64_t addr, key;
};

enum flaw {
	PAST_END,
	DEREGISTERED,
	NO_RIGHT,
	OTHER_PD,
};

struct flawed {
	struct target target;
	struct ibv_mr *mr;
	struct ibv_pd *other_pd;
};

static unsigned int access_without_right(struct end *end)
{
	if (end->is_client) {
		fact_text("missing_right", "LOCAL_WRITE");
		return 0;
	}
	if (end->opcode == IBV_WR_RDMA_READ) {
		fact_text("missing_right", "REMOTE_READ");
		return RIG_ALL_ACCESS & ~IBV_ACCESS_REMOTE_READ;
	}
	if (end->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		fact_text("missing_right", "REMOTE_ATOMIC");
		return RIG_ALL_ACCESS & ~IBV_ACCESS_REMOTE_ATOMIC;
	}
	fact_text("missing_right", "REMOTE_WRITE");
	return RIG_ALL_ACCESS & ~IBV_ACCESS_REMOTE_WRITE;
}

static struct flawed make_flawed(struct end *end, enum flaw flaw)
{
	struct flawed flawed = {};

	if (flaw == OTHER_PD)
		flawed.other_pd = MUST_MAKE(ibv_alloc_pd(end->rig.context));
	flawed.mr = register_target(end, flaw == OTHER_PD ? flawed.other_pd : end->rig.pd,
				    flaw == NO_RIGHT ? access_without_right(end) : RIG_ALL_ACCESS);
	flawed.target.addr =
		flaw == PAST_END ? start_for_overrun(end, flawed.mr) : (uintptr_t)flawed.mr->addr;
	flawed.target.key = end->is_client ? flawed.mr->lkey : flawed.mr->rkey;
	if (flaw == DEREGISTERED) {
		MUST(AT("deregister_site", ibv_dereg_mr(flawed.mr)));
		flawed.mr = NULL;
	}
	return flawed;
}

static void release(struct flawed *flawed)
{
	if (flawed->mr)
		MUST(ibv_dereg_mr(flawed->mr));
	if (flawed->other_pd)
		MUST(ibv_dealloc_pd(flawed->other_pd));
}

static void remote_fault(struct end *end, enum flaw flaw)
{
	struct flawed flawed = {};
	struct request culprit;
	struct target target;

	end_establish(end);
	if (!end->is_client)
		flawed = make_flawed(end, flaw);
	provide_receives(end, requests_around_culprit());
	link_swap(end, &flawed.target, &target, sizeof(target));
	if (end->is_client) {
		request_init(&culprit, end, asked.wr_id);
		rig_set_target(&culprit.wr, target.addr, target.key);
		expect("status", post_culprit(end, &culprit), IBV_WC_REM_ACCESS_ERR);
	}
	meet(end);
	release(&flawed);
}

static void local_fault(struct end *end, enum flaw flaw)
{
	enum ibv_wc_status status;
	struct request culprit;
	struct flawed flawed;

	end_establish(end);
	provide_receives(end, requests_around_culprit());
	if (!end->is_client)
		return;
	flawed = make_flawed(end, flaw);
	request_init(&culprit, end, asked.wr_id);
	culprit.sge.addr = flawed.target.addr;
	culprit.sge.lkey = flawed.target.key;
	/* For a source it cannot read, Soft-RoCE gives 2 or 4 on 6.1, and only flushes on 6.12. */
	status = post_culprit(end, &culprit);
	if (status == IBV_WC_LOC_QP_OP_ERR)
		fact("status", status);
	else
		expect_either("status", status, IBV_WC_LOC_PROT_ERR, IBV_WC_WR_FLUSH_ERR);
	release(&flawed);
}

#define DEFINE_FLAW(name, flaw) \
	static void remote_##name(struct end *end) \
	{ \
		remote_fault(end, flaw); \
	} \
	static void local_##name(struct end *end) \
	{ \
		local_fault(end, flaw); \
	}

DEFINE_FLAW(past_end, PAST_END)
DEFINE_FLAW(deregistered, DEREGISTERED)
DEFINE_FLAW(no_right, NO_RIGHT)
DEFINE_FLAW(other_pd, OTHER_PD)

const struct scenario access_scenarios[] = {
	{"remote-access.past-end", "ends --excess past the MR", remote_past_end, TWO_ENDS},
	{"remote-access.deregistered", "a stale rkey", remote_deregistered, TWO_ENDS},
	{"remote-access.no-right", "the MR lacks the opcode's right", remote_no_right, TWO_ENDS},
	{"remote-access.other-pd", "an rkey from another PD", remote_other_pd, TWO_ENDS},
	{"local-access.past-end", "the SGE ends --excess past its MR", local_past_end, TWO_ENDS},
	{"local-access.deregistered", "a stale lkey", local_deregistered, TWO_ENDS},
	{"local-access.no-right", "into an MR without LOCAL_WRITE", local_no_right, TWO_ENDS,
	 "read"},
	{"local-access.other-pd", "an lkey from another PD", local_other_pd, TWO_ENDS},
	{},
};
