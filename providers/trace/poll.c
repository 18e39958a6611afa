// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Polling and arming. A poll is stamped after it returns, and an empty one is only counted. */
#include <errno.h>

#include "providers/trace/request.h"

static always_inline uint64_t self(void)
{
	return (uintptr_t)&thread;
}

/* The first thread to poll a CQ counts without a locked instruction; any other pays for one. */
static always_inline bool count_as_owner(struct shm_polls *polls)
{
	if (unlikely(READ_ONCE(polls->owner) != self()))
		return false;
	WRITE_ONCE(polls->own, READ_ONCE(polls->own) + 1);
	return true;
}

static void count_empty_poll(struct cq *cq)
{
	struct shm_polls *polls = cq->polls;
	uint64_t nobody = 0;

	/* In a forked child this comes first: starting replaces the counters. */
	runtime_start();
	if (!READ_ONCE(polls->owner) &&
	    __atomic_compare_exchange_n(&polls->owner, &nobody, self(), false, __ATOMIC_RELAXED,
					__ATOMIC_RELAXED))
		WRITE_ONCE(polls->cq_id, cq->object.id);
	if (!count_as_owner(polls))
		ADD_ONCE(polls->others, 1);
}

static always_inline uint64_t take_empty_polls(struct shm_polls *polls, bool all)
{
	uint64_t count = 0;

	if (READ_ONCE(polls->own) && (all || READ_ONCE(polls->owner) == self())) {
		count = READ_ONCE(polls->own);
		WRITE_ONCE(polls->own, 0);
	}
	if (unlikely(READ_ONCE(polls->others)))
		count += __atomic_exchange_n(&polls->others, 0, __ATOMIC_RELAXED);
	return count;
}

void shim_report_idle(struct cq *cq, bool all)
{
	uint64_t empty_polls = cq ? take_empty_polls(cq->polls, all) : 0;

	if (empty_polls)
		EMIT(cq_idle, cq->object.id, empty_polls);
}

/* The first poll after an arm or a wake-up. Returns whether it must be recorded even if empty. */
static bool attend(struct cq *cq, bool found_work)
{
	uint32_t attention = READ_ONCE(cq->attention);

	if (attention & ~CQ_ALL_POLLS)
		attention = __atomic_fetch_and(&cq->attention, CQ_ALL_POLLS, __ATOMIC_ACQUIRE);
	if (attention & CQ_WOKEN) {
		uint64_t latency = monotonic_ns() - READ_ONCE(cq->woken_at);

		EMIT_FAST(read_counter(), cq_process, cq->object.id, latency / 1000, latency);
	} else if ((attention & CQ_ARMED) && found_work) {
		EMIT_FAST(read_counter(), cq_reschedule, cq->object.id);
	}
	return attention;
}

static always_inline void record_poll(struct cq *cq, int requested, int returned, uint64_t stamp)
{
	uint64_t empty_polls = take_empty_polls(cq->polls, false);

	EMIT_FAST(stamp, cq_poll, cq->object.id, requested, returned, empty_polls);
}

static always_inline bool has_length(enum ibv_wc_opcode opcode)
{
	return opcode >= IBV_WC_RECV || (opcode >= IBV_WC_RDMA_READ && opcode <= IBV_WC_FETCH_ADD);
}

/*
 * Of an error completion only wr_id, status, vendor_err and qp_num are valid, and providers leave what
 * does not apply to a send as they found it in the program's array.
 */
static always_inline void describe_completion(struct ev_completion *event, uint32_t cq_id,
					      const struct ibv_wc *wc)
{
	*event = (struct ev_completion){cq_id, wc->wr_id, .qp_num = wc->qp_num};
	if (unlikely(wc->status)) {
		event->status = wc->status;
		event->vendor_err = wc->vendor_err;
		return;
	}
	event->opcode = wc->opcode;
	if (has_length(wc->opcode))
		event->byte_len = wc->byte_len;
	if (wc->opcode & IBV_WC_RECV) {
		event->wc_flags = wc->wc_flags;
		event->src_qp = wc->src_qp;
	}
}

__attribute__((noinline)) static void emit_completion(uint32_t cq_id, struct ibv_wc wc)
{
	struct ev_completion event;

	describe_completion(&event, cq_id, &wc);
	emit(EV_completion, &event);
}

