// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The vendors' own creators, which do not pass through the generic verbs, and the calls by which a
 * program takes a queue into its own hands. Their private attributes are only handed on, so none of
 * their headers is needed.
 */
#include "providers/trace/shim.h"

#define MKEY_BLOCK_SIGNATURE (1 << 1)
#define MKEY_CRYPTO (1 << 2)
#define MLX5_QP_OWN_SEND_OPS (1 << 2)

/* The bits of every vendor's *dv_init_obj, and the start of its argument. */
#define DV_OBJ_QP (1 << 0)
#define DV_OBJ_CQ (1 << 1)
#define DV_OBJ_SRQ (1 << 2)
#define DV_OBJ_WQ (1 << 3)
#define DV_OBJ_QUEUES (DV_OBJ_QP | DV_OBJ_CQ | DV_OBJ_SRQ | DV_OBJ_WQ)

struct dv_obj {
	struct {
		void *in;
		void *out;
	} qp, cq, srq, wq;
};

struct mkey_init_attr {
	struct ibv_pd *pd;
	uint32_t create_flags;
	uint16_t max_entries;
};

struct mkey {
	uint32_t lkey;
	uint32_t rkey;
};

WRAP(struct ibv_context *, mlx5dv_open_device, "@MLX5_1.7", (struct ibv_device * device, void *dv))
{
	TRACED_CREATE(mlx5dv_open_device, devices);

	return device_opened(&call, device, REAL(mlx5dv_open_device)(device, dv));
}

WRAP(struct ibv_pd *, manadv_alloc_pd, "@MANA_1.1", (struct ibv_context * context, uint32_t flags))
{
	TRACED_CALL(manadv_alloc_pd);

	return pd_allocated(&call, context, NULL, REAL(manadv_alloc_pd)(context, flags));
}

WRAP(struct ibv_cq_ex *, mlx5dv_create_cq, "@MLX5_1.1",
     (struct ibv_context * context, struct ibv_cq_init_attr_ex *attr, void *dv))
{
	TRACED_CREATE(mlx5dv_create_cq, cqs);

	return cq_ex_created(&call, context, attr, REAL(mlx5dv_create_cq)(context, attr, dv));
}

WRAP(struct ibv_cq_ex *, efadv_create_cq, "@EFA_1.2",
     (struct ibv_context * context, struct ibv_cq_init_attr_ex *attr, void *dv, uint32_t size))
{
	TRACED_CREATE(efadv_create_cq, cqs);

	return cq_ex_created(&call, context, attr, REAL(efadv_create_cq)(context, attr, dv, size));
}

#define WRAP_CREATE_QP(name, version) \
	WRAP(struct ibv_qp *, name, version, \
	     (struct ibv_context * context, struct ibv_qp_init_attr_ex * attr, void *dv)) \
	{ \
		TRACED_CREATE(name, qps); \
		struct ibv_qp_cap asked = attr->cap; \
\
		return qp_created(&call, context, attr, asked, REAL(name)(context, attr, dv)); \
	}

WRAP_CREATE_QP(mlx4dv_create_qp, "@MLX4_1.0")
WRAP_CREATE_QP(hnsdv_create_qp, "@HNS_1.0")

/* `dv` starts with its comp_mask. The mlx5dv_wr_* requests go through a table that is left alone. */
WRAP(struct ibv_qp *, mlx5dv_create_qp, "@MLX5_1.3",
     (struct ibv_context * context, struct ibv_qp_init_attr_ex *attr, uint64_t *dv))
{
	TRACED_CREATE(mlx5dv_create_qp, qps);
	struct ibv_qp_cap asked = attr->cap;
	struct ibv_qp *qp =
		qp_created(&call, context, attr, asked, REAL(mlx5dv_create_qp)(context, attr, dv));

	if (qp && dv && (*dv & MLX5_QP_OWN_SEND_OPS))
		bypassed(&call, qp_of(qp), 0);
	return qp;
}

