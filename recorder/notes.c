// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/state.h"

static struct event_origin own_origin(void)
{
	return (struct event_origin){getpid(), getpid()};
}

void own_add(struct stream *stream, uint64_t time, enum event_id id, const void *data)
{
	struct event_origin origin = own_origin();

	stream_add(stream, time, &origin, id, data);
}

void own_add_note(struct stream *stream, uint64_t time, uint8_t kind, const char *text)
{
	char bytes[EVENT_MAX_SIZE];
	struct ev_recording_note *event = (void *)bytes;

	event->note = kind;
	event->text_len = put_string(event->text, text);
	own_add(stream, time, EV_recording_note, event);
}

void note(struct recorder *recorder, uint8_t kind, const char *format, ...)
{
	va_list args;

	if (recorder->notes[kind])
		return;
	va_start(args, format);
	recorder->notes[kind] = g_strdup_vprintf(format, args);
	va_end(args);
	recorder->settings->tell(recorder->notes[kind]);
	if (!recorder->folder.error) {
		own_add_note(recorder->own, monotonic_ns(), kind, recorder->notes[kind]);
		stream_flush(recorder->own);
	}
	if (recorder->folder.error)
		recorder->unwritten_notes |= 1U << kind;
}

/* With every event sent through the rings, LTTng stops writing too, and each is counted. */
void mind_the_disk(struct recorder *recorder)
{
	int error = recorder->folder.error;

	if (!error)
		return;
	note(recorder, NOTE_DISK_FULL,
	     "stopped writing the trace: %s; later events are counted as lost. Record elsewhere "
	     "with -o, or less with --max-size, --flight or --events",
	     error == ENOSPC ? "the disk is nearly full" : g_strerror(error));
	for (unsigned int i = 0; i < recorder->tracees->len; i++)
		WRITE_ONCE(tracee_at(recorder, i)->drain.shm->order, SHM_DIVERT);
}

void write_last_words(struct recorder *recorder, struct stream *own)
{
	struct event_origin origin = own_origin();
	int status = recorder->command.wait_status;

	streams_flush(own->set);
	mind_the_disk(recorder);
	recorder->folder.closing = true;
	if (own->set->refused)
		stream_lose(own, monotonic_ns(), &origin, own->set->refused, LOSS_DISK_FULL);
	own->set->refused = 0;
	for (size_t kind = 0; kind < G_N_ELEMENTS(recorder->notes); kind++)
		if (recorder->unwritten_notes & 1U << kind)
			own_add_note(own, monotonic_ns(), kind, recorder->notes[kind]);
	own_add(own, monotonic_ns(), EV_recording_end,
		&(struct ev_recording_end){WIFEXITED(status) ? WEXITSTATUS(status) : 0,
					   WIFSIGNALED(status) ? WTERMSIG(status) : 0,
					   recorder->settings->relay ? 0 : recorder->lttng_events});
	stream_flush(own);
}
