// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What happens between chunks. A process's rings share one pool, lowest chunk first, so a quiet
 * thread holds a single chunk, a busy one can fill the pool, and the memory that is touched follows
 * the recorder's backlog.
 */
#include "runtime/lane.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "runtime/shared.h"

#define MARK_SIZE (RECORD_HEADER + sizeof(struct shm_mark))
#define WAIT_NS 100000
#define WAITS_BETWEEN_CHECKS 1000

struct ring {
	struct shm_ring *shared;
	uint64_t dropped;
	uint32_t marks;
	/* Events have been written since the last mark. */
	bool marked_open;
	uint64_t marked_at;
	/* While the ring has no thread. */
	struct ring *next_free;
	struct shm_chunk *chunk;
	char *pos;
};

static struct ring rings[SHM_MAX_RINGS];
static struct ring *free_rings;
static uint32_t ring_count;
static uint32_t segments;
static pthread_key_t thread_exit;
static bool have_key;

static void leave_ring(void)
{
	thread.pos = thread.end = NULL;
	thread.chunk = NULL;
	thread.ring = NULL;
}

static void release_ring(void *unused)
{
	struct ring *ring = thread.ring;

	if (!ring)
		return;
	lane_fence();
	ring->chunk = thread.chunk;
	ring->pos = thread.pos;
	leave_ring();
	runtime_lock();
	ring->next_free = free_rings;
	free_rings = ring;
	runtime_unlock();
}

/* Each ring holds on to a chunk, so half the pool stays free of them: a waiter always gets one. */
static bool can_add_ring(void)
{
	return ring_count < SHM_MAX_RINGS &&
	       ring_count < runtime.run.segments * SHM_SEGMENT_CHUNKS / 2;
}

static bool take_ring(void)
{
	struct ring *ring = NULL;

	runtime_lock();
	have_key = have_key || !pthread_key_create(&thread_exit, release_ring);
	if (free_rings) {
		ring = free_rings;
		free_rings = ring->next_free;
	} else if (have_key && can_add_ring()) {
		ring = &rings[ring_count];
		*ring = (struct ring){.shared = &runtime.shm->rings[ring_count++]};
		STORE_RELEASE(runtime.shm->ring_count, ring_count);
	}
	runtime_unlock();
	if (!ring)
		return false;
	pthread_setspecific(thread_exit, ring);
	thread.ring = ring;
	thread.chunk = ring->chunk;
	thread.pos = thread.end = ring->pos;
	return true;
}

