// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Queue pairs: creation, transitions, multicast groups. */
#include <errno.h>

#include "providers/trace/shim.h"
#include "runtime/process.h"

static void forget_qp(struct object *object)
{
	shim_free_builder(((struct qp *)object)->builder);
}

struct object_table qps = {&empty_index, sizeof(struct qp), forget_qp};

/* A provider may round a queue up beyond what it reports, but not this far. */
struct queue_limits queue_limits(uint32_t max_wr, uint32_t max_sge)
{
	return (struct queue_limits){
		.max_chain = max_wr < INT32_MAX / 4 ? 4 * max_wr + 1024 : INT32_MAX,
		.max_sge = max_sge > EVENT_MAX_SGES ? EVENT_MAX_SGES : max_sge + !max_sge,
	};
}

WRAP(struct ibv_qp_ex *, ibv_qp_to_qp_ex, "@IBVERBS_1.6", (struct ibv_qp * ibv_qp))
{
	struct ibv_qp_ex *qp_ex = REAL(ibv_qp_to_qp_ex)(ibv_qp);
	struct qp *qp = qp_ex ? qp_of(ibv_qp) : NULL;
	int saved_errno;

	if (likely(!qp || !LOAD_ACQUIRE(qp->adopted)))
		return qp_ex;
	saved_errno = errno;
	runtime_lock();
	if (qp->adopted)
		shim_take_qp_ex(qp, qp_ex, 0);
	STORE_RELEASE(qp->adopted, false);
	runtime_unlock();
	errno = saved_errno;
	return qp_ex;
}

/*
 * ibv_qp_to_qp_ex reads past the end of a QP whose provider has no extended API, such as siw, so it
 * is asked only about one that was made for that API. mlx5 also takes the request in its own
 * attributes.
 */
static struct ibv_qp_ex *extended_part(const struct call *call,
				       const struct ibv_qp_init_attr_ex *attr, struct ibv_qp *qp)
{
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    !(call && call->result.call == CALL_mlx5dv_create_qp))
		return NULL;
	return REAL(ibv_qp_to_qp_ex)(qp);
}

static void describe_queues(struct ev_qp_create *event, const struct ibv_qp_init_attr_ex *attr)
{
	if (attr->comp_mask & IBV_QP_INIT_ATTR_PD)
		event->pd_id = id_of(pd_of(attr->pd));
	if (attr->comp_mask & IBV_QP_INIT_ATTR_XRCD)
		event->xrcd_id = known_id(&xrcds, attr->xrcd);
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		event->send_ops = attr->send_ops_flags;
	/* Some types ignore these pointers, so they are followed only once the QP itself holds them. */
	event->send_cq_id = known_id(&cqs, attr->send_cq);
	event->recv_cq_id = known_id(&cqs, attr->recv_cq);
	event->srq_id = known_id(&srqs, attr->srq);
}

static void adopt_queues(struct ibv_qp *qp)
{
	if (qp->qp_type == IBV_QPT_RC || qp->qp_type == IBV_QPT_UC || qp->qp_type == IBV_QPT_UD) {
		cq_of(qp->send_cq);
		cq_of(qp->recv_cq);
		srq_of(qp->srq);
	}
}

static struct qp *new_qp(struct ibv_qp *ibv_qp, const struct device *device, struct ibv_qp_cap cap)
{
	struct qp *qp = device && ibv_qp ? object_new(&qps, ibv_qp, device->object.id) : NULL;

	if (qp) {
		qp->type = ibv_qp->qp_type;
		qp->addresses_each = qp->type == IBV_QPT_UD || qp->type == IBV_QPT_XRC_SEND;
		qp->post_send = device->real.context.ops.post_send;
		qp->recv.post = (post_recv_fn *)device->real.context.ops.post_recv;
		qp->send_limits = queue_limits(cap.max_send_wr, cap.max_send_sge);
		qp->recv.limits = queue_limits(cap.max_recv_wr, cap.max_recv_sge);
	}
	return qp;
}

