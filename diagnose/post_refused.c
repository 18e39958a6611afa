// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A request that the provider would not take, for any reason but a full send queue. */
#include "diagnose/kind.h"

static struct misfit find_reason(struct diagnosis *d, const struct failure *failure)
{
	const struct ev_post_refused *refusal = failure->event->data;
	const struct request *request = failure->request;
	const struct qp *qp =
		failure->object->kind == OBJECT_QP ? OBJECT_AS(qp, failure->object) : NULL;
	bool is_send = refusal->queue == QUEUE_SEND;
	uint32_t max_sge = !qp	     ? OBJECT_AS(srq, failure->object)->max_sge
			   : is_send ? qp->init.max_send_sge
				     : qp->init.max_recv_sge;

	if (failure->object->undescribed)
		return (struct misfit){};
	if (qp && !is_send && qp->srq)
		return (struct misfit){"srq", "the QP takes its receives from an SRQ",
				       "Post with ibv_post_srq_recv."};
	if ((uint32_t)refusal->num_sge > max_sge)
		return (struct misfit){
			"sge",
			say(d, "it has %d SGEs, and the queue was granted %u", refusal->num_sge,
			    max_sge),
			"Ask for more SGEs when creating the queue, or split the request."};
	if (qp && request && request->send_flags & IBV_SEND_INLINE &&
	    request->bytes > qp->init.max_inline)
		return (struct misfit){
			"inline",
			say(d, "it has %s inline, and max_inline_data is %u",
			    say_bytes(d, request->bytes), qp->init.max_inline),
			"Set IBV_SEND_INLINE only up to the granted max_inline_data."};
	if (qp && !qp->object.preexisting && qp->state < (is_send ? IBV_QPS_RTS : IBV_QPS_INIT))
		return (struct misfit){
			"state",
			say(d, "the QP is in state %s", text_enum(NAMES_qp_state, qp->state).s),
			"Post receives from INIT on, and sends only in RTS."};
	if (is_send && request && failure->error != ENOMEM && failure->error != ENOSPC)
		return request_misfit(d, request);
	return (struct misfit){};
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct ev_post_refused *refusal = failure->event->data;
	const struct queue *queue;
	struct misfit reason;
	struct draft *draft;

	if (failure->event->id != EV_post_refused)
		return false;
	queue = object_queue(failure->object, refusal->queue == QUEUE_SEND);
	if (!queue)
		return true;
	reason = find_reason(d, failure);
	if (!reason.text && (failure->error == ENOMEM || failure->error == ENOSPC)) {
		if (queue->is_send)
			return false;
		reason = (struct misfit){
			"full",
			say(d, "the receive queue is full, at its granted depth of %u",
			    queue->capacity),
			"Post a receive only for each one that has completed, or ask "
			"for a deeper queue."};
	}
	/* A QP that has failed, or that could not be made ready, has its own finding. */
	if (queue->object->kind == OBJECT_QP) {
		const struct qp *qp = OBJECT_AS(qp, queue->object);

		if (qp->failed || qp->stopped ||
		    notes_of(d, queue->object)->refused_state > qp->state)
			return true;
	}
	draft = draft_failure(d, "post-refused", failure, reason.variant ?: "");
	if (!draft)
		return true;
	/* Some programs fill a receive queue by posting until it refuses. */
	if (!g_strcmp0(reason.variant, "full"))
		draft->if_command_succeeded = SEVERITY_NOTE;
	summary(draft, "%s was refused with %s%s%s", say_refused(d, failure),
		say_errno(d, failure->error), reason.text ? ": " : "", reason.text ?: "");
	evidence(draft, "It was posted on %s; of its chain, %u were accepted and %u not.",
		 say_described(d, queue->object), refusal->accepted, refusal->refused);
	advice(draft, "%s",
	       reason.advice
		       ?: "Check that this device and this type of QP take the opcode and flags.");
	return true;
}

const struct kind kind_post_refused = {.failure = failure};
