// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An address that leads to no RDMA device, or to no neighbour. */
#include <rdma/rdma_cma.h>

#include "diagnose/kind.h"

#define MAX_NETDEVS 32

static void tell(struct diagnosis *d, struct proc *proc, const char *call, uint64_t caller,
		 const char *address, const char *how, int error)
{
	struct draft *draft = draft_open(d, "cm-unresolved", SEVERITY_ERROR, proc,
					 model_now(d->model), caller, say(d, "%d", error));
	bool no_device = error == ENODEV || error == ENOENT;

	await_success(d, proc, DEED(RESOLVE), SEVERITY_NOTE, "Another address was resolved later.");
	if (!draft)
		return;
	summary(draft, "%s at %s failed for %s with %s%s", call, say_site(d, proc, caller), address,
		say_errno(d, error),
		no_device		 ? ": that address is on an interface with no RDMA device"
		: error == EADDRNOTAVAIL ? ": the local address is not on an RDMA interface"
		: error == ETIMEDOUT	 ? ": nothing answered at that address"
					 : "");
	evidence(draft, "%s.", how);
	advice(draft, "%s",
	       no_device || error == EADDRNOTAVAIL
		       ? "Use an address on an interface that has an RDMA device (`rdma link`), or "
			 "add a device to this one. A loopback address has none."
		       : "Check that the peer is up, and that `ip route get` leads to it through "
			 "an RDMA interface.");
	g_ptr_array_add(d->unresolved, draft);
}

static void resolved(struct diagnosis *d, struct proc *proc)
{
	proc_notes_of(d, proc)->has_address = true;
	forgive(d, proc, DEED(RESOLVE));
}

static void note_netdev(struct diagnosis *d, const struct event *event, struct proc *proc,
			struct object *object)
{
	const struct ev_cm_netdev *netdev = event->data;
	GPtrArray *netdevs = proc_notes_of(d, proc)->netdevs;
	const char *text = say(d, "%s (%s)", netdev->netdev, netdev->devname);

	if (netdevs->len < MAX_NETDEVS &&
	    !g_ptr_array_find_with_equal_func(netdevs, text, g_str_equal, NULL))
		g_ptr_array_add(netdevs, g_strdup(text));
}

static void bound(struct diagnosis *d, const struct event *event, struct proc *proc,
		  struct object *object)
{
	if (!EVENT_DATA(event, cm_bind)->res.rc)
		resolved(d, proc);
}

static void fetched(struct diagnosis *d, const struct event *event, struct proc *proc,
		    struct object *object)
{
	const struct ev_cm_event_handler *got = event->data;
	const struct cm_id *id = OBJECT_AS(cm_id, object);
	bool is_route;

	if (!id)
		return;
	if (got->event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		resolved(d, proc);
	is_route = got->event == RDMA_CM_EVENT_ROUTE_ERROR;
	if (is_route || got->event == RDMA_CM_EVENT_ADDR_ERROR)
		tell(d, proc, is_route ? "rdma_resolve_route" : "rdma_resolve_addr",
		     id->callers[is_route ? STEP_RESOLVE_ROUTE : STEP_RESOLVE_ADDR],
		     id->path.dstaddr,
		     say(d, "%s got %s, with status %d", say_object(d, object),
			 text_enum(NAMES_cm_event, got->event).s, got->status),
		     -MAX(got->status, -INT32_MAX));
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct call_result *result = failure->result;
	const struct cm_id *id = OBJECT_AS(cm_id, failure->object);
	bool binds = failure->event->id == EV_cm_bind;

	if (!result || !id || id->object.kind != OBJECT_CM_ID || id->steps[STEP_FAILED])
		return false;
	if (binds ? failure->error != ENODEV && failure->error != EADDRNOTAVAIL
		  : result->call != CALL_rdma_resolve_addr &&
			    result->call != CALL_rdma_resolve_route)
		return false;
	/* Libraries bind to each of the host's addresses to learn which have a device. */
	if (!binds || !proc_notes_of(d, failure->proc)->has_address)
		tell(d, failure->proc, failure->call, failure->caller,
		     binds ? id->path.srcaddr : id->path.dstaddr,
		     say(d, "The call itself failed, on %s", say_object(d, &id->object)),
		     failure->error);
	return true;
}

static void finish(struct diagnosis *d, struct proc *proc)
{
	const GPtrArray *netdevs = proc_notes_of(d, proc)->netdevs;
	const char *list = NULL;

	for (unsigned int i = 0; i < netdevs->len; i++)
		list = say_list(d, list, netdevs->pdata[i]);
	/* No list is not an empty one: it may not have been recorded, or have been lost. */
	for (unsigned int i = 0; list && i < d->unresolved->len; i++)
		if (((struct draft *)d->unresolved->pdata[i])->proc == proc)
			evidence(d->unresolved->pdata[i],
				 "Interfaces that have an RDMA device: %s.", list);
}

const struct kind kind_cm_unresolved = {
	.failure = failure,
	.on[EV_cm_netdev] = note_netdev,
	.on[EV_cm_bind] = bound,
	.on[EV_cm_event_handler] = fetched,
	.finish = finish,
};
