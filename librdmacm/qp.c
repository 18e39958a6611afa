// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The queues that librdmacm makes for an id. Their verbs have events of their own. */
#include <rdma/rdma_verbs.h>

#include "librdmacm/id.h"

void cm_qp_created(struct call *call, struct rdma_cm_id *id, const struct ibv_pd *pd,
		   enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	struct ibv_qp *qp = call->result.rc ? NULL : id->qp;
	uint32_t qp_id = known_id(&qps, qp);
	struct cm_id *cm = cm_id_of(id);

	if (cm && qp_id && cm->qp_id == qp_id)
		return;
	if (cm && qp_id)
		cm->qp_id = qp_id;
	object_emit(qp ? cm : NULL, 0, EV_cm_qp_create,
		    &(struct ev_cm_qp_create){cm_path_of(cm, id), known_id(&pds, pd ? pd : id->pd),
					      type, cap.max_send_wr, cap.max_recv_wr,
					      qp ? qp->qp_num : 0, qp_id, call->result});
}

WRAP(int, rdma_create_qp, "@@RDMACM_1.0",
     (struct rdma_cm_id * id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr))
{
	TRACED_CM_CALL(rdma_create_qp, id, pd, attr);
	const void *outer = thread.creating;
	int status;

	/* The inner rdma_create_qp_ex is left untraced, as this call records the same. */
	thread.creating = &cm_ids;
	status = REAL(rdma_create_qp)(id, pd, attr);
	thread.creating = outer;
	call_status(&call, status);
	cm_qp_created(&call, id, pd, attr->qp_type, attr->cap);
	return status;
}

WRAP(int, rdma_create_qp_ex, "@@RDMACM_1.0",
     (struct rdma_cm_id * id, struct ibv_qp_init_attr_ex *attr))
{
	if (thread.creating == &cm_ids)
		return REAL(rdma_create_qp_ex)(id, attr);
	TRACED_CM_CALL(rdma_create_qp_ex, id, attr);
	int status = REAL(rdma_create_qp_ex)(id, attr);

	call_status(&call, status);
	cm_qp_created(&call, id, attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL,
		      attr->qp_type, attr->cap);
	return status;
}

void cm_qp_destroying(struct call *call, struct rdma_cm_id *id)
{
	struct cm_id *cm = cm_id_of(id);

	object_emit(cm, 0, EV_cm_qp_destroy,
		    &(struct ev_cm_qp_destroy){cm_path_of(cm, id), id->qp ? id->qp->qp_num : 0,
					       call->result.caller});
}

WRAP(void, rdma_destroy_qp, "@@RDMACM_1.0", (struct rdma_cm_id * id))
{
	TRACED_CM_CALL(rdma_destroy_qp, id);

	/* rdma_destroy_ep has recorded it. */
	if (thread.cm_destroying != id)
		cm_qp_destroying(&call, id);
	REAL(rdma_destroy_qp)(id);
}

/* These give the program's line to the verbs inside them, which record all that they do. */
WRAP(int, rdma_create_srq, "@@RDMACM_1.0",
     (struct rdma_cm_id * id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr))
{
	TRACED_CM_CALL(rdma_create_srq, id, pd, attr);

	return REAL(rdma_create_srq)(id, pd, attr);
}

WRAP(int, rdma_create_srq_ex, "@@RDMACM_1.0",
     (struct rdma_cm_id * id, struct ibv_srq_init_attr_ex *attr))
{
	TRACED_CM_CALL(rdma_create_srq_ex, id, attr);
	int status = REAL(rdma_create_srq_ex)(id, attr);

	/* This one can refuse before it calls any. */
	return status ? call_return(&call, known_id(&cm_ids, id), status) : 0;
}

WRAP(void, rdma_destroy_srq, "@@RDMACM_1.0", (struct rdma_cm_id * id))
{
	TRACED_CM_CALL(rdma_destroy_srq, id);

	REAL(rdma_destroy_srq)(id);
}
