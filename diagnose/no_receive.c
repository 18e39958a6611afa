// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A send that finds no receive: it fails, waits out the RNR timer, or retries for ever. */
#include "diagnose/kind.h"

#define NAME "no-receive"
/* A shorter wait for a receive is flow control at work. */
#define SLOW_TIMER (10 * MS)
/* How far past a multiple of the timer a retry may be seen to complete. */
#define TIMER_SLACK (60 * MS)

/* From code 2 the steps alternate between 3/2 and 4/3, and code 0 comes after 31. */
static uint64_t rnr_timer_ns(uint8_t code)
{
	unsigned int step = code % 32 ?: 32;

	if (step == 1)
		return 10000;
	return (step % 2 ? 30000ULL : 20000ULL) << (step / 2 - 1);
}

static const char *say_timer(struct diagnosis *d, uint8_t code)
{
	return say(d, "%.2f ms (min_rnr_timer %u)", (double)rnr_timer_ns(code) / MS, code);
}

static void advise(struct draft *draft, bool slow_timer)
{
	advice(draft,
	       "Post receives before the peer can send, and replace each one before "
	       "answering it.%s",
	       slow_timer ? " A min_rnr_timer of 12 (0.64 ms) on the receiver makes a miss cheap; "
			    "0 is the longest, not the shortest."
			  : "");
}

static struct qp *sender_to(const struct request *receive)
{
	struct object *object = receive->queue->object;

	return object->kind == OBJECT_QP ? OBJECT_AS(qp, object)->peer : NULL;
}

void no_receive_posted(struct diagnosis *d, const struct request *request)
{
	struct qp *qp = request->queue->is_send ? OBJECT_AS(qp, request->queue->object)
						: sender_to(request);
	struct early_send *early;
	const struct queue *rq;

	if (!qp || !qp->peer)
		return;
	rq = qp_receive_queue(qp->peer);
	early = &notes_of(d, &qp->object)->early;
	if (!request->queue->is_send) {
		if (early->watching && request->serial == early->request.message) {
			early->receive_posted = request->posted;
			early->receive_caller = request->caller;
		}
	} else if (!early->watching &&
		   (qp->peer->srq ? !rq->depth : rq->posted <= request->message) &&
		   qp->init.qp_type == IBV_QPT_RC && queue_is_whole(rq) &&
		   queue_is_whole(&qp->sq)) {
		*early = (struct early_send){.watching = true, .request = *request};
	}
}

static void tell_delay(struct diagnosis *d, struct qp *qp, const struct early_send *early,
		       uint64_t now)
{
	const struct request *send = &early->request;
	const struct qp *peer = qp->peer;
	uint64_t timer = rnr_timer_ns(peer->attr.min_rnr_timer), took = elapsed(send->posted, now);
	uint64_t late = MIN(took, elapsed(send->posted, early->receive_posted));
	bool slow_timer = timer >= SLOW_TIMER;
	struct draft *draft;

	if (!(peer->attr.attr_mask & IBV_QP_MIN_RNR_TIMER) ||
	    (slow_timer ? took < timer * 9 / 10 : late < STALL / 5))
		return;
	draft = draft_open(d, NAME, slow_timer || late >= STALL ? SEVERITY_WARNING : SEVERITY_NOTE,
			   send->poster, send->posted, send->caller, "delayed");
	if (!draft)
		return;
	summary(draft, "%s took %s: %s had no receive posted, and each retry waits %s",
		say_request(d, send), text_duration(took).s, say_owned(d, &peer->object),
		say_timer(d, peer->attr.min_rnr_timer));
	evidence(draft, "The peer's receive queue was empty when the %s was posted on %s.",
		 say_opcode(d, send), say_object(d, &qp->object));
	if (early->receive_posted)
		evidence(draft, "Its receive was posted %s later, at %s.", text_duration(late).s,
			 say_site(d, peer->object.owner, early->receive_caller));
	advise(draft, slow_timer);
}

/* With the sender's trace alone, the longest timer gives itself away by its length. */
static void suspect_delay(struct diagnosis *d, const struct completion *completion)
{
	const struct request *send = completion->request;
	const struct cq *cq = completion->cq;
	uint64_t timer = rnr_timer_ns(0), took = completion->time - send->posted;
	struct draft *draft;

	if (took % timer > TIMER_SLACK || took / timer > RETRY_FOR_EVER || send->prev ||
	    completion->ambiguous || !opcode_consumes_receive(send->opcode) ||
	    !completion->qp->attr.rnr_retry ||
	    MAX(MAX(cq->idle_reported, cq->drained), cq->last_event) < send->posted + timer / 2 ||
	    (!cq->idle_polls && !cq->last_event))
		return;
	draft = draft_open(d, NAME, SEVERITY_WARNING, send->poster, send->posted, send->caller,
			   "likely");
	if (!draft)
		return;
	draft->finding.likely = true;
	summary(draft, "%s took %s, likely because the peer had no receive posted",
		say_request(d, send), text_duration(took).s);
	evidence(draft, "That fits retries after the longest RNR timer, %s.", say_timer(d, 0));
	evidence(draft, "The peer, %s, is not in the trace.", say_destination(d, completion->qp));
	advise(draft, true);
}

