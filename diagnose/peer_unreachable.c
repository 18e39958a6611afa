// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Nothing answers: the peer is gone, is not ready, or is not where the QP was told it is. */
#include <rdma/rdma_cma.h>

#include "diagnose/kind.h"

#define NAME "peer-unreachable"
#define PSN_MASK 0xffffff
#define MAX_QP_NUM 0xffffff
#define MAX_SHOWN 4

struct reason {
	const char *variant, *text, *advice;
	/* The process whose end is the reason, or NULL. */
	struct proc *departed;
};

static const char *say_offset(struct diagnosis *d, const struct incident *incident, uint64_t time)
{
	uint64_t posted = incident->request ? incident->request->posted : incident->time;

	return say(d, "%s %s the %s", text_duration(MAX(time, posted) - MIN(time, posted)).s,
		   time <= posted ? "before" : "after", incident->request ? "post" : "error");
}

static struct reason target_gone(struct diagnosis *d, const struct incident *incident)
{
	const struct qp *target = incident->target;
	const struct object *object = &target->object;
	const char *name = say_owned(d, object);
	const char *order = "Agree on shutdown: neither end may give up its QP until the other's "
			    "requests have completed.";

	if (target->stopped && target->stopped < incident->time)
		return (struct reason){
			"stopped",
			say(d, "%s was %s at %s, %s", name,
			    target->cm_id ? "disconnected" : "moved to the error state",
			    say_site(d, object->owner, target->stop_caller),
			    say_offset(d, incident, target->stopped)),
			order};
	if (!object->destroyed || object->destroyed >= incident->time)
		return (struct reason){};
	if (object->fate == FATE_DESTROYED)
		return (struct reason){"destroyed",
				       say(d, "%s was destroyed at %s, %s", name,
					   say_site(d, object->owner, object->destruction.caller),
					   say_offset(d, incident, object->destroyed)),
				       order};
	return (struct reason){
		"exited",
		say(d, "%s was destroyed when that process %s, %s", name,
		    object->fate == FATE_DEVICE_CLOSED ? "closed its device"
						       : say_proc_end(d, object->owner),
		    say_offset(d, incident, object->destroyed)),
		"Find out why the peer left first: this error only follows from that.",
		object->fate == FATE_PROCESS_ENDED ? object->owner : NULL};
}

static struct reason misaddressed(struct diagnosis *d, const struct incident *incident)
{
	const struct qp *qp = incident->qp, *sender = incident->sender;
	const char *site = say_site(d, incident->proc, qp->connect_caller);

	if (sender->qp_num != qp->attr.dest_qp_num)
		return (struct reason){
			"number",
			say(d, "it was sent to QP %u, but the peer is %s", qp->attr.dest_qp_num,
			    say_owned(d, &sender->object)),
			say(d,
			    "Set dest_qp_num to the peer's QP number, here %u, at %s. "
			    "Check how the numbers are exchanged.",
			    sender->qp_num, site)};
	return (struct reason){
		"address",
		say(d, "it was sent to %s, which is not an address of the peer, %s on %s",
		    say_path(d, &qp->attr.ah), say_owned(d, &sender->object),
		    say_device(sender->object.device)),
		say(d, "Set ah_attr to the GID or LID of the peer's port at %s.", site)};
}

static struct reason byte_swapped(struct diagnosis *d, const struct qp *qp)
{
	const struct adapter *adapter = qp_destination(d->model, qp);
	uint32_t given = qp->attr.dest_qp_num, meant = GUINT32_SWAP_LE_BE(given);
	const struct qp *other =
		adapter ? g_hash_table_lookup(adapter->qps, GUINT_TO_POINTER(meant)) : NULL;
	bool is_mutual = other && other->attr.dest_qp_num == GUINT32_SWAP_LE_BE(qp->qp_num);

	if (qp->peer || meant == given || meant > MAX_QP_NUM || (given <= MAX_QP_NUM && !is_mutual))
		return (struct reason){};
	return (struct reason){
		"byte order",
		say(d, "its dest_qp_num, %u, is %s with the bytes reversed", given,
		    other ? say(d, "the number of %s", say_owned(d, &other->object))
			  : say(d, "too large for a QP number, and is %u", meant)),
		say(d,
		    "Give dest_qp_num in host byte order at %s: an ntohl() is missing, or an "
		    "htonl() is one too many.",
		    say_site(d, qp->object.owner, qp->connect_caller))};
}

static struct reason target_unready(struct diagnosis *d, const struct incident *incident)
{
	const struct qp *qp = incident->qp, *target = incident->target;
	const char *name = say_owned(d, &target->object);

