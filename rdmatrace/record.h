/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The parts of `rdmatrace record`. */
#ifndef RDMATRACE_RECORD_H
#define RDMATRACE_RECORD_H

#include <sys/types.h>

#include "recorder/recorder.h"

/* The folder that a recording goes in. */
typedef struct {
	/* What the user gave, or the default. Under a job launcher, every rank shares it. */
	char *shown;
	/* This recording's own folder. */
	char *absolute;
	/* It was there before, empty, with this mode; or 0. */
	mode_t old_mode;
	/* What tells of this rank's job in the shared folder, or NULL. */
	char *mark;
} Destination;

/* Never a folder that holds anything. `output` is NULL for the default. */
bool destination_make(Destination *destination, const char *output, GError **error);
/* Leaves things as they were, after a start that failed or with nothing saved. */
void destination_unmake(const Destination *destination);
void destination_clear(Destination *destination);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Destination, destination_clear)

/* Sets the error from errno, and returns false. */
bool destination_cannot_write(const char *path, GError **error);

/* Fails if the shared folder is another job's. Leave after a failure too. */
bool job_join(Destination *destination, int rank, GError **error);
void job_leave(const Destination *destination);

/* The few lines that a recording ends with. */
void record_summarize(const Destination *destination, const struct recorder_settings *settings,
		      const struct recorder_outcome *outcome);

#endif
