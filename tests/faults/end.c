// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One end of a scenario: its objects, and the requests that it posts. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/faults/faults.h"

enum {
	/* Good requests and receives bear wr_ids that no culprit is likely to. */
	WARM_UP_WR_ID = 1000000,
	AHEAD_WR_ID = 2000000,
	BEHIND_WR_ID = 3000000,
	RECEIVE_WR_ID = 4000000,
	COMPLETION_TIMEOUT_MS = 30000,
};

uint64_t or_default(uint64_t asked_for, uint64_t fallback)
{
	return asked_for ? asked_for : fallback;
}

uint32_t requests_around_culprit(void)
{
	return asked.ahead + 1 + asked.behind;
}

void end_open(struct end *end)
{
	rig_open(&end->rig, asked.device, asked.extended);
	end->size = end->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? sizeof(uint64_t) : asked.size;
	end->depth = 128 + asked.warm_up + requests_around_culprit() + asked.count;
	end->cq_entries = 2 * end->depth;
	fact_of_end(end, "pid", getpid());
	fact_text("device", ibv_get_device_name(end->rig.context->device));
}

/* Room for a request of --size that starts anywhere a scenario puts it; atomics need the rounding. */
static size_t buffer_length(struct end *end)
{
	return (2 * (size_t)end->size + asked.excess + 7) & ~(size_t)7;
}

void end_create(struct end *end)
{
	struct ibv_pd *pd = end->rig.pd;
	size_t length = buffer_length(end);
	void *buffer = rig_map(2 * length);
	struct ibv_qp_init_attr_ex attr;

	end->cq = rig_create_cq(&end->rig, end->cq_entries, end->channel);
	attr = rig_qp_attr(&end->rig, end->cq, end->depth, 1);
	end->qp = MUST_MAKE(AT("qp_site", ibv_create_qp_ex(pd->context, &attr)));
	end->granted = attr.cap;
	end->mr = MUST_MAKE(AT("mr_site", ibv_reg_mr(pd, buffer, length, RIG_ALL_ACCESS)));
	fact_of_end(end, "qp_num", end->qp->qp_num);
	fact_of_end(end, "mr_addr", (uintptr_t)buffer);
	fact_of_end(end, "mr_length", length);
}

void end_swap_cards(struct end *end)
{
	struct card card;

	memset(&card, 0, sizeof(card));
	card.address.gid = end->rig.gid;
	if (end->qp) {
		card.address = rig_address_of(&end->rig, end->qp);
		card.addr = (uintptr_t)end->mr->addr;
		card.rkey = end->mr->rkey;
	}
	link_swap(end, &card, &end->peer, sizeof(card));
	end->path = rig_path_to(&end->rig, end->peer.address);
}

void end_connect(struct end *end)
{
	rig_connect(end->qp, end->path);
	meet(end);
}

void end_establish(struct end *end)
{
	end_create(end);
	end_swap_cards(end);
	end_connect(end);
	warm_up(end);
}

void announce_hang(struct end *end)
{
	meet(end);
	facts_print(true);
}

void end_close(struct end *end)
{
	if (asked.hang) {
		announce_hang(end);
		for (;;)
			pause();
	}
	meet(end);
	wait_for_peer_to_finish(end);
	if (end->qp)
		MUST(ibv_destroy_qp(end->qp));
	if (end->mr)
		MUST(ibv_dereg_mr(end->mr));
	if (end->cq)
		MUST(ibv_destroy_cq(end->cq));
	if (end->channel)
		MUST(ibv_destroy_comp_channel(end->channel));
	if (end->rig.pd)
		rig_close(&end->rig);
}

void end_abandon(struct end *end)
{
	end->qp = NULL;
	end->mr = NULL;
	end->cq = NULL;
	end->channel = NULL;
	end->rig.pd = NULL;
}

