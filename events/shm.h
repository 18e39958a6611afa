/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The memory that a traced process shares with its recorder: one sparse, sealed memfd, which the
 * process makes and hands over a socket. It has no name, so nobody else can open it and nothing is
 * left behind; the recorder's mapping keeps it alive after the process has died.
 *
 * The program may scribble on any of it. The recorder checks all that it reads, and the process
 * keeps its own pointers and lists in private memory.
 */
#ifndef EVENTS_SHM_H
#define EVENTS_SHM_H

#include <sys/socket.h>
#include <sys/un.h>

#include "events/events.h"

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(x) __atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define STORE_RELEASE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELEASE)
#define ADD_ONCE(x, value) __atomic_fetch_add(&(x), value, __ATOMIC_RELAXED)

#define SHM_CHUNK_SIZE ((size_t)64 << 10)
/* The pool of chunks grows by a segment at a time, and a word of free_chunks covers one. */
#define SHM_SEGMENT_CHUNKS 64
#define SHM_SEGMENT_SIZE (SHM_SEGMENT_CHUNKS * SHM_CHUNK_SIZE)
#define SHM_MAX_SEGMENTS 1024
#define SHM_MAX_RINGS 2048
#define SHM_SLOTS (1U << 20)

/* The LTTng probes, from the preloaded library's folder. */
#define PROBES_LIBRARY "rdmatrace/librdmatrace-lttng.so"

/* What a recorder tells the processes under it, in the environment. */
#define RUN_VARIABLE "RDMATRACE_RUN"

struct run {
	/* Names the recorder's socket and its LTTng session, whose filter tests it. */
	uint64_t token;
	/* Any user can connect to the socket; only the run's processes know this. */
	uint64_t secret;
	uint32_t uid;
	uint32_t options;
	uint32_t classes;
	uint32_t segments;
	/* Stamps come from read_counter(), not from monotonic_ns(). */
	uint32_t counter;
};

void run_format(const struct run *run, char *text, size_t size);
bool run_parse(struct run *run, const char *text);
socklen_t run_address(uint64_t token, struct sockaddr_un *address);

/* The one message of a process to its recorder. The memfd comes with it. */
struct shm_hello {
	uint64_t secret;
	uint32_t layout;
	uint32_t pid;
	uint32_t proc;
};

/* Differs between builds whose events or shared memory differ. */
uint32_t shm_layout(void);

/*
 * A ring is a chain of chunks with one writer. A chunk holds records: a word with the event's id
 * in the low byte and the stamp above it, then the event's struct. Chunks are numbered from 1.
 */
struct shm_chunk {
	/* Bytes of `records` that are published. Final once `next` is set. */
	uint32_t used;
	uint32_t next;
	/* The ring's count when it took this chunk; events are only dropped between chunks. */
	uint64_t dropped;
	char records[SHM_CHUNK_SIZE - 16];
};

#define RECORD_HEADER sizeof(uint64_t)
#define RECORD_MARK 255
_Static_assert(EVENT_COUNT < RECORD_MARK, "an event's id is one byte");

/*
 * A reading of LTTng's clock, written on either side of the thread's LTTng events. Records before
 * it are placed before that time and records after it later, so that the order of a thread's events
 * does not depend on how well the counter tracks the clock.
 */
struct shm_mark {
	uint64_t time;
	uint32_t thread;
} PACKED;

struct shm_ring {
	uint32_t first;
	/* How many marks are published: the recorder looks ahead only when there is one. */
	uint32_t marks;
	uint64_t dropped;
	/* Where its thread was when it last filled a chunk. */
	uint32_t cpu;
};

enum slot_use {
	SLOT_FREE,
	SLOT_EVENT,
	SLOT_POLLS
};

/* A CQ's empty polls that no event has carried yet. Only `owner` writes `own`. */
struct shm_polls {
	uint64_t own;
	uint64_t owner;
	uint64_t others;
	uint32_t cq_id;
};

/*
 * The object table: a copy of each event that describes a live or lately destroyed object. A long
 * event runs on over the slots after its own.
 */
struct shm_slot {
	/* Odd while the slot is being written. */
	uint32_t version;
	uint8_t use;
	uint8_t id;
	uint16_t size;
	uint64_t time;
	union {
		char event[240];
		struct shm_polls polls;
	};
};

static inline uint32_t slots_for(size_t size)
{
	return (offsetof(struct shm_slot, event) + size - 1) / sizeof(struct shm_slot) + 1;
}

enum shm_order {
	SHM_AS_CONFIGURED,
	/* Send every event through the rings. */
	SHM_DIVERT,
	SHM_CLOSED,
};

struct shm {
	/* The recorder writes this and sets bits in free_chunks; the process writes the rest. */
	uint32_t order;
	uint32_t ring_count;
	uint32_t slot_count;
	/* Events that the object table had no room for. */
	uint32_t unkept;
	/* Events that had neither a ring nor LTTng to go to. */
	uint64_t unrecorded;
	/* The highest chunk that a busy thread has taken. */
	uint32_t chunks_touched;
	/* The process has called exit(), or returned from main(), with this status. */
	uint8_t exited;
	uint8_t exit_status;
	_Alignas(64) uint64_t lttng_events;
	_Alignas(64) uint64_t free_chunks[SHM_MAX_SEGMENTS];
	struct shm_ring rings[SHM_MAX_RINGS];
	char padding[SHM_CHUNK_SIZE - 128 - sizeof(uint64_t[SHM_MAX_SEGMENTS]) -
		     sizeof(struct shm_ring[SHM_MAX_RINGS])];
	/* Slot 0 is not used. */
	struct shm_slot slots[SHM_SLOTS];
	struct shm_chunk chunks[];
};

_Static_assert(offsetof(struct shm, slots) == SHM_CHUNK_SIZE, "each part begins on a page");

/* The spare chunk at the end lets a reader copy a fixed size from any record. */
static inline size_t shm_size(uint32_t segments)
{
	return sizeof(struct shm) + segments * SHM_SEGMENT_SIZE + SHM_CHUNK_SIZE;
}

typedef void shm_event_fn(void *arg, uint64_t time, enum event_id id, const void *data);

/*
 * Gives the kept events from before `until`, oldest first, between a state_begin and a state_end;
 * nothing if there are none. The process may be changing the table meanwhile.
 */
void shm_replay(const struct shm *shm, uint64_t until, shm_event_fn *fn, void *arg);
/* Gives the kept events that are `wanted`, in no order. */
void shm_visit(const struct shm *shm, bool (*wanted)(enum event_id id), shm_event_fn *fn,
	       void *arg);
/* Gives a cq_idle, at `time`, for each CQ with empty polls that no event has carried. */
void shm_idle_queues(const struct shm *shm, uint64_t time, shm_event_fn *fn, void *arg);

/* The rank that a job launcher gave this process, or -1. */
int launcher_rank(void);

#endif
