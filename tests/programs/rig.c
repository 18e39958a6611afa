// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/rig.h"

#define NS_PER_S 1000000000ULL
#define SOFT_ROCE_VENDOR 0xffffff

void rig_fail(int result, const char *file, int line, const char *call)
{
	if (result != -1)
		errno = abs(result);
	err(1, "%s:%d: %s", file, line, call);
}

uint64_t rig_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void rig_sleep_until(uint64_t monotonic_ns)
{
	struct timespec until = {(time_t)(monotonic_ns / NS_PER_S),
				 (long)(monotonic_ns % NS_PER_S)};

	while (rig_clock_ns(CLOCK_MONOTONIC) < monotonic_ns)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void rig_sleep_ms(uint64_t ms)
{
	rig_sleep_until(rig_clock_ns(CLOCK_MONOTONIC) + ms * 1000000);
}

void rig_open(struct rig *rig, const char *name, bool extended)
{
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;

	while (list && *device && name && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (!list || !*device)
		errx(1, "no RDMA device%s%s: run in the test guest, or on the stand-in libraries",
		     name ? " named " : "", name ? name : "");
	*rig = (struct rig){.extended = extended};
	rig->context = MUST_MAKE(ibv_open_device(*device));
	ibv_free_device_list(list);
	MUST(ibv_query_device(rig->context, &rig->device));
	MUST(ibv_query_port(rig->context, RIG_PORT, &rig->port));
	/* On RoCE, GID 0 is link-local and GID 1 holds the interface's address. */
	rig->gid_index = rig->port.link_layer == IBV_LINK_LAYER_ETHERNET;
	MUST(ibv_query_gid(rig->context, RIG_PORT, rig->gid_index, &rig->gid));
	rig->pd = MUST_MAKE(ibv_alloc_pd(rig->context));
}

void rig_close(struct rig *rig)
{
	MUST(ibv_dealloc_pd(rig->pd));
	MUST(ibv_close_device(rig->context));
}

void *rig_map(size_t size)
{
	void *buffer = mmap(NULL, size + getpagesize(), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (buffer == MAP_FAILED)
		err(1, "cannot map %zu bytes", size);
	return buffer;
}

void rig_unmap(void *buffer, size_t size)
{
	MUST(munmap(buffer, size + getpagesize()));
}

struct ibv_mr *rig_create_buffer(struct rig *rig, size_t size, unsigned int access)
{
	void *buffer = rig_map(size);

	return MUST_MAKE(ibv_reg_mr(rig->pd, buffer, size, access));
}

void rig_destroy_buffer(struct ibv_mr *mr)
{
	void *buffer = mr->addr;
	size_t size = mr->length;

	MUST(ibv_dereg_mr(mr));
	rig_unmap(buffer, size);
}

struct ibv_cq *rig_create_cq(struct rig *rig, uint32_t entries, struct ibv_comp_channel *channel)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = entries,
		.channel = channel,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM,
	};

	if (rig->extended)
		return ibv_cq_ex_to_cq(MUST_MAKE(ibv_create_cq_ex(rig->context, &attr)));
	return MUST_MAKE(ibv_create_cq(rig->context, (int)entries, NULL, channel, 0));
}

struct ibv_qp_init_attr_ex rig_qp_attr(struct rig *rig, struct ibv_cq *cq, uint32_t depth,
				       uint32_t sges)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {depth, depth, sges, sges},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = rig->pd,
	};

	if (rig->extended) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags =
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
			IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_SEND |
			IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	}
	return attr;
}

struct ibv_qp *rig_create_qp(struct rig *rig, struct ibv_cq *cq, struct ibv_srq *srq,
			     uint32_t depth, uint32_t sges)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(rig, cq, depth, sges);

	attr.srq = srq;
	return MUST_MAKE(ibv_create_qp_ex(rig->context, &attr));
}

struct rig_address rig_address_of(struct rig *rig, struct ibv_qp *qp)
{
	return (struct rig_address){rig->gid, qp->qp_num, rig->port.lid};
}