struct ibv_qp *qp_created(struct call *call, struct ibv_context *context,
			  const struct ibv_qp_init_attr_ex *attr, struct ibv_qp_cap asked,
			  struct ibv_qp *ibv_qp)
{
	struct ibv_qp_cap granted = ibv_qp ? attr->cap : (struct ibv_qp_cap){};
	struct ev_qp_create event = {
		.qp_num = ibv_qp ? ibv_qp->qp_num : 0,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all != 0,
		.asked_send_wr = asked.max_send_wr,
		.asked_recv_wr = asked.max_recv_wr,
		.asked_send_sge = asked.max_send_sge,
		.asked_recv_sge = asked.max_recv_sge,
		.asked_inline = asked.max_inline_data,
		.max_send_wr = granted.max_send_wr,
		.max_recv_wr = granted.max_recv_wr,
		.max_send_sge = granted.max_send_sge,
		.max_recv_sge = granted.max_recv_sge,
		.max_inline = granted.max_inline_data,
		.res = call_pointer(call, ibv_qp),
	};
	struct ibv_qp_ex *qp_ex;
	struct qp *qp;

	if (call_is_nested(call))
		return ibv_qp;
	event.on = HANDLE_OF(context, ibv_qp);
	if (ibv_qp)
		adopt_queues(ibv_qp);
	if (event.res.rc == -ENOMEM)
		process_explain_memlock();
	describe_queues(&event, attr);
	qp = new_qp(ibv_qp, device_of(context), granted);
	if (qp)
		qp->adopted = !call;
	object_created(&qps, qp, ibv_qp, EV_qp_create, &event);
	qp_ex = qp ? extended_part(call, attr, ibv_qp) : NULL;
	if (qp_ex)
		shim_take_qp_ex(qp, qp_ex, event.send_ops);
	return ibv_qp;
}

struct ibv_qp *qp_created_on_pd(struct call *call, struct ibv_pd *pd,
				const struct ibv_qp_init_attr *attr, struct ibv_qp_cap asked,
				struct ibv_qp *qp)
{
	struct ibv_qp_init_attr_ex attr_ex = {
		attr->qp_context, attr->send_cq,    attr->recv_cq,	 attr->srq, attr->cap,
		attr->qp_type,	  attr->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd,
	};

	return qp_created(call, pd->context, &attr_ex, asked, qp);
}

/* Asking for the capabilities alone leaves qp->state as the program last set it. */
static void adopt_qp(void *key)
{
	__typeof__(ibv_query_qp) *query = UNWRAPPED(ibv_query_qp, "IBVERBS_1.1");
	struct ibv_qp *qp = key;
	struct ibv_qp_init_attr init = {};
	struct ibv_qp_attr attr = {};
	struct ibv_qp_init_attr_ex attr_ex = {
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.srq = qp->srq,
		.qp_type = qp->qp_type,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = qp->qp_type == IBV_QPT_XRC_RECV ? NULL : qp->pd,
	};

	if (query && !query(qp, &attr, IBV_QP_CAP, &init)) {
		attr_ex.cap = attr.cap;
		attr_ex.sq_sig_all = init.sq_sig_all;
	}
	qp_created(NULL, qp->context, &attr_ex, attr_ex.cap, qp);
}

struct qp *qp_of(struct ibv_qp *qp)
{
	return object_adopt(&qps, qp, adopt_qp);
}

WRAP(struct ibv_qp *, ibv_create_qp, "@@IBVERBS_1.1",
     (struct ibv_pd * pd, struct ibv_qp_init_attr *attr))
{
	TRACED_CREATE(ibv_create_qp, qps);
	struct ibv_qp_cap asked = attr->cap;

	return qp_created_on_pd(&call, pd, attr, asked, REAL(ibv_create_qp)(pd, attr));
}

struct ibv_qp *shim_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	TRACED_CREATE_SLOT(ibv_create_qp_ex, qps);
	struct ibv_qp_cap asked = attr->cap;

	return qp_created(&call, context, attr, asked,
			  provider_of(context)->create_qp_ex(context, attr));
}

struct ibv_qp *shim_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	TRACED_CREATE_SLOT(ibv_open_qp, qps);
	struct ibv_qp_init_attr_ex attr_ex = {
		.qp_type = attr->qp_type, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = attr->xrcd};

	return qp_created(&call, context, &attr_ex, attr_ex.cap,
			  provider_of(context)->open_qp(context, attr));
}

#define MASKED(bit, field) (mask & IBV_QP_##bit ? attr->field : 0)

