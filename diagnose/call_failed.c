// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A failed call that no other kind explains. Programs probe, so it counts only if they failed. */
#include <rdma/rdma_cma.h>

#include "diagnose/kind.h"

#define NAME "call-failed"

bool failure_is_echo(struct diagnosis *d, const struct failure *failure)
{
	const struct proc_notes *notes = proc_notes_of(d, failure->proc);
	const struct failure *last = &notes->last_failure;

	if (!notes->last_failure_time || notes->last_failure_thread != failure->event->thread)
		return false;
	/* An event is stamped some time after its call. A verb inside has the same caller. */
	return notes->last_failure_time > failure->event->time - failure->result->duration ||
	       (failure->caller && last->caller == failure->caller &&
		last->error == failure->error && strcmp(last->call, failure->call) != 0);
}

static bool is_beside_the_point(const struct failure *failure)
{
	const struct call_result *result = failure->result;
	const struct cm_id *id = OBJECT_AS(cm_id, failure->object);

	/* Programs disconnect whatever state the id is in. */
	if (!result || result->call == CALL_rdma_disconnect)
		return true;
	/* Nothing came in time, or the program is told to bring a larger buffer. */
	if (result->call == CALL_umad_recv)
		return failure->error == ETIMEDOUT || failure->error == ENOSPC;
	/* The CM event that failed has been told. */
	return id && id->object.kind == OBJECT_CM_ID && id->steps[STEP_FAILED];
}

static bool is_unsupported(int error)
{
	return error == EOPNOTSUPP || error == ENOSYS;
}

/* No program probes for what the device has told it. */
static void note_excess(struct draft *draft, bool exceeds)
{
	if (!exceeds)
		return;
	draft->finding.severity = SEVERITY_ERROR;
	draft->if_command_succeeded = SEVERITY_WARNING;
	summary(draft, "%s: it asked for more than the device has", draft->finding.summary);
	advice(draft, "Stay within the limits that ibv_query_device gives.");
}

static void tell_errno(struct draft *draft, const struct failure *failure)
{
	enum event_id id = failure->event->id;

	if (id == EV_device_list || id == EV_device_open || id == EV_cm_channel_create) {
		advice(draft, "Run `rdmatrace check` on that machine: it may lack an RDMA device, "
			      "or access to it.");
	} else if (is_unsupported(failure->error)) {
		summary(draft, "%s: the device or its driver lacks %s", draft->finding.summary,
			id == EV_xrcd_open ? "XRC" : "this call, or a feature that it asks for");
		advice(draft, "Do without it, or use a device that has it: `ibv_devinfo -v` lists "
			      "what each can do.");
	} else if (failure->error == EADDRINUSE) {
		advice(draft, "Use another port, or stop the program that has this one: "
			      "`rdma resource show cm_id` names it.");
	} else {
		advice(draft,
		       "If the program does not expect this, check the arguments against %s(3).",
		       failure->call);
	}
}

