// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "tests/hazards/loop.h"

#include <stdlib.h>

struct rig rig;

struct loop loop_open(void)
{
	struct loop loop;

	if (!rig.context)
		rig_open(&rig, NULL, false);
	loop.cq = rig_create_cq(&rig, 16, NULL);
	loop.qp = rig_create_qp(&rig, loop.cq, NULL, 8, 1);
	loop.twin = rig_create_qp(&rig, loop.cq, NULL, 8, 1);
	loop.mr = rig_create_buffer(&rig, 64, RIG_ALL_ACCESS);
	memcpy(loop.mr->addr, "PAYLOAD", 8);
	rig_connect_pair(&rig, loop.qp, loop.twin);
	return loop;
}

void loop_close(const struct loop *loop)
{
	MUST(ibv_destroy_qp(loop->qp));
	MUST(ibv_destroy_qp(loop->twin));
	MUST(ibv_destroy_cq(loop->cq));
	rig_destroy_buffer(loop->mr);
}

struct ibv_send_wr loop_request(const struct loop *loop, struct ibv_sge *sge, uint64_t wr_id)
{
	struct ibv_send_wr wr = {wr_id, NULL, sge, 1, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED};

	rig_split(sge, 1, loop->mr, 8);
	rig_set_target(&wr, (uintptr_t)loop->mr->addr + 8, loop->mr->rkey);
	return wr;
}

uint64_t loop_wait(const struct loop *loop)
{
	struct ibv_wc wc;

	while (!rig_poll(&rig, loop->cq, 1, &wc))
		;
	if (wc.status)
		errx(1, "a request ended with status %d", wc.status);
	return wc.wr_id;
}

void loop_write(const struct loop *loop, uint64_t wr_id)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr = loop_request(loop, &sge, wr_id);

	MUST(rig_post(&rig, loop->qp, &wr));
	if (loop_wait(loop) != wr_id)
		errx(1, "another request's completion came");
}

void loop_register(uint64_t label)
{
	static _Alignas(4096) char pages[2 * 4096];

	/* The kernel wants an iova and its address at the same place in a page. */
	MUST(ibv_dereg_mr(MUST_MAKE(ibv_reg_mr_iova2(rig.pd, pages + label % 4096, 1, label, 0))));
}

void loop_once(uint64_t label)
{
	struct loop loop = loop_open();

	loop_write(&loop, label);
	loop_register(label);
	loop_close(&loop);
}