static struct ev_qp_modify describe_change(uint8_t old_state, const struct ibv_qp_attr *attr,
					   int mask)
{
	return (struct ev_qp_modify){
		.old_state = old_state,
		.qp_state = mask & IBV_QP_STATE ? attr->qp_state : old_state,
		.attr_mask = mask,
		.port_num = MASKED(PORT, port_num),
		.pkey_index = MASKED(PKEY_INDEX, pkey_index),
		.qkey = MASKED(QKEY, qkey),
		.access = MASKED(ACCESS_FLAGS, qp_access_flags),
		.path_mtu = MASKED(PATH_MTU, path_mtu),
		.dest_qp_num = MASKED(DEST_QPN, dest_qp_num),
		.rq_psn = MASKED(RQ_PSN, rq_psn),
		.sq_psn = MASKED(SQ_PSN, sq_psn),
		.max_rd_atomic = MASKED(MAX_QP_RD_ATOMIC, max_rd_atomic),
		.max_dest_rd_atomic = MASKED(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
		.min_rnr_timer = MASKED(MIN_RNR_TIMER, min_rnr_timer),
		.timeout = MASKED(TIMEOUT, timeout),
		.retry_cnt = MASKED(RETRY_CNT, retry_cnt),
		.rnr_retry = MASKED(RNR_RETRY, rnr_retry),
		.ah = mask & IBV_QP_AV ? ah_path_of(&attr->ah_attr) : (struct ah_path){},
	};
}

WRAP(int, ibv_modify_qp, "@@IBVERBS_1.1",
     (struct ibv_qp * ibv_qp, struct ibv_qp_attr *attr, int mask))
{
	TRACED_CALL(ibv_modify_qp);
	struct qp *qp = qp_of(ibv_qp);
	uint8_t old_state = ibv_qp->state;
	int status = REAL(ibv_modify_qp)(ibv_qp, attr, mask);
	struct call_result result = call_status(&call, status);
	struct ev_qp_modify event = describe_change(old_state, attr, mask);

	shim_retake_qp_ex(qp, ibv_qp);
	event.qp_id = id_of(qp);
	event.res = result;
	/* The GID table may have changed since the device was opened. */
	if (status && (mask & IBV_QP_AV))
		device_describe_ports(ibv_qp->context);
	object_emit(status ? NULL : qp, event.old_state << 8 | event.qp_state, EV_qp_modify,
		    &event);
	return status;
}

WRAP(int, ibv_destroy_qp, "@@IBVERBS_1.1", (struct ibv_qp * ibv_qp))
{
	TRACED_CALL(ibv_destroy_qp);
	struct qp *qp = object_find(&qps, ibv_qp);

	/* A reader must know whether the program looked for what the QP still owes. */
	shim_report_idle(object_find(&cqs, ibv_qp->send_cq), false);
	shim_report_idle(object_find(&cqs, ibv_qp->recv_cq), false);
	call_enter(&call, id_of(qp));
	return object_destroy_ended(&call, &qps, qp, EV_qp_destroy, REAL(ibv_destroy_qp)(ibv_qp));
}

/* The two events are alike. */
static int group_changed(struct call *call, enum event_id id, struct ibv_qp *qp,
			 const union ibv_gid *gid, uint16_t lid, int status)
{
	struct ev_mcast_attach event = {.lid = lid, .res = call_status(call, status)};

	event.qp_id = id_of(qp_of(qp));
	gid_to_text(gid, event.gid);
	emit(id, &event);
	return status;
}

WRAP(int, ibv_attach_mcast, "@@IBVERBS_1.1",
     (struct ibv_qp * qp, const union ibv_gid *gid, uint16_t lid))
{
	TRACED_CALL(ibv_attach_mcast);

	return group_changed(&call, EV_mcast_attach, qp, gid, lid,
			     REAL(ibv_attach_mcast)(qp, gid, lid));
}

WRAP(int, ibv_detach_mcast, "@@IBVERBS_1.1",
     (struct ibv_qp * qp, const union ibv_gid *gid, uint16_t lid))
{
	TRACED_CALL(ibv_detach_mcast);

	return group_changed(&call, EV_mcast_detach, qp, gid, lid,
			     REAL(ibv_detach_mcast)(qp, gid, lid));
}
