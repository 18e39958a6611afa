// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Polls, arms and the join of each completion to its request: by queue and wr_id, oldest first. */
#include <infiniband/verbs.h>

#include "model/internal.h"

/*
 * Threads that share a queue or a CQ can be recorded a little out of order, so a signaled request
 * is given up on only when this many younger ones have completed.
 */
#define MAX_OVERTAKEN 64

static struct qp *find_qp(struct cq *cq, uint32_t qp_num)
{
	if (!cq->last_qp || cq->last_qp->qp_num != qp_num)
		cq->last_qp = g_hash_table_lookup(cq->qps, KEY(qp_num));
	return cq->last_qp;
}

/* An unsignaled request has a completion only if it fails. */
static inline struct request *match(struct model *model, struct queue *queue,
				    const struct ev_completion *wc)
{
	queue_catch_up(model, queue);
	for (struct request *request = queue->head; request; request = request->next)
		if (request->wr_id == wc->wr_id && (request->signaled || wc->status))
			return request;
	return NULL;
}

/* An error completion has no opcode, but most statuses arise on one kind of queue only. */
static bool may_be(const struct ev_completion *wc, bool is_send)
{
	switch (wc->status) {
	case IBV_WC_SUCCESS:
		return is_send == !(wc->opcode & IBV_WC_RECV);
	case IBV_WC_MW_BIND_ERR:
	case IBV_WC_BAD_RESP_ERR:
	case IBV_WC_REM_OP_ERR:
	case IBV_WC_RETRY_EXC_ERR:
	case IBV_WC_RNR_RETRY_EXC_ERR:
	case IBV_WC_REM_ACCESS_ERR:
		return is_send;
	default:
		return true;
	}
}

static void consider(struct model *model, struct completion *completion, struct queue *queue,
		     struct qp *qp)
{
	const struct request *best = completion->request;
	const struct request *request;

	if (!queue->depth || !may_be(completion->wc, queue->is_send))
		return;
	request = match(model, queue, completion->wc);
	if (!request || request == best)
		return;
	completion->ambiguous |= best != NULL;
	/* Receives wait for long, so of a QP's two queues the send queue is the likelier. */
	if (best && (best->queue->object == queue->object ? best->queue->is_send
							  : best->posted <= request->posted))
		return;
	completion->request = request;
	completion->qp = qp;
}

/* For a completion that does not name a QP of this CQ. */
static void search_queues(struct model *model, struct completion *completion)
{
	const GPtrArray *queues = completion->cq->queues;
	unsigned int sharers = 0;

	for (unsigned int i = 0; i < queues->len; i++) {
		struct queue *queue = queues->pdata[i];
		struct qp *qp = OBJECT_AS(qp, queue->object);

		if (queue->object->kind != OBJECT_QP) {
			consider(model, completion, queue, completion->qp);
		} else if (completion->wc->qp_num == EVENT_UNKNOWN) {
			sharers += !queue->is_send && qp->srq;
			consider(model, completion, queue->is_send ? queue : qp_receive_queue(qp),
				 qp);
		}
	}
	if (sharers > 1 && completion->request &&
	    completion->request->queue->object->kind != OBJECT_QP)
		completion->qp = NULL;
}

static inline void join(struct model *model, struct completion *completion)
{
	const struct ev_completion *wc = completion->wc;
	struct qp *qp = find_qp(completion->cq, wc->qp_num);

	completion->qp = qp;
	if (G_LIKELY(qp && !wc->status)) {
		completion->request =
			match(model, wc->opcode & IBV_WC_RECV ? qp_receive_queue(qp) : &qp->sq, wc);
	} else if (qp) {
		if (qp->sq.cq == completion->cq)
			consider(model, completion, &qp->sq, qp);
		if (qp->rq.cq == completion->cq)
			consider(model, completion, qp_receive_queue(qp), qp);
	} else {
		search_queues(model, completion);
	}
}

static inline bool has_twin(const struct request *request, bool failed)
{
	const struct request *next = request->next;
	const struct queue *queue = request->queue;

	if (!next || next->wr_id != request->wr_id)
		return false;
	return !queue->ordered || !queue->whole || next->thread != request->thread ||
	       (failed && !request->signaled);
}

static inline void count_success(struct request *request, uint64_t time)
{
	struct queue *queue = request->queue;

	queue->succeeded++;
	queue->last_success = time;
	if (queue->is_send && opcode_consumes_receive(request->opcode))
		OBJECT_AS(qp, queue->object)->delivered = request->message + 1;
}

