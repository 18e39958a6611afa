// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A connection that the other end's kernel, or its program, turned down. */
#include <rdma/rdma_cma.h>

#include "diagnose/kind.h"
#include "model/address.h"
#include "reader/clocks.h"

#define NAME "cm-rejected"
#define NO_LISTENER 8
#define MAX_SHOWN 4

/* The reject reasons of the InfiniBand CM that RDMA CM programs meet. iWARP gives an errno. */
static const char *meaning(struct diagnosis *d, int status)
{
	static const char *const meanings[] = {
		[1] = "no QP available",
		[3] = "no resources",
		[4] = "timeout",
		[5] = "unsupported request",
		[6] = "invalid communication id",
		[7] = "invalid communication instance",
		[NO_LISTENER] = "invalid service id: no listener on that port",
		[9] = "invalid transport type",
		[10] = "stale connection: that QP number is still in use",
		[12] = "invalid GID",
		[13] = "invalid LID",
		[14] = "invalid service level",
		[15] = "invalid traffic class",
		[16] = "invalid hop limit",
		[17] = "invalid packet rate",
		[24] = "port and CM redirected",
		[25] = "port redirected",
		[26] = "invalid MTU",
		[27] = "insufficient responder resources",
		[REJECTED_BY_CONSUMER] =
			"consumer defined: the other program turned it down, or ended",
		[29] = "invalid RNR retry count",
		[30] = "duplicate local communication id",
		[31] = "invalid class version",
		[32] = "invalid flow label",
		[35] = "vendor option not supported",
	};

	if (status < 0)
		return say_errno(d, status);
	return (status < (int)COUNT_OF(meanings) ? meanings[status] : NULL) ?: "a rare reason";
}

static void tell_departure(struct diagnosis *d, struct draft *draft, struct proc *proc)
{
	const struct blocked_call *last = &proc_notes_of(d, proc)->last_call;

	summary(draft, "%s: %s %s", draft->finding.summary, say_proc(d, proc),
		say_proc_end(d, proc));
	evidence(draft, "%s ended without completing the connection, or calling rdma_reject.",
		 say_proc(d, proc));
	if (last->caller && !proc_lost_since(proc, proc->last))
		evidence(draft, "Its last call was %s.", say_last_call(d, proc));
	if (proc_ended_badly(d, proc) && draft->finding.count == 1)
		draft->departed = proc;
}

static void tell_rejecter(struct diagnosis *d, struct draft *draft, struct cm_id *id)
{
	struct object *object = &id->object;
	const char *failed = notes_of(d, object)->failed_before;
	const char *who = say_proc(d, object->owner);

	if (id->steps[STEP_REJECT])
		evidence(draft, "%s called rdma_reject at %s.", who,
			 say_site(d, object->owner, id->callers[STEP_REJECT]));
	else if (object->fate == FATE_DESTROYED)
		evidence(draft, "%s destroyed its id at %s, which rejects the connection.", who,
			 say_site(d, object->owner, object->destruction.caller));
	else if (object->destroyed)
		tell_departure(d, draft, object->owner);
	if (failed) {
		evidence(draft, "Just before, in that process, %s.", failed);
		advice(draft, "Mend that failure: the rejection follows from it.");
	} else if (!id->steps[STEP_REJECT] && object->fate == FATE_PROCESS_ENDED) {
		advice(draft, "Find out why that process ended: the rejection follows from that.");
	} else {
		advice(draft,
		       "See why that program turns the request down; no RDMA call failed in it "
		       "first.");
	}
}

/* When two programs connect to each other at once, one of the requests is turned down. */
static bool crossed(struct diagnosis *d, const struct cm_id *id)
{
	const char *host = address_host(d, id->path.dstaddr);

	for (const GList *link = id->object.link.next; link && id->object.fate == FATE_ALIVE;
	     link = link->next) {
		const struct cm_id *other = link->data;

		if (other->object.kind == OBJECT_CM_ID && other->steps[STEP_ACCEPT] &&
		    other != id->peer && !strcmp(address_host(d, other->path.dstaddr), host))
			return true;
	}
	return false;
}

void await_connection(struct diagnosis *d, const struct cm_id *id)
{
	await_success(d, id->object.owner,
		      id->listen_id ? DEED(ACCEPT) : DEED(CONNECT, .text = id->path.dstaddr),
		      SEVERITY_NOTE, "A later connection succeeded.");
}

/* Nothing explains its answer yet: the recorder notices a death later than the kernel does. */
static bool is_silent(struct diagnosis *d, struct cm_id *id)
{
	return !id->steps[STEP_REJECT] && !id->object.destroyed &&
	       !notes_of(d, &id->object)->failed_before;
}

