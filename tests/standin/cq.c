// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion queues, read through ibv_poll_cq or ibv_start_poll. */
#include "tests/standin/standin.h"

/* Every error completion carries this, so that a test can tell it was read. */
#define VENDOR_ERR 0x51

static struct cq *to_cq(void *cq)
{
	return cq;
}

void cq_hold(struct ibv_cq *cq, int count)
{
	if (cq)
		to_cq(cq)->users += count;
}

/* NULL when the CQ is full: the completion vanishes, and the first such raises CQ_ERR. */
struct cqe *cq_reserve(struct ibv_cq *ibv)
{
	struct cq *cq = to_cq(ibv);
	uint32_t head = load_own(&cq->head);

	if (unlikely(head - load_other(&cq->tail) >= cq->mask)) {
		if (!cq->overrun)
			raise_async(ibv->context, IBV_EVENT_CQ_ERR, ibv->handle);
		cq->overrun = true;
		return NULL;
	}
	return &cq->ring[head & cq->mask];
}

static void notify(struct cq *cq, bool solicited, uint64_t ready_ns)
{
	/* A read-modify-write, ordered against cq_arm's: either we see the arm or its poll sees us. */
	int arm = atomic_fetch_add(&cq->arm, 0);

	if ((arm == ARM_ANY || (arm == ARM_SOLICITED && solicited)) &&
	    atomic_exchange(&cq->arm, ARM_NONE) != ARM_NONE)
		raise_completion(cq, ready_ns);
}

void cq_commit(struct ibv_cq *ibv, struct cqe *cqe)
{
	struct cq *cq = to_cq(ibv);
	uint64_t ready_ns = unlikely(cq->stamped) ? now_ns() + settings.delay_ns : 0;
	bool solicited = cqe->solicited || cqe->status;

	cqe->ready_ns = ready_ns;
	publish(&cq->head, load_own(&cq->head) + 1);
	if (unlikely(ibv->channel))
		notify(cq, solicited, ready_ns);
}

int cq_arm(struct ibv_cq *ibv, int solicited_only)
{
	struct cq *cq = to_cq(ibv);

	data_path_enter();
	atomic_exchange(&cq->arm, solicited_only ? ARM_SOLICITED : ARM_ANY);
	if (settings.delay_ns && ibv->channel) {
		uint64_t now = now_ns();

		/* A delayed completion is in the ring already, yet lands after this arm. */
		for (uint32_t i = load_own(&cq->tail); i != load_other(&cq->head); i++) {
			struct cqe *cqe = &cq->ring[i & cq->mask];

			if (cqe->ready_ns > now)
				notify(cq, cqe->solicited || cqe->status, cqe->ready_ns);
		}
	}
	data_path_leave();
	return 0;
}

static inline struct cqe *peek(struct cq *cq)
{
	uint32_t tail = load_own(&cq->tail);
	struct cqe *cqe = &cq->ring[tail & cq->mask];

	if (tail == load_other(&cq->head))
		return NULL;
	return unlikely(settings.delay_ns) && now_ns() < cqe->ready_ns ? NULL : cqe;
}

static inline void consume(struct cq *cq, const struct cqe *cqe)
{
	if (cqe->sender)
		publish(&cqe->sender->sq_tail, cqe->sq_index);
	publish(&cq->tail, load_own(&cq->tail) + 1);
}

void cq_forget_sender(struct ibv_cq *ibv, struct qp *qp)
{
	struct cq *cq = to_cq(ibv);

	if (!cq)
		return;
	data_path_enter();
	for (uint32_t i = load_own(&cq->tail); i != load_other(&cq->head); i++)
		if (cq->ring[i & cq->mask].sender == qp)
			cq->ring[i & cq->mask].sender = NULL;
	data_path_leave();
}

/* As on hardware, an error completion leaves the fields it does not define untouched. */
static inline void fill_wc(struct ibv_wc *wc, const struct cqe *cqe)
{
	wc->wr_id = cqe->wr_id;
	wc->status = cqe->status;
	wc->qp_num = cqe->qp_num;
	if (unlikely(cqe->status)) {
		wc->vendor_err = VENDOR_ERR;
		return;
	}
	wc->vendor_err = 0;
	wc->opcode = cqe->opcode;
	wc->byte_len = cqe->byte_len;
	wc->imm_data = cqe->imm_data;
	wc->src_qp = cqe->src_qp;
	wc->wc_flags = cqe->flags;
	wc->pkey_index = 0;
	wc->slid = 0;
	wc->sl = 0;
	wc->dlid_path_bits = 0;
}

int cq_poll(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct cq *cq = to_cq(ibv);
	int polled;

	data_path_enter();
	for (polled = 0; polled < count; polled++) {
		struct cqe *cqe = peek(cq);

		if (!cqe)
			break;
		fill_wc(&wc[polled], cqe);
		consume(cq, cqe);
	}
	data_path_leave();
	return polled;
}

int cq_next_poll(struct ibv_cq_ex *ex)
{
	struct cq *cq = to_cq(ex);
	struct cqe *cqe = peek(cq);

	if (!cqe)
		return ENOENT;
	cq->current = *cqe;
	ex->wr_id = cqe->wr_id;
	ex->status = cqe->status;
	consume(cq, cqe);
	return 0;
}

/* A batch that starts holds the data path until end_poll. */
int cq_start_poll(struct ibv_cq_ex *cq)
{
	int error;

	data_path_enter();
	error = cq_next_poll(cq);
	if (error)
		data_path_leave();
	return error;
}

