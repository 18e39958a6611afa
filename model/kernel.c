// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Joins the kernel's events to the programs' objects. What is not certain stays unjoined. */
#include "model/kernel.h"

#include "model/address.h"
#include "model/internal.h"

/* What a number in `numbers` is the number of. An object's is its kind. */
enum series {
	SERIES_UCMA_HANDLE = OBJECT_KINDS,
	/* These are by thread, and a creation's takes the object's kind for the device. */
	SERIES_CREATED,
	SERIES_DEREGISTERED,
	SERIES_FETCHED,
};

struct kernel_host {
	/* To twins: from an id, from what a thread did last, and from "source destination". */
	GHashTable *numbers, *pending, *addresses;
	/* By thread, how long the CM event that it fetched last had waited. */
	GHashTable *waits;
	uint32_t losses;
};

static void twin_clear(void *data)
{
	struct twin *twin = data;

	g_clear_pointer(&twin->same, twin_release);
}

void twin_release(void *twin)
{
	g_rc_box_release_full(twin, twin_clear);
}

const struct twin *twin_named(const struct twin *twin)
{
	if (twin && twin->same)
		twin = twin->same;
	return twin && twin->owner && !twin->is_ambiguous ? twin : NULL;
}

struct object *twin_object(const struct twin *twin)
{
	twin = twin_named(twin);
	return twin ? proc_object(twin->owner, twin->id) : NULL;
}

struct qp *cm_id_qp(const struct object *id, int64_t qp_num)
{
	struct qp *qp = id && id->kind == OBJECT_CM_ID ? OBJECT_AS(cm_id, id)->qp : NULL;

	return qp && qp->qp_num == qp_num ? qp : NULL;
}

static void host_free(void *data)
{
	struct kernel_host *host = data;

	if (!host)
		return;
	g_hash_table_unref(host->numbers);
	g_hash_table_unref(host->pending);
	g_hash_table_unref(host->addresses);
	g_hash_table_unref(host->waits);
	g_free(host);
}

static struct kernel_host *find_host(const struct model *model, const struct host *host)
{
	return model->kernels && host->index < model->kernels->len
		       ? model->kernels->pdata[host->index]
		       : NULL;
}

static struct kernel_host *add_host(struct model *model, unsigned int index)
{
	struct kernel_host *host = g_new0(struct kernel_host, 1);

	host->numbers = g_hash_table_new_full(NULL, NULL, NULL, twin_release);
	host->pending = g_hash_table_new_full(NULL, NULL, NULL, twin_release);
	host->addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, twin_release);
	host->waits = g_hash_table_new(NULL, NULL);
	if (!model->kernels)
		model->kernels = g_ptr_array_new_with_free_func(host_free);
	if (index >= model->kernels->len)
		g_ptr_array_set_size(model->kernels, (int)index + 1);
	return model->kernels->pdata[index] = host;
}

static void *key_of(unsigned int series, int64_t device, int64_t number)
{
	return GSIZE_TO_POINTER((uint64_t)series << 56 | (uint64_t)(device & 0xffffff) << 32 |
				(uint32_t)number);
}

static bool is_alive(const struct twin *twin)
{
	const struct object *object = twin_object(twin);

	return object && object->fate == FATE_ALIVE;
}

/* A loss may hide an end, after which the key is another's. An object that lives has had none. */
static struct twin *find(struct kernel_host *host, GHashTable *table, const void *key)
{
	struct twin *twin = g_hash_table_lookup(table, key);

	if (twin && twin->losses != host->losses && !is_alive(twin)) {
		g_hash_table_remove(table, key);
		return NULL;
	}
	return twin;
}

static struct twin *twin_new(const struct kernel_host *host, enum object_kind kind)
{
	struct twin *twin = g_rc_box_new0(struct twin);

	twin->kind = kind;
	twin->number = -1;
	twin->losses = host->losses;
	return twin;
}

/* The twin of that number, made anew if it `is_new` or unknown. */
static struct twin *numbered(struct kernel_host *host, void *key, enum object_kind kind,
			     bool is_new)
{
	struct twin *twin = is_new ? NULL : find(host, host->numbers, key);

	if (!twin) {
		twin = twin_new(host, kind);
		g_hash_table_insert(host->numbers, key, twin);
	}
	return twin;
}

