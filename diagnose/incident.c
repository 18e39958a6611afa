// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A QP fails once, and all its later errors follow from that. The two ends poll in any order, so an
 * incident waits to be judged until the trace ends, or until the model would forget its objects.
 */
#include "diagnose/kind.h"

#define MAX_WAITING 2048
#define MAX_COPIED_REQUESTS 65536
/* A call is stamped after it returns, and another thread can see its effect before that. */
#define STAMP_LAG (100 * MS)

static void request_copy(struct request *copy, const struct request *request)
{
	*copy = *request;
	copy->next = copy->prev = NULL;
	copy->more_sges = request->num_sge > 1
				  ? g_memdup2(request->more_sges,
					      (request->num_sge - 1) * sizeof(struct event_sge))
				  : NULL;
}

static void copy_requests(struct diagnosis *d, struct incident *incident,
			  const struct request *culprit)
{
	const struct queue *sq = &incident->qp->sq;
	bool is_receive = culprit && !culprit->queue->is_send;
	struct request *copy;

	incident->requests = g_array_new(false, false, sizeof(struct request));
	g_array_set_size(incident->requests, sq->depth + is_receive);
	d->copied_requests += incident->requests->len;
	copy = (struct request *)incident->requests->data;
	for (const struct request *request = sq->head; request; request = request->next, copy++) {
		request_copy(copy, request);
		if (request == culprit)
			incident->request = copy;
	}
	if (is_receive) {
		request_copy(copy, culprit);
		incident->request = copy;
	}
}

/* On a connection, the n-th send that consumes a receive meets the n-th receive. */
static const struct request *find_partner(struct diagnosis *d, const struct incident *incident)
{
	const struct request *request = incident->request;
	struct qp *peer = incident->qp->peer;
	const struct incident *other = notes_of(d, &peer->object)->incident;

	if (other && other->request && other->status != IBV_WC_WR_FLUSH_ERR &&
	    other->request->queue->is_send != request->queue->is_send)
		return other->request;
	if (!queue_is_whole(request->queue) || !queue_is_whole(&peer->sq))
		return NULL;
	if (request->queue->is_send && opcode_consumes_receive(request->opcode)) {
		for (const struct request *r = qp_receive_queue(peer)->head; r; r = r->next)
			if (peer->srq || r->serial == request->message)
				return r;
	} else if (!request->queue->is_send) {
		for (const struct request *r = peer->sq.head; r; r = r->next)
			if (opcode_consumes_receive(r->opcode) &&
			    r->message == incident->qp->received)
				return r;
	}
	return NULL;
}

static void set_partner(struct incident *incident, const struct request *partner)
{
	if (incident->partner)
		g_free(incident->partner->more_sges);
	incident->partner = g_renew(struct request, incident->partner, partner ? 1 : 0);
	if (partner)
		request_copy(incident->partner, partner);
}

static struct qp *qp_get(struct qp *qp)
{
	return OBJECT_AS(qp, object_get(OBJECT_AS(object, qp)));
}

static struct incident *incident_new(struct diagnosis *d, struct qp *qp,
				     const struct request *culprit, int status)
{
	struct incident *incident = g_new0(struct incident, 1);

	incident->qp = qp_get(qp);
	incident->proc = qp->object.owner;
	incident->time = model_now(d->model);
	incident->status = status;
	incident->target = qp_get(qp_target(d->model, qp));
	incident->sender = qp_get(qp_sender(qp));
	incident->ended_objects = model_ended_objects(d->model);
	incident->link.data = incident;
	copy_requests(d, incident, culprit);
	if (qp->peer) {
		incident->peer_receives = qp_receive_queue(qp->peer)->posted;
		incident->peer_depth = qp_receive_queue(qp->peer)->depth;
		incident->peer_unpolled = elapsed(qp->peer->received, qp->delivered);
		if (incident->request)
			set_partner(incident, find_partner(d, incident));
	}
	return incident;
}

static void incident_free(struct diagnosis *d, struct incident *incident)
{
	for (unsigned int i = 0; i < incident->requests->len; i++)
		g_free(g_array_index(incident->requests, struct request, i).more_sges);
	d->copied_requests -= incident->requests->len;
	g_array_unref(incident->requests);
	set_partner(incident, NULL);
	object_put(d->model, OBJECT_AS(object, incident->target));
	object_put(d->model, OBJECT_AS(object, incident->sender));
	object_put(d->model, &incident->qp->object);
	g_free(incident);
}

