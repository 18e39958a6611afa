// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* CM ids: their steps, the events that the program holds, and their peers by address pair. */
#include <rdma/rdma_cma.h>

#include "model/internal.h"

/* A program that never acks must not make the model grow. */
#define MAX_HELD 4096

const char *cm_step_name(enum cm_step step)
{
	static const char *const names[CM_STEPS] = {
		"resolve_addr", "addr_resolved", "resolve_route", "route_resolved", "listen",
		"connect",	"request",	 "accept",	  "reject",	    "established",
		"failed",	"disconnect",	 "disconnected",
	};

	return names[step];
}

static void step(struct model *model, struct cm_id *id, enum cm_step step, uint64_t caller)
{
	if (id->steps[step])
		return;
	id->steps[step] = model->now;
	id->callers[step] = caller;
}

static void pair_qps(struct model *model, const struct cm_id *id)
{
	/* On iWARP no QP attribute names the other end. */
	if (id->qp && id->peer && id->peer->qp && id->port_space != RDMA_PS_UDP &&
	    id->port_space != RDMA_PS_IPOIB)
		qp_pair(model, id->qp, id->peer->qp);
}

static void set_qp(struct cm_id *id, struct qp *qp)
{
	if (!qp)
		return;
	if (id->qp)
		id->qp->cm_id = NULL;
	if (qp->cm_id)
		qp->cm_id->qp = NULL;
	id->qp = qp;
	qp->cm_id = id;
}

/* A program may make the QP itself, and give the CM only its number. */
static void set_qp_by_number(struct cm_id *id, uint32_t qp_num)
{
	const struct device *device = id->object.device;

	if (!id->qp && device && device->adapter)
		set_qp(id, g_hash_table_lookup(device->adapter->qps, KEY(qp_num)));
}

static void find_peer(struct model *model, struct cm_id *id)
{
	g_autofree char *reverse = g_strjoin(" ", id->path.dstaddr, id->path.srcaddr, NULL);
	struct cm_id *peer = g_hash_table_lookup(model->cm_pairs, reverse);

	if (id->pair)
		return;
	id->pair = g_strjoin(" ", id->path.srcaddr, id->path.dstaddr, NULL);
	g_hash_table_replace(model->cm_pairs, id->pair, id);
	if (peer && !peer->peer && !peer->listen_id != !id->listen_id) {
		id->peer = peer;
		peer->peer = id;
	}
}

void cm_id_forget(struct model *model, struct cm_id *id)
{
	if (id->pair)
		table_forget(model->cm_pairs, id->pair, id);
	g_free(id->pair);
	if (id->peer)
		id->peer->peer = NULL;
	if (id->qp)
		id->qp->cm_id = NULL;
}

static void fetched(struct model *model, struct proc *proc, struct cm_id *id,
		    const struct event *event)
{
	const struct ev_cm_event_handler *got = event->data;
	struct held_event held = {id->object.id, id->object.id, got->event,
				  event->thread, event->time,	got->res.caller};

	switch (got->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		step(model, id, STEP_ADDR_RESOLVED, held.caller);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		step(model, id, STEP_ROUTE_RESOLVED, held.caller);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		step(model, id, STEP_REQUEST, held.caller);
		held.charged_id = id->listen_id;
		find_peer(model, id);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
	case RDMA_CM_EVENT_ESTABLISHED:
		step(model, id, STEP_ESTABLISHED, held.caller);
		pair_qps(model, id);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		step(model, id, STEP_DISCONNECTED, held.caller);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_REJECTED:
		step(model, id, STEP_FAILED, held.caller);
		id->failure = got->event;
		id->status = got->status;
		break;
	default:
		break;
	}
	if (!event->replayed && proc->held->len < MAX_HELD)
		g_array_append_val(proc->held, held);
}

static void acked(struct model *model, struct proc *proc, const struct ev_cm_event_done *done)
{
	for (unsigned int i = 0; i < proc->held->len; i++) {
		struct held_event held = g_array_index(proc->held, struct held_event, i);

		if (held.cm_id == done->path.cm_id && held.event == done->event) {
			g_array_remove_index(proc->held, i);
			NOTIFY(model, cm_released, proc, &held, true);
			return;
		}
	}
}

static void set_channel(struct model *model, struct cm_id *id, uint32_t channel_id)
{
	id->synchronous = !channel_id;
	object_link(model, &id->object, 0, channel_id, OBJECT_CM_CHANNEL);
}