static void tell_limit(struct diagnosis *d, struct draft *draft, const struct failure *failure)
{
	const struct ev_cq_alloc_error *cq = failure->event->data;
	const struct ev_srq_create *srq = failure->event->data;
	const struct cm_path *path = failure->event->data;
	const struct device *device;

	switch (failure->event->id) {
	case EV_cq_alloc_error:
		device = proc_device(failure->proc, cq->dev_id);
		evidence(draft, "It asked for cqe %d on comp_vector %d.", cq->nr_cqe,
			 cq->comp_vector);
		if (device)
			evidence(draft, "%s has max_cqe %u.", say_device(device),
				 device->attr.max_cqe);
		note_excess(draft, device && (uint32_t)cq->nr_cqe > device->attr.max_cqe);
		break;
	case EV_srq_create:
		device = proc_device(failure->proc, srq->on.dev_id);
		evidence(draft, "It asked for max_wr %u and max_sge %u.", srq->asked_wr,
			 srq->asked_sge);
		if (device)
			evidence(draft, "%s has max_srq_wr %u and max_srq_sge %u.",
				 say_device(device), device->attr.max_srq_wr,
				 device->attr.max_srq_sge);
		note_excess(draft, device && device->attr.max_srq &&
					   (srq->asked_wr > device->attr.max_srq_wr ||
					    srq->asked_sge > device->attr.max_srq_sge));
		break;
	case EV_cm_bind:
	case EV_cm_listen:
		evidence(draft, "The address is %s.", path->srcaddr);
		break;
	default:
		if (failure->object)
			evidence(draft, "It was called on %s.", say_described(d, failure->object));
	}
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	struct draft *draft;

	if (is_beside_the_point(failure) || failure_is_echo(d, failure))
		return true;
	draft = draft_open(d, NAME, SEVERITY_WARNING, failure->proc, failure->event->time,
			   failure->caller, say(d, "%s %d", failure->call, failure->error));
	await_success(d, failure->proc, DEED(CALL, call_as_written(failure->result->call)),
		      SEVERITY_NONE, "It succeeded later.");
	if (!draft)
		return true;
	draft->if_command_succeeded =
		is_unsupported(failure->error) ? SEVERITY_NONE : SEVERITY_NOTE;
	summary(draft, "%s", say_failure(d, failure));
	tell_errno(draft, failure);
	tell_limit(d, draft, failure);
	evidence(draft, "No later %s in this process succeeded.", failure->call);
	return true;
}

static void returned(struct diagnosis *d, const struct event *event, struct proc *proc,
		     const struct call_result *result)
{
	if (!result->rc)
		forgive(d, proc, DEED(CALL, call_as_written(result->call)));
}

/* Neither call has a result of its own in the trace, and no program probes with them. */
static void cq_call_failed(struct diagnosis *d, const struct event *event, struct proc *proc,
			   struct object *cq)
{
	const struct ev_cq_poll *poll = event->data;
	const struct ev_cq_arm *arm = event->data;
	bool arms = event->id == EV_cq_arm;
	struct draft *draft;

	if (!cq || (arms ? !arm->rc : poll->rc >= 0) || proc_notes_of(d, proc)->device_removed ||
	    notes_of(d, cq)->cause)
		return;
	draft = draft_open(d, NAME, SEVERITY_WARNING, proc, event->time,
			   arms ? arm->caller : cq->creation.caller, arms ? "arm" : "poll");
	if (!draft)
		return;
	draft->if_command_succeeded = SEVERITY_NOTE;
	if (arms)
		summary(draft, "ibv_req_notify_cq at %s failed with %s",
			say_site(d, proc, arm->caller), say_errno(d, arm->rc));
	else
		summary(draft, "a poll of %s failed, and returned %d", say_object(d, cq), poll->rc);
	evidence(draft, "It was called on %s.", say_described(d, cq));
	advice(draft, "Check that the CQ has not overrun, and that only the process that made it "
		      "uses it; the kernel log may say more.");
}

/* rdma_join_multicast returns before the join is made. */
static void fetched(struct diagnosis *d, const struct event *event, struct proc *proc,
		    struct object *id)
{
	const struct ev_cm_event_handler *got = event->data;
	struct draft *draft;

	if (got->event != RDMA_CM_EVENT_MULTICAST_ERROR || !id)
		return;
	draft = draft_open(d, NAME, SEVERITY_WARNING, proc, event->time, got->res.caller, "join");
	if (!draft)
		return;
	draft->if_command_succeeded = SEVERITY_NOTE;
	summary(draft, "%s could not join a multicast group, or lost it: %s", say_object(d, id),
		say_errno(d, got->status));
	evidence(draft, "%s got MULTICAST_ERROR.", say_described(d, id));
	advice(draft, "Leave the group and join it again. If that fails too, check the group's "
		      "address and, on InfiniBand, the subnet manager.");
}

const struct kind kind_call_failed = {
	.failure = failure,
	.returned = returned,
	.on[EV_cq_poll] = cq_call_failed,
	.on[EV_cq_arm] = cq_call_failed,
	.on[EV_cm_event_handler] = fetched,
};
