// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The model pairs two ends as their events come, which needs the very order that is sought here. So
 * each host gets a model of its own, each end of a connection is noted under its two addresses, and
 * the ends are paired afterwards.
 */
#include "model/align.h"

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "model/model.h"
#include "reader/clocks.h"

/*
 * Of each of these, an end's n-th cause precedes the other end's n-th effect. That stays true if
 * effects are missing from the trace, and not if causes are.
 */
enum chain {
	/* A QP is created; its number is given to the other's move to RTR. */
	CHAIN_NUMBER,
	/* A QP enters RTR; it answers a request of the other's. */
	CHAIN_READY,
	/* A message is posted; it is received. */
	CHAIN_MESSAGE,
	/* A receive is posted; a message is acknowledged. */
	CHAIN_ROOM,
	/* The last request that the other end answered is posted; that QP is destroyed. */
	CHAIN_LIFE,
	/* A connect, an accept or a reject; the CM event that it gives. */
	CHAIN_HANDSHAKE,
	CHAINS
};

enum role {
	CAUSE,
	EFFECT,
	ROLES
};

struct end {
	const struct host *host;
	/* "own>other" and "other>own", once both addresses are known. */
	char *name, *mirror;
	/* Another end has the name too, so neither can be trusted. */
	bool is_ambiguous;
	GArray *times[ROLES][CHAINS];
};

struct alignment {
	GPtrArray *ends;
	GHashTable *by_name;
	/* That of the host being read. */
	struct model *model;
	unsigned int slot;
	/* The current event happened before the time that it bears. */
	bool is_restamped;
};

static void end_free(void *data)
{
	struct end *end = data;

	for (int role = 0; role < ROLES; role++)
		for (int chain = 0; chain < CHAINS; chain++)
			if (end->times[role][chain])
				g_array_unref(end->times[role][chain]);
	g_free(end->name);
	g_free(end->mirror);
	g_free(end);
}

static struct end *end_of(struct alignment *a, struct object *object)
{
	struct end *end = object->data[a->slot];

	if (!end) {
		end = object->data[a->slot] = g_new0(struct end, 1);
		end->host = object->owner->process->host;
		g_ptr_array_add(a->ends, end);
	}
	return end;
}

/* Only a run from 0 with no gap is kept. A later cause takes an earlier one's place. */
static void note(struct alignment *a, struct object *object, enum role role, enum chain chain,
		 uint64_t n, uint64_t time)
{
	GArray **times = &end_of(a, object)->times[role][chain];

	if (role == CAUSE && a->is_restamped)
		return;
	*times = *times ?: g_array_new(false, false, sizeof(time));
	if (n == (*times)->len)
		g_array_append_val(*times, time);
	else if (n < (*times)->len && role == CAUSE && chain != CHAIN_HANDSHAKE)
		g_array_index(*times, uint64_t, n) = time;
}

static void note_effect(struct alignment *a, struct qp *qp, enum chain chain, uint64_t time)
{
	const GArray *times = end_of(a, &qp->object)->times[EFFECT][chain];

	note(a, &qp->object, EFFECT, chain, times ? times->len : 0, time);
}

static void name_end(struct alignment *a, struct object *object, const char *own, const char *other)
{
	struct end *end = end_of(a, object), *namesake;

	if (end->name)
		return;
	end->name = g_strconcat(own, ">", other, NULL);
	end->mirror = g_strconcat(other, ">", own, NULL);
	namesake = g_hash_table_lookup(a->by_name, end->name);
	if (namesake)
		namesake->is_ambiguous = end->is_ambiguous = true;
	else
		g_hash_table_insert(a->by_name, end->name, end);
}

static void qp_connected(struct alignment *a, struct qp *qp, const struct event *event)
{
	const struct ah_path *path = &qp->attr.ah;
	g_autofree char *own = NULL, *other = NULL;
	const struct ev_port *port;
	const struct ev_gid *gid;

	if (!qp->object.device)
		return;
	port = device_port(qp->object.device, path->ah_port_num);
	gid = device_gid(qp->object.device, path->ah_port_num ?: qp->attr.port_num ?: 1, path->sgid_index);
	if (path->is_global && gid) {
		own = g_strdup_printf("%s %u", gid->gid, qp->qp_num);
		other = g_strdup_printf("%s %u", path->dgid, qp->attr.dest_qp_num);
	} else if (port && port->lid) {
		own = g_strdup_printf("lid %u %u", port->lid, qp->qp_num);
		other = g_strdup_printf("lid %u %u", path->dlid, qp->attr.dest_qp_num);
	} else {
		return;
	}
	name_end(a, &qp->object, own, other);
	note(a, &qp->object, EFFECT, CHAIN_NUMBER, 0, event->time);
	note(a, &qp->object, CAUSE, CHAIN_READY, 0,
	     event->time - EVENT_DATA(event, qp_modify)->res.duration);
}

static bool answers_handshake(const struct ev_cm_event_handler *got, const struct cm_id *id)
{
	if (id->listen_id)
		return got->event == RDMA_CM_EVENT_CONNECT_REQUEST;
	return got->event == RDMA_CM_EVENT_ESTABLISHED ||
	       got->event == RDMA_CM_EVENT_CONNECT_RESPONSE ||
	       (got->event == RDMA_CM_EVENT_REJECTED && got->status == REJECTED_BY_CONSUMER);
}