struct ibv_qp_attr rig_path_to(struct rig *rig, struct rig_address peer)
{
	return (struct ibv_qp_attr){
		.port_num = RIG_PORT,
		.qp_access_flags = RIG_ALL_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer.qp_num,
		.ah_attr.grh = {.dgid = peer.gid, .sgid_index = rig->gid_index, .hop_limit = 1},
		.ah_attr.dlid = peer.lid,
		.ah_attr.is_global = 1,
		.ah_attr.port_num = RIG_PORT,
		.max_dest_rd_atomic = 16,
		.max_rd_atomic = 16,
		.min_rnr_timer = 12,
		/* 1 s a try: an emulated machine can be slow to answer. */
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
}

void rig_connect(struct ibv_qp *qp, struct ibv_qp_attr path)
{
	path.qp_state = IBV_QPS_INIT;
	MUST(ibv_modify_qp(qp, &path, RIG_INIT_MASK));
	path.qp_state = IBV_QPS_RTR;
	MUST(ibv_modify_qp(qp, &path, RIG_RTR_MASK));
	path.qp_state = IBV_QPS_RTS;
	MUST(ibv_modify_qp(qp, &path, RIG_RTS_MASK));
}

void rig_connect_to_itself(struct rig *rig, struct ibv_qp *qp)
{
	rig_connect(qp, rig_path_to(rig, rig_address_of(rig, qp)));
}

void rig_connect_pair(struct rig *rig, struct ibv_qp *one, struct ibv_qp *other)
{
	rig_connect(one, rig_path_to(rig, rig_address_of(rig, other)));
	rig_connect(other, rig_path_to(rig, rig_address_of(rig, one)));
}

enum ibv_wr_opcode rig_parse_opcode(const char *name)
{
	static const char *const names[] = {
		[IBV_WR_RDMA_WRITE] = "write", [IBV_WR_RDMA_WRITE_WITH_IMM] = "write_imm",
		[IBV_WR_SEND] = "send",	       [IBV_WR_SEND_WITH_IMM] = "send_imm",
		[IBV_WR_RDMA_READ] = "read",   [IBV_WR_ATOMIC_FETCH_AND_ADD] = "atomic",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i] && strcmp(names[i], name) == 0)
			return i;
	errx(2, "no opcode \"%s\": use write, write_imm, read, send, send_imm or atomic", name);
}

bool rig_takes_receive(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

void rig_set_target(struct ibv_send_wr *wr, uint64_t remote_addr, uint32_t rkey)
{
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.remote_addr = remote_addr;
		wr->wr.atomic.rkey = rkey;
		wr->wr.atomic.compare_add = 1;
	} else {
		wr->wr.rdma.remote_addr = remote_addr;
		wr->wr.rdma.rkey = rkey;
	}
}

void rig_split(struct ibv_sge *sges, uint32_t count, struct ibv_mr *mr, uint32_t size)
{
	uint32_t share = size / count;

	for (uint32_t i = 0; i < count; i++)
		sges[i] = (struct ibv_sge){(uintptr_t)mr->addr + (uint64_t)i * share, share,
					   mr->lkey};
	sges[count - 1].length += size % count;
}

int rig_post(struct rig *rig, struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad_wr;

	return RIG_POST(rig, qp, wr, &bad_wr);
}

static int poll_extended(struct ibv_cq_ex *cq, int count, struct ibv_wc *wc)
{
	struct ibv_poll_cq_attr attr = {};
	int error = ibv_start_poll(cq, &attr), polled = 0;

	if (error == ENOENT)
		return 0;
	MUST(error);
	do {
		wc->wr_id = cq->wr_id;
		wc->status = cq->status;
		wc->qp_num = ibv_wc_read_qp_num(cq);
		wc->vendor_err = ibv_wc_read_vendor_err(cq);
		if (cq->status == IBV_WC_SUCCESS) {
			wc->opcode = ibv_wc_read_opcode(cq);
			wc->byte_len = ibv_wc_read_byte_len(cq);
		}
		wc++;
	} while (++polled < count && !ibv_next_poll(cq));
	ibv_end_poll(cq);
	return polled;
}

int rig_poll(struct rig *rig, struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	int polled;

	/* rdma-core 44's rxe invents completions once a batch has run into the end of the CQ. */
	if (rig->extended)
		return poll_extended((struct ibv_cq_ex *)cq,
				     rig->device.vendor_id == SOFT_ROCE_VENDOR ? 1 : count, wc);
	polled = ibv_poll_cq(cq, count, wc);
	if (polled < 0)
		errx(1, "ibv_poll_cq returned %d", polled);
	return polled;
}
