/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the parts of a recording share. */
#ifndef RECORDER_STATE_H
#define RECORDER_STATE_H

#include "recorder/command.h"
#include "recorder/courtesy.h"
#include "recorder/drain.h"
#include "recorder/folder.h"
#include "recorder/keeper.h"
#include "recorder/listener.h"
#include "recorder/live_server.h"
#include "recorder/recorder.h"
#include "recorder/watch.h"

/* A process that has handed over its memory. */
struct tracee {
	pid_t pid;
	struct drain drain;
	uint32_t chunks_prepared;
	/* It has been seen dead; the next pass takes the last of its events. */
	bool is_dead;
	/* Its pid has come again, as a new program. */
	bool is_replaced;
	/* When it was finished with, or 0. */
	uint64_t ended;
	/* A flight recorder has saved some of its events. */
	bool is_saved;
};

struct recorder {
	const struct recorder_settings *settings;
	struct run run;
	struct ctf_identity identity;
	struct command command;
	struct keeper keeper;
	struct listener listener;
	struct live_server server;
	char *lane;
	struct folder folder;
	/* Their packets go to the folder, or to the flight recorder's window. */
	struct streams streams;
	/* For the events that the recorder writes itself. */
	struct stream *own;
	/* At most one of these two is set. */
	struct flight *flight;
	struct cap *cap;
	/* NULL unless the kernel is recorded too. */
	struct kernel *kernel;
	struct placement placement;
	struct timebase base;
	/* Every ring has been drained up to this time. */
	uint64_t drained;
	GPtrArray *tracees;
	unsigned int processes;
	uint64_t lttng_events;
	uint64_t lane_bytes;
	uint64_t started;
	struct ev_recording_start *start;
	/* By kind: the notes made, and those that a full disk held back. */
	char *notes[32];
	uint32_t unwritten_notes;
	/* When the command and every traced process had ended; 0 while one runs. */
	uint64_t quiet_since;
	bool told_of_children;
};

/* notes.c: the recorder's own events. */
void own_add(struct stream *stream, uint64_t time, enum event_id id, const void *data);
void own_add_note(struct stream *stream, uint64_t time, uint8_t kind, const char *text);
/* Tells the user, and the trace. Each kind of note is made once. */
G_GNUC_PRINTF(3, 4) void note(struct recorder *recorder, uint8_t kind, const char *format, ...);
/* Stops the processes writing through LTTng once the folder has stopped taking packets. */
void mind_the_disk(struct recorder *recorder);
/* The losses and notes that a full disk held back, and the recording's end. */
void write_last_words(struct recorder *recorder, struct stream *own);

/* tracees.c */
void tracees_welcome(struct recorder *recorder);
/* Drains every ring up to now, and gives the bytes. With `reap`, also finishes those that ended. */
size_t tracees_drain(struct recorder *recorder, bool reap);
void tracees_finish(struct recorder *recorder);
void tracee_free(struct recorder *recorder, struct tracee *tracee);
/*
 * Writes the events of the process's object table from after `since` up to `until`, at their own
 * times. If the trace knows the process already, they come between two marks of a gap.
 */
void tracee_write_history(const struct tracee *tracee, struct streams *streams, bool is_known,
			  uint64_t since, uint64_t until);
void tracee_mark_gap(const struct tracee *tracee, struct streams *streams, uint64_t time);

static inline struct tracee *tracee_at(const struct recorder *recorder, unsigned int index)
{
	return recorder->tracees->pdata[index];
}

#endif
