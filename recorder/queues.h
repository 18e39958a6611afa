/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The QPs and CQs that a watch knows of, and the sends that each QP is owed. */
#ifndef RECORDER_QUEUES_H
#define RECORDER_QUEUES_H

#include "recorder/live.h"

struct owed_send {
	uint64_t wr_id;
	uint64_t time;
	uint64_t bytes;
	bool signaled;
};

struct watched_qp {
	uint32_t id;
	uint32_t qp_num;
	/* A ring that grows with the queue's depth, up to a bound. */
	struct owed_send *owed;
	uint32_t head, tail, mask;
	bool signal_all;
	/* The program itself has put it in the error state, disconnected it or destroyed it. */
	bool stopped;
	/* Its CQs know it by its number, which from then on is fixed. */
	bool claimed;
	bool failed;
	bool flush_unexplained;
	bool stalled;
	/* When a send last completed. */
	uint64_t progress;
	struct live_counts counts;
	/* From the object table. */
	uint32_t cq_ids[2];
	uint32_t cm_id;
	uint64_t stopped_at, started_at, destroyed_at;
	unsigned int seen;
};

struct watched_cq {
	uint32_t id;
	struct watched_qp *last_qp;
	/* Its QPs by number. */
	GHashTable *qps;
	struct live_counts counts;
	uint64_t pending_polls;
	uint64_t destroyed_at;
	unsigned int seen;
};

struct queues {
	const struct shm *shm;
	/* By id. */
	GHashTable *qps, *cqs;
	struct watched_qp *last_qp;
	struct watched_cq *last_cq;
	/* What belongs to no QP or CQ that is still known. */
	struct live_counts others;
	char comm[16];
	int32_t rank;
	/* How many times the object table has been read; and in vain, since the last review. */
	unsigned int readings;
	unsigned int fruitless_readings;
};

void queues_init(struct queues *queues, const struct shm *shm);
void queues_clear(struct queues *queues);
/* Reads the object table. With a `time`, forgets what was destroyed before it or is not there. */
void queues_refresh(struct queues *queues, uint64_t time);
/* After a loss, any completion may have been missed. */
void queues_forget_owed(struct queues *queues);

struct watched_qp *queues_find_qp(struct queues *queues, uint32_t id);
struct watched_cq *queues_find_cq(struct queues *queues, uint32_t id);
struct watched_qp *queues_search_cq(struct queues *queues, struct watched_cq *cq,
				    const struct ev_completion *wc);

/* These two never give NULL. */
static inline struct watched_qp *queues_qp(struct queues *queues, uint32_t id)
{
	return queues->last_qp && queues->last_qp->id == id ? queues->last_qp
							    : queues_find_qp(queues, id);
}

static inline struct watched_cq *queues_cq(struct queues *queues, uint32_t id)
{
	return queues->last_cq && queues->last_cq->id == id ? queues->last_cq
							    : queues_find_cq(queues, id);
}

static inline struct watched_qp *queues_qp_of(struct queues *queues, struct watched_cq *cq,
					      const struct ev_completion *wc)
{
	return cq->last_qp && cq->last_qp->qp_num == wc->qp_num ? cq->last_qp
								: queues_search_cq(queues, cq, wc);
}

static inline uint32_t qp_depth(const struct watched_qp *qp)
{
	return qp->tail - qp->head;
}

static inline struct owed_send *qp_owed(const struct watched_qp *qp, uint32_t position)
{
	return &qp->owed[position & qp->mask];
}

void qp_make_room(struct watched_qp *qp);

static inline void qp_push(struct watched_qp *qp, struct owed_send send)
{
	if (unlikely(!qp->owed || qp_depth(qp) > qp->mask))
		qp_make_room(qp);
	*qp_owed(qp, qp->tail++) = send;
}

static inline const struct owed_send *qp_oldest_signaled(const struct watched_qp *qp)
{
	for (uint32_t i = qp->head; i != qp->tail; i++)
		if (qp_owed(qp, i)->signaled)
			return qp_owed(qp, i);
	return NULL;
}

/* Ends the oldest signaled send of this wr_id and all before it, and gives it; or NULL. */
static inline const struct owed_send *qp_retire(struct watched_qp *qp, uint64_t wr_id,
						uint64_t time)
{
	for (uint32_t i = qp->head; i != qp->tail; i++) {
		if (qp_owed(qp, i)->wr_id == wr_id && qp_owed(qp, i)->signaled) {
			qp->head = i + 1;
			qp->progress = time;
			qp->stalled = qp->failed = false;
			return qp_owed(qp, i);
		}
	}
	return NULL;
}

/* A process's completions and errors are its CQs'; the rest are its QPs'. */
void add_qp_counts(struct live_counts *sum, const struct live_counts *qp);
void add_cq_counts(struct live_counts *sum, const struct live_counts *cq);

#endif
