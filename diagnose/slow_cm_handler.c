// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A CM event that is held, or left unread, keeps the other end and every later event waiting. */
#include <rdma/rdma_cma.h>

#include "diagnose/kind.h"

#define NAME "slow-cm-handler"
#define SLOW (200 * MS)

void slow_cm_handler_released(void *context, struct proc *proc, const struct held_event *held,
			      bool acked)
{
	struct diagnosis *d = context;
	const struct cm_id *id = OBJECT_AS(cm_id, proc_object(proc, held->cm_id));
	uint64_t time = elapsed(held->since, model_now(d->model));
	uint64_t in_verbs = proc_notes_of(d, proc)->verbs_since_fetch;
	struct word name = text_enum(NAMES_cm_event, held->event);
	struct draft *draft;

	/* librdmacm keeps a synchronous id's event until the next call on it. */
	if (!acked || time < SLOW || !id || id->object.kind != OBJECT_CM_ID || id->synchronous)
		return;
	/* Making a connection's objects is what the handler is for. */
	draft = draft_open(d, NAME,
			   elapsed(in_verbs, time) < SLOW ? SEVERITY_NOTE : SEVERITY_WARNING, proc,
			   held->since, held->caller, name.s);
	if (!draft)
		return;
	summary(draft, "%s, fetched at %s, was held for %s before its ack", name.s,
		say_site(d, proc, held->caller), text_duration(time).s);
	evidence(draft, "Thread %u had it, for %s between %s and %s.", held->thread,
		 say_object(d, &id->object), id->path.srcaddr, id->path.dstaddr);
	if (in_verbs)
		evidence(draft, "Of that time, %s went to verbs calls.", text_duration(in_verbs).s);
	advice(draft, "Copy what is needed, ack at once, and do slow work on another thread.");
}

static void fetched_late(struct diagnosis *d, const struct cm_id *id, const struct event *event)
{
	const struct ev_cm_event_handler *got = event->data;
	struct proc *proc = id->object.owner;
	const struct held_event *before = &proc_notes_of(d, proc)->last_fetch;
	uint64_t asked = id->peer->steps[STEP_CONNECT];
	/* While the listener was blocked in the fetch, the delay was not its own. */
	uint64_t waited = elapsed(asked, event->time - got->res.duration);
	struct draft *draft;

	/* A held event has been told already. */
	if (!asked || waited < STALL || !on_one_host(&id->peer->object, &id->object) ||
	    proc_notes_of(d, proc)->last_slow_ack > asked ||
	    elapsed(before->since, event->time) < STALL)
		return;
	draft = draft_open(d, NAME, SEVERITY_WARNING, proc, asked, got->res.caller, "late");
	if (!draft)
		return;
	summary(draft, "a CONNECT_REQUEST for %s waited %s before it was fetched at %s",
		id->path.srcaddr, text_duration(waited).s, say_site(d, proc, got->res.caller));
	evidence(draft, "%s had called rdma_connect at %s.", say_proc(d, id->peer->object.owner),
		 say_site(d, id->peer->object.owner, id->peer->callers[STEP_CONNECT]));
	if (before->since)
		evidence(draft, "The listener's previous event was %s, %s earlier.",
			 text_enum(NAMES_cm_event, before->event).s,
			 text_duration(elapsed(before->since, event->time)).s);
	advice(draft, "Keep a thread reading the listener's channel, and do slow work on another.");
}

/* A handler that acks first and works after. */
static void answered_late(struct diagnosis *d, const struct cm_id *id)
{
	struct proc *proc = id->object.owner;
	uint64_t fetched = id->steps[STEP_REQUEST], took = elapsed(fetched, model_now(d->model));
	struct draft *draft;

	if (!fetched || id->object.preexisting || took < SLOW ||
	    proc_notes_of(d, proc)->last_slow_ack > fetched)
		return;
	for (unsigned int i = 0; i < proc->held->len && !id->synchronous; i++)
		if (g_array_index(proc->held, struct held_event, i).cm_id == id->object.id)
			return;
	draft = draft_open(d, NAME, took < 2 * STALL ? SEVERITY_NOTE : SEVERITY_WARNING, proc,
			   fetched, id->callers[STEP_REQUEST], "answer");
	if (!draft)
		return;
	summary(draft, "CONNECT_REQUEST, fetched at %s, was answered only after %s",
		say_site(d, proc, id->callers[STEP_REQUEST]), text_duration(took).s);
	evidence(draft, "The client, %s, waited all that time, until rdma_accept at %s.",
		 id->path.dstaddr, say_site(d, proc, id->callers[STEP_ACCEPT]));
	advice(draft, "Prepare buffers and queues before listening, or after accepting.");
}

