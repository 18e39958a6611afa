// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/flight.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "recorder/error.h"

/* A storm of one kind of trouble uses up neither the disk nor another kind's snapshots. */
#define SNAPSHOTS_OF_A_KIND 3
#define BETWEEN_SNAPSHOTS_NS (60 * NS_PER_S)
#define MAX_HOLD_NS (25 * NS_PER_MS)
#define MAX_ENDED 256

struct held_packet {
	GList link;
	unsigned int stream;
	struct ctf_packet packet;
};

struct flight {
	struct sink sink;
	struct recorder *recorder;
	/* Of struct held_packet, by the time of their last event. */
	GQueue window;
	uint64_t size;
	/* The window is whole after this time, and the trace up to that one. */
	uint64_t dropped_until;
	uint64_t saved_until;
	uint64_t advanced;
	/* Of struct tracee, oldest first. */
	GQueue ended;
	/* Those of the trace. `own` is NULL until the first snapshot. */
	struct streams streams;
	struct stream *own;
	/* The last attempt to begin the trace failed. */
	bool has_failed;
	unsigned int snapshots;
	char *wanted;
	bool was_signalled;
	struct {
		unsigned int count;
		uint64_t last;
	} triggers[TROUBLE_KINDS];
};

static size_t held_size(const struct ctf_packet *packet)
{
	return offsetof(struct held_packet, packet) + packet->packet_bits / 8;
}

static struct held_packet *held_of(const GList *link)
{
	return link->data;
}

static bool hold_packet(struct sink *sink, unsigned int stream, struct ctf_packet *packet)
{
	struct flight *flight = (struct flight *)sink;
	struct held_packet *held = g_malloc(MAX(held_size(packet), sizeof(*held)));
	GList *before = flight->window.tail;

	held->link = (GList){held};
	held->stream = stream;
	memcpy(&held->packet, packet, packet->packet_bits / 8);
	while (before && held_of(before)->packet.time_end > packet->time_end)
		before = before->prev;
	g_queue_insert_after_link(&flight->window, before, &held->link);
	flight->size += held_size(packet);
	return true;
}

static void drop_oldest(struct flight *flight)
{
	struct held_packet *held = held_of(g_queue_pop_head_link(&flight->window));

	flight->size -= held_size(&held->packet);
	g_free(held);
}

struct flight *flight_new(struct recorder *recorder)
{
	struct flight *flight = g_new0(struct flight, 1);

	flight->sink.write = hold_packet;
	flight->recorder = recorder;
	streams_init(&flight->streams, &recorder->folder.sink);
	return flight;
}

/* If the trace has its beginning, it must not seem to go on for ever. */
static void forget_ended(struct flight *flight)
{
	struct tracee *tracee = g_queue_pop_head(&flight->ended);

	if (tracee->is_saved && tracee->ended > flight->saved_until)
		tracee_mark_gap(tracee, &flight->streams, flight->saved_until + 1);
	tracee_free(flight->recorder, tracee);
}

void flight_free(struct flight *flight)
{
	while (flight->window.head)
		drop_oldest(flight);
	while (flight->ended.head)
		tracee_free(flight->recorder, g_queue_pop_head(&flight->ended));
	streams_clear(&flight->streams);
	g_free(flight->wanted);
	g_free(flight);
}

struct sink *flight_sink(struct flight *flight)
{
	return &flight->sink;
}

void flight_adopt(struct flight *flight, struct tracee *tracee)
{
	/* Only the object table is still needed. */
	madvise(tracee->drain.shm->chunks, flight->recorder->run.segments * SHM_SEGMENT_SIZE,
		MADV_REMOVE);
	g_queue_push_tail(&flight->ended, tracee);
	if (flight->ended.length > MAX_ENDED)
		forget_ended(flight);
}

void flight_trigger(struct flight *flight, enum trouble kind, const char *what)
{
	uint64_t now = flight->recorder->drained;

	if (flight->wanted || flight->triggers[kind].count == SNAPSHOTS_OF_A_KIND ||
	    (flight->triggers[kind].count &&
	     now < flight->triggers[kind].last + BETWEEN_SNAPSHOTS_NS))
		return;
	flight->triggers[kind].count++;
	flight->triggers[kind].last = now;
	flight->wanted = g_strdup(what);
}

/* `streams` maps the window's streams to the trace's. The packet is our own, so it is sound. */
static void save_packet(struct flight *flight, const struct held_packet *held, GPtrArray *streams)
{
	const char *at = (const char *)(&held->packet + 1);
	const char *end = (const char *)&held->packet + held->packet.content_bits / 8;
	struct stream **stream = (struct stream **)&streams->pdata[held->stream];
	uint64_t time = held->packet.time_begin;

	while (at < end) {
		const struct ctf_event *event = (const void *)at;
		const struct ev_lost *lost = (const void *)(event + 1);

		time = ctf_time_after(time, event->time);
		at += sizeof(*event) + event_size(&event_descs[event->id], event + 1);
		if (time <= flight->dropped_until)
			continue;
		if (!*stream)
			*stream = stream_take(&flight->streams, time);
		if (event->id == EV_lost)
			stream_lose(*stream, time, &event->origin, lost->count, lost->cause);
		else
			stream_add(*stream, time, &event->origin, event->id, event + 1);
	}
}

