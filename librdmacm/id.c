// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The life of an id: channels, creation, binding, options, destruction. */
#include "librdmacm/id.h"

#include <errno.h>

/* What rdma_create_ep allows for resolving an address. */
#define ENDPOINT_TIMEOUT_MS 2000

struct object_table cm_channels = OBJECT_TABLE(struct channel);
struct object_table cm_ids = OBJECT_TABLE(struct cm_id);

bool cm_untraced(void)
{
	runtime_start();
	return thread.cm_muted || !runtime_records(CLASS_CM);
}

WRAP(struct rdma_event_channel *, rdma_create_event_channel, "@@RDMACM_1.0", (void))
{
	TRACED_CM_CALL(rdma_create_event_channel);
	struct rdma_event_channel *channel = REAL(rdma_create_event_channel)();
	struct ev_cm_channel_create event = {.fd = channel ? channel->fd : -1,
					     .res = call_pointer(&call, channel)};

	object_created(&cm_channels, object_new(&cm_channels, channel, 0), channel,
		       EV_cm_channel_create, &event);
	return channel;
}

WRAP(void, rdma_destroy_event_channel, "@@RDMACM_1.0", (struct rdma_event_channel * channel))
{
	TRACED_CM_CALL(rdma_destroy_event_channel, channel);
	void *object = object_find(&cm_channels, channel);

	REAL(rdma_destroy_event_channel)(channel);
	object_destroy_ended(&call, &cm_channels, object, EV_cm_channel_destroy, 0);
}

struct cm_id *cm_id_created(struct call_result result, struct rdma_cm_id *id,
			    const struct cm_id *listener, bool synchronous)
{
	struct ev_cm_id_create event = {
		.listen_id = id_of(listener), .uid = (uintptr_t)id, .res = result};
	struct cm_id *cm = object_new(&cm_ids, id, 0);

	if (id && cm) {
		cm->synchronous = synchronous;
		cm->tos = listener ? READ_ONCE(listener->tos) : 0;
		event.channel_id = synchronous ? 0 : known_id(&cm_channels, id->channel);
		event.ps = id->ps;
		event.qp_type = id->qp_type;
	}
	object_created(&cm_ids, cm, id, EV_cm_id_create, &event);
	return cm;
}

const struct rdma_addrinfo *cm_endpoint_in_making(void)
{
	bool inside = call_is_inside_outer() && thread.outer_id == CALL_rdma_create_ep;

	return inside ? thread.cm_endpoint : NULL;
}

static void adopt_id(void *id)
{
	const struct rdma_addrinfo *endpoint = cm_endpoint_in_making();
	struct call_result result = {CALL_rdma_create_ep, .caller = thread.outer_caller};
	struct cm_id *cm =
		cm_id_created(endpoint ? result : call_status(NULL, 0), id, NULL, endpoint);
	struct ev_cm_resolve_addr event = {{id_of(cm)}, ENDPOINT_TIMEOUT_MS, result.caller};

	if (!endpoint || (endpoint->ai_flags & RAI_PASSIVE))
		return;
	address_to_text(endpoint->ai_src_addr, event.path.srcaddr);
	address_to_text(endpoint->ai_dst_addr, event.path.dstaddr);
	object_emit(cm, 0, EV_cm_resolve_addr, &event);
}

struct cm_id *cm_id_of(struct rdma_cm_id *id)
{
	return object_adopt(&cm_ids, id, adopt_id);
}

void cm_note_device(struct cm_id *cm, struct rdma_cm_id *id)
{
	struct ev_cm_id_attach event = {};
	struct device *device;

	if (!cm || !id || !id->verbs || __atomic_exchange_n(&cm->attached, true, __ATOMIC_RELAXED))
		return;
	device = device_of(id->verbs);
	SET_TEXT(event.devname, id->verbs->device->name);
	if (device && !__atomic_exchange_n(&device->cm_added, true, __ATOMIC_RELAXED))
		object_emit(device, 0, EV_cm_add_one, event.devname);
	event.path = cm_path_of(cm, id);
	event.dev_id = id_of(device);
	event.port_num = id->port_num;
	object_emit(cm, 0, EV_cm_id_attach, &event);
}

/* At its first use librdmacm makes, binds and destroys an id, to learn whether AF_IB works. */
WRAP(int, rdma_create_id, "@@RDMACM_1.0",
     (struct rdma_event_channel * channel, struct rdma_cm_id **id, void *context,
      enum rdma_port_space ps))
{
	int status;

	if (!channel && !context && ps == RDMA_PS_IB && !cm_untraced() &&
	    symbol_beside(__builtin_return_address(0), REAL(rdma_create_id))) {
		thread.cm_muted = true;
		status = REAL(rdma_create_id)(channel, id, context, ps);
		thread.cm_muted = !status;
		return status;
	}
	TRACED_CM_CALL(rdma_create_id, channel, id, context, ps);
	status = REAL(rdma_create_id)(channel, id, context, ps);
	cm_id_created(call_status(&call, status), status ? NULL : *id, NULL, !channel);
	return status;
}

/* Records a bind that has been made. After a failure `id` may be gone, and is NULL. */
static void bound(struct call *call, struct cm_id *cm, struct rdma_cm_id *id,
		  const struct sockaddr *address)
{
	struct ev_cm_bind event = {id ? cm_path_of(cm, id) : (struct cm_path){}, call->result};

	if (event.res.rc) {
		address_to_text(address, event.path.srcaddr);
		cm_explain_address();
	}
	cm_note_device(cm, id);
	object_emit(cm, 0, EV_cm_bind, &event);
}