static uint32_t take_free_chunk(uint32_t usable_segments)
{
	for (uint32_t i = 0; i < usable_segments; i++) {
		uint64_t *word = &runtime.shm->free_chunks[i];
		uint64_t bits = READ_ONCE(*word);

		while (bits)
			if (__atomic_compare_exchange_n(word, &bits, bits & (bits - 1), true,
							__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
				return i * SHM_SEGMENT_CHUNKS + __builtin_ctzll(bits) + 1;
	}
	return 0;
}

/* True if the pool is now larger than `seen` segments, by this thread's doing or another's. */
static bool grow_pool(uint32_t seen)
{
	bool grown;

	if (seen == runtime.run.segments)
		return false;
	runtime_lock();
	/* A pool that has to grow is also how a recorder's death first shows. */
	if (segments == seen && (!seen || shared_recorder_alive()) && shared_use_segment(seen)) {
		WRITE_ONCE(runtime.shm->free_chunks[seen], UINT64_MAX);
		STORE_RELEASE(segments, seen + 1);
	}
	grown = segments != seen;
	runtime_unlock();
	return grown;
}

static bool wait_for_recorder(unsigned int waits)
{
	bool alive;
	int state;

	if (!(runtime.run.options & OPTION_LOSSLESS))
		return false;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	nanosleep(&(struct timespec){.tv_nsec = WAIT_NS}, NULL);
	alive = waits % WAITS_BETWEEN_CHECKS || shared_recorder_alive();
	pthread_setcancelstate(state, NULL);
	return alive && READ_ONCE(runtime.recorded);
}

static uint32_t take_chunk(void)
{
	for (unsigned int waits = 1;; waits++) {
		uint32_t seen = LOAD_ACQUIRE(segments), number = take_free_chunk(seen);

		if (number || !(grow_pool(seen) || wait_for_recorder(waits)))
			return number;
	}
}

/* For a thread that has filled a chunk, and so is likely to fill this one too. */
static void hurry(struct ring *ring, uint32_t number)
{
	struct shm_chunk *chunk = &runtime.shm->chunks[number - 1];

	WRITE_ONCE(ring->shared->cpu, sched_getcpu());
	/* Reading maps many pages a fault, and maps shared memory writable. */
	if (number > READ_ONCE(runtime.shm->chunks_touched)) {
		WRITE_ONCE(runtime.shm->chunks_touched, number);
		madvise(chunk, sizeof(*chunk), MADV_POPULATE_READ);
	}
	for (size_t at = 0; at < LANE_PREFETCH; at += 64)
		lane_prefetch((char *)chunk + at);
}

static bool next_chunk(struct ring *ring)
{
	uint32_t number = take_chunk();
	struct shm_chunk *chunk;

	if (!number)
		return false;
	chunk = &runtime.shm->chunks[number - 1];
	if (thread.chunk)
		hurry(ring, number);
	/* Pairs with its last writer's release, for a race detector that cannot see the recorder. */
	__atomic_exchange_n(&chunk->next, 0, __ATOMIC_ACQUIRE);
	chunk->used = 0;
	chunk->dropped = ring->dropped;
	STORE_RELEASE(*(thread.chunk ? &thread.chunk->next : &ring->shared->first), number);
	thread.chunk = chunk;
	thread.pos = chunk->records;
	return true;
}

/* The end of a chunk is kept for the mark that lane_fence() may have to write. */
static char *chunk_limit(void)
{
	return thread.chunk->records + sizeof(thread.chunk->records) - MARK_SIZE;
}

static uint64_t stamp(void)
{
	return runtime.run.counter ? read_counter() : monotonic_ns();
}

static void append(uint64_t header, const void *data, size_t size)
{
	memcpy(thread.pos, &header, RECORD_HEADER);
	memcpy(thread.pos + RECORD_HEADER, data, size);
	lane_commit(thread.pos + RECORD_HEADER, size);
}

static void write_mark(struct ring *ring, bool open)
{
	struct shm_mark mark = {monotonic_ns(), thread_id()};

	/* Even a coarse clock must leave a time between two marks for the events between them. */
	while (!open && mark.time - ring->marked_at < 2)
		mark.time = monotonic_ns();
	append(RECORD_MARK, &mark, sizeof(mark));
	ring->marked_at = mark.time;
	ring->marked_open = open;
	/* The recorder must be able to see the mark before LTTng reads its clock. */
	__atomic_store_n(&ring->shared->marks, ++ring->marks, __ATOMIC_SEQ_CST);
}

bool lane_write(enum event_id id, const void *data)
{
	size_t size = event_size(&event_descs[id], data);
	struct ring *ring;

	if (!thread.ring && !take_ring())
		return false;
	ring = thread.ring;
	/* After a drop even an event that would fit waits for a new chunk, to keep the gap in place. */
	if (!thread.chunk || thread.chunk->dropped != ring->dropped ||
	    thread.pos + MARK_SIZE + RECORD_HEADER + size > chunk_limit()) {
		thread.end = thread.pos;
		if (!next_chunk(ring)) {
			STORE_RELEASE(ring->shared->dropped, ++ring->dropped);
			return true;
		}
	}
	if (!ring->marked_open)
		write_mark(ring, true);
	append(stamp() << 8 | id, data, size);
	/* The inline path stamps from the counter, and does not ask which way an event should go. */
	thread.end = runtime.run.counter && !(runtime.run.options & OPTION_LTTNG_ONLY)
			     ? chunk_limit()
			     : thread.pos;
	return true;
}

void lane_fence(void)
{
	if (thread.ring && thread.ring->marked_open)
		write_mark(thread.ring, false);
	thread.end = thread.pos;
}

void lane_forget(void)
{
	leave_ring();
	free_rings = NULL;
	ring_count = segments = 0;
}
