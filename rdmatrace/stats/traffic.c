// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Requests, completions and polls. */
#include <infiniband/verbs.h>

#include "rdmatrace/stats/rows.h"

static inline struct queue_row *queue_row(struct stats *stats, struct object *object)
{
	return row_of(stats, object, object->kind == OBJECT_QP ? ROW_QP : ROW_SRQ);
}

static inline struct side *side_of(struct queue_row *row, const struct queue *queue)
{
	return queue->is_send ? &row->send : &row->recv;
}

/* `sign` is 1, or -1 to take the request back. */
static inline void count_request(struct stats *stats, struct queue_row *row,
				 const struct request *request, int sign)
{
	struct totals *totals = &proc_stats(stats, request->poster)->totals;
	struct side *side = side_of(row, request->queue);
	struct volume *opcode = &row->opcodes[MIN(request->opcode, OPCODES - 1)];
	uint64_t bytes = sign * request->bytes;

	side->posted.requests += sign;
	side->posted.bytes += bytes;
	side->depth_sum += sign * (int64_t)(request->queue->depth + (sign < 0));
	if (!request->queue->is_send) {
		totals->receives += sign;
		return;
	}
	totals->sends += sign;
	totals->bytes_sent += bytes;
	opcode->requests += sign;
	opcode->bytes += bytes;
}

void traffic_posted(void *context, const struct request *request)
{
	const struct queue *queue = request->queue;
	struct stats *stats = context;
	struct queue_row *row = queue->object->data[stats->slot];
	struct side *side;

	if (!stats->chosen) {
		if (row)
			side_of(row, queue)->last_was_counted = false;
		return;
	}
	row = queue_row(stats, queue->object);
	side = side_of(row, queue);
	side->last_was_counted = true;
	side->peak_depth = MAX(side->peak_depth, queue->depth);
	count_request(stats, row, request, 1);
	stats_mark_time(stats, request->posted);
	if (queue->is_send) {
		histogram_add(&row->sizes, request->bytes);
		row->first = row->first ?: request->posted;
		row->last = request->posted;
	}
}

void traffic_request_ended(void *context, const struct request *request, enum request_end how,
			   uint64_t time, const struct completion *completion)
{
	const struct queue *queue = request->queue;
	struct stats *stats = context;
	struct queue_row *row;

	if (how != REQUEST_REFUSED)
		return;
	if (stats->chosen)
		side_of(queue_row(stats, queue->object), queue)->refused++;
	row = queue->object->data[stats->slot];
	if (!row || !side_of(row, queue)->last_was_counted || !side_of(row, queue)->posted.requests)
		return;
	count_request(stats, row, request, -1);
	if (queue->is_send)
		histogram_remove(&row->sizes, request->bytes);
}

static inline void enter_batch(struct cq_row *row, uint32_t cq_id, uint32_t thread)
{
	if (row->batch_cq == cq_id && row->batch_thread == thread)
		return;
	row->batch_cq = cq_id;
	row->batch_thread = thread;
	row->polled = row->started = row->awaited = 0;
}

void traffic_completion(void *context, const struct completion *completion)
{
	const struct request *request = completion->request;
	const struct ev_completion *wc = completion->wc;
	bool is_receive = !wc->status && wc->opcode & IBV_WC_RECV;
	uint32_t bytes = is_receive && wc->byte_len != EVENT_UNKNOWN ? wc->byte_len : 0;
	struct stats *stats = context;
	struct queue_row *row;
	struct totals *totals;
	struct cq_row *cq;

	if (!stats->chosen)
		return;
	stats_mark_time(stats, completion->time);
	totals = &proc_stats(stats, request ? request->poster : completion->cq->object.owner)
			  ->totals;
	totals->completions++;
	totals->errors += !!wc->status;
	totals->bytes_received += bytes;
	cq = row_of(stats, &completion->cq->object, ROW_CQ);
	cq->completions++;
	cq->errors += !!wc->status;
	if (cq->awaited)
		cq->awaited--;
	else
		cq->started = cq->started ?: completion->time;

	if (!completion->qp && !request)
		return;
	row = queue_row(stats, completion->qp ? &completion->qp->object : request->queue->object);
	row->errors += !!wc->status;
	row->received.requests += is_receive;
	row->received.bytes += bytes;
	if (request && request->queue->is_send && !wc->status) {
		histogram_add(&row->latency, completion->time - request->posted);
		row->last = completion->time;
	}
}

