/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One recording, from the LTTng session's start to the last packet. */
#ifndef RECORDER_RECORDER_H
#define RECORDER_RECORDER_H

#include <glib.h>
#include <sys/types.h>

#include "events/events.h"

enum doubt {
	DOUBT_NONE,
	/* Reading the whole trace shows how much was lost. */
	DOUBT_COUNTABLE,
	/* Nobody counted what some process gave to LTTng. */
	DOUBT_UNCOUNTABLE,
};

struct recorder_settings {
	/* An empty folder. */
	const char *path;
	/* May be empty: the recording then lasts until it is interrupted, or `pid` ends. */
	char **argv;
	/* A running process to record through LTTng, or 0. */
	pid_t pid;
	uint32_t options;
	uint32_t classes;
	/* The most that one process's rings may hold. */
	uint64_t buffer_size;
	/* Each of these is 0 or NULL if it is not wanted, and no two go together. */
	uint64_t flight_size;
	uint64_t max_size;
	const char *relay;
	/* Record the kernel's events too. It goes with none of those three. */
	bool kernel;
	/* A flight recorder saves when a send has been owed for this long. */
	uint64_t stall_ns;
	/* Tells the user something at once. */
	void (*tell)(const char *message);
};

struct recorder_outcome {
	int wait_status;
	unsigned int processes;
	/* False if a flight recorder saved nothing, or all went to the relay. */
	bool has_trace;
	/* A flight recorder had cause to save, and has no trace even so. */
	bool could_not_save;
	uint64_t events;
	/* How many of those are the kernel's. */
	uint64_t kernel_events;
	/* As far as the recorder knows. Reading the trace shows any more that LTTng failed to write. */
	uint64_t lost;
	/* Some of that is because a buffer was full. */
	bool overflowed;
	/* Whether LTTng may have lost more than `lost` says. */
	enum doubt doubt;
};

/* On failure the command has not run. The error's code is the exit status, or 0 for our own. */
bool recorder_run(const struct recorder_settings *settings, struct recorder_outcome *outcome,
		  GError **error);

#endif
