// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An error completion that no other kind explains. */
#include "diagnose/kind.h"

#define NAME "completion-error"

static const char *meaning(int status)
{
	switch (status) {
	case IBV_WC_LOC_LEN_ERR:
		return "the message is longer than the port allows, or than the MTU on a UD QP";
	case IBV_WC_LOC_QP_OP_ERR:
		return "the request does not fit this QP: its opcode, flags, SGEs or address "
		       "handle";
	case IBV_WC_MW_BIND_ERR:
		return "the window cannot be bound: the MR needs IBV_ACCESS_MW_BIND, the same PD, "
		       "and must cover the range";
	case IBV_WC_BAD_RESP_ERR:
		return "the peer's response made no sense; the path MTUs or PSNs may differ";
	case IBV_WC_REM_INV_REQ_ERR:
		return "the responder found the request invalid: its qp_access_flags do not allow "
		       "the operation, its max_dest_rd_atomic is exceeded, or the path MTUs differ";
	case IBV_WC_REM_OP_ERR:
		return "the responder could not carry it out, because of its own receive or memory";
	default:
		return "the device gave up on the request";
	}
}

static bool asked_for(const struct incident *incident)
{
	const struct qp *qp = incident->qp;
	const struct device *device = qp->object.device;

	/* On iWARP the provider stops the QP itself when the connection closes. */
	return incident_was_asked_for(incident) || qp->object.bypassed || qp->object.undescribed ||
	       incident->proc->losses || !device || device->attr.transport == IBV_TRANSPORT_IWARP;
}

static void tell_flush(struct diagnosis *d, struct incident *incident)
{
	const struct qp *qp = incident->qp;
	struct notes *notes = notes_of(d, &incident->qp->object);
	struct draft *draft;

	if (notes->provisional) {
		d->latest = notes->provisional;
		return;
	}
	draft = draft_open_provisional(d, NAME, SEVERITY_WARNING, incident->proc, incident->time,
				       qp->object.creation.caller, "flush");
	notes->provisional = d->latest;
	if (!draft)
		return;
	draft->only_flushes = true;
	summary(draft, "%s went into the error state, and not at the program's request",
		say_described(d, &qp->object));
	evidence(draft, "The first sign is %s for %s; none of this QP's own requests is at fault.",
		 say_status(d, incident->status), say_culprit(d, incident));
	evidence(draft,
		 "Candidates: the peer, %s, sent a request that this end refused (a "
		 "remote access outside an MR, a stale rkey, a missing right, another path "
		 "MTU); or the device failed.",
		 say_destination(d, qp));
	advice(draft, "Look at the peer's first error: record it too, and give both traces to "
		      "`rdmatrace report`.");
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	struct draft *draft;

	if (incident->status == STATUS_NONE)
		return false;
	if (incident->status == IBV_WC_WR_FLUSH_ERR) {
		if (!asked_for(incident))
			tell_flush(d, incident);
		return true;
	}
	draft = draft_incident(d, NAME, incident, incident->request,
			       say(d, "%d", incident->status));
	if (!draft)
		return true;
	summary(draft, "%s failed with %s", say_culprit(d, incident),
		say_status(d, incident->status));
	evidence(draft, "That status means that %s.", meaning(incident->status));
	advice(draft, "Check those causes%s; the kernel log may say more.",
	       incident->qp->peer ? "" : ", and record the peer too");
	return true;
}

const struct kind kind_completion_error = {.explain = explain};
