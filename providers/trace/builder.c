// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The ibv_wr_* API. Requests are gathered as classic ones and recorded just before wr_complete, since
 * until then they do not count. The provider holds the QP's lock from wr_start to wr_complete or
 * wr_abort, and that guards the builder too.
 */
#include <errno.h>
#include <stdlib.h>

#include "providers/trace/request.h"

#define WITH_FLUSH (1 << 11)
#define WITH_ATOMIC_WRITE (1 << 12)

/*
 * ibv_qp_ex has no size. These slots follow wr_abort only if their operation was asked for: in older
 * releases the provider's private fields are there.
 */
struct trailing_slots {
	void (*wr_atomic_write)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr,
				const void *atomic_wr);
	void (*wr_flush)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr, size_t length,
			 uint8_t type, uint8_t level);
};

/* The most used come first, to share a cache line. */
/* clang-format off */
#define SLOTS(DO) \
	DO(wr_start) DO(wr_rdma_write) DO(wr_set_sge) DO(wr_complete) DO(wr_send) DO(wr_rdma_read) \
	DO(wr_rdma_write_imm) DO(wr_send_imm) DO(wr_set_sge_list) DO(wr_set_inline_data) \
	DO(wr_set_inline_data_list) DO(wr_set_ud_addr) DO(wr_set_xrc_srqn) DO(wr_send_inv) \
	DO(wr_send_tso) DO(wr_atomic_cmp_swp) DO(wr_atomic_fetch_add) DO(wr_bind_mw) \
	DO(wr_local_inv) DO(wr_abort)
/* clang-format on */
#define DECLARE(slot) __typeof__(((struct ibv_qp_ex *)0)->slot) slot;

/* Followed by room for the QP's largest list of SGEs. */
struct staged {
	uint64_t caller;
	struct ibv_send_wr wr;
	struct ibv_sge sges[];
};

struct builder {
	/* The request that a setter applies to; NULL if it is not being recorded. */
	struct staged *current;
	char *staged;
	uint32_t count;
	uint32_t capacity;
	uint32_t stride;
	bool recording;
	/* The provider's own. */
	SLOTS(DECLARE)
	struct trailing_slots trailing;
};

static always_inline struct qp *qp_ex_of(struct ibv_qp_ex *qp_ex)
{
	return object_again(&qps, qp_ex, &thread.recent_qp);
}

static struct staged *staged_at(const struct builder *builder, uint32_t i)
{
	return (struct staged *)(builder->staged + (size_t)i * builder->stride);
}

__attribute__((noinline)) static bool grow(struct builder *builder)
{
	int saved_errno = errno;
	char *more = reallocarray(builder->staged, 2 * builder->capacity + 1, builder->stride);

	errno = saved_errno;
	if (!more) {
		emit_lost();
		return false;
	}
	builder->staged = more;
	builder->capacity = 2 * builder->capacity + 1;
	return true;
}

/* Begins a request. NULL if it is not being recorded. */
static always_inline struct ibv_send_wr *stage(struct builder *builder, struct ibv_qp_ex *qp_ex,
					       enum ibv_wr_opcode opcode)
{
	struct staged *staged;

	builder->current = NULL;
	if (!builder->recording ||
	    (unlikely(builder->count == builder->capacity) && !grow(builder)))
		return NULL;
	builder->current = staged = staged_at(builder, builder->count++);
	staged->caller = INLINE_VERB_CALLER;
	staged->wr.wr_id = qp_ex->wr_id;
	staged->wr.opcode = opcode;
	/* In this API the setter decides that, and the flag is ignored. */
	staged->wr.send_flags = qp_ex->wr_flags & ~IBV_SEND_INLINE;
	staged->wr.num_sge = 0;
	memset(&staged->wr.wr.ud, 0, sizeof(staged->wr.wr.ud));
	staged->wr.qp_type.xrc.remote_srqn = 0;
	return &staged->wr;
}

static always_inline struct builder *stage_send(struct ibv_qp_ex *qp_ex, enum ibv_wr_opcode opcode,
						uint32_t invalidate_rkey)
{
	struct builder *builder = qp_ex_of(qp_ex)->builder;
	struct ibv_send_wr *wr = stage(builder, qp_ex, opcode);

	if (wr)
		wr->invalidate_rkey = invalidate_rkey;
	return builder;
}

static always_inline struct builder *stage_remote(struct ibv_qp_ex *qp_ex, int opcode,
						  uint32_t rkey, uint64_t remote_addr)
{
	struct builder *builder = qp_ex_of(qp_ex)->builder;
	struct ibv_send_wr *wr = stage(builder, qp_ex, opcode);

	if (wr && (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)) {
		wr->wr.atomic.remote_addr = remote_addr;
		wr->wr.atomic.rkey = rkey;
	} else if (wr) {
		wr->wr.rdma.remote_addr = remote_addr;
		wr->wr.rdma.rkey = rkey;
	}
	return builder;
}

