// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* libmlx5's direct verbs, on the first device. As in the real library, none calls a generic verb. */
#include <infiniband/mlx5dv.h>

#include "tests/standin/standin.h"

struct mkey {
	struct mlx5dv_mkey dv;
	struct mlx5dv_devx_obj *obj;
	struct ibv_mr *mr;
};

struct mlx5dv_devx_obj {
	struct ibv_context *context;
};

/* Firmware commands start with a big-endian opcode. */
enum {
	COMMAND_RST2INIT = 0x502,
	COMMAND_INIT2RTR = 0x503,
	COMMAND_RTR2RTS = 0x504,
	COMMAND_2ERR = 0x507,
	COMMAND_2RST = 0x50a,
};

/* Older headers lack this one. */
struct ibv_mr *reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
			     int fd, int access, int mlx5_access) __asm__("mlx5dv_reg_dmabuf_mr");

static bool is_ours(struct ibv_context *context)
{
	return vendor_of(context) == VENDOR_MLX5;
}

bool mlx5dv_is_supported(struct ibv_device *device)
{
	return standin_device_vendor(device) == VENDOR_MLX5;
}

struct ibv_context *mlx5dv_open_device(struct ibv_device *device, struct mlx5dv_context_attr *attr)
{
	return standin_device_vendor(device) == VENDOR_MLX5 ? standin_open(device)
							    : fail_with(EOPNOTSUPP);
}

struct ibv_cq_ex *mlx5dv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
				   struct mlx5dv_cq_init_attr *mlx5_attr)
{
	return is_ours(context) ? standin_create_cq(context, attr) : fail_with(EOPNOTSUPP);
}

struct ibv_qp *mlx5dv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				struct mlx5dv_qp_init_attr *mlx5_attr)
{
	return is_ours(context) ? standin_create_qp(context, attr) : fail_with(EOPNOTSUPP);
}

struct ibv_wq *mlx5dv_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr,
				struct mlx5dv_wq_init_attr *mlx5_attr)
{
	return is_ours(context) ? standin_create_wq(context, attr) : fail_with(EOPNOTSUPP);
}

struct ibv_mr *reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
			     int fd, int access, int mlx5_access)
{
	if (!is_ours(pd->context))
		return fail_with(EOPNOTSUPP);
	return standin_register_dmabuf(pd, offset, length, iova, fd, access);
}

/* Rounds max_entries up to a multiple of 4. Re-enters the exported DEVX calls, as libmlx5 does. */
struct mlx5dv_mkey *mlx5dv_create_mkey(struct mlx5dv_mkey_init_attr *attr)
{
	uint32_t command[4] = {};
	struct mkey *mkey;

	if (!is_ours(attr->pd->context))
		return fail_with(EOPNOTSUPP);
	if (!attr->max_entries)
		return fail_with(EINVAL);
	mkey = malloc(sizeof(*mkey));
	if (!mkey)
		return NULL;
	mkey->mr = standin_register(attr->pd, NULL, 0, 0, 0);
	if (!mkey->mr) {
		free(mkey);
		return NULL;
	}
	mkey->obj = mlx5dv_devx_obj_create(attr->pd->context, command, sizeof(command), command,
					   sizeof(command));
	attr->max_entries = (attr->max_entries + 3) & ~3;
	mkey->dv = (struct mlx5dv_mkey){mkey->mr->lkey, mkey->mr->rkey};
	return &mkey->dv;
}

int mlx5dv_destroy_mkey(struct mlx5dv_mkey *mkey)
{
	standin_deregister(((struct mkey *)mkey)->mr);
	mlx5dv_devx_obj_destroy(((struct mkey *)mkey)->obj);
	free(mkey);
	return 0;
}

/* There are no hardware rings to expose: only the numbers are filled in. */
int mlx5dv_init_obj(struct mlx5dv_obj *obj, uint64_t types)
{
	if (types & MLX5DV_OBJ_QP)
		*obj->qp.out = (struct mlx5dv_qp){
			.sq.wqe_cnt = ((struct qp *)obj->qp.in)->cap.max_send_wr};
	if (types & MLX5DV_OBJ_CQ)
		*obj->cq.out = (struct mlx5dv_cq){.cqe_cnt = obj->cq.in->cqe + 1,
						  .cqn = obj->cq.in->handle};
	if (types & MLX5DV_OBJ_PD)
		*obj->pd.out = (struct mlx5dv_pd){.pdn = obj->pd.in->handle};
	return 0;
}

struct mlx5dv_devx_obj *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
					       size_t in_length, void *out, size_t out_length)
{
	struct mlx5dv_devx_obj *obj;

	if (!is_ours(context))
		return fail_with(EOPNOTSUPP);
	obj = malloc(sizeof(*obj));
	if (obj)
		obj->context = context;
	memset(out, 0, out_length);
	return obj;
}

int mlx5dv_devx_obj_destroy(struct mlx5dv_devx_obj *obj)
{
	free(obj);
	return 0;
}

static enum ibv_qp_state state_after(const uint8_t *command)
{
	switch (command[0] << 8 | command[1]) {
	case COMMAND_RST2INIT:
		return IBV_QPS_INIT;
	case COMMAND_INIT2RTR:
		return IBV_QPS_RTR;
	case COMMAND_RTR2RTS:
		return IBV_QPS_RTS;
	case COMMAND_2ERR:
		return IBV_QPS_ERR;
	case COMMAND_2RST:
		return IBV_QPS_RESET;
	default:
		return IBV_QPS_UNKNOWN;
	}
}

/* Reads only the opcode. libibverbs never hears of the move, so qp->state keeps its value. */
int mlx5dv_devx_qp_modify(struct ibv_qp *qp, const void *in, size_t in_length, void *out,
			  size_t out_length)
{
	enum ibv_qp_state known_state = qp->state;
	struct ibv_qp_attr attr = {};
	int error;

	if (!is_ours(qp->context))
		return EOPNOTSUPP;
	if (in_length < 2)
		return EINVAL;
	attr.qp_state = state_after(in);
	error = standin_modify_qp(qp, &attr, IBV_QP_STATE);
	qp->state = known_state;
	memset(out, 0, out_length);
	return error;
}
