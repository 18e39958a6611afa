// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The device went away. Whatever fails in that process afterwards follows from it. */
#include <rdma/rdma_cma.h>

#include "diagnose/kind.h"

static const char *say_open_objects(struct diagnosis *d, struct proc *proc,
				    const struct device *device)
{
	uint64_t counts[OBJECT_KINDS] = {};
	const char *list = NULL;

	for_each_live(object, proc) {
		const struct device *on = object_device(object);

		if (on && (!device || on->adapter == device->adapter))
			counts[object->kind]++;
	}
	for (int kind = 0; kind < OBJECT_KINDS; kind++)
		if (counts[kind])
			list = say_list(d, list,
					say_count(d, counts[kind], object_kind_name(kind)));
	return list ?: "nothing";
}

static struct draft *tell(struct diagnosis *d, struct proc *proc, const struct object *object,
			  uint64_t caller, const char *what)
{
	const struct device *device = object ? object_device(object) : NULL;
	struct proc_notes *notes = proc_notes_of(d, proc);
	struct draft *draft;

	if (notes->device_removed)
		return NULL;
	draft = draft_open(d, "device-removed", SEVERITY_ERROR, proc, model_now(d->model), caller,
			   say_device(device));
	notes->device_removed = d->latest;
	if (!draft)
		return NULL;
	summary(draft, "%s %s while the program was using it", say_device(device), what);
	evidence(draft, "Still open on it: %s.", say_open_objects(d, proc, device));
	advice(draft, "Destroy everything on the device, its CM ids included, and start again when "
		      "it is back. The kernel log says why it went.");
	return draft;
}

static void fetched_cm(struct diagnosis *d, const struct event *event, struct proc *proc,
		       struct object *object)
{
	const struct ev_cm_event_handler *got = event->data;
	const struct cm_id *id = OBJECT_AS(cm_id, object);
	struct draft *draft;

	if (got->event != RDMA_CM_EVENT_DEVICE_REMOVAL || !id)
		return;
	draft = tell(d, proc, object, got->res.caller, "was removed");
	if (draft)
		evidence(draft, "DEVICE_REMOVAL came for %s, %s %s.", say_described(d, object),
			 id->steps[STEP_LISTEN] ? "listening on" : "bound to", id->path.srcaddr);
}

static void fetched_async(struct diagnosis *d, const struct event *event, struct proc *proc,
			  struct object *object)
{
	const struct ev_async_event *async = event->data;
	struct draft *draft;

	if (async->event != IBV_EVENT_DEVICE_FATAL)
		return;
	draft = tell(d, proc, object, async->res.caller, "was removed, or failed,");
	if (draft)
		evidence(draft, "The program got the async event DEVICE_FATAL.");
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	struct draft *draft;

	if (proc_notes_of(d, failure->proc)->device_removed)
		return true;
	if (failure->error != EIO || !g_str_has_prefix(failure->call, "ibv_"))
		return false;
	draft = tell(d, failure->proc, failure->object, failure->caller, "was likely removed");
	if (draft) {
		draft->finding.likely = true;
		evidence(draft, "%s failed with EIO, as every verb does once the device is gone.",
			 failure->call);
	}
	return true;
}

static bool explain(struct diagnosis *d, struct incident *incident)
{
	struct draft *removed = proc_notes_of(d, incident->proc)->device_removed;

	if (!removed ||
	    (incident->status != IBV_WC_WR_FLUSH_ERR && incident->time < removed->finding.time))
		return false;
	d->latest = removed;
	removed->only_flushes = true;
	return true;
}

const struct kind kind_device_removed = {
	.failure = failure,
	.explain = explain,
	.on[EV_cm_event_handler] = fetched_cm,
	.on[EV_async_event] = fetched_async,
};