static void shim_wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	stage_remote(qp, IBV_WR_RDMA_WRITE, rkey, addr)->wr_rdma_write(qp, rkey, addr);
}

static void shim_wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, __be32 imm)
{
	stage_remote(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, addr)
		->wr_rdma_write_imm(qp, rkey, addr, imm);
}

static void shim_wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	stage_remote(qp, IBV_WR_RDMA_READ, rkey, addr)->wr_rdma_read(qp, rkey, addr);
}

static void shim_wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
				   uint64_t compare, uint64_t swap)
{
	stage_remote(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, addr)
		->wr_atomic_cmp_swp(qp, rkey, addr, compare, swap);
}

static void shim_wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
				     uint64_t add)
{
	stage_remote(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, addr)
		->wr_atomic_fetch_add(qp, rkey, addr, add);
}

/* Eight bytes that go in the request itself are recorded as inline data, without an address. */
static always_inline struct builder *with_length(struct builder *builder, uint32_t length)
{
	if (builder->current) {
		builder->current->sges[0] = (struct ibv_sge){.length = length};
		builder->current->wr.num_sge = 1;
		builder->current->wr.send_flags |= IBV_SEND_INLINE;
	}
	return builder;
}

static void shim_wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
				 const void *value)
{
	with_length(stage_remote(qp, WR_ATOMIC_WRITE, rkey, addr), sizeof(uint64_t))
		->trailing.wr_atomic_write(qp, rkey, addr, value);
}

static void shim_wr_flush(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, size_t length,
			  uint8_t type, uint8_t level)
{
	stage_remote(qp, WR_FLUSH, rkey, addr)
		->trailing.wr_flush(qp, rkey, addr, length, type, level);
}

static void shim_wr_send(struct ibv_qp_ex *qp)
{
	stage_send(qp, IBV_WR_SEND, 0)->wr_send(qp);
}

static void shim_wr_send_imm(struct ibv_qp_ex *qp, __be32 imm)
{
	stage_send(qp, IBV_WR_SEND_WITH_IMM, 0)->wr_send_imm(qp, imm);
}

static void shim_wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	stage_send(qp, IBV_WR_SEND_WITH_INV, rkey)->wr_send_inv(qp, rkey);
}

static void shim_wr_send_tso(struct ibv_qp_ex *qp, void *header, uint16_t size, uint16_t mss)
{
	stage_send(qp, IBV_WR_TSO, 0)->wr_send_tso(qp, header, size, mss);
}

static void shim_wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	stage_send(qp, IBV_WR_LOCAL_INV, rkey)->wr_local_inv(qp, rkey);
}

static void shim_wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
			    const struct ibv_mw_bind_info *info)
{
	struct builder *builder = qp_ex_of(qp)->builder;
	struct ibv_send_wr *wr = stage(builder, qp, IBV_WR_BIND_MW);

	if (wr) {
		wr->bind_mw.mw = mw;
		wr->bind_mw.rkey = rkey;
		wr->bind_mw.bind_info = *info;
	}
	builder->wr_bind_mw(qp, mw, rkey, info);
}

static void shim_wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn,
				uint32_t qkey)
{
	struct builder *builder = qp_ex_of(qp)->builder;

	/* On a vendor's datagram QP that can also WRITE, the union holds the remote address. */
	if (builder->current && qp->qp_base.qp_type == IBV_QPT_UD) {
		builder->current->wr.wr.ud.ah = ah;
		builder->current->wr.wr.ud.remote_qpn = qpn;
		builder->current->wr.wr.ud.remote_qkey = qkey;
	}
	builder->wr_set_ud_addr(qp, ah, qpn, qkey);
}

static void shim_wr_set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t srqn)
{
	struct builder *builder = qp_ex_of(qp)->builder;

	if (builder->current)
		builder->current->wr.qp_type.xrc.remote_srqn = srqn;
	builder->wr_set_xrc_srqn(qp, srqn);
}

/* A request takes one data setter. A later one belongs to a vendor's request that we did not see. */
static always_inline struct staged *awaiting_data(const struct builder *builder)
{
	return builder->current && !builder->current->wr.num_sge ? builder->current : NULL;
}

static void shim_wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	struct builder *builder = qp_ex_of(qp)->builder;
	struct staged *staged = awaiting_data(builder);

	if (staged) {
		staged->sges[0] = (struct ibv_sge){addr, length, lkey};
		staged->wr.num_sge = 1;
	}
	builder->wr_set_sge(qp, lkey, addr, length);
}

static void shim_wr_set_sge_list(struct ibv_qp_ex *qp_ex, size_t count, const struct ibv_sge *list)
{
	const struct qp *qp = qp_ex_of(qp_ex);
	struct staged *staged = awaiting_data(qp->builder);

	if (staged) {
		staged->wr.num_sge = count < INT32_MAX ? (int)count : INT32_MAX;
		for (unsigned int i = 0;
		     i < sges_to_read(qp->send_limits, list, staged->wr.num_sge); i++)
			staged->sges[i] = list[i];
	}
	qp->builder->wr_set_sge_list(qp_ex, count, list);
}

