// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The traced processes, from their arrival to the last of their events. */
#include <sys/mman.h>

#include "recorder/cap.h"
#include "recorder/flight.h"
#include "recorder/pid.h"
#include "recorder/state.h"

/*
 * A backlog is drained in slices of this much of the program's time, so that every ring advances
 * together, and a window or a cap on size has a clean place to cut.
 */
#define SLICE_NS 250000
/* A thread counts as busy for this long after it has filled a chunk. */
#define BUSY_NS (20 * NS_PER_MS)

struct on_behalf {
	struct stream *stream;
	struct event_origin origin;
};

static struct on_behalf on_behalf_of(const struct tracee *tracee, struct stream *stream)
{
	return (struct on_behalf){stream,
				  {tracee->drain.pid, tracee->drain.pid, tracee->drain.proc}};
}

static void add_on_behalf(void *arg, uint64_t time, enum event_id id, const void *data)
{
	struct on_behalf *behalf = arg;

	stream_add(behalf->stream, time, &behalf->origin, id, data);
}

void tracee_mark_gap(const struct tracee *tracee, struct streams *streams, uint64_t time)
{
	struct on_behalf behalf = on_behalf_of(tracee, stream_take(streams, time));

	add_on_behalf(&behalf, time, EV_lost, &(struct ev_lost){0, LOSS_NOT_SAVED});
	stream_give_back(behalf.stream);
}

struct history {
	struct on_behalf behalf;
	struct streams *streams;
	bool is_known;
	uint64_t since;
};

static void add_history(void *arg, uint64_t time, enum event_id id, const void *data)
{
	struct history *history = arg;

	if (history->is_known &&
	    (time <= history->since || id == EV_state_begin || id == EV_state_end))
		return;
	if (!history->behalf.stream)
		history->behalf.stream = stream_take(history->streams, time);
	add_on_behalf(&history->behalf, time, id, data);
}

void tracee_write_history(const struct tracee *tracee, struct streams *streams, bool is_known,
			  uint64_t since, uint64_t until)
{
	struct history history = {on_behalf_of(tracee, NULL), streams, is_known, since};

	if (is_known)
		tracee_mark_gap(tracee, streams, since + 1);
	shm_replay(tracee->drain.shm, until, add_history, &history);
	if (history.behalf.stream)
		stream_give_back(history.behalf.stream);
	if (is_known)
		tracee_mark_gap(tracee, streams, until);
}

void tracee_free(struct recorder *recorder, struct tracee *tracee)
{
	munmap(tracee->drain.shm, shm_size(recorder->run.segments));
	g_free(tracee);
}

static void account_for(struct recorder *recorder, struct tracee *tracee, bool still_running)
{
	struct on_behalf behalf = on_behalf_of(tracee, recorder->own);
	struct drain *drain = &tracee->drain;
	uint64_t unrecorded = READ_ONCE(drain->shm->unrecorded);
	uint64_t lttng_events = READ_ONCE(drain->shm->lttng_events);

	if (unrecorded > MAX_BELIEVABLE_COUNT || lttng_events > MAX_BELIEVABLE_COUNT) {
		drain->damaged = true;
		unrecorded = lttng_events = 0;
	}
	recorder->lttng_events += lttng_events;
	if (unrecorded)
		stream_lose(recorder->own, tracee->ended, &behalf.origin, unrecorded,
			    LOSS_RING_FULL);
	if (drain->damaged)
		note(recorder, NOTE_RING_DAMAGED,
		     "pid %u wrote over the tracer's memory, so some of its events are missing or "
		     "wrong; look for a stray pointer",
		     drain->pid);
	shm_idle_queues(drain->shm, tracee->ended, add_on_behalf, &behalf);
	if (!still_running && !tracee->is_replaced)
		add_on_behalf(&behalf, tracee->ended, EV_process_exit,
			      &(struct ev_process_exit){!LOAD_ACQUIRE(drain->shm->exited),
							READ_ONCE(drain->shm->exit_status)});
	add_on_behalf(&behalf, tracee->ended, EV_process_end,
		      &(struct ev_process_end){still_running});
}

static void finish(struct recorder *recorder, unsigned int index)
{
	struct tracee *tracee = g_ptr_array_steal_index_fast(recorder->tracees, index);
	struct drain *drain = &tracee->drain;
	struct timebase base = recorder->base;

	WRITE_ONCE(drain->shm->order, SHM_CLOSED);
	if (!tracee->is_dead)
		timebase_advance(&base);
	recorder->lane_bytes += drain_pass(drain, &base, true);
	watch_settle(drain->watch, UINT64_MAX);
	tracee->ended = base.time;
	account_for(recorder, tracee, !tracee->is_dead);
	watch_free(drain->watch);
	drain_clear(drain);
	if (recorder->flight)
		flight_adopt(recorder->flight, tracee);
	else
		tracee_free(recorder, tracee);
}