WRAP(struct ibv_qp *, efadv_create_qp_ex, "@EFA_1.1",
     (struct ibv_context * context, struct ibv_qp_init_attr_ex *attr, void *dv, uint32_t size))
{
	TRACED_CREATE(efadv_create_qp_ex, qps);
	struct ibv_qp_cap asked = attr->cap;

	return qp_created(&call, context, attr, asked,
			  REAL(efadv_create_qp_ex)(context, attr, dv, size));
}

WRAP(struct ibv_qp *, efadv_create_driver_qp, "@EFA_1.0",
     (struct ibv_pd * pd, struct ibv_qp_init_attr *attr, uint32_t type))
{
	TRACED_CREATE(efadv_create_driver_qp, qps);
	struct ibv_qp_cap asked = attr->cap;

	return qp_created_on_pd(&call, pd, attr, asked,
				REAL(efadv_create_driver_qp)(pd, attr, type));
}

WRAP(struct ibv_wq *, mlx5dv_create_wq, "@MLX5_1.3",
     (struct ibv_context * context, struct ibv_wq_init_attr *attr, void *dv))
{
	TRACED_CREATE(mlx5dv_create_wq, wqs);
	struct ibv_wq_init_attr asked = *attr;

	return wq_created(&call, context, attr, asked, REAL(mlx5dv_create_wq)(context, attr, dv));
}

WRAP(struct ibv_dm *, mlx5dv_alloc_dm, "@MLX5_1.10",
     (struct ibv_context * context, struct ibv_alloc_dm_attr *attr, void *dv))
{
	TRACED_CREATE(mlx5dv_alloc_dm, dms);

	return dm_allocated(&call, context, attr->length, REAL(mlx5dv_alloc_dm)(context, attr, dv));
}

WRAP(struct ibv_mr *, mlx5dv_reg_dmabuf_mr, "@MLX5_1.25",
     (struct ibv_pd * pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access,
      int dv))
{
	TRACED_CREATE(mlx5dv_reg_dmabuf_mr, mrs);

	return mr_registered(&call, pd,
			     (struct mr_request){MEMORY_DMABUF, offset, length, iova, access},
			     REAL(mlx5dv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access, dv));
}

/* An mkey's encryption key is given later, by a request that we never read. */
WRAP(struct mkey *, mlx5dv_create_mkey, "@MLX5_1.10", (struct mkey_init_attr * attr))
{
	TRACED_CREATE(mlx5dv_create_mkey, mrs);
	struct mkey *mkey = REAL(mlx5dv_create_mkey)(attr);
	struct call_result result = call_pointer(&call, mkey);
	struct object_handle on = handle_on(attr->pd->context, NULL);
	struct mkey keys = mkey ? *mkey : (struct mkey){};
	uint32_t pd_id = id_of(pd_of(attr->pd)), entries = attr->max_entries;
	struct object *mr = object_new(&mrs, mkey, on.dev_id);

	if (attr->create_flags & MKEY_BLOCK_SIGNATURE)
		object_created(&mrs, mr, mkey, EV_mr_integ_alloc,
			       &(struct ev_mr_integ_alloc){0, pd_id, entries, 0, keys.lkey,
							   keys.rkey, result});
	else if (attr->create_flags & MKEY_CRYPTO)
		object_created(&mrs, mr, mkey, EV_mr_crypto_alloc,
			       &(struct ev_mr_crypto_alloc){0, pd_id, entries, keys.lkey, keys.rkey,
							    result});
	else
		object_created(&mrs, mr, mkey, EV_mr_alloc,
			       &(struct ev_mr_alloc){0, pd_id, MR_TYPE_SG_GAPS, entries,
						     MEMORY_INDIRECT, .lkey = keys.lkey,
						     .rkey = keys.rkey, .on = on, .res = result});
	return mkey;
}