static void remember(struct kernel_host *host, void *key, struct twin *twin)
{
	g_hash_table_insert(host->pending, key, g_rc_box_acquire(twin));
}

static int kind_of(const struct kernel_event *event)
{
	static const enum object_kind kinds[] = {OBJECT_PD, OBJECT_CQ, OBJECT_QP, OBJECT_SRQ,
						 OBJECT_MR};
	const struct kernel_field *const *roles = event->type->roles;

	if (event->type->kind == KERNEL_uverbs_qp_modify)
		return OBJECT_QP;
	if (event->type->kind == KERNEL_mr_dereg || event->type->kind == KERNEL_uverbs_mr_reg)
		return OBJECT_MR;
	/* An event with a handle is about a program's CQ. */
	if (roles[ROLE_cq_id] && roles[ROLE_handle])
		return OBJECT_CQ;
	for (size_t i = 0; roles[ROLE_type] && i < COUNT_OF(kinds); i++)
		if (!strcmp(kernel_word(event, ROLE_type), object_kind_name(kinds[i])))
			return (int)kinds[i];
	return -1;
}

static int64_t number_of(const struct kernel_event *event)
{
	static const enum kernel_role roles[] = {ROLE_id, ROLE_cq_id, ROLE_mr_id, ROLE_qp_num};

	for (size_t i = 0; i < COUNT_OF(roles); i++)
		if (event->type->roles[roles[i]])
			return kernel_number(event, roles[i]);
	return -1;
}

/* This and the next two return a reference, or NULL. */
static struct twin *verbs_subject(struct kernel_host *host, const struct event *event)
{
	const struct kernel_event *told = event->data;
	int64_t device = kernel_number(told, ROLE_dev_index), number;
	enum kernel_kind what = told->type->kind;
	bool failed = told->type->roles[ROLE_rc] && kernel_number(told, ROLE_rc);
	bool forms = what == KERNEL_uverbs_cq_create ||
		     (what == KERNEL_uverbs_mr_reg &&
		      strcmp(kernel_word(told, ROLE_path), "REREG") != 0);
	int kind = kind_of(told);
	struct twin *twin;
	void *key;

	if (kind < 0 || (number = number_of(told)) < 0 || (forms && failed))
		return NULL;
	key = key_of(kind, device, number);
	twin = find(host, host->numbers, key);
	if (forms || what == KERNEL_uverbs_obj_create) {
		twin = numbered(host, key, kind, forms || !twin || !twin->is_forming);
		twin->is_forming = forms;
		twin->dev_index = device;
		twin->handle = kernel_number(told, ROLE_handle);
		remember(host, key_of(SERIES_CREATED, kind, event->thread), twin);
	}
	twin = twin ? g_rc_box_acquire(twin) : NULL;
	if (what == KERNEL_mr_dereg) {
		twin = twin ?: twin_new(host, kind);
		remember(host, key_of(SERIES_DEREGISTERED, 0, event->thread), twin);
	}
	if (what == KERNEL_uverbs_obj_destroy && !failed)
		g_hash_table_remove(host->numbers, key);
	return twin;
}

/* ucma's handle names the id from its creation, and leads to the cm.id once there is one. */
static struct twin *ucma_subject(struct kernel_host *host, const struct event *event)
{
	const struct kernel_event *told = event->data;
	void *key = key_of(SERIES_UCMA_HANDLE, 0, kernel_number(told, ROLE_handle));
	int64_t number = kernel_number(told, ROLE_cm_id);
	enum kernel_kind what = told->type->kind;
	struct twin *twin = numbered(host, key, OBJECT_CM_ID, what == KERNEL_ucma_id_create);

