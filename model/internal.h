/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the files of model/ share. Each `*_event` applies an event and returns its subject. */
#ifndef MODEL_INTERNAL_H
#define MODEL_INTERNAL_H

#include "model/ids.h"
#include "model/model.h"
#include "model/pool.h"

#define ID_CACHE_SIZE 4096

struct model {
	uint64_t start, now, ended_objects;
	unsigned int observer_count;
	struct observer observers[MODEL_MAX_OBSERVERS];
	void *contexts[MODEL_MAX_OBSERVERS];
	GPtrArray *procs;
	/* Of struct host_state, by host index. */
	GArray *hosts;
	struct pool pool;
	struct request *spare_requests;
	/* Ended objects, oldest first. Each kind has its own, so that churn in one spares the rest. */
	GQueue remembered[OBJECT_KINDS];
	GPtrArray *adapters;
	/* From a GID or a LID, as text, to the array of adapters that have it. */
	GHashTable *addresses;
	/* From "source destination" to the CM id. */
	GHashTable *cm_pairs;
	/* Of struct kernel_host, by host index; NULL until a kernel event has come. */
	GPtrArray *kernels;
	/* In front of the processes' id tables, for the data path. */
	struct object *id_cache[ID_CACHE_SIZE];
};

#define NOTIFY(model, hook, ...) \
	do { \
		for (unsigned int n_ = 0; n_ < (model)->observer_count; n_++) \
			if ((model)->observers[n_].hook) \
				(model)->observers[n_].hook((model)->contexts[n_], __VA_ARGS__); \
	} while (0)

#define KEY(number) GUINT_TO_POINTER(number)

/* Removes the entry only if it still leads to `value`, and not to a successor. */
static inline void table_forget(GHashTable *table, const void *key, const void *value)
{
	if (g_hash_table_lookup(table, key) == value)
		g_hash_table_remove(table, key);
}

/* object.c */

static inline struct object **id_cache_slot(struct model *model, const struct proc *proc,
					    uint32_t id)
{
	return &model->id_cache[(id + proc->process->index * 613) % ID_CACHE_SIZE];
}

struct object *object_find_slow(struct model *model, struct proc *proc, uint32_t id,
				enum object_kind kind);

/* Makes an undescribed object if need be. NULL for id 0 and for an id of another kind. */
static inline struct object *object_find(struct model *model, struct proc *proc, uint32_t id,
					 enum object_kind kind)
{
	struct object *object = *id_cache_slot(model, proc, id);

	if (G_LIKELY(object && object->id == id && object->owner == proc && object->kind == kind))
		return object;
	return object_find_slow(model, proc, id, kind);
}

/* NULL if the creation failed. Fill the object in, then announce it. */
void *object_new(struct model *model, struct proc *proc, const struct event *event, uint32_t id,
		 enum object_kind kind);
struct object *object_announce(struct model *model, struct object *object);
void object_set_parent(struct model *model, struct object *object, unsigned int index,
		       struct object *parent);
/* Finds the parent by id, and returns it. */
void *object_link(struct model *model, struct object *object, unsigned int index, uint32_t id,
		  enum object_kind kind);
void object_end(struct model *model, struct object *object, enum object_fate fate);
/* Takes over the caller's reference. */
void object_remember(struct model *model, struct object *object);
/* For any event that starts with the object's id and has a result. */
struct object *destroy_event(struct model *model, struct proc *proc, const struct event *event,
			     enum object_kind kind);

/* verbs.c, ah.c, memory.c, cm.c, mad.c */

struct object *ah_create(struct model *model, struct proc *proc, const struct event *event);
struct object *verbs_event(struct model *model, struct proc *proc, const struct event *event);
struct object *memory_event(struct model *model, struct proc *proc, const struct event *event);
struct object *cm_event(struct model *model, struct proc *proc, const struct event *event);
struct object *mad_event(struct model *model, struct proc *proc, const struct event *event);
void mr_end(struct mr *mr);
void mr_forget(struct mr *mr);
void cm_id_forget(struct model *model, struct cm_id *id);

/* qp.c */

struct object *qp_event(struct model *model, struct proc *proc, const struct event *event);
void qp_end(struct model *model, struct qp *qp);
void qp_forget(struct model *model, struct qp *qp);

/* peer.c */

void peers_init(struct model *model);
void peers_free(struct model *model);
struct adapter *adapter_get(struct model *model, const struct host *host, const char *name);
void adapter_add_gid(struct model *model, struct adapter *adapter, const char *gid);
void adapter_add_lid(struct model *model, struct adapter *adapter, uint16_t lid);
/* The adapters that have the address, or NULL. */
GPtrArray *path_owners(const struct model *model, const struct ah_path *path);
void qp_find_peer(struct model *model, struct qp *qp);
void qp_pair(struct model *model, struct qp *a, struct qp *b);
void qp_unpair(struct model *model, struct qp *qp);

/* queue.c */

void queue_init(struct queue *queue, struct object *object, struct cq *cq, uint32_t capacity);
void queue_drop_all(struct model *model, struct queue *queue);
void queue_end(struct model *model, struct queue *queue);
void request_end(struct model *model, struct request *request, enum request_end how,
		 const struct completion *completion);
void post_send_event(struct model *model, struct proc *proc, const struct event *event);
void post_recv_event(struct model *model, struct proc *proc, const struct event *event,
		     enum object_kind kind);
struct object *post_refused_event(struct model *model, struct proc *proc,
				  const struct event *event);
void requests_free(struct model *model);

/* After a loss, what was queued may have completed unseen. */
static inline void queue_catch_up(struct model *model, struct queue *queue)
{
	if (G_LIKELY(queue->losses == queue->object->owner->losses))
		return;
	queue_drop_all(model, queue);
	queue->losses = queue->object->owner->losses;
	queue->whole = false;
}

/* cq.c */

void completion_event(struct model *model, struct proc *proc, const struct event *event);
struct object *cq_event(struct model *model, struct proc *proc, const struct event *event);

/* kernel.c */

void kernel_event(struct model *model, const struct event *event);
void kernel_loss(struct model *model, const struct host *lossy);
/* A program's event, once applied, may name a twin. */
void kernel_mirror(struct model *model, const struct event *event, struct object *object);
/* For a CQ that is `interrupted`. */
void kernel_polled(struct model *model, struct cq *cq);

/* proc.c */
void procs_init(struct model *model);
void procs_free(struct model *model);
struct proc *proc_new(struct model *model, const struct process *process);

static inline struct proc *proc_get(struct model *model, const struct process *process)
{
	if (G_LIKELY(process->index < model->procs->len && model->procs->pdata[process->index]))
		return model->procs->pdata[process->index];
	return proc_new(model, process);
}

void proc_start(struct model *model, struct proc *proc);
void proc_end(struct model *model, struct proc *proc, bool outlived_trace);
void proc_note_loss(struct proc *proc, uint64_t time);
void proc_add_module(struct proc *proc, const struct ev_module *event);
/* An event of no one process, which may bear on all those of its host. */
void host_event(struct model *model, const struct event *event);

void proc_enter_call(struct proc *proc, const struct event *event, enum call_id call,
		     uint32_t object_id, uint64_t caller);
void proc_leave_call(struct proc *proc, uint32_t thread, enum call_id call);

#endif
