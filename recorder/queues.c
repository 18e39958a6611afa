// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/queues.h"

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

/* Deeper than any device's queue. With completions unrecorded, the oldest are dropped here. */
#define MAX_OWED (1U << 16)
#define MAX_FRUITLESS 16

#define ID(id) GUINT_TO_POINTER(id)

/* One reading of the object table. Its events come in no order. */
struct reading {
	struct queues *queues;
	/* The CM ids that have been disconnected, by either end. */
	GHashTable *disconnected;
};

static void free_qp(void *data)
{
	g_free(((struct watched_qp *)data)->owed);
	g_free(data);
}

static void free_cq(void *data)
{
	g_hash_table_unref(((struct watched_cq *)data)->qps);
	g_free(data);
}

void queues_init(struct queues *queues, const struct shm *shm)
{
	*queues = (struct queues){shm, g_hash_table_new_full(NULL, NULL, NULL, free_qp),
				  g_hash_table_new_full(NULL, NULL, NULL, free_cq), .rank = -1};
}

void queues_clear(struct queues *queues)
{
	g_hash_table_unref(queues->qps);
	g_hash_table_unref(queues->cqs);
}

static struct watched_qp *get_qp(struct queues *queues, uint32_t id)
{
	struct watched_qp *qp = g_hash_table_lookup(queues->qps, ID(id));

	if (!qp) {
		qp = g_new0(struct watched_qp, 1);
		qp->id = id;
		g_hash_table_insert(queues->qps, ID(id), qp);
	}
	qp->seen = queues->readings;
	return qp;
}

static struct watched_cq *get_cq(struct queues *queues, uint32_t id)
{
	struct watched_cq *cq = g_hash_table_lookup(queues->cqs, ID(id));

	if (!cq) {
		cq = g_new0(struct watched_cq, 1);
		cq->id = id;
		cq->qps = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(queues->cqs, ID(id), cq);
	}
	cq->seen = queues->readings;
	return cq;
}

/* Within an allowance, so that ids which the table lacks cannot keep us reading it. */
static void learn_of(struct queues *queues, GHashTable *table, uint32_t id)
{
	if (g_hash_table_contains(table, ID(id)) || queues->fruitless_readings > MAX_FRUITLESS)
		return;
	queues_refresh(queues, 0);
	queues->fruitless_readings += !g_hash_table_contains(table, ID(id));
}

/* A number that a destroyed QP had may be another's by now, so the one that posts claims it. */
static void claim_number(struct queues *queues, struct watched_qp *qp)
{
	for (size_t i = 0; i < G_N_ELEMENTS(qp->cq_ids); i++) {
		struct watched_cq *cq = qp->cq_ids[i] ? get_cq(queues, qp->cq_ids[i]) : NULL;

		if (cq) {
			g_hash_table_insert(cq->qps, ID(qp->qp_num), qp);
			cq->last_qp = NULL;
		}
	}
	qp->claimed = qp->cq_ids[0] || qp->cq_ids[1];
}

struct watched_qp *queues_find_qp(struct queues *queues, uint32_t id)
{
	struct watched_qp *qp = g_hash_table_lookup(queues->qps, ID(id));

	if (!qp) {
		learn_of(queues, queues->qps, id);
		qp = get_qp(queues, id);
	}
	if (!qp->claimed)
		claim_number(queues, qp);
	return queues->last_qp = qp;
}

struct watched_cq *queues_find_cq(struct queues *queues, uint32_t id)
{
	learn_of(queues, queues->cqs, id);
	return queues->last_cq = get_cq(queues, id);
}

static bool is_owed_first(const struct watched_qp *qp, uint64_t wr_id)
{
	const struct owed_send *send = qp ? qp_oldest_signaled(qp) : NULL;

	return send && send->wr_id == wr_id;
}

static gboolean fits_completion(void *number, void *qp, void *wc)
{
	return is_owed_first(qp, ((const struct ev_completion *)wc)->wr_id);
}

/* An extended CQ gives the QP's number only if asked. A send is then known by its wr_id. */
struct watched_qp *queues_search_cq(struct queues *queues, struct watched_cq *cq,
				    const struct ev_completion *wc)
{
	if (wc->qp_num != EVENT_UNKNOWN)
		cq->last_qp = g_hash_table_lookup(cq->qps, ID(wc->qp_num));
	else if (wc->opcode & IBV_WC_RECV)
		return NULL;
	else if (!is_owed_first(cq->last_qp, wc->wr_id))
		cq->last_qp = g_hash_table_find(cq->qps, fits_completion, (void *)wc);
	return cq->last_qp;
}

void qp_make_room(struct watched_qp *qp)
{
	uint32_t size = qp->owed ? 2 * (qp->mask + 1) : 4;
	struct owed_send *owed;

	if (size > MAX_OWED) {
		qp->head++;
		return;
	}
	owed = g_new(struct owed_send, size);
	for (uint32_t i = qp->head; qp->owed && i != qp->tail; i++)
		owed[i & (size - 1)] = *qp_owed(qp, i);
	g_free(qp->owed);
	qp->owed = owed;
	qp->mask = size - 1;
}

static void forget_owed(void *id, void *data, void *unused)
{
	struct watched_qp *qp = data;

	qp->head = qp->tail;
}

void queues_forget_owed(struct queues *queues)
{
	g_hash_table_foreach(queues->qps, forget_owed, NULL);
}

