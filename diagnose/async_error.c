// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An async event that reports damage. On a QP it gives way to the request that caused it. */
#include "diagnose/kind.h"

static const char *meaning(uint8_t event)
{
	switch (event) {
	case IBV_EVENT_QP_ACCESS_ERR:
		return "the peer addressed memory that its rkey does not allow";
	case IBV_EVENT_QP_REQ_ERR:
		return "the peer sent a request that this QP cannot accept";
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_WQ_FATAL:
		return "the device could not go on with the queue";
	case IBV_EVENT_PATH_MIG_ERR:
		return "the move to the alternate path failed";
	case IBV_EVENT_PORT_ERR:
		return "the link went down";
	default:
		return NULL;
	}
}

static void fetched(struct diagnosis *d, const struct event *event, struct proc *proc,
		    struct object *object)
{
	const struct ev_async_event *async = event->data;
	struct notes *notes;
	struct draft *draft;
	bool is_port;

	if (async->res.rc || !object || !meaning(async->event))
		return;
	notes = notes_of(d, object);
	if (notes->cause || notes->provisional)
		return;
	is_port = object->kind == OBJECT_DEVICE;
	draft = draft_open_provisional(
		d, async->event == IBV_EVENT_QP_ACCESS_ERR ? "remote-access" : "async-error",
		is_port ? SEVERITY_WARNING : SEVERITY_ERROR, proc, event->time,
		object->creation.caller, text_enum(NAMES_async_event, async->event).s);
	if (object->kind == OBJECT_QP)
		notes->provisional = d->latest;
	if (!draft)
		return;
	summary(draft, "%s got the async event %s: %s",
		is_port ? say(d, "port %u of %s", async->port_num,
			      say_device(OBJECT_AS(device, object)))
			: say_described(d, object),
		text_enum(NAMES_async_event, async->event).s, meaning(async->event));
	evidence(draft, "The event was fetched at %s.", say_site(d, proc, async->res.caller));
	advice(draft, "%s",
	       is_port ? "Check the cable, the switch and `rdma link`."
		       : "Record the peer too, and read the kernel log.");
}

const struct kind kind_async_error = {.on[EV_async_event] = fetched};