static void tell_unheard(struct diagnosis *d, struct draft *draft, const struct cm_id *id)
{
	advice(draft, "Start the server first, or retry; check the address, the port and the "
		      "port space at both ends.");
	draft->address = g_intern_string(id->path.dstaddr);
	draft->bound = listener_find_bound(d, draft->address);
	g_ptr_array_add(d->unheard, draft);
}

static void rejected(struct diagnosis *d, struct cm_id *id, const struct ev_cm_event_handler *got)
{
	struct proc *proc = id->object.owner;
	enum cm_step step = id->listen_id ? STEP_ACCEPT : STEP_CONNECT;
	bool by_program = got->status == REJECTED_BY_CONSUMER;
	struct draft *draft;

	if (notes_of(d, &id->object)->cause || (by_program && crossed(d, id)))
		return;
	draft = draft_open(d, NAME, SEVERITY_ERROR, proc, model_now(d->model), id->callers[step],
			   say(d, "%d", got->status));
	await_connection(d, id);
	if (by_program && !(id->peer && id->peer->object.owner == proc))
		await_success(d, proc, DEED(ACCEPT_FROM, .text = address_host(d, id->path.dstaddr)),
			      SEVERITY_NOTE, "A later connection succeeded.");
	if (!draft)
		return;
	summary(draft, "%s at %s, %s %s, was rejected with reason %d (%s)",
		id->listen_id ? "rdma_accept" : "rdma_connect",
		say_site(d, proc, id->callers[step]), id->listen_id ? "from" : "to",
		id->path.dstaddr, got->status, meaning(d, got->status));
	evidence(draft, "%s, from %s, got REJECTED after %s.", say_object(d, &id->object),
		 id->path.srcaddr,
		 text_duration(elapsed(id->steps[step] ?: id->object.created, model_now(d->model)))
			 .s);
	if (id->peer) {
		tell_rejecter(d, draft, id->peer);
		if (by_program && is_silent(d, id->peer)) {
			draft->rejecter = OBJECT_AS(cm_id, object_get(&id->peer->object));
			g_ptr_array_add(d->unheard, draft);
		}
	} else if (got->status == NO_LISTENER || got->status == -ECONNREFUSED) {
		tell_unheard(d, draft, id);
	} else {
		evidence(draft, "The other end's answer is not in the trace.%s",
			 by_program ? " Candidates: it called rdma_reject; its rdma_accept or QP "
				      "creation failed; it destroyed the id, or exited."
				    : "");
		advice(draft,
		       "Record the other end too, and give both traces to `rdmatrace report`.");
	}
}

/* On iWARP, TCP may refuse the connection before rdma_connect returns. No event follows. */
static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct cm_id *id = OBJECT_AS(cm_id, failure->object);
	struct draft *draft;

	if (failure->error != ECONNREFUSED || !failure->result ||
	    failure->result->call != CALL_rdma_connect || !id || id->object.kind != OBJECT_CM_ID ||
	    id->steps[STEP_FAILED])
		return false;
	draft = draft_failure(d, NAME, failure, "");
	await_connection(d, id);
	if (!draft)
		return true;
	summary(draft, "%s: no listener at %s", say_failure(d, failure), id->path.dstaddr);
	evidence(draft, "The call itself failed, on %s, from %s.", say_object(d, &id->object),
		 id->path.srcaddr);
	tell_unheard(d, draft, id);
	return true;
}

static void note_failure_before(struct diagnosis *d, struct cm_id *id)
{
	const struct proc_notes *proc = proc_notes_of(d, id->object.owner);
	struct notes *notes;

	if (proc->last_failure_time < id->object.created)
		return;
	notes = notes_of(d, &id->object);
	if (!notes->failed_before)
		notes->failed_before = g_strdup(say_failure(d, &proc->last_failure));
}

/* With the server's trace alone, there is no REJECTED event. */
static void tell_server(struct diagnosis *d, struct cm_id *id)
{
	struct draft *draft = draft_open(d, NAME, SEVERITY_WARNING, id->object.owner,
					 model_now(d->model), id->callers[STEP_REJECT], "server");

	await_connection(d, id);
	if (!draft)
		return;
	summary(draft,
		"the connection from %s to %s was turned down; the client gets reason %d (%s)",
		id->path.dstaddr, id->path.srcaddr, REJECTED_BY_CONSUMER,
		meaning(d, REJECTED_BY_CONSUMER));
	tell_rejecter(d, draft, id);
}

static void fetched(struct diagnosis *d, const struct event *event, struct proc *proc,
		    struct object *object)
{
	const struct ev_cm_event_handler *got = event->data;
	struct cm_id *id = OBJECT_AS(cm_id, object);

	if (!id)
		return;
	if (got->event == RDMA_CM_EVENT_REJECTED) {
		if (id->peer && !id->peer->steps[STEP_REJECT] && !id->peer->object.destroyed)
			note_failure_before(d, id->peer);
		rejected(d, id, got);
	} else if (got->event == RDMA_CM_EVENT_ESTABLISHED ||
		   got->event == RDMA_CM_EVENT_CONNECT_RESPONSE) {
		forgive(d, object->owner, DEED(CONNECT, .text = id->path.dstaddr));
	}
}

