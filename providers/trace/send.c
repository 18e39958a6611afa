// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * ibv_post_send. A request is recorded before the provider sees it: afterwards another thread may
 * already have polled its completion and freed it.
 */
#include <errno.h>

#include "providers/trace/request.h"

/* Tells a bad_wr that the provider left alone from one that it set, even to NULL. */
#define UNSET ((struct ibv_send_wr *)1)

__attribute__((noinline)) static void emit_send(const struct qp *qp, const struct ibv_send_wr *wr,
						uint64_t caller)
{
	EVENT_BUFFER(post_send) event;

	describe_send(&event.ev, qp, wr, sges_to_read(qp->send_limits, wr->sg_list, wr->num_sge),
		      caller);
	emit(EV_post_send, &event);
}

__attribute__((noinline)) static void
emit_send_details(const struct qp *qp, const struct ibv_send_wr *wr, uint64_t stamp)
{
	const struct ibv_mw_bind_info *bind = &wr->bind_mw.bind_info;
	uint32_t qp_id = qp->recv.object.id;

	if (qp->type == IBV_QPT_UD)
		EMIT_FAST(stamp, wr_ud_addr, qp_id, known_id(&ahs, wr->wr.ud.ah),
			  wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (qp->type == IBV_QPT_XRC_SEND)
		EMIT_FAST(stamp, wr_xrc_srq, qp_id, wr->qp_type.xrc.remote_srqn);
	if (wr->opcode == IBV_WR_BIND_MW)
		EMIT(wr_bind_mw, qp_id, known_id(&mws, wr->bind_mw.mw), known_id(&mrs, bind->mr),
		     wr->bind_mw.rkey, bind->addr, bind->length, bind->mw_access_flags);
}

void record_any_send(const struct qp *qp, const struct ibv_send_wr *wr, uint64_t caller,
		     uint64_t stamp)
{
	unsigned int sges = sges_to_read(qp->send_limits, wr->sg_list, wr->num_sge);

	if (lane_has_room(send_size(sges))) {
		/* lane_put() asks for one line, which is all that a record with one SGE needs. */
		for (size_t ahead = 64; ahead < send_size(sges); ahead += 64)
			lane_prefetch(thread.pos + LANE_PREFETCH + ahead);
		describe_send(lane_next_event(), qp, wr, sges, caller);
		publish_send(sges, stamp);
	} else {
		emit_send(qp, wr, caller);
	}
	if (unlikely(has_details(qp, wr)))
		emit_send_details(qp, wr, stamp);
}

void record_refusal(uint32_t queue_id, uint8_t queue, uint32_t posted, uint32_t refused,
		    uint64_t wr_id, int num_sge, int status)
{
	EMIT(post_refused, queue_id, queue, wr_id, posted - refused, refused, num_sge,
	     status_to_rc(status, errno));
}

/* Only the requests from `bad` on are still the caller's, so only they may be read. */
__attribute__((noinline)) static int sends_refused(const struct qp *qp, uint32_t posted,
						   const struct ibv_send_wr *bad, int status)
{
	uint32_t refused = 0;

	for (const struct ibv_send_wr *wr = bad; wr && refused < posted; wr = wr->next)
		refused++;
	record_refusal(qp->recv.object.id, QUEUE_SEND, posted, refused, bad ? bad->wr_id : 0,
		       bad ? bad->num_sge : 0, status);
	return status;
}

__attribute__((noinline)) static int post_chain(struct ibv_qp *ibv_qp, struct ibv_send_wr *chain,
						struct ibv_send_wr **bad_wr, const struct qp *qp,
						uint64_t caller)
{
	uint64_t stamp = read_counter();
	struct ibv_send_wr *bad = UNSET;
	uint32_t posted = 0;
	int status;

	for (const struct ibv_send_wr *wr = chain; wr && posted < qp->send_limits.max_chain;
	     wr = wr->next, posted++)
		record_send(qp, wr, caller, stamp);
	status = qp->post_send(ibv_qp, chain, likely(bad_wr) ? &bad : NULL);
	if (bad != UNSET)
		*bad_wr = bad;
	/* A provider that fails without naming a request, as at a doorbell, has sent none. */
	if (unlikely(status))
		sends_refused(qp, posted, bad && bad != UNSET ? bad : chain, status);
	return status;
}

/* By way of the device, since looking up one QP of thousands would miss the cache. */
__attribute__((noinline)) static int post_untraced(struct ibv_qp *qp, struct ibv_send_wr *chain,
						   struct ibv_send_wr **bad_wr)
{
	return provider_of(qp->context)->context.ops.post_send(qp, chain, bad_wr);
}

__attribute__((noinline)) static int post_slowly(struct ibv_qp *ibv_qp, struct ibv_send_wr *chain,
						 struct ibv_send_wr **bad_wr, uint64_t caller)
{
	const struct qp *qp = qp_of(ibv_qp);

	if (qp)
		return post_chain(ibv_qp, chain, bad_wr, qp, caller);
	emit_lost();
	return post_untraced(ibv_qp, chain, bad_wr);
}

int shim_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *chain, struct ibv_send_wr **bad_wr)
{
	const struct qp *qp;
	int status;

	if (!lane_has_room(send_size(1)))
		return posts_wanted(EV_post_send)
			       ? post_slowly(ibv_qp, chain, bad_wr, INLINE_VERB_CALLER)
			       : post_untraced(ibv_qp, chain, bad_wr);
	qp = object_peek(&qps, ibv_qp);
	if (unlikely(!qp))
		return post_slowly(ibv_qp, chain, bad_wr, INLINE_VERB_CALLER);
	if (unlikely(!chain) || unlikely(chain->next) || !is_usual(qp, chain))
		return post_chain(ibv_qp, chain, bad_wr, qp, INLINE_VERB_CALLER);
	/* The usual post, with no loop and little to remember: only this request can be refused. */
	describe_send(lane_next_event(), qp, chain, 1, INLINE_VERB_CALLER);
	publish_send(1, lane_stamp_after_stores());
	status = qp->post_send(ibv_qp, chain, bad_wr);
	if (unlikely(status))
		return sends_refused(qp, 1, chain, status);
	return 0;
}

/* A type 1 window is bound by a request that the provider builds, and that completes like any. */
int shim_bind_mw(struct ibv_qp *ibv_qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	const struct qp *qp = qp_of(ibv_qp);
	struct ibv_send_wr wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info},
	};
	int status;

	if (qp)
		record_send(qp, &wr, INLINE_VERB_CALLER, read_counter());
	else
		emit_lost();
	status = provider_of(ibv_qp->context)->context.ops.bind_mw(ibv_qp, mw, bind);
	if (status && qp)
		sends_refused(qp, 1, &wr, status);
	return status;
}
