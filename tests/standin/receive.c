// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Receive queues: a QP's own, SRQs (with XRC) and WQs. No traffic ever reaches a WQ. */
#include "tests/standin/standin.h"

struct wq {
	struct ibv_wq ibv;
	struct rq rq;
};

void rq_init(struct rq *rq, uint32_t max_wr, uint32_t max_sge)
{
	rq->mask = ring_size(max_wr) - 1;
	rq->ring = alloc_lines((rq->mask + 1) * sizeof(*rq->ring));
	rq->max_wr = max_wr;
	rq->max_sge = max_sge;
}

static uint32_t rq_depth(struct rq *rq)
{
	return load_other(&rq->head) - load_other(&rq->tail);
}

static int rq_append(struct rq *rq, const struct ibv_recv_wr *wr)
{
	uint32_t head = load_own(&rq->head);
	uint64_t length = 0;

	if (unlikely((uint32_t)wr->num_sge > rq->max_sge))
		return EINVAL;
	if (unlikely(rq_depth(rq) >= rq->max_wr))
		return ENOMEM;
	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	rq->ring[head & rq->mask] = (struct rqe){wr->wr_id, length};
	publish(&rq->head, head + 1);
	return 0;
}

static int rq_post(struct rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int error = 0;

	data_path_enter();
	for (; wr; wr = wr->next) {
		error = rq_append(rq, wr);
		if (unlikely(error)) {
			*bad_wr = wr;
			break;
		}
	}
	data_path_leave();
	return error;
}

static bool rq_take(struct rq *rq, struct rqe *rqe)
{
	uint32_t tail = load_own(&rq->tail);

	if (tail == load_other(&rq->head))
		return false;
	*rqe = rq->ring[tail & rq->mask];
	publish(&rq->tail, tail + 1);
	return true;
}

void rq_flush(struct rq *rq, struct ibv_cq *cq, uint32_t qp_num)
{
	struct rqe rqe;

	data_path_enter();
	while (rq_take(rq, &rqe)) {
		struct cqe *cqe = cq_reserve(cq);

		if (!cqe)
			continue;
		*cqe = (struct cqe){
			.wr_id = rqe.wr_id, .qp_num = qp_num, .status = IBV_WC_WR_FLUSH_ERR};
		cq_commit(cq, cqe);
	}
	data_path_leave();
}

int qp_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct qp *qp = (struct qp *)ibv;
	int error;

	if (unlikely(qp->state == IBV_QPS_RESET || ibv->srq)) {
		*bad_wr = wr;
		return EINVAL;
	}
	error = rq_post(&qp->rq, wr, bad_wr);
	if (unlikely(qp->state == IBV_QPS_ERR))
		rq_flush(&qp->rq, ibv->recv_cq, ibv->qp_num);
	return error;
}

int srq_post_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return rq_post(&((struct srq *)srq)->rq, wr, bad_wr);
}

static uint8_t receive_flags(const struct qp *sender, enum ibv_wr_opcode opcode)
{
	uint8_t flags = is_datagram(sender) ? IBV_WC_GRH : 0;

	if (opcode == IBV_WR_SEND_WITH_INV)
		return flags | IBV_WC_WITH_INV;
	return opcode == IBV_WR_SEND ? flags : flags | IBV_WC_WITH_IMM;
}

/* Consumes one receive, and returns the status that a reliable sender sees. Nothing retries. */
enum ibv_wc_status receive_message(struct qp *receiver, struct qp *sender, const struct wqe *wqe)
{
	bool is_write = wqe->opcode == IBV_WR_RDMA_WRITE_WITH_IMM, too_long;
	uint64_t length = wqe->length + (is_datagram(sender) ? sizeof(struct ibv_grh) : 0);
	struct srq *srq = (struct srq *)receiver->ibv.srq;
	struct ibv_cq *cq = receiver->ibv.recv_cq;
	struct cqe *cqe;
	struct rqe rqe;

	if (unlikely(receiver->ibv.qp_type == IBV_QPT_XRC_RECV)) {
		srq = handle_find(KIND_SRQ, wqe->remote_srqn);
		if (!srq || !srq->xrc_cq)
			return IBV_WC_REM_INV_REQ_ERR;
		cq = srq->xrc_cq;
	}
	if (!rq_take(srq ? &srq->rq : &receiver->rq, &rqe))
		return IBV_WC_RNR_RETRY_EXC_ERR;
	if (srq && unlikely(srq->limit) && rq_depth(&srq->rq) < srq->limit) {
		srq->limit = 0;
		raise_async(srq->ibv.context, IBV_EVENT_SRQ_LIMIT_REACHED, srq->ibv.handle);
	}
	too_long = !is_write && length > rqe.length;
	cqe = cq_reserve(cq);
	if (cqe) {
		*cqe = (struct cqe){
			.wr_id = rqe.wr_id,
			.byte_len = length,
			.imm_data = wqe->opcode == IBV_WR_SEND ? 0 : wqe->imm_data,
			.qp_num = receiver->ibv.qp_num,
			.src_qp = sender->ibv.qp_num,
			.status = too_long ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS,
			.opcode = is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
			.flags = receive_flags(sender, wqe->opcode),
			.solicited = wqe->flags & IBV_SEND_SOLICITED,
		};
		cq_commit(cq, cqe);
	}
	if (!too_long)
		return IBV_WC_SUCCESS;
	qp_fail(receiver);
	return IBV_WC_REM_INV_REQ_ERR;
}

static struct srq *make_srq(struct ibv_pd *pd, void *srq_context, struct ibv_srq_attr *attr)
{
	struct srq *srq;

