// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The send queue: carries out a request, and takes them from ibv_post_send. */
#include "tests/standin/standin.h"

static const struct effect {
	bool known;
	bool takes_receive;
	uint8_t wc_opcode;
	uint8_t local_access;
	uint8_t remote_access;
} effects[IBV_WR_ATOMIC_WRITE + 1] = {
	[IBV_WR_RDMA_WRITE] = {true, false, IBV_WC_RDMA_WRITE, 0, IBV_ACCESS_REMOTE_WRITE},
	[IBV_WR_RDMA_WRITE_WITH_IMM] = {true, true, IBV_WC_RDMA_WRITE, 0, IBV_ACCESS_REMOTE_WRITE},
	[IBV_WR_SEND] = {true, true, IBV_WC_SEND},
	[IBV_WR_SEND_WITH_IMM] = {true, true, IBV_WC_SEND},
	[IBV_WR_SEND_WITH_INV] = {true, true, IBV_WC_SEND},
	[IBV_WR_RDMA_READ] = {true, false, IBV_WC_RDMA_READ, IBV_ACCESS_LOCAL_WRITE,
			      IBV_ACCESS_REMOTE_READ},
	[IBV_WR_ATOMIC_CMP_AND_SWP] = {true, false, IBV_WC_COMP_SWAP, IBV_ACCESS_LOCAL_WRITE,
				       IBV_ACCESS_REMOTE_ATOMIC},
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = {true, false, IBV_WC_FETCH_ADD, IBV_ACCESS_LOCAL_WRITE,
					 IBV_ACCESS_REMOTE_ATOMIC},
	[IBV_WR_LOCAL_INV] = {true, false, IBV_WC_LOCAL_INV},
	[IBV_WR_BIND_MW] = {true, false, IBV_WC_BIND_MW},
	[IBV_WR_ATOMIC_WRITE] = {true, false, IBV_WC_ATOMIC_WRITE, 0, IBV_ACCESS_REMOTE_WRITE},
};

void wqe_add_sges(struct qp *qp, struct wqe *wqe, const struct ibv_sge *sges, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		wqe->length += sges[i].length;
		if (unlikely(settings.check_keys) && !(wqe->flags & IBV_SEND_INLINE))
			wqe->bad_lkey |=
				!key_allows(qp->ibv.pd, sges[i].lkey, sges[i].addr, sges[i].length,
					    effects[wqe->opcode].local_access);
	}
}

/* A slot stays taken until its own completion, or a later one, is polled. */
int sq_refusal(struct qp *qp, uint32_t requests)
{
	if (unlikely(qp->state < IBV_QPS_RTS))
		return EINVAL;
	if (unlikely(qp->sq_head - load_other(&qp->sq_tail) + requests > qp->cap.max_send_wr))
		return ENOMEM;
	return 0;
}

static enum ibv_wc_status reach_peer(struct qp *qp, const struct wqe *wqe)
{
	const struct effect *effect = &effects[wqe->opcode];
	struct qp *peer = handle_find(KIND_QP, is_datagram(qp) ? wqe->remote_qpn : qp->dest_qp_num);

	if (unlikely(!peer))
		return IBV_WC_RETRY_EXC_ERR;
	/* Hardware spends none of the poster's cache on the target of a one-sided request. */
	if (!effect->takes_receive && !settings.check_keys)
		return IBV_WC_SUCCESS;
	if (unlikely(peer->state < IBV_QPS_RTR || peer->state == IBV_QPS_ERR))
		return IBV_WC_RETRY_EXC_ERR;
	if (settings.check_keys && effect->remote_access && wqe->length &&
	    !key_allows(peer->ibv.pd, wqe->rkey, wqe->remote_addr, wqe->length,
			effect->remote_access)) {
		raise_async(peer->ibv.context, IBV_EVENT_QP_ACCESS_ERR, peer->ibv.handle);
		qp_fail(peer);
		return IBV_WC_REM_ACCESS_ERR;
	}
	if (wqe->opcode == IBV_WR_SEND_WITH_INV)
		key_invalidate(wqe->imm_data);
	return effect->takes_receive ? receive_message(peer, qp, wqe) : IBV_WC_SUCCESS;
}

