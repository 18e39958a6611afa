// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A call that librdmacm, or the kernel's CM, refuses with a bare EINVAL before anything is sent. */
#include <rdma/rdma_cma.h>

#include "diagnose/kind.h"

/* What the InfiniBand CM's messages hold. An IP address takes CM_HEADER of a request's. */
#define REQUEST_PRIVATE_DATA 92
#define REPLY_PRIVATE_DATA 196
#define CM_HEADER 36

struct reason {
	const char *variant, *text, *advice;
	bool likely;
};

/* Each call on the id is in the trace. */
static bool is_whole(const struct cm_id *id)
{
	return !id->object.preexisting && !id->object.owner->losses &&
	       id->object.creation.call != CALL_rdma_create_ep;
}

static struct reason judge_qp(struct diagnosis *d, const struct cm_id *id,
			      const struct ev_cm_qp_create *create)
{
	const struct object *pd = proc_object(id->object.owner, create->pd_id);
	const struct device *own = id->object.device;

	if (id->qp && id->qp->object.fate == FATE_ALIVE && is_whole(id) &&
	    !id->steps[STEP_CONNECT] && !id->steps[STEP_ACCEPT])
		return (struct reason){
			"has QP",
			say(d, "the id already has %s", say_described(d, &id->qp->object)),
			"Create one QP for each id."};
	if (own && pd && pd->device && pd->device != own)
		return (struct reason){
			"context",
			say(d, "%s belongs to %s of %s, but the id uses its own context of %s",
			    say_described(d, pd), say_described(d, &pd->device->object),
			    say_device(pd->device), say_device(own)),
			"Allocate the PD and the CQs on id->verbs, not on a context from "
			"ibv_open_device."};
	if (!own && is_whole(id) && !id->listen_id)
		return (struct reason){
			"no device", "the id has no device yet",
			"Create the QP after ADDR_RESOLVED, or on the id that a CONNECT_REQUEST "
			"brings."};
	return (struct reason){};
}

static struct reason judge_depths(struct diagnosis *d, const struct cm_id *id)
{
	const struct device *device = id->object.device;
	/* librdmacm keeps the limits in 8 bits. */
	const struct {
		const char *field, *limit_name;
		uint8_t value, limit;
	} depths[] = {
		{"responder_resources", "max_qp_rd_atom", id->param.responder_resources,
		 device->attr.max_qp_rd_atom},
		{"initiator_depth", "max_qp_init_rd_atom", id->param.initiator_depth,
		 device->attr.max_qp_init_rd_atom},
	};
	const char *excess = NULL, *limits = NULL;

	for (size_t i = 0; i < COUNT_OF(depths); i++) {
		if (!depths[i].limit || depths[i].value <= depths[i].limit ||
		    depths[i].value == RDMA_MAX_RESP_RES)
			continue;
		excess = say_list(d, excess,
				  say(d, "%s is %u where %s allows %u", depths[i].field,
				      depths[i].value, say_device(device), depths[i].limit));
		limits = say_list(d, limits,
				  say(d, "%s within %s", depths[i].field, depths[i].limit_name));
	}
	if (!excess)
		return (struct reason){};
	return (struct reason){"depth", excess,
			       say(d, "Keep %s: ibv_query_device gives the limits.", limits)};
}

static struct reason judge_parameters(struct diagnosis *d, const struct cm_id *id, bool connects)
{
	unsigned int most = !connects			   ? REPLY_PRIVATE_DATA
			    : id->port_space == RDMA_PS_IB ? REQUEST_PRIVATE_DATA
							   : REQUEST_PRIVATE_DATA - CM_HEADER;
	struct reason reason = {};

	if (!id->object.device)
		return reason;
	if (id->port_space == RDMA_PS_TCP)
		reason = judge_depths(d, id);
	if (reason.text || id->object.device->attr.transport != IBV_TRANSPORT_IB ||
	    id->param.private_data_len <= most)
		return reason;
	return (struct reason){
		"private data",
		say(d, "private_data_len is %u, and a %s carries at most %u bytes",
		    id->param.private_data_len, connects ? "request" : "reply", most),
		"Pass less private data, and send the rest once the connection is established."};
}

static struct reason judge_connect(struct diagnosis *d, const struct cm_id *id)
{
	struct reason reason = judge_parameters(d, id, true);

	if (reason.text || !is_whole(id) || id->steps[STEP_ROUTE_RESOLVED])
		return reason;
	/* The kernel may have had the route before the program fetched the event. */
	reason.likely = id->steps[STEP_RESOLVE_ROUTE];
	reason.variant = reason.likely ? "early" : "no route";
	reason.text = reason.likely ? "it likely came too soon, before ROUTE_RESOLVED"
				    : "rdma_resolve_route had not been called on the id";
	reason.advice = "Call rdma_resolve_route after ADDR_RESOLVED, and rdma_connect after "
			"ROUTE_RESOLVED.";
	return reason;
}

static struct reason find_reason(struct diagnosis *d, const struct failure *failure)
{
	const struct cm_id *id = OBJECT_AS(cm_id, failure->object);

	if (failure->event->id == EV_cm_qp_create)
		return judge_qp(d, id, failure->event->data);
	if (failure->result->call == CALL_rdma_connect)
		return judge_connect(d, id);
	if (failure->result->call != CALL_rdma_accept)
		return (struct reason){};
	if (id->steps[STEP_LISTEN])
		return (struct reason){"listener", "it was given the listening id",
				       "Accept on event->id of the CONNECT_REQUEST."};
	return judge_parameters(d, id, false);
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct object *id = failure->object;
	struct reason reason;
	struct draft *draft;

	if (failure->error != EINVAL || !failure->result || !id || id->kind != OBJECT_CM_ID ||
	    OBJECT_AS(cm_id, id)->steps[STEP_FAILED] || failure_is_echo(d, failure))
		return false;
	reason = find_reason(d, failure);
	if (!reason.text)
		return false;
	draft = draft_failure(d, "cm-call-refused", failure, reason.variant);
	await_success(d, failure->proc, DEED(CALL, failure->result->call), SEVERITY_NOTE,
		      "A later one succeeded.");
	if (!draft)
		return true;
	draft->finding.likely = reason.likely;
	summary(draft, "%s: %s", say_failure(d, failure), reason.text);
	evidence(draft, "It was called on %s.", say_described(d, id));
	advice(draft, "%s", reason.advice);
	return true;
}

const struct kind kind_cm_call_refused = {.failure = failure};
