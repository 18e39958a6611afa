// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/courtesy.h"

#include <sys/mman.h>

/* In chunks. A pool that has outgrown the first gets as much again, up to the second. */
#define SMALL_POOL (((size_t)1 << 20) / SHM_CHUNK_SIZE)
#define MAX_CHUNKS_AHEAD (((size_t)32 << 20) / SHM_CHUNK_SIZE)

void placement_init(struct placement *placement)
{
	CPU_ZERO(&placement->given);
	sched_getaffinity(0, sizeof(placement->given), &placement->given);
	placement->kept = placement->given;
}

static void keep_to(struct placement *placement, const cpu_set_t *cpus)
{
	if (!CPU_EQUAL(cpus, &placement->kept) && !sched_setaffinity(0, sizeof(*cpus), cpus))
		placement->kept = *cpus;
}

void placement_avoid(struct placement *placement, const cpu_set_t *busy)
{
	cpu_set_t others;

	CPU_AND(&others, &placement->given, busy);
	/* A thread that pauses is likely to go on where it was. */
	if (!CPU_COUNT(&others))
		return;
	CPU_XOR(&others, &others, &placement->given);
	keep_to(placement, CPU_COUNT(&others) ? &others : &placement->given);
}

void placement_restore(struct placement *placement)
{
	keep_to(placement, &placement->given);
}

void prepare_pool(const struct drain *drain, uint32_t *prepared)
{
	uint32_t touched = READ_ONCE(drain->shm->chunks_touched), from, to;

	if (touched < SMALL_POOL || touched > drain->chunk_count)
		return;
	from = MAX(touched, *prepared);
	to = MIN(touched + MIN(touched, MAX_CHUNKS_AHEAD), drain->chunk_count);
	to = MIN(to, from + SHM_SEGMENT_CHUNKS);
	if (from >= to)
		return;
	madvise(&drain->shm->chunks[from], (to - from) * SHM_CHUNK_SIZE, MADV_POPULATE_WRITE);
	*prepared = to;
}