	if (!attr->max_wr || attr->max_wr > MAX_WR || attr->max_sge > MAX_SGE)
		return fail_with(EINVAL);
	srq = alloc_lines(sizeof(*srq));
	attr->max_wr = ring_size(attr->max_wr);
	rq_init(&srq->rq, attr->max_wr, attr->max_sge);
	srq->ibv.context = pd->context;
	srq->ibv.srq_context = srq_context;
	srq->ibv.pd = pd;
	srq->ibv.handle = handle_open(KIND_SRQ, srq);
	pd_hold(pd, 1);
	return srq;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	return (struct ibv_srq *)make_srq(pd, attr->srq_context, &attr->attr);
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	const uint32_t needed = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
				IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	struct srq *srq;

	/* No tag is ever matched. */
	if (attr->srq_type == IBV_SRQT_TM)
		return (struct ibv_srq *)make_srq(attr->pd, attr->srq_context, &attr->attr);
	if (attr->comp_mask != needed || attr->srq_type != IBV_SRQT_XRC)
		return fail_with(EOPNOTSUPP);
	srq = make_srq(attr->pd, attr->srq_context, &attr->attr);
	if (!srq)
		return NULL;
	srq->xrc_cq = attr->cq;
	cq_hold(attr->cq, 1);
	return &srq->ibv;
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
	if (!((struct srq *)srq)->xrc_cq)
		return EOPNOTSUPP;
	*number = srq->handle;
	return 0;
}

int ibv_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask)
{
	struct srq *srq = (struct srq *)ibv;

	if (mask != IBV_SRQ_LIMIT || attr->srq_limit > srq->rq.max_wr)
		return EINVAL;
	srq->limit = attr->srq_limit;
	return 0;
}

int ibv_query_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr)
{
	struct srq *srq = (struct srq *)ibv;

	*attr = (struct ibv_srq_attr){srq->rq.max_wr, srq->rq.max_sge, srq->limit};
	return 0;
}

int ibv_destroy_srq(struct ibv_srq *ibv)
{
	struct srq *srq = (struct srq *)ibv;

	if (srq->users)
		return errno = EBUSY;
	handle_close(ibv->handle);
	wait_for_acks(&ibv->mutex, &ibv->cond, &ibv->events_completed, &srq->events_fetched);
	cq_hold(srq->xrc_cq, -1);
	pd_hold(ibv->pd, -1);
	free(srq->rq.ring);
	free(srq);
	return 0;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct ibv_xrcd *xrcd = alloc_lines(sizeof(*xrcd));

	xrcd->context = context;
	return xrcd;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	free(xrcd);
	return 0;
}

static void flush_failed_wq(struct ibv_wq *wq)
{
	if (wq->state == IBV_WQS_ERR)
		rq_flush(&((struct wq *)wq)->rq, wq->cq, wq->wq_num);
}

static int wq_post_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int error = rq_post(&((struct wq *)wq)->rq, wr, bad_wr);

	flush_failed_wq(wq);
	return error;
}

struct ibv_wq *standin_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr)
{
	struct wq *wq;

	if (!attr->max_wr || attr->max_wr > MAX_WR || attr->max_sge > MAX_SGE)
		return fail_with(EINVAL);
	wq = alloc_lines(sizeof(*wq));
	attr->max_wr = ring_size(attr->max_wr);
	rq_init(&wq->rq, attr->max_wr, attr->max_sge);
	wq->ibv.context = context;
	wq->ibv.wq_context = attr->wq_context;
	wq->ibv.pd = attr->pd;
	wq->ibv.cq = attr->cq;
	wq->ibv.handle = handle_open(KIND_OTHER, wq);
	wq->ibv.wq_num = wq->ibv.handle;
	wq->ibv.post_recv = wq_post_recv;
	pd_hold(attr->pd, 1);
	cq_hold(attr->cq, 1);
	return &wq->ibv;
}

static int modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	if (attr->attr_mask & IBV_WQ_ATTR_STATE)
		wq->state = attr->wq_state;
	flush_failed_wq(wq);
	return 0;
}

static int destroy_wq(struct ibv_wq *wq)
{
	handle_close(wq->handle);
	pd_hold(wq->pd, -1);
	cq_hold(wq->cq, -1);
	free(((struct wq *)wq)->rq.ring);
	free(wq);
	return 0;
}

static struct ibv_rwq_ind_table *create_rwq_ind_table(struct ibv_context *context,
						      struct ibv_rwq_ind_table_init_attr *attr)
{
	struct ibv_rwq_ind_table *table = alloc_lines(sizeof(*table));

	table->context = context;
	table->ind_tbl_handle = (int)handle_open(KIND_OTHER, table);
	table->ind_tbl_num = table->ind_tbl_handle;
	return table;
}

static int destroy_rwq_ind_table(struct ibv_rwq_ind_table *table)
{
	handle_close(table->ind_tbl_handle);
	free(table);
	return 0;
}

void receive_set_ops(struct verbs_context *verbs)
{
	verbs->create_srq_ex = create_srq_ex;
	verbs->get_srq_num = get_srq_num;
	verbs->open_xrcd = open_xrcd;
	verbs->close_xrcd = close_xrcd;
	verbs->create_wq = standin_create_wq;
	verbs->modify_wq = modify_wq;
	verbs->destroy_wq = destroy_wq;
	verbs->create_rwq_ind_table = create_rwq_ind_table;
	verbs->destroy_rwq_ind_table = destroy_rwq_ind_table;
}
