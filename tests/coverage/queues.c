// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion events, and the queues that stand apart from a QP. */
#include <fcntl.h>
#include <poll.h>

#include "tests/coverage/verbs.h"

static struct bench bench;

static void wake_for_write(struct ibv_comp_channel *channel, struct ibv_qp *qp, uint64_t wr_id,
			   bool fetch_first)
{
	struct ibv_cq *woken;
	void *context;

	MUST(ibv_req_notify_cq(bench.cq, 0));
	MUST(bench_post(&bench, qp, IBV_WR_RDMA_WRITE, wr_id));
	CHECK(poll(&(struct pollfd){channel->fd, POLLIN}, 1, -1) == 1);
	if (!fetch_first)
		bench_drain(&bench, 1);
	MUST(ibv_get_cq_event(channel, &woken, &context));
	ibv_ack_cq_events(woken, 1);
	if (fetch_first)
		bench_drain(&bench, 1);
}

void completion_events(void)
{
	struct ibv_comp_channel *channel;
	struct ibv_qp *qp;

	bench_open(&bench, NULL, false);
	CHECK(!ibv_create_cq(bench.rig.context, bench.rig.device.max_cqe + 1, NULL, NULL, 0));
	MUST(ibv_resize_cq(bench.cq, 200));
	MUST(ibv_destroy_cq(bench.cq));
	channel = MUST_MAKE(ibv_create_comp_channel(bench.rig.context));
	bench.cq = rig_create_cq(&bench.rig, DEPTH, channel);
	/* Soft-RoCE refuses it. */
	ibv_modify_cq(bench.cq, &(struct ibv_modify_cq_attr){IBV_CQ_ATTR_MODERATE, {4, 50}});
	qp = rig_create_qp(&bench.rig, bench.cq, NULL, DEPTH, 1);
	rig_connect_to_itself(&bench.rig, qp);
	wake_for_write(channel, qp, 1, true);
	wake_for_write(channel, qp, 2, false);
	MUST(ibv_destroy_qp(qp));
	MUST(ibv_destroy_cq(bench.cq));
	MUST(ibv_destroy_comp_channel(channel));
	rig_destroy_buffer(bench.mr);
	rig_close(&bench.rig);
}

static void receive_shared(struct ibv_srq *srq, uint64_t wr_id)
{
	struct ibv_sge sge = bench_sge(&bench, 64);
	struct ibv_recv_wr wr = {wr_id, NULL, &sge, 1}, *bad;

	MUST(ibv_post_srq_recv(srq, &wr, &bad));
}

static void take_async_event(enum ibv_event_type type)
{
	struct ibv_async_event event;

	MUST(ibv_get_async_event(bench.rig.context, &event));
	CHECK(event.event_type == type);
	ibv_ack_async_event(&event);
}

void shared_queues(void)
{
	struct ibv_srq_init_attr attr = {.attr = {5, 1}};
	struct ibv_async_event event;
	struct ibv_srq *srq;
	struct ibv_qp *qp;

	bench_open(&bench, NULL, false);
	srq = MUST_MAKE(ibv_create_srq(bench.rig.pd, &attr));
	qp = rig_create_qp(&bench.rig, bench.cq, srq, DEPTH, 1);
	rig_connect_to_itself(&bench.rig, qp);
	receive_shared(srq, 101);
	receive_shared(srq, 102);
	MUST(ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = 2}, IBV_SRQ_LIMIT));
	MUST(bench_post(&bench, qp, IBV_WR_SEND, 1));
	bench_drain(&bench, 2);
	take_async_event(IBV_EVENT_SRQ_LIMIT_REACHED);
	MUST(ibv_modify_qp(qp, &(struct ibv_qp_attr){IBV_QPS_ERR}, IBV_QP_STATE));
	take_async_event(IBV_EVENT_QP_LAST_WQE_REACHED);
	MUST(fcntl(bench.rig.context->async_fd, F_SETFL, O_NONBLOCK));
	for (int i = 0; i < 100; i++)
		CHECK(ibv_get_async_event(bench.rig.context, &event) && errno == EAGAIN);
	MUST(ibv_destroy_qp(qp));
	MUST(ibv_destroy_srq(srq));
	bench_close(&bench);
}