static always_inline void record_completion(const struct cq *cq, const struct ibv_wc *wc,
					    uint64_t stamp)
{
	struct ev_completion *event = lane_reserve(stamp, EV_completion, sizeof(*event));

	if (unlikely(!event)) {
		emit_completion(cq->object.id, *wc);
		return;
	}
	describe_completion(event, cq->object.id, wc);
	lane_commit(event, sizeof(*event));
}

__attribute__((noinline)) static void polled_nothing(struct cq *cq, int requested, int rc)
{
	if (attend(cq, false) || rc)
		record_poll(cq, requested, rc, read_counter());
	else
		count_empty_poll(cq);
}

static always_inline bool counted_quietly(struct cq *cq)
{
	return likely(!READ_ONCE(cq->attention)) && count_as_owner(cq->polls);
}

__attribute__((noinline)) static int polled_work(struct cq *cq, int requested,
						 const struct ibv_wc *wc, int returned)
{
	uint64_t stamp;

	if (unlikely(READ_ONCE(cq->attention)))
		attend(cq, true);
	stamp = read_counter();
	record_poll(cq, requested, returned, stamp);
	for (int i = 0; i < returned; i++)
		record_completion(cq, &wc[i], stamp);
	return returned;
}

/* The same for the usual poll, which has nothing to attend to and fits: it is published once. */
static always_inline int polled_usual(struct cq *cq, int requested, const struct ibv_wc *wc,
				      int returned)
{
	uint64_t stamp = read_counter(), empty_polls = take_empty_polls(cq->polls, false);
	struct ev_cq_poll *poll = lane_put(thread.pos, stamp, EV_cq_poll);
	uint32_t cq_id = cq->object.id;
	void *end = poll + 1;

	*poll = (struct ev_cq_poll){cq_id, requested, returned, empty_polls};
	for (const struct ibv_wc *last = wc + returned; wc < last; wc++) {
		struct ev_completion *event = lane_put(end, stamp, EV_completion);

		describe_completion(event, cq_id, wc);
		end = event + 1;
	}
	lane_commit(end, 0);
	return returned;
}

static always_inline size_t poll_size(size_t returned)
{
	return RECORD_HEADER + sizeof(struct ev_cq_poll) +
	       returned * (RECORD_HEADER + sizeof(struct ev_completion));
}

static always_inline bool is_usual_poll(const struct cq *cq, int returned)
{
	return likely(!READ_ONCE(cq->attention)) && lane_has_room(poll_size(returned));
}

static always_inline bool polls_wanted(void)
{
	return likely(wanted(EV_cq_poll)) || wanted(EV_completion) || wanted(EV_cq_process) ||
	       wanted(EV_cq_reschedule);
}

__attribute__((noinline)) static int poll_traced(struct ibv_cq *ibv_cq, int requested,
						 struct ibv_wc *wc, struct cq *cq)
{
	int rc = cq->poll(ibv_cq, requested, wc);

	if (rc <= 0) {
		if (unlikely(rc) || !counted_quietly(cq))
			polled_nothing(cq, requested, rc);
		return rc;
	}
	/* Most polls that find work find one completion, which then needs no loop. */
	if (rc == 1 && is_usual_poll(cq, 1))
		return polled_usual(cq, requested, wc, 1);
	if (is_usual_poll(cq, rc))
		return polled_usual(cq, requested, wc, rc);
	return polled_work(cq, requested, wc, rc);
}

__attribute__((noinline)) static int poll_unknown(struct ibv_cq *ibv_cq, int requested,
						  struct ibv_wc *wc)
{
	struct cq *cq = cq_of(ibv_cq);

	if (cq)
		return poll_traced(ibv_cq, requested, wc, cq);
	emit_lost();
	return provider_of(ibv_cq->context)->context.ops.poll_cq(ibv_cq, requested, wc);
}

int shim_poll_cq(struct ibv_cq *ibv_cq, int requested, struct ibv_wc *wc)
{
	struct cq *cq = object_peek(&cqs, ibv_cq);

	if (unlikely(!cq))
		return poll_unknown(ibv_cq, requested, wc);
	if (!polls_wanted())
		return cq->poll(ibv_cq, requested, wc);
	return poll_traced(ibv_cq, requested, wc, cq);
}

