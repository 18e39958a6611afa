// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Who listened where and when, for the kinds that explain a connection. */
#include "diagnose/kind.h"
#include "model/address.h"

#define MAX_LISTENERS 16384

const char *address_host(struct diagnosis *d, const char *address)
{
	return say(d, "%.*s", (int)(address_port(address) - address), address);
}

static bool host_has(struct diagnosis *d, const struct proc *proc, const char *address)
{
	size_t length = address_port(address) - address;
	g_autofree char *gid = *address == '[' && length > 2
				       ? g_strndup(address + 1, length - 2)
				       : g_strdup_printf("::ffff:%.*s", (int)length, address);

	return model_host_has_gid(d->model, proc->process->host, gid);
}

bool listener_serves(struct diagnosis *d, const struct listener *listener, const char *address)
{
	if (strcmp(address_port(listener->address), address_port(address)) != 0)
		return false;
	if (address_is_wildcard(listener->address))
		return host_has(d, listener->proc, address);
	return !strcmp(listener->address, address);
}

struct listener *listener_find(struct diagnosis *d, const char *address, uint64_t time)
{
	for (unsigned int i = d->listeners->len; i--;) {
		struct listener *listener = &g_array_index(d->listeners, struct listener, i);

		if (listener->since <= time && (!listener->until || listener->until > time) &&
		    listener_serves(d, listener, address))
			return listener;
	}
	return NULL;
}

static bool is_only_bound(const struct cm_id *id)
{
	for (int step = 0; step < CM_STEPS; step++)
		if (id->steps[step])
			return false;
	return !id->listen_id && !id->object.preexisting;
}

struct proc *listener_find_bound(struct diagnosis *d, const char *address)
{
	const GPtrArray *procs = model_procs(d->model);

	for (unsigned int i = 0; i < procs->len; i++) {
		struct listener bound = {.proc = procs->pdata[i]};

		if (!bound.proc)
			continue;
		for_each_live(object, bound.proc) {
			const struct cm_id *id = OBJECT_AS(cm_id, object);

			if (object->kind != OBJECT_CM_ID || !is_only_bound(id))
				continue;
			memcpy(bound.address, id->path.srcaddr, sizeof(bound.address));
			if (listener_serves(d, &bound, address))
				return bound.proc;
		}
	}
	return NULL;
}

static struct listener *listener_of(struct diagnosis *d, const struct object *object)
{
	for (unsigned int i = d->listeners->len; i--;) {
		struct listener *listener = &g_array_index(d->listeners, struct listener, i);

		if (listener->proc == object->owner && listener->cm_id == object->id)
			return listener;
	}
	return NULL;
}

void listener_started(struct diagnosis *d, const struct event *event, const struct cm_id *id)
{
	struct listener listener = {
		.proc = id->object.owner,
		.cm_id = id->object.id,
		.since = event->time - EVENT_DATA(event, cm_listen)->res.duration,
		.caller = id->callers[STEP_LISTEN],
	};

	if (id->steps[STEP_LISTEN] != event->time)
		return;
	memcpy(listener.address, id->path.srcaddr, sizeof(listener.address));
	if (d->listeners->len == MAX_LISTENERS)
		g_array_remove_range(d->listeners, 0, MAX_LISTENERS / 2);
	g_array_append_val(d->listeners, listener);
}

void listener_ended(struct diagnosis *d, const struct object *object)
{
	struct listener *listener;

	if (object->kind != OBJECT_CM_ID || !OBJECT_AS(cm_id, object)->steps[STEP_LISTEN])
		return;
	listener = listener_of(d, object);
	if (listener)
		listener->until = object->destroyed;
}
