// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Each vendor has its own entry points, which abort on the other's objects: a tracer that keeps
 * one original per operation, and not per context, CQ or QP, fails loudly.
 */
#include <stdio.h>

#include "tests/standin/standin.h"

static inline void expect_vendor(struct ibv_context *context, enum vendor vendor)
{
	if (unlikely(vendor_of(context) != vendor)) {
		fputs("stand-in device: an object reached another vendor's provider\n", stderr);
		abort();
	}
}

#define DEFINE_VENDOR(name, vendor) \
	static int name##_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, \
				    struct ibv_send_wr **bad_wr) \
	{ \
		expect_vendor(qp->context, vendor); \
		return qp_post_send(qp, wr, bad_wr); \
	} \
	static int name##_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, \
				    struct ibv_recv_wr **bad_wr) \
	{ \
		expect_vendor(qp->context, vendor); \
		return qp_post_recv(qp, wr, bad_wr); \
	} \
	static int name##_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, \
					struct ibv_recv_wr **bad_wr) \
	{ \
		expect_vendor(srq->context, vendor); \
		return srq_post_recv(srq, wr, bad_wr); \
	} \
	static int name##_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc) \
	{ \
		expect_vendor(cq->context, vendor); \
		return cq_poll(cq, count, wc); \
	} \
	static int name##_req_notify_cq(struct ibv_cq *cq, int solicited_only) \
	{ \
		expect_vendor(cq->context, vendor); \
		return cq_arm(cq, solicited_only); \
	} \
	static int name##_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr) \
	{ \
		expect_vendor(cq->context, vendor); \
		return attr->comp_mask ? EINVAL : cq_start_poll(cq); \
	} \
	static int name##_next_poll(struct ibv_cq_ex *cq) \
	{ \
		expect_vendor(cq->context, vendor); \
		return cq_next_poll(cq); \
	} \
	static void name##_end_poll(struct ibv_cq_ex *cq) \
	{ \
		expect_vendor(cq->context, vendor); \
		data_path_leave(); \
	} \
	static void name##_wr_start(struct ibv_qp_ex *qp) \
	{ \
		expect_vendor(qp->qp_base.context, vendor); \
		builders_start(qp); \
	} \
	static int name##_wr_complete(struct ibv_qp_ex *qp) \
	{ \
		expect_vendor(qp->qp_base.context, vendor); \
		return builders_complete(qp); \
	} \
	static struct ibv_cq_ex *name##_create_cq_ex(struct ibv_context *context, \
						     struct ibv_cq_init_attr_ex *attr) \
	{ \
		expect_vendor(context, vendor); \
		return standin_create_cq(context, attr); \
	} \
	static struct ibv_qp *name##_create_qp_ex(struct ibv_context *context, \
						  struct ibv_qp_init_attr_ex *attr) \
	{ \
		expect_vendor(context, vendor); \
		return standin_create_qp(context, attr); \
	}

#define VENDOR_OPS(name) \
	{ \
		.context.post_send = name##_post_send, .context.post_recv = name##_post_recv, \
		.context.post_srq_recv = name##_post_srq_recv, .context.poll_cq = name##_poll_cq, \
		.context.req_notify_cq = name##_req_notify_cq, .start_poll = name##_start_poll, \
		.next_poll = name##_next_poll, .end_poll = name##_end_poll, \
		.wr_start = name##_wr_start, .wr_complete = name##_wr_complete, \
		.create_cq_ex = name##_create_cq_ex, .create_qp_ex = name##_create_qp_ex, \
	}

DEFINE_VENDOR(mlx5, VENDOR_MLX5)
DEFINE_VENDOR(efa, VENDOR_EFA)

const struct vendor_ops vendor_ops[VENDOR_COUNT] = {
	[VENDOR_MLX5] = VENDOR_OPS(mlx5),
	[VENDOR_EFA] = VENDOR_OPS(efa),
};
