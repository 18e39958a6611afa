// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the program asks of the connection manager. Each is recorded before it is made. */
#include <errno.h>

#include "librdmacm/id.h"

struct request {
	struct rdma_cm_id *id;
	struct cm_id *cm;
	struct cm_path path;
	uint32_t events_seen;
	bool synchronous;
};

static struct request request_on(struct rdma_cm_id *id)
{
	struct cm_id *cm = cm_id_of(id);

	return (struct request){id, cm, cm_path_of(cm, id), thread.cm_events_seen,
				cm && READ_ONCE(cm->synchronous)};
}

#define EMIT_REQUEST(name, ...) \
	object_emit(request.cm, 0, EV_##name, \
		    &(struct ev_##name){request.path, __VA_ARGS__.caller = call.result.caller})

/* For a request that no event answers. */
static int request_ended(struct call *call, const struct request *request, int status)
{
	return call_return(call, request->path.cm_id, status);
}

static int request_answered(struct call *call, const struct request *request, int status)
{
	call_status(call, status);
	/* A call that failed early leaves the previous event, which was a success, in the id. */
	if (request->synchronous && request->id->event && (!status || request->id->event->status))
		cm_note_own_event(call, request->id, request->events_seen);
	return request_ended(call, request, status);
}

static int resolving_ended(struct call *call, const struct request *request, int status)
{
	/* EAGAIN is a synchronous id on a non-blocking descriptor, as an rsocket may be. */
	if (call_status(call, status).rc && call->result.rc != -EAGAIN &&
	    thread.cm_events_seen == request->events_seen)
		cm_explain_address();
	return request_answered(call, request, status);
}

WRAP(int, rdma_resolve_addr, "@@RDMACM_1.0",
     (struct rdma_cm_id * id, struct sockaddr *source, struct sockaddr *destination,
      int timeout_ms))
{
	if (cm_endpoint_in_making())
		return REAL(rdma_resolve_addr)(id, source, destination, timeout_ms);
	TRACED_CM_CALL(rdma_resolve_addr, id, source, destination, timeout_ms);
	struct request request = request_on(id);

	if (source)
		address_to_text(source, request.path.srcaddr);
	address_to_text(destination, request.path.dstaddr);
	EMIT_REQUEST(cm_resolve_addr, timeout_ms, );
	return resolving_ended(&call, &request,
			       REAL(rdma_resolve_addr)(id, source, destination, timeout_ms));
}

WRAP(int, rdma_resolve_route, "@@RDMACM_1.0", (struct rdma_cm_id * id, int timeout_ms))
{
	TRACED_CM_CALL(rdma_resolve_route, id, timeout_ms);
	struct request request = request_on(id);

	EMIT_REQUEST(cm_resolve_route, timeout_ms, );
	return resolving_ended(&call, &request, REAL(rdma_resolve_route)(id, timeout_ms));
}

static uint32_t qp_num_of(const struct rdma_cm_id *id, const struct rdma_conn_param *param)
{
	if (id->qp)
		return id->qp->qp_num;
	return param ? param->qp_num : 0;
}

WRAP(int, rdma_connect, "@@RDMACM_1.0", (struct rdma_cm_id * id, struct rdma_conn_param *param))
{
	TRACED_CM_CALL(rdma_connect, id, param);
	struct request request = request_on(id);

	if (id->qp_type == IBV_QPT_UD) {
		EMIT_REQUEST(cm_send_sidr_req, );
	} else {
		if (request.cm)
			WRITE_ONCE(request.cm->active, true);
		EMIT_REQUEST(cm_send_req, qp_num_of(id, param), cm_param_of(param), );
	}
	return request_answered(&call, &request, REAL(rdma_connect)(id, param));
}

WRAP(int, rdma_accept, "@@RDMACM_1.0", (struct rdma_cm_id * id, struct rdma_conn_param *param))
{
	TRACED_CM_CALL(rdma_accept, id, param);
	struct request request = request_on(id);

	if (id->qp_type == IBV_QPT_UD) {
		EMIT_REQUEST(cm_send_sidr_rep, );
		return request_ended(&call, &request, REAL(rdma_accept)(id, param));
	}
	EMIT_REQUEST(cm_send_rep, qp_num_of(id, param), cm_param_of(param), );
	return request_answered(&call, &request, REAL(rdma_accept)(id, param));
}

#define WRAP_REJECT(name, version) \
	WRAP(int, name, version, (struct rdma_cm_id * id, const void *data, uint8_t length)) \
	{ \
		TRACED_CM_CALL(name, id, data, length); \
		struct request request = request_on(id); \
\
		EMIT_REQUEST(cm_send_rej, ); \
		return request_ended(&call, &request, REAL(name)(id, data, length)); \
	}

WRAP_REJECT(rdma_reject, "@@RDMACM_1.0")
WRAP_REJECT(rdma_reject_ece, "@RDMACM_1.3")

WRAP(int, rdma_establish, "@RDMACM_1.2", (struct rdma_cm_id * id))
{
	TRACED_CM_CALL(rdma_establish, id);
	struct request request = request_on(id);

	EMIT_REQUEST(cm_send_rtu, );
	return request_ended(&call, &request, REAL(rdma_establish)(id));
}

WRAP(int, rdma_notify, "@@RDMACM_1.0", (struct rdma_cm_id * id, enum ibv_event_type event))
{
	TRACED_CM_CALL(rdma_notify, id, event);
	uint32_t cm_id = id_of(cm_id_of(id));

	return call_return(&call, cm_id, REAL(rdma_notify)(id, event));
}

WRAP(int, rdma_disconnect, "@@RDMACM_1.0", (struct rdma_cm_id * id))
{
	TRACED_CM_CALL(rdma_disconnect, id);
	struct request request = request_on(id);

	EMIT_REQUEST(cm_disconnect, );
	return request_answered(&call, &request, REAL(rdma_disconnect)(id));
}

/* The two events are alike. */
static void emit_group(enum event_id id, const struct call *call, const struct request *request,
		       const struct sockaddr *group)
{
	struct ev_cm_join event = {request->path, .caller = call->result.caller};

	address_to_text(group, event.group);
	object_emit(request->cm, 0, id, &event);
}

WRAP(int, rdma_join_multicast, "@@RDMACM_1.0",
     (struct rdma_cm_id * id, struct sockaddr *group, void *context))
{
	TRACED_CM_CALL(rdma_join_multicast, id, group, context);
	struct request request = request_on(id);

	emit_group(EV_cm_join, &call, &request, group);
	return request_answered(&call, &request, REAL(rdma_join_multicast)(id, group, context));
}

WRAP(int, rdma_join_multicast_ex, "@RDMACM_1.1",
     (struct rdma_cm_id * id, struct rdma_cm_join_mc_attr_ex *attr, void *context))
{
	TRACED_CM_CALL(rdma_join_multicast_ex, id, attr, context);
	struct request request = request_on(id);

	emit_group(EV_cm_join, &call, &request,
		   attr->comp_mask & RDMA_CM_JOIN_MC_ATTR_ADDRESS ? attr->addr : NULL);
	return request_answered(&call, &request, REAL(rdma_join_multicast_ex)(id, attr, context));
}

WRAP(int, rdma_leave_multicast, "@@RDMACM_1.0", (struct rdma_cm_id * id, struct sockaddr *group))
{
	TRACED_CM_CALL(rdma_leave_multicast, id, group);
	struct request request = request_on(id);

	emit_group(EV_cm_leave, &call, &request, group);
	call_enter(&call, request.path.cm_id);
	return request_ended(&call, &request, REAL(rdma_leave_multicast)(id, group));
}
