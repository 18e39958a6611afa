// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/watch.h"

#include <inttypes.h>

#include "events/clock.h"
#include "events/trouble.h"
#include "recorder/queues.h"

/* The call that stops a QP is recorded when it returns, and another thread may poll a flush first. */
#define FLUSH_VERDICT_NS (20 * NS_PER_MS)

/* One that came before its post, because the poller's ring was drained before the poster's. */
struct early_completion {
	uint64_t time;
	struct ev_completion wc;
};

struct watch {
	struct queues queues;
	uint32_t pid;
	uint32_t proc;
	uint64_t lost;
	GArray *early;
	/* When the first flush that has no verdict yet was polled, or 0. */
	uint64_t unsure_since;
	trouble_fn *trouble;
	void *arg;
};

struct watch *watch_new(const struct shm *shm, uint32_t pid, uint32_t proc, trouble_fn *trouble,
			void *arg)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch =
		(struct watch){.pid = pid,
			       .proc = proc,
			       .trouble = trouble,
			       .arg = arg,
			       .early = g_array_new(false, false, sizeof(struct early_completion))};
	queues_init(&watch->queues, shm);
	return watch;
}

void watch_free(struct watch *watch)
{
	queues_clear(&watch->queues);
	g_array_unref(watch->early);
	g_free(watch);
}

G_GNUC_PRINTF(3, 4)
static void report(struct watch *watch, enum trouble kind, const char *format, ...)
{
	char what[256];
	int length = g_snprintf(what, sizeof(what), "pid %u ", watch->pid);
	va_list args;

	va_start(args, format);
	g_vsnprintf(what + length, sizeof(what) - length, format, args);
	va_end(args);
	watch->trouble(watch->arg, kind, what);
}

static const char *word(enum names_id table, unsigned int value)
{
	const char *name = name_of(table, value);

	return name ? name : "an unknown code";
}

static void send_posted(struct watch *watch, uint64_t time, const struct ev_post_send *post)
{
	struct watched_qp *qp = queues_qp(&watch->queues, post->qp_id);
	uint64_t bytes = sge_bytes(post->sge, post->num_sge);

	qp->counts.bytes_sent += bytes;
	qp_push(qp, (struct owed_send){post->wr_id, time, bytes,
				       qp->signal_all || (post->send_flags & IBV_SEND_SIGNALED)});
	qp->counts.sends++;
}

static void post_refused(struct watch *watch, const struct ev_post_refused *refusal)
{
	struct watched_qp *qp =
		g_hash_table_lookup(watch->queues.qps, GUINT_TO_POINTER(refusal->queue_id));
	struct live_counts *counts = qp ? &qp->counts : &watch->queues.others;

	if (refusal->queue == QUEUE_RECV) {
		counts->receives -= MIN(refusal->refused, counts->receives);
		return;
	}
	for (uint32_t i = 0; qp && i < refusal->refused && qp_depth(qp); i++) {
		counts->bytes_sent -= qp_owed(qp, --qp->tail)->bytes;
		counts->sends--;
	}
}

static void count_latency(struct live_counts *counts, uint64_t latency)
{
	counts->latency_count++;
	counts->latency_sum += latency;
	counts->latency_max = MAX(counts->latency_max, latency);
}

/* After an error nothing more is owed: the rest is flushed. */
static void completion_failed(struct watch *watch, uint64_t time, struct watched_qp *qp,
			      const struct ev_completion *wc)
{
	if (qp) {
		qp->counts.errors++;
		qp->head = qp->tail;
	}
	if (qp && qp->failed)
		return;
	if (wc->status != IBV_WC_WR_FLUSH_ERR)
		report(watch, TROUBLE_COMPLETION, "polled %s for wr_id %" PRIu64,
		       word(NAMES_wc_status, wc->status), wc->wr_id);
	else if (qp && !watch->unsure_since)
		watch->unsure_since = time;
	if (qp) {
		qp->failed = true;
		qp->flush_unexplained = wc->status == IBV_WC_WR_FLUSH_ERR;
	}
}

/* False if a send's completion fits no post that has been seen. */
static bool join(struct watch *watch, uint64_t time, struct watched_cq *cq,
		 const struct ev_completion *wc, bool last_chance)
{
	bool is_send = !wc->status && !(wc->opcode & IBV_WC_RECV);
	struct watched_qp *qp = queues_qp_of(&watch->queues, cq, wc);
	const struct owed_send *send = qp && is_send ? qp_retire(qp, wc->wr_id, time) : NULL;

	if (is_send && !send && !last_chance)
		return false;
	if (send)
		count_latency(&qp->counts, time - MIN(time, send->time));
	if (qp)
		qp->counts.completions++;
	if (wc->status)
		completion_failed(watch, time, qp, wc);
	return true;
}

static void completed(struct watch *watch, uint64_t time, const struct ev_completion *wc)
{
	struct watched_cq *cq = queues_cq(&watch->queues, wc->cq_id);

	cq->counts.completions++;
	cq->counts.errors += wc->status != 0;
	/* Once one waits, those after it must too, to stay in order. */
	if (watch->early->len || !join(watch, time, cq, wc, false))
		g_array_append_vals(watch->early, &(struct early_completion){time, *wc}, 1);
}

static void polled(struct watch *watch, uint32_t cq_id, uint64_t polls, uint64_t empty_polls)
{
	struct watched_cq *cq = queues_cq(&watch->queues, cq_id);

	cq->counts.polls += polls;
	cq->counts.empty_polls += empty_polls;
}

