// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/timeline/timeline.h"

#include <stdlib.h>

#include "rdmatrace/calls.h"
#include "rdmatrace/format.h"
#include "rdmatrace/timeline/tracks.h"
#include "reader/text.h"

static void draw(struct timeline *timeline, struct slice slice, enum event_id id, const void *data)
{
	GString *text = g_string_truncate(timeline->scratch, 0);

	perfetto_slice_open(&timeline->perfetto, &slice);
	if (data) {
		g_string_append(text, event_descs[id].name);
		g_string_append_c(text, ':');
		format_event(text, id, data);
		perfetto_text(&timeline->perfetto, "event", text->str);
	}
	perfetto_slice_close(&timeline->perfetto, &slice);
}

static void draw_instant(struct timeline *timeline, uint64_t track, const struct event *event)
{
	draw(timeline, (struct slice){track, event->time, event->time, event_descs[event->id].name},
	     event->id, event->data);
}

/*
 * A call's event is stamped a little after the call is timed, so a call can seem to begin inside one
 * that it made. Returns a start that encloses those.
 */
static uint64_t enclose(struct thread_track *thread, uint64_t start, uint64_t end)
{
	while (thread->recent_count && start < thread->recent[thread->recent_count - 1].end) {
		thread->recent_count--;
		start = MIN(start, thread->recent[thread->recent_count].start - 1);
	}
	if (thread->recent_count == RECENT_CALLS) {
		/* The oldest comes to stand for all before it. */
		thread->recent[1].start = thread->recent[0].start;
		memmove(thread->recent, thread->recent + 1,
			--thread->recent_count * sizeof(*thread->recent));
	}
	thread->recent[thread->recent_count].start = start;
	thread->recent[thread->recent_count++].end = end;
	return start;
}

static void draw_call(struct timeline *timeline, struct thread_track *thread, unsigned int call,
		      uint64_t start, const struct event *event)
{
	struct word name = text_enum(NAMES_call, call);

	draw(timeline,
	     (struct slice){thread->track, enclose(thread, start, event->time), event->time,
			    name.s},
	     event->id, event->data);
}

static void draw_on_thread(struct timeline *timeline, const struct event *event, struct proc *proc)
{
	const struct call_result *result = call_ended_by(event);
	struct thread_track *thread = thread_track(timeline, proc, event->thread);

	if (event->id == EV_cq_wait)
		thread->waiting = event->time;
	else if (event->id == EV_cq_schedule && thread->waiting)
		draw_call(timeline, thread, CALL_ibv_get_cq_event, thread->waiting, event);
	else if (result)
		draw_call(timeline, thread, result->call,
			  event->time - MIN(result->duration, event->time - 1), event);
	else if (event->id != EV_call_enter)
		draw_instant(timeline, thread->track, event);
	if (event->id != EV_cq_wait)
		thread->waiting = 0;
}

static void draw_poll(struct timeline *timeline, const struct event *event, struct object *cq)
{
	struct object_tracks *tracks = object_tracks(timeline, cq);
	const struct ev_cq_poll *poll = event->data;
	struct slice slice = {object_track(timeline, cq), event->time, event->time, "cq_poll"};

	if (!tracks->counter)
		tracks->counter = object_counter(timeline, cq, "completions per poll");
	perfetto_count(&timeline->perfetto, tracks->counter, event->time, MAX(poll->rc, 0));
	perfetto_slice_open(&timeline->perfetto, &slice);
	if (poll->empty_polls)
		perfetto_number(&timeline->perfetto, "empty_polls", poll->empty_polls);
	perfetto_slice_close(&timeline->perfetto, &slice);
}

static void draw_pinned(struct timeline *timeline, struct proc *proc, uint64_t time)
{
	struct proc_tracks *tracks = proc_tracks(timeline, proc);

	if (tracks->pinned == proc->pinned)
		return;
	if (!tracks->pinned_track)
		tracks->pinned_track = perfetto_counter(&timeline->perfetto, tracks->track,
							"pinned memory", UNIT_BYTES);
	tracks->pinned = proc->pinned;
	perfetto_count(&timeline->perfetto, tracks->pinned_track, time, proc->pinned);
}

