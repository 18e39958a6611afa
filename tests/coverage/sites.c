// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The test compiles this in several ways. Each line that ends in "is EVENT" must be the call site
 * of such an event. Most of these verbs are inline functions in rdma-core's headers. Those that
 * end in "is EVENT if optimised" call another function, and at -O0 their site is in the header.
 */
#include <rdma/rdma_verbs.h>

#include "tests/programs/rig.h"

static struct rig rig;
static char buffer[64];

static void post(struct ibv_qp *qp, struct ibv_srq *srq, struct ibv_mr *mr)
{
	struct ibv_sge sge = {(uintptr_t)buffer, 8, mr->lkey};
	struct ibv_send_wr send = {.sg_list = &sge, .num_sge = 1}, *bad_send;
	struct ibv_recv_wr receive = {.sg_list = &sge, .num_sge = 1}, *bad;
	struct rdma_cm_id id = {.qp = qp, .pd = rig.pd};
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);

	MUST(ibv_post_send(qp, &send, &bad_send)); /* is post_send */
	MUST(ibv_post_recv(qp, &receive, &bad)); /* is post_recv */
	MUST(ibv_post_srq_recv(srq, &receive, &bad)); /* is post_srq_recv */
	MUST(ibv_req_notify_cq(qp->send_cq, 0)); /* is cq_arm */
	ibv_wr_start(ex);
	ibv_wr_rdma_write(ex, mr->rkey, sge.addr); /* is post_send */
	ibv_wr_set_sge(ex, mr->lkey, sge.addr, 8);
	ibv_wr_send(ex); /* is post_send */
	ibv_wr_set_sge(ex, mr->lkey, sge.addr, 8);
	MUST(ibv_wr_complete(ex));
	MUST(rdma_post_recv(&id, NULL, buffer, 8, mr)); /* is post_recv if optimised */
	MUST(rdma_post_send(&id, NULL, buffer, 8, mr, 0)); /* is post_send if optimised */
	mr = MUST_MAKE(rdma_reg_msgs(&id, buffer, 8)); /* is mr_alloc if optimised */
	MUST(rdma_dereg_mr(mr)); /* is mr_dereg if optimised */
}

int main(void)
{
	struct ibv_srq_init_attr_ex shared = {.attr = {4, 1}, .comp_mask = IBV_SRQ_INIT_ATTR_PD};
	struct ibv_modify_cq_attr moderation = {IBV_CQ_ATTR_MODERATE};
	struct ibv_cq_init_attr_ex entries = {8};
	struct ibv_qp_init_attr_ex attr;
	struct ibv_cq_ex *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_mw *mw;

	rig_open(&rig, NULL, true);
	shared.pd = rig.pd;
	mr = MUST_MAKE(ibv_reg_mr(rig.pd, buffer, sizeof(buffer), 0)); /* is mr_alloc */
	mw = MUST_MAKE(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1)); /* is mw_alloc */
	MUST(ibv_dealloc_mw(mw)); /* is mw_dealloc */
	cq = MUST_MAKE(ibv_create_cq_ex(rig.context, &entries)); /* is cq_alloc */
	MUST(ibv_modify_cq(ibv_cq_ex_to_cq(cq), &moderation)); /* is cq_modify */
	srq = MUST_MAKE(ibv_create_srq_ex(rig.context, &shared)); /* is srq_create if optimised */
	attr = rig_qp_attr(&rig, ibv_cq_ex_to_cq(cq), 8, 1);
	qp = MUST_MAKE(ibv_create_qp_ex(rig.context, &attr)); /* is qp_create */
	attr.comp_mask = IBV_QP_INIT_ATTR_PD;
	MUST_MAKE(ibv_create_qp_ex(rig.context, &attr)); /* is qp_create if optimised */
	rig_connect_to_itself(&rig, qp);
	post(qp, srq, mr);
	return 0;
}