static void claim_errors(struct notes *notes)
{
	if (!notes->cause)
		return;
	*(notes->cause_is_peers ? &notes->cause->peer_errors : &notes->cause->flushes) +=
		notes->unclaimed_errors;
	notes->unclaimed_errors = 0;
}

void blame(struct diagnosis *d, struct qp *qp, struct draft *cause, bool is_peers)
{
	struct notes *notes = qp ? notes_of(d, &qp->object) : NULL;

	if (!notes || (notes->cause && notes->cause != notes->provisional))
		return;
	if (notes->provisional != cause)
		draft_withdraw(&notes->provisional);
	notes->cause = cause;
	notes->cause_is_peers = is_peers;
	claim_errors(notes);
}

static bool is_settled(const struct notes *notes)
{
	return notes->cause && notes->cause != notes->provisional;
}

/* What a QP sees when its peer has failed. */
static bool may_be_echo(const struct incident *incident)
{
	return incident->status == IBV_WC_WR_FLUSH_ERR ||
	       incident->status == IBV_WC_RETRY_EXC_ERR || !incident_is_send(incident);
}

static void judge(struct diagnosis *d, struct incident *incident)
{
	struct notes *notes = notes_of(d, &incident->qp->object);
	struct notes *peer = incident->qp->peer ? notes_of(d, &incident->qp->peer->object) : NULL;

	if (incident->judged)
		return;
	incident->judged = true;
	if (peer && peer->incident && may_be_echo(incident) &&
	    !(peer->incident->status == incident->status && peer->incident->time > incident->time))
		judge(d, peer->incident);
	if (peer && is_settled(peer) && !peer->cause_is_peers && may_be_echo(incident) &&
	    incident->status != STATUS_NONE)
		blame(d, incident->qp, peer->cause, true);
	if (is_settled(notes))
		return;
	for (const struct kind *const *kind = kinds; *kind; kind++) {
		d->latest = NULL;
		if (!(*kind)->explain || !(*kind)->explain(d, incident))
			continue;
		/* Of the errors counted, one is the cause's own completion. */
		if (notes->unclaimed_errors && !notes->cause &&
		    incident->status != IBV_WC_WR_FLUSH_ERR)
			notes->unclaimed_errors--;
		if (d->latest)
			blame(d, incident->qp, d->latest, false);
		return;
	}
}

void incidents_judge(struct diagnosis *d, bool all)
{
	while (d->incidents.head) {
		struct incident *oldest = d->incidents.head->data;

		if (!all && d->incidents.length <= MAX_WAITING &&
		    d->copied_requests <= MAX_COPIED_REQUESTS &&
		    model_ended_objects(d->model) - oldest->ended_objects < MODEL_REMEMBERED / 2)
			return;
		judge(d, oldest);
		g_queue_unlink(&d->incidents, &oldest->link);
		notes_of(d, &oldest->qp->object)->incident = NULL;
		incident_free(d, oldest);
	}
}

static void tell_orphan(struct diagnosis *d, const struct completion *completion)
{
	const struct ev_completion *wc = completion->wc;
	struct draft *draft;

	if (wc->status == IBV_WC_WR_FLUSH_ERR)
		return;
	draft = draft_open(d, "completion-error", SEVERITY_ERROR, completion->cq->object.owner,
			   completion->time, 0, say(d, "orphan %u", wc->status));
	if (!draft)
		return;
	summary(draft, "wr_id %s completed on %s with %s", text_wr_id(wc->wr_id).s,
		say_object(d, &completion->cq->object), say_status(d, wc->status));
	evidence(draft, "The trace does not show which QP it belongs to. vendor_err is 0x%x.",
		 wc->vendor_err);
	advice(draft, "Record again from the program's start, with every class of event.");
}

/* Flushes of one queue can be polled before the error on the other that caused them. */
static bool supersedes(const struct incident *incident, const struct completion *completion)
{
	return incident && !incident->judged && incident->status == IBV_WC_WR_FLUSH_ERR &&
	       completion->wc->status != IBV_WC_WR_FLUSH_ERR;
}

static bool is_closing(const struct qp *qp)
{
	const GArray *blocked = qp->object.owner->blocked;

	for (unsigned int i = 0; i < blocked->len; i++)
		if (g_array_index(blocked, struct blocked_call, i).object_id == qp->object.id)
			return true;
	return qp->object.destroyed || (qp->cm_id && qp->cm_id->steps[STEP_DISCONNECT]);
}

bool incident_was_asked_for(const struct incident *incident)
{
	const struct qp *qp = incident->qp;
	uint64_t lag = qp->stop_thread != incident->thread ? STAMP_LAG : 0;

	return incident->closing || (qp->stopped && qp->stopped <= incident->time + lag);
}