static enum ibv_wc_status carry_out(struct qp *qp, const struct wqe *wqe)
{
	enum ibv_wc_status status = IBV_WC_SUCCESS;

	if (unlikely(qp->state == IBV_QPS_ERR))
		return IBV_WC_WR_FLUSH_ERR;
	if (unlikely(wqe->bad_lkey))
		return IBV_WC_LOC_PROT_ERR;
	if (unlikely(wqe->opcode == IBV_WR_BIND_MW))
		window_bind(wqe->mw, wqe->rkey, &wqe->bind);
	else if (unlikely(wqe->opcode == IBV_WR_LOCAL_INV))
		key_invalidate(wqe->imm_data);
	else
		status = reach_peer(qp, wqe);
	if (unlikely(status) && (is_datagram(qp) || qp->ibv.qp_type == IBV_QPT_UC))
		return IBV_WC_SUCCESS;
	return status;
}

void sq_execute(struct qp *qp, const struct wqe *wqe)
{
	enum ibv_wc_status status = carry_out(qp, wqe);
	struct cqe *cqe;

	qp->sq_head++;
	if (!status && !(wqe->flags & IBV_SEND_SIGNALED) && !qp->signal_all)
		return;
	cqe = cq_reserve(qp->ibv.send_cq);
	if (cqe) {
		*cqe = (struct cqe){
			.wr_id = wqe->wr_id,
			.sender = qp,
			.sq_index = qp->sq_head,
			.byte_len = wqe->length,
			.qp_num = qp->ibv.qp_num,
			.status = status,
			.opcode = effects[wqe->opcode].wc_opcode,
		};
		cq_commit(qp->ibv.send_cq, cqe);
	}
	if (unlikely(status))
		qp_fail(qp);
}

static int post_one(struct qp *qp, const struct ibv_send_wr *wr)
{
	int error = sq_refusal(qp, 1);
	struct wqe wqe;

	if (unlikely(error))
		return error;
	if (unlikely(wr->opcode > IBV_WR_ATOMIC_WRITE || !effects[wr->opcode].known ||
		     (uint32_t)wr->num_sge > qp->cap.max_send_sge))
		return EINVAL;
	wqe.wr_id = wr->wr_id;
	wqe.opcode = wr->opcode;
	wqe.flags = wr->send_flags;
	wqe.imm_data = wr->imm_data;
	wqe.remote_addr = wr->wr.rdma.remote_addr;
	wqe.rkey = wr->wr.rdma.rkey;
	wqe.remote_qpn = wr->wr.ud.remote_qpn;
	wqe.remote_srqn = wr->qp_type.xrc.remote_srqn;
	wqe.length = 0;
	wqe.bad_lkey = false;
	if (effects[wr->opcode].remote_access == IBV_ACCESS_REMOTE_ATOMIC)
		wqe.rkey = wr->wr.atomic.rkey;
	if (unlikely(wr->opcode == IBV_WR_BIND_MW)) {
		wqe.mw = wr->bind_mw.mw;
		wqe.rkey = wr->bind_mw.rkey;
		wqe.bind = wr->bind_mw.bind_info;
	}
	wqe_add_sges(qp, &wqe, wr->sg_list, wr->num_sge);
	if (unlikely(wqe.flags & IBV_SEND_INLINE) && wqe.length > qp->cap.max_inline_data)
		return ENOMEM;
	sq_execute(qp, &wqe);
	return 0;
}

int qp_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	int error = 0;

	data_path_enter();
	while (wr) {
		/* Whoever polls a request's completion may free it at once. */
		struct ibv_send_wr *next = wr->next;

		error = post_one((struct qp *)qp, wr);
		if (unlikely(error)) {
			*bad_wr = wr;
			break;
		}
		wr = next;
	}
	data_path_leave();
	return error;
}

/* Takes a slot and completes, without passing through the dispatch table's post_send. */
int qp_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad_wr;
	struct ibv_send_wr wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info},
	};
	int error = qp_post_send(qp, &wr, &bad_wr);

	if (!error)
		mw->rkey = wr.bind_mw.rkey;
	return error;
}
