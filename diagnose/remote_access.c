// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A one-sided request that the peer's MR, or the peer's QP, does not allow. */
#include "diagnose/access.h"

#define NAME "remote-access"

static uint32_t right_needed(const struct request *request)
{
	if (!request->queue->is_send)
		return 0;
	switch (request->opcode) {
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return IBV_ACCESS_REMOTE_WRITE;
	case IBV_WR_RDMA_READ:
		return IBV_ACCESS_REMOTE_READ;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return IBV_ACCESS_REMOTE_ATOMIC;
	default:
		return 0;
	}
}

static bool explain_by_qp(struct diagnosis *d, struct incident *incident,
			  const struct request *request)
{
	const struct qp *peer = incident->qp->peer;
	uint32_t right = right_needed(request);
	const char *name;
	struct draft *draft;

	if (!peer || !(peer->attr.attr_mask & IBV_QP_ACCESS_FLAGS) || !(right & ~peer->attr.access))
		return false;
	name = say_flags(d, "IBV_ACCESS_", NAMES_access, right);
	draft = draft_incident(d, NAME, incident, request, name);
	if (!draft)
		return true;
	summary(draft, "%s needs %s, which the peer's %s does not allow", say_request(d, request),
		name, say_owned(d, &peer->object));
	evidence(draft, "That QP's qp_access_flags are %s.",
		 say_flags(d, "", NAMES_access, peer->attr.access));
	if (peer->cm_id)
		advice(draft, "Set responder_resources above 0 in the peer's rdma_conn_param: "
			      "without that the CM allows neither reads nor atomics.");
	else
		advice(draft, "Add %s to qp_access_flags when the peer moves its QP to INIT.",
		       name);
	return true;
}

static bool explain_by_resources(struct diagnosis *d, struct incident *incident,
				 const struct request *request)
{
	const struct qp *peer = incident->qp->peer;
	struct draft *draft;

	if (!peer || right_needed(request) == IBV_ACCESS_REMOTE_WRITE ||
	    !(peer->attr.attr_mask & IBV_QP_MAX_DEST_RD_ATOMIC) || peer->attr.max_dest_rd_atomic)
		return false;
	draft = draft_incident(d, NAME, incident, request, "resources");
	if (!draft)
		return true;
	summary(draft,
		"%s was refused: the peer's %s has max_dest_rd_atomic 0, and so serves no "
		"reads or atomics",
		say_request(d, request), say_owned(d, &peer->object));
	evidence(draft, "That QP was connected at %s.",
		 say_site(d, peer->object.owner, peer->connect_caller));
	if (peer->cm_id)
		advice(draft, "Set responder_resources in the peer's rdma_conn_param, and "
			      "initiator_depth in this end's, above 0.");
	else
		advice(draft, "Set max_dest_rd_atomic above 0, and to at least this end's "
			      "max_rd_atomic, when the peer moves its QP to RTR.");
	return true;
}

static bool explain_by_alignment(struct diagnosis *d, struct incident *incident,
				 const struct request *request)
{
	struct draft *draft;

	if (right_needed(request) != IBV_ACCESS_REMOTE_ATOMIC || !(request->remote_addr % 8))
		return false;
	draft = draft_incident(d, NAME, incident, request, "alignment");
	if (!draft)
		return true;
	summary(draft, "%s addresses 0x%" PRIx64 ", which is not aligned to 8 bytes",
		say_request(d, request), request->remote_addr);
	advice(draft, "Give an atomic operation a remote address that is a multiple of 8.");
	return true;
}

static void tell_candidates(struct diagnosis *d, struct incident *incident,
			    const struct access *access)
{
	const struct request *request = incident->request;
	const struct qp *qp = incident->qp;
	struct draft *draft = draft_incident(d, NAME, incident, request, "unknown");

	if (!draft)
		return;
	summary(draft, "%s was refused by the peer%s", say_culprit(d, incident),
		request ? say(d, ": %s at 0x%" PRIx64 " with rkey 0x%x",
			      say_count(d, request->bytes, "byte"), request->remote_addr,
			      request->rkey)
			: "");
	if (qp->connected)
		evidence(draft, "It went to %s; %s had succeeded before.", say_destination(d, qp),
			 say_count(d, qp->sq.succeeded, "request"));
	if (access->mr && access->fault == ACCESS_FINE) {
		evidence(draft,
			 "As recorded, the peer's %s allows it. Candidates: the key was "
			 "invalidated, or the memory was unmapped.",
			 say_described(d, &access->mr->object));
		advice(draft, "Check what the peer does to this key and this memory.");
		return;
	}
	evidence(draft,
		 "The peer's MRs are not in the trace. Candidates: the range leaves the MR; the "
		 "rkey is wrong, or was deregistered; the MR or the peer's QP lacks %s; the MR is "
		 "in another PD.",
		 request && right_needed(request)
			 ? say_flags(d, "IBV_ACCESS_", NAMES_access, right_needed(request))
			 : "the right");
	if (incident->target && !(incident->target->object.owner->classes & CLASS_MR))
		advice(draft, "Record again, with the class mr among the --events.");
	else
		advice(draft, RECORD_THE_PEER);
}

/* With no completion to confirm it, a fault that rests on two hosts' clocks is not told. */
static bool is_proven(const struct incident *incident, const struct access *access)
{
	return incident->status != STATUS_NONE ||
	       on_one_host(&incident->qp->object, access->user) ||
	       (access->fault != ACCESS_STALE && access->fault != ACCESS_NO_KEY);
}

static bool find_fault(struct diagnosis *d, struct incident *incident)
{
	/* The responder may have been reset since, and be nobody's peer. */
	const struct qp *peer = incident->target;
	struct access doubt = {};

	for_each_suspect(request, incident) {
		struct access access = {
			.request = request,
			.qp = peer,
			.user = OBJECT_AS(object, peer),
			.side = KEY_REMOTE,
			.range = {request->remote_addr, request->bytes, request->rkey},
			.rights = right_needed(request),
		};

		if (!access.rights)
			continue;
		if (peer && access_judge(&access, incident->time) && is_proven(incident, &access)) {
			access_tell(d, NAME, incident, &access);
			return true;
		}
		if (incident->status != STATUS_NONE &&
		    (explain_by_qp(d, incident, request) ||
		     explain_by_resources(d, incident, request) ||
		     explain_by_alignment(d, incident, request)))
			return true;
		if (!doubt.request || access.fault > doubt.fault)
			doubt = access;
	}
	if (incident->status != IBV_WC_REM_ACCESS_ERR)
		return false;
	if (doubt.fault == ACCESS_GONE_IN_FLIGHT)
		access_tell(d, NAME, incident, &doubt);
	else
		tell_candidates(d, incident, &doubt);
	return true;
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	struct qp *peer = incident->qp->peer;
	uint64_t last_post = incident->qp->sq.last_post;

	if (incident->status == STATUS_NONE) {
		/* What is sent to a QP that is gone meets no MR. */
		if (!peer || (peer->object.destroyed && peer->object.destroyed < last_post) ||
		    (peer->stopped && peer->stopped < last_post))
			return false;
	} else if (incident->status != IBV_WC_REM_ACCESS_ERR &&
		   incident->status != IBV_WC_REM_INV_REQ_ERR &&
		   incident->status != IBV_WC_REM_OP_ERR) {
		return false;
	}
	if (!find_fault(d, incident))
		return false;
	blame(d, peer, d->latest, true);
	return true;
}

const struct kind kind_remote_access = {.explain = explain};
