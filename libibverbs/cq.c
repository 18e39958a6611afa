// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion queues, their channels and their events. */
#include <errno.h>

#include "providers/trace/shim.h"
#include "runtime/kept.h"
#include "runtime/process.h"

struct object_table channels = OBJECT_TABLE(struct channel);
struct object_table cqs = OBJECT_TABLE(struct cq);

WRAP(struct ibv_comp_channel *, ibv_create_comp_channel, "@@IBVERBS_1.0",
     (struct ibv_context * context))
{
	TRACED_CALL(ibv_create_comp_channel);
	struct ibv_comp_channel *channel = REAL(ibv_create_comp_channel)(context);
	struct ev_channel_create event = {.fd = channel ? channel->fd : -1,
					  .res = call_pointer(&call, channel)};

	event.dev_id = id_of(device_of(context));
	object_created(&channels, object_new(&channels, channel, event.dev_id), channel,
		       EV_channel_create, &event);
	return channel;
}

WRAP_DESTROY(ibv_destroy_comp_channel, "@@IBVERBS_1.0", struct ibv_comp_channel, channels,
	     channel_destroy)

static struct cq *new_cq(struct ibv_cq *ibv_cq, const struct device *device)
{
	struct cq *cq = device ? object_new(&cqs, ibv_cq, device->object.id) : NULL;

	if (!cq)
		return NULL;
	cq->poll = device->real.context.ops.poll_cq;
	cq->attention = runtime.run.options & OPTION_ALL_POLLS ? CQ_ALL_POLLS : 0;
	runtime_lock();
	cq->polls = kept_polls(&cq->object.kept);
	runtime_unlock();
	if (!cq->polls)
		cq->polls = &cq->own_polls;
	return cq;
}

/* Returns what we now know of the CQ, if it is new to us. */
static struct cq *cq_created(struct call *call, struct ibv_context *context,
			     const struct ibv_cq_init_attr_ex *attr, struct ibv_cq *ibv_cq)
{
	struct ev_cq_alloc event = {
		.nr_cqe = (int)attr->cqe,
		.comp_vector = (int)attr->comp_vector,
		.poll_ctx = attr->channel ? POLL_CTX_CHANNEL : POLL_CTX_DIRECT,
		.cqe = ibv_cq ? ibv_cq->cqe : 0,
		.res = call_pointer(call, ibv_cq),
	};
	struct cq *cq;

	if (call_is_nested(call))
		return NULL;
	event.on = HANDLE_OF(context, ibv_cq);
	if (!ibv_cq) {
		if (event.res.rc == -ENOMEM)
			process_explain_memlock();
		EMIT(cq_alloc_error, event.nr_cqe, event.comp_vector, event.poll_ctx,
		     event.on.dev_id, event.res);
		return NULL;
	}
	event.channel_id = known_id(&channels, attr->channel);
	cq = new_cq(ibv_cq, device_of(context));
	object_created(&cqs, cq, ibv_cq, EV_cq_alloc, &event);
	return cq;
}

static void adopt_cq(void *key)
{
	struct ibv_cq *cq = key;

	cq_created(NULL, cq->context,
		   &(struct ibv_cq_init_attr_ex){.cqe = cq->cqe, .channel = cq->channel}, cq);
}

struct cq *cq_of(struct ibv_cq *cq)
{
	return object_adopt(&cqs, cq, adopt_cq);
}

struct ibv_cq_ex *cq_ex_created(struct call *call, struct ibv_context *context,
				const struct ibv_cq_init_attr_ex *attr, struct ibv_cq_ex *cq_ex)
{
	struct cq *cq = cq_created(call, context, attr, ibv_cq_ex_to_cq(cq_ex));

	if (cq)
		shim_take_cq_ex(cq, cq_ex, attr->wc_flags);
	return cq_ex;
}

