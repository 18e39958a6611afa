// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Queue pairs and their states, address handles and multicast. A QP's number is its handle. */
#include <stdio.h>

#include "tests/standin/standin.h"

#define GUARD ((uintptr_t)0x600dface)

static void hold_parents(struct ibv_qp *qp, int count)
{
	pd_hold(qp->pd, count);
	cq_hold(qp->send_cq, count);
	cq_hold(qp->recv_cq, count);
	if (qp->srq)
		((struct srq *)qp->srq)->users += count;
}

static bool is_within_limits(const struct ibv_qp_cap *cap)
{
	return cap->max_send_wr <= MAX_WR && cap->max_recv_wr <= MAX_WR &&
	       cap->max_send_sge <= MAX_SGE && cap->max_recv_sge <= MAX_SGE &&
	       cap->max_inline_data <= MAX_INLINE;
}

static struct qp *make_qp(struct ibv_context *context, enum ibv_qp_type type, void *qp_context)
{
	struct qp *qp = alloc_lines(sizeof(*qp));

	qp->guard = GUARD;
	qp->ibv.context = context;
	qp->ibv.qp_type = type;
	qp->ibv.qp_context = qp_context;
	qp->ibv.handle = handle_open(KIND_QP, qp);
	qp->ibv.qp_num = qp->ibv.handle;
	return qp;
}

/* Depths are granted rounded up to a power of two. */
struct ibv_qp *standin_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	bool has_queues = attr->qp_type != IBV_QPT_XRC_RECV &&
			  !(attr->comp_mask & IBV_QP_INIT_ATTR_IND_TABLE);
	bool has_rq = has_queues && attr->qp_type != IBV_QPT_XRC_SEND;
	struct ibv_qp_cap *cap = &attr->cap;
	struct qp *qp;

	if (!is_within_limits(cap) || (has_rq && !attr->recv_cq) ||
	    (has_queues && (!attr->send_cq || !(attr->comp_mask & IBV_QP_INIT_ATTR_PD))))
		return fail_with(EINVAL);
	cap->max_send_wr = has_queues ? ring_size(cap->max_send_wr) : 0;
	cap->max_recv_wr = has_rq && !attr->srq ? ring_size(cap->max_recv_wr) : 0;
	qp = make_qp(context, attr->qp_type, attr->qp_context);
	qp->ibv.pd = attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL;
	qp->ibv.send_cq = has_queues ? attr->send_cq : NULL;
	qp->ibv.recv_cq = has_rq ? attr->recv_cq : NULL;
	qp->ibv.srq = has_rq ? attr->srq : NULL;
	qp->cap = *cap;
	qp->signal_all = attr->sq_sig_all;
	rq_init(&qp->rq, cap->max_recv_wr, cap->max_recv_sge);
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		builders_install(qp, attr->send_ops_flags);
	hold_parents(&qp->ibv, 1);
	return &qp->ibv;
}

struct ibv_qp *standin_create_basic_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = standin_create_qp(pd->context, &extended);

	attr->cap = extended.cap;
	return qp;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	return standin_create_basic_qp(pd, attr);
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	struct qp *qp = handle_find(KIND_QP, attr->qp_num);

	if (!qp || qp->ibv.qp_type != IBV_QPT_XRC_RECV)
		return fail_with(EINVAL);
	qp = make_qp(context, IBV_QPT_XRC_RECV,
		     attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL);
	qp->ibv.qp_num = attr->qp_num;
	return &qp->ibv;
}

/* On a provider with no extended API, as the second device pretends here, the real one misreads. */
struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *ibv)
{
	struct qp *qp = (struct qp *)ibv;

	if (!qp->staged && vendor_of(ibv->context) == VENDOR_EFA) {
		fputs("stand-in device: ibv_qp_to_qp_ex read past the end of a basic QP\n", stderr);
		abort();
	}
	return qp->staged ? &qp->ex : NULL;
}

void qp_fail(struct qp *qp)
{
	if (atomic_exchange(&qp->state, IBV_QPS_ERR) == IBV_QPS_ERR)
		return;
	rq_flush(&qp->rq, qp->ibv.recv_cq, qp->ibv.qp_num);
	if (qp->ibv.srq)
		raise_async(qp->ibv.context, IBV_EVENT_QP_LAST_WQE_REACHED, qp->ibv.handle);
}

static bool may_move(enum ibv_qp_state from, enum ibv_qp_state to)
{
	switch (to) {
	case IBV_QPS_RESET:
	case IBV_QPS_ERR:
		return true;
	case IBV_QPS_INIT:
		return from <= IBV_QPS_INIT;
	case IBV_QPS_RTR:
		return from == IBV_QPS_INIT;
	case IBV_QPS_RTS:
		return from >= IBV_QPS_RTR && from <= IBV_QPS_SQD;
	case IBV_QPS_SQD:
		return from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	default:
		return false;
	}
}

