/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What stats.c gathers and document.c writes out. */
#ifndef RDMATRACE_STATS_ROWS_H
#define RDMATRACE_STATS_ROWS_H

#include "rdmatrace/stats/histogram.h"
#include "rdmatrace/stats/stats.h"

/* Of each kind in the whole trace. Later objects share one row in their process. */
#define MAX_ROWS 8192
/* The last stands for all higher ones. */
#define OPCODES 17
#define CM_EVENTS 32
#define POLLERS 64

enum row_kind {
	ROW_QP,
	ROW_SRQ,
	ROW_CQ,
	ROW_SITE,
	ROW_CONNECTION,
	ROW_MAD,
	ROW_KINDS
};

/* The first member of each kind of row. */
struct row {
	/* The object's id, a call site's address, or a MAD class. */
	uint64_t key;
	/* How many it stands for, if it is the shared row; else 0. */
	uint64_t shared_by;
};

struct timing {
	uint64_t count, total, worst;
};

struct volume {
	uint64_t requests, bytes;
};

struct side {
	struct volume posted;
	uint64_t refused;
	uint64_t depth_sum;
	uint32_t peak_depth, capacity;
	/* Whether the latest post was counted, and so whether its refusal takes anything back. */
	bool last_was_counted;
};

/* A QP, or an SRQ or a WQ, which has only `recv`. */
struct queue_row {
	struct row row;
	uint32_t number;
	uint8_t type;
	bool is_wq;
	struct side send, recv;
	struct volume opcodes[OPCODES], received;
	uint64_t errors;
	/* The first send, and the last send or its completion. */
	uint64_t first, last;
	struct histogram sizes, latency;
	const struct process *peer;
	uint32_t peer_number;
	char peer_address[sizeof(((struct cm_path *)0)->dstaddr)];
};

struct cq_row {
	struct row row;
	uint32_t size;
	uint64_t completions, errors, empty_polls, full_polls, arms, events;
	struct histogram batches, wakeup, handling, interrupt;

	/* The batch in hand, of CQ `batch_cq`. */
	uint32_t batch_cq, batch_thread;
	/* When a classic poll returned it, and how many of its completions are still to come. */
	uint64_t polled;
	uint32_t awaited;
	/* When an extended poll gave its first completion. */
	uint64_t started;
};

/* The MRs registered at one place in the program. */
struct site_row {
	struct row row;
	uint64_t registered, failed, bytes, pinned, peak_pinned;
	struct timing registering, lifetime;
};

struct connection_row {
	struct row row;
	struct cm_path path;
	uint64_t steps[CM_STEPS];
	uint8_t failure;
	int32_t status;
	/* The longest that the program held each type of event, plus 1; 0 if it had none. */
	uint64_t held[CM_EVENTS];
};

struct mad_row {
	struct row row;
	uint64_t unanswered;
	struct histogram round_trips;
};

struct totals {
	uint64_t sends, receives, completions, bytes_sent, bytes_received, errors;
	uint64_t mr_registered, mr_deregistered;
};

struct proc_stats {
	const struct proc *proc;
	struct totals totals;
	GPtrArray *rows[ROW_KINDS];
	struct row *shared[ROW_KINDS];
	/* The rows of ROW_SITE and ROW_MAD, by key. */
	GHashTable *by_key[ROW_KINDS];
	struct timing calls[CALL_COUNT];
	uint64_t call_failures[CALL_COUNT];
	struct timing held[CM_EVENTS], until_next_fetch[CM_EVENTS], waited[CM_EVENTS];
	/* By thread, the CM event that it fetched last. */
	GHashTable *fetched;
};

struct stats {
	unsigned int slot;
	bool chosen;
	/* Of struct proc_stats, in order of their first counted event. */
	GPtrArray *procs;
	/* Of struct kernel_stats. */
	GPtrArray *kernels;
	unsigned int row_count[ROW_KINDS];
	uint64_t first, last;
	/* By a hash of the thread, the CQ that it polled last. */
	struct cq_row *polling[POLLERS];
};

static inline void timing_add(struct timing *timing, uint64_t ns)
{
	timing->count++;
	timing->total += ns;
	timing->worst = MAX(timing->worst, ns);
}

struct proc_stats *proc_stats_new(struct stats *stats, struct proc *proc);
void *row_new(struct stats *stats, struct proc *proc, enum row_kind kind, uint64_t key);
void row_clear(void *row, enum row_kind kind);
void *row_by_key(struct stats *stats, struct proc *proc, enum row_kind kind, uint64_t key);

static inline struct proc_stats *proc_stats(struct stats *stats, struct proc *proc)
{
	return proc->data[stats->slot] ?: proc_stats_new(stats, proc);
}

/* The row of a QP, an SRQ, a WQ, a CQ or a CM id. It is made on first use. */
static inline void *row_of(struct stats *stats, struct object *object, enum row_kind kind)
{
	if (G_UNLIKELY(!object->data[stats->slot]))
		object->data[stats->slot] = row_new(stats, object->owner, kind, object->id);
	return object->data[stats->slot];
}

static inline void stats_mark_time(struct stats *stats, uint64_t time)
{
	stats->first = stats->first ?: time;
	stats->last = time;
}

/* traffic.c: the data path. */
void traffic_posted(void *context, const struct request *request);
void traffic_request_ended(void *context, const struct request *request, enum request_end how,
			   uint64_t time, const struct completion *completion);
void traffic_completion(void *context, const struct completion *completion);
void traffic_event(struct stats *stats, const struct event *event, struct object *object);
/* Copies what the row shows of its object, before the model lets go of that. */
void traffic_describe(struct stats *stats, struct object *object);

/* control.c: everything else. */
void control_event(struct stats *stats, const struct event *event, struct proc *proc,
		   struct object *object);
void control_ended(struct stats *stats, struct object *object);
void control_mad(void *context, const struct mad_exchange *exchange);

/* kernel.c */
void kernel_counted(void *context, const struct event *event, struct twin *twin);
void kernel_interrupt_polled(void *context, struct cq *cq, uint64_t ns);
void kernel_cm_waited(void *context, struct cm_id *id, uint8_t event, uint64_t ns);
json_object *kernels_to_json(const struct stats *stats, const struct trace *trace);
void kernel_stats_free(void *data);

/* document.c */
void cq_counts_to_json(json_object *json, const struct cq_row *row);

#endif
