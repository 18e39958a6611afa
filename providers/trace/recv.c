// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting receives to a QP, an SRQ or a WQ, by the rules of send.c. The three events are alike. */
#include "providers/trace/request.h"

#define UNSET ((struct ibv_recv_wr *)1)

static always_inline void describe_recv(struct ev_post_recv *event, const struct recv_queue *queue,
					const struct ibv_recv_wr *wr, unsigned int sges,
					uint64_t caller)
{
	event->qp_id = queue->object.id;
	event->wr_id = wr->wr_id;
	event->caller = caller;
	event->num_sge = sges;
	put_sges(event->sge, wr->sg_list, sges);
}

__attribute__((noinline)) static void emit_recv(enum event_id id, const struct recv_queue *queue,
						const struct ibv_recv_wr *wr, unsigned int sges,
						uint64_t caller)
{
	EVENT_BUFFER(post_recv) event;

	describe_recv(&event.ev, queue, wr, sges, caller);
	emit(id, &event);
}

static always_inline void record_recv(enum event_id id, const struct recv_queue *queue,
				      const struct ibv_recv_wr *wr, unsigned int sges,
				      uint64_t caller, uint64_t stamp)
{
	size_t size = sizeof(struct ev_post_recv) + (size_t)sges * TAIL_SGES;
	struct ev_post_recv *event = lane_reserve(stamp, id, size);

	if (likely(event)) {
		describe_recv(event, queue, wr, sges, caller);
		lane_commit(event, size);
	} else {
		emit_recv(id, queue, wr, sges, caller);
	}
}

__attribute__((noinline)) static void recvs_refused(const struct recv_queue *queue, uint32_t posted,
						    const struct ibv_recv_wr *bad, int status)
{
	uint32_t refused = 0;

	for (const struct ibv_recv_wr *wr = bad; wr && refused < posted; wr = wr->next)
		refused++;
	record_refusal(queue->object.id, QUEUE_RECV, posted, refused, bad ? bad->wr_id : 0,
		       bad ? bad->num_sge : 0, status);
}

__attribute__((noinline)) static int post_traced(void *key, struct ibv_recv_wr *chain,
						 struct ibv_recv_wr **bad_wr,
						 const struct recv_queue *queue, enum event_id id,
						 uint64_t caller)
{
	uint64_t stamp = read_counter();
	struct ibv_recv_wr *bad = UNSET;
	uint32_t posted = 0;
	int status;

	for (const struct ibv_recv_wr *wr = chain; wr && posted < queue->limits.max_chain;
	     wr = wr->next, posted++) {
		unsigned int sges = sges_to_read(queue->limits, wr->sg_list, wr->num_sge);

		if (likely(sges == 1))
			record_recv(id, queue, wr, 1, caller, stamp);
		else
			record_recv(id, queue, wr, sges, caller, stamp);
	}
	status = queue->post(key, chain, likely(bad_wr) ? &bad : NULL);
	if (bad != UNSET)
		*bad_wr = bad;
	if (unlikely(status))
		recvs_refused(queue, posted, bad && bad != UNSET ? bad : chain, status);
	return status;
}

int shim_post_recv(struct ibv_qp *ibv_qp, struct ibv_recv_wr *chain, struct ibv_recv_wr **bad_wr)
{
	if (posts_wanted(EV_post_recv)) {
		const struct qp *qp = object_peek(&qps, ibv_qp);

		if (likely(qp) || (qp = qp_of(ibv_qp)))
			return post_traced(ibv_qp, chain, bad_wr, &qp->recv, EV_post_recv,
					   INLINE_VERB_CALLER);
		emit_lost();
	}
	return provider_of(ibv_qp->context)->context.ops.post_recv(ibv_qp, chain, bad_wr);
}

int shim_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *chain, struct ibv_recv_wr **bad_wr)
{
	if (posts_wanted(EV_post_srq_recv)) {
		const struct recv_queue *queue = object_peek(&srqs, srq);

		if (likely(queue) || (queue = srq_of(srq)))
			return post_traced(srq, chain, bad_wr, queue, EV_post_srq_recv,
					   INLINE_VERB_CALLER);
		emit_lost();
	}
	return provider_of(srq->context)->context.ops.post_srq_recv(srq, chain, bad_wr);
}

/* A WQ has a slot of its own, so only a known one comes here. */
static int shim_post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *chain,
			     struct ibv_recv_wr **bad_wr)
{
	const struct recv_queue *queue = object_known(&wqs, wq);

	if (!posts_wanted(EV_post_wq_recv))
		return queue->post(wq, chain, bad_wr);
	return post_traced(wq, chain, bad_wr, queue, EV_post_wq_recv, INLINE_VERB_CALLER);
}

void shim_take_wq(struct recv_queue *queue, struct ibv_wq *wq)
{
	queue->post = (post_recv_fn *)wq->post_recv;
	if (wq->post_recv && runtime_records(CLASS_REQUESTS))
		wq->post_recv = shim_post_wq_recv;
}
