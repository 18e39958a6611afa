/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* From the traces that were found to the sources that read them. */
#ifndef READER_INPUTS_H
#define READER_INPUTS_H

#include "reader/recording.h"
#include "reader/source.h"

/* The `owner` of a source. */
struct input {
	struct source *source;
	const struct ctf_dir *dir;
	struct host *host;
	struct recording *recording;
	/* That of its last event, which is most often that of its next. */
	struct process *process;
	/* Its events that were read ahead, or NULL. */
	struct ahead *ahead;
};

struct inputs {
	GPtrArray *dirs;
	GPtrArray *hosts;
	GPtrArray *recordings;
	/* Of struct input. */
	GPtrArray *all;
};

/* Clear the inputs after a failure too. */
bool inputs_open(struct inputs *inputs, char *const *paths, struct gaps *gaps, GError **error);
void inputs_clear(struct inputs *inputs);

/* The sentence that refuses a trace of a newer format. */
char *inputs_too_new(const struct ctf_dir *dir, unsigned int format);

#endif