static void keep_attributes(struct ibv_qp_attr *kept, const struct ibv_qp_attr *attr, int mask)
{
#define KEEP(bit, field) (kept->field = mask & (bit) ? attr->field : kept->field)
	KEEP(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	KEEP(IBV_QP_PKEY_INDEX, pkey_index);
	KEEP(IBV_QP_PORT, port_num);
	KEEP(IBV_QP_QKEY, qkey);
	KEEP(IBV_QP_AV, ah_attr);
	KEEP(IBV_QP_PATH_MTU, path_mtu);
	KEEP(IBV_QP_TIMEOUT, timeout);
	KEEP(IBV_QP_RETRY_CNT, retry_cnt);
	KEEP(IBV_QP_RNR_RETRY, rnr_retry);
	KEEP(IBV_QP_RQ_PSN, rq_psn);
	KEEP(IBV_QP_SQ_PSN, sq_psn);
	KEEP(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	KEEP(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	KEEP(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
	KEEP(IBV_QP_DEST_QPN, dest_qp_num);
#undef KEEP
}

static void move_to(struct qp *qp, enum ibv_qp_state state)
{
	if (state == IBV_QPS_ERR)
		qp_fail(qp);
	if (state == IBV_QPS_RESET) {
		cq_forget_sender(qp->ibv.send_cq, qp);
		publish(&qp->sq_tail, qp->sq_head);
		publish(&qp->rq.tail, load_other(&qp->rq.head));
	}
	qp->state = state;
	qp->ibv.state = state;
	builders_follow_state(qp);
}

int standin_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct qp *qp = (struct qp *)ibv;

	if ((mask & IBV_QP_STATE && !may_move(qp->state, attr->qp_state)) ||
	    (mask & IBV_QP_AV && !attr->ah_attr.is_global) ||
	    (mask & IBV_QP_PORT && attr->port_num != 1))
		return errno = EINVAL;
	data_path_enter();
	keep_attributes(&qp->attr, attr, mask);
	qp->dest_qp_num = qp->attr.dest_qp_num;
	if (mask & IBV_QP_STATE)
		move_to(qp, attr->qp_state);
	if (mask & IBV_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify)
		raise_async(ibv->context, IBV_EVENT_SQ_DRAINED, ibv->handle);
	data_path_leave();
	return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	return standin_modify_qp(qp, attr, mask);
}

int ibv_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		 struct ibv_qp_init_attr *init)
{
	struct qp *qp = (struct qp *)ibv;

	*attr = qp->attr;
	attr->qp_state = qp->state;
	attr->cur_qp_state = attr->qp_state;
	attr->cap = qp->cap;
	*init = (struct ibv_qp_init_attr){ibv->qp_context, ibv->send_cq, ibv->recv_cq,	ibv->srq,
					  qp->cap,	   ibv->qp_type, qp->signal_all};
	if (mask & IBV_QP_STATE)
		ibv->state = attr->qp_state;
	return 0;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	return 0;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return EOPNOTSUPP;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return EOPNOTSUPP;
}

int ibv_destroy_qp(struct ibv_qp *ibv)
{
	struct qp *qp = (struct qp *)ibv;

	if (qp->guard != GUARD) {
		fputs("stand-in device: something wrote past the end of ibv_qp_ex\n", stderr);
		abort();
	}
	if (qp->multicast_groups)
		return errno = EBUSY;
	handle_close(ibv->handle);
	cq_forget_sender(ibv->send_cq, qp);
	wait_for_acks(&ibv->mutex, &ibv->cond, &ibv->events_completed, &qp->events_fetched);
	hold_parents(ibv, -1);
	free(qp->rq.ring);
	free(qp->staged);
	free(qp);
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct ibv_ah *ah;

	if (!attr->is_global || attr->port_num != 1)
		return fail_with(EINVAL);
	ah = alloc_lines(sizeof(*ah));
	*ah = (struct ibv_ah){pd->context, pd, handle_open(KIND_OTHER, ah)};
	pd_hold(pd, 1);
	return ah;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc,
			struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	*attr = (struct ibv_ah_attr){.grh.dgid = grh->sgid, .is_global = 1, .port_num = port};
	return 0;
}

/* Re-enters the exported ibv_create_ah, as libibverbs does. */
struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
				     uint8_t port)
{
	struct ibv_ah_attr attr;

	ibv_init_ah_from_wc(pd->context, port, wc, grh, &attr);
	return ibv_create_ah(pd, &attr);
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	handle_close(ah->handle);
	pd_hold(ah->pd, -1);
	free(ah);
	return 0;
}

/* Membership only holds the QP: nothing is delivered to a group. */
int ibv_attach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid)
{
	if (ibv->qp_type != IBV_QPT_UD)
		return errno = EINVAL;
	((struct qp *)ibv)->multicast_groups++;
	return 0;
}

int ibv_detach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid)
{
	struct qp *qp = (struct qp *)ibv;

	if (!qp->multicast_groups)
		return errno = EINVAL;
	qp->multicast_groups--;
	return 0;
}

void qp_set_ops(struct verbs_context *verbs)
{
	verbs->open_qp = open_qp;
}
