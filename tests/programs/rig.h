/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What every test program does first: open a device, make queues, connect them. Works on Soft-RoCE
 * and on the stand-in device. Whatever should not fail ends the program with a message.
 */
#ifndef TESTS_PROGRAMS_RIG_H
#define TESTS_PROGRAMS_RIG_H

#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#define RIG_PORT 1
#define RIG_MAX_SGES 16
#define RIG_ALL_ACCESS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)
#define RIG_INIT_MASK (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define RIG_RTR_MASK \
	(IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RIG_RTS_MASK \
	(IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | \
	 IBV_QP_MAX_QP_RD_ATOMIC)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* For calls that return NULL and set errno. */
#define MUST_MAKE(call) \
	({ \
		__typeof__(call) made_ = (call); \
		if (!made_) \
			err(1, "%s:%d: %s", __FILE__, __LINE__, #call); \
		made_; \
	})
/* For calls that return an errno, or -1 and set errno. */
#define MUST(call) rig_check((call), __FILE__, __LINE__, #call)
#define CHECK(condition) \
	((condition) ? (void)0 : err(1, "%s:%d: not so: %s", __FILE__, __LINE__, #condition))

struct rig {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	union ibv_gid gid;
	uint8_t gid_index;
	/* CQs and QPs are made for, and driven through, ibv_start_poll and ibv_wr_*. */
	bool extended;
};

/* All that a peer needs to connect to a QP. */
struct rig_address {
	union ibv_gid gid;
	uint32_t qp_num;
	uint16_t lid;
};

_Noreturn void rig_fail(int result, const char *file, int line, const char *call);

static inline void rig_check(int result, const char *file, int line, const char *call)
{
	if (result)
		rig_fail(result, file, line, call);
}

uint64_t rig_clock_ns(clockid_t clock);
void rig_sleep_until(uint64_t monotonic_ns);
void rig_sleep_ms(uint64_t ms);

/* A NULL name takes the first device. */
void rig_open(struct rig *rig, const char *name, bool extended);
void rig_close(struct rig *rig);

/* Zeroed pages, with at least one more mapped after them. */
void *rig_map(size_t size);
void rig_unmap(void *buffer, size_t size);
struct ibv_mr *rig_create_buffer(struct rig *rig, size_t size, unsigned int access);
void rig_destroy_buffer(struct ibv_mr *mr);

struct ibv_cq *rig_create_cq(struct rig *rig, uint32_t entries, struct ibv_comp_channel *channel);
/* Attributes for ibv_create_qp_ex: an RC QP whose two queues share a CQ. */
struct ibv_qp_init_attr_ex rig_qp_attr(struct rig *rig, struct ibv_cq *cq, uint32_t depth,
				       uint32_t sges);
struct ibv_qp *rig_create_qp(struct rig *rig, struct ibv_cq *cq, struct ibv_srq *srq,
			     uint32_t depth, uint32_t sges);

struct rig_address rig_address_of(struct rig *rig, struct ibv_qp *qp);
/* Attributes for all three steps to RTS, which the caller may change first. */
struct ibv_qp_attr rig_path_to(struct rig *rig, struct rig_address peer);
void rig_connect(struct ibv_qp *qp, struct ibv_qp_attr path);
void rig_connect_to_itself(struct rig *rig, struct ibv_qp *qp);
void rig_connect_pair(struct rig *rig, struct ibv_qp *one, struct ibv_qp *other);

/* One of write, write_imm, read, send, send_imm and atomic. */
enum ibv_wr_opcode rig_parse_opcode(const char *name);
bool rig_takes_receive(enum ibv_wr_opcode opcode);
void rig_set_target(struct ibv_send_wr *wr, uint64_t remote_addr, uint32_t rkey);
/* Splits the start of an MR into count SGEs of size bytes in all. */
void rig_split(struct ibv_sge *sges, uint32_t count, struct ibv_mr *mr, uint32_t size);

#define RIG_BUILD(qp, w) \
	do { \
		(qp)->wr_id = (w)->wr_id; \
		(qp)->wr_flags = (w)->send_flags; \
		if ((w)->opcode == IBV_WR_RDMA_WRITE) \
			ibv_wr_rdma_write(qp, (w)->wr.rdma.rkey, (w)->wr.rdma.remote_addr); \
		else if ((w)->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) \
			ibv_wr_rdma_write_imm(qp, (w)->wr.rdma.rkey, (w)->wr.rdma.remote_addr, \
					      (w)->imm_data); \
		else if ((w)->opcode == IBV_WR_RDMA_READ) \
			ibv_wr_rdma_read(qp, (w)->wr.rdma.rkey, (w)->wr.rdma.remote_addr); \
		else if ((w)->opcode == IBV_WR_SEND) \
			ibv_wr_send(qp); \
		else if ((w)->opcode == IBV_WR_SEND_WITH_IMM) \
			ibv_wr_send_imm(qp, (w)->imm_data); \
		else \
			ibv_wr_atomic_fetch_add(qp, (w)->wr.atomic.rkey, \
						(w)->wr.atomic.remote_addr, \
						(w)->wr.atomic.compare_add); \
		if ((w)->num_sge == 1) \
			ibv_wr_set_sge(qp, (w)->sg_list->lkey, (w)->sg_list->addr, \
				       (w)->sg_list->length); \
		else \
			ibv_wr_set_sge_list(qp, (w)->num_sge, (w)->sg_list); \
	} while (0)

/*
 * Posts a chain through the rig's API; the extended one takes all of it or none. A macro, so that
 * every verb's call site is the line that uses it.
 */
#define RIG_POST(rig, qp, chain, bad_wr) \
	({ \
		struct ibv_qp_ex *ex_ = (rig)->extended ? ibv_qp_to_qp_ex(qp) : NULL; \
		*(bad_wr) = (chain); \
		if (ex_) { \
			ibv_wr_start(ex_); \
			for (const struct ibv_send_wr *wr_ = (chain); wr_; wr_ = wr_->next) \
				RIG_BUILD(ex_, wr_); \
		} \
		ex_ ? ibv_wr_complete(ex_) : ibv_post_send(qp, chain, bad_wr); \
	})

int rig_post(struct rig *rig, struct ibv_qp *qp, struct ibv_send_wr *wr);
/* One ibv_poll_cq, or one batch from ibv_start_poll to ibv_end_poll. */
int rig_poll(struct rig *rig, struct ibv_cq *cq, int count, struct ibv_wc *wc);

#endif
