// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A SEND that is longer than the receive it meets. */
#include "diagnose/drop.h"

#define NAME "length-mismatch"

static bool fills_receive(const struct request *request)
{
	return request->queue->is_send && opcode_consumes_receive(request->opcode) &&
	       request->opcode != IBV_WR_RDMA_WRITE_WITH_IMM;
}

static void tell_both(struct diagnosis *d, struct incident *incident, const struct request *own,
		      const struct request *send, const struct request *receive)
{
	struct qp *peer = incident->qp->peer;
	const struct incident *theirs = peer ? notes_of(d, &peer->object)->incident : NULL;
	struct draft *draft = draft_incident(d, NAME, incident, own, "both");

	blame(d, peer, d->latest, true);
	if (!draft)
		return;
	summary(draft, "%s carries %s, but the receive that %s posted at %s holds %s",
		say_request(d, send), say_bytes(d, send->bytes), say_proc(d, receive->poster),
		say_site(d, receive->poster, receive->caller), say_bytes(d, receive->bytes));
	evidence(draft, "The receive, wr_id %s on %s, is %s too short.",
		 text_wr_id(receive->wr_id).s, say_object(d, receive->queue->object),
		 say_bytes(d, send->bytes - receive->bytes));
	if (theirs && theirs->status != IBV_WC_WR_FLUSH_ERR)
		evidence(draft, "The other end saw %s.", say_status(d, theirs->status));
	advice(draft,
	       "Post receives of at least %s, or send less. Receives are used in order, "
	       "whatever their size.",
	       say_bytes(d, send->bytes));
}

static void tell_datagram(struct diagnosis *d, struct incident *incident,
			  const struct request *send)
{
	const struct request *receive = incident->request;
	struct draft *draft = draft_incident(d, NAME, incident, receive, "datagram");

	if (!draft)
		return;
	summary(draft, "%s holds %s, but %s needs %s: its own %s, and %d for the GRH",
		say_request(d, receive), say_bytes(d, receive->bytes), say_request(d, send),
		say_bytes(d, send->bytes + GRH_BYTES), text_count(send->bytes).s, GRH_BYTES);
	evidence(draft, "That datagram was posted on %s at %s.", say_owned(d, send->queue->object),
		 say_time(d, send->posted));
	advice(draft, "Post receives of at least %s. The message starts %d bytes into the buffer.",
	       say_bytes(d, send->bytes + GRH_BYTES), GRH_BYTES);
}

static void tell_one_end(struct diagnosis *d, struct incident *incident)
{
	const struct request *request = incident->request;
	struct draft *draft = draft_incident(d, NAME, incident, request, "one end");

	if (!draft)
		return;
	draft->finding.likely = incident->status != IBV_WC_LOC_LEN_ERR;
	if (request->queue->is_send) {
		summary(draft, "%s carries %s, likely more than the peer's receive holds",
			say_request(d, request), say_bytes(d, request->bytes));
		evidence(draft, "The receive is not in the trace. Other candidates: it has a bad "
				"SGE; the two path MTUs differ.");
	} else {
		summary(draft, "%s holds %s, %sless than the message that arrived",
			say_request(d, request), say_bytes(d, request->bytes),
			draft->finding.likely ? "likely " : "");
		evidence(draft, "The trace does not show which SEND it met, or how long that was.");
	}
	if (incident->qp->init.qp_type == IBV_QPT_UD)
		advice(draft,
		       "Make each UD receive %d bytes longer than the longest message, for "
		       "the GRH.",
		       GRH_BYTES);
	else
		advice(draft, "Make every receive as long as the longest message. Record both ends "
			      "to see the two lengths.");
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	const struct request *request = incident->request, *partner = incident->partner, *datagram;
	int status = incident->status;

	if (!request)
		return false;
	if (!request->queue->is_send) {
		if (status != IBV_WC_LOC_LEN_ERR && status != IBV_WC_LOC_QP_OP_ERR)
			return false;
		datagram = datagram_too_long_for(d, incident->qp, request);
		if (datagram)
			tell_datagram(d, incident, datagram);
		else if (partner && partner->bytes > request->bytes)
			tell_both(d, incident, request, partner, request);
		else if (!partner)
			tell_one_end(d, incident);
		return d->latest;
	}
	if (status != IBV_WC_REM_OP_ERR && status != IBV_WC_REM_INV_REQ_ERR)
		return false;
	for_each_suspect(send, incident)
		if (partner && fills_receive(send) && send->bytes > partner->bytes) {
			tell_both(d, incident, send, send, partner);
			return true;
		}
	if (partner || !fills_receive(request))
		return false;
	tell_one_end(d, incident);
	return true;
}

const struct kind kind_length_mismatch = {.explain = explain};