static void never_fetched(struct diagnosis *d, struct cm_id *id)
{
	uint64_t asked = id->steps[STEP_CONNECT];
	const struct listener *listener;
	struct draft *draft;
	uint64_t waited;

	if (!asked || id->peer || id->steps[STEP_ESTABLISHED] || notes_of(d, &id->object)->cause)
		return;
	listener = listener_find(d, id->path.dstaddr, asked);
	if (!listener || listener->proc->losses || listener->proc->joined_late)
		return;
	waited = elapsed(asked, listener->until ?: model_now(d->model));
	if (waited < STALL ||
	    (id->failure == RDMA_CM_EVENT_REJECTED && id->steps[STEP_FAILED] < asked + STALL))
		return;
	draft = draft_open(d, NAME, SEVERITY_ERROR, listener->proc, asked, listener->caller,
			   "never");
	notes_of(d, &id->object)->cause = d->latest;
	if (!draft)
		return;
	draft->rests_on = asked;
	summary(draft,
		"the listener on %s, from %s, never fetched a CONNECT_REQUEST that waited %s",
		listener->address, say_site(d, listener->proc, listener->caller),
		text_duration(waited).s);
	evidence(draft, "%s had called rdma_connect at %s, and %s.", say_proc(d, id->object.owner),
		 say_site(d, id->object.owner, id->callers[STEP_CONNECT]),
		 id->steps[STEP_FAILED] ? say(d, "got %s", text_enum(NAMES_cm_event, id->failure).s)
					: "got no answer");
	advice(draft,
	       "Read the listener's channel with rdma_get_cm_event from the moment it listens.");
}

static void returned(struct diagnosis *d, const struct event *event, struct proc *proc,
		     const struct call_result *result)
{
	struct proc_notes *notes = proc_notes_of(d, proc);

	if (event->thread == notes->last_fetch.thread && event->id != EV_call_return &&
	    g_str_has_prefix(say_call(result->call), "ibv_"))
		notes->verbs_since_fetch += result->duration;
}

static void note_slow_ack(struct diagnosis *d, const struct event *event, struct proc *proc,
			  struct object *object)
{
	if (object && !OBJECT_AS(cm_id, object)->synchronous &&
	    EVENT_DATA(event, cm_event_done)->held >= SLOW)
		proc_notes_of(d, proc)->last_slow_ack = event->time;
}

static void accepting(struct diagnosis *d, const struct event *event, struct proc *proc,
		      struct object *object)
{
	if (object)
		answered_late(d, OBJECT_AS(cm_id, object));
}

static void on_fetch(struct diagnosis *d, const struct event *event, struct proc *proc,
		     struct object *object)
{
	const struct ev_cm_event_handler *got = event->data;
	struct proc_notes *notes = proc_notes_of(d, proc);
	struct cm_id *id = OBJECT_AS(cm_id, object);

	if (!id)
		return;
	if (got->event == RDMA_CM_EVENT_CONNECT_REQUEST && id->peer)
		fetched_late(d, id, event);
	else if (got->event == RDMA_CM_EVENT_UNREACHABLE || got->event == RDMA_CM_EVENT_REJECTED)
		never_fetched(d, id);
	notes->last_fetch = (struct held_event){
		.event = got->event, .thread = event->thread, .since = event->time};
	notes->verbs_since_fetch = 0;
}

static void ended(struct diagnosis *d, struct object *object)
{
	if (!OBJECT_AS(cm_id, object)->steps[STEP_FAILED])
		never_fetched(d, OBJECT_AS(cm_id, object));
}

const struct kind kind_slow_cm_handler = {
	.on[EV_cm_event_handler] = on_fetch,
	.on[EV_cm_event_done] = note_slow_ack,
	.on[EV_cm_send_rep] = accepting,
	.returned = returned,
	.ended[OBJECT_CM_ID] = ended,
};