void incident_from_error(struct diagnosis *d, const struct completion *completion)
{
	struct qp *qp = completion->qp;
	struct incident *incident, *other;
	struct notes *notes;

	if (!qp) {
		tell_orphan(d, completion);
		return;
	}
	notes = notes_of(d, &qp->object);
	notes->unclaimed_errors++;
	claim_errors(notes);
	if (supersedes(notes->incident, completion)) {
		g_queue_unlink(&d->incidents, &notes->incident->link);
		incident_free(d, g_steal_pointer(&notes->incident));
	} else if (qp->failed) {
		return;
	}
	incident = notes->incident =
		incident_new(d, qp, completion->request, completion->wc->status);
	incident->vendor_err = completion->wc->vendor_err;
	incident->wr_id = completion->wc->wr_id;
	incident->thread = completion->thread;
	incident->closing = is_closing(qp);
	g_queue_push_tail_link(&d->incidents, &incident->link);

	/* A failed receive is better than a guess at which receive a failed send met. */
	other = qp->peer ? notes_of(d, &qp->peer->object)->incident : NULL;
	if (other && incident_is_send(other) && incident->request && !incident_is_send(incident) &&
	    incident->status != IBV_WC_WR_FLUSH_ERR)
		set_partner(other, incident->request);
	incidents_judge(d, false);
}

static const struct request *oldest_owed(struct qp *qp)
{
	for (const struct request *request = qp->sq.head; request; request = request->next)
		if (request->signaled)
			return request;
	if (qp->peer && qp->peer->messages > qp->received && queue_is_whole(&qp->peer->sq) &&
	    queue_is_whole(qp_receive_queue(qp)))
		return qp_receive_queue(qp)->head;
	return NULL;
}

void incident_from_end(struct diagnosis *d, struct qp *qp)
{
	const struct request *owed = oldest_owed(qp);
	struct incident *incident;

	if (qp->failed || (!owed && !qp->sq.depth) || qp->object.bypassed ||
	    qp->sq.losses != qp->object.owner->losses)
		return;
	incident = incident_new(d, qp, owed, STATUS_NONE);
	judge(d, incident);
	incident_free(d, incident);
}

const struct request *next_suspect(const struct incident *incident, const struct request *after)
{
	const struct request *first = (const struct request *)incident->requests->data;
	bool any = incident->status == IBV_WC_WR_FLUSH_ERR || incident->status == STATUS_NONE;

	if (!any && !after)
		return incident->request;
	if (!any && after->signaled)
		return NULL;
	for (size_t i = after ? after - first + 1 : 0; i < incident->requests->len; i++)
		if (any || (first[i].wr_id == incident->wr_id && first[i].queue->is_send))
			return &first[i];
	return NULL;
}

struct draft *draft_incident(struct diagnosis *d, const char *kind, struct incident *incident,
			     const struct request *culprit, const char *variant)
{
	const char *qp = say_object(d, &incident->qp->object);
	const char *outcome;
	struct draft *draft = draft_open(
		d, kind, SEVERITY_ERROR, culprit ? culprit->poster : incident->proc,
		incident->status == STATUS_NONE && culprit ? culprit->posted : incident->time,
		culprit ? culprit->caller : 0, variant);

	if (!draft)
		return NULL;
	draft->only_flushes = incident->status == IBV_WC_WR_FLUSH_ERR;
	if (incident->status == STATUS_NONE)
		outcome = "no completion for it was polled";
	else if (draft->only_flushes)
		outcome =
			say(d, "the QP failed, and gave only %s", say_status(d, incident->status));
	else
		outcome = say(d, "completed with %s", say_status(d, incident->status));
	if (incident->vendor_err)
		outcome = say(d, "%s, vendor_err 0x%x", outcome, incident->vendor_err);

	if (culprit)
		evidence(draft, "The %s of %s was posted on %s at %s%s %s.", say_opcode(d, culprit),
			 say_bytes(d, culprit->bytes), say_object(d, culprit->queue->object),
			 say_time(d, culprit->posted),
			 draft->only_flushes || incident->status == STATUS_NONE ? ";" : " and",
			 outcome);
	else
		evidence(draft, "On %s, wr_id %s: %s. Its post is not in the trace.", qp,
			 text_wr_id(incident->wr_id).s, outcome);
	return draft;
}

const char *say_culprit(struct diagnosis *d, const struct incident *incident)
{
	if (incident->request)
		return say_request(d, incident->request);
	return say(d, "wr_id %s on %s", text_wr_id(incident->wr_id).s,
		   say_object(d, &incident->qp->object));
}
