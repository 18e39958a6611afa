// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Calls, MRs, connections and MADs. */
#include "rdmatrace/calls.h"
#include "rdmatrace/failure.h"
#include "rdmatrace/stats/rows.h"

/* In the slot of a live MR whose registration was counted. */
struct counted_mr {
	struct site_row *site;
	uint64_t pinned;
};

struct fetch {
	uint64_t time;
	uint8_t event;
};

static void count_call(struct proc_stats *own, const struct event *event)
{
	const struct call_result *result = call_ended_by(event);

	if (!result)
		return;
	timing_add(&own->calls[result->call], result->duration);
	own->call_failures[result->call] += result->rc && event_is_error(event);
}

static void set_pinned(struct counted_mr *counted, uint64_t pinned)
{
	struct site_row *site = counted->site;

	site->pinned += pinned - counted->pinned;
	site->peak_pinned = MAX(site->peak_pinned, site->pinned);
	counted->pinned = pinned;
}

static void count_registration(struct stats *stats, const struct event *event, struct proc *proc,
			       struct object *mr)
{
	const struct call_result *result = event_result(event->id, event->data);
	struct site_row *site = row_by_key(stats, proc, ROW_SITE, result->caller);
	struct counted_mr *counted;

	site->failed += !!result->rc;
	if (result->rc || !mr)
		return;
	if (!mr->preexisting) {
		proc_stats(stats, proc)->totals.mr_registered++;
		timing_add(&site->registering, result->duration);
	}
	site->registered++;
	site->bytes += OBJECT_AS(mr, mr)->length;
	counted = mr->data[stats->slot] = g_new0(struct counted_mr, 1);
	counted->site = site;
	set_pinned(counted, mr_pinned(OBJECT_AS(mr, mr)));
}

static void count_cm_event(struct stats *stats, struct proc_stats *own, const struct event *event,
			   struct object *id)
{
	const struct ev_cm_event_handler *got = event->data;
	const struct ev_cm_event_done *done = event->data;
	struct connection_row *row = row_of(stats, id, ROW_CONNECTION);

	if (event->replayed)
		return;
	if (event->id == EV_cm_event_handler && got->event < CM_EVENTS) {
		struct fetch fetch = {event->time, got->event};

		g_hash_table_insert(own->fetched, GUINT_TO_POINTER(event->thread),
				    g_memdup2(&fetch, sizeof(fetch)));
	} else if (event->id == EV_cm_event_done && done->event < CM_EVENTS) {
		timing_add(&own->held[done->event], done->held);
		row->held[done->event] = MAX(row->held[done->event], done->held + 1);
	}
}

/* From get to ack misses a handler that acks first and works afterwards. */
static void count_next_fetch(struct proc_stats *own, const struct event *event)
{
	const struct fetch *last =
		g_hash_table_lookup(own->fetched, GUINT_TO_POINTER(event->thread));

	if (!last || EVENT_DATA(event, call_enter)->call != CALL_rdma_get_cm_event)
		return;
	timing_add(&own->until_next_fetch[last->event], event->time - last->time);
	g_hash_table_remove(own->fetched, GUINT_TO_POINTER(event->thread));
}

void control_event(struct stats *stats, const struct event *event, struct proc *proc,
		   struct object *object)
{
	const struct call_result *result = event_result(event->id, event->data);
	struct proc_stats *own;

	if (event->id == EV_mr_rereg && object && object->data[stats->slot])
		set_pinned(object->data[stats->slot], mr_pinned(OBJECT_AS(mr, object)));
	if (!stats->chosen)
		return;
	own = proc_stats(stats, proc);
	count_call(own, event);

	if (event->id == EV_mr_alloc || event->id == EV_mr_integ_alloc ||
	    event->id == EV_mr_crypto_alloc)
		count_registration(stats, event, proc, object);
	else if (event->id == EV_mr_dereg && result)
		own->totals.mr_deregistered += !result->rc && !event->replayed;
	else if (event->id == EV_call_enter)
		count_next_fetch(own, event);
	else if (event->id == EV_qp_create && object)
		row_of(stats, object, ROW_QP);
	else if (event->id == EV_cq_alloc && object)
		row_of(stats, object, ROW_CQ);
	else if (object && object->kind == OBJECT_CM_ID && object->fate == FATE_ALIVE)
		count_cm_event(stats, own, event, object);
}

void control_ended(struct stats *stats, struct object *object)
{
	void *slot = object->data[stats->slot];

	if (slot && object->kind == OBJECT_MR) {
		struct counted_mr *counted = slot;

		set_pinned(counted, 0);
		if (object->fate == FATE_DESTROYED && !object->preexisting)
			timing_add(&counted->site->lifetime, object->destroyed - object->created);
		g_clear_pointer(&object->data[stats->slot], g_free);
	} else if (slot && object->kind == OBJECT_CM_ID) {
		const struct cm_id *id = OBJECT_AS(cm_id, object);
		struct connection_row *row = slot;

		row->path = id->path;
		row->failure = id->failure;
		row->status = id->status;
		memcpy(row->steps, id->steps, sizeof(row->steps));
	}
}

void control_mad(void *context, const struct mad_exchange *exchange)
{
	struct stats *stats = context;
	struct mad_row *row;

	if (!stats->chosen)
		return;
	row = row_by_key(stats, exchange->agent->object.owner, ROW_MAD,
			 exchange->request->mgmt_class);
	if (exchange->response)
		histogram_add(&row->round_trips, exchange->ended - exchange->sent);
	else
		row->unanswered++;
}
