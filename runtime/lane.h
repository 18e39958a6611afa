/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The fast lane: each thread writes its own ring, with no lock and no system call. */
#ifndef RUNTIME_LANE_H
#define RUNTIME_LANE_H

#include "runtime/runtime.h"

/*
 * The recorder has read these lines since the thread last wrote them, perhaps from another die. They
 * are asked for early, and for writing: a plain prefetch leaves the store to wait all the same.
 */
#define LANE_PREFETCH 4096

static inline void lane_prefetch(const char *at)
{
#if defined(__x86_64__)
	__asm__("prefetchw %0" : : "m"(*at));
#else
	__builtin_prefetch(at, 1);
#endif
}

/* Whether records of `size` bytes in all can be written at thread.pos. If not, use emit(). */
static inline bool lane_has_room(size_t size)
{
	return likely((uintptr_t)thread.pos + size <= (uintptr_t)thread.end);
}

/* Where the next record's event goes. It may be filled before lane_put(). */
static inline void *lane_next_event(void)
{
	return thread.pos + RECORD_HEADER;
}

/* The counter is slow to read, and stores that are already on their way finish meanwhile. */
static inline uint64_t lane_stamp_after_stores(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return read_counter();
}

/* Begins a record, and gives the place for its event. */
static inline void *lane_put(void *record, uint64_t stamp, enum event_id id)
{
	uint64_t header = stamp << 8 | id;

	lane_prefetch((char *)record + LANE_PREFETCH);
	memcpy(record, &header, sizeof(header));
	return (char *)record + RECORD_HEADER;
}

/* Where an event of `size` bytes goes, or NULL if it must go by emit(). */
static inline void *lane_reserve(uint64_t stamp, enum event_id id, size_t size)
{
	return lane_has_room(RECORD_HEADER + size) ? lane_put(thread.pos, stamp, id) : NULL;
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
