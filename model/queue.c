// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posts. Requests are recycled, so a steady stream allocates nothing. */
#include <infiniband/verbs.h>

#include "model/internal.h"

/* Room for a chain that is about to be refused. */
#define DEPTH_SLACK 1024

_Static_assert(offsetof(struct ev_post_recv, sge) == offsetof(struct ev_post_srq_recv, sge) &&
		       offsetof(struct ev_post_recv, sge) == offsetof(struct ev_post_wq_recv, sge),
	       "the three kinds of receive share a layout");

bool opcode_consumes_receive(uint8_t opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

void queue_init(struct queue *queue, struct object *object, struct cq *cq, uint32_t capacity)
{
	const uint32_t needed = CLASS_CQ | CLASS_REQUESTS;

	queue->object = object;
	queue->cq = cq;
	queue->capacity = capacity;
	queue->losses = object->owner->losses;
	queue->whole = !object->preexisting && (object->owner->classes & needed) == needed;
	if (cq) {
		queue->place = cq->queues->len;
		g_ptr_array_add(cq->queues, queue);
	}
}

void request_end(struct model *model, struct request *request, enum request_end how,
		 const struct completion *completion)
{
	struct queue *queue = request->queue;

	*(request->prev ? &request->prev->next : &queue->head) = request->next;
	*(request->next ? &request->next->prev : &queue->tail) = request->prev;
	queue->depth--;
	if (queue->is_send && request->signaled && queue->cq)
		queue->cq->owed--;
	NOTIFY(model, request_ended, request, how, model->now, completion);
	request->next = model->spare_requests;
	model->spare_requests = request;
}

void queue_drop_all(struct model *model, struct queue *queue)
{
	while (queue->head)
		request_end(model, queue->head, REQUEST_DROPPED, NULL);
}

void queue_end(struct model *model, struct queue *queue)
{
	GPtrArray *queues = queue->cq ? queue->cq->queues : NULL;

	queue_drop_all(model, queue);
	if (!queues)
		return;
	/* The last one takes its place. */
	((struct queue *)queues->pdata[queues->len - 1])->place = queue->place;
	g_ptr_array_remove_index_fast(queues, queue->place);
}

void requests_free(struct model *model)
{
	while (model->spare_requests) {
		struct request *request = model->spare_requests;

		model->spare_requests = request->next;
		g_free(request->more_sges);
		g_free(request);
	}
}

/* A queue and its CQ hold only so many: beyond that, completions are going unseen. */
static bool is_overlong(const struct queue *queue)
{
	uint64_t held = (queue->cq ? queue->cq->cqe : queue->capacity) + 2ULL * queue->capacity;

	return queue->depth >= DEPTH_SLACK + held;
}

static void copy_more_sges(struct request *request, const char *sges)
{
	if (request->sge_room < request->num_sge - 1) {
		request->sge_room = request->num_sge - 1;
		request->more_sges =
			g_renew(struct event_sge, request->more_sges, request->sge_room);
	}
	for (unsigned int i = 1; i < request->num_sge; i++) {
		request->more_sges[i - 1] = sge_get(sges, request->num_sge, i);
		request->bytes += request->more_sges[i - 1].length;
	}
}

static inline struct request *enqueue(struct model *model, struct queue *queue,
				      const struct event *event, const char *sges, uint16_t num_sge)
{
	struct request *request;

	queue_catch_up(model, queue);
	if (G_UNLIKELY(queue->depth >= DEPTH_SLACK) && is_overlong(queue))
		request_end(model, queue->head, REQUEST_DROPPED, NULL);
	request = model->spare_requests ?: g_new0(struct request, 1);
	model->spare_requests = request->next;

	request->queue = queue;
	request->posted = queue->last_post = event->time;
	request->thread = event->thread;
	request->serial = queue->posted++;
	request->overtaken = 0;
	request->num_sge = num_sge;
	request->first_sge = num_sge ? sge_get(sges, num_sge, 0) : (struct event_sge){};
	request->bytes = request->first_sge.length;
	if (num_sge > 1)
		copy_more_sges(request, sges);

	request->next = NULL;
	request->prev = queue->tail;
	*(queue->tail ? &queue->tail->next : &queue->head) = request;
	queue->tail = request;
	queue->depth++;
	queue->peak_depth = MAX(queue->peak_depth, queue->depth);
	return request;
}

void post_send_event(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_post_send *post = event->data;
	struct qp *qp = OBJECT_AS(qp, object_find(model, proc, post->qp_id, OBJECT_QP));
	struct request *request;
	struct cq *cq;

	if (G_UNLIKELY(!qp || qp->object.fate != FATE_ALIVE))
		return;
	request = enqueue(model, &qp->sq, event, post->sge, post->num_sge);
	request->poster = proc;
	request->wr_id = post->wr_id;
	request->caller = post->caller;
	request->opcode = post->opcode;
	request->send_flags = post->send_flags;
	request->signaled = qp->sq_sig_all || post->send_flags & IBV_SEND_SIGNALED;
	request->remote_addr = post->remote_addr;
	request->rkey = post->rkey;
	request->message = qp->messages;
	qp->messages += opcode_consumes_receive(post->opcode);

	cq = qp->sq.cq;
	if (request->signaled && cq && ++cq->owed >= cq->peak_owed) {
		cq->peak_owed = cq->owed;
		cq->peak_time = event->time;
	}
	NOTIFY(model, posted, request);
}

static struct queue *receive_queue(struct object *object)
{
	if (object->kind == OBJECT_QP)
		return &OBJECT_AS(qp, object)->rq;
	if (object->kind == OBJECT_SRQ || object->kind == OBJECT_WQ)
		return &OBJECT_AS(srq, object)->queue;
	return NULL;
}

struct queue *object_queue(struct object *object, bool is_send)
{
	if (object && is_send)
		return object->kind == OBJECT_QP ? &OBJECT_AS(qp, object)->sq : NULL;
	return object ? receive_queue(object) : NULL;
}

void post_recv_event(struct model *model, struct proc *proc, const struct event *event,
		     enum object_kind kind)
{
	const struct ev_post_recv *post = event->data;
	struct object *object = object_find(model, proc, post->qp_id, kind);
	struct request *request;

	if (G_UNLIKELY(!object || object->fate != FATE_ALIVE))
		return;
	request = enqueue(model, receive_queue(object), event, post->sge, post->num_sge);
	request->poster = proc;
	request->wr_id = post->wr_id;
	request->caller = post->caller;
	request->signaled = true;
	request->opcode = request->send_flags = 0;
	request->remote_addr = request->message = request->rkey = 0;
	NOTIFY(model, posted, request);
}

struct object *post_refused_event(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_post_refused *refusal = event->data;
	struct object *object = proc_object(proc, refusal->queue_id);
	struct queue *queue = object_queue(object, refusal->queue == QUEUE_SEND);
	struct request *request = queue ? queue->tail : NULL;

	for (uint32_t left = refusal->refused; left && request;) {
		struct request *older = request->prev;

		if (request->thread == event->thread) {
			left--;
			queue->posted--;
			if (queue->is_send)
				OBJECT_AS(qp, object)->messages -=
					opcode_consumes_receive(request->opcode);
			request_end(model, request, REQUEST_REFUSED, NULL);
		}
		request = older;
	}
	/* The peaks counted what was never accepted. */
	if (queue && queue->capacity)
		queue->peak_depth = MIN(queue->peak_depth, MAX(queue->depth, queue->capacity));
	if (queue && queue->cq && queue->cq->peak_time >= queue->last_post)
		queue->cq->peak_owed = queue->cq->owed;
	return object;
}