static struct ibv_qp *create_xrc_qp(enum ibv_qp_type type, struct ibv_xrcd *xrcd)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&bench.rig, bench.cq, DEPTH, 1);

	attr.qp_type = type;
	attr.recv_cq = NULL;
	if (xrcd)
		attr = (struct ibv_qp_init_attr_ex){
			.qp_type = type, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd};
	return MUST_MAKE(ibv_create_qp_ex(bench.rig.context, &attr));
}

static void send_xrc(struct ibv_qp *qp, struct ibv_srq *srq)
{
	struct ibv_sge sge = bench_sge(&bench, 8);
	struct ibv_send_wr wr = {1, NULL, &sge, 1, IBV_WR_SEND, IBV_SEND_SIGNALED}, *bad;
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);

	receive_shared(srq, 101);
	receive_shared(srq, 102);
	MUST(ibv_get_srq_num(srq, &wr.qp_type.xrc.remote_srqn));
	MUST(ibv_post_send(qp, &wr, &bad));
	wr.wr_id = 2;
	ibv_wr_start(ex);
	RIG_BUILD(ex, &wr);
	ibv_wr_set_xrc_srqn(ex, wr.qp_type.xrc.remote_srqn);
	MUST(ibv_wr_complete(ex));
	bench_drain(&bench, 4);
}

void xrc(void)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = {DEPTH, 1},
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
	};
	struct ibv_qp *sender, *receiver, *opened;
	struct ibv_qp_open_attr open = {.qp_type = IBV_QPT_XRC_RECV};
	struct ibv_srq *srq;

	bench_open(&bench, NULL, true);
	attr.pd = bench.rig.pd;
	attr.cq = bench.cq;
	attr.xrcd = MUST_MAKE(ibv_open_xrcd(bench.rig.context, &(struct ibv_xrcd_init_attr){}));
	srq = MUST_MAKE(ibv_create_srq_ex(bench.rig.context, &attr));
	sender = create_xrc_qp(IBV_QPT_XRC_SEND, NULL);
	receiver = create_xrc_qp(IBV_QPT_XRC_RECV, attr.xrcd);
	rig_connect_pair(&bench.rig, sender, receiver);
	open.qp_num = receiver->qp_num;
	open.xrcd = attr.xrcd;
	opened = MUST_MAKE(ibv_open_qp(bench.rig.context, &open));
	send_xrc(sender, srq);
	MUST(ibv_destroy_qp(opened));
	MUST(ibv_destroy_qp(receiver));
	MUST(ibv_destroy_qp(sender));
	MUST(ibv_destroy_srq(srq));
	MUST(ibv_close_xrcd(attr.xrcd));
	bench_close(&bench);
}

/* A chain of five receives for four places, which are then flushed. */
void work_queues(void)
{
	struct ibv_wq_init_attr attr = {.max_wr = 3, .max_sge = 1};
	struct ibv_recv_wr chain[5], *bad;
	struct ibv_wc flushed[5];
	struct ibv_sge sge;
	struct ibv_wq *wq;

	bench_open(&bench, NULL, false);
	attr.pd = bench.rig.pd;
	attr.cq = bench.cq;
	wq = MUST_MAKE(ibv_create_wq(bench.rig.context, &attr));
	sge = bench_sge(&bench, 64);
	for (int i = 0; i < 5; i++)
		chain[i] = (struct ibv_recv_wr){i + 1, i < 4 ? &chain[i + 1] : NULL, &sge, 1};
	CHECK(ibv_post_wq_recv(wq, chain, &bad) == ENOMEM && bad == &chain[4]);
	MUST(ibv_modify_wq(wq, &(struct ibv_wq_attr){IBV_WQ_ATTR_STATE, IBV_WQS_ERR}));
	CHECK(ibv_poll_cq(bench.cq, 5, flushed) == 4);
	MUST(ibv_destroy_wq(wq));
	bench_close(&bench);
}
