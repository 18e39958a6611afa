// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An object cannot be destroyed while others stand on it. */
#include "diagnose/kind.h"

#define MAX_SHOWN 8

static bool holds(const struct object *holder, const struct object *object)
{
	for (unsigned int i = 0; i < OBJECT_MAX_PARENTS; i++)
		if (holder->parents[i] == object)
			return true;
	return false;
}

static const char *tell_holders(struct diagnosis *d, struct draft *draft, struct object *object)
{
	uint64_t counts[OBJECT_KINDS] = {}, total = 0, bytes = 0;
	const char *list = NULL;

	for_each_live(holder, object->owner) {
		if (!holds(holder, object))
			continue;
		counts[holder->kind]++;
		if (holder->kind == OBJECT_MR)
			bytes += OBJECT_AS(mr, holder)->length;
		if (++total <= MAX_SHOWN)
			evidence(draft, "%s holds it.", say_described(d, holder));
	}
	if (total > MAX_SHOWN)
		evidence(draft, "So do %s more.", text_count(total - MAX_SHOWN).s);
	for (int kind = 0; kind < OBJECT_KINDS; kind++) {
		if (!counts[kind])
			continue;
		list = say_list(d, list, say_count(d, counts[kind], object_kind_name(kind)));
		if (kind == OBJECT_MR)
			list = say(d, "%s of %s", list, say_bytes(d, bytes));
	}
	return list;
}

/* The finding about a holder that could not be destroyed either, if all holders are such. */
static struct draft *busy_holder(struct diagnosis *d, const struct object *object)
{
	struct draft *cause = NULL;

	for_each_live(holder, object->owner) {
		const struct notes *notes = holder->data[d->slot];

		if (!holds(holder, object))
			continue;
		if (!notes || !notes->busy)
			return NULL;
		cause = notes->busy;
	}
	return cause;
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	struct object *object = failure->object;
	const char *holders;
	struct draft *draft;

	if (failure->error != EBUSY || !object || failure->request)
		return false;
	draft = notes_of(d, object)->busy ? NULL : busy_holder(d, object);
	if (draft) {
		notes_of(d, object)->busy = draft;
		if (draft->finding.count == 1)
			evidence(draft, "Because of it, %s failed too.",
				 say(d, "%s at %s", failure->call,
				     say_site(d, failure->proc, failure->caller)));
		return true;
	}
	draft = draft_failure(d, "object-busy", failure, "");
	notes_of(d, object)->busy = d->latest;
	await_success(d, object->owner, DEED(DESTROY, object->id), SEVERITY_WARNING,
		      "The program went on to destroy it successfully.");
	if (!draft)
		return true;
	holders = tell_holders(d, draft, object);
	summary(draft, "%s at %s failed with EBUSY: %s is still used by %s", failure->call,
		say_site(d, failure->proc, failure->caller), say_object(d, object),
		holders
			?: object->kind == OBJECT_QP ? "a multicast group"
						     : "something that is not in the trace");
	evidence(draft, "That %s was %s.", object_kind_name(object->kind), say_origin(d, object));
	if (failure->caller &&
	    failure->caller == proc_notes_of(d, failure->proc)->cm_destroy_caller) {
		draft->if_command_succeeded = SEVERITY_NOTE;
		advice(draft, "rdma_destroy_qp destroys the CQs that rdma_create_qp made, and left "
			      "in the attributes. Clear send_cq and recv_cq before using those "
			      "again, or make the CQs yourself.");
		return true;
	}
	advice(draft,
	       "Destroy in the reverse order of creation: detach multicast groups, then QPs, "
	       "SRQs, address handles, windows and MRs, then CQs, channels and the PD.");
	return true;
}

static void ended(struct diagnosis *d, struct object *object)
{
	if (object->fate == FATE_DESTROYED)
		forgive(d, object->owner, DEED(DESTROY, object->id));
}

static void note_cm_destroy(struct diagnosis *d, const struct event *event, struct proc *proc,
			    struct object *object)
{
	proc_notes_of(d, proc)->cm_destroy_caller = EVENT_DATA(event, cm_qp_destroy)->caller;
}

const struct kind kind_object_busy = {
	.failure = failure,
	.on[EV_cm_qp_destroy] = note_cm_destroy,
	.ended[0 ... OBJECT_KINDS - 1] = ended,
};