static void on_trouble(void *arg, enum trouble kind, const char *what)
{
	struct recorder *recorder = arg;

	if (recorder->flight)
		flight_trigger(recorder->flight, kind, what);
}

static void welcome(struct recorder *recorder, const struct arrival *arrival)
{
	const struct shm_hello *hello = &arrival->hello;
	struct tracee *tracee;

	recorder->processes++;
	/* The same pid again has been through an exec. */
	for (unsigned int i = 0; i < recorder->tracees->len; i++)
		if (tracee_at(recorder, i)->pid == arrival->pid)
			tracee_at(recorder, i)->is_dead = tracee_at(recorder, i)->is_replaced =
				true;
	if (!arrival->shm) {
		note(recorder, NOTE_NO_LANE,
		     "pid %u could not share memory with the recorder (a limit on file size or "
		     "address space, or another release's library); only LTTng can record it, "
		     "and not every loss will be counted",
		     hello->pid);
		return;
	}
	tracee = g_new0(struct tracee, 1);
	tracee->pid = arrival->pid;
	drain_init(&tracee->drain, arrival->shm, recorder->run.segments, hello->pid, hello->proc,
		   &recorder->streams);
	tracee->drain.watch =
		watch_new(arrival->shm, hello->pid, hello->proc, on_trouble, recorder);
	g_ptr_array_add(recorder->tracees, tracee);
}

void tracees_welcome(struct recorder *recorder)
{
	struct arrival arrival;

	while (listener_next(&recorder->listener, &arrival))
		welcome(recorder, &arrival);
}

static bool has_backlog(const struct recorder *recorder)
{
	for (unsigned int i = 0; i < recorder->tracees->len; i++)
		if (drain_has_backlog(&tracee_at(recorder, i)->drain))
			return true;
	return false;
}

static void make_way(struct recorder *recorder)
{
	cpu_set_t busy;

	CPU_ZERO(&busy);
	for (unsigned int i = 0; i < recorder->tracees->len; i++)
		drain_busy_cpus(&tracee_at(recorder, i)->drain, recorder->drained - BUSY_NS, &busy);
	placement_avoid(&recorder->placement, &busy);
}

static size_t drain_slice(struct recorder *recorder, uint64_t until)
{
	struct timebase base = timebase_at(&recorder->base, until);
	bool unsure = false;
	size_t bytes = 0;

	for (unsigned int i = 0; i < recorder->tracees->len; i++) {
		struct drain *drain = &tracee_at(recorder, i)->drain;

		bytes += drain_pass(drain, &base, false);
		watch_settle(drain->watch, until);
		unsure |= watch_is_unsure(drain->watch);
	}
	recorder->drained = until;
	recorder->lane_bytes += bytes;
	if (recorder->flight)
		flight_advance(recorder->flight, unsure);
	if (recorder->cap)
		cap_advance(recorder->cap);
	return bytes;
}

size_t tracees_drain(struct recorder *recorder, bool reap)
{
	size_t bytes = 0;

	for (unsigned int i = 0; reap && i < recorder->tracees->len; i++)
		tracee_at(recorder, i)->is_dead |= pid_has_ended(tracee_at(recorder, i)->pid);
	timebase_advance(&recorder->base);
	do {
		uint64_t until = recorder->drained + SLICE_NS;

		make_way(recorder);
		bytes += drain_slice(recorder, until < recorder->base.time && has_backlog(recorder)
						       ? until
						       : recorder->base.time);
	} while (recorder->drained < recorder->base.time);
	for (unsigned int i = recorder->tracees->len; i--;)
		if (tracee_at(recorder, i)->is_dead)
			finish(recorder, i);
	if (!has_backlog(recorder))
		for (unsigned int i = 0; i < recorder->tracees->len; i++)
			prepare_pool(&tracee_at(recorder, i)->drain,
				     &tracee_at(recorder, i)->chunks_prepared);
	return bytes;
}

void tracees_finish(struct recorder *recorder)
{
	tracees_drain(recorder, true);
	while (recorder->tracees->len)
		finish(recorder, 0);
	streams_flush(&recorder->streams);
}
