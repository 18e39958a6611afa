// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "diagnose/drop.h"

#define MAX_DROPS 16384
/* QPs 0 and 1 are the kernel's. */
#define FIRST_USER_QP 2
#define MULTICAST_QP 0xffffff
/* With this bit, an adapter sends its QP's own Q_Key instead. Soft-RoCE does not. */
#define OWN_QKEY (1U << 31)
/* A WRITE is judged before the model can forget the MRs of its time. */
#define SWEEP_STRIDE (MODEL_REMEMBERED / 4)

/* Such a loss is the target's, whoever sent the message. */
static bool is_receivers(const struct drop *drop)
{
	return drop->cause >= DROP_UNREADY;
}

static unsigned int hash_drop(const void *key)
{
	const struct drop *drop = key;

	return g_direct_hash(is_receivers(drop) ? drop->target : drop->sender) + drop->cause;
}

static gboolean same_drop(const void *left, const void *right)
{
	const struct drop *a = left, *b = right;

	if (a->cause != b->cause)
		return false;
	if (is_receivers(a))
		return a->target == b->target;
	return a->sender == b->sender && a->request.caller == b->request.caller;
}

static void drop_free(struct diagnosis *d, struct drop *drop)
{
	object_put(d->model, drop->mr);
	object_put(d->model, OBJECT_AS(object, drop->target));
	object_put(d->model, &drop->sender->object);
	g_free(drop);
}

static void suspect(struct diagnosis *d, struct drop *drop, enum drop_cause cause)
{
	struct drop *known;

	drop->cause = cause;
	d->drops = d->drops ?: g_hash_table_new(hash_drop, same_drop);
	known = g_hash_table_lookup(d->drops, drop);
	if (known &&
	    (!is_receivers(drop) || qp_receive_queue(drop->target)->succeeded <= known->receives)) {
		known->count += known->sender == drop->sender;
		if (known->sender == drop->sender)
			known->last_serial = drop->request.serial;
		return;
	}
	if (!known && g_hash_table_size(d->drops) >= MAX_DROPS)
		return;
	drop->count = 1;
	drop->last_serial = drop->request.serial;
	drop->request.num_sge = MIN(drop->request.num_sge, 1);
	drop->answers = drop->sender->received;
	drop->ended_objects = model_ended_objects(d->model);
	object_get(&drop->sender->object);
	object_get(OBJECT_AS(object, drop->target));
	object_get(drop->mr);
	g_hash_table_add(d->drops, g_memdup2(drop, sizeof(*drop)));
	if (known)
		drop_free(d, known);
}

static bool can_send(const struct qp *qp)
{
	return qp->state == IBV_QPS_RTS && !qp->failed;
}

/* What is sent to a QP that has gone, or is going, is lost in any healthy shutdown. */
static bool is_in_use(const struct qp *qp)
{
	return qp->object.fate == FATE_ALIVE && !qp->failed && !qp->stopped && !qp->object.bypassed;
}

static void judge_receive(struct diagnosis *d, struct drop *drop, uint64_t needed)
{
	const struct queue *rq = qp_receive_queue(drop->target);
	struct notes *notes = notes_of(d, rq->object);
	uint64_t *taken = &notes->receives_taken;

	notes->messages_sent++;
	if (!queue_is_whole(rq))
		return;
	drop->target_state = drop->target->state;
	drop->receives = rq->succeeded;
	drop->unpolled = rq->depth;
	*taken = MAX(*taken, rq->posted - rq->depth);
	if (drop->target_state < IBV_QPS_RTR) {
		suspect(d, drop, DROP_UNREADY);
	} else if (*taken >= rq->posted) {
		drop->receives = rq->posted;
		suspect(d, drop, DROP_NO_RECEIVE);
	} else if (rq->head->bytes < needed) {
		drop->receive_bytes = rq->head->bytes;
		drop->receive_caller = rq->head->caller;
		suspect(d, drop, DROP_SHORT_RECEIVE);
	} else {
		++*taken;
	}
}

