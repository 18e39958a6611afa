/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A stand-in RDMA device, for timing and for what Soft-RoCE cannot do. A request completes inside
 * the call that posts it. No payload moves, and a peer is a QP of the same process.
 *
 * The data path takes no lock: each queue has one producer and one consumer, which may be two
 * threads. A SEND consumes the peer's receive queue and produces into the peer's CQ.
 */
#ifndef TESTS_STANDIN_STANDIN_H
#define TESTS_STANDIN_STANDIN_H

#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#define unlikely(x) __builtin_expect(!!(x), 0)
/* Two cache lines, since processors fetch them in pairs. */
#define LINE 128
#define OWN_LINE __attribute__((aligned(LINE)))

enum {
	MAX_OBJECTS = 1 << 20,
	MAX_WR = 1 << 15,
	MAX_CQE = (1 << 22) - 1,
	MAX_SGE = 30,
	MAX_INLINE = 512,
	MAX_DM_SIZE = 1 << 17,
};

/* Also each device's index. */
enum vendor {
	VENDOR_MLX5,
	VENDOR_EFA,
	VENDOR_COUNT,
};

struct settings {
	uint64_t delay_ns;
	bool check_keys;
	bool serialize;
};

extern struct settings settings __attribute__((visibility("hidden")));

struct context {
	enum vendor vendor;
	int async_writer;
	struct verbs_context verbs;
};

struct pd {
	struct ibv_pd ibv;
	/* The handle that keys are checked against: a parent domain shares its PD's. */
	uint32_t protection;
	struct ibv_pd *inner;
	atomic_int users;
};

/* What a key opens. */
struct region {
	uint64_t iova;
	uint64_t length;
	uint32_t protection;
	uint32_t access;
	uint32_t key;
};

struct cqe {
	uint64_t wr_id;
	uint64_t ready_ns;
	/* Polling a send's completion frees that QP's send queue up to sq_index. */
	struct qp *sender;
	uint32_t sq_index;
	uint32_t byte_len;
	uint32_t imm_data;
	uint32_t qp_num;
	uint32_t src_qp;
	uint8_t status;
	uint8_t opcode;
	uint8_t flags;
	bool solicited;
};

enum arm {
	ARM_NONE,
	ARM_SOLICITED,
	ARM_ANY,
};

struct cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	struct cqe *ring;
	uint32_t mask;
	bool stamped;
	bool overrun;
	atomic_int users;
	atomic_int arm;
	uint32_t comp_events_fetched;
	uint32_t async_events_fetched;
	atomic_uint head OWN_LINE;
	atomic_uint tail OWN_LINE;
	struct cqe current;
};

struct rqe {
	uint64_t wr_id;
	uint64_t length;
};

struct rq {
	struct rqe *ring;
	uint32_t mask;
	uint32_t max_wr;
	uint32_t max_sge;
	atomic_uint head;
	atomic_uint tail;
};

struct srq {
	struct ibv_srq ibv;
	struct rq rq;
	uint32_t limit;
	struct ibv_cq *xrc_cq;
	atomic_int users;
	uint32_t events_fetched;
};

/* A send request, whichever API built it. */
struct wqe {
	uint64_t wr_id;
	uint64_t length;
	uint64_t remote_addr;
	enum ibv_wr_opcode opcode;
	uint32_t flags;
	uint32_t rkey;
	uint32_t imm_data;
	uint32_t remote_qpn;
	uint32_t remote_srqn;
	bool bad_lkey;
	struct ibv_mw *mw;
	struct ibv_mw_bind_info bind;
};

struct qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
	};
	/* libibverbs keeps a private field here, where later releases put more wr_* slots. */
	uintptr_t guard;
	struct ibv_qp_cap cap;
	uint32_t dest_qp_num;
	bool signal_all;
	/* Only the application's calls change ibv.state; errors change this one too. */
	_Atomic enum ibv_qp_state state;
	uint32_t sq_head;
	atomic_uint sq_tail;
	struct rq rq;

	/* Requests between wr_start and wr_complete; NULL without the extended API. */
	struct wqe *staged;
	uint32_t staged_count;
	int staged_error;

	struct ibv_qp_attr attr;
	uint32_t events_fetched;
	int multicast_groups;
};

/* The entry points that differ between the two vendors. */
struct vendor_ops {
	struct ibv_context_ops context;
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
	void (*end_poll)(struct ibv_cq_ex *cq);
	void (*wr_start)(struct ibv_qp_ex *qp);
	int (*wr_complete)(struct ibv_qp_ex *qp);
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *context,
					  struct ibv_cq_init_attr_ex *attr);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *attr);
};

extern const struct vendor_ops vendor_ops[VENDOR_COUNT];

