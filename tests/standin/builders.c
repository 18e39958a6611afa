// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The ibv_wr_* calls. Requests are staged, and wr_complete takes all of them or none. */
#include "tests/standin/standin.h"

static struct qp *to_qp(struct ibv_qp_ex *qp)
{
	return (struct qp *)qp;
}

static struct wqe *current(struct ibv_qp_ex *ex)
{
	struct qp *qp = to_qp(ex);

	return &qp->staged[qp->staged_count - 1];
}

/* The staging area has one spare entry, which takes every request that cannot fit. */
static struct wqe *stage(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode, uint32_t rkey,
			 uint64_t remote_addr, uint32_t imm_data)
{
	struct qp *qp = to_qp(ex);
	struct wqe *wqe;

	if (qp->staged_count <= qp->cap.max_send_wr)
		qp->staged_count++;
	wqe = current(ex);
	wqe->wr_id = ex->wr_id;
	wqe->flags = ex->wr_flags;
	wqe->opcode = opcode;
	wqe->rkey = rkey;
	wqe->remote_addr = remote_addr;
	wqe->imm_data = imm_data;
	wqe->length = 0;
	wqe->bad_lkey = false;
	return wqe;
}

static void cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, uint64_t compare,
		    uint64_t swap)
{
	stage(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, addr, 0);
}

static void fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, uint64_t add)
{
	stage(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, addr, 0);
}

static void atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, const void *value)
{
	stage(qp, IBV_WR_ATOMIC_WRITE, rkey, addr, 0)->length = sizeof(uint64_t);
}

static void bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		    const struct ibv_mw_bind_info *info)
{
	struct wqe *wqe = stage(qp, IBV_WR_BIND_MW, rkey, 0, 0);

	wqe->mw = mw;
	wqe->bind = *info;
}

static void local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	stage(qp, IBV_WR_LOCAL_INV, 0, 0, rkey);
}

static void rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	stage(qp, IBV_WR_RDMA_READ, rkey, addr, 0);
}

static void rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	stage(qp, IBV_WR_RDMA_WRITE, rkey, addr, 0);
}

static void rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, __be32 imm_data)
{
	stage(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, addr, imm_data);
}

static void send_plain(struct ibv_qp_ex *qp)
{
	stage(qp, IBV_WR_SEND, 0, 0, 0);
}

static void send_imm(struct ibv_qp_ex *qp, __be32 imm_data)
{
	stage(qp, IBV_WR_SEND_WITH_IMM, 0, 0, imm_data);
}

static void send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	stage(qp, IBV_WR_SEND_WITH_INV, 0, 0, rkey);
}

static void set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	current(qp)->remote_qpn = qpn;
}

static void set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t srqn)
{
	current(qp)->remote_srqn = srqn;
}

static void set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				 const struct ibv_data_buf *list)
{
	for (size_t i = 0; i < count; i++)
		current(qp)->length += list[i].length;
	if (current(qp)->length > to_qp(qp)->cap.max_inline_data)
		to_qp(qp)->staged_error = ENOMEM;
}

static void set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	set_inline_data_list(qp, 1, &(struct ibv_data_buf){addr, length});
}

static void set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *list)
{
	if (unlikely(count > to_qp(qp)->cap.max_send_sge))
		to_qp(qp)->staged_error = EINVAL;
	else
		wqe_add_sges(to_qp(qp), current(qp), list, count);
}

static void set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	set_sge_list(qp, 1, &(struct ibv_sge){addr, length, lkey});
}

void builders_start(struct ibv_qp_ex *qp)
{
	data_path_enter();
	to_qp(qp)->staged_count = 0;
	to_qp(qp)->staged_error = 0;
}

int builders_complete(struct ibv_qp_ex *ex)
{
	struct qp *qp = to_qp(ex);
	int error = qp->staged_error ? qp->staged_error : sq_refusal(qp, qp->staged_count);

	for (uint32_t i = 0; !error && i < qp->staged_count; i++)
		sq_execute(qp, &qp->staged[i]);
	data_path_leave();
	return error;
}

static void drop_staged(struct ibv_qp_ex *qp)
{
	data_path_leave();
}

static int refuse_staged(struct ibv_qp_ex *qp)
{
	drop_staged(qp);
	return EINVAL;
}

/* mlx5 overwrites the slot on the way to RESET and to RTS, whatever it holds by then. */
void builders_follow_state(struct qp *qp)
{
	if (!qp->staged || vendor_of(qp->ibv.context) != VENDOR_MLX5)
		return;
	if (qp->state == IBV_QPS_RESET)
		qp->ex.wr_complete = refuse_staged;
	else if (qp->state == IBV_QPS_RTS)
		qp->ex.wr_complete = vendor_ops[VENDOR_MLX5].wr_complete;
}

/* A builder that was not asked for stays NULL. */
void builders_install(struct qp *qp, uint64_t asked)
{
	const struct vendor_ops *ops = &vendor_ops[vendor_of(qp->ibv.context)];
	struct ibv_qp_ex *ex = &qp->ex;

	qp->staged = alloc_lines((qp->cap.max_send_wr + 1) * sizeof(*qp->staged));
	ex->wr_atomic_cmp_swp = asked & IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP ? cmp_swp : NULL;
	ex->wr_atomic_fetch_add = asked & IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD ? fetch_add : NULL;
	ex->wr_atomic_write = asked & IBV_QP_EX_WITH_ATOMIC_WRITE ? atomic_write : NULL;
	ex->wr_bind_mw = asked & IBV_QP_EX_WITH_BIND_MW ? bind_mw : NULL;
	ex->wr_local_inv = asked & IBV_QP_EX_WITH_LOCAL_INV ? local_inv : NULL;
	ex->wr_rdma_read = asked & IBV_QP_EX_WITH_RDMA_READ ? rdma_read : NULL;
	ex->wr_rdma_write = asked & IBV_QP_EX_WITH_RDMA_WRITE ? rdma_write : NULL;
	ex->wr_rdma_write_imm = asked & IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM ? rdma_write_imm : NULL;
	ex->wr_send = asked & IBV_QP_EX_WITH_SEND ? send_plain : NULL;
	ex->wr_send_imm = asked & IBV_QP_EX_WITH_SEND_WITH_IMM ? send_imm : NULL;
	ex->wr_send_inv = asked & IBV_QP_EX_WITH_SEND_WITH_INV ? send_inv : NULL;
	ex->wr_set_ud_addr = is_datagram(qp) ? set_ud_addr : NULL;
	ex->wr_set_xrc_srqn = qp->ibv.qp_type == IBV_QPT_XRC_SEND ? set_xrc_srqn : NULL;
	ex->wr_set_inline_data = set_inline_data;
	ex->wr_set_inline_data_list = set_inline_data_list;
	ex->wr_set_sge = set_sge;
	ex->wr_set_sge_list = set_sge_list;
	ex->wr_start = ops->wr_start;
	ex->wr_complete = ops->wr_complete;
	ex->wr_abort = drop_staged;
	builders_follow_state(qp);
}