void request_init(struct request *request, struct end *end, uint64_t wr_id)
{
	rig_split(&request->sge, 1, end->mr, end->size);
	request->wr = (struct ibv_send_wr){
		.wr_id = wr_id,
		.sg_list = &request->sge,
		.num_sge = 1,
		.opcode = end->opcode,
		.send_flags = IBV_SEND_SIGNALED,
	};
	rig_set_target(&request->wr, end->peer.addr, end->peer.rkey);
}

struct request *chain_new(struct end *end, uint32_t count, uint64_t first_wr_id)
{
	struct request *chain = MUST_MAKE(calloc(count + 1, sizeof(*chain)));

	for (uint32_t i = 0; i < count; i++) {
		request_init(&chain[i], end, first_wr_id + i);
		chain[i].wr.next = i + 1 < count ? &chain[i + 1].wr : NULL;
	}
	return chain;
}

void post_receive(struct end *end, uint64_t wr_id, uint32_t length)
{
	struct ibv_sge sge = {(uintptr_t)end->mr->addr, length, end->mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = wr_id, .sg_list = &sge, .num_sge = 1}, *bad_wr;

	MUST(AT("receive_site", ibv_post_recv(end->qp, &wr, &bad_wr)));
}

static bool owes_receives(struct end *end)
{
	return !end->is_client && rig_takes_receive(end->opcode);
}

void provide_receives(struct end *end, uint32_t count)
{
	for (uint32_t i = 0; owes_receives(end) && i < count; i++)
		post_receive(end, RECEIVE_WR_ID + i, end->size);
	meet(end);
}

struct ibv_wc wait_for_completion(struct end *end)
{
	struct ibv_wc wc;

	for (int waited_ms = 0; !rig_poll(&end->rig, end->cq, 1, &wc); waited_ms++) {
		if (waited_ms == COMPLETION_TIMEOUT_MS)
			errx(1, "a completion did not come");
		rig_sleep_ms(1);
	}
	return wc;
}

static void wait_for_success(struct end *end)
{
	struct ibv_wc wc = wait_for_completion(end);

	if (wc.status)
		errx(1, "a good request got status %d", wc.status);
}

void transfer(struct end *end, struct request *request)
{
	MUST(rig_post(&end->rig, end->qp, &request->wr));
	wait_for_success(end);
}

void warm_up(struct end *end)
{
	provide_receives(end, asked.warm_up);
	for (uint64_t i = 0; i < asked.warm_up; i++) {
		struct request request;

		request_init(&request, end, WARM_UP_WR_ID + i);
		if (end->is_client)
			transfer(end, &request);
		else if (owes_receives(end))
			wait_for_success(end);
	}
	fact("warm_up", (int64_t)asked.warm_up);
	meet(end);
}

void state_request(const struct request *request)
{
	fact_unsigned("wr_id", request->wr.wr_id);
	fact("length", request->sge.length);
}

enum ibv_wc_status post_culprit(struct end *end, struct request *culprit)
{
	struct request *ahead = chain_new(end, asked.ahead, AHEAD_WR_ID);
	struct request *behind = chain_new(end, asked.behind, BEHIND_WR_ID);
	struct ibv_send_wr *first = asked.ahead ? &ahead->wr : &culprit->wr, *bad_wr;
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	int flushes = 0;

	if (asked.ahead)
		ahead[asked.ahead - 1].wr.next = &culprit->wr;
	culprit->wr.next = asked.behind ? &behind->wr : NULL;
	state_request(culprit);
	MUST(AT("site", RIG_POST(&end->rig, end->qp, first, &bad_wr)));
	for (uint32_t i = 0; i < requests_around_culprit(); i++) {
		struct ibv_wc wc = wait_for_completion(end);

		if (wc.wr_id == culprit->wr.wr_id)
			status = wc.status;
		else
			flushes += wc.status == IBV_WC_WR_FLUSH_ERR;
	}
	fact("other_flushes", flushes);
	free(ahead);
	free(behind);
	return status;
}