static void on_event(void *context, const struct event *event, struct proc *proc,
		     struct object *object)
{
	struct timeline *timeline = context;

	if (!timeline->chosen)
		return;
	if (!proc || event_is_recorders(event->id)) {
		uint64_t track =
			proc ? proc_tracks(timeline, proc)->track : timeline->recorder_track;

		if (!track)
			track = timeline->recorder_track =
				perfetto_track(&timeline->perfetto, 0, "rdmatrace");
		draw_instant(timeline, track, event);
		return;
	}
	if (object && event->id == EV_cq_poll && EVENT_DATA(event, cq_poll)->rc >= 0)
		draw_poll(timeline, event, object);
	else if (has_own_track(object) && event->id != EV_call_enter && event->id != EV_call_return)
		draw_instant(timeline, object_track(timeline, object), event);
	if (!event_descs[event->id].fast || event->id == EV_cq_wait || event->id == EV_cq_schedule)
		draw_on_thread(timeline, event, proc);
	draw_pinned(timeline, proc, event->time);
}

static void draw_depth(struct timeline *timeline, const struct queue *queue, uint64_t time)
{
	struct queue_tracks *tracks =
		&object_tracks(timeline, queue->object)->queues[queue->is_send];

	if (!tracks->depth_track)
		tracks->depth_track = object_counter(
			timeline, queue->object, queue->is_send ? "send depth" : "receive depth");
	perfetto_count(&timeline->perfetto, tracks->depth_track, time, queue->depth);
}

static void on_posted(void *context, const struct request *request)
{
	const struct queue *queue = request->queue;
	struct timeline *timeline = context;
	struct queue_tracks *tracks;

	if (!timeline->chosen)
		return;
	tracks = &object_tracks(timeline, queue->object)->queues[queue->is_send];
	/* The numbers start again at a reset, and step back at a refusal. */
	if (request->serial != tracks->chosen_to)
		tracks->chosen_from =
			MIN(tracks->chosen_to ? tracks->chosen_from : UINT64_MAX, request->serial);
	tracks->chosen_to = request->serial + 1;
	draw_depth(timeline, queue, request->posted);
}

static const char *outcome(enum request_end how, const struct completion *completion)
{
	if (how == REQUEST_REFUSED)
		return "refused";
	if (how == REQUEST_DROPPED)
		return "no completion seen";
	if (how == REQUEST_RETIRED)
		return "unsignaled: ends at a later request's completion";
	return completion->wc->status ? name_of(NAMES_wc_status, completion->wc->status) ?: "failed"
				      : NULL;
}

static void on_request_ended(void *context, const struct request *request, enum request_end how,
			     uint64_t time, const struct completion *completion)
{
	const struct queue *queue = request->queue;
	const char *status = outcome(how, completion);
	struct timeline *timeline = context;
	struct perfetto *perfetto = &timeline->perfetto;
	const struct object_tracks *tracks = queue->object->data[timeline->slot];
	bool post_was_chosen = tracks &&
			       request->serial >= tracks->queues[queue->is_send].chosen_from &&
			       request->serial < tracks->queues[queue->is_send].chosen_to;
	struct slice slice = {.start = request->posted, .end = time};

	if (!post_was_chosen && (!timeline->chosen || how == REQUEST_DROPPED))
		return;
	slice.track = queue_lane(timeline, queue, slice.start, slice.end);
	slice.name = queue->is_send ? name_of(NAMES_wr_opcode, request->opcode) ?: "send" : "RECV";
	perfetto_slice_open(perfetto, &slice);
	if (request->wr_id > UINT32_MAX)
		perfetto_text(perfetto, "wr_id", text_wr_id(request->wr_id).s);
	else
		perfetto_number(perfetto, "wr_id", request->wr_id);
	perfetto_number(perfetto, "bytes", request->bytes);
	if (!queue->is_send && completion && !status && completion->wc->byte_len != EVENT_UNKNOWN)
		perfetto_number(perfetto, "received", completion->wc->byte_len);
	if (status)
		perfetto_text(perfetto, "status", status);
	if (completion && completion->ambiguous)
		perfetto_text(perfetto, "join", "ambiguous");
	perfetto_slice_close(perfetto, &slice);
	draw_depth(timeline, queue, time);
}