	g_rc_box_acquire(twin);
	if (number >= 0) {
		struct twin *bound = numbered(
			host, key_of(OBJECT_CM_ID, kernel_number(told, ROLE_dev_index), number),
			OBJECT_CM_ID, false);

		if (!bound->same && !bound->owner)
			bound->same = g_rc_box_acquire(twin);
	}
	if (what == KERNEL_ucma_id_create) {
		twin->uid = kernel_number(told, ROLE_uid);
		remember(host, key_of(SERIES_CREATED, OBJECT_CM_ID, event->thread), twin);
	} else if (what == KERNEL_ucma_event_fetch) {
		remember(host, key_of(SERIES_FETCHED, 0, event->thread), twin);
		g_hash_table_insert(host->waits, KEY(event->thread),
				    GSIZE_TO_POINTER(MAX(kernel_number(told, ROLE_wait_ns), 0)));
	} else if (what == KERNEL_ucma_id_destroy) {
		g_hash_table_remove(host->numbers, key);
	}
	return twin;
}

/* NULL until the source has a port. The two sides spell "no destination" in several ways. */
static char *pair_of(const char *source, const char *destination)
{
	if (!address_has_port(source))
		return NULL;
	return g_strconcat(source, " ", address_has_port(destination) ? destination : "", NULL);
}

/* Ports are by port space and network namespace, so a pair may be two ids'. cm.id tells. */
static struct twin *by_address(struct kernel_host *host, const struct kernel_event *told,
			       const char *pair)
{
	struct twin *twin = find(host, host->addresses, pair);
	bool attaches = told->type->kind == KERNEL_cm_id_attach;
	int64_t number = kernel_number(told, ROLE_cm_id);

	/* A program may have bound this address and then gone on to a whole pair. */
	if (!twin || (attaches && (twin->owner ? !is_alive(twin) : twin->number < 0))) {
		twin = twin_new(host, OBJECT_CM_ID);
		g_hash_table_insert(host->addresses, g_strdup(pair), twin);
	} else if (attaches) {
		twin->is_ambiguous = true;
	}
	/* These have no number, and say 0. A wildcard listener has a helper on each device that has. */
	if (attaches || (!number && address_is_wildcard(pair)))
		return twin;
	twin->is_ambiguous |= twin->number >= 0 && twin->number != number;
	twin->number = number;
	return twin;
}

static struct twin *cma_subject(struct kernel_host *host, const struct kernel_event *told)
{
	g_autofree char *pair =
		pair_of(kernel_word(told, ROLE_srcaddr), kernel_word(told, ROLE_dstaddr));
	int64_t device = kernel_number(told, ROLE_dev_index);
	void *key = key_of(OBJECT_CM_ID, device, kernel_number(told, ROLE_cm_id));
	enum kernel_kind what = told->type->kind;
	struct twin *twin;

	if (device >= 0)
		twin = numbered(host, key, OBJECT_CM_ID, what == KERNEL_cm_id_attach);
	else if (pair)
		twin = by_address(host, told, pair);
	else
		return NULL;
	g_rc_box_acquire(twin);
	/* A listener fetches no event of its own, so only its address can lead to it. */
	if (device >= 0 && what == KERNEL_cm_id_attach && pair && g_str_has_suffix(pair, " "))
		g_hash_table_insert(host->addresses, g_strdup(pair), g_rc_box_acquire(twin));
	if (what == KERNEL_cm_id_destroy) {
		g_hash_table_remove(host->numbers, key);
		if (pair)
			table_forget(host->addresses, pair, twin);
	}
	return twin;
}

void kernel_event(struct model *model, const struct event *event)
{
	struct kernel_host *host =
		find_host(model, event->host) ?: add_host(model, event->host->index);
	const struct kernel_event *told = event->data;
	const struct kernel_field *const *roles = told->type->roles;
	struct twin *twin = NULL;
	struct object *object;

	if (roles[ROLE_cm_id])
		twin = roles[ROLE_handle] ? ucma_subject(host, event) : cma_subject(host, told);
	else if (roles[ROLE_handle] || told->type->kind == KERNEL_mr_dereg)
		twin = verbs_subject(host, event);
	object = told->type->kind == KERNEL_uverbs_cq_interrupt ? twin_object(twin) : NULL;
	if (object && object->kind == OBJECT_CQ && !OBJECT_AS(cq, object)->interrupted) {
		OBJECT_AS(cq, object)->interrupted = event->time;
		OBJECT_AS(cq, object)->losses_at_interrupt = object->owner->losses;
	}
	NOTIFY(model, kernel, event, twin);
	g_clear_pointer(&twin, twin_release);
}