static bool has_wrong_qkey(const struct drop *drop)
{
	const struct ev_qp_modify *theirs = &drop->target->attr;

	return theirs->attr_mask & IBV_QP_QKEY && drop->qkey != theirs->qkey &&
	       !(drop->qkey & OWN_QKEY && drop->sender->attr.qkey == theirs->qkey);
}

static void judge_datagram(struct diagnosis *d, struct drop *drop, const struct object *ah)
{
	unsigned int mtu = datagram_mtu(drop->sender);

	if (mtu && drop->request.bytes > mtu) {
		suspect(d, drop, DROP_TOO_LONG);
		return;
	}
	if (!ah || ah->kind != OBJECT_AH || drop->qp_num < FIRST_USER_QP ||
	    drop->qp_num == MULTICAST_QP)
		return;
	drop->adapter = ah_destination(d->model, OBJECT_AS(ah, ah));
	if (!drop->adapter)
		return;
	drop->target = g_hash_table_lookup(drop->adapter->qps, GUINT_TO_POINTER(drop->qp_num));
	if (!drop->target) {
		suspect(d, drop, DROP_NO_QP);
		return;
	}
	if (drop->target->init.qp_type != IBV_QPT_UD || !is_in_use(drop->target))
		return;
	drop->target_qkey = drop->target->attr.qkey;
	if (has_wrong_qkey(drop))
		suspect(d, drop, DROP_QKEY);
	else
		judge_receive(d, drop, drop->request.bytes + GRH_BYTES);
}

static void addressed(struct diagnosis *d, const struct event *event, struct proc *proc,
		      struct object *object)
{
	const struct ev_wr_ud_addr *to = event->data;
	struct qp *qp = OBJECT_AS(qp, object);
	const struct request *request;

	if (!object || object->kind != OBJECT_QP || !can_send(qp))
		return;
	request = qp->sq.tail;
	while (request && request->thread != event->thread)
		request = request->prev;
	if (request && (request->opcode == IBV_WR_SEND || request->opcode == IBV_WR_SEND_WITH_IMM))
		judge_datagram(d,
			       &(struct drop){.sender = qp,
					      .request = *request,
					      .qp_num = to->remote_qpn,
					      .qkey = to->remote_qkey},
			       proc_object(proc, to->ah_id));
}

struct access drop_access(const struct drop *drop)
{
	const struct request *request = &drop->request;

	return (struct access){
		.request = request,
		.qp = drop->target,
		.user = &drop->target->object,
		.side = KEY_REMOTE,
		.range = {request->remote_addr, request->bytes, request->rkey},
		.rights = IBV_ACCESS_REMOTE_WRITE,
	};
}

static bool judge_write(struct diagnosis *d, struct drop *drop)
{
	const struct ev_qp_modify *theirs = &drop->target->attr;
	struct access access = drop_access(drop);

	if (theirs->attr_mask & IBV_QP_ACCESS_FLAGS && drop->request.bytes &&
	    !(theirs->access & IBV_ACCESS_REMOTE_WRITE)) {
		suspect(d, drop, DROP_QP_ACCESS);
		return true;
	}
	if (!access_judge(&access, drop->request.posted))
		return false;
	drop->mr = OBJECT_AS(object, access.mr);
	suspect(d, drop, DROP_MR_ACCESS);
	return true;
}

void drop_posted(struct diagnosis *d, const struct request *request)
{
	struct qp *qp = OBJECT_AS(qp, request->queue->object);
	struct drop drop = {.sender = qp, .target = qp->peer, .request = *request};
	bool writes = request->opcode == IBV_WR_RDMA_WRITE ||
		      request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	if (!qp->peer || !can_send(qp) || !is_in_use(qp->peer) || (writes && judge_write(d, &drop)))
		return;
	/* A SEND that is too long for its receive gives the receiver an error. */
	if (opcode_consumes_receive(request->opcode))
		judge_receive(d, &drop, 0);
}

