// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A QP's creation, attributes and end. */
#include <infiniband/verbs.h>

#include "model/internal.h"

static struct adapter *adapter_of(const struct qp *qp)
{
	return qp->object.device ? qp->object.device->adapter : NULL;
}

static struct object *qp_create(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_qp_create *init = event->data;
	struct qp *qp = object_new(model, proc, event, init->qp_id, OBJECT_QP);
	struct object *object = OBJECT_AS(object, qp);
	struct cq *cqs[2];

	if (!qp)
		return NULL;
	qp->init = *init;
	qp->qp_num = init->qp_num;
	qp->sq_sig_all = init->sq_sig_all;
	object_link(model, object, 0, init->pd_id, OBJECT_PD);
	cqs[0] = object_link(model, object, 1, init->send_cq_id, OBJECT_CQ);
	cqs[1] = object_link(model, object, 2, init->recv_cq_id, OBJECT_CQ);
	qp->srq = object_link(model, object, 3, init->srq_id, OBJECT_SRQ);
	object_link(model, object, 4, init->xrcd_id, OBJECT_XRCD);
	queue_init(&qp->sq, object, cqs[0], init->max_send_wr);
	queue_init(&qp->rq, object, cqs[1], init->max_recv_wr);
	qp->sq.is_send = true;
	qp->sq.unacknowledged = init->qp_type == IBV_QPT_UC;
	/* EFA's SRD, a driver QP, completes out of order. */
	qp->sq.ordered = qp->rq.ordered = init->qp_type != IBV_QPT_DRIVER;

	for (int i = 0; i < 2; i++)
		if (cqs[i]) {
			g_hash_table_insert(cqs[i]->qps, KEY(qp->qp_num), qp);
			cqs[i]->last_qp = qp;
		}
	/* ibv_open_qp gives a second handle to a QP that has its entry already. */
	if (adapter_of(qp) && init->res.call != CALL_ibv_open_qp) {
		g_hash_table_insert(adapter_of(qp)->qps, KEY(qp->qp_num), qp);
		g_hash_table_insert(proc->qps, KEY(qp->qp_num), qp);
	}
	return object_announce(model, object);
}

static void leave_destination(struct qp *qp)
{
	if (qp->destination)
		table_forget(qp->destination->senders, KEY(qp->attr.dest_qp_num), qp);
	qp->destination = NULL;
}

static void queue_reset(struct model *model, struct queue *queue)
{
	queue_drop_all(model, queue);
	queue->posted = queue->succeeded = queue->last_post = queue->last_success = 0;
}

static void qp_reset(struct model *model, struct qp *qp)
{
	NOTIFY(model, resetting, qp);
	queue_reset(model, &qp->sq);
	queue_reset(model, &qp->rq);
	leave_destination(qp);
	qp_unpair(model, qp);
	qp->messages = qp->received = qp->delivered = 0;
	qp->failed = qp->connected = qp->stopped = 0;
	qp->attr = (struct ev_qp_modify){};
}

static void merge_attributes(struct ev_qp_modify *attr, const struct ev_qp_modify *set)
{
#define MERGE(bit, field) (attr->field = set->attr_mask & IBV_QP_##bit ? set->field : attr->field)
	MERGE(PORT, port_num);
	MERGE(PKEY_INDEX, pkey_index);
	MERGE(QKEY, qkey);
	MERGE(ACCESS_FLAGS, access);
	MERGE(PATH_MTU, path_mtu);
	MERGE(DEST_QPN, dest_qp_num);
	MERGE(RQ_PSN, rq_psn);
	MERGE(SQ_PSN, sq_psn);
	MERGE(MAX_QP_RD_ATOMIC, max_rd_atomic);
	MERGE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	MERGE(MIN_RNR_TIMER, min_rnr_timer);
	MERGE(TIMEOUT, timeout);
	MERGE(RETRY_CNT, retry_cnt);
	MERGE(RNR_RETRY, rnr_retry);
	MERGE(AV, ah);
#undef MERGE
	attr->attr_mask |= set->attr_mask;
}

static struct object *qp_modify(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_qp_modify *set = event->data;
	struct qp *qp = OBJECT_AS(qp, object_find(model, proc, set->qp_id, OBJECT_QP));
	bool moves = set->attr_mask & IBV_QP_STATE;

	if (!qp || set->res.rc || qp->object.fate != FATE_ALIVE)
		return OBJECT_AS(object, qp);
	if (moves && set->qp_state == IBV_QPS_RESET)
		qp_reset(model, qp);
	if (moves && set->qp_state == IBV_QPS_ERR && !qp->stopped) {
		qp->stopped = event->time - set->res.duration;
		qp->stop_caller = set->res.caller;
		qp->stop_thread = event->thread;
	}
	if (set->attr_mask & IBV_QP_DEST_QPN)
		leave_destination(qp);
	qp->state = set->qp_state;
	merge_attributes(&qp->attr, set);
	if (set->attr_mask & IBV_QP_DEST_QPN) {
		qp->connected = event->time;
		qp->connect_caller = set->res.caller;
		qp_find_peer(model, qp);
	}
	return &qp->object;
}

struct object *qp_event(struct model *model, struct proc *proc, const struct event *event)
{
	if (event->id == EV_qp_create)
		return qp_create(model, proc, event);
	return qp_modify(model, proc, event);
}

void qp_end(struct model *model, struct qp *qp)
{
	struct qp *peer = qp->peer;

	table_forget(qp->object.owner->qps, KEY(qp->qp_num), qp);
	queue_end(model, &qp->sq);
	queue_end(model, &qp->rq);
	/* A QP's failure is explained by its peer's end, however long ago that was. */
	if (peer && peer->object.fate == FATE_ALIVE) {
		qp->kept_for_peer = true;
		object_get(&qp->object);
	} else if (peer && peer->kept_for_peer) {
		peer->kept_for_peer = false;
		object_put(model, &peer->object);
	}
}

void qp_forget(struct model *model, struct qp *qp)
{
	struct cq *cqs[] = {qp->sq.cq, qp->rq.cq};

	for (int i = 0; i < 2; i++)
		if (cqs[i]) {
			table_forget(cqs[i]->qps, KEY(qp->qp_num), qp);
			cqs[i]->last_qp = NULL;
		}
	if (adapter_of(qp))
		table_forget(adapter_of(qp)->qps, KEY(qp->qp_num), qp);
	leave_destination(qp);
	qp_unpair(model, qp);
	if (qp->cm_id)
		qp->cm_id->qp = NULL;
}