	if (target->object.preexisting && !target->connected)
		return (struct reason){};
	if (!target->connected || target->connected > incident->time)
		return (struct reason){"unready", say(d, "%s was not in RTR or RTS", name),
				       "Move both QPs to RTR before either sends, and synchronize "
				       "the two ends after that."};
	if (qp->peer != target)
		return (struct reason){
			"astray",
			say(d, "%s answers to %s, not to this QP %u", name,
			    say_destination(d, target), qp->qp_num),
			say(d, "Correct the peer's dest_qp_num and address, at %s.",
			    say_site(d, target->object.owner, target->connect_caller))};
	if (!qp->sq.succeeded && qp->attr.attr_mask & IBV_QP_SQ_PSN &&
	    (qp->attr.sq_psn ^ target->attr.rq_psn) & PSN_MASK)
		return (struct reason){"psn",
				       say(d, "its sq_psn is %u, but %s expects rq_psn %u",
					   qp->attr.sq_psn & PSN_MASK, name,
					   target->attr.rq_psn & PSN_MASK),
				       "Give each end's rq_psn the value of the other's sq_psn."};
	return (struct reason){};
}

static struct reason find_reason(struct diagnosis *d, const struct incident *incident)
{
	struct reason reason = {};

	if (!incident->qp->sq.succeeded)
		reason = byte_swapped(d, incident->qp);
	if (reason.text)
		return reason;
	if (incident->sender && incident->sender != incident->target && !incident->qp->sq.succeeded)
		return misaddressed(d, incident);
	if (incident->target)
		reason = target_gone(d, incident);
	if (incident->target && !reason.text)
		reason = target_unready(d, incident);
	return reason;
}

/* A peer that left long after the post, or with this end, may only have given up waiting too. */
static struct reason find_reason_for_hang(struct diagnosis *d, const struct incident *incident)
{
	const struct qp *qp = incident->qp;
	uint64_t posted = incident->request->posted;
	struct incident early = *incident;
	struct reason reason;

	early.time = posted;
	reason = find_reason(d, &early);
	if (reason.text || !qp->peer || qp->state != IBV_QPS_RTS || held_by_rd_atomic(incident))
		return reason;
	early.time = MIN(MAX(posted, qp->sq.last_success) + STALL,
			 posted + incident_wait(incident) - STALL);
	return target_gone(d, &early);
}

bool peer_was_ready(struct diagnosis *d, const struct incident *incident)
{
	return incident->qp->peer && !find_reason(d, incident).text;
}

static void tell_neighbours(struct diagnosis *d, struct draft *draft, const struct qp *qp)
{
	const struct adapter *adapter = qp_destination(d->model, qp);
	const char *list = NULL;
	unsigned int shown = 0;
	GHashTableIter iter;
	void *value;

	if (!adapter)
		return;
	g_hash_table_iter_init(&iter, adapter->qps);
	while (shown < MAX_SHOWN && g_hash_table_iter_next(&iter, NULL, &value)) {
		const struct qp *other = value;

		if (other != qp && !other->peer && other->init.qp_type == qp->init.qp_type) {
			list = say_list(d, list, say_owned(d, &other->object));
			shown++;
		}
	}
	if (list)
		evidence(draft, "At that address, and without a peer: %s.", list);
}

/* A short timeout can run out before the recorder notices that the peer's process is gone. */
static bool may_have_died(const struct diagnosis *d, const struct incident *incident)
{
	const struct object *target = &incident->target->object;
	const struct proc *peer = target->owner;

	return target->fate == FATE_PROCESS_ENDED && peer != incident->proc &&
	       !peer->outlived_trace && proc_ended_badly(d, peer) && peer->last < incident->time &&
	       elapsed(incident->time, target->destroyed) < STALL &&
	       !proc_lost_since(peer, peer->last);
}

static void tell_candidates(struct diagnosis *d, struct draft *draft,
			    const struct incident *incident)
{
	const struct qp *qp = incident->qp;

	summary(draft, "%s got no answer from %s", say_culprit(d, incident),
		say_destination(d, qp));
	if (incident->target && may_have_died(d, incident)) {
		const struct proc *peer = incident->target->object.owner;

		evidence(draft,
			 "%s made no RDMA call after the error, and %s. That was noticed %s "
			 "after the error, and may have come before it.",
			 say_proc(d, peer), say_proc_end(d, peer),
			 text_duration(elapsed(incident->time, peer->ended)).s);
		advice(draft, "Find out when and why that process ended. If it was still alive, "
			      "test the path between the two GIDs, with packets of the path MTU.");
		return;
	}
	if (incident->target) {
		evidence(draft,
			 "%s was ready for it. Candidates: the link or the route; a firewall "
			 "on UDP port 4791; packets above the network's MTU; too short a "
			 "timeout; an error on the peer that it did not poll.",
			 say_owned(d, &incident->target->object));
		advice(draft, "Test the path between the two GIDs, with packets of the path MTU.");
		return;
	}
	evidence(draft, "No traced process has that QP. Candidates: %s.",
		 qp->sq.succeeded || qp->received
			 ? "the peer destroyed its QP, exited or failed; the link went down"
			 : "a wrong dest_qp_num, GID or PSN; the peer's QP was destroyed, or not "
			   "yet in RTR; a GID that cannot reach the peer");
	tell_neighbours(d, draft, qp);
	advice(draft, RECORD_THE_PEER);
}