const struct request *datagram_too_long_for(struct diagnosis *d, const struct qp *qp,
					    const struct request *receive)
{
	struct drop key = {.cause = DROP_SHORT_RECEIVE, .target = (struct qp *)qp};
	const struct drop *drop = d->drops ? g_hash_table_lookup(d->drops, &key) : NULL;

	return drop && drop->request.bytes + GRH_BYTES > receive->bytes ? &drop->request : NULL;
}

/* Removes the drops for which `is_over` is true. */
static void sift(struct diagnosis *d,
		 bool (*is_over)(struct diagnosis *d, struct drop *drop, const void *about),
		 const void *about)
{
	GHashTableIter iter;
	void *drop;

	if (!d->drops)
		return;
	g_hash_table_iter_init(&iter, d->drops);
	while (g_hash_table_iter_next(&iter, &drop, NULL))
		if (is_over(d, drop, about)) {
			g_hash_table_iter_remove(&iter);
			drop_free(d, drop);
		}
}

static bool was_refused(struct diagnosis *d, struct drop *drop, const void *qp)
{
	if (drop->sender != qp || drop->last_serial < drop->sender->sq.posted)
		return false;
	drop->count = 1;
	drop->last_serial = drop->request.serial;
	return drop->request.serial >= drop->sender->sq.posted;
}

static bool is_unreliable(const struct object *object)
{
	return object && object->kind == OBJECT_QP &&
	       (OBJECT_AS(qp, object)->init.qp_type == IBV_QPT_UD ||
		OBJECT_AS(qp, object)->init.qp_type == IBV_QPT_UC);
}

static void refused(struct diagnosis *d, const struct event *event, struct proc *proc,
		    struct object *object)
{
	if (is_unreliable(object))
		sift(d, was_refused, object);
}

static bool involves(struct diagnosis *d, struct drop *drop, const void *qp)
{
	return drop->sender == qp || drop->target == qp;
}

/* A reset clears the counts that would bear a drop out. */
static void modified(struct diagnosis *d, const struct event *event, struct proc *proc,
		     struct object *object)
{
	const struct ev_qp_modify *set = event->data;

	if (!set->res.rc && set->attr_mask & IBV_QP_STATE && set->qp_state == IBV_QPS_RESET &&
	    is_unreliable(object))
		sift(d, involves, object);
}

static bool tell_if_old(struct diagnosis *d, struct drop *drop, const void *unused)
{
	if (drop->cause != DROP_MR_ACCESS ||
	    model_ended_objects(d->model) - drop->ended_objects < SWEEP_STRIDE)
		return false;
	drop_tell(d, drop);
	return true;
}

static void mr_ended(struct diagnosis *d, struct object *object)
{
	if (model_ended_objects(d->model) - d->drops_swept < SWEEP_STRIDE)
		return;
	d->drops_swept = model_ended_objects(d->model);
	sift(d, tell_if_old, NULL);
}

static int by_post(const void *left, const void *right)
{
	const struct drop *a = left, *b = right;

	return (a->request.posted > b->request.posted) - (a->request.posted < b->request.posted);
}

static void finish(struct diagnosis *d, struct proc *proc)
{
	GList *drops;

	if (!d->drops)
		return;
	drops = g_list_sort(g_hash_table_get_keys(d->drops), by_post);
	g_clear_pointer(&d->drops, g_hash_table_unref);
	for (const GList *link = drops; link; link = link->next) {
		drop_tell(d, link->data);
		drop_free(d, link->data);
	}
	g_list_free(drops);
}

const struct kind kind_silent_drop = {
	.on[EV_wr_ud_addr] = addressed,
	.on[EV_post_refused] = refused,
	.on[EV_qp_modify] = modified,
	.ended[OBJECT_MR] = mr_ended,
	.finish = finish,
};
