// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Lifetimes. The model's one reference to an object lies with its owner's `live` list, then with the
 * model's `remembered` list. An object holds a reference to each parent, and to its device.
 */
#include "model/internal.h"

static const struct {
	const char *name;
	size_t size;
} kinds[OBJECT_KINDS] = {
	[OBJECT_DEVICE] = {"device context", sizeof(struct device)},
	[OBJECT_PD] = {"PD", sizeof(struct object)},
	[OBJECT_XRCD] = {"XRC domain", sizeof(struct object)},
	[OBJECT_CHANNEL] = {"completion channel", sizeof(struct object)},
	[OBJECT_CQ] = {"CQ", sizeof(struct cq)},
	[OBJECT_MR] = {"MR", sizeof(struct mr)},
	[OBJECT_MW] = {"memory window", sizeof(struct mr)},
	[OBJECT_DM] = {"device memory block", sizeof(struct object)},
	[OBJECT_QP] = {"QP", sizeof(struct qp)},
	[OBJECT_AH] = {"address handle", sizeof(struct ah)},
	[OBJECT_SRQ] = {"SRQ", sizeof(struct srq)},
	[OBJECT_WQ] = {"WQ", sizeof(struct srq)},
	[OBJECT_CM_CHANNEL] = {"CM event channel", sizeof(struct object)},
	[OBJECT_CM_ID] = {"CM id", sizeof(struct cm_id)},
	[OBJECT_MAD_AGENT] = {"MAD agent", sizeof(struct mad_port)},
};

const char *object_kind_name(enum object_kind kind)
{
	return kinds[kind].name;
}

struct object *proc_object(const struct proc *proc, uint32_t id)
{
	uint64_t forked = UINT64_MAX;

	for (; proc; forked = proc->first, proc = proc->parent) {
		struct object *object = ids_find(proc->ids, id);

		/* After a fork both sides go on counting from the same id. */
		if (object && (object->created <= forked || object->preexisting))
			return object;
	}
	return NULL;
}

static struct object *object_alloc(struct model *model, struct proc *proc, uint32_t id,
				   enum object_kind kind)
{
	struct object *object = pool_take(&model->pool, kind, kinds[kind].size);

	object->id = id;
	object->kind = kind;
	object->owner = proc;
	object->created = model->now;
	object->refs = 1;
	object->link.data = object;
	g_queue_push_tail_link(&proc->live, &object->link);
	ids_add(proc->ids, object);
	*id_cache_slot(model, proc, id) = object;

	if (kind == OBJECT_DEVICE) {
		OBJECT_AS(device, object)->ports =
			g_array_new(false, false, sizeof(struct ev_port));
		OBJECT_AS(device, object)->gids = g_array_new(false, false, sizeof(struct ev_gid));
	} else if (kind == OBJECT_CQ) {
		OBJECT_AS(cq, object)->queues = g_ptr_array_new();
		OBJECT_AS(cq, object)->qps = g_hash_table_new(NULL, NULL);
	} else if (kind == OBJECT_MAD_AGENT) {
		OBJECT_AS(mad_port, object)->pending =
			g_hash_table_new_full(NULL, NULL, NULL, g_free);
	}
	return object;
}

void *object_new(struct model *model, struct proc *proc, const struct event *event, uint32_t id,
		 enum object_kind kind)
{
	const struct call_result *result = event_result(event->id, event->data);
	struct object *object;

	if (!id || result->rc)
		return NULL;
	object = ids_find(proc->ids, id);
	if (object && object->fate == FATE_ALIVE)
		object_end(model, object, FATE_DESTROYED);
	object = object_alloc(model, proc, id, kind);
	object->creation = *result;
	object->preexisting = event->replayed || result->call == CALL_adopted;
	return object;
}

struct object *object_announce(struct model *model, struct object *object)
{
	NOTIFY(model, created, object);
	return object;
}

struct object *object_find_slow(struct model *model, struct proc *proc, uint32_t id,
				enum object_kind kind)
{
	struct object *object = proc_object(proc, id);

	if (object && object->owner == proc)
		*id_cache_slot(model, proc, id) = object;
	if (object || !id)
		return object && object->kind == kind ? object : NULL;

	object = object_alloc(model, proc, id, kind);
	object->preexisting = object->undescribed = proc->objects_missing = true;
	if (kind == OBJECT_QP) {
		queue_init(&OBJECT_AS(qp, object)->sq, object, NULL, 0);
		queue_init(&OBJECT_AS(qp, object)->rq, object, NULL, 0);
		OBJECT_AS(qp, object)->sq.is_send = true;
	} else if (kind == OBJECT_SRQ || kind == OBJECT_WQ) {
		queue_init(&OBJECT_AS(srq, object)->queue, object, NULL, 0);
	}
	return object_announce(model, object);
}

