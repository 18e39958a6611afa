// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A signaled send that the program waited for in vain, for no cause that another kind knows. */
#include "diagnose/kind.h"

/* From here on, a timeout is a matter of seconds a try. */
#define LONG_TIMEOUT 17

const struct request *held_by_rd_atomic(const struct incident *incident)
{
	const struct qp *qp = incident->qp;

	if (!(qp->attr.attr_mask & IBV_QP_MAX_QP_RD_ATOMIC) || qp->attr.max_rd_atomic)
		return NULL;
	for_each_suspect(send, incident)
		if (send->queue->is_send && send->serial <= incident->request->serial &&
		    (send->opcode == IBV_WR_RDMA_READ ||
		     send->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		     send->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD))
			return send;
	return NULL;
}

static void tell_rd_atomic(struct diagnosis *d, struct draft *draft,
			   const struct incident *incident, const struct request *held)
{
	const struct qp *qp = incident->qp;

	summary(draft, "%s, and its max_rd_atomic of 0 lets no READ or atomic start",
		draft->finding.summary);
	if (held != incident->request)
		evidence(draft, "It is queued behind %s.", say_request(d, held));
	advice(draft, "%s",
	       qp->cm_id ? "Set initiator_depth to at least 1 in this end's rdma_conn_param, and "
			   "responder_resources in the peer's."
			 : "Set max_rd_atomic to at least 1 in the move to RTS, and the peer's "
			   "max_dest_rd_atomic to no less.");
}

/* Only a setting that the QP has is blamed. */
static void tell_candidates(struct diagnosis *d, struct draft *draft,
			    const struct incident *incident, uint64_t waited)
{
	const struct qp *qp = incident->qp;
	const struct ev_qp_modify *attr = &qp->attr;
	bool timed = attr->attr_mask & IBV_QP_TIMEOUT;
	uint64_t patience = (4096ULL << attr->timeout % 32) * (attr->retry_cnt + 1);
	const char *record = qp->peer ? "" : "Record the peer too. ", *change = NULL;

	if (attr->rnr_retry == RETRY_FOR_EVER && !qp->peer &&
	    opcode_consumes_receive(incident->request->opcode)) {
		evidence(draft,
			 "Candidate: the peer has no receive posted, and rnr_retry 7 retries "
			 "for ever.");
		change = "an rnr_retry below 7";
	}
	if (timed && (!attr->timeout || (attr->timeout >= LONG_TIMEOUT && waited < patience))) {
		evidence(draft, "Candidate: %s does not answer, and timeout %u waits %s.",
			 say_destination(d, qp), attr->timeout,
			 attr->timeout ? say(d, "%s a try", say_ack_timeout(d, qp)) : "for ever");
		change = say_list(d, change, "a timeout such as 14");
	} else if (timed) {
		evidence(draft,
			 "With timeout %u and retry_cnt %u, a peer that does not answer gives "
			 "status 12 after %s or more.",
			 attr->timeout, attr->retry_cnt, text_duration(patience).s);
	}
	if (change)
		advice(draft, "%sTo turn such a hang into an error that names its cause, set %s.",
		       record, change);
	else
		advice(draft,
		       "%sCheck that the peer is alive and the link is up, and read the kernel's "
		       "log at both ends.",
		       record);
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	const struct request *request = incident->request;
	const struct qp *qp = incident->qp;
	uint64_t waited = incident_wait(incident);
	const struct blocked_call *waiter;
	const struct request *held;
	struct draft *draft;
	bool sending = qp->state == IBV_QPS_RTS || qp->object.preexisting;

	/* A queue that is still making progress is busy, not stuck. */
	if (!incident_is_send(incident) || waited < STALL || request->overtaken ||
	    elapsed(qp->sq.last_success, request->posted + waited) < STALL || qp->stopped)
		return false;
	held = held_by_rd_atomic(incident);
	draft = draft_incident(d, "stuck-request", incident, request, held ? "rd_atomic" : "");
	if (!draft)
		return true;
	draft_rests_on_wait(draft, incident);
	summary(draft, "%s had not completed after %s; %s is in state %s", say_request(d, request),
		text_duration(waited).s, say_object(d, &qp->object),
		text_enum(NAMES_qp_state, qp->state).s);
	waiter = cq_waiter(qp->sq.cq);
	if (waiter)
		evidence(draft, "Thread %u was waiting in ibv_get_cq_event at %s.", waiter->thread,
			 say_site(d, incident->proc, waiter->caller));
	else
		evidence(draft, "The program kept polling %s, and found it empty %s.",
			 say_object(d, &qp->sq.cq->object),
			 say_count(d, MAX(qp->sq.cq->idle_polls, 1), "time"));
	evidence(draft, "The send queue held %s; %s had succeeded before.",
		 say_count(d, qp->sq.depth, "request"), text_count(qp->sq.succeeded).s);
	if (!sending) {
		advice(draft, "Move the QP to RTS: it sends in no other state.");
		return true;
	}
	if (held)
		tell_rd_atomic(d, draft, incident, held);
	else
		tell_candidates(d, draft, incident, waited);
	return true;
}

const struct kind kind_stuck_request = {.explain = explain};
