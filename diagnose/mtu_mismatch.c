// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Two ends with different path MTUs agree only on messages that fit one packet of the smaller. */
#include "diagnose/kind.h"

#define NAME "mtu-mismatch"
#define SMALLEST_MTU 256

static unsigned int path_mtu(const struct qp *qp)
{
	return qp ? mtu_bytes(qp->attr.path_mtu) : 0;
}

static bool mismatched(const struct qp *qp)
{
	return path_mtu(qp) && path_mtu(qp->peer) && path_mtu(qp) != path_mtu(qp->peer);
}

static void tell_both(struct diagnosis *d, struct draft *draft, const struct qp *qp)
{
	for (int i = 0; i < 2; i++, qp = qp->peer)
		evidence(draft, "%s has path MTU %u, set at %s.", say_owned(d, &qp->object),
			 path_mtu(qp), say_site(d, qp->object.owner, qp->connect_caller));
	advice(draft, "Set the same path_mtu at both ends: exchange each port's active_mtu, and "
		      "take the smaller.");
}

/* Adapters give this status to a SEND that is too long for its receive; Soft-RoCE does not. */
static bool is_likeliest(const struct incident *incident)
{
	const struct request *request = incident->request;

	if (incident->status != IBV_WC_REM_INV_REQ_ERR || !request || path_mtu(incident->qp->peer))
		return false;
	if (!request->queue->is_send)
		return true;
	return request->bytes > SMALLEST_MTU &&
	       (!opcode_consumes_receive(request->opcode) ||
		g_str_has_prefix(say_device(incident->qp->object.device), "rxe"));
}

static void tell_likely(struct diagnosis *d, struct incident *incident)
{
	const struct qp *qp = incident->qp;
	bool sent = incident_is_send(incident);
	struct draft *draft = draft_incident(d, NAME, incident, incident->request, "likely");

	if (!draft)
		return;
	draft->finding.likely = true;
	summary(draft, "%s %s, likely because the peer's path MTU is not this end's %u bytes",
		say_culprit(d, incident),
		sent ? "was refused as invalid" : "met an invalid request", path_mtu(qp));
	evidence(draft, "%s had succeeded on this queue; a message within one packet would.",
		 say_count(d, incident->request->queue->succeeded, "request"));
	evidence(draft, "The peer is not in the trace. Other candidates: a SEND longer than its "
			"receive; an operation that the responder's qp_access_flags do not allow.");
	advice(draft, "Compare path_mtu at the two ends, or record the peer too.");
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	struct qp *qp = incident->qp;
	unsigned int smaller = MIN(path_mtu(qp), path_mtu(qp->peer));

	if (is_likeliest(incident)) {
		tell_likely(d, incident);
		return true;
	}
	if (!mismatched(qp) || incident->status == IBV_WC_RNR_RETRY_EXC_ERR ||
	    incident->status == IBV_WC_WR_FLUSH_ERR ||
	    (incident->status == STATUS_NONE && incident_wait(incident) < STALL))
		return false;
	for_each_suspect(request, incident) {
		const struct request *send = request->queue->is_send ? request : incident->partner;
		struct draft *draft;

		if (!send || send->bytes <= smaller)
			continue;
		draft = draft_incident(d, NAME, incident, request, "failed");
		blame(d, qp->peer, d->latest, true);
		if (!draft)
			return true;
		summary(draft,
			"%s failed because the path MTU is %u bytes at this end and %u at "
			"the other",
			say_request(d, request), path_mtu(qp), path_mtu(qp->peer));
		evidence(draft,
			 "Only messages of up to %u bytes are sure to work; this one has %s.",
			 smaller, say_bytes(d, send->bytes));
		tell_both(d, draft, qp);
		draft_rests_on_wait(draft, incident);
		return true;
	}
	return false;
}

static void ended(struct diagnosis *d, struct object *object)
{
	struct qp *qp = OBJECT_AS(qp, object);
	struct draft *draft;

	/* The later of the two to end speaks for the pair. */
	if (!mismatched(qp) || qp->peer->object.fate == FATE_ALIVE || qp->failed ||
	    qp->peer->failed || notes_of(d, object)->cause)
		return;
	draft = draft_open(d, NAME, SEVERITY_WARNING, object->owner, qp->connected,
			   qp->connect_caller, "latent");
	if (!draft)
		return;
	summary(draft,
		"%s has a path MTU of %u bytes and its peer %u: a message above %u bytes "
		"can fail",
		say_object(d, object), path_mtu(qp), path_mtu(qp->peer),
		MIN(path_mtu(qp), path_mtu(qp->peer)));
	tell_both(d, draft, qp);
}

const struct kind kind_mtu_mismatch = {.explain = explain, .ended[OBJECT_QP] = ended};
