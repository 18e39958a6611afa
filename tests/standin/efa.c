// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* libefa's creators, on the second device. An SRD QP behaves as a UD one. */
#include <infiniband/efadv.h>

#include "tests/standin/standin.h"

static bool is_ours(struct ibv_context *context)
{
	return vendor_of(context) == VENDOR_EFA;
}

struct ibv_qp *efadv_create_driver_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr,
				      uint32_t driver_qp_type)
{
	if (!is_ours(pd->context))
		return fail_with(EOPNOTSUPP);
	if (attr->qp_type != IBV_QPT_DRIVER)
		return fail_with(EINVAL);
	return standin_create_basic_qp(pd, attr);
}

struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				  struct efadv_qp_init_attr *efa_attr, uint32_t efa_attr_size)
{
	return is_ours(context) ? standin_create_qp(context, attr) : fail_with(EOPNOTSUPP);
}

struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
				  struct efadv_cq_init_attr *efa_attr, uint32_t efa_attr_size)
{
	return is_ours(context) ? standin_create_cq(context, attr) : fail_with(EOPNOTSUPP);
}
