// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Verbs objects belong to the process that made them; a forked child has only the pointers. */
#include "diagnose/kind.h"

static struct draft *tell(struct diagnosis *d, enum severity severity, struct proc *child,
			  const struct object *object, uint64_t caller, const char *deed,
			  const char *outcome)
{
	struct draft *draft = draft_open_provisional(d, "used-after-fork", severity, child,
						     model_now(d->model), caller, outcome);

	if (!draft)
		return NULL;
	summary(draft, "child pid %u used %s of its parent, pid %u: %s%s", child->process->pid,
		say_object(d, object), object->owner->process->pid, deed, outcome);
	evidence(draft, "%s was %s, before the fork.", say_object(d, object),
		 say_origin(d, object));
	advice(draft,
	       "Fork first, and open the device in the child; or leave all RDMA calls to the "
	       "parent. ibv_fork_init protects the parent's memory, and gives the child "
	       "nothing.");
	return draft;
}

void used_after_fork_posted(struct diagnosis *d, const struct request *request)
{
	struct object *object = request->queue->object;
	struct notes *notes = notes_of(d, object);

	if (notes->used_by_child)
		return;
	tell(d, SEVERITY_WARNING, request->poster, object, request->caller,
	     say(d, "it posted %s", say_request(d, request)), "");
	notes->used_by_child = d->latest;
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	struct object *object = failure->object;

	if (failure->error != EACCES && !(failure->request && failure->error == EPERM))
		return false;
	if (!object && failure->event->id == EV_mr_alloc)
		object = proc_object(failure->proc, EVENT_DATA(failure->event, mr_alloc)->pd_id);
	if (!object && failure->event->id == EV_qp_create)
		object = proc_object(failure->proc, EVENT_DATA(failure->event, qp_create)->pd_id);
	if (!object || object->owner == failure->proc)
		return false;
	draft_withdraw(&notes_of(d, object)->used_by_child);
	tell(d, SEVERITY_ERROR, failure->proc, object, failure->caller,
	     failure->request ? say_request(d, failure->request)
			      : say(d, "%s at %s", failure->call,
				    say_site(d, failure->proc, failure->caller)),
	     say(d, " failed with %s", say_errno(d, failure->error)));
	return true;
}

const struct kind kind_used_after_fork = {.failure = failure};
