// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The vendors' own creators, and the ways round verbs. */
#include <dlfcn.h>
#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>

#include "tests/coverage/verbs.h"

static void write_once(struct bench *bench, struct ibv_qp *qp, uint64_t wr_id)
{
	MUST(bench_post(bench, qp, IBV_WR_RDMA_WRITE, wr_id));
	bench_drain(bench, 1);
}

/* The firmware's commands for RESET, INIT, RTR and RTS. */
static void reconnect_by_devx(struct ibv_qp *qp)
{
	static const uint8_t commands[][2] = {{5, 0xa}, {5, 2}, {5, 3}, {5, 4}};
	uint8_t answer[16];

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		MUST(mlx5dv_devx_qp_modify(qp, commands[i], 2, answer, sizeof(answer)));
}

static void replace_cq(struct bench *bench, struct ibv_cq_ex *cq)
{
	MUST(ibv_destroy_cq(bench->cq));
	bench->cq = ibv_cq_ex_to_cq(MUST_MAKE(cq));
}

static void create_the_rest(struct bench *mlx5, struct bench *efa)
{
	struct ibv_qp_init_attr srd = {
		.send_cq = efa->cq, .recv_cq = efa->cq, .qp_type = IBV_QPT_DRIVER};
	struct ibv_wq_init_attr wq = {.max_wr = 1, .pd = mlx5->rig.pd, .cq = mlx5->cq};
	struct ibv_context *context = mlx5->rig.context;

	MUST(ibv_destroy_qp(MUST_MAKE(efadv_create_driver_qp(efa->rig.pd, &srd, 0))));
	MUST(ibv_destroy_wq(MUST_MAKE(mlx5dv_create_wq(context, &wq, NULL))));
	context = MUST_MAKE(mlx5dv_open_device(context->device, NULL));
	MUST(ibv_dealloc_pd(MUST_MAKE(ibv_alloc_pd(context))));
	MUST(ibv_close_device(context));
}

/* A slot past a table's end is not ours to touch, and one that the provider left NULL stays so. */
static void check_tables(struct ibv_qp *qp)
{
	Dl_info owner;

	CHECK(dladdr((void *)verbs_get_ctx(qp->context)->alloc_dm, &owner));
	CHECK(strstr(owner.dli_fname, "libibverbs"));
	CHECK(!ibv_qp_to_qp_ex(qp)->wr_bind_mw && !ibv_qp_to_qp_ex(qp)->wr_atomic_write);
}

/* Its slot trails the table, and exists only if it was asked for. */
static void write_atomically(struct bench *bench, struct ibv_qp_ex *qp, uint64_t wr_id)
{
	ibv_wr_start(qp);
	qp->wr_id = wr_id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_write(qp, bench->mr->rkey, (uintptr_t)bench->mr->addr, bench->mr->addr);
	MUST(ibv_wr_complete(qp));
	bench_drain(bench, 1);
}

/* Two vendors at once. mlx5 rewrites wr_complete at each RESET and RTS. */
void vendors(void)
{
	struct ibv_cq_init_attr_ex cq = {DEPTH, .wc_flags = IBV_WC_STANDARD_FLAGS};
	struct ibv_qp_init_attr_ex attr;
	struct ibv_qp *first, *second;
	struct bench mlx5, efa;

	bench_open(&mlx5, "standin0", true);
	bench_open(&efa, "standin1", true);
	replace_cq(&mlx5, mlx5dv_create_cq(mlx5.rig.context, &cq, NULL));
	replace_cq(&efa, efadv_create_cq(efa.rig.context, &cq, NULL, 0));
	attr = rig_qp_attr(&mlx5.rig, mlx5.cq, DEPTH, 1);
	attr.send_ops_flags |= IBV_QP_EX_WITH_ATOMIC_WRITE;
	first = MUST_MAKE(mlx5dv_create_qp(mlx5.rig.context, &attr, NULL));
	attr = rig_qp_attr(&efa.rig, efa.cq, DEPTH, 1);
	second = MUST_MAKE(efadv_create_qp_ex(efa.rig.context, &attr, NULL, 0));
	rig_connect_to_itself(&mlx5.rig, first);
	rig_connect_to_itself(&efa.rig, second);
	write_once(&mlx5, first, 1);
	write_once(&efa, second, 2);
	MUST(ibv_modify_qp(first, &(struct ibv_qp_attr){IBV_QPS_RESET}, IBV_QP_STATE));
	CHECK(bench_post(&mlx5, first, IBV_WR_RDMA_WRITE, 3) == EINVAL);
	rig_connect_to_itself(&mlx5.rig, first);
	write_once(&mlx5, first, 4);
	reconnect_by_devx(first);
	write_once(&mlx5, first, 5);
	write_once(&efa, second, 6);
	write_atomically(&mlx5, ibv_qp_to_qp_ex(first), 7);
	check_tables(second);
	create_the_rest(&mlx5, &efa);
	MUST(ibv_destroy_qp(first));
	MUST(ibv_destroy_qp(second));
	bench_close(&mlx5);
	bench_close(&efa);
}

void bypasses(void)
{
	struct mlx5dv_qp_init_attr own_requests = {MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
						   .send_ops_flags = MLX5DV_QP_EX_WITH_MEMCPY};
	struct ibv_srq_init_attr_ex tagged = {
		.attr = {DEPTH, 1},
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_TM,
		.srq_type = IBV_SRQT_TM,
	};
	struct ibv_qp_init_attr_ex attr;
	struct mlx5dv_qp raw_qp;
	struct mlx5dv_cq raw_cq;
	struct mlx5dv_pd raw_pd;
	struct mlx5dv_obj obj;
	char command[16] = {};
	struct bench bench;

	bench_open(&bench, "standin0", false);
	obj = (struct mlx5dv_obj){
		.qp = {rig_create_qp(&bench.rig, bench.cq, NULL, DEPTH, 1), &raw_qp},
		.cq = {bench.cq, &raw_cq},
		.pd = {bench.rig.pd, &raw_pd},
	};
	MUST(mlx5dv_init_obj(&obj, MLX5DV_OBJ_PD));
	MUST(mlx5dv_init_obj(&obj, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ));
	MUST(ibv_destroy_qp(obj.qp.in));
	MUST(mlx5dv_devx_obj_destroy(MUST_MAKE(mlx5dv_devx_obj_create(
		bench.rig.context, command, sizeof(command), command, sizeof(command)))));
	attr = rig_qp_attr(&bench.rig, bench.cq, DEPTH, 1);
	MUST(ibv_destroy_qp(MUST_MAKE(mlx5dv_create_qp(bench.rig.context, &attr, &own_requests))));
	tagged.pd = bench.rig.pd;
	MUST(ibv_destroy_srq(MUST_MAKE(ibv_create_srq_ex(bench.rig.context, &tagged))));
	bench_close(&bench);
}