WRAP(int, rdma_bind_addr, "@@RDMACM_1.0", (struct rdma_cm_id * id, struct sockaddr *address))
{
	if (cm_endpoint_in_making())
		return REAL(rdma_bind_addr)(id, address);
	TRACED_CM_CALL(rdma_bind_addr, id, address);
	struct cm_id *cm = cm_id_of(id);
	int status = REAL(rdma_bind_addr)(id, address);

	call_status(&call, status);
	bound(&call, cm, id, address);
	return status;
}

/* It makes its id, and binds or resolves it, mostly through functions that are not exported. */
WRAP(int, rdma_create_ep, "@@RDMACM_1.0",
     (struct rdma_cm_id * *made, struct rdma_addrinfo *res, struct ibv_pd *pd,
      struct ibv_qp_init_attr *attr))
{
	TRACED_CM_CALL(rdma_create_ep, made, res, pd, attr);
	uint32_t events_seen = thread.cm_events_seen;
	struct rdma_cm_id *id;
	struct cm_id *cm;
	int status;

	thread.cm_endpoint = res;
	status = REAL(rdma_create_ep)(made, res, pd, attr);
	call_status(&call, status);
	id = status ? NULL : *made;
	cm = cm_id_of(id);
	thread.cm_endpoint = NULL;
	if (cm && attr)
		cm->cap = attr->cap;
	if (res->ai_flags & RAI_PASSIVE) {
		bound(&call, cm, id, res->ai_src_addr);
		return status;
	}
	if (id) {
		cm_note_own_event(&call, id, events_seen);
		if (attr && id->qp)
			cm_qp_created(&call, id, pd, attr->qp_type, attr->cap);
	}
	return call_return(&call, id_of(cm), status);
}

/* Before a call that destroys the id. The event's result is yet to be filled in. */
static struct ev_cm_id_destroy id_destroying(struct call *call, struct cm_id *cm,
					     struct rdma_cm_id *id)
{
	struct ev_cm_id_destroy event = {cm_path_of(cm, id)};

	cm_end_own_event(cm, &event.path);
	call_enter(call, id_of(cm));
	return event;
}

WRAP(int, rdma_destroy_id, "@@RDMACM_1.0", (struct rdma_cm_id * id))
{
	if (thread.cm_muted || thread.cm_destroying == id) {
		int status = REAL(rdma_destroy_id)(id);

		thread.cm_muted = false;
		return status;
	}
	TRACED_CM_CALL(rdma_destroy_id, id);
	struct cm_id *cm = cm_id_of(id);
	struct ev_cm_id_destroy event = id_destroying(&call, cm, id);
	int status = REAL(rdma_destroy_id)(id);

	event.res = call_status(&call, status);
	object_destroyed(&cm_ids, cm, EV_cm_id_destroy, &event);
	return status;
}

WRAP(void, rdma_destroy_ep, "@@RDMACM_1.0", (struct rdma_cm_id * id))
{
	TRACED_CM_CALL(rdma_destroy_ep, id);
	struct cm_id *cm = cm_id_of(id);
	struct ev_cm_id_destroy event;

	if (id->qp)
		cm_qp_destroying(&call, id);
	event = id_destroying(&call, cm, id);
	thread.cm_destroying = id;
	REAL(rdma_destroy_ep)(id);
	thread.cm_destroying = NULL;
	event.res = call_status(&call, 0);
	object_destroyed(&cm_ids, cm, EV_cm_id_destroy, &event);
}

WRAP(int, rdma_listen, "@@RDMACM_1.0", (struct rdma_cm_id * id, int backlog))
{
	TRACED_CM_CALL(rdma_listen, id, backlog);
	struct cm_id *cm = cm_id_of(id);
	int status = REAL(rdma_listen)(id, backlog);
	struct ev_cm_listen event = {.backlog = backlog, .res = call_status(&call, status)};

	event.path = cm_path_of(cm, id);
	cm_note_device(cm, id);
	object_emit(cm, 0, EV_cm_listen, &event);
	return status;
}

WRAP(int, rdma_set_option, "@@RDMACM_1.0",
     (struct rdma_cm_id * id, int level, int optname, void *optval, size_t optlen))
{
	TRACED_CM_CALL(rdma_set_option, id, level, optname, optval, optlen);
	struct cm_id *cm = cm_id_of(id);
	struct ev_cm_set_option event = {cm_path_of(cm, id), level, optname};
	int status = REAL(rdma_set_option)(id, level, optname, optval, optlen);
	int32_t value = 0;

	event.res = call_status(&call, status);
	if (!status && level == RDMA_OPTION_ID && optlen <= sizeof(value))
		memcpy(&value, optval, optlen);
	if (!status && level == RDMA_OPTION_ID && optname == RDMA_OPTION_ID_TOS && cm) {
		WRITE_ONCE(cm->tos, value);
		event.path.tos = value;
	}
	event.value = value;
	emit(EV_cm_set_option, &event);
	return status;
}

WRAP(int, rdma_migrate_id, "@@RDMACM_1.0",
     (struct rdma_cm_id * id, struct rdma_event_channel *channel))
{
	/* A synchronous listener moves each new id, before the event that announces it. */
	if (call_is_inside_outer() && !object_find(&cm_ids, id))
		return REAL(rdma_migrate_id)(id, channel);
	TRACED_CM_CALL(rdma_migrate_id, id, channel);
	struct cm_id *cm = cm_id_of(id);
	struct ev_cm_migrate event = {cm_path_of(cm, id), known_id(&cm_channels, channel)};
	int status;

	call_enter(&call, id_of(cm));
	status = REAL(rdma_migrate_id)(id, channel);
	event.res = call_status(&call, status);
	if (cm && !status) {
		cm_end_own_event(cm, &event.path);
		WRITE_ONCE(cm->synchronous, !channel);
	}
	object_emit(status ? NULL : cm, 0, EV_cm_migrate, &event);
	return status;
}