static void control_event(struct watch *watch, enum event_id id, const void *data)
{
	const struct ev_cm_event_handler *cm = data;
	const struct ev_async_event *async = data;

	if (id == EV_lost) {
		watch->lost += ((const struct ev_lost *)data)->count;
		queues_forget_owed(&watch->queues);
	} else if (id == EV_async_event && async_event_is_error(async->event)) {
		report(watch, TROUBLE_ASYNC, "got the async event %s",
		       word(NAMES_async_event, async->event));
	} else if (id == EV_cm_event_handler && cm_event_is_error(cm->event)) {
		report(watch, TROUBLE_CONNECTION, "got the CM event %s with status %d",
		       word(NAMES_cm_event, cm->event), cm->status);
	}
}

void watch_event(struct watch *watch, uint64_t time, enum event_id id, const void *data)
{
	const struct ev_cq_poll *poll = data;
	const struct ev_cq_idle *idle = data;
	const struct ev_cq_arm *arm = data;

	if (id == EV_post_send)
		send_posted(watch, time, data);
	else if (id == EV_completion)
		completed(watch, time, data);
	else if (id == EV_cq_poll)
		polled(watch, poll->cq_id, poll->rc > 0, poll->empty_polls + !poll->rc);
	else if (id == EV_post_recv)
		queues_qp(&watch->queues, ((const struct ev_post_recv *)data)->qp_id)
			->counts.receives++;
	else if (id == EV_post_srq_recv || id == EV_post_wq_recv)
		watch->queues.others.receives++;
	else if (id == EV_post_refused)
		post_refused(watch, data);
	else if (id == EV_cq_arm)
		polled(watch, arm->cq_id, 0, arm->empty_polls);
	else if (id == EV_cq_idle)
		polled(watch, idle->cq_id, 0, idle->empty_polls);
	else
		control_event(watch, id, data);
}

static void judge_flush(void *key, void *value, void *arg)
{
	struct watched_qp *qp = value;

	if (qp->flush_unexplained && !qp->stopped)
		report(arg, TROUBLE_COMPLETION, "polled a flush on QP %u, which it had not stopped",
		       qp->qp_num);
	qp->flush_unexplained = false;
}

void watch_settle(struct watch *watch, uint64_t time)
{
	for (unsigned int i = 0; i < watch->early->len; i++) {
		const struct early_completion *early =
			&g_array_index(watch->early, struct early_completion, i);

		join(watch, early->time, queues_cq(&watch->queues, early->wc.cq_id), &early->wc,
		     true);
	}
	g_array_set_size(watch->early, 0);
	if (watch->unsure_since && time > watch->unsure_since + FLUSH_VERDICT_NS) {
		watch->unsure_since = 0;
		queues_refresh(&watch->queues, 0);
		g_hash_table_foreach(watch->queues.qps, judge_flush, watch);
	}
}

bool watch_is_unsure(const struct watch *watch)
{
	return watch->unsure_since;
}

void watch_review(struct watch *watch, uint64_t time, uint64_t stall_ns)
{
	GHashTableIter iter;
	void *value;

	queues_refresh(&watch->queues, time - FLUSH_VERDICT_NS);
	g_hash_table_iter_init(&iter, watch->queues.qps);
	while (stall_ns && g_hash_table_iter_next(&iter, NULL, &value)) {
		struct watched_qp *qp = value;
		const struct owed_send *oldest = qp_oldest_signaled(qp);

		if (!oldest || qp->stopped || qp->stalled ||
		    time < MAX(oldest->time, qp->progress) + stall_ns)
			continue;
		qp->stalled = true;
		report(watch, TROUBLE_STALL,
		       "has had no completion for wr_id %" PRIu64 " on QP %u in %.1f s",
		       oldest->wr_id, qp->qp_num, (double)(time - oldest->time) / NS_PER_S);
	}
}

static void add_pending_polls(void *arg, uint64_t time, enum event_id id, const void *data)
{
	const struct ev_cq_idle *idle = data;

	queues_cq(arg, idle->cq_id)->pending_polls = idle->empty_polls;
}

void watch_rows(struct watch *watch, GByteArray *rows)
{
	struct queues *queues = &watch->queues;
	struct live_row process = {LIVE_PROCESS, watch->pid, watch->proc}, row;
	unsigned int start = rows->len;
	GHashTableIter iter;
	void *id, *value;

	queues_refresh(queues, 0);
	shm_idle_queues(queues->shm, 0, add_pending_polls, queues);
	memcpy(process.comm, queues->comm, sizeof(process.comm));
	process.rank = queues->rank;
	row = process;
	process.counts = queues->others;
	process.counts.lost = watch->lost;
	g_byte_array_set_size(rows, start + sizeof(process));

	g_hash_table_iter_init(&iter, queues->qps);
	while (g_hash_table_iter_next(&iter, &id, &value)) {
		const struct watched_qp *qp = value;

		row.kind = LIVE_QP;
		row.id = qp->id;
		row.qp_num = qp->qp_num;
		row.counts = qp->counts;
		row.counts.depth = qp_depth(qp);
		add_qp_counts(&process.counts, &row.counts);
		g_byte_array_append(rows, (const void *)&row, sizeof(row));
	}
	g_hash_table_iter_init(&iter, queues->cqs);
	while (g_hash_table_iter_next(&iter, &id, &value)) {
		struct watched_cq *cq = value;

		row.kind = LIVE_CQ;
		row.id = cq->id;
		row.qp_num = 0;
		row.counts = cq->counts;
		row.counts.empty_polls += cq->pending_polls;
		cq->pending_polls = 0;
		add_cq_counts(&process.counts, &row.counts);
		g_byte_array_append(rows, (const void *)&row, sizeof(row));
	}
	memcpy(rows->data + start, &process, sizeof(process));
}