void no_receive_completed(struct diagnosis *d, const struct completion *completion)
{
	const struct request *request = completion->request;
	bool is_send = request->queue->is_send;
	struct qp *sender = is_send ? completion->qp : completion->qp->peer;
	struct notes *notes;

	if (!completion->qp->peer) {
		if (is_send && elapsed(request->posted, completion->time) >= rnr_timer_ns(0))
			suspect_delay(d, completion);
		return;
	}
	notes = sender->object.data[d->slot];
	if (G_LIKELY(!notes || !notes->early.watching))
		return;
	/* Whichever end polls first gives the better time. */
	if (is_send ? request->serial < notes->early.request.serial
		    : completion->qp->received <= notes->early.request.message)
		return;
	if (!is_send && !on_one_host(&sender->object, &completion->qp->object))
		return;
	notes->early.watching = false;
	if (!is_send || notes->early.request.signaled)
		tell_delay(d, sender, &notes->early, completion->time);
}

static bool is_starved(const struct incident *incident, const struct request *send)
{
	struct qp *peer = incident->qp->peer;

	if (!peer || !queue_is_whole(qp_receive_queue(peer)) || !queue_is_whole(send->queue))
		return false;
	return peer->srq ? !incident->peer_depth : incident->peer_receives <= send->message;
}

static const struct request *find_culprit(const struct incident *incident)
{
	const struct request *fallback = NULL;

	for_each_suspect(send, incident) {
		if (!send->queue->is_send || !opcode_consumes_receive(send->opcode))
			continue;
		if (is_starved(incident, send))
			return send;
		fallback = fallback ?: send;
	}
	return incident->status == IBV_WC_RNR_RETRY_EXC_ERR ? fallback : NULL;
}

static bool waits_for_ever(const struct incident *incident)
{
	const struct qp *qp = incident->qp, *peer = qp->peer;

	return incident_wait(incident) >= STALL && incident_is_send(incident) && peer &&
	       qp->init.qp_type == IBV_QPT_RC && qp->attr.rnr_retry &&
	       elapsed(incident->request->posted,
		       MIN(peer->stopped ?: UINT64_MAX, peer->object.destroyed ?: UINT64_MAX)) >=
		       STALL;
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	const struct qp *qp = incident->qp, *peer = qp->peer;
	bool hung = waits_for_ever(incident);
	/* On Soft-RoCE the ack timer runs on through RNR retries, and may be the first to give up. */
	bool timed_out = incident->status == IBV_WC_RETRY_EXC_ERR && peer_was_ready(d, incident);
	const struct request *send;
	struct draft *draft;

	if (!hung && !timed_out && incident->status != IBV_WC_RNR_RETRY_EXC_ERR)
		return false;
	send = find_culprit(incident);
	if (timed_out && !send)
		return false;
	if (hung && (!send || send->serial > incident->request->serial))
		return false;
	draft = draft_incident(d, NAME, incident, send, hung ? "hung" : "failed");
	if (!draft)
		return true;
	draft->finding.likely = timed_out;
	summary(draft, "%s %s%s %s had no receive posted",
		send ? say_request(d, send) : say_culprit(d, incident),
		hung ? say(d, "was still retrying after %s",
			   text_duration(incident_wait(incident)).s)
		     : "failed",
		timed_out ? ", likely because" : ":",
		peer ? say_owned(d, &peer->object)
		     : say(d, "the peer, %s,", say_destination(d, qp)));
	if (send && is_starved(incident, send) && peer->srq)
		evidence(draft, "The peer's receive queue, %s, was empty after %s.",
			 say_described(d, &peer->srq->object),
			 say_count(d, incident->peer_receives, "receive"));
	else if (send && is_starved(incident, send))
		evidence(draft,
			 "The peer's receive queue was empty: it had posted %s, and this was "
			 "message %s.",
			 say_count(d, incident->peer_receives, "receive"),
			 text_count(send->message + 1).s);
	if (qp->attr.attr_mask & IBV_QP_RNR_RETRY)
		evidence(draft, "rnr_retry is %u%s%s.", qp->attr.rnr_retry,
			 qp->attr.rnr_retry == RETRY_FOR_EVER ? ", which retries for ever" : "",
			 peer ? say(d, "; the peer's RNR timer is %s",
				    say_timer(d, peer->attr.min_rnr_timer))
			      : "");
	draft_rests_on_wait(draft, incident);
	advise(draft, false);
	return true;
}

const struct kind kind_no_receive = {.explain = explain};