#define DEFINE_READER(type, name, value) \
	static type read_##name(struct ibv_cq_ex *cq) \
	{ \
		return value; \
	}

DEFINE_READER(enum ibv_wc_opcode, opcode, to_cq(cq)->current.opcode)
DEFINE_READER(uint32_t, vendor_err, cq->status ? VENDOR_ERR : 0)
DEFINE_READER(unsigned int, wc_flags, to_cq(cq)->current.flags)
DEFINE_READER(uint32_t, byte_len, to_cq(cq)->current.byte_len)
DEFINE_READER(__be32, imm_data, to_cq(cq)->current.imm_data)
DEFINE_READER(uint32_t, qp_num, to_cq(cq)->current.qp_num)
DEFINE_READER(uint32_t, src_qp, to_cq(cq)->current.src_qp)
DEFINE_READER(uint32_t, slid, 0)
DEFINE_READER(uint8_t, sl, 0)
DEFINE_READER(uint8_t, dlid_path_bits, 0)
DEFINE_READER(uint64_t, completion_ts, to_cq(cq)->current.ready_ns)

static void install_readers(struct ibv_cq_ex *cq, uint64_t asked)
{
	const struct vendor_ops *ops = &vendor_ops[vendor_of(cq->context)];

	cq->start_poll = ops->start_poll;
	cq->next_poll = ops->next_poll;
	cq->end_poll = ops->end_poll;
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_wc_flags = read_wc_flags;
	cq->read_byte_len = asked & IBV_WC_EX_WITH_BYTE_LEN ? read_byte_len : NULL;
	cq->read_imm_data = asked & IBV_WC_EX_WITH_IMM ? read_imm_data : NULL;
	cq->read_qp_num = asked & IBV_WC_EX_WITH_QP_NUM ? read_qp_num : NULL;
	cq->read_src_qp = asked & IBV_WC_EX_WITH_SRC_QP ? read_src_qp : NULL;
	cq->read_slid = asked & IBV_WC_EX_WITH_SLID ? read_slid : NULL;
	cq->read_sl = asked & IBV_WC_EX_WITH_SL ? read_sl : NULL;
	cq->read_dlid_path_bits =
		asked & IBV_WC_EX_WITH_DLID_PATH_BITS ? read_dlid_path_bits : NULL;
	if (asked & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) {
		cq->read_completion_ts = read_completion_ts;
		to_cq(cq)->stamped = true;
	}
}

/* Grants one less than a power of two, as most devices do. */
static int resize(struct cq *cq, int entries)
{
	uint32_t tail = load_own(&cq->tail), head = load_other(&cq->head), size;
	struct cqe *ring;

	if (entries < 1 || entries > MAX_CQE || (uint32_t)entries < head - tail)
		return EINVAL;
	size = ring_size(entries + 1);
	ring = alloc_lines(size * sizeof(*ring));
	for (uint32_t i = tail; i != head; i++)
		ring[i & (size - 1)] = cq->ring[i & cq->mask];
	free(cq->ring);
	cq->ring = ring;
	cq->mask = size - 1;
	cq->ibv.cqe = (int)cq->mask;
	return 0;
}

static void channel_hold(struct ibv_comp_channel *channel, int count)
{
	if (!channel)
		return;
	device_lock();
	channel->refcnt += count;
	device_unlock();
}

static struct cq *make_cq(struct ibv_context *context, int entries, void *cq_context,
			  struct ibv_comp_channel *channel, int64_t vector)
{
	struct cq *cq = alloc_lines(sizeof(*cq));

	if (vector < 0 || vector >= context->num_comp_vectors || resize(cq, entries)) {
		free(cq);
		return fail_with(EINVAL);
	}
	cq->ibv.context = context;
	cq->ibv.cq_context = cq_context;
	cq->ibv.channel = channel;
	cq->ibv.handle = handle_open(KIND_CQ, cq);
	cq->stamped = settings.delay_ns;
	channel_hold(channel, 1);
	return cq;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	return (struct ibv_cq *)make_cq(context, entries, cq_context, channel, vector);
}

struct ibv_cq_ex *standin_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct cq *cq;

	if (attr->wc_flags & ~(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP))
		return fail_with(EOPNOTSUPP);
	cq = make_cq(context, (int)attr->cqe, attr->cq_context, attr->channel, attr->comp_vector);
	if (!cq)
		return NULL;
	install_readers(&cq->ex, attr->wc_flags);
	return &cq->ex;
}

int ibv_resize_cq(struct ibv_cq *cq, int entries)
{
	int error;

	data_path_enter();
	error = resize(to_cq(cq), entries);
	data_path_leave();
	return error;
}

static int modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	return attr->attr_mask == IBV_CQ_ATTR_MODERATE ? 0 : EINVAL;
}

int ibv_destroy_cq(struct ibv_cq *ibv)
{
	struct cq *cq = to_cq(ibv);

	if (cq->users)
		return errno = EBUSY;
	handle_close(ibv->handle);
	wait_for_acks(&ibv->mutex, &ibv->cond, &ibv->comp_events_completed,
		      &cq->comp_events_fetched);
	wait_for_acks(&ibv->mutex, &ibv->cond, &ibv->async_events_completed,
		      &cq->async_events_fetched);
	channel_hold(ibv->channel, -1);
	free(cq->ring);
	free(cq);
	return 0;
}

void cq_set_ops(struct verbs_context *verbs)
{
	verbs->modify_cq = modify_cq;
}
