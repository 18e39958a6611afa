// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fetching and acknowledging the connection manager's events. */
#include "librdmacm/id.h"

/* An event that the program holds. */
struct held_event {
	struct object object;
	uint64_t since;
	uint8_t event;
};

static struct object_table held_events = OBJECT_TABLE(struct held_event);

struct cm_param cm_param_of(const struct rdma_conn_param *param)
{
	if (!param)
		return (struct cm_param){};
	return (struct cm_param){param->private_data_len, param->responder_resources,
				 param->initiator_depth, param->retry_count,
				 param->rnr_retry_count};
}

static bool is_datagram(const struct rdma_cm_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}

static struct cm_id *request_received(struct call *call, const struct rdma_cm_event *fetched)
{
	struct cm_id *listener = cm_id_of(fetched->listen_id);

	EMIT(cm_req_handler, cm_path_of(listener, fetched->listen_id),
	     is_datagram(fetched->id) ? CM_WIRE_SIDR_REQ_RECEIVED : CM_WIRE_REQ_RECEIVED);
	/* The time spent waiting for the request belongs to the event, not to the new id. */
	return cm_id_created((struct call_result){call->result.call, .caller = call->result.caller},
			     fetched->id, listener, listener && READ_ONCE(listener->synchronous));
}

static void describe_peer(struct ev_cm_event_handler *event, const struct rdma_cm_event *fetched)
{
	if (fetched->event == RDMA_CM_EVENT_MULTICAST_JOIN ||
	    (fetched->event == RDMA_CM_EVENT_ESTABLISHED && is_datagram(fetched->id))) {
		event->peer_qp_num = fetched->param.ud.qp_num;
		event->param.private_data_len = fetched->param.ud.private_data_len;
	} else if (fetched->event >= RDMA_CM_EVENT_CONNECT_REQUEST &&
		   fetched->event <= RDMA_CM_EVENT_ESTABLISHED && !is_datagram(fetched->id)) {
		event->peer_qp_num = fetched->param.conn.qp_num;
		event->param = cm_param_of(&fetched->param.conn);
	}
}

/* What the kernel did, as far as the event implies it. */
static void infer_steps(struct call *call, struct cm_id *cm, const struct rdma_cm_event *fetched,
			const struct cm_path *path)
{
	const struct ibv_context *verbs = fetched->id->verbs;
	struct ev_cm_remove_one removed = {};
	struct device *device;

	switch (fetched->event) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		cm_explain_address();
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (cm && READ_ONCE(cm->active) && verbs &&
		    verbs->device->transport_type == IBV_TRANSPORT_IB)
			EMIT(cm_send_rtu, *path, call->result.caller);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		device = object_find(&devices, verbs);
		if (device && !__atomic_exchange_n(&device->cm_removed, true, __ATOMIC_RELAXED)) {
			SET_TEXT(removed.name, verbs->device->name);
			emit(EV_cm_remove_one, &removed);
		}
		break;
	default:
		break;
	}
}

static void event_fetched(struct call *call, const struct rdma_cm_event *fetched,
			  uint32_t channel_id)
{
	struct ev_cm_event_handler event = {.event = fetched->event,
					    .status = fetched->status,
					    .channel_id = channel_id,
					    .res = call->result};
	struct held_event *held = object_new_unnamed(&held_events);
	struct rdma_cm_id *id = fetched->id;
	struct cm_id *cm = fetched->event == RDMA_CM_EVENT_CONNECT_REQUEST
				   ? request_received(call, fetched)
				   : cm_id_of(id);

	thread.cm_events_seen++;
	/* The passive side learns its type of service from the path that the request came by. */
	if (cm && fetched->event == RDMA_CM_EVENT_CONNECT_REQUEST && id->route.num_paths &&
	    id->route.path_rec && !cm->tos)
		WRITE_ONCE(cm->tos, id->route.path_rec->traffic_class);
	cm_note_device(cm, id);
	event.path = cm_path_of(cm, id);
	describe_peer(&event, fetched);
	infer_steps(call, cm, fetched, &event.path);
	object_emit(cm, event.event, EV_cm_event_handler, &event);
	if (held) {
		held->since = call->start + call->result.duration;
		held->event = event.event;
	}
	object_publish(&held_events, held, fetched);
}

static void event_done(struct cm_id *cm, const struct cm_path *path, struct held_event *held)
{
	object_emit(
		cm, held->event, EV_cm_event_done,
		&(struct ev_cm_event_done){*path, held->event, 0, monotonic_ns() - held->since});
	object_release(&held_events, held);
}

void cm_end_own_event(struct cm_id *cm, const struct cm_path *path)
{
	if (!cm || !cm->own_event)
		return;
	event_done(cm, path, cm->own_event);
	cm->own_event = NULL;
}

void cm_note_own_event(struct call *call, struct rdma_cm_id *id, uint32_t events_seen)
{
	struct cm_id *cm = object_find(&cm_ids, id);
	struct cm_path path;

	if (!id->event || thread.cm_events_seen != events_seen)
		return;
	path = cm_path_of(cm, id);
	cm_end_own_event(cm, &path);
	event_fetched(call, id->event, 0);
	cm = object_find(&cm_ids, id);
	if (cm)
		cm->own_event = object_find(&held_events, id->event);
}

WRAP(int, rdma_get_cm_event, "@@RDMACM_1.0",
     (struct rdma_event_channel * cm_channel, struct rdma_cm_event **fetched))
{
	TRACED_CM_CALL(rdma_get_cm_event, cm_channel, fetched);
	struct channel *channel = object_find(&cm_channels, cm_channel);
	struct event_source *source = channel ? &channel->source : NULL;
	uint32_t channel_id = id_of(channel);
	int status;

	if (!source_spinning(source))
		call_enter(&call, channel_id);
	status = REAL(rdma_get_cm_event)(cm_channel, fetched);
	if (call_fetched(&call, source, channel_id, status))
		event_fetched(&call, *fetched, channel_id);
	return status;
}

/* Recorded first: the acknowledgement lets another thread destroy the id. It fails only on NULL. */
WRAP(int, rdma_ack_cm_event, "@@RDMACM_1.0", (struct rdma_cm_event * fetched))
{
	struct held_event *held = cm_untraced() ? NULL : object_find(&held_events, fetched);
	struct cm_path path;
	struct cm_id *cm;

	if (held) {
		cm = object_find(&cm_ids, fetched->id);
		path = cm_path_of(cm, fetched->id);
		if (cm && cm->own_event == held)
			cm->own_event = NULL;
		event_done(cm, &path, held);
	}
	return REAL(rdma_ack_cm_event)(fetched);
}

WRAP(int, rdma_get_request, "@@RDMACM_1.0", (struct rdma_cm_id * listener, struct rdma_cm_id **id))
{
	TRACED_CM_CALL(rdma_get_request, listener, id);
	struct cm_id *cm = cm_id_of(listener);
	struct event_source *source = cm ? &cm->requests : NULL;
	uint32_t cm_id = id_of(cm), events_seen = thread.cm_events_seen;
	int status;

	if (!source_spinning(source))
		call_enter(&call, cm_id);
	status = REAL(rdma_get_request)(listener, id);
	if (!call_fetched(&call, source, cm_id, status))
		return status;
	cm_note_own_event(&call, *id, events_seen);
	if (cm && (*id)->qp)
		cm_qp_created(&call, *id, NULL, (*id)->qp_type, cm->cap);
	return call_return(&call, cm_id, status);
}
