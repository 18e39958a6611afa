// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Which QP talks to which. A QP number means something only on its adapter, so a QP's destination
 * is found by GID or LID first. Even those may repeat, in fabrics that are not connected.
 */
#include <infiniband/verbs.h>

#include "model/internal.h"

#define LID_TEXT_SIZE 16

static void adapter_free(void *pointer)
{
	struct adapter *adapter = pointer;

	g_hash_table_unref(adapter->qps);
	g_hash_table_unref(adapter->senders);
	g_free(adapter->name);
	g_free(adapter);
}

void peers_init(struct model *model)
{
	model->adapters = g_ptr_array_new_with_free_func(adapter_free);
	model->addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						 (GDestroyNotify)g_ptr_array_unref);
}

void peers_free(struct model *model)
{
	g_hash_table_unref(model->addresses);
	g_ptr_array_unref(model->adapters);
}

struct adapter *adapter_get(struct model *model, const struct host *host, const char *name)
{
	struct adapter *adapter;

	for (unsigned int i = 0; i < model->adapters->len; i++) {
		adapter = model->adapters->pdata[i];
		if (adapter->host == host && !strcmp(adapter->name, name))
			return adapter;
	}
	adapter = g_new(struct adapter, 1);
	*adapter = (struct adapter){host, g_strdup(name), g_hash_table_new(NULL, NULL),
				    g_hash_table_new(NULL, NULL)};
	g_ptr_array_add(model->adapters, adapter);
	return adapter;
}

void adapter_add_gid(struct model *model, struct adapter *adapter, const char *gid)
{
	GPtrArray *owners = g_hash_table_lookup(model->addresses, gid);

	if (!adapter || !*gid)
		return;
	if (!owners) {
		owners = g_ptr_array_new();
		g_hash_table_insert(model->addresses, g_strdup(gid), owners);
	}
	if (!g_ptr_array_find(owners, adapter, NULL))
		g_ptr_array_add(owners, adapter);
}

bool model_host_has_gid(const struct model *model, const struct host *host, const char *gid)
{
	const GPtrArray *owners = g_hash_table_lookup(model->addresses, gid);

	for (unsigned int i = 0; owners && i < owners->len; i++)
		if (((const struct adapter *)owners->pdata[i])->host == host)
			return true;
	return false;
}

static const char *lid_text(char text[LID_TEXT_SIZE], uint16_t lid)
{
	g_snprintf(text, LID_TEXT_SIZE, "lid %u", lid);
	return text;
}

void adapter_add_lid(struct model *model, struct adapter *adapter, uint16_t lid)
{
	char text[LID_TEXT_SIZE];

	if (lid)
		adapter_add_gid(model, adapter, lid_text(text, lid));
}

GPtrArray *path_owners(const struct model *model, const struct ah_path *path)
{
	GPtrArray *owners = NULL;
	char text[LID_TEXT_SIZE];

	if (path->is_global)
		owners = g_hash_table_lookup(model->addresses, path->dgid);
	return owners ?: g_hash_table_lookup(model->addresses, lid_text(text, path->dlid));
}

/* The adapters that have the address which the QP sends to, or NULL. */
static GPtrArray *addressed_by(const struct model *model, const struct qp *qp)
{
	return qp->attr.attr_mask & IBV_QP_DEST_QPN ? path_owners(model, &qp->attr.ah) : NULL;
}

static bool sends_to(const struct model *model, const struct qp *from, const struct qp *to)
{
	GPtrArray *owners;

	if (from->attr.dest_qp_num != to->qp_num || !to->object.device)
		return false;
	owners = addressed_by(model, from);
	return owners && g_ptr_array_find(owners, to->object.device->adapter, NULL);
}

struct adapter *qp_destination(const struct model *model, const struct qp *qp)
{
	const GPtrArray *owners = addressed_by(model, qp);
	struct adapter *local = NULL, *answering = NULL;
	unsigned int answers = 0;

	if (!owners || owners->len == 1)
		return owners ? owners->pdata[0] : NULL;
	for (unsigned int i = 0; i < owners->len; i++) {
		struct adapter *adapter = owners->pdata[i];
		struct qp *other = g_hash_table_lookup(adapter->qps, KEY(qp->attr.dest_qp_num));

		if (adapter->host == qp->object.owner->process->host &&
		    (!local || (qp->object.device && adapter == qp->object.device->adapter)))
			local = adapter;
		if (other && (!other->peer || other->peer == qp) && sends_to(model, other, qp)) {
			answering = adapter;
			answers++;
		}
	}
	/* Traffic to an address of one's own host never leaves it. */
	return local ?: answers == 1 ? answering : NULL;
}

/* A simulated device may number each process's QPs alike, so the sender's own come first. */
static struct qp *named_by(const struct qp *qp, const struct adapter *adapter)
{
	struct qp *own = g_hash_table_lookup(qp->object.owner->qps, KEY(qp->attr.dest_qp_num));

	if (own && own->object.device->adapter == adapter)
		return own;
	return g_hash_table_lookup(adapter->qps, KEY(qp->attr.dest_qp_num));
}

struct qp *qp_target(const struct model *model, const struct qp *qp)
{
	const struct adapter *adapter;

	if (qp->peer)
		return qp->peer;
	adapter = qp_destination(model, qp);
	return adapter ? named_by(qp, adapter) : NULL;
}

struct qp *qp_sender(const struct qp *qp)
{
	const struct device *device = qp->object.device;
	struct qp *sender;

	if (qp->peer || !device || !device->adapter)
		return qp->peer;
	sender = g_hash_table_lookup(device->adapter->senders, KEY(qp->qp_num));
	/* One that ended before this QP began was sending to an earlier holder of the number. */
	if (sender && sender->object.destroyed && sender->object.destroyed < qp->object.created)
		return NULL;
	return sender;
}

void qp_unpair(struct model *model, struct qp *qp)
{
	struct qp *peer = qp->peer;

	if (!peer)
		return;
	qp->peer = peer->peer = NULL;
	if (peer->kept_for_peer) {
		peer->kept_for_peer = false;
		object_put(model, &peer->object);
	}
}

void qp_pair(struct model *model, struct qp *a, struct qp *b)
{
	if (a->peer == b || a->object.fate != FATE_ALIVE || b->object.fate != FATE_ALIVE)
		return;
	qp_unpair(model, a);
	qp_unpair(model, b);
	a->peer = b;
	b->peer = a;
}

void qp_find_peer(struct model *model, struct qp *qp)
{
	struct qp *target;

	qp->destination = qp_destination(model, qp);
	if (!qp->destination)
		return;
	g_hash_table_insert(qp->destination->senders, KEY(qp->attr.dest_qp_num), qp);
	target = named_by(qp, qp->destination);
	if (target && sends_to(model, target, qp))
		qp_pair(model, qp, target);
}
