// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "libibverbs/objects.h"

/* Newer than the oldest headers that we build with. */
#define EVENT_DEVICE_SPEED_CHANGE 20

/* The element is an object, a port number or nothing, by the event's type. */
static void *object_of_event(const struct ibv_async_event *event, uint8_t *port_num)
{
	switch ((int)event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return object_find(&cqs, event->element.cq);
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return object_find(&qps, event->element.qp);
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return object_find(&srqs, event->element.srq);
	case IBV_EVENT_WQ_FATAL:
		return object_find(&wqs, event->element.wq);
	case IBV_EVENT_DEVICE_FATAL:
	case EVENT_DEVICE_SPEED_CHANGE:
		return NULL;
	default:
		*port_num = event->element.port_num;
		return NULL;
	}
}

WRAP(int, ibv_get_async_event, "@@IBVERBS_1.1",
     (struct ibv_context * context, struct ibv_async_event *fetched))
{
	TRACED_CALL(ibv_get_async_event);
	struct device *device = device_of(context);
	struct event_source *source = device ? &device->async_events : NULL;
	struct ev_async_event event = {.dev_id = id_of(device)};
	int status;

	if (!source_spinning(source))
		call_enter(&call, event.dev_id);
	status = REAL(ibv_get_async_event)(context, fetched);
	if (call_fetched(&call, source, event.dev_id, status)) {
		event.event = fetched->event_type;
		event.object_id = id_of(object_of_event(fetched, &event.port_num));
		event.res = call.result;
		emit(EV_async_event, &event);
		/* The port's state, LID or GIDs have changed. */
		if (event.port_num)
			device_describe_ports(context);
	}
	return status;
}

/* Before the real call, which may let another thread's destroy go ahead. */
WRAP(void, ibv_ack_async_event, "@@IBVERBS_1.1", (struct ibv_async_event * fetched))
{
	uint8_t port_num;

	EMIT(async_ack, fetched->event_type, id_of(object_of_event(fetched, &port_num)));
	REAL(ibv_ack_async_event)(fetched);
}
