// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An SGE that its MR does not allow. The status may be no more than a flush, so judge the SGEs. */
#include "diagnose/access.h"

#define NAME "local-access"

static bool writes_locally(const struct request *request)
{
	return !request->queue->is_send || request->opcode == IBV_WR_RDMA_READ ||
	       request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

/* Leaves the worst of the request's SGEs in `worst`, unless that already holds a doubt. */
static bool judge_sges(struct access *worst, const struct qp *qp, const struct request *request,
		       uint64_t polled)
{
	if (request->send_flags & IBV_SEND_INLINE && !writes_locally(request))
		return false;
	for (unsigned int i = 0; i < request->num_sge; i++) {
		struct access access = {
			.request = request,
			.qp = qp,
			.user = request->queue->object,
			.side = KEY_LOCAL,
			.range = request_sge(request, i),
			.index = i,
			.rights = writes_locally(request) ? IBV_ACCESS_LOCAL_WRITE : 0,
		};
		bool certain = access_judge(&access, polled);

		if (certain || access.fault > worst->fault)
			*worst = access;
		if (certain)
			return true;
	}
	return false;
}

static void tell(struct diagnosis *d, struct incident *incident, const struct access *access)
{
	const struct request *first = next_suspect(incident, NULL);
	struct draft *draft = access_tell(d, NAME, incident, access);

	if (draft && incident->status == IBV_WC_WR_FLUSH_ERR && access->request->queue->is_send &&
	    access->request != first)
		evidence(draft, "%s ahead of it had nothing wrong, and may be flushed with it.",
			 say_count(d, access->request - first, "request"));
	if (!access->request->queue->is_send)
		blame(d, incident->qp->peer, d->latest, true);
}

/* A send fails if the receive that it meets has a bad SGE: the fault is then the receiver's. */
static bool explain_by_receive(struct diagnosis *d, struct incident *incident)
{
	struct qp *peer = incident->qp->peer;
	struct incident *theirs = peer ? notes_of(d, &peer->object)->incident : NULL;
	struct incident unpolled = {.qp = peer, .status = STATUS_NONE};
	struct access access = {};
	struct draft *draft;

	if (!peer || !incident->partner || !incident_is_send(incident) ||
	    (!judge_sges(&access, peer, incident->partner, incident->time) &&
	     access.fault != ACCESS_GONE_IN_FLIGHT))
		return false;
	unpolled.proc = peer->object.owner;
	theirs = theirs ?: &unpolled;
	draft = access_tell(d, NAME, theirs, &access);
	if (draft)
		evidence(draft, "The sender saw it as %s, on %s in %s.",
			 say_status(d, incident->status), say_request(d, incident->request),
			 say_proc(d, incident->proc));
	if (notes_of(d, &peer->object)->unclaimed_errors && theirs->status != IBV_WC_WR_FLUSH_ERR)
		notes_of(d, &peer->object)->unclaimed_errors--;
	blame(d, peer, d->latest, false);
	blame(d, incident->qp, d->latest, true);
	return true;
}

static bool tell_candidates(struct diagnosis *d, struct incident *incident)
{
	struct draft *draft = draft_incident(d, NAME, incident, incident->request, "unknown");

	if (!draft)
		return true;
	summary(draft, "%s failed on its own buffers, with %s", say_culprit(d, incident),
		say_status(d, incident->status));
	evidence(draft, "The MRs in the trace do not show why. Candidates: a wrong or stale lkey; "
			"an SGE outside its MR; a missing IBV_ACCESS_LOCAL_WRITE; memory that was "
			"unmapped or remapped after its registration.");
	advice(draft, "Check each SGE's address, length and lkey against its registration.");
	return true;
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	const struct qp *qp = incident->qp;
	struct access access = {};
	bool named = false;

	switch (incident->status) {
	case IBV_WC_REM_OP_ERR:
		return explain_by_receive(d, incident);
	case IBV_WC_LOC_PROT_ERR:
	case IBV_WC_LOC_ACCESS_ERR:
		named = true;
		break;
	case IBV_WC_LOC_LEN_ERR:
	case IBV_WC_LOC_QP_OP_ERR:
	case IBV_WC_WR_FLUSH_ERR:
	case STATUS_NONE:
		break;
	default:
		return false;
	}
	for_each_suspect(request, incident) {
		/* A device looks at neither an idle receive nor what is posted to drain a QP. */
		if (request->queue->is_send
			    ? qp->stopped && qp->stopped < request->posted
			    : incident->status == STATUS_NONE || incident_was_asked_for(incident))
			continue;
		if (judge_sges(&access, qp, request, incident->time)) {
			tell(d, incident, &access);
			return true;
		}
	}
	if (access.fault == ACCESS_GONE_IN_FLIGHT && incident->status != STATUS_NONE &&
	    (incident->status != IBV_WC_WR_FLUSH_ERR ||
	     (access.request->queue->is_send && !incident_was_asked_for(incident)))) {
		tell(d, incident, &access);
		return true;
	}
	return named && tell_candidates(d, incident);
}

const struct kind kind_local_access = {.explain = explain};