static void accepting(struct diagnosis *d, const struct event *event, struct proc *proc,
		      struct object *object)
{
	const struct cm_id *id = OBJECT_AS(cm_id, object);

	if (!id)
		return;
	forgive(d, object->owner, DEED(ACCEPT));
	if (event->id == EV_cm_send_rep)
		forgive(d, proc, DEED(ACCEPT_FROM, .text = address_host(d, id->path.dstaddr)));
}

static void rejecting(struct diagnosis *d, const struct event *event, struct proc *proc,
		      struct object *object)
{
	struct cm_id *id = OBJECT_AS(cm_id, object);

	if (!id)
		return;
	note_failure_before(d, id);
	if (!id->peer)
		tell_server(d, id);
}

static void ended(struct diagnosis *d, struct object *object)
{
	if (!OBJECT_AS(cm_id, object)->steps[STEP_REJECT])
		note_failure_before(d, OBJECT_AS(cm_id, object));
}

static void tell_near_miss(struct diagnosis *d, struct draft *draft)
{
	uint16_t port = g_ascii_strtoull(address_port(draft->address) + 1, NULL, 10);
	uint16_t swapped = GUINT16_SWAP_LE_BE(port);
	const struct listener *listener = listener_find(
		d, say(d, "%s:%u", address_host(d, draft->address), swapped), draft->finding.time);

	if (draft->bound && !draft->bound->losses) {
		evidence(draft, "%s had bound that address and port, and never listened on it.",
			 say_proc(d, draft->bound));
		advice(draft, "Call rdma_listen after rdma_bind_addr in the server, and check what "
			      "it returns.");
	} else if (listener) {
		evidence(draft, "Port %u is %u with its two bytes swapped.", swapped, port);
		advice(draft, "Set the port with htons() at both ends: one of them lacks it, or "
			      "applies it twice.");
	}
}

/* A process that did nothing more after the rejection, and whose id went with it, had died. */
static void reconsider_rejecter(struct diagnosis *d, struct draft *draft)
{
	struct cm_id *id = g_steal_pointer(&draft->rejecter);
	const struct proc *owner = id->object.owner;
	uint64_t doubt = clocks_doubt(owner->process->host, draft->proc->process->host);

	if (id->object.fate == FATE_PROCESS_ENDED && !id->steps[STEP_REJECT] &&
	    !owner->outlived_trace && !proc_lost_since(owner, owner->last) &&
	    owner->last <= draft->finding.time + doubt)
		tell_rejecter(d, draft, id);
	object_put(d->model, &id->object);
}

static void tell_listeners(struct diagnosis *d, struct draft *draft)
{
	uint64_t time = draft->finding.time;
	const struct listener *same = NULL;
	unsigned int shown = 0;

	for (unsigned int i = 0; i < d->listeners->len; i++) {
		const struct listener *listener = &g_array_index(d->listeners, struct listener, i);

		if (listener_serves(d, listener, draft->address) && (!same || same->since < time))
			same = listener;
	}
	if (same && same->until && same->until <= time)
		evidence(draft, "%s had listened there, and stopped %s earlier.",
			 say_proc(d, same->proc), text_duration(time - same->until).s);
	else if (same && same->since > time)
		evidence(draft, "%s began to listen there %s later, at %s.",
			 say_proc(d, same->proc), text_duration(same->since - time).s,
			 say_site(d, same->proc, same->caller));
	for (unsigned int i = 0; !same && i < d->listeners->len && shown < MAX_SHOWN;
	     i++, shown++) {
		const struct listener *listener = &g_array_index(d->listeners, struct listener, i);

		evidence(draft, "%s listens on %s, at %s.", say_proc(d, listener->proc),
			 listener->address, say_site(d, listener->proc, listener->caller));
	}
	if (!same && address_has_port(draft->address))
		tell_near_miss(d, draft);
}

static void finish(struct diagnosis *d, struct proc *proc)
{
	for (unsigned int i = 0; i < d->unheard->len; i++) {
		struct draft *draft = d->unheard->pdata[i];

		if (draft->proc == proc && draft->rejecter)
			reconsider_rejecter(d, draft);
		else if (draft->proc == proc)
			tell_listeners(d, draft);
	}
}

const struct kind kind_cm_rejected = {
	.failure = failure,
	.on[EV_cm_event_handler] = fetched,
	.on[EV_cm_send_rep] = accepting,
	.on[EV_cm_send_sidr_rep] = accepting,
	.on[EV_cm_send_rej] = rejecting,
	.ended[OBJECT_CM_ID] = ended,
	.finish = finish,
};
