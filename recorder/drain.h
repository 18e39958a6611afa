/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Moving one process's rings into CTF streams. Nothing in the shared memory is trusted. */
#ifndef RECORDER_DRAIN_H
#define RECORDER_DRAIN_H

#include <sched.h>

#include "recorder/stream.h"
#include "recorder/timebase.h"
#include "recorder/watch.h"

/* A count of events in the shared memory that is above this is a scribble. */
#define MAX_BELIEVABLE_COUNT ((uint64_t)1 << 44)

struct drain {
	struct shm *shm;
	uint32_t chunk_count;
	uint32_t pid;
	uint32_t proc;
	struct streams *streams;
	/* Is shown each event, unless it is NULL. */
	struct watch *watch;
	/* Of struct cursor, one for each ring. */
	GArray *cursors;
	/* Something in the shared memory made no sense, and was passed over. */
	bool damaged;
};

void drain_init(struct drain *drain, struct shm *shm, uint32_t segments, uint32_t pid,
		uint32_t proc, struct streams *streams);
/* Takes what was written up to the time base's reading; or, the `last` time, all. Gives the bytes. */
size_t drain_pass(struct drain *drain, const struct timebase *base, bool last);
/* Whether some ring has filled a chunk that is not drained yet. */
bool drain_has_backlog(const struct drain *drain);
/* Adds the CPU of each thread that has filled a chunk since that time. */
void drain_busy_cpus(const struct drain *drain, uint64_t since, cpu_set_t *cpus);
void drain_clear(struct drain *drain);

#endif
