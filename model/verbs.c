// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Devices, and the creation of the verbs objects that have no file of their own. */
#include "model/internal.h"

static struct object *device_open(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_device_open *open = event->data;
	struct device *device = object_new(model, proc, event, open->dev_id, OBJECT_DEVICE);

	if (!device)
		return NULL;
	device->attr = *open;
	device->adapter = adapter_get(model, event->host, open->name);
	return object_announce(model, &device->object);
}

struct device *proc_device(const struct proc *proc, uint32_t id)
{
	struct object *object = proc_object(proc, id);

	return object && object->kind == OBJECT_DEVICE ? OBJECT_AS(device, object) : NULL;
}

const struct ev_port *device_port(const struct device *device, unsigned int port_num)
{
	for (unsigned int i = 0; device && i < device->ports->len; i++)
		if (g_array_index(device->ports, struct ev_port, i).port_num == port_num)
			return &g_array_index(device->ports, struct ev_port, i);
	return NULL;
}

const struct ev_gid *device_gid(const struct device *device, unsigned int port_num,
				unsigned int index)
{
	for (unsigned int i = 0; i < device->gids->len; i++) {
		const struct ev_gid *gid = &g_array_index(device->gids, struct ev_gid, i);

		if (gid->port_num == port_num && gid->gid_index == index)
			return gid;
	}
	return NULL;
}

static struct object *port(struct model *model, struct proc *proc, const struct ev_port *event)
{
	struct device *device =
		OBJECT_AS(device, object_find(model, proc, event->dev_id, OBJECT_DEVICE));
	const struct ev_port *known = device_port(device, event->port_num);

	if (!device)
		return NULL;
	if (known)
		g_array_remove_index(device->ports, known - (struct ev_port *)device->ports->data);
	g_array_append_vals(device->ports, event, 1);
	adapter_add_lid(model, device->adapter, event->lid);
	return &device->object;
}

static struct object *gid(struct model *model, struct proc *proc, const struct ev_gid *event)
{
	struct device *device =
		OBJECT_AS(device, object_find(model, proc, event->dev_id, OBJECT_DEVICE));
	const struct ev_gid *known;

	if (!device)
		return NULL;
	known = device_gid(device, event->port_num, event->gid_index);
	if (known)
		g_array_remove_index(device->gids, known - (struct ev_gid *)device->gids->data);
	g_array_append_vals(device->gids, event, 1);
	adapter_add_gid(model, device->adapter, event->gid);
	return &device->object;
}

static struct object *async_event(struct proc *proc, const struct ev_async_event *event)
{
	struct object *object = proc_object(proc, event->object_id);

	if (!object || event->res.rc)
		return proc_object(proc, event->dev_id);
	object->async_unacked++;
	object->async_event = event->event;
	return object;
}

/* An object that is no more than its id and its parent. */
static struct object *plain(struct model *model, struct proc *proc, const struct event *event,
			    enum object_kind kind, uint32_t parent, enum object_kind parent_kind)
{
	struct object *object =
		object_new(model, proc, event, EVENT_DATA(event, call_return)->object_id, kind);

	if (!object)
		return NULL;
	object_link(model, object, 0, parent, parent_kind);
	return object_announce(model, object);
}

static struct object *cq_alloc(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_cq_alloc *alloc = event->data;
	struct cq *cq = object_new(model, proc, event, alloc->cq_id, OBJECT_CQ);

	if (!cq)
		return NULL;
	cq->cqe = alloc->cqe;
	object_link(model, &cq->object, 0, alloc->on.dev_id, OBJECT_DEVICE);
	cq->channel = object_link(model, &cq->object, 1, alloc->channel_id, OBJECT_CHANNEL);
	return object_announce(model, &cq->object);
}

