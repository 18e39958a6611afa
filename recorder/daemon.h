/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * An LTTng session daemon for a run: the one that is already there, or else one of our own. A user's
 * is private to the run. Root can have only one, which its runs share and the last of them stops.
 *
 * Each run holds a lock on a folder of its own under the user's state folder. A folder with no
 * holder is a run that was killed, and tells the next one what to clean up.
 */
#ifndef RECORDER_DAEMON_H
#define RECORDER_DAEMON_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct daemon {
	uint64_t token;
	char *state;
	char *run;
	int run_lock;
	/* The daemon is private, and processes find it with LTTNG_HOME set to `run`. */
	bool is_private;
};

bool daemon_is_installed(void);
/*
 * Afterwards liblttng-ctl in this process reaches the daemon. With `findable`, it is the one that a
 * program finds with no help from its environment. SIGUSR1 and SIGCHLD must be blocked.
 */
bool daemon_acquire(struct daemon *daemon, uint64_t token, bool findable, GError **error);
/* `answering` is false if the daemon has stalled. */
void daemon_release(struct daemon *daemon, bool answering);

typedef bool daemon_job(void *arg, GError **error);

/*
 * liblttng-ctl waits for ever on a stalled daemon, so every use of it is a job in a child process,
 * which is killed at a deadline. The deadline moves while the folder `progress`, if any, grows.
 */
bool daemon_do(daemon_job *job, void *arg, const char *progress, GError **error);

/* Whether a job failed at its deadline. */
bool daemon_stalled(const GError *error);

/* The name of a run's session. */
char *session_name(uint64_t token);

#endif
