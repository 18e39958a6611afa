// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Calls that fail at once. Each scenario then gives up, as a real program would. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/faults/faults.h"

/* A QP in INIT, whose path leads to itself. */
static void prepare_rtr(struct end *end)
{
	end_create(end);
	end_swap_cards(end);
	end->path.qp_state = IBV_QPS_INIT;
	MUST(ibv_modify_qp(end->qp, &end->path, RIG_INIT_MASK));
	end->path.qp_state = IBV_QPS_RTR;
}

static int modify(struct end *end, int mask)
{
	return AT("site", ibv_modify_qp(end->qp, &end->path, mask));
}

static void no_grh(struct end *end)
{
	prepare_rtr(end);
	end->path.ah_attr.is_global = 0;
	fact_text("field", "is_global");
	expect("errno", modify(end, RIG_RTR_MASK), EINVAL);
}

static void missing_bit(struct end *end)
{
	prepare_rtr(end);
	fact_text("field", "MIN_RNR_TIMER");
	expect("errno", modify(end, RIG_RTR_MASK & ~IBV_QP_MIN_RNR_TIMER), EINVAL);
}

static void skipped_state(struct end *end)
{
	prepare_rtr(end);
	end->path.qp_state = IBV_QPS_RTS;
	fact_text("skipped_state", "RTR");
	expect("errno", modify(end, RIG_RTS_MASK), EINVAL);
}

static void empty_gid(struct end *end)
{
	prepare_rtr(end);
	end->path.ah_attr.grh.sgid_index = 9;
	fact_text("field", "sgid_index");
	fact("sgid_index", end->path.ah_attr.grh.sgid_index);
	fact_address("usable_gid", &end->rig.gid);
	expect_either("errno", modify(end, RIG_RTR_MASK), ENODATA, EINVAL);
}

/* An address on the test guest's own link, where no neighbour answers. */
static void no_route(struct end *end)
{
	union ibv_gid *gid = &end->path.ah_attr.grh.dgid;

	prepare_rtr(end);
	gid->raw[15] = gid->raw[15] == 254 ? 253 : 254;
	fact_address("dest_gid", gid);
	expect("errno", modify(end, RIG_RTR_MASK), ETIMEDOUT);
}

static void create_above(struct end *end, size_t offset, const char *field, uint32_t limit)
{
	struct ibv_qp_init_attr_ex attr;
	uint32_t value = limit + asked.excess;
	struct ibv_qp *qp;

	end->cq = rig_create_cq(&end->rig, 16, NULL);
	attr = rig_qp_attr(&end->rig, end->cq, 16, 1);
	memcpy((char *)&attr.cap + offset, &value, sizeof(value));
	fact_text("field", field);
	fact("value", value);
	fact("limit", limit);
	qp = AT("site", ibv_create_qp_ex(end->rig.context, &attr));
	expect("errno", qp ? 0 : errno, EINVAL);
}

#define CAP(field) offsetof(struct ibv_qp_cap, field), #field

static void too_deep(struct end *end)
{
	create_above(end, CAP(max_send_wr), end->rig.device.max_qp_wr);
}

static void too_many_sges(struct end *end)
{
	create_above(end, CAP(max_recv_sge), end->rig.device.max_sge);
}

static void register_in_vain(struct end *end, void *buffer, size_t length, unsigned int access,
			     int meant)
{
	struct ibv_mr *mr = AT("site", ibv_reg_mr(end->rig.pd, buffer, length, access));

	expect("errno", mr ? 0 : errno, meant);
	fact_unsigned("addr", (uintptr_t)buffer);
	fact_unsigned("length", length);
}

static void read_only(struct end *end)
{
	void *buffer = rig_map(asked.size);

	MUST(mprotect(buffer, asked.size, PROT_READ));
	register_in_vain(end, buffer, asked.size, RIG_ALL_ACCESS, EFAULT);
}

/* Far below where the kernel puts new mappings, so that no tracer's mmap fills the hole. */
static void unmapped(struct end *end)
{
	register_in_vain(end, (void *)0x10000000, asked.size, RIG_ALL_ACCESS, EFAULT);
}

static void bad_flags(struct end *end)
{
	fact_text("missing_right", "LOCAL_WRITE");
	register_in_vain(end, rig_map(asked.size), asked.size, IBV_ACCESS_REMOTE_WRITE, EINVAL);
}

/* Root is held to the limit only without CAP_IPC_LOCK. */
static void drop_ipc_lock(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	MUST((int)syscall(SYS_capget, &header, sets));
	sets->effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	sets->permitted &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	MUST((int)syscall(SYS_capset, &header, sets));
}

/* The request alone would fit: only with what is pinned already does it pass the limit. */
static void memlock(struct end *end)
{
	size_t page = getpagesize(), unit = (asked.size + page - 1) / page * page;
	struct rlimit limit = {16 * unit, 16 * unit};

	MUST(setrlimit(RLIMIT_MEMLOCK, &limit));
	drop_ipc_lock();
	end->mr = rig_create_buffer(&end->rig, 10 * unit, RIG_ALL_ACCESS);
	fact_unsigned("limit", limit.rlim_cur);
	fact_unsigned("pinned", end->mr->length);
	register_in_vain(end, rig_map(7 * unit), 7 * unit, RIG_ALL_ACCESS, ENOMEM);
}

/* The holders stay alive to the end, as in a program that ignores the error. */
static void busy_pd(struct end *end)
{
	end_create(end);
	expect("errno", AT("site", ibv_dealloc_pd(end->rig.pd)), EBUSY);
	end_abandon(end);
}

static void busy_cq(struct end *end)
{
	end_create(end);
	expect("errno", AT("site", ibv_destroy_cq(end->cq)), EBUSY);
	end->cq = NULL;
}

const struct scenario refusal_scenarios[] = {
	{"qp-modify-refused.no-grh", "RTR with is_global=0 on Ethernet", no_grh},
	{"qp-modify-refused.missing-bit", "RTR without MIN_RNR_TIMER in the mask", missing_bit},
	{"qp-modify-refused.skipped-state", "from INIT to RTS", skipped_state},
	{"qp-modify-refused.empty-gid", "an sgid_index that holds no GID", empty_gid},
	{"qp-modify-refused.no-route", "a GID that nothing on the link has", no_route},
	{"qp-create-refused.depth", "max_send_wr is --excess too high", too_deep},
	{"qp-create-refused.sges", "max_recv_sge is --excess too high", too_many_sges},
	{"mr-refused.read-only", "write access to a read-only range", read_only},
	{"mr-refused.unmapped", "a range that is not mapped", unmapped},
	{"mr-refused.flags", "REMOTE_WRITE without LOCAL_WRITE", bad_flags},
	{"memlock-limit.second-mr", "10 and 7 times --size, where 16 may be pinned", memlock},
	{"object-busy.pd", "a PD that an MR and a QP hold", busy_pd},
	{"object-busy.cq", "a CQ that a QP holds", busy_cq},
	{},
};
