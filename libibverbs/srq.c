// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The receive queues that stand apart from a QP: SRQs and WQs. */
#include "providers/trace/shim.h"

struct object_table srqs = OBJECT_TABLE(struct recv_queue);
struct object_table wqs = OBJECT_TABLE(struct recv_queue);

static void describe_srq(struct ev_srq_create *event, const struct ibv_srq_init_attr_ex *attr,
			 struct ibv_srq *srq)
{
	uint32_t number = 0;

	if (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE)
		event->srq_type = attr->srq_type;
	if (attr->comp_mask & IBV_SRQ_INIT_ATTR_PD)
		event->pd_id = id_of(pd_of(attr->pd));
	if (attr->comp_mask & IBV_SRQ_INIT_ATTR_CQ)
		event->cq_id = known_id(&cqs, attr->cq);
	if (attr->comp_mask & IBV_SRQ_INIT_ATTR_XRCD)
		event->xrcd_id = known_id(&xrcds, attr->xrcd);
	if (srq && event->srq_type == IBV_SRQT_XRC && !ibv_get_srq_num(srq, &number))
		event->srq_num = number;
}

static struct ibv_srq *srq_created(struct call *call, struct ibv_context *context,
				   const struct ibv_srq_init_attr_ex *attr,
				   struct ibv_srq_attr asked, struct ibv_srq *srq)
{
	struct ev_srq_create event = {
		.asked_wr = asked.max_wr,
		.asked_sge = asked.max_sge,
		.max_wr = srq ? attr->attr.max_wr : 0,
		.max_sge = srq ? attr->attr.max_sge : 0,
		.res = call_pointer(call, srq),
	};
	const struct device *device = device_of(context);
	struct recv_queue *queue;

	if (call_is_nested(call))
		return srq;
	describe_srq(&event, attr, srq);
	event.on = HANDLE_OF(context, srq);
	queue = device ? object_new(&srqs, srq, event.on.dev_id) : NULL;
	if (queue) {
		queue->post = (post_recv_fn *)device->real.context.ops.post_srq_recv;
		queue->limits = queue_limits(event.max_wr, event.max_sge);
	}
	object_created(&srqs, queue, srq, EV_srq_create, &event);
	/* Tagged receives are posted by ibv_post_srq_ops, which is left alone. */
	if (srq && event.srq_type == IBV_SRQT_TM)
		bypassed(call, queue, 0);
	return srq;
}

static struct ibv_srq *srq_created_on_pd(struct call *call, struct ibv_pd *pd,
					 struct ibv_srq_attr granted, struct ibv_srq_attr asked,
					 struct ibv_srq *srq)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = granted, .comp_mask = IBV_SRQ_INIT_ATTR_PD, .pd = pd};

	return srq_created(call, pd->context, &attr, asked, srq);
}

static void adopt_srq(void *key)
{
	__typeof__(ibv_query_srq) *query = UNWRAPPED(ibv_query_srq, "IBVERBS_1.1");
	struct ibv_srq_attr attr = {};
	struct ibv_srq *srq = key;

	if (query)
		query(srq, &attr);
	srq_created_on_pd(NULL, srq->pd, attr, attr, srq);
}

struct recv_queue *srq_of(struct ibv_srq *srq)
{
	return object_adopt(&srqs, srq, adopt_srq);
}

WRAP(struct ibv_srq *, ibv_create_srq, "@@IBVERBS_1.1",
     (struct ibv_pd * pd, struct ibv_srq_init_attr *attr))
{
	TRACED_CREATE(ibv_create_srq, srqs);
	struct ibv_srq_attr asked = attr->attr;
	struct ibv_srq *srq = REAL(ibv_create_srq)(pd, attr);

	return srq_created_on_pd(&call, pd, attr->attr, asked, srq);
}

struct ibv_srq *shim_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	TRACED_CREATE_SLOT(ibv_create_srq_ex, srqs);
	struct ibv_srq_attr asked = attr->attr;

	return srq_created(&call, context, attr, asked,
			   provider_of(context)->create_srq_ex(context, attr));
}

WRAP(int, ibv_modify_srq, "@@IBVERBS_1.1",
     (struct ibv_srq * srq, struct ibv_srq_attr *attr, int mask))
{
	TRACED_CALL(ibv_modify_srq);
	struct recv_queue *queue = srq_of(srq);
	int status = REAL(ibv_modify_srq)(srq, attr, mask);
	struct ev_srq_modify event = {id_of(queue), mask, mask & IBV_SRQ_MAX_WR ? attr->max_wr : 0,
				      mask & IBV_SRQ_LIMIT ? attr->srq_limit : 0,
				      call_status(&call, status)};

	if (queue && !status && event.max_wr)
		queue->limits = queue_limits(event.max_wr, queue->limits.max_sge);
	object_emit(status ? NULL : queue, mask, EV_srq_modify, &event);
	return status;
}

WRAP(int, ibv_destroy_srq, "@@IBVERBS_1.1", (struct ibv_srq * srq))
{
	TRACED_CALL(ibv_destroy_srq);
	void *queue = object_find(&srqs, srq);

	call_enter(&call, id_of(queue));
	return object_destroy_ended(&call, &srqs, queue, EV_srq_destroy,
				    REAL(ibv_destroy_srq)(srq));
}

struct ibv_wq *wq_created(struct call *call, struct ibv_context *context,
			  const struct ibv_wq_init_attr *attr, struct ibv_wq_init_attr asked,
			  struct ibv_wq *wq)
{
	struct ev_wq_create event = {
		.wq_num = wq ? wq->wq_num : 0,
		.asked_wr = asked.max_wr,
		.asked_sge = asked.max_sge,
		.max_wr = wq ? attr->max_wr : 0,
		.max_sge = wq ? attr->max_sge : 0,
		.res = call_pointer(call, wq),
	};
	struct recv_queue *queue;

	if (call_is_nested(call))
		return wq;
	event.pd_id = id_of(pd_of(attr->pd));
	event.cq_id = id_of(cq_of(attr->cq));
	event.on = HANDLE_OF(context, wq);
	queue = object_new(&wqs, wq, event.on.dev_id);
	object_created(&wqs, queue, wq, EV_wq_create, &event);
	if (queue) {
		queue->limits = queue_limits(event.max_wr, event.max_sge);
		shim_take_wq(queue, wq);
	}
	return wq;
}

struct ibv_wq *shim_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr)
{
	TRACED_CREATE_SLOT(ibv_create_wq, wqs);
	struct ibv_wq_init_attr asked = *attr;

	return wq_created(&call, context, attr, asked,
			  provider_of(context)->create_wq(context, attr));
}

int shim_modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	TRACED_SLOT(ibv_modify_wq);
	void *queue = object_find(&wqs, wq);
	int status = provider_of(wq->context)->modify_wq(wq, attr);

	object_emit(status ? NULL : queue, 0, EV_wq_modify,
		    &(struct ev_wq_modify){id_of(queue),
					   attr->attr_mask & IBV_WQ_ATTR_STATE ? attr->wq_state
									       : wq->state,
					   call_status(&call, status)});
	return status;
}

int shim_destroy_wq(struct ibv_wq *wq)
{
	TRACED_SLOT(ibv_destroy_wq);
	void *queue = object_find(&wqs, wq);

	call_enter(&call, id_of(queue));
	return object_destroy_ended(&call, &wqs, queue, EV_wq_destroy,
				    provider_of(wq->context)->destroy_wq(wq));
}
