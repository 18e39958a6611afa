// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Every kind of work request, through both APIs, with the secret in all that is not an address. */
#include "tests/coverage/verbs.h"

#define SEND_OPS \
	(IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV | \
	 IBV_QP_EX_WITH_SEND_WITH_INV)

static struct bench bench;

static struct ibv_qp *create_qp(enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&bench.rig, bench.cq, DEPTH, 2);

	attr.qp_type = type;
	attr.cap.max_inline_data = 32;
	attr.send_ops_flags =
		type == IBV_QPT_UD ? IBV_QP_EX_WITH_SEND : attr.send_ops_flags | SEND_OPS;
	return MUST_MAKE(ibv_create_qp_ex(bench.rig.context, &attr));
}

/* The builders that the rig's own post does not use. False if `wr` needs none of them. */
static bool build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_sge *sge = wr->sg_list;
	struct ibv_data_buf data[] = {{bench.mr->addr, sge[0].length},
				      {(char *)bench.mr->addr + 8, sge[1].length}};

	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	if (wr->opcode == IBV_WR_BIND_MW) {
		ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	} else if (wr->opcode == IBV_WR_LOCAL_INV) {
		ibv_wr_local_inv(qp, wr->invalidate_rkey);
	} else if (wr->opcode == IBV_WR_SEND_WITH_INV) {
		ibv_wr_send_inv(qp, wr->invalidate_rkey);
		ibv_wr_set_sge_list(qp, 1, sge);
	} else if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, SECRET_64,
				      SECRET_64);
		ibv_wr_set_sge_list(qp, 1, sge);
	} else if (qp->qp_base.qp_type == IBV_QPT_UD) {
		ibv_wr_send(qp);
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
		ibv_wr_set_sge_list(qp, 1, sge);
	} else if (wr->send_flags & IBV_SEND_INLINE) {
		ibv_wr_send(qp);
		if (wr->num_sge == 1)
			ibv_wr_set_inline_data(qp, data->addr, data->length);
		else
			ibv_wr_set_inline_data_list(qp, 2, data);
	} else {
		return false;
	}
	return true;
}

/* Sends `wr` with `num_sge` SGEs of 8 bytes, and waits for it, and for a receive if it takes one. */
static struct ibv_wc carry_out(struct ibv_qp *qp, struct ibv_qp *peer, struct ibv_send_wr wr,
			       int num_sge)
{
	bool received = rig_takes_receive(wr.opcode) || wr.opcode == IBV_WR_SEND_WITH_INV;
	struct ibv_sge sges[2];
	struct ibv_send_wr *bad;

	rig_split(sges, 2, bench.mr, 16);
	wr.sg_list = sges;
	wr.num_sge = num_sge;
	wr.send_flags |= IBV_SEND_SIGNALED;
	if (received)
		bench_receive(&bench, peer, 100 + wr.wr_id);
	if (bench.rig.extended) {
		struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);

		ibv_wr_start(ex);
		if (!build(ex, &wr))
			RIG_BUILD(ex, &wr);
		MUST(ibv_wr_complete(ex));
	} else {
		MUST(ibv_post_send(qp, &wr, &bad));
	}
	return bench_drain(&bench, 1 + received);
}

/* A request whose unions hold the secret, but for what its opcode needs. */
static struct ibv_send_wr request(uint64_t wr_id, enum ibv_wr_opcode opcode, unsigned int flags)
{
	uint64_t target = (uintptr_t)bench.mr->addr + 1024;
	struct ibv_send_wr wr;

	fill_with_secret(&wr, sizeof(wr));
	wr.wr_id = wr_id;
	wr.next = NULL;
	wr.opcode = opcode;
	wr.send_flags = flags;
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = target;
		wr.wr.atomic.rkey = bench.mr->rkey;
	} else if (opcode <= IBV_WR_RDMA_WRITE_WITH_IMM || opcode == IBV_WR_RDMA_READ) {
		rig_set_target(&wr, target, bench.mr->rkey);
	}
	return wr;
}

static struct ibv_mw_bind_info window(void)
{
	return (struct ibv_mw_bind_info){bench.mr, (uintptr_t)bench.mr->addr + 64, 128,
					 IBV_ACCESS_REMOTE_READ};
}

/* The peer binds a window, and `invalidation` on `qp` ends that. */
static void bind_and_invalidate(struct ibv_qp *qp, struct ibv_qp *peer, uint64_t wr_id,
				enum ibv_wr_opcode invalidation)
{
	struct ibv_mw *mw = MUST_MAKE(ibv_alloc_mw(bench.rig.pd, IBV_MW_TYPE_2));
	struct ibv_send_wr bind = request(wr_id, IBV_WR_BIND_MW, 0);
	struct ibv_send_wr end = request(wr_id + 1, invalidation, 0);