static void end_older(struct model *model, const struct request *request,
		      const struct completion *completion)
{
	struct queue *queue = request->queue;
	struct request *next;

	for (struct request *older = queue->head; older != request; older = next) {
		next = older->next;
		if (!older->signaled) {
			if (completion->wc->status != IBV_WC_WR_FLUSH_ERR)
				count_success(older, completion->time);
			request_end(model, older, REQUEST_RETIRED, completion);
		} else if (queue->ordered && ++older->overtaken == MAX_OVERTAKEN) {
			completion->cq->vanished++;
			request_end(model, older, REQUEST_DROPPED, NULL);
		}
	}
}

void completion_event(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_completion *wc = event->data;
	struct completion completion = {
		.time = event->time,
		.thread = event->thread,
		.wc = wc,
		.cq = OBJECT_AS(cq, object_find(model, proc, wc->cq_id, OBJECT_CQ)),
	};
	struct request *request;

	if (G_UNLIKELY(!completion.cq))
		return;
	completion.cq->completions++;
	if (G_UNLIKELY(completion.cq->interrupted))
		kernel_polled(model, completion.cq);
	join(model, &completion);
	request = (struct request *)completion.request;
	if (request)
		completion.ambiguous |= has_twin(request, wc->status);
	if (completion.qp && !wc->status && wc->opcode & IBV_WC_RECV)
		completion.qp->received++;
	NOTIFY(model, completion, &completion);
	if (G_UNLIKELY(wc->status) && completion.qp && !completion.qp->failed)
		completion.qp->failed = event->time;
	if (!request)
		return;
	if (request->prev && (request->queue->is_send || request->queue->ordered))
		end_older(model, request, &completion);
	if (!wc->status)
		count_success(request, event->time);
	request_end(model, request, REQUEST_COMPLETED, &completion);
}

static inline void count_empty_polls(struct cq *cq, uint64_t count, uint64_t time)
{
	if (!count)
		return;
	cq->run = 0;
	cq->idle_polls = count;
	cq->idle_reported = time;
	cq->polls_since_arm += count;
	cq->drained_since_arm = true;
}

struct object *cq_event(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_cq_wait *wait = event->data;
	const struct ev_cq_poll *poll = event->data;
	const struct ev_cq_arm *arm = event->data;
	struct cq *cq;

	if (event->id == EV_cq_wait) {
		proc_enter_call(proc, event, CALL_ibv_get_cq_event, wait->channel_id, wait->caller);
		return object_find(model, proc, wait->channel_id, OBJECT_CHANNEL);
	}
	/* All the others start with the CQ's id. */
	cq = OBJECT_AS(cq, object_find(model, proc, poll->cq_id, OBJECT_CQ));
	if (!cq)
		return NULL;

	switch (event->id) {
	case EV_cq_poll:
		count_empty_polls(cq, poll->empty_polls, event->time);
		if (poll->empty_polls && cq->last_poll) {
			cq->spin_polls += poll->empty_polls;
			cq->spin_ns += event->time - cq->last_poll;
		}
		cq->last_poll = event->time;
		cq->empty_events = poll->rc ? 0 : cq->empty_events + 1;
		cq->polls_since_arm++;
		cq->run += MAX(poll->rc, 0);
		cq->longest_run = MAX(cq->longest_run, cq->run);
		if (poll->rc >= 0 && poll->rc < poll->requested) {
			cq->run = 0;
			cq->drained = event->time;
			cq->drained_since_arm = true;
		}
		break;
	case EV_cq_idle:
		count_empty_polls(cq, EVENT_DATA(event, cq_idle)->empty_polls, event->time);
		break;
	case EV_cq_arm:
		count_empty_polls(cq, arm->empty_polls, event->time);
		if (arm->rc)
			break;
		cq->armed = true;
		cq->empty_events = 0;
		cq->solicited_only = arm->solicited_only;
		cq->arm_time = event->time;
		cq->arm_caller = arm->caller;
		cq->polls_since_arm = 0;
		cq->drained_since_arm = false;
		break;
	case EV_cq_schedule:
		proc_leave_call(proc, event->thread, CALL_ibv_get_cq_event);
		cq->armed = false;
		cq->events_fetched++;
		cq->last_event = event->time;
		break;
	case EV_cq_ack:
		cq->events_acked += EVENT_DATA(event, cq_ack)->nevents;
		break;
	default:
		break;
	}
	return &cq->object;
}