static struct object *id_create(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_cm_id_create *create = event->data;
	struct cm_id *id = object_new(model, proc, event, create->cm_id, OBJECT_CM_ID);

	if (!id)
		return NULL;
	id->path.cm_id = create->cm_id;
	id->port_space = create->ps;
	id->listen_id = create->listen_id;
	set_channel(model, id, create->channel_id);
	return object_announce(model, &id->object);
}

static void attach(struct cm_id *id, struct object *device)
{
	if (device && device->kind == OBJECT_DEVICE && !id->object.device)
		id->object.device = OBJECT_AS(device, object_get(device));
}

static void id_event(struct model *model, struct proc *proc, struct cm_id *id,
		     const struct event *event)
{
	const struct ev_cm_send_req *connect = event->data;
	/* Also the layout of the other requests that are no more than a path and a caller. */
	const struct ev_cm_disconnect *plain = event->data;
	struct object *qp;

	switch (event->id) {
	case EV_cm_id_attach:
		attach(id, proc_object(proc, EVENT_DATA(event, cm_id_attach)->dev_id));
		break;
	case EV_cm_listen:
		if (!EVENT_DATA(event, cm_listen)->res.rc)
			step(model, id, STEP_LISTEN, EVENT_DATA(event, cm_listen)->res.caller);
		break;
	case EV_cm_resolve_addr:
		step(model, id, STEP_RESOLVE_ADDR, EVENT_DATA(event, cm_resolve_addr)->caller);
		break;
	case EV_cm_resolve_route:
		step(model, id, STEP_RESOLVE_ROUTE, EVENT_DATA(event, cm_resolve_route)->caller);
		break;
	case EV_cm_migrate:
		if (!EVENT_DATA(event, cm_migrate)->res.rc)
			set_channel(model, id, EVENT_DATA(event, cm_migrate)->channel_id);
		break;
	case EV_cm_qp_create:
		qp = proc_object(proc, EVENT_DATA(event, cm_qp_create)->qp_id);
		if (qp && qp->kind == OBJECT_QP)
			set_qp(id, OBJECT_AS(qp, qp));
		break;
	case EV_cm_send_req:
	case EV_cm_send_rep:
		step(model, id, event->id == EV_cm_send_req ? STEP_CONNECT : STEP_ACCEPT,
		     connect->caller);
		id->param = connect->param;
		set_qp_by_number(id, connect->qp_num);
		find_peer(model, id);
		break;
	case EV_cm_send_sidr_req:
		step(model, id, STEP_CONNECT, plain->caller);
		find_peer(model, id);
		break;
	case EV_cm_send_sidr_rep:
		step(model, id, STEP_ACCEPT, plain->caller);
		break;
	case EV_cm_send_rej:
		step(model, id, STEP_REJECT, plain->caller);
		break;
	case EV_cm_disconnect:
		step(model, id, STEP_DISCONNECT, plain->caller);
		break;
	case EV_cm_event_handler:
		fetched(model, proc, id, event);
		break;
	case EV_cm_event_done:
		acked(model, proc, event->data);
		break;
	default:
		break;
	}
}

struct object *cm_event(struct model *model, struct proc *proc, const struct event *event)
{
	const struct cm_path *path = event->data;
	struct object *object;
	struct cm_id *id;

	switch (event->id) {
	case EV_cm_add_one:
	case EV_cm_remove_one:
	case EV_cm_netdev:
		return NULL;
	case EV_cm_channel_create:
		object = object_new(model, proc, event,
				    EVENT_DATA(event, cm_channel_create)->channel_id,
				    OBJECT_CM_CHANNEL);
		return object ? object_announce(model, object) : NULL;
	case EV_cm_channel_destroy:
		return destroy_event(model, proc, event, OBJECT_CM_CHANNEL);
	case EV_cm_id_create:
		return id_create(model, proc, event);
	case EV_cm_id_destroy:
		return destroy_event(model, proc, event, OBJECT_CM_ID);
	default:
		break;
	}
	/* All the others start with a path. */
	id = OBJECT_AS(cm_id, object_find(model, proc, path->cm_id, OBJECT_CM_ID));
	if (!id)
		return NULL;
	if (*path->srcaddr)
		memcpy(id->path.srcaddr, path->srcaddr, sizeof(path->srcaddr));
	if (*path->dstaddr && event->id != EV_cm_req_handler)
		memcpy(id->path.dstaddr, path->dstaddr, sizeof(path->dstaddr));
	id->path.tos = path->tos;
	id_event(model, proc, id, event);
	return &id->object;
}
