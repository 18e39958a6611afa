// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A failed call that no other kind explains. Programs probe, so it counts only if they failed. */
#include "diagnose/kind.h"

static bool is_beside_the_point(const struct failure *failure)
{
	const struct call_result *result = failure->result;
	const struct cm_id *id = OBJECT_AS(cm_id, failure->object);

	if (!result || result->call == CALL_umad_recv || result->call == CALL_rdma_disconnect)
		return true;
	/* The verb inside it has been told; or the event that a synchronous call fetched. */
	return failure->event->id == EV_cm_qp_create ||
	       (id && id->object.kind == OBJECT_CM_ID && id->steps[STEP_FAILED]);
}

/* No program probes for what the device has told it. */
static void note_excess(struct draft *draft, bool exceeds)
{
	if (!exceeds)
		return;
	draft->finding.severity = SEVERITY_ERROR;
	draft->if_command_succeeded = SEVERITY_WARNING;
	summary(draft, "%s: it asked for more than the device has", draft->finding.summary);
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
	struct proc_notes *notes = proc_notes_of(d, failure->proc);
	uint64_t entered;
	struct draft *draft;

	if (is_beside_the_point(failure))
		return true;
	entered = failure->event->time - failure->result->duration;
	if (notes->last_failure_time > entered &&
	    notes->last_failure_thread == failure->event->thread)
		return true;
	draft = draft_open(d, "call-failed", SEVERITY_WARNING, failure->proc, failure->event->time,
			   failure->caller, say(d, "%s %d", failure->call, failure->error));
	await_success(d, failure->proc, DEED(CALL, call_as_written(failure->result->call)),
		      SEVERITY_NONE, "It succeeded later.");
	if (!draft)
		return true;
	draft->if_command_succeeded = failure->error == EOPNOTSUPP || failure->error == ENOSYS
					      ? SEVERITY_NONE
					      : SEVERITY_NOTE;
	summary(draft, "%s", say_failure(d, failure));
	tell_limit(d, draft, failure);
	evidence(draft, "No later %s in this process succeeded.", failure->call);
	if (failure->event->id == EV_device_list || failure->event->id == EV_device_open ||
	    failure->event->id == EV_cm_channel_create)
		advice(draft, "Run `rdmatrace check` on that machine: it may lack an RDMA device, "
			      "or access to it.");
	else
		advice(draft,
		       "If the program does not expect this, check the arguments against %s(3).",
		       failure->call);
	return true;
}

static void returned(struct diagnosis *d, const struct event *event, struct proc *proc,
		     const struct call_result *result)
{
	if (!result->rc)
		forgive(d, proc, DEED(CALL, call_as_written(result->call)));
}

const struct kind kind_call_failed = {.failure = failure, .returned = returned};
