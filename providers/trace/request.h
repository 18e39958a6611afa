/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Recording one send request, for the classic and the extended API alike. */
#ifndef PROVIDERS_TRACE_REQUEST_H
#define PROVIDERS_TRACE_REQUEST_H

#include "providers/trace/shim.h"

#define always_inline inline __attribute__((always_inline))

/* Newer than the oldest headers that we build with. */
#define WR_FLUSH 14
#define WR_ATOMIC_WRITE 15

static always_inline bool posts_wanted(enum event_id id)
{
	return wanted(id) || wanted(EV_post_refused);
}

static always_inline unsigned int sges_to_read(struct queue_limits limits,
					       const struct ibv_sge *list, int num_sge)
{
	if (unlikely((unsigned int)num_sge > limits.max_sge))
		num_sge = num_sge < 0 ? 0 : limits.max_sge;
	return likely(list) ? num_sge : 0;
}

/* Field by field: the program has just stored them so, and a wider load would have to wait. */
static always_inline void put_sges(char *tail, const struct ibv_sge *list, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		const volatile struct ibv_sge *sge = &list[i];

		sge_put(tail, count, i, (struct event_sge){sge->addr, sge->length, sge->lkey});
	}
}

/* The request's unions hold whatever was there before, so only what the opcode uses is read. */
static always_inline void describe_send(struct ev_post_send *event, const struct qp *qp,
					const struct ibv_send_wr *wr, unsigned int sges,
					uint64_t caller)
{
	const unsigned int rdma = 1 << IBV_WR_RDMA_WRITE | 1 << IBV_WR_RDMA_WRITE_WITH_IMM |
				  1 << IBV_WR_RDMA_READ | 1 << WR_FLUSH | 1 << WR_ATOMIC_WRITE;
	const unsigned int atomic =
		1 << IBV_WR_ATOMIC_CMP_AND_SWP | 1 << IBV_WR_ATOMIC_FETCH_AND_ADD;
	const unsigned int invalidate = 1 << IBV_WR_LOCAL_INV | 1 << IBV_WR_SEND_WITH_INV;
	unsigned int opcode = wr->opcode, kind = 1U << opcode % 32;
	uint64_t remote_addr = 0;
	uint32_t rkey = 0;

	if (likely(kind & rdma)) {
		remote_addr = wr->wr.rdma.remote_addr;
		rkey = wr->wr.rdma.rkey;
	} else if (unlikely(kind & atomic)) {
		remote_addr = wr->wr.atomic.remote_addr;
		rkey = wr->wr.atomic.rkey;
	} else if (unlikely(kind & invalidate)) {
		rkey = wr->invalidate_rkey;
	}
	event->qp_id = qp->recv.object.id;
	event->wr_id = wr->wr_id;
	event->opcode = opcode;
	event->send_flags = wr->send_flags;
	event->remote_addr = remote_addr;
	event->rkey = rkey;
	event->caller = caller;
	event->num_sge = sges;
	put_sges(event->sge, wr->sg_list, sges);
}

static always_inline bool has_details(const struct qp *qp, const struct ibv_send_wr *wr)
{
	return qp->addresses_each || wr->opcode == IBV_WR_BIND_MW;
}

static always_inline bool is_usual(const struct qp *qp, const struct ibv_send_wr *wr)
{
	return likely(wr->num_sge == 1) && likely(wr->sg_list) && likely(!has_details(qp, wr));
}

static always_inline size_t send_size(unsigned int sges)
{
	return RECORD_HEADER + sizeof(struct ev_post_send) + (size_t)sges * TAIL_SGES;
}

/* For a request that has been described at lane_next_event(). */
static always_inline void publish_send(unsigned int sges, uint64_t stamp)
{
	lane_commit(lane_put(thread.pos, stamp, EV_post_send), send_size(sges) - RECORD_HEADER);
}

void record_any_send(const struct qp *qp, const struct ibv_send_wr *wr, uint64_t caller,
		     uint64_t stamp);

static always_inline void record_send(const struct qp *qp, const struct ibv_send_wr *wr,
				      uint64_t caller, uint64_t stamp)
{
	if (likely(is_usual(qp, wr)) && lane_has_room(send_size(1))) {
		describe_send(lane_next_event(), qp, wr, 1, caller);
		publish_send(1, stamp);
	} else {
		record_any_send(qp, wr, caller, stamp);
	}
}

/* Takes back the last `refused` of the `posted` requests just recorded. Keeps errno. */
void record_refusal(uint32_t queue_id, uint8_t queue, uint32_t posted, uint32_t refused,
		    uint64_t wr_id, int num_sge, int status);

#endif