int shim_req_notify_cq(struct ibv_cq *ibv_cq, int solicited_only)
{
	struct cq *cq = cq_of(ibv_cq);
	int status =
		provider_of(ibv_cq->context)->context.ops.req_notify_cq(ibv_cq, solicited_only);
	uint64_t empty_polls;

	if (!cq) {
		emit_lost();
	} else if (wanted(EV_cq_arm) || polls_wanted()) {
		if (!status)
			__atomic_fetch_or(&cq->attention, CQ_ARMED, __ATOMIC_RELAXED);
		empty_polls = take_empty_polls(cq->polls, false);
		EMIT_FAST(read_counter(), cq_arm, cq->object.id, solicited_only != 0,
			  status ? status_to_rc(status, errno) : 0, empty_polls,
			  INLINE_VERB_CALLER);
	}
	return status;
}

/* A reader exists only if the program asked for its field. */
#define READ_IF_ASKED(flag, reader) \
	((cq->wc_flags & IBV_WC_EX_WITH_##flag) && cq_ex->reader ? cq_ex->reader(cq_ex) \
								 : EVENT_UNKNOWN)

static always_inline void record_current(struct cq *cq, struct ibv_cq_ex *cq_ex)
{
	uint64_t stamp = read_counter();
	struct ibv_wc wc = {cq_ex->wr_id, cq_ex->status};

	cq->last_stamp = stamp;
	cq->returned++;
	wc.qp_num = READ_IF_ASKED(QP_NUM, read_qp_num);
	if (unlikely(wc.status))
		wc.vendor_err = ibv_wc_read_vendor_err(cq_ex);
	else
		wc.opcode = ibv_wc_read_opcode(cq_ex);
	if (has_length(wc.opcode))
		wc.byte_len = READ_IF_ASKED(BYTE_LEN, read_byte_len);
	if (wc.opcode & IBV_WC_RECV) {
		wc.wc_flags = ibv_wc_read_wc_flags(cq_ex);
		wc.src_qp = READ_IF_ASKED(SRC_QP, read_src_qp);
	}
	record_completion(cq, &wc, stamp);
}

__attribute__((noinline)) static int batch_began(struct cq *cq, struct ibv_cq_ex *cq_ex)
{
	if (unlikely(READ_ONCE(cq->attention)))
		attend(cq, true);
	cq->requested = 1;
	cq->returned = 0;
	record_current(cq, cq_ex);
	return 0;
}

/* The provider holds its lock only if this succeeds. While `requested` is 0, no batch is recorded. */
static int shim_start_poll(struct ibv_cq_ex *cq_ex, struct ibv_poll_cq_attr *attr)
{
	struct cq *cq = object_again(&cqs, cq_ex, &thread.recent_cq);
	int status;

	if (!polls_wanted())
		return cq->start_poll(cq_ex, attr);
	status = cq->start_poll(cq_ex, attr);
	if (!status)
		return batch_began(cq, cq_ex);
	if (unlikely(status != ENOENT))
		polled_nothing(cq, 1, status_to_rc(status, errno));
	else if (!counted_quietly(cq))
		polled_nothing(cq, 1, 0);
	return status;
}

static int shim_next_poll(struct ibv_cq_ex *cq_ex)
{
	struct cq *cq = object_again(&cqs, cq_ex, &thread.recent_cq);
	int status;

	if (!cq->requested)
		return cq->next_poll(cq_ex);
	status = cq->next_poll(cq_ex);
	cq->requested++;
	if (!status)
		record_current(cq, cq_ex);
	return status;
}

static void shim_end_poll(struct ibv_cq_ex *cq_ex)
{
	struct cq *cq = object_again(&cqs, cq_ex, &thread.recent_cq);

	if (cq->requested) {
		record_poll(cq, cq->requested, cq->returned, cq->last_stamp);
		cq->requested = 0;
	}
	cq->end_poll(cq_ex);
}

void shim_take_cq_ex(struct cq *cq, struct ibv_cq_ex *cq_ex, uint64_t wc_flags)
{
	if (!runtime_records(CLASS_CQ) || !cq_ex->start_poll || !cq_ex->next_poll ||
	    !cq_ex->end_poll)
		return;
	cq->wc_flags = wc_flags;
	cq->start_poll = cq_ex->start_poll;
	cq->next_poll = cq_ex->next_poll;
	cq->end_poll = cq_ex->end_poll;
	cq_ex->start_poll = shim_start_poll;
	cq_ex->next_poll = shim_next_poll;
	cq_ex->end_poll = shim_end_poll;
}
