// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/cap.h"

#include <stdio.h>
#include <unistd.h>

#define PIECES 8

struct piece {
	unsigned int number;
	/* The folder's and the streams' counts when it began, and the events in its history. */
	uint64_t written;
	uint64_t events;
	uint64_t lost;
	uint64_t history;
};

struct cap {
	struct recorder *recorder;
	/* Of struct piece, oldest first. */
	GArray *pieces;
	/* The folder's count after the newest piece's history. */
	uint64_t written;
};

static struct piece *piece_at(const struct cap *cap, unsigned int index)
{
	return &g_array_index(cap->pieces, struct piece, index);
}

/* A stream's instance orders it among others of the same time, so later files get higher ones. */
static void name_streams(struct folder *folder, const char *kind, unsigned int piece,
			 bool is_history)
{
	g_autofree char *prefix = g_strdup_printf("%s%u_", kind, piece);

	folder_name_streams(folder, prefix, ((uint64_t)2 * piece + !is_history) << 24);
}

struct cap *cap_new(struct recorder *recorder)
{
	struct cap *cap = g_new0(struct cap, 1);

	cap->recorder = recorder;
	cap->pieces = g_array_new(false, true, sizeof(struct piece));
	g_array_set_size(cap->pieces, 1);
	name_streams(&recorder->folder, "piece", 0, false);
	return cap;
}

static uint64_t write_history(struct recorder *recorder)
{
	struct streams streams;
	struct stream *own;
	uint64_t events;

	streams_init(&streams, &recorder->folder.sink);
	own = stream_take(&streams, 0);
	own_add(own, recorder->started, EV_recording_start, recorder->start);
	own_add_note(own, recorder->drained, NOTE_OLDEST_DELETED,
		     "the oldest events were deleted to stay within --max-size; of those, only the "
		     "ones that describe objects remain");
	for (unsigned int i = 0; i < recorder->tracees->len; i++)
		tracee_write_history(tracee_at(recorder, i), &streams, false, 0, recorder->drained);
	streams_flush(&streams);
	events = streams.events;
	streams_clear(&streams);
	return events;
}

static void begin_piece(struct cap *cap)
{
	struct recorder *recorder = cap->recorder;
	struct piece piece = {piece_at(cap, cap->pieces->len - 1)->number + 1};

	streams_restart(&recorder->streams);
	piece.written = recorder->folder.written;
	piece.events = recorder->streams.events;
	piece.lost = recorder->streams.lost;
	name_streams(&recorder->folder, ".history", piece.number, true);
	piece.history = write_history(recorder);
	name_streams(&recorder->folder, "piece", piece.number, false);
	cap->written = recorder->folder.written;
	g_array_append_val(cap->pieces, piece);
}

static void delete_oldest(struct cap *cap)
{
	unsigned int number = piece_at(cap, 0)->number;
	g_autofree char *piece = g_strdup_printf("piece%u_", number);
	g_autofree char *history = g_strdup_printf("history%u_", number);
	g_autofree char *next_history = g_strdup_printf(".history%u_", number + 1);
	g_autoptr(GDir) dir = g_dir_open(cap->recorder->lane, 0, NULL);
	int fd = cap->recorder->folder.fd;

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		if (g_str_has_prefix(name, piece) || g_str_has_prefix(name, history))
			unlinkat(fd, name, 0);
		else if (g_str_has_prefix(name, next_history))
			renameat(fd, name, fd, name + 1);
	}
	g_array_remove_index(cap->pieces, 0);
}

void cap_advance(struct cap *cap)
{
	const struct folder *folder = &cap->recorder->folder;
	uint64_t limit = cap->recorder->settings->max_size;

	if (folder->written - cap->written >= limit / PIECES)
		begin_piece(cap);
	/* A piece's worth is left for the next slice, the next history and the metadata. */
	while (cap->pieces->len > 1 &&
	       folder->written - piece_at(cap, 0)->written > limit - limit / PIECES)
		delete_oldest(cap);
}

void cap_discount(const struct cap *cap, struct recorder_outcome *outcome)
{
	outcome->events -= piece_at(cap, 0)->events - piece_at(cap, 0)->history;
	outcome->lost -= piece_at(cap, 0)->lost;
	outcome->overflowed &= outcome->lost != 0;
}

void cap_free(struct cap *cap)
{
	g_array_unref(cap->pieces);
	g_free(cap);
}