static void save_window(struct flight *flight)
{
	g_autoptr(GPtrArray) streams = g_ptr_array_new();

	g_ptr_array_set_size(streams, (int)flight->recorder->streams.all->len);
	while (flight->window.head) {
		save_packet(flight, held_of(flight->window.head), streams);
		drop_oldest(flight);
	}
	for (unsigned int i = 0; i < streams->len; i++)
		if (streams->pdata[i])
			stream_give_back(streams->pdata[i]);
}

static void save_history(void *data, void *arg)
{
	struct tracee *tracee = data;
	struct flight *flight = arg;

	if (flight->dropped_until > flight->saved_until)
		tracee_write_history(tracee, &flight->streams, tracee->is_saved,
				     flight->saved_until, flight->dropped_until);
	tracee->is_saved = true;
}

static bool begin_trace(struct flight *flight, GError **error)
{
	struct recorder *recorder = flight->recorder;

	if (flight->own)
		return true;
	flight->has_failed =
		!folder_create(&recorder->folder, recorder->lane, &recorder->identity, error);
	if (flight->has_failed)
		return false;
	flight->own = stream_take(&flight->streams, 0);
	own_add(flight->own, recorder->started, EV_recording_start, recorder->start);
	return true;
}

bool flight_save(struct flight *flight, const char *why, GError **error)
{
	struct recorder *recorder = flight->recorder;
	uint64_t now = monotonic_ns();
	g_autofree char *text = g_strdup_printf(
		"snapshot %u, of the last %.3f s, was saved because %s", flight->snapshots + 1,
		(double)(now -
			 MAX(MAX(flight->dropped_until, flight->saved_until), recorder->started)) /
			NS_PER_S,
		why);

	if (!begin_trace(flight, error))
		return false;
	/* The disk may have been cleared since the last snapshot. */
	recorder->folder.error = 0;
	folder_check_room(&recorder->folder);
	streams_flush(&recorder->streams);
	g_ptr_array_foreach(recorder->tracees, save_history, flight);
	g_queue_foreach(&flight->ended, save_history, flight);
	save_window(flight);
	own_add_note(flight->own, now, NOTE_SNAPSHOT, text);
	streams_flush(&flight->streams);
	flight->saved_until = recorder->drained;
	flight->snapshots++;
	while (flight->ended.head)
		tracee_free(recorder, g_queue_pop_head(&flight->ended));
	if (recorder->folder.error)
		return FAIL(error, "the snapshot is not whole: %s; make room in %s",
			    g_strerror(recorder->folder.error), recorder->settings->path);
	recorder->settings->tell(text);
	return true;
}

static void save_or_tell(struct flight *flight, const char *why)
{
	g_autoptr(GError) error = NULL;

	if (!flight_save(flight, why, &error))
		flight->recorder->settings->tell(error->message);
}

void flight_advance(struct flight *flight, bool hold)
{
	struct recorder *recorder = flight->recorder;
	g_autofree char *wanted = g_steal_pointer(&flight->wanted);

	/* An event that is still in a half-filled packet could be overtaken by the window's start. */
	streams_flush(&recorder->streams);
	if (wanted)
		save_or_tell(flight, wanted);
	if (hold && recorder->drained < flight->advanced + MAX_HOLD_NS)
		return;
	flight->advanced = recorder->drained;
	while (flight->size > recorder->settings->flight_size && flight->window.length > 1) {
		flight->dropped_until =
			MAX(flight->dropped_until, held_of(flight->window.head)->packet.time_end);
		drop_oldest(flight);
	}
	while (flight->ended.head &&
	       ((struct tracee *)flight->ended.head->data)->ended <= flight->dropped_until)
		forget_ended(flight);
}

void flight_signalled(struct flight *flight, int number)
{
	g_autofree char *why = g_strdup_printf("the command was sent SIG%s", sigabbrev_np(number));

	if (!flight->was_signalled && flight->recorder->processes)
		save_or_tell(flight, why);
	flight->was_signalled = true;
}

void flight_finish(struct flight *flight, struct recorder_outcome *outcome)
{
	struct recorder *recorder = flight->recorder;
	int status = recorder->command.wait_status;

	if (!flight->wanted && WIFSIGNALED(status))
		flight->wanted = g_strdup_printf("the command was ended by signal %d (%s)",
						 WTERMSIG(status), g_strsignal(WTERMSIG(status)));
	else if (!flight->wanted && WEXITSTATUS(status))
		flight->wanted = g_strdup_printf("the command exited with %d", WEXITSTATUS(status));
	if (flight->wanted && recorder->processes)
		save_or_tell(flight, flight->wanted);
	while (flight->ended.head)
		forget_ended(flight);
	if (flight->own)
		write_last_words(recorder, flight->own);
	outcome->has_trace = flight->own;
	outcome->could_not_save = flight->has_failed;
	outcome->events = flight->streams.events;
	outcome->lost = flight->streams.lost + flight->streams.refused;
	outcome->overflowed = flight->streams.overflowed;
}
