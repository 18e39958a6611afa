/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The fast lane: each thread writes its own ring, with no lock and no system call. */
#ifndef RUNTIME_LANE_H
#define RUNTIME_LANE_H

#include "runtime/runtime.h"

/* Where an event of `size` bytes goes, or NULL if it must go by emit(). */
static inline void *lane_reserve(uint64_t stamp, enum event_id id, size_t size)
{
	char *record = thread.pos;
	uint64_t header = stamp << 8 | id;

	if (unlikely((uintptr_t)record + RECORD_HEADER + size > (uintptr_t)thread.end))
		return NULL;
	__builtin_prefetch(record + 1024, 1);
	memcpy(record, &header, sizeof(header));
	return record + RECORD_HEADER;
}

/* From here on the event is the recorder's, whatever becomes of the process. */
static inline void lane_commit(void *event, size_t size)
{
	struct shm_chunk *chunk = thread.chunk;
	char *end = (char *)event + size;

	thread.pos = end;
	STORE_RELEASE(chunk->used, end - chunk->records);
}

/* Writes the event, or drops and counts it. False if the thread can have no ring. */
bool lane_write(enum event_id id, const void *data);
/* Call before an event goes to LTTng, so that it sorts between the ring's. */
void lane_fence(void);
/* In a forked child. */
void lane_forget(void);

#endif