/* An empty poll has no time, so a batch that one follows cannot be timed. */
static void end_classic_batch(struct cq_row *row, uint64_t empty_polls, uint64_t time)
{
	if (row->polled && !empty_polls)
		histogram_add(&row->handling, time - row->polled);
	row->polled = 0;
	row->empty_polls += empty_polls;
}

static void count_poll(struct cq_row *row, const struct event *event)
{
	const struct ev_cq_poll *poll = event->data;
	uint64_t started = row->started;

	enter_batch(row, poll->cq_id, event->thread);
	end_classic_batch(row, poll->empty_polls, started ?: event->time);
	row->started = 0;
	row->empty_polls += !poll->rc;
	if (poll->rc <= 0)
		return;
	histogram_add(&row->batches, poll->rc);
	row->full_polls += poll->rc == poll->requested;
	if (started) {
		histogram_add(&row->handling, event->time - started);
	} else {
		row->polled = event->time;
		row->awaited += poll->rc;
	}
}

static void count_cq_event(struct cq_row *row, const struct event *event)
{
	switch (event->id) {
	case EV_cq_poll:
		count_poll(row, event);
		break;
	case EV_cq_arm:
		enter_batch(row, EVENT_DATA(event, cq_arm)->cq_id, event->thread);
		end_classic_batch(row, EVENT_DATA(event, cq_arm)->empty_polls, event->time);
		row->arms++;
		break;
	case EV_cq_idle:
		row->empty_polls += EVENT_DATA(event, cq_idle)->empty_polls;
		row->polled = 0;
		break;
	case EV_cq_schedule:
		/* The time since the last poll was spent asleep. */
		row->polled = 0;
		row->events++;
		break;
	case EV_cq_process:
		histogram_add(&row->wakeup, EVENT_DATA(event, cq_process)->latency_ns);
		break;
	default:
		break;
	}
}

void traffic_event(struct stats *stats, const struct event *event, struct object *object)
{
	struct cq_row **polling = &stats->polling[event->thread % POLLERS];
	struct queue_row *row = object->data[stats->slot];

	if (object->kind == OBJECT_CQ && stats->chosen) {
		*polling = row_of(stats, object, ROW_CQ);
		count_cq_event(*polling, event);
	} else if (event->id == EV_cq_wait && stats->chosen) {
		if (*polling && (*polling)->batch_thread == event->thread)
			end_classic_batch(*polling, 0, event->time);
	} else if (event->id == EV_post_refused && row && object->kind != OBJECT_CQ) {
		const struct queue *queue =
			object_queue(object, EVENT_DATA(event, post_refused)->queue == QUEUE_SEND);

		/* The model has taken the refused requests out of its own peak. */
		if (queue && !row->row.shared_by)
			side_of(row, queue)->peak_depth =
				MIN(side_of(row, queue)->peak_depth, queue->peak_depth);
	}
}

static void describe_peer(struct queue_row *row, const struct qp *qp)
{
	const struct ah_path *path = &qp->attr.ah;

	if (qp->peer) {
		row->peer = qp->peer->object.owner->process;
		row->peer_number = qp->peer->qp_num;
	} else if (qp->attr.attr_mask & IBV_QP_DEST_QPN) {
		row->peer = NULL;
		row->peer_number = qp->attr.dest_qp_num;
	}
	if (qp->cm_id && *qp->cm_id->path.dstaddr)
		g_strlcpy(row->peer_address, qp->cm_id->path.dstaddr, sizeof(row->peer_address));
	else if (path->is_global)
		g_strlcpy(row->peer_address, path->dgid, sizeof(row->peer_address));
	else if (path->dlid)
		g_snprintf(row->peer_address, sizeof(row->peer_address), "LID %u", path->dlid);
}

void traffic_describe(struct stats *stats, struct object *object)
{
	struct queue_row *row = object->data[stats->slot];

	if (!row)
		return;
	if (object->kind == OBJECT_CQ) {
		((struct cq_row *)row)->size = OBJECT_AS(cq, object)->cqe;
	} else if (object->kind == OBJECT_QP) {
		const struct qp *qp = OBJECT_AS(qp, object);

		row->number = qp->qp_num;
		row->type = qp->init.qp_type;
		row->send.capacity = qp->sq.capacity;
		row->recv.capacity = qp->rq.capacity;
		describe_peer(row, qp);
	} else if (object->kind == OBJECT_SRQ || object->kind == OBJECT_WQ) {
		row->is_wq = object->kind == OBJECT_WQ;
		row->recv.capacity = OBJECT_AS(srq, object)->queue.capacity;
	}
}