static void read_process(struct queues *queues, const struct ev_process_start *start)
{
	memcpy(queues->comm, start->comm, sizeof(queues->comm));
	queues->rank = start->rank;
}

static void read_qp(struct queues *queues, const struct ev_qp_create *create)
{
	struct watched_qp *qp = get_qp(queues, create->qp_id);

	if (qp->claimed)
		return;
	qp->qp_num = create->qp_num;
	qp->signal_all = create->sq_sig_all;
	qp->cq_ids[0] = create->send_cq_id;
	qp->cq_ids[1] = create->recv_cq_id;
	/* It receives through an SRQ, and may never post. */
	if (create->srq_id)
		claim_number(queues, qp);
}

static void read_transition(struct queues *queues, uint64_t time, const struct ev_qp_modify *modify)
{
	struct watched_qp *qp = get_qp(queues, modify->qp_id);

	if (modify->qp_state != IBV_QPS_ERR && modify->qp_state != IBV_QPS_RESET)
		qp->started_at = MAX(qp->started_at, time);
	else
		qp->stopped_at = MAX(qp->stopped_at, time);
	/* A reset discards what was posted, with no completion. */
	while (modify->qp_state == IBV_QPS_RESET && qp_depth(qp) &&
	       qp_owed(qp, qp->head)->time < time)
		qp->head++;
}

static void read_event(void *arg, uint64_t time, enum event_id id, const void *data)
{
	const struct ev_cm_event_handler *cm = data;
	const struct ev_cm_qp_create *cm_qp = data;
	struct reading *reading = arg;
	struct queues *queues = reading->queues;
	uint32_t object_id;

	memcpy(&object_id, data, sizeof(object_id));
	if (id == EV_process_start)
		read_process(queues, data);
	else if (id == EV_qp_create)
		read_qp(queues, data);
	else if (id == EV_qp_modify)
		read_transition(queues, time, data);
	else if (id == EV_qp_destroy)
		get_qp(queues, object_id)->destroyed_at = time;
	else if (id == EV_cq_alloc)
		get_cq(queues, object_id);
	else if (id == EV_cq_free)
		get_cq(queues, object_id)->destroyed_at = time;
	else if (id == EV_cm_qp_create)
		get_qp(queues, cm_qp->qp_id)->cm_id = object_id;
	else if (id == EV_cm_disconnect ||
		 (id == EV_cm_event_handler && cm->event == RDMA_CM_EVENT_DISCONNECTED))
		g_hash_table_add(reading->disconnected, ID(object_id));
}

static bool is_wanted(enum event_id id)
{
	return id == EV_process_start || id == EV_qp_create || id == EV_qp_modify ||
	       id == EV_qp_destroy || id == EV_cq_alloc || id == EV_cq_free ||
	       id == EV_cm_qp_create || id == EV_cm_disconnect || id == EV_cm_event_handler;
}

void add_qp_counts(struct live_counts *sum, const struct live_counts *qp)
{
	sum->sends += qp->sends;
	sum->receives += qp->receives;
	sum->bytes_sent += qp->bytes_sent;
	sum->latency_count += qp->latency_count;
	sum->latency_sum += qp->latency_sum;
	sum->latency_max = MAX(sum->latency_max, qp->latency_max);
	sum->depth += qp->depth;
}

void add_cq_counts(struct live_counts *sum, const struct live_counts *cq)
{
	sum->completions += cq->completions;
	sum->errors += cq->errors;
	sum->polls += cq->polls;
	sum->empty_polls += cq->empty_polls;
}

static bool is_gone(const struct queues *queues, unsigned int seen, uint64_t destroyed_at,
		    uint64_t time)
{
	return time && (seen != queues->readings || (destroyed_at && destroyed_at < time));
}

static void forget_qp(struct queues *queues, const struct watched_qp *qp)
{
	add_qp_counts(&queues->others, &qp->counts);
	queues->last_qp = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(qp->cq_ids); i++) {
		struct watched_cq *cq = g_hash_table_lookup(queues->cqs, ID(qp->cq_ids[i]));

		if (cq && g_hash_table_lookup(cq->qps, ID(qp->qp_num)) == qp)
			g_hash_table_remove(cq->qps, ID(qp->qp_num));
		if (cq)
			cq->last_qp = NULL;
	}
}

void queues_refresh(struct queues *queues, uint64_t time)
{
	g_autoptr(GHashTable) disconnected = g_hash_table_new(NULL, NULL);
	GHashTableIter iter;
	void *value;

	queues->readings++;
	if (time)
		queues->fruitless_readings = 0;
	shm_visit(queues->shm, is_wanted, read_event, &(struct reading){queues, disconnected});
	g_hash_table_iter_init(&iter, queues->qps);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct watched_qp *qp = value;

		qp->stopped = qp->stopped_at > qp->started_at || qp->destroyed_at ||
			      g_hash_table_contains(disconnected, ID(qp->cm_id));
		if (is_gone(queues, qp->seen, qp->destroyed_at, time)) {
			forget_qp(queues, qp);
			g_hash_table_iter_remove(&iter);
		}
	}
	g_hash_table_iter_init(&iter, queues->cqs);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct watched_cq *cq = value;

		if (is_gone(queues, cq->seen, cq->destroyed_at, time)) {
			add_cq_counts(&queues->others, &cq->counts);
			queues->last_cq = NULL;
			g_hash_table_iter_remove(&iter);
		}
	}
}