WRAP(struct ibv_cq *, ibv_create_cq, "@@IBVERBS_1.1",
     (struct ibv_context * context, int cqe, void *cq_context, struct ibv_comp_channel *channel,
      int comp_vector))
{
	TRACED_CREATE(ibv_create_cq, cqs);
	struct ibv_cq *cq = REAL(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);

	cq_created(&call, context,
		   &(struct ibv_cq_init_attr_ex){cqe, cq_context, channel, comp_vector}, cq);
	return cq;
}

struct ibv_cq_ex *shim_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	TRACED_CREATE_SLOT(ibv_create_cq_ex, cqs);

	return cq_ex_created(&call, context, attr,
			     provider_of(context)->create_cq_ex(context, attr));
}

int shim_modify_cq(struct ibv_cq *ibv_cq, struct ibv_modify_cq_attr *attr)
{
	TRACED_SLOT(ibv_modify_cq);
	struct cq *cq = cq_of(ibv_cq);
	int status = provider_of(ibv_cq->context)->modify_cq(ibv_cq, attr);

	object_emit(status ? NULL : cq, 0, EV_cq_modify,
		    &(struct ev_cq_modify){id_of(cq), attr->moderate.cq_count,
					   attr->moderate.cq_period, call_status(&call, status)});
	return status;
}

WRAP(int, ibv_resize_cq, "@@IBVERBS_1.1", (struct ibv_cq * ibv_cq, int cqe))
{
	TRACED_CALL(ibv_resize_cq);
	struct cq *cq = cq_of(ibv_cq);
	int status = REAL(ibv_resize_cq)(ibv_cq, cqe);

	object_emit(
		status ? NULL : cq, 0, EV_cq_resize,
		&(struct ev_cq_resize){id_of(cq), cqe, ibv_cq->cqe, call_status(&call, status)});
	return status;
}

WRAP(int, ibv_destroy_cq, "@@IBVERBS_1.1", (struct ibv_cq * ibv_cq))
{
	TRACED_CALL(ibv_destroy_cq);
	struct cq *cq = object_find(&cqs, ibv_cq);

	shim_report_idle(cq, true);
	call_enter(&call, id_of(cq));
	return object_destroy_ended(&call, &cqs, cq, EV_cq_free, REAL(ibv_destroy_cq)(ibv_cq));
}

WRAP(int, ibv_get_cq_event, "@@IBVERBS_1.1",
     (struct ibv_comp_channel * ibv_channel, struct ibv_cq **ibv_cq, void **cq_context))
{
	if (!runtime_records(CLASS_CQ) ||
	    !(wanted(EV_cq_wait) || wanted(EV_cq_schedule) || wanted(EV_cq_process)))
		return REAL(ibv_get_cq_event)(ibv_channel, ibv_cq, cq_context);

	TRACED_CALL(ibv_get_cq_event);
	struct channel *channel = object_find(&channels, ibv_channel);
	struct event_source *source = channel ? &channel->source : NULL;
	uint32_t channel_id = id_of(channel);
	struct cq *cq;
	int status;

	if (!source_spinning(source))
		EMIT_FAST(read_counter(), cq_wait, channel_id, call.result.caller);
	status = REAL(ibv_get_cq_event)(ibv_channel, ibv_cq, cq_context);
	if (!call_fetched(&call, source, channel_id, status))
		return status;
	cq = cq_of(*ibv_cq);
	EMIT_FAST(read_counter(), cq_schedule, id_of(cq));
	if (cq) {
		WRITE_ONCE(cq->woken_at, call.start + call.result.duration);
		__atomic_fetch_or(&cq->attention, CQ_WOKEN, __ATOMIC_RELEASE);
	}
	return status;
}

/* Before the real call, which may let another thread's destroy go ahead. */
WRAP(void, ibv_ack_cq_events, "@@IBVERBS_1.1", (struct ibv_cq * cq, unsigned int nevents))
{
	if (runtime_records(CLASS_CQ) && wanted(EV_cq_ack))
		EMIT_FAST(read_counter(), cq_ack, known_id(&cqs, cq), nevents);
	REAL(ibv_ack_cq_events)(cq, nevents);
}