static struct object *srq_create(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_srq_create *create = event->data;
	struct srq *srq = object_new(model, proc, event, create->srq_id, OBJECT_SRQ);

	if (!srq)
		return NULL;
	srq->number = create->srq_num;
	srq->max_sge = create->max_sge;
	object_link(model, &srq->object, 0, create->pd_id, OBJECT_PD);
	object_link(model, &srq->object, 2, create->xrcd_id, OBJECT_XRCD);
	queue_init(&srq->queue, &srq->object,
		   object_link(model, &srq->object, 1, create->cq_id, OBJECT_CQ), create->max_wr);
	return object_announce(model, &srq->object);
}

static struct object *wq_create(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_wq_create *create = event->data;
	struct srq *wq = object_new(model, proc, event, create->wq_id, OBJECT_WQ);

	if (!wq)
		return NULL;
	wq->number = create->wq_num;
	wq->max_sge = create->max_sge;
	object_link(model, &wq->object, 0, create->pd_id, OBJECT_PD);
	queue_init(&wq->queue, &wq->object,
		   object_link(model, &wq->object, 1, create->cq_id, OBJECT_CQ), create->max_wr);
	return object_announce(model, &wq->object);
}

static struct object *resize(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_cq_resize *resize = event->data;
	struct cq *cq = OBJECT_AS(cq, object_find(model, proc, resize->cq_id, OBJECT_CQ));

	if (cq && !resize->res.rc)
		cq->cqe = resize->cqe;
	return OBJECT_AS(object, cq);
}

struct object *verbs_event(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_pd_alloc *pd = event->data;
	struct object *object;

	switch (event->id) {
	case EV_device_open:
		return device_open(model, proc, event);
	case EV_port:
		return port(model, proc, event->data);
	case EV_gid:
		return gid(model, proc, event->data);
	case EV_async_event:
		return async_event(proc, event->data);
	case EV_async_ack:
		object = proc_object(proc, EVENT_DATA(event, async_ack)->object_id);
		if (object)
			object->async_unacked--;
		return object;
	case EV_pd_alloc:
		if (pd->parent_pd_id)
			return plain(model, proc, event, OBJECT_PD, pd->parent_pd_id, OBJECT_PD);
		return plain(model, proc, event, OBJECT_PD, pd->on.dev_id, OBJECT_DEVICE);
	case EV_xrcd_open:
		return plain(model, proc, event, OBJECT_XRCD, EVENT_DATA(event, xrcd_open)->dev_id,
			     OBJECT_DEVICE);
	case EV_channel_create:
		return plain(model, proc, event, OBJECT_CHANNEL,
			     EVENT_DATA(event, channel_create)->dev_id, OBJECT_DEVICE);
	case EV_ah_create:
		return ah_create(model, proc, event);
	case EV_cq_alloc:
		return cq_alloc(model, proc, event);
	case EV_cq_resize:
		return resize(model, proc, event);
	case EV_srq_create:
		return srq_create(model, proc, event);
	case EV_wq_create:
		return wq_create(model, proc, event);
	case EV_qp_create:
	case EV_qp_modify:
		return qp_event(model, proc, event);
	case EV_cq_modify:
	case EV_srq_modify:
	case EV_wq_modify:
	case EV_mcast_attach:
	case EV_mcast_detach:
	case EV_wr_ud_addr:
	case EV_wr_xrc_srq:
		return proc_object(proc, EVENT_DATA(event, call_return)->object_id);
	case EV_device_close:
		return destroy_event(model, proc, event, OBJECT_DEVICE);
	case EV_pd_dealloc:
		return destroy_event(model, proc, event, OBJECT_PD);
	case EV_xrcd_close:
		return destroy_event(model, proc, event, OBJECT_XRCD);
	case EV_channel_destroy:
		return destroy_event(model, proc, event, OBJECT_CHANNEL);
	case EV_cq_free:
		return destroy_event(model, proc, event, OBJECT_CQ);
	case EV_qp_destroy:
		return destroy_event(model, proc, event, OBJECT_QP);
	case EV_ah_destroy:
		return destroy_event(model, proc, event, OBJECT_AH);
	case EV_srq_destroy:
		return destroy_event(model, proc, event, OBJECT_SRQ);
	case EV_wq_destroy:
		return destroy_event(model, proc, event, OBJECT_WQ);
	default:
		return NULL;
	}
}
