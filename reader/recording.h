/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What one run of `rdmatrace record` says of itself, checked against what its directory gave. */
#ifndef READER_RECORDING_H
#define READER_RECORDING_H

#include "reader/find.h"
#include "reader/trace.h"

struct recording {
	char *path;
	struct host *host;
	char *command;
	bool has_started;
	bool has_ended;
	/* What the processes gave to LTTng, and how many of those came back or were counted lost. */
	uint64_t lttng_given;
	uint64_t lttng_seen;
};

/* An array of struct recording. */
GPtrArray *recordings_new(void);
/* The recording that `dir` is a part of. Any trace that is part of none is its own. */
struct recording *recording_of(GPtrArray *recordings, const struct ctf_dir *dir);

/* Takes in one of the recorder's own events. */
void recording_add(struct recording *recording, const struct event *event, struct gaps *gaps);
/* Once all is read: returns how many events LTTng took and never accounted for. */
uint64_t recording_finish(const struct recording *recording, struct gaps *gaps);
void recording_explain_empty(const struct recording *recording, struct gaps *gaps);

#endif