struct object *object_get(struct object *object)
{
	if (object)
		object->refs++;
	return object;
}

static void object_forget(struct model *model, struct object *object)
{
	struct object **cached = id_cache_slot(model, object->owner, object->id);

	if (object->fate != FATE_REPLACED)
		NOTIFY(model, forgotten, object);
	if (*cached == object)
		*cached = NULL;
	ids_remove(object->owner->ids, object);

	switch (object->kind) {
	case OBJECT_DEVICE:
		g_array_unref(OBJECT_AS(device, object)->ports);
		g_array_unref(OBJECT_AS(device, object)->gids);
		break;
	case OBJECT_CQ:
		g_ptr_array_unref(OBJECT_AS(cq, object)->queues);
		g_hash_table_unref(OBJECT_AS(cq, object)->qps);
		break;
	case OBJECT_MR:
	case OBJECT_MW:
		mr_forget(OBJECT_AS(mr, object));
		break;
	case OBJECT_QP:
		qp_forget(model, OBJECT_AS(qp, object));
		break;
	case OBJECT_CM_ID:
		cm_id_forget(model, OBJECT_AS(cm_id, object));
		break;
	case OBJECT_MAD_AGENT:
		g_hash_table_unref(OBJECT_AS(mad_port, object)->pending);
		break;
	default:
		break;
	}
	for (unsigned int i = 0; i < OBJECT_MAX_PARENTS; i++)
		object_put(model, object->parents[i]);
	object_put(model, OBJECT_AS(object, object->device));
	pool_give_back(&model->pool, object->kind, object);
}

void object_put(struct model *model, struct object *object)
{
	if (object && !--object->refs)
		object_forget(model, object);
}

void object_set_parent(struct model *model, struct object *object, unsigned int index,
		       struct object *parent)
{
	struct object *old = object->parents[index];

	object->parents[index] = object_get(parent);
	if (object->fate == FATE_ALIVE && parent)
		parent->users++;
	if (object->fate == FATE_ALIVE && old)
		old->users--;
	object_put(model, old);
	if (parent && !object->device) {
		object->device = object_device(parent);
		object_get(OBJECT_AS(object, object->device));
	}
}

void *object_link(struct model *model, struct object *object, unsigned int index, uint32_t id,
		  enum object_kind kind)
{
	struct object *parent =
		id == object->id ? NULL : object_find(model, object->owner, id, kind);

	object_set_parent(model, object, index, parent);
	return parent;
}

void object_remember(struct model *model, struct object *object)
{
	GQueue *remembered = &model->remembered[object->kind];

	model->ended_objects++;
	g_queue_push_tail_link(remembered, &object->link);
	if (remembered->length > MODEL_REMEMBERED)
		object_put(model, g_queue_pop_head_link(remembered)->data);
}

void object_end(struct model *model, struct object *object, enum object_fate fate)
{
	object->fate = fate;
	object->destroyed = model->now;
	NOTIFY(model, ended, object);
	if (object->kind == OBJECT_QP)
		qp_end(model, OBJECT_AS(qp, object));
	else if (object->kind == OBJECT_SRQ || object->kind == OBJECT_WQ)
		queue_end(model, &OBJECT_AS(srq, object)->queue);
	else if (object->kind == OBJECT_MR)
		mr_end(OBJECT_AS(mr, object));
	for (unsigned int i = 0; i < OBJECT_MAX_PARENTS; i++)
		if (object->parents[i])
			object->parents[i]->users--;
	g_queue_unlink(&object->owner->live, &object->link);
	object_remember(model, object);
}

/* The kernel destroys what a closing context still holds. */
static void end_with_device(struct model *model, struct object *device)
{
	GList *link = device->owner->live.tail;

	while (link && device->users) {
		struct object *object = link->data;

		link = link->prev;
		if (OBJECT_AS(object, object->device) == device)
			object_end(model, object, FATE_DEVICE_CLOSED);
	}
}

struct object *destroy_event(struct model *model, struct proc *proc, const struct event *event,
			     enum object_kind kind)
{
	const struct call_result *result = event_result(event->id, event->data);
	struct object *object =
		object_find(model, proc, EVENT_DATA(event, call_return)->object_id, kind);

	if (!object || result->rc || object->fate != FATE_ALIVE)
		return object;
	if (kind == OBJECT_DEVICE) {
		/* A child closes only its own copy of the descriptor. */
		if (object->owner != proc)
			return object;
		end_with_device(model, object);
	}
	object->destruction = *result;
	object_end(model, object, FATE_DESTROYED);
	return object;
}
