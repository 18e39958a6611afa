/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A run's LTTng session. These two are jobs for daemon_do(), with a struct session as argument. */
#ifndef RECORDER_SESSION_H
#define RECORDER_SESSION_H

#include <glib.h>

#include "events/shm.h"

struct session {
	struct run run;
	/* An absolute path, or the URL of an lttng-relayd. */
	const char *output;
	bool streamed;
	/* Record this running process, in place of those that have the run's token. Or 0. */
	pid_t pid;
	/* The same process as LTTng's daemon knows it, if it must have registered first. Or 0. */
	pid_t awaited;
	uint64_t clock_offset;
};

bool session_start(void *session, GError **error);
bool session_finish(void *session, GError **error);

/* How much of /dev/shm a session with these options would take now. */
bool session_buffer_size(uint32_t options, uint64_t *size, GError **error);

/*
 * Makes LTTng's files under `path` fit to keep: whole packets only, readable by their owner alone,
 * and on the lane's clock offset, so that any viewer merges the two in order. Gives the number of
 * events that LTTng says it discarded.
 */
uint64_t session_repair(const char *path, uint64_t clock_offset, uint32_t classes, bool ended_well);

#endif
