// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Only a completion that lands after the arm raises an event. One that is there already does not. */
#include "diagnose/kind.h"

#define NAME "lost-wakeup"
#define ORDER \
	"Arm, then poll until the CQ is empty, and only then wait; after each event, arm again."

static const char *say_arm(struct diagnosis *d, const struct cq *cq)
{
	return say(d, "%s was armed at %s", say_object(d, &cq->object),
		   say_site(d, cq->object.owner, cq->arm_caller));
}

static const char *find_slip(struct diagnosis *d, const struct cq *cq,
			     const struct request *request, bool arrived)
{
	if (!cq->armed)
		return say(d,
			   cq->events_fetched ? "%s was not armed again after its last event"
					      : "%s was never armed",
			   say_object(d, &cq->object));
	if (cq->solicited_only)
		return say(d, "%s for solicited events only", say_arm(d, cq));
	if (cq->drained_since_arm || (!arrived && request->posted > cq->arm_time))
		return NULL;
	return say(d, "%s, and %s", say_arm(d, cq),
		   cq->polls_since_arm ? "the polls after the arm stopped before it was empty"
				       : "no poll followed the arm");
}

/* The completion may have landed before the arm, after which the program did not look again. */
static bool raced(const struct qp *qp, const struct cq *cq, const struct request *request,
		  unsigned int polls)
{
	uint64_t sent = request->queue->is_send ? request->posted
			: qp->peer		? qp->peer->sq.last_post
						: UINT64_MAX;

	return cq->armed && cq->polls_since_arm <= polls && sent < cq->arm_time;
}

static bool fell_silent(const struct cq *cq, const struct incident *incident)
{
	return !cq->armed && cq->events_fetched && !incident->qp->stopped &&
	       !cq_last_wait(cq, incident->time).how;
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	const struct request *request = incident->request;
	const struct qp *qp = incident->qp;
	const struct cq *cq = incident_cq(incident);
	const struct blocked_call *waiter;
	const char *slip;
	struct draft *draft;
	uint64_t since, waited;
	bool arrived, disarmed;

	if (incident->status != STATUS_NONE || !request || !cq || !cq->channel ||
	    request->overtaken || (cq->object.preexisting && !cq->arm_time && !cq->last_event))
		return false;
	arrived =
		qp->peer && (request->queue->is_send ? opcode_consumes_receive(request->opcode) &&
							       qp->peer->received > request->message
						     : qp->peer->delivered > qp->received);
	waiter = cq_waiter(cq);
	/* A wait in poll() or epoll is not in the trace: it shows as silence after an arm or event. */
	disarmed = !waiter && arrived && fell_silent(cq, incident);
	if (!waiter && !disarmed && !raced(qp, cq, request, 0))
		return false;
	since = MAX(waiter ? waiter->since : MAX(cq->arm_time, cq->last_poll),
		    request->queue->is_send || !qp->peer ? request->posted
							 : qp->peer->sq.last_post);
	waited = elapsed(since, waiter_until(waiter, incident));
	/* Without the recorder, nothing marks how long a killed process waited. */
	if (waited < STALL && !(waiter && !d->recording_ended && cq->armed && !cq->polls_since_arm))
		return false;
	slip = find_slip(d, cq, request, arrived);
	if (!slip)
		return false;
	draft = draft_open(d, NAME, waiter ? SEVERITY_ERROR : SEVERITY_WARNING, incident->proc,
			   since, waiter ? waiter->caller : cq->arm_caller,
			   disarmed    ? "silent"
			   : cq->armed ? "armed"
				       : "unarmed");
	if (!draft)
		return true;
	draft->rests_on = request->posted;
	/* A program that has all it wants has no need to arm again. */
	draft->needs_bad_end = disarmed;
	draft->finding.likely = !waiter || (!arrived && cq->armed);
	summary(draft, "%s %swaits for a completion that is %salready in the CQ: %s",
		waiter ? say(d, "ibv_get_cq_event at %s",
			     say_site(d, incident->proc, waiter->caller))
		       : "the program",
		disarmed ? "likely " : "", draft->finding.likely && !disarmed ? "likely " : "",
		slip);
	evidence(draft, "%s is owed on %s: it was posted at %s%s.", say_request(d, request),
		 say_object(d, &qp->object), say_time(d, request->posted),
		 arrived ? ", and the peer saw it complete" : "");
	if (waiter)
		evidence(draft, "Thread %u was still blocked after %s, %s.", waiter->thread,
			 text_duration(waited).s,
			 waiter->until ? "when a signal came" : "at the end");
	else
		evidence(draft, "No event and no poll came in the %s that followed.",
			 text_duration(waited).s);
	advice(draft, "%s",
	       cq->armed && cq->solicited_only
		       ? "Arm with solicited_only 0, or have the peer set IBV_SEND_SOLICITED."
		       : ORDER);
	return true;
}