static inline struct context *to_context(struct ibv_context *context)
{
	return (struct context *)((char *)context - offsetof(struct context, verbs.context));
}

static inline enum vendor vendor_of(struct ibv_context *context)
{
	return to_context(context)->vendor;
}

static inline void *fail_with(int error)
{
	errno = error;
	return NULL;
}

static inline uint32_t load_own(atomic_uint *index)
{
	return atomic_load_explicit(index, memory_order_relaxed);
}

static inline uint32_t load_other(atomic_uint *index)
{
	return atomic_load_explicit(index, memory_order_acquire);
}

static inline void publish(atomic_uint *index, uint32_t value)
{
	atomic_store_explicit(index, value, memory_order_release);
}

/* objects.c */
enum kind {
	KIND_FREE,
	KIND_PD,
	KIND_REGION,
	KIND_DM,
	KIND_CQ,
	KIND_QP,
	KIND_SRQ,
	KIND_OTHER,
};

void *alloc_lines(size_t size);
uint32_t ring_size(uint32_t entries);
uint64_t now_ns(void);
uint32_t handle_open(enum kind kind, void *object);
void handle_close(uint32_t handle);
void *handle_find(enum kind kind, uint32_t handle);
/* A ticket is a handle and its generation, so it goes stale when the object dies. */
uint32_t ticket_of(uint32_t handle);
void *ticket_find(enum kind kind, uint32_t ticket);
void device_lock(void);
void device_unlock(void);

static inline void data_path_enter(void)
{
	if (unlikely(settings.serialize))
		device_lock();
}

static inline void data_path_leave(void)
{
	if (unlikely(settings.serialize))
		device_unlock();
}

/* events.c */
void raise_async(struct ibv_context *context, enum ibv_event_type type, uint32_t handle);
void raise_completion(struct cq *cq, uint64_t ready_ns);
void wait_for_acks(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *acked,
		   const uint32_t *fetched);

/* memory.c */
void memory_set_ops(struct verbs_context *verbs);
void pd_hold(struct ibv_pd *pd, int count);
bool key_allows(struct ibv_pd *pd, uint32_t key, uint64_t addr, uint64_t length, uint32_t access);
void window_bind(struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info);
void key_invalidate(uint32_t key);

/* cq.c */
void cq_set_ops(struct verbs_context *verbs);
void cq_hold(struct ibv_cq *cq, int count);
struct cqe *cq_reserve(struct ibv_cq *cq);
void cq_commit(struct ibv_cq *cq, struct cqe *cqe);
void cq_forget_sender(struct ibv_cq *cq, struct qp *qp);
int cq_poll(struct ibv_cq *cq, int count, struct ibv_wc *wc);
int cq_arm(struct ibv_cq *cq, int solicited_only);
int cq_start_poll(struct ibv_cq_ex *cq);
int cq_next_poll(struct ibv_cq_ex *cq);

/* receive.c */
void receive_set_ops(struct verbs_context *verbs);
void rq_init(struct rq *rq, uint32_t max_wr, uint32_t max_sge);
void rq_flush(struct rq *rq, struct ibv_cq *cq, uint32_t qp_num);
int qp_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int srq_post_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
enum ibv_wc_status receive_message(struct qp *receiver, struct qp *sender, const struct wqe *wqe);

/* send.c */
void wqe_add_sges(struct qp *qp, struct wqe *wqe, const struct ibv_sge *sges, size_t count);
int sq_refusal(struct qp *qp, uint32_t requests);
void sq_execute(struct qp *qp, const struct wqe *wqe);
int qp_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int qp_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);

/* builders.c */
void builders_install(struct qp *qp, uint64_t send_ops);
void builders_follow_state(struct qp *qp);
void builders_start(struct ibv_qp_ex *qp);
int builders_complete(struct ibv_qp_ex *qp);

/* qp.c */
void qp_set_ops(struct verbs_context *verbs);
void qp_fail(struct qp *qp);

static inline bool is_datagram(const struct qp *qp)
{
	return qp->ibv.qp_type == IBV_QPT_UD || qp->ibv.qp_type == IBV_QPT_DRIVER;
}

/* What the vendor libraries call, so that they pass through no exported verb. */
struct ibv_context *standin_open(struct ibv_device *device);
enum vendor standin_device_vendor(struct ibv_device *device);
struct ibv_mr *standin_register(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access);
struct ibv_mr *standin_register_dmabuf(struct ibv_pd *pd, uint64_t offset, size_t length,
				       uint64_t iova, int fd, int access);
int standin_deregister(struct ibv_mr *mr);
struct ibv_cq_ex *standin_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
struct ibv_qp *standin_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
struct ibv_qp *standin_create_basic_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
int standin_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
struct ibv_wq *standin_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr);

#endif