	/* Soft-RoCE insists. */
	bind.imm_data = 0;
	bind.bind_mw.mw = mw;
	bind.bind_mw.rkey = end.invalidate_rkey = ibv_inc_rkey(mw->rkey);
	bind.bind_mw.bind_info = window();
	carry_out(peer, NULL, bind, 0);
	carry_out(qp, peer, end, invalidation == IBV_WR_SEND_WITH_INV);
	MUST(ibv_dealloc_mw(mw));
}

static void bind_type_1(struct ibv_qp *qp, uint64_t wr_id)
{
	struct ibv_mw *mw = MUST_MAKE(ibv_alloc_mw(bench.rig.pd, IBV_MW_TYPE_1));

	MUST(ibv_bind_mw(qp, mw, &(struct ibv_mw_bind){wr_id, IBV_SEND_SIGNALED, window()}));
	bench_drain(&bench, 1);
	MUST(ibv_dealloc_mw(mw));
}

static void abandon(struct ibv_qp_ex *qp)
{
	ibv_wr_start(qp);
	qp->wr_id = 99;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, bench.mr->lkey, (uintptr_t)bench.mr->addr, 8);
	ibv_wr_abort(qp);
}

static void requests(bool extended)
{
	struct ibv_qp *qp, *peer;

	bench_open(&bench, NULL, extended);
	qp = create_qp(IBV_QPT_RC);
	peer = create_qp(IBV_QPT_RC);
	rig_connect_pair(&bench.rig, qp, peer);
	for (int opcode = 0; opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD; opcode++)
		carry_out(qp, peer, request(1 + opcode, opcode, 0),
			  opcode < IBV_WR_ATOMIC_CMP_AND_SWP ? 2 : 1);
	carry_out(qp, peer, request(8, IBV_WR_SEND, IBV_SEND_INLINE), 1);
	carry_out(qp, peer, request(9, IBV_WR_SEND, IBV_SEND_INLINE), 2);
	bind_and_invalidate(qp, peer, 10, IBV_WR_SEND_WITH_INV);
	bind_and_invalidate(peer, peer, 12, IBV_WR_LOCAL_INV);
	bind_type_1(qp, 14);
	if (extended)
		abandon(ibv_qp_to_qp_ex(qp));
	MUST(ibv_destroy_qp(qp));
	MUST(ibv_destroy_qp(peer));
	bench_close(&bench);
}

void classic_requests(void)
{
	requests(false);
}

void extended_requests(void)
{
	requests(true);
}

static struct ibv_qp *create_datagram_qp(void)
{
	struct ibv_qp_attr attr = {IBV_QPS_INIT, .qkey = QKEY, .port_num = RIG_PORT};
	struct ibv_qp *qp = create_qp(IBV_QPT_UD);

	MUST(ibv_modify_qp(qp, &attr, (RIG_INIT_MASK & ~IBV_QP_ACCESS_FLAGS) | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

static struct ibv_wc send_datagram(struct ibv_qp *qp, struct ibv_ah *ah, uint64_t wr_id)
{
	struct ibv_send_wr wr = request(wr_id, IBV_WR_SEND, 0);

	wr.wr.ud.ah = ah;
	wr.wr.ud.remote_qpn = qp->qp_num;
	wr.wr.ud.remote_qkey = QKEY;
	return carry_out(qp, qp, wr, 1);
}

/* A QP sends to itself, then answers through a handle made from the completion. */
void datagrams(void)
{
	static const union ibv_gid group = {.raw = {0xff, 0x0e, [15] = 7}};
	struct ibv_ah *ah, *reply;
	struct ibv_qp_attr path;
	struct ibv_grh *grh;
	struct ibv_qp *qp;
	struct ibv_wc wc;

	bench_open(&bench, NULL, false);
	qp = create_datagram_qp();
	path = rig_path_to(&bench.rig, rig_address_of(&bench.rig, qp));
	ah = MUST_MAKE(ibv_create_ah(bench.rig.pd, &path.ah_attr));
	/* The stand-in device writes no header. */
	grh = bench.mr->addr;
	grh->sgid = bench.rig.gid;
	wc = send_datagram(qp, ah, 1);
	reply = MUST_MAKE(ibv_create_ah_from_wc(bench.rig.pd, &wc, grh, RIG_PORT));
	send_datagram(qp, reply, 2);
	MUST(ibv_attach_mcast(qp, &group, 0xc001));
	MUST(ibv_detach_mcast(qp, &group, 0xc001));
	MUST(ibv_destroy_qp(qp));
	MUST(ibv_destroy_cq(bench.cq));

	bench.rig.extended = true;
	bench.cq = rig_create_cq(&bench.rig, DEPTH, NULL);
	qp = create_datagram_qp();
	send_datagram(qp, ah, 3);
	MUST(ibv_destroy_qp(qp));
	MUST(ibv_destroy_ah(ah));
	MUST(ibv_destroy_ah(reply));
	bench_close(&bench);
}
