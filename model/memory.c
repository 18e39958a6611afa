// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* MRs and memory windows, and who had which key when. Devices hand a freed key out again. */
#include <infiniband/verbs.h>

#include "model/internal.h"

uint64_t mr_pinned(const struct mr *mr)
{
	if (mr->object.kind != OBJECT_MR || mr->memory != MEMORY_HOST ||
	    mr->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	return mr->length;
}

/*
 * Most traces never ask for a key. So until the first question all of a process's MRs hang in one
 * chain, `unindexed`, and only then are they sorted into a chain for each key.
 */
static bool is_indexed(const struct proc *proc)
{
	return proc->keys[KEY_LOCAL];
}

/* Gives the chain's new head. */
static struct mr *chain_push(struct mr *head, struct mr *mr, enum key_side side)
{
	mr->newer[side] = NULL;
	mr->older[side] = head;
	if (head)
		head->newer[side] = mr;
	return mr;
}

/* True if it was the head, whose place the next older one takes. */
static bool chain_remove(const struct mr *mr, enum key_side side)
{
	if (mr->older[side])
		mr->older[side]->newer[side] = mr->newer[side];
	if (mr->newer[side])
		mr->newer[side]->older[side] = mr->older[side];
	return !mr->newer[side];
}

static void index_mr(struct mr *mr)
{
	for (int side = KEY_LOCAL; side <= KEY_REMOTE; side++) {
		GHashTable *keys = mr->object.owner->keys[side];
		void *key = KEY(mr->key[side]);

		g_hash_table_insert(keys, key,
				    chain_push(g_hash_table_lookup(keys, key), mr, side));
	}
}

static void index_keys(struct proc *proc)
{
	struct mr *mr = g_steal_pointer(&proc->unindexed), *next;

	proc->keys[KEY_LOCAL] = g_hash_table_new(NULL, NULL);
	proc->keys[KEY_REMOTE] = g_hash_table_new(NULL, NULL);
	while (mr && mr->older[KEY_LOCAL])
		mr = mr->older[KEY_LOCAL];
	for (; mr; mr = next) {
		next = mr->newer[KEY_LOCAL];
		index_mr(mr);
	}
}

static struct mr *newest_with_key(struct proc *proc, enum key_side side, uint32_t key)
{
	if (!is_indexed(proc))
		index_keys(proc);
	return g_hash_table_lookup(proc->keys[side], KEY(key));
}

static void mr_enter(struct mr *mr)
{
	struct proc *proc = mr->object.owner;

	if (is_indexed(proc))
		index_mr(mr);
	else
		proc->unindexed = chain_push(proc->unindexed, mr, KEY_LOCAL);
	if (mr->object.fate == FATE_ALIVE) {
		proc->pinned += mr_pinned(mr);
		proc->peak_pinned = MAX(proc->peak_pinned, proc->pinned);
	}
}

void mr_end(struct mr *mr)
{
	mr->object.owner->pinned -= mr_pinned(mr);
}

void mr_forget(struct mr *mr)
{
	struct proc *proc = mr->object.owner;

	if (mr->object.undescribed)
		return;
	if (!is_indexed(proc)) {
		if (chain_remove(mr, KEY_LOCAL))
			proc->unindexed = mr->older[KEY_LOCAL];
		return;
	}
	for (int side = KEY_LOCAL; side <= KEY_REMOTE; side++) {
		if (!chain_remove(mr, side))
			continue;
		if (mr->older[side])
			g_hash_table_insert(proc->keys[side], KEY(mr->key[side]), mr->older[side]);
		else
			g_hash_table_remove(proc->keys[side], KEY(mr->key[side]));
	}
}

static bool in_reach(const struct qp *qp, const struct mr *mr, uint64_t time)
{
	if (mr->object.created > time && !mr->object.preexisting)
		return false;
	return !qp->object.device || !mr->object.device ||
	       qp->object.device->adapter == mr->object.device->adapter;
}

static bool lasted_until(const struct mr *mr, uint64_t time)
{
	return !mr->object.destroyed || mr->object.destroyed >= time;
}

struct mr *qp_find_key(const struct qp *qp, enum key_side side, uint32_t key, uint64_t from,
		       uint64_t to)
{
	struct mr *best = NULL;

	for (struct proc *proc = qp->object.owner; proc && !best; proc = proc->parent)
		for (struct mr *mr = newest_with_key(proc, side, key); mr; mr = mr->older[side]) {
			if (!in_reach(qp, mr, to))
				continue;
			if (best && !lasted_until(mr, from))
				break;
			best = mr;
		}
	return best;
}

struct search {
	const struct qp *qp;
	uint64_t address, time;
	struct mr *best;
};

static void consider(struct object *object, void *arg)
{
	struct mr *mr = OBJECT_AS(mr, object);
	struct search *search = arg;

	if (object->kind != OBJECT_MR || !in_reach(search->qp, mr, search->time) ||
	    !lasted_until(mr, search->time) || search->address - mr->iova >= mr->length)
		return;
	if (!search->best || object->parents[0] == search->qp->object.parents[0])
		search->best = mr;
}

struct mr *qp_find_address(const struct qp *qp, uint64_t address, uint64_t time)
{
	struct search search = {qp, address, time};

	ids_for_each(qp->object.owner->ids, consider, &search);
	return search.best;
}

/* Leaves a copy under the old keys, and takes the MR out of the tables until mr_enter(). */
static void mr_supersede(struct model *model, struct mr *mr, const struct call_result *by)
{
	struct mr *old = pool_take(&model->pool, mr->object.kind, sizeof(*mr));

	*old = *mr;
	mr_end(mr);
	mr_forget(mr);
	memset(old->object.data, 0, sizeof(old->object.data));
	old->object.fate = FATE_REPLACED;
	old->object.destroyed = model->now;
	old->object.destruction = *by;
	old->object.refs = 1;
	old->object.link = (GList){.data = old};
	for (unsigned int i = 0; i < OBJECT_MAX_PARENTS; i++)
		object_get(old->object.parents[i]);
	object_get(OBJECT_AS(object, old->object.device));
	mr_enter(old);
	object_remember(model, &old->object);
}

static struct object *mr_create(struct model *model, struct proc *proc, const struct event *event,
				enum object_kind kind, const struct ev_mr_alloc *alloc)
{
	struct mr *mr = object_new(model, proc, event, alloc->mr_id, kind);

	if (!mr)
		return NULL;
	mr->addr = alloc->addr;
	mr->iova = alloc->iova;
	mr->length = alloc->length;
	mr->access = alloc->access;
	mr->memory = alloc->memory;
	mr->key[KEY_LOCAL] = alloc->lkey;
	mr->key[KEY_REMOTE] = alloc->rkey;
	object_link(model, &mr->object, 0, alloc->pd_id, OBJECT_PD);
	if (alloc->dm_id)
		object_link(model, &mr->object, 1, alloc->dm_id, OBJECT_DM);
	mr_enter(mr);
	return object_announce(model, &mr->object);
}

static struct mr *find_described(struct model *model, struct proc *proc, uint32_t id,
				 enum object_kind kind)
{
	struct object *object = object_find(model, proc, id, kind);

	if (!object || object->undescribed || object->fate != FATE_ALIVE)
		return NULL;
	return OBJECT_AS(mr, object);
}

static struct object *rereg(struct model *model, struct proc *proc, const struct ev_mr_rereg *event)
{
	struct mr *mr = find_described(model, proc, event->mr_id, OBJECT_MR);

	if (!mr || event->res.rc)
		return OBJECT_AS(object, mr);
	mr_supersede(model, mr, &event->res);
	if (event->change & IBV_REREG_MR_CHANGE_TRANSLATION) {
		mr->addr = mr->iova = event->addr;
		mr->length = event->length;
	}
	if (event->change & IBV_REREG_MR_CHANGE_PD)
		object_link(model, &mr->object, 0, event->pd_id, OBJECT_PD);
	if (event->change & IBV_REREG_MR_CHANGE_ACCESS)
		mr->access = event->access;
	mr->key[KEY_LOCAL] = event->lkey;
	mr->key[KEY_REMOTE] = event->rkey;
	mr_enter(mr);
	return &mr->object;
}

static struct object *bind_window(struct model *model, struct proc *proc,
				  const struct ev_wr_bind_mw *event)
{
	struct mr *mw = proc->classes & CLASS_MR
				? find_described(model, proc, event->mw_id, OBJECT_MW)
				: NULL;

	if (!mw)
		return NULL;
	mr_supersede(model, mw, &(struct call_result){});
	mw->addr = event->addr;
	mw->iova = event->access & IBV_ACCESS_ZERO_BASED ? 0 : event->addr;
	mw->length = event->length;
	mw->access = event->access;
	mw->key[KEY_REMOTE] = event->rkey;
	object_link(model, &mw->object, 1, event->length ? event->mr_id : 0, OBJECT_MR);
	mr_enter(mw);
	return &mw->object;
}

#define INDIRECT(from) \
	(&(struct ev_mr_alloc){.mr_id = (from)->mr_id, \
			       .pd_id = (from)->pd_id, \
			       .memory = MEMORY_INDIRECT, \
			       .lkey = (from)->lkey, \
			       .rkey = (from)->rkey})

struct object *memory_event(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_mw_alloc *mw = event->data;
	const struct ev_dm_alloc *dm = event->data;
	struct object *object;

	switch (event->id) {
	case EV_mr_alloc:
		return mr_create(model, proc, event, OBJECT_MR, event->data);
	case EV_mr_integ_alloc:
		return mr_create(model, proc, event, OBJECT_MR,
				 INDIRECT(EVENT_DATA(event, mr_integ_alloc)));
	case EV_mr_crypto_alloc:
		return mr_create(model, proc, event, OBJECT_MR,
				 INDIRECT(EVENT_DATA(event, mr_crypto_alloc)));
	case EV_mw_alloc:
		return mr_create(model, proc, event, OBJECT_MW,
				 &(struct ev_mr_alloc){
					 .mr_id = mw->mw_id, .pd_id = mw->pd_id, .rkey = mw->rkey});
	case EV_mr_rereg:
		return rereg(model, proc, event->data);
	case EV_wr_bind_mw:
		return bind_window(model, proc, event->data);
	case EV_dm_alloc:
		object = object_new(model, proc, event, dm->dm_id, OBJECT_DM);
		if (!object)
			return NULL;
		object_link(model, object, 0, dm->on.dev_id, OBJECT_DEVICE);
		return object_announce(model, object);
	case EV_mr_dereg:
		return destroy_event(model, proc, event, OBJECT_MR);
	case EV_mw_dealloc:
		return destroy_event(model, proc, event, OBJECT_MW);
	case EV_dm_free:
		return destroy_event(model, proc, event, OBJECT_DM);
	default:
		return NULL;
	}
}
