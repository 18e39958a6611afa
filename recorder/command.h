/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The traced command: starting it as it would have started alone, and standing in for it. */
#ifndef RECORDER_COMMAND_H
#define RECORDER_COMMAND_H

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

/* As env and timeout have them. */
#define EXIT_RECORDER_FAILED 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct command {
	char **argv;
	char **environment;
	char *path;
	pid_t pid;
	/* Readable when command_poll() has something to do. */
	int signals;
	sigset_t original_mask;
	bool ended;
	int wait_status;
	/* No descendant is left either. */
	bool childless;
	/* The user has asked to end the recording, and there was no command to pass that on to. */
	bool interrupted;
	/* The latest signal that asked the command to end, until the recorder clears it. */
	int asked_to_end;
};

/* These two put the exit status for a failure in the error's code. argv may be empty. */
bool command_prepare(struct command *command, char **argv, GError **error);
bool command_start(struct command *command, GError **error);

/* The path of the library to preload, or NULL. */
char *command_find_library(GError **error);
void command_setenv(struct command *command, const char *name, const char *value);
/* Why the loader will not preload into the command, or NULL. */
const char *command_preload_obstacle(const struct command *command);
/* Passes signals on and reaps children. True if a child has ended. */
bool command_poll(struct command *command);
void command_clear(struct command *command);
/* Dies of the signal that the command died of; or returns its exit status. */
int exit_like(int wait_status);

#endif
