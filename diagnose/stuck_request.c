// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A signaled send that the program waited for in vain, for no cause that another kind knows. */
#include "diagnose/kind.h"

static bool explain(struct diagnosis *d, struct incident *incident)
{
	const struct request *request = incident->request;
	const struct qp *qp = incident->qp;
	uint64_t waited = incident_wait(incident);
	const struct blocked_call *waiter;
	struct draft *draft;
	bool sending = qp->state == IBV_QPS_RTS || qp->object.preexisting;

	/* A queue that is still making progress is busy, not stuck. */
	if (!incident_is_send(incident) || waited < STALL || request->overtaken ||
	    elapsed(qp->sq.last_success, request->posted + waited) < STALL || qp->stopped)
		return false;
	draft = draft_incident(d, "stuck-request", incident, request, "");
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
	if (qp->attr.rnr_retry == RETRY_FOR_EVER && opcode_consumes_receive(request->opcode) &&
	    !qp->peer)
		evidence(draft,
			 "Candidate: the peer has no receive posted, and rnr_retry 7 retries "
			 "for ever.");
	if (qp->attr.attr_mask & IBV_QP_TIMEOUT && (!qp->attr.timeout || qp->attr.timeout > 16))
		evidence(draft, "Candidate: %s does not answer, and timeout %u waits %s.",
			 say_destination(d, qp), qp->attr.timeout,
			 qp->attr.timeout ? say(d, "%s a try", say_ack_timeout(d, qp))
					  : "for ever");
	advice(draft,
	       "%sA finite timeout and rnr_retry turn such a hang into an error that names "
	       "its cause.",
	       qp->peer ? "" : "Record the peer too. ");
	return true;
}

const struct kind kind_stuck_request = {.explain = explain};
