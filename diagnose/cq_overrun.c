// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* More completions than the CQ holds. Unless the program reads async events, they just vanish. */
#include "diagnose/kind.h"

#define NAME "cq-overrun"
/* A request that is younger may simply be in flight. */
#define SETTLED (50 * MS)

/* Messages that the peer knows to have arrived, and that this end never polled. */
static uint64_t missing_receives(const struct qp *qp)
{
	if (!qp->peer || !queue_is_whole(&qp->peer->sq) || !queue_is_whole(&qp->rq) ||
	    qp->init.qp_type != IBV_QPT_RC)
		return 0;
	return elapsed(qp->received, qp->peer->delivered);
}

static uint64_t all_missing_receives(const struct cq *cq)
{
	uint64_t missing = 0;

	for (unsigned int i = 0; i < cq->queues->len; i++) {
		const struct queue *queue = cq->queues->pdata[i];

		if (!queue->is_send && queue->object->kind == OBJECT_QP)
			missing += missing_receives(OBJECT_AS(qp, queue->object));
	}
	return missing;
}

static struct draft *tell(struct diagnosis *d, struct cq *cq, uint64_t time, bool certain)
{
	struct draft *draft = draft_open(d, NAME, SEVERITY_ERROR, cq->object.owner, time,
					 cq->object.creation.caller, "");
	uint64_t receives = all_missing_receives(cq);
	uint64_t needed = cq->peak_owed > cq->cqe ? cq->peak_owed : cq->cqe + receives + cq->owed;

	notes_of(d, &cq->object)->cause = d->latest;
	if (!draft)
		return NULL;
	draft->finding.likely = !certain;
	draft->rests_on = certain ? 0 : time;
	summary(draft, "%s, %s, %soverflowed: it holds %s completions%s",
		say_object(d, &cq->object), say_origin(d, &cq->object), certain ? "" : "likely ",
		text_count(cq->cqe).s,
		needed > cq->cqe ? say(d, ", and %s were owed at once", text_count(needed).s) : "");
	if (certain)
		evidence(draft, "The device reported the async event CQ_ERR.");
	evidence(draft, "The program polled %s from it in all.",
		 say_count(d, cq->completions, "completion"));
	if (cq->owed + cq->vanished)
		evidence(draft, "No completion was polled for %s.",
			 say_count(d, cq->owed + cq->vanished, "signaled send"));
	if (receives)
		evidence(draft, "No completion was polled for %s that the peer delivered.",
			 say_count(d, receives, "message"));
	advice(draft,
	       "Make the CQ as large as all the queues that complete on it together (here at "
	       "least %s), or poll before posting more, or signal fewer sends.",
	       text_count(MAX(needed, cq->cqe + 1ULL)).s);
	return draft;
}

/* An overflowed CQ gives all that it holds, and then looks empty. */
static bool went_missing(const struct qp *qp, const struct cq *cq, const struct request *request)
{
	uint64_t looked = MAX(cq->drained, cq->idle_reported);
	bool oversubscribed = cq->peak_owed > cq->cqe;

	if (cq->longest_run < cq->cqe || looked < request->posted)
		return false;
	if (!request->queue->is_send)
		return missing_receives(qp) && cq->last_poll > qp->peer->sq.last_success &&
		       looked >= cq->last_poll && !cq->run;
	/* Receives can fill the CQ too. */
	if (!oversubscribed && (cq->longest_run > cq->cqe || cq->completions <= qp->sq.succeeded))
		return false;
	return request->overtaken || cq->completions == cq->cqe ||
	       elapsed(request->posted, looked) >= SETTLED;
}

static bool never_polled(const struct cq *cq, const struct request *request)
{
	return request->queue->is_send && cq->owed > cq->cqe &&
	       MAX(cq->last_poll, cq->idle_reported) < request->posted;
}

/* A QP whose completion finds no room fails, and its peer then gets no answer. */
static bool explain_by_peer(struct diagnosis *d, struct incident *incident)
{
	const struct request *send = incident->request;
	struct qp *peer = incident->qp->peer;
	struct cq *cq = peer->rq.cq;
	struct draft *draft;

	if (!cq || !cq->cqe || !incident_is_send(incident) ||
	    !opcode_consumes_receive(send->opcode))
		return false;
	d->latest = notes_of(d, &cq->object)->cause;
	if (!d->latest && (!queue_is_whole(&peer->rq) || !queue_is_whole(send->queue) ||
			   (incident->peer_unpolled < cq->cqe && cq->longest_run != cq->cqe)))
		return false;
	draft = d->latest ? NULL : tell(d, cq, send->posted, false);
	if (draft) {
		summary(draft, "%s, and %s found it full", draft->finding.summary,
			say_request(d, send));
		evidence(draft, "That stops the receiver's %s; the sender, %s, got %s.",
			 say_object(d, &peer->object), say_owned(d, &incident->qp->object),
			 say_status(d, incident->status));
	}
	blame(d, peer, d->latest, true);
	return true;
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	const struct request *request = incident->request;
	const struct qp *qp = incident->qp;
	struct cq *cq = incident_cq(incident);
	struct draft *draft;

	if (incident->status == IBV_WC_RETRY_EXC_ERR)
		return peer_was_ready(d, incident) && explain_by_peer(d, incident);
	if (!request || !cq || !cq->cqe ||
	    (incident->status == STATUS_NONE && incident->target &&
	     incident->target->object.destroyed &&
	     incident->target->object.destroyed < request->posted))
		return false;
	d->latest = notes_of(d, &cq->object)->cause;
	if (d->latest || incident->status != STATUS_NONE || !queue_is_whole(request->queue) ||
	    cq->object.bypassed || (!went_missing(qp, cq, request) && !never_polled(cq, request)))
		return d->latest;
	draft = tell(d, cq, request->posted, false);
	if (draft)
		evidence(draft,
			 "The CQ was %s. The first request without a completion is %s, on %s.",
			 never_polled(cq, request) ? "not polled meanwhile"
						   : "polled until it was empty",
			 say_request(d, request), say_object(d, &qp->object));
	return true;
}

static void fetched(struct diagnosis *d, const struct event *event, struct proc *proc,
		    struct object *object)
{
	const struct ev_async_event *async = event->data;

	if (object && object->kind == OBJECT_CQ && !async->res.rc &&
	    async->event == IBV_EVENT_CQ_ERR && !notes_of(d, object)->cause)
		tell(d, OBJECT_AS(cq, object), event->time, true);
}

static void ended(struct diagnosis *d, struct object *object)
{
	struct cq *cq = OBJECT_AS(cq, object);

	if (cq->vanished && cq->peak_owed > cq->cqe && cq->cqe && cq->longest_run >= cq->cqe &&
	    !object->owner->losses && !notes_of(d, object)->cause)
		tell(d, cq, cq->peak_time, false);
}

const struct kind kind_cq_overrun = {
	.explain = explain,
	.on[EV_async_event] = fetched,
	.ended[OBJECT_CQ] = ended,
};
