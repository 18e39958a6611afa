/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The timeline's tracks. Each is declared when something is first drawn on it. */
#ifndef RDMATRACE_TIMELINE_TRACKS_H
#define RDMATRACE_TIMELINE_TRACKS_H

#include "model/model.h"
#include "rdmatrace/timeline/perfetto.h"

#define RECENT_CPUS 64

struct timeline {
	struct perfetto perfetto;
	struct model *model;
	const struct trace *trace;
	unsigned int slot;
	bool chosen;
	/* The last time at which something was chosen. */
	uint64_t last_chosen;
	uint64_t recorder_track;
	/* Of struct proc_tracks. */
	GPtrArray *procs;
	/* The pids and thread ids given out: Perfetto has one series of them for all hosts. */
	GHashTable *ids;
	/* By host index and CPU. */
	GHashTable *kernel_tracks;
	/* The last that was used, by the CPU's number. */
	struct cpu_track *recent_cpus[RECENT_CPUS];
	GString *scratch;
};

/* How many of a thread's finished calls are kept, in case a later one turns out to enclose them. */
#define RECENT_CALLS 16

struct thread_track {
	uint64_t track;
	/* Since when it has been in ibv_get_cq_event. */
	uint64_t waiting;
	struct {
		uint64_t start, end;
	} recent[RECENT_CALLS];
	unsigned int recent_count;
};

struct proc_tracks {
	uint64_t track, pinned_track, pinned;
	int32_t pid;
	GHashTable *threads;
};

/* Requests overlap without nesting, so a queue has as many tracks as it has had them in flight. */
struct lane {
	GList link;
	uint64_t track, free_from;
};

struct queue_tracks {
	/* Of struct lane, the longest free first. */
	GQueue lanes;
	uint64_t depth_track;
	/* The serial numbers from the first to the last post that was chosen. */
	uint64_t chosen_from, chosen_to;
};

struct object_tracks {
	uint64_t track, counter;
	/* Indexed by is_send. */
	struct queue_tracks queues[2];
};

static inline bool has_own_track(const struct object *object)
{
	return object && (object->kind == OBJECT_QP || object->kind == OBJECT_CQ ||
			  object->kind == OBJECT_CM_ID || object->kind == OBJECT_SRQ ||
			  object->kind == OBJECT_WQ);
}

struct proc_tracks *proc_tracks(struct timeline *timeline, struct proc *proc);
struct thread_track *thread_track(struct timeline *timeline, struct proc *proc, uint32_t thread);
struct object_tracks *object_tracks(struct timeline *timeline, struct object *object);
/* Each of these returns a track. */
uint64_t object_track(struct timeline *timeline, struct object *object);
uint64_t object_counter(struct timeline *timeline, struct object *object, const char *what);
/* One that nothing is on from `start` to `end`. Call it in order of `end`. */
uint64_t queue_lane(struct timeline *timeline, const struct queue *queue, uint64_t start,
		    uint64_t end);

void proc_tracks_free(void *tracks);
void object_tracks_free(struct object_tracks *tracks);

/* kernel.c */
void draw_kernel_event(void *context, const struct event *event, struct twin *twin);

#endif