WRAP_DESTROY(mlx5dv_destroy_mkey, "@MLX5_1.10", struct mkey, mrs, mr_dereg)

/* The attributes are the firmware's command, which we do not decode. */
WRAP(int, mlx5dv_devx_qp_modify, "@MLX5_1.8",
     (struct ibv_qp * ibv_qp, const void *in, size_t in_size, void *out, size_t out_size))
{
	TRACED_CALL(mlx5dv_devx_qp_modify);
	struct qp *qp = qp_of(ibv_qp);
	int status = REAL(mlx5dv_devx_qp_modify)(ibv_qp, in, in_size, out, out_size);

	shim_retake_qp_ex(qp, ibv_qp);
	return call_return(&call, id_of(qp), status);
}

static int queues_exposed(struct call *call, const struct dv_obj *obj, uint64_t types, int status)
{
	call_status(call, status);
	if (!status && (types & DV_OBJ_QP))
		bypassed(call, qp_of(obj->qp.in), status);
	if (!status && (types & DV_OBJ_CQ))
		bypassed(call, cq_of(obj->cq.in), status);
	if (!status && (types & DV_OBJ_SRQ))
		bypassed(call, srq_of(obj->srq.in), status);
	if (!status && (types & DV_OBJ_WQ))
		bypassed(call, object_find(&wqs, obj->wq.in), status);
	return status;
}

#define WRAP_INIT_OBJ(name, version, known_types) \
	WRAP(int, name, version, (struct dv_obj * obj, uint64_t types)) \
	{ \
		TRACED_CALL(name); \
\
		return queues_exposed(&call, obj, (known_types)&types, REAL(name)(obj, types)); \
	}

WRAP_INIT_OBJ(mlx5dv_init_obj, "@MLX5_1.2", DV_OBJ_QUEUES)
WRAP_INIT_OBJ(mlx4dv_init_obj, "@MLX4_1.0", DV_OBJ_QUEUES)
WRAP_INIT_OBJ(manadv_init_obj, "@MANA_1.0", DV_OBJ_QP | DV_OBJ_CQ)

/* libmlx5 also calls this itself, to make mkeys, encryption keys and the like, which are no queues. */
WRAP(void *, mlx5dv_devx_obj_create, "@MLX5_1.7",
     (struct ibv_context * context, const void *in, size_t in_size, void *out, size_t out_size))
{
	TRACED_CALL(mlx5dv_devx_obj_create);
	void *made = REAL(mlx5dv_devx_obj_create)(context, in, in_size, out, out_size);

	call_pointer(&call, made);
	if (!symbol_beside(__builtin_return_address(0), REAL(mlx5dv_devx_obj_create)))
		bypassed(&call, device_of(context), made ? 0 : -1);
	return made;
}

WRAP(int, efadv_query_qp_wqs, "@EFA_1.4", (struct ibv_qp * qp, void *sq, void *rq, uint32_t size))
{
	TRACED_CALL(efadv_query_qp_wqs);
	void *object = qp_of(qp);

	return bypassed(&call, object, REAL(efadv_query_qp_wqs)(qp, sq, rq, size));
}

WRAP(int, efadv_query_cq, "@EFA_1.4", (struct ibv_cq * cq, void *attr, uint32_t size))
{
	TRACED_CALL(efadv_query_cq);
	void *object = cq_of(cq);

	return bypassed(&call, object, REAL(efadv_query_cq)(cq, attr, size));
}

/* A completion counter takes the place of the QP's completions. */
WRAP(int, ibv_qp_attach_comp_cntr, "@IBVERBS_1.18", (struct ibv_qp * qp, void *counter, void *attr))
{
	TRACED_CALL(ibv_qp_attach_comp_cntr);
	void *object = qp_of(qp);

	return bypassed(&call, object, REAL(ibv_qp_attach_comp_cntr)(qp, counter, attr));
}
