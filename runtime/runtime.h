/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The state of the process and of each thread. Nothing is set up until the first RDMA call. */
#ifndef RUNTIME_RUNTIME_H
#define RUNTIME_RUNTIME_H

#include "events/clock.h"
#include "events/shm.h"

#pragma GCC visibility push(hidden)

struct runtime {
	/* The data path has more to do than test tracepoints: there is a recorder, or a start due. */
	int busy;
	bool started;
	/* A recorder holds `shm` and has not gone. */
	bool recorded;
	/* Without a recorder: token 0, every class. */
	struct run run;
	/* Private memory if there is no recorder; NULL if even that could not be had. */
	struct shm *shm;
	uint32_t pid;
	uint32_t proc;
};

struct thread {
	/* The room left in the ring's chunk. Closed (end == pos) when an event must go by emit(). */
	char *pos;
	char *end;
	struct shm_chunk *chunk;
	struct ring *ring;
	/* What the extended API was last used on. */
	struct object *recent_qp;
	struct object *recent_cq;
	uint32_t tid;
	uint32_t lock_depth;
	bool starting;
	bool forking;
	bool listing_modules;
	/* The thread is inside librdmacm's own probe for AF_IB, which is not the program's. */
	bool cm_muted;
	/* This tells an outer wrapper whether an inner one has run. */
	uint32_t cm_events_seen;
	/* The arguments of the rdma_create_ep and rdma_destroy_ep that the thread is inside. */
	const void *cm_endpoint;
	const void *cm_destroying;
	/* The kind of object that the thread is inside a creation of. */
	const void *creating;
	/* The librdmacm call that the thread is inside. See struct call. */
	const void *outer_call;
	uint64_t outer_caller;
	uint16_t outer_id;
};

extern struct runtime runtime;
extern __thread struct thread thread __attribute__((tls_model("initial-exec")));

/* These, like everything in runtime/ that a wrapper calls before the real function, keep errno. */
void runtime_start_slow(void);

static inline void runtime_start(void)
{
	if (unlikely(!LOAD_ACQUIRE(runtime.started)))
		runtime_start_slow();
}

static inline bool runtime_records(unsigned int class)
{
	return runtime.run.classes & class;
}

/*
 * The one lock, for the control path. It nests, holds off cancellation, is held across fork, and
 * comes before any of LTTng's.
 */
void runtime_lock(void);
void runtime_unlock(void);

uint32_t thread_id(void);

#pragma GCC visibility pop

#endif