static void tell_history(struct diagnosis *d, struct draft *draft, const struct qp *qp)
{
	const char *name = say_object(d, &qp->object);

	if (qp->connected)
		evidence(draft, "%s was connected to %s%s, at %s.", name, say_destination(d, qp),
			 qp->attr.ah.is_global
				 ? say(d, " from GID index %u", qp->attr.ah.sgid_index)
				 : "",
			 say_site(d, qp->object.owner, qp->connect_caller));
	if (qp->sq.succeeded)
		evidence(draft, "It had got through before: %s succeeded, the last at %s.",
			 say_count(d, qp->sq.succeeded, "request"),
			 say_time(d, qp->sq.last_success));
	else if (queue_is_whole(&qp->sq))
		evidence(draft, "It never got through: no request on it has succeeded.");
	if (qp->attr.attr_mask & IBV_QP_TIMEOUT && qp->attr.timeout)
		evidence(draft, "It waits %s for each answer (timeout %u), with retry_cnt %u.",
			 say_ack_timeout(d, qp), qp->attr.timeout, qp->attr.retry_cnt);
	else if (qp->attr.attr_mask & IBV_QP_TIMEOUT)
		evidence(draft, "Its timeout is 0, so it waits for an answer for ever.");
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	bool hung = incident_is_send(incident) && incident_wait(incident) >= STALL &&
		    !incident->request->overtaken && !incident->qp->stopped &&
		    incident->qp->init.qp_type == IBV_QPT_RC;
	struct reason reason;
	struct draft *draft;

	if (!hung && incident->status != IBV_WC_RETRY_EXC_ERR &&
	    incident->status != IBV_WC_RESP_TIMEOUT_ERR)
		return false;
	reason = hung ? find_reason_for_hang(d, incident) : find_reason(d, incident);
	if (hung && !reason.text)
		return false;
	draft = draft_incident(d, NAME, incident, incident->request, reason.variant ?: "unknown");
	if (reason.departed && proc_ended_badly(d, reason.departed) &&
	    (!d->latest->departed || reason.departed->ended < d->latest->departed->ended))
		d->latest->departed = reason.departed;
	if (!draft)
		return true;
	draft_rests_on_wait(draft, incident);
	tell_history(d, draft, incident->qp);
	if (!reason.text) {
		tell_candidates(d, draft, incident);
		return true;
	}
	summary(draft, "%s got no answer: %s", say_culprit(d, incident), reason.text);
	advice(draft, "%s", reason.advice);
	return true;
}

static void fetched(struct diagnosis *d, const struct event *event, struct proc *proc,
		    struct object *object)
{
	const struct ev_cm_event_handler *got = event->data;
	const struct cm_id *id = OBJECT_AS(cm_id, object);
	struct draft *draft;
	uint64_t asked;

	if ((got->event != RDMA_CM_EVENT_UNREACHABLE &&
	     got->event != RDMA_CM_EVENT_CONNECT_ERROR) ||
	    !id || notes_of(d, object)->cause)
		return;
	asked = id->steps[STEP_CONNECT] ?: id->steps[STEP_ACCEPT];
	draft = draft_open(d, NAME, SEVERITY_ERROR, proc, event->time,
			   id->callers[STEP_CONNECT] ?: id->callers[STEP_ACCEPT], "cm");
	await_connection(d, id);
	if (!draft)
		return;
	summary(draft, "the connection with %s failed: %s, %s", id->path.dstaddr,
		text_enum(NAMES_cm_event, got->event).s,
		got->status < 0 ? say_errno(d, got->status) : say(d, "status %d", got->status));
	evidence(draft, "%s, from %s, had waited %s.", say_object(d, object), id->path.srcaddr,
		 text_duration(elapsed(asked ?: object->created, event->time)).s);
	if (id->peer)
		evidence(draft, "The other end is %s.", say_owned(d, &id->peer->object));
	advice(draft,
	       "Check that the other end is up and answers its CM events, that it has an "
	       "RDMA device on that address, and that RDMA traffic can pass between the two.");
}

const struct kind kind_peer_unreachable = {.explain = explain, .on[EV_cm_event_handler] = fetched};