/* The program gave up waiting, and then found the completion. */
void lost_wakeup_completed(struct diagnosis *d, const struct completion *completion)
{
	struct cq *cq = completion->cq;
	uint64_t waited = elapsed(cq->arm_time, completion->time);
	const struct blocked_call *waiter;
	struct notes *notes;
	struct draft *draft;

	if (waited < STALL || !raced(completion->qp, cq, completion->request, 1))
		return;
	notes = notes_of(d, &cq->object);
	if (notes->provisional)
		return;
	waiter = cq_waiter(cq);
	draft = draft_open_provisional(d, NAME,
				       waiter && waiter->until ? SEVERITY_ERROR : SEVERITY_WARNING,
				       cq->object.owner, cq->arm_time, cq->arm_caller, "found");
	notes->provisional = d->latest;
	notes->events_when_suspected = cq->events_fetched;
	if (!draft)
		return;
	draft->finding.likely = true;
	summary(draft, "a wake-up was likely lost: %s, and no poll followed the arm for %s",
		say_arm(d, cq), text_duration(waited).s);
	evidence(draft,
		 "That poll found the completion of %s, posted before the arm. No event came.",
		 say_request(d, completion->request));
	if (waiter)
		evidence(draft, "Thread %u had waited for one in ibv_get_cq_event at %s.",
			 waiter->thread, say_site(d, cq->object.owner, waiter->caller));
	advice(draft, ORDER);
}

/* Without the sender's trace, a receiver that lost its wake-up looks like one that is parked. */
static void suspect_receiver(struct diagnosis *d, struct object *object)
{
	struct qp *qp = OBJECT_AS(qp, object);
	const struct cq *cq = qp->rq.cq;
	const struct blocked_call *waiter = cq ? cq_waiter(cq) : NULL;
	struct proc *proc = qp->object.owner;
	struct draft *draft;

	if (!waiter || qp->peer || !qp_receive_queue(qp)->depth || qp->sq.depth || !cq->armed ||
	    cq->polls_since_arm || (!cq->drained && !cq->idle_reported) ||
	    elapsed(waiter->since, proc->ended) < STALL)
		return;
	draft = draft_open(d, NAME, SEVERITY_NOTE, proc, waiter->since, waiter->caller, "parked");
	if (!draft)
		return;
	draft->rests_on = waiter->since;
	summary(draft,
		"ibv_get_cq_event at %s may have missed a message: %s, and no poll followed the "
		"arm",
		say_site(d, proc, waiter->caller), say_arm(d, cq));
	evidence(draft, "%s has %s posted. The sender is not in the trace, so none may be owed.",
		 say_object(d, &qp->object), say_count(d, qp_receive_queue(qp)->depth, "receive"));
	advice(draft, ORDER);
}

/* The event had come after all, and was fetched late. */
static void clear_suspicion(struct diagnosis *d, struct object *object)
{
	struct notes *notes = object->data[d->slot];

	if (notes && OBJECT_AS(cq, object)->events_fetched > notes->events_when_suspected)
		draft_withdraw(&notes->provisional);
}

const struct kind kind_lost_wakeup = {
	.explain = explain,
	.ended[OBJECT_QP] = suspect_receiver,
	.ended[OBJECT_CQ] = clear_suspicion,
};