static void cm_step(struct alignment *a, struct cm_id *id, const struct event *event)
{
	bool is_cause = event->id == EV_cm_send_req || event->id == EV_cm_send_rep ||
			event->id == EV_cm_send_rej || event->id == EV_cm_send_sidr_req ||
			event->id == EV_cm_send_sidr_rep;

	if (!is_cause && !(event->id == EV_cm_event_handler && answers_handshake(event->data, id)))
		return;
	name_end(a, &id->object, id->path.srcaddr, id->path.dstaddr);
	note(a, &id->object, is_cause ? CAUSE : EFFECT, CHAIN_HANDSHAKE, 0, event->time);
}

static void on_event(void *context, const struct event *event, struct proc *proc,
		     struct object *object)
{
	struct qp *qp = OBJECT_AS(qp, object);

	if (!object)
		return;
	if (object->kind == OBJECT_CM_ID)
		cm_step(context, OBJECT_AS(cm_id, object), event);
	else if (object->kind != OBJECT_QP)
		return;
	else if (event->id == EV_qp_create && qp->init.res.call != CALL_adopted &&
		 qp->init.res.call != CALL_ibv_open_qp)
		note(context, object, CAUSE, CHAIN_NUMBER, 0, event->time);
	else if (event->id == EV_qp_modify && qp->connected == event->time)
		qp_connected(context, qp, event);
}

/* Its counts start again, and so it is a new end. */
static void on_resetting(void *context, struct qp *qp)
{
	struct alignment *a = context;

	if (end_of(a, &qp->object)->name)
		qp->object.data[a->slot] = NULL;
}

static void on_posted(void *context, const struct request *request)
{
	const struct queue *queue = request->queue;

	if (queue->object->kind != OBJECT_QP || queue->object->bypassed || !queue_is_whole(queue))
		return;
	if (!queue->is_send)
		note(context, queue->object, CAUSE, CHAIN_ROOM, request->serial, request->posted);
	else if (opcode_consumes_receive(request->opcode))
		note(context, queue->object, CAUSE, CHAIN_MESSAGE, request->message,
		     request->posted);
}

/* Only RC waits for the other end, and a bind or a local invalidation does not. */
static bool was_answered(const struct completion *completion)
{
	const struct ev_completion *wc = completion->wc;

	if (!completion->request || completion->ambiguous || !completion->request->queue->is_send ||
	    completion->qp->init.qp_type != IBV_QPT_RC)
		return false;
	return wc->status
		       ? wc->status == IBV_WC_REM_ACCESS_ERR || wc->status == IBV_WC_REM_OP_ERR ||
				 wc->status == IBV_WC_REM_INV_REQ_ERR ||
				 wc->status == IBV_WC_RNR_RETRY_EXC_ERR
		       : wc->opcode <= IBV_WC_FETCH_ADD;
}

static void on_completion(void *context, const struct completion *completion)
{
	const struct ev_completion *wc = completion->wc;
	struct qp *qp = completion->qp;

	if (!qp || wc->qp_num == EVENT_UNKNOWN)
		return;
	if (!wc->status && wc->opcode & IBV_WC_RECV)
		note_effect(context, qp, CHAIN_MESSAGE, completion->time);
	if (!was_answered(completion))
		return;
	note(context, &qp->object, EFFECT, CHAIN_READY, 0, completion->time);
	note(context, &qp->object, CAUSE, CHAIN_LIFE, 0, completion->request->posted);
	if (!wc->status && opcode_consumes_receive(completion->request->opcode))
		note_effect(context, qp, CHAIN_ROOM, completion->time);
}

static void on_ended(void *context, struct object *object)
{
	if (object->kind == OBJECT_QP && object->fate == FATE_DESTROYED)
		note(context, object, EFFECT, CHAIN_LIFE, 0, object->destroyed);
}

static void look(void *arg, const struct event *event, bool is_restamped)
{
	static const struct observer observer = {.event = on_event,
						 .ended = on_ended,
						 .resetting = on_resetting,
						 .posted = on_posted,
						 .completion = on_completion};
	struct alignment *a = arg;

	if (!event) {
		g_clear_pointer(&a->model, model_free);
		return;
	}
	if (!a->model) {
		a->model = model_new();
		a->slot = model_observe(a->model, &observer, a);
	}
	a->is_restamped = is_restamped;
	model_feed(a->model, event);
}

static void add_bounds(struct clocks *clocks, const struct end *from, const struct end *to)
{
	for (int chain = 0; chain < CHAINS; chain++) {
		const GArray *causes = from->times[CAUSE][chain],
			     *effects = to->times[EFFECT][chain];

		for (unsigned int n = 0; causes && effects && n < MIN(causes->len, effects->len);
		     n++)
			clocks_add(clocks, from->host, g_array_index(causes, uint64_t, n), to->host,
				   g_array_index(effects, uint64_t, n));
	}
}

void align_clocks(struct trace *trace)
{
	struct alignment a;

	if (trace_hosts(trace)->len < 2)
		return;
	a = (struct alignment){g_ptr_array_new_with_free_func(end_free),
			       g_hash_table_new(g_str_hash, g_str_equal)};
	trace_look_ahead(trace, look, &a);
	for (unsigned int i = 0; i < a.ends->len; i++) {
		const struct end *end = a.ends->pdata[i];
		const struct end *other =
			end->name ? g_hash_table_lookup(a.by_name, end->mirror) : NULL;

		if (other && other->host != end->host && !end->is_ambiguous && !other->is_ambiguous)
			add_bounds(trace_clocks(trace), end, other);
	}
	clocks_solve(trace_clocks(trace));
	g_hash_table_unref(a.by_name);
	g_ptr_array_unref(a.ends);
}
