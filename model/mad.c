// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* MAD requests joined to their responses, by agent and transaction id. */
#include "model/internal.h"

#define METHOD_RESPONSE 0x80
#define MAX_PENDING 65536

struct pending_mad {
	struct umad_header header;
	uint64_t sent, caller;
};

/* The kernel overwrites the upper half of a transaction id. */
static void *transaction(const struct umad_header *header)
{
	return KEY((uint32_t)header->tid);
}

static void sent(struct mad_port *agent, const struct event *event)
{
	const struct ev_ib_umad_write *write = event->data;
	struct pending_mad pending = {write->mad, event->time - write->res.duration,
				      write->res.caller};

	/* Without a timeout the kernel expects no response. */
	if (write->res.rc || write->mad.method & METHOD_RESPONSE || !write->mad.timeout_ms)
		return;
	if (g_hash_table_size(agent->pending) >= MAX_PENDING)
		g_hash_table_remove_all(agent->pending);
	g_hash_table_insert(agent->pending, transaction(&write->mad),
			    g_memdup2(&pending, sizeof(pending)));
}

static void received(struct model *model, struct mad_port *agent, const struct event *event)
{
	const struct umad_header *header = event->data;
	const struct pending_mad *pending =
		g_hash_table_lookup(agent->pending, transaction(header));
	struct mad_exchange exchange = {.agent = agent, .request = header, .ended = event->time};

	if (event->id == EV_ib_umad_read_send)
		exchange.status = header->status;
	else if (pending && header->method & METHOD_RESPONSE)
		exchange.response = header;
	else
		return;
	if (pending) {
		exchange.request = &pending->header;
		exchange.sent = pending->sent;
		exchange.caller = pending->caller;
	}
	NOTIFY(model, mad, &exchange);
	g_hash_table_remove(agent->pending, transaction(header));
}

struct object *mad_event(struct model *model, struct proc *proc, const struct event *event)
{
	/* Every event of the class starts with the agent's id. */
	const struct mad_agent *attr = event->data;
	struct mad_port *agent;

	if (event->id == EV_ib_mad_unregister_agent)
		return destroy_event(model, proc, event, OBJECT_MAD_AGENT);
	if (event->id == EV_ib_mad_create_agent) {
		agent = object_new(model, proc, event, attr->agent_id, OBJECT_MAD_AGENT);
		if (!agent)
			return NULL;
		agent->attr = *attr;
		return object_announce(model, &agent->object);
	}
	agent = OBJECT_AS(mad_port, object_find(model, proc, attr->agent_id, OBJECT_MAD_AGENT));
	if (agent && event->id == EV_ib_umad_write)
		sent(agent, event);
	else if (agent && (event->id == EV_ib_umad_read_recv || event->id == EV_ib_umad_read_send))
		received(model, agent, event);
	return OBJECT_AS(object, agent);
}