static void on_completion(void *context, const struct completion *completion)
{
	struct timeline *timeline = context;
	const struct ev_completion *wc = completion->wc;

	/* Any other is the end of its request's slice. */
	if (timeline->chosen && (wc->status || !completion->request))
		draw(timeline,
		     (struct slice){object_track(timeline, &completion->cq->object),
				    completion->time, completion->time,
				    text_enum(NAMES_wc_status, wc->status).s},
		     EV_completion, wc);
}

static int by_start(const void *a, const void *b)
{
	const struct slice *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

/* Each step of a connection is a slice up to the next. */
static void on_ended(void *context, struct object *object)
{
	const struct cm_id *id = OBJECT_AS(cm_id, object);
	struct timeline *timeline = context;
	struct slice slices[CM_STEPS];
	int count = 0;

	if (object->kind != OBJECT_CM_ID || !object->data[timeline->slot])
		return;
	for (int step = 0; step < CM_STEPS; step++)
		if (id->steps[step])
			slices[count++] =
				(struct slice){object_track(timeline, object), id->steps[step],
					       .name = cm_step_name(step)};
	qsort(slices, count, sizeof(*slices), by_start);
	for (int i = 0; i < count; i++) {
		slices[i].end = i + 1 < count ? slices[i + 1].start : object->destroyed;
		draw(timeline, slices[i], 0, NULL);
	}
}

static void on_proc_ended(void *context, struct proc *proc)
{
	struct timeline *timeline = context;

	for (unsigned int i = proc->blocked->len; proc->data[timeline->slot] && i--;) {
		const struct blocked_call *call =
			&g_array_index(proc->blocked, struct blocked_call, i);
		struct thread_track *thread;
		g_autofree char *name = NULL;

		if (call->since > timeline->last_chosen)
			continue;
		thread = thread_track(timeline, proc, call->thread);
		name = g_strdup_printf("%s (never returned)", text_enum(NAMES_call, call->call).s);
		draw(timeline,
		     (struct slice){thread->track, enclose(thread, call->since, proc->ended),
				    proc->ended, name},
		     0, NULL);
	}
}

static void on_forgotten(void *context, struct object *object)
{
	object_tracks_free(object->data[((struct timeline *)context)->slot]);
}

struct timeline *timeline_new(const struct trace *trace, FILE *file)
{
	static const struct observer observer = {
		.event = on_event,
		.ended = on_ended,
		.forgotten = on_forgotten,
		.proc_ended = on_proc_ended,
		.posted = on_posted,
		.request_ended = on_request_ended,
		.completion = on_completion,
		.kernel = draw_kernel_event,
	};
	struct timeline *timeline = g_new0(struct timeline, 1);

	perfetto_init(&timeline->perfetto, file);
	timeline->model = model_new();
	timeline->trace = trace;
	timeline->slot = model_observe(timeline->model, &observer, timeline);
	timeline->procs = g_ptr_array_new_with_free_func(proc_tracks_free);
	timeline->ids = g_hash_table_new(NULL, NULL);
	timeline->kernel_tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	timeline->scratch = g_string_new(NULL);
	return timeline;
}

void timeline_feed(struct timeline *timeline, const struct event *event, bool chosen)
{
	/* Perfetto has no time before 0, and another host's events may precede the first one's boot. */
	if (!model_start(timeline->model))
		timeline->perfetto.origin = MIN(trace_epoch(timeline->trace), event->time);
	timeline->chosen = chosen;
	if (chosen)
		timeline->last_chosen = event->time;
	model_feed(timeline->model, event);
}

void timeline_finish(struct timeline *timeline)
{
	timeline->chosen = false;
	model_finish(timeline->model);
	model_free(timeline->model);
	perfetto_finish(&timeline->perfetto);
	g_ptr_array_unref(timeline->procs);
	g_hash_table_unref(timeline->ids);
	g_hash_table_unref(timeline->kernel_tracks);
	g_string_free(timeline->scratch, TRUE);
	g_free(timeline);
}
