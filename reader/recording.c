// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/recording.h"

#include <stdlib.h>

#include "reader/text.h"

static void recording_free(void *data)
{
	struct recording *recording = data;

	g_free(recording->path);
	g_free(recording->command);
	g_free(recording);
}

GPtrArray *recordings_new(void)
{
	return g_ptr_array_new_with_free_func(recording_free);
}

/* DIR, for DIR/lane, DIR/kernel and for anything under DIR/lttng. */
static char *recording_path(const struct ctf_dir *dir)
{
	g_autofree char *real = realpath(dir->path, NULL);
	char *path = g_strconcat(real ?: dir->path, "/", NULL);
	char *part = g_strrstr(path, dir->kernel ? "/kernel/" : dir->format ? "/lane/" : "/lttng/");

	if (part)
		*part = '\0';
	return path;
}

struct recording *recording_of(GPtrArray *recordings, const struct ctf_dir *dir)
{
	g_autofree char *path = recording_path(dir);
	struct recording *recording;

	/* The parts of a recording are found one after another. */
	for (unsigned int i = recordings->len; i--;) {
		recording = recordings->pdata[i];
		if (!strcmp(recording->path, path))
			return recording;
	}
	recording = g_new0(struct recording, 1);
	recording->path = g_steal_pointer(&path);
	g_ptr_array_add(recordings, recording);
	return recording;
}

void recording_add(struct recording *recording, const struct event *event, struct gaps *gaps)
{
	if (event->id == EV_recording_start) {
		const struct ev_recording_start *start = event->data;

		recording->has_started = true;
		g_free(recording->command);
		recording->command = g_strndup(start->command, start->command_len);
	} else if (event->id == EV_recording_note) {
		const struct ev_recording_note *note = event->data;

		gaps_add(gaps, "%.*s", note->text_len, note->text);
	} else if (event->id == EV_recording_end) {
		recording->has_ended = true;
		recording->lttng_given = EVENT_DATA(event, recording_end)->lttng_events;
	}
}

uint64_t recording_finish(const struct recording *recording, struct gaps *gaps)
{
	uint64_t missing = recording->lttng_given - recording->lttng_seen;

	if (recording->has_started && !recording->has_ended)
		gaps_add(gaps,
			 "The recording in %s has no end: it is still going on, the recorder was "
			 "killed, or the trace is cut short. Its last events may be missing.",
			 recording->path);
	if (recording->lttng_given <= recording->lttng_seen)
		return 0;
	gaps_add(gaps, "Of the events given to LTTng, %s of %s were not found in %s/lttng.",
		 text_count(missing).s, text_count(recording->lttng_given).s, recording->path);
	return missing;
}

void recording_explain_empty(const struct recording *recording, struct gaps *gaps)
{
	if (recording->has_started)
		gaps_add(gaps,
			 "The trace is empty: `%s` made no RDMA call that could be seen. A program "
			 "that is statically linked, is set-user-ID or clears LD_PRELOAD cannot be "
			 "traced.",
			 recording->command);
	else
		gaps_add(gaps,
			 "The trace is empty: it has no event of rdmatrace's. Run the program with "
			 "LD_PRELOAD=librdmatrace.so while the LTTng session is active and has the "
			 "rdma_* events enabled, or use `rdmatrace record`.");
}