void kernel_loss(struct model *model, const struct host *lossy)
{
	struct kernel_host *host = find_host(model, lossy);

	if (!host)
		return;
	host->losses++;
	g_hash_table_remove_all(host->pending);
}

/* True if the twin is now that object's. */
static bool join(struct twin *twin, const struct object *object)
{
	if (twin->same)
		twin = twin->same;
	if (twin->kind != object->kind)
		return false;
	if (!twin->owner) {
		twin->owner = object->owner;
		twin->id = object->id;
	}
	return twin->owner == object->owner && twin->id == object->id;
}

/* Joins what the thread did last in the kernel. Each such step belongs to one call. */
static bool join_pending(struct kernel_host *host, void *key, const struct object *object)
{
	struct twin *twin = g_hash_table_lookup(host->pending, key);
	bool joined = twin && join(twin, object);

	g_hash_table_remove(host->pending, key);
	return joined;
}

static void join_creation(struct kernel_host *host, const struct event *event,
			  const struct object *object, const struct object_handle *on)
{
	void *key = key_of(SERIES_CREATED, object->kind, event->thread);
	const struct twin *twin = g_hash_table_lookup(host->pending, key);

	if (!twin || object->preexisting)
		return;
	if (on ? twin->handle == on->handle &&
			    (on->dev_index < 0 || twin->dev_index == on->dev_index)
	       : (uint64_t)twin->uid == EVENT_DATA(event, cm_id_create)->uid)
		join_pending(host, key, object);
}

static void join_address(struct kernel_host *host, const struct cm_path *path,
			 const struct object *object)
{
	g_autofree char *pair = pair_of(path->srcaddr, path->dstaddr);
	struct twin *twin = pair ? find(host, host->addresses, pair) : NULL;

	if (twin && !join(twin, object) && !twin->same && is_alive(twin))
		twin->is_ambiguous = true;
}

static void join_fetch(struct model *model, struct kernel_host *host, const struct event *event,
		       struct object *object)
{
	const struct ev_cm_event_handler *got = event->data;

	if (join_pending(host, key_of(SERIES_FETCHED, 0, event->thread), object))
		NOTIFY(model, cm_waited, OBJECT_AS(cm_id, object), got->event,
		       GPOINTER_TO_SIZE(g_hash_table_lookup(host->waits, KEY(event->thread))));
	else
		join_address(host, &got->path, object);
}

void kernel_polled(struct model *model, struct cq *cq)
{
	uint64_t since = cq->interrupted;

	cq->interrupted = 0;
	if (cq->losses_at_interrupt == cq->object.owner->losses)
		NOTIFY(model, interrupt_polled, cq, model->now - since);
}

void kernel_mirror(struct model *model, const struct event *event, struct object *object)
{
	struct kernel_host *host = find_host(model, event->host);
	const struct call_result *result = event_result(event->id, event->data);

	if (!host || !object || event->replayed || (result && result->rc))
		return;
	switch (event->id) {
	case EV_pd_alloc:
	case EV_cq_alloc:
	case EV_mr_alloc:
	case EV_qp_create:
	case EV_srq_create:
		/* In each of these the handle lies just before the result. */
		join_creation(host, event, object, (const struct object_handle *)result - 1);
		break;
	case EV_cm_id_create:
		join_creation(host, event, object, NULL);
		break;
	case EV_mr_dereg:
		join_pending(host, key_of(SERIES_DEREGISTERED, 0, event->thread), object);
		break;
	case EV_cm_event_handler:
		join_fetch(model, host, event, object);
		break;
	case EV_cm_bind:
	case EV_cm_listen:
		join_address(host, event->data, object);
		break;
	case EV_cq_poll:
		if (OBJECT_AS(cq, object)->interrupted)
			kernel_polled(model, OBJECT_AS(cq, object));
		break;
	default:
		break;
	}
}