/* Inline buffers are not bound by the QP's count of SGEs; any beyond it add to the last one. */
static void stage_inline(const struct qp *qp, size_t count, const struct ibv_data_buf *list)
{
	struct staged *staged = awaiting_data(qp->builder);

	if (!staged)
		return;
	staged->wr.send_flags |= IBV_SEND_INLINE;
	for (size_t i = 0; i < count; i++) {
		if (i < qp->send_limits.max_sge)
			staged->sges[staged->wr.num_sge++] =
				(struct ibv_sge){(uintptr_t)list[i].addr, list[i].length};
		else
			staged->sges[staged->wr.num_sge - 1].length += list[i].length;
	}
}

static void shim_wr_set_inline_data(struct ibv_qp_ex *qp_ex, void *addr, size_t length)
{
	const struct qp *qp = qp_ex_of(qp_ex);

	stage_inline(qp, 1, &(struct ibv_data_buf){addr, length});
	qp->builder->wr_set_inline_data(qp_ex, addr, length);
}

static void shim_wr_set_inline_data_list(struct ibv_qp_ex *qp_ex, size_t count,
					 const struct ibv_data_buf *list)
{
	const struct qp *qp = qp_ex_of(qp_ex);

	stage_inline(qp, count, list);
	qp->builder->wr_set_inline_data_list(qp_ex, count, list);
}

static void shim_wr_start(struct ibv_qp_ex *qp)
{
	struct builder *builder = qp_ex_of(qp)->builder;

	builder->wr_start(qp);
	builder->current = NULL;
	builder->count = 0;
	builder->recording = posts_wanted(EV_post_send);
}

__attribute__((noinline)) static int complete_traced(struct ibv_qp_ex *qp_ex, const struct qp *qp)
{
	const struct builder *builder = qp->builder;
	const struct ibv_send_wr *first = &staged_at(builder, 0)->wr;
	uint64_t stamp = read_counter(), wr_id = first->wr_id;
	uint32_t count = builder->count;
	int status, num_sge = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct staged *staged = staged_at(builder, i);

		staged->wr.sg_list = staged->sges;
		record_send(qp, &staged->wr, staged->caller, stamp);
		num_sge = staged->wr.num_sge > num_sge ? staged->wr.num_sge : num_sge;
	}
	/* This lets go of the lock, and so of the builder. */
	status = builder->wr_complete(qp_ex);
	if (unlikely(status))
		record_refusal(qp->recv.object.id, QUEUE_SEND, count, count, wr_id, num_sge,
			       status);
	return status;
}

static int shim_wr_complete(struct ibv_qp_ex *qp_ex)
{
	const struct qp *qp = qp_ex_of(qp_ex);

	return qp->builder->count ? complete_traced(qp_ex, qp) : qp->builder->wr_complete(qp_ex);
}

static void shim_wr_abort(struct ibv_qp_ex *qp)
{
	struct builder *builder = qp_ex_of(qp)->builder;

	builder->count = 0;
	builder->wr_abort(qp);
}

#define TAKE_FROM(table, real, slot) \
	if ((table)->slot && (table)->slot != shim_##slot) { \
		(real)->slot = (table)->slot; \
		STORE_RELEASE((table)->slot, shim_##slot); \
	}
#define TAKE(slot) TAKE_FROM(qp_ex, builder, slot)

void shim_take_qp_ex(struct qp *qp, struct ibv_qp_ex *qp_ex, uint64_t send_ops)
{
	struct trailing_slots *trailing = (struct trailing_slots *)(&qp_ex->wr_abort + 1);
	struct builder *builder;

	if (!runtime_records(CLASS_REQUESTS))
		return;
	/* Lines of its own: the next QP may be another thread's. */
	qp->builder = builder = aligned_alloc(64, (sizeof(*builder) + 63) / 64 * 64);
	if (!builder) {
		emit_lost();
		return;
	}
	*builder = (struct builder){
		.stride = sizeof(struct staged) + qp->send_limits.max_sge * sizeof(struct ibv_sge),
	};
	SLOTS(TAKE)
	if (send_ops & WITH_ATOMIC_WRITE)
		TAKE_FROM(trailing, &builder->trailing, wr_atomic_write)
	if (send_ops & WITH_FLUSH)
		TAKE_FROM(trailing, &builder->trailing, wr_flush)
}

void shim_retake_qp_ex(struct qp *qp, struct ibv_qp *ibv_qp)
{
	struct builder *builder = qp ? qp->builder : NULL;
	struct ibv_qp_ex *qp_ex = (struct ibv_qp_ex *)ibv_qp;

	if (builder)
		TAKE(wr_complete)
}

void shim_free_builder(struct builder *builder)
{
	if (builder)
		free(builder->staged);
	free(builder);
}
