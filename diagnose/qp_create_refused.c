// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A QP that asks for more than the device has. Finding the inline limit this way is no fault. */
#include "diagnose/kind.h"

struct capability {
	const char *field, *limit_name;
	uint32_t value, limit;
};

static struct capability find_excess(const struct ev_qp_create *qp, const struct device *device)
{
	const struct ev_device_open *max = device ? &device->attr : &(struct ev_device_open){};
	const struct capability all[] = {
		{"max_send_wr", "max_qp_wr", qp->asked_send_wr, max->max_qp_wr},
		{"max_recv_wr", "max_qp_wr", qp->srq_id ? 0 : qp->asked_recv_wr, max->max_qp_wr},
		{"max_send_sge", "max_sge", qp->asked_send_sge, max->max_sge},
		{"max_recv_sge", "max_sge", qp->srq_id ? 0 : qp->asked_recv_sge, max->max_sge},
	};

	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i].limit && all[i].value > all[i].limit)
			return all[i];
	return (struct capability){};
}

static void tell_other(struct diagnosis *d, struct draft *draft, const struct failure *failure,
		       const char *failed)
{
	const struct ev_qp_create *qp = failure->event->data;

	if (failure->error == EOPNOTSUPP) {
		summary(draft, "%s: the device lacks this type of QP, or one of its features",
			failed);
		advice(draft, "Check qp_type, comp_mask and send_ops_flags (0x%" PRIx64 ").",
		       qp->send_ops);
		draft->if_command_succeeded = SEVERITY_NOTE;
	} else if (!qp->xrcd_id && !qp->send_cq_id && !qp->recv_cq_id) {
		summary(draft, "%s: it has no send_cq or recv_cq", failed);
		advice(draft, "Give the QP both its CQs.");
	} else if (qp->asked_inline && failure->error == EINVAL) {
		draft->finding.likely = true;
		summary(draft, "%s: max_inline_data %u is likely above the device's limit", failed,
			qp->asked_inline);
		evidence(draft,
			 "No device attribute gives that limit, and the other sizes are within "
			 "theirs.");
		advice(draft, "Lower cap.max_inline_data, or retry with less until it is granted.");
	} else {
		summary(draft, "%s, though each size is within the device's limits", failed);
		advice(draft, "Try smaller queues: their depth and SGEs together may be too much. "
			      "Check that the PD and CQs are of one device context.");
	}
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct ev_qp_create *qp = failure->event->data;
	const struct ev_qp_create *before = &proc_notes_of(d, failure->proc)->last_qp;
	const struct object *pd;
	const struct device *device;
	struct capability excess;
	const char *failed;
	struct draft *draft;

	if (failure->event->id != EV_qp_create)
		return false;
	pd = proc_object(failure->proc, qp->pd_id);
	device = pd ? pd->device : proc_device(failure->proc, qp->on.dev_id);
	excess = find_excess(qp, device);
	/* A search for the limit from below ends in a failure. */
	if (!excess.field && before->res.caller == failure->caller && before->asked_inline &&
	    before->asked_inline < qp->asked_inline)
		return true;
	draft = draft_failure(d, "qp-create-refused", failure, excess.field ?: "");
	await_success(d, failure->proc,
		      excess.field ? DEED(CREATE_QP_AT, failure->caller)
				   : DEED(CREATE_QP_IN, failure->event->thread),
		      excess.field ? SEVERITY_NOTE : SEVERITY_NONE,
		      "The program went on to create a QP successfully.");
	if (!draft)
		return true;
	failed = say_failure(d, failure);
	evidence(draft,
		 "It asked for qp_type %s with max_send_wr %u, max_recv_wr %u, max_send_sge %u, "
		 "max_recv_sge %u and max_inline_data %u.",
		 text_enum(NAMES_qp_type, qp->qp_type).s, qp->asked_send_wr, qp->asked_recv_wr,
		 qp->asked_send_sge, qp->asked_recv_sge, qp->asked_inline);
	if (!excess.field) {
		tell_other(d, draft, failure, failed);
		return true;
	}
	summary(draft, "%s: %s is %u, and %s allows %u", failed, excess.field, excess.value,
		say_device(device), excess.limit);
	advice(draft, "Keep cap.%s at or below the %s that ibv_query_device gives.", excess.field,
	       excess.limit_name);
	return true;
}

static void created(struct diagnosis *d, const struct event *event, struct proc *proc,
		    struct object *object)
{
	if (!object)
		return;
	proc_notes_of(d, proc)->last_qp = *EVENT_DATA(event, qp_create);
	forgive(d, proc, DEED(CREATE_QP_AT, object->creation.caller));
	forgive(d, proc, DEED(CREATE_QP_IN, event->thread));
}

const struct kind kind_qp_create_refused = {.failure = failure, .on[EV_qp_create] = created};
