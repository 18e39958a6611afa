// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A destroy call waits until the acks equal the events that were fetched. */
#include "diagnose/kind.h"

#define MAX_SHOWN 4

struct reason {
	const char *text, *advice;
};

static struct reason find_held(struct diagnosis *d, const struct proc *proc,
			       const struct object *id, GPtrArray *lines)
{
	const char *first = NULL;
	unsigned int count = 0;

	for (unsigned int i = 0; i < proc->held->len; i++) {
		const struct held_event *held = &g_array_index(proc->held, struct held_event, i);
		const char *name;

		if (held->charged_id != id->id && held->cm_id != id->id)
			continue;
		name = say(d, "%s", text_enum(NAMES_cm_event, held->event).s);
		first = first ?: name;
		if (count++ < MAX_SHOWN)
			g_ptr_array_add(lines,
					(char *)say(d,
						    "%s was fetched at %s, at %s, and never acked.",
						    name, say_site(d, proc, held->caller),
						    say_time(d, held->since)));
	}
	/* A synchronous id's event is acked inside the call. */
	if (!count || OBJECT_AS(cm_id, id)->synchronous)
		return (struct reason){};
	return (struct reason){
		count == 1 ? say(d, "its %s event was not acked", first)
			   : say(d, "%u of its events were not acked, the first %s", count, first),
		"Call rdma_ack_cm_event for every event, on error paths too, before "
		"destroying the id. A CONNECT_REQUEST counts against the listener."};
}

static struct reason find_reason(struct diagnosis *d, const struct proc *proc,
				 const struct object *object, GPtrArray *lines)
{
	const struct cq *cq = OBJECT_AS(cq, object);

	if (object->kind == OBJECT_CM_ID)
		return find_held(d, proc, object, lines);
	if (object->preexisting || proc->losses)
		return (struct reason){};
	if (object->kind == OBJECT_CQ && cq->events_fetched != cq->events_acked)
		return (struct reason){say(d, "%s fetched and %s acked",
					   say_count(d, cq->events_fetched, "event"),
					   text_count(cq->events_acked).s),
				       "Ack exactly as many events with ibv_ack_cq_events as "
				       "ibv_get_cq_event returned: count events, not completions."};
	if (object->async_unacked)
		return (struct reason){
			say(d, "its async event %s was %s",
			    text_enum(NAMES_async_event, object->async_event).s,
			    object->async_unacked > 0 ? "not acked" : "acked too often"),
			"Call ibv_ack_async_event once for each async event."};
	return (struct reason){};
}

static void proc_ended(struct diagnosis *d, struct proc *proc)
{
	for (unsigned int i = 0; i < proc->blocked->len; i++) {
		const struct blocked_call *call =
			&g_array_index(proc->blocked, struct blocked_call, i);
		const struct object *object = proc_object(proc, call->object_id);
		const char *name = say_call(call->call);
		g_autoptr(GPtrArray) lines = g_ptr_array_new();
		struct reason reason;
		struct draft *draft;

		if (!object || (!strstr(name, "_destroy_") && call->call != CALL_rdma_migrate_id))
			continue;
		reason = find_reason(d, proc, object, lines);
		draft = reason.text ? draft_open(d, "unacked-events", SEVERITY_ERROR, proc,
						 call->since, call->caller, name)
				    : NULL;
		if (!draft)
			continue;
		draft->rests_on = call->since;
		summary(draft, "%s at %s hangs on %s: %s", name, say_site(d, proc, call->caller),
			say_object(d, object), reason.text);
		for (unsigned int line = 0; line < lines->len; line++)
			evidence(draft, "%s", (char *)lines->pdata[line]);
		evidence(draft, "Thread %u was still in the call after %s, at the end.",
			 call->thread, text_duration(elapsed(call->since, proc->ended)).s);
		advice(draft, "%s", reason.advice);
	}
}

const struct kind kind_unacked_events = {.proc_ended = proc_ended};
