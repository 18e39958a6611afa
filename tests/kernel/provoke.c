// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Makes the calls on rxe0 that fire the kernel patches' rarer events, and prints as NAME=NUMBER
 * what user space knows of each, for test_kernel_patches.py to hold the kernel's trace against.
 * Usage: provoke-kernel-events ADDRESS
 */
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "tests/programs/rig.h"

/* How long a queued event is left waiting. */
#define DELAY_US 200000

static void tell(const char *name, long long value)
{
	printf("%s=%lld\n", name, value);
}

static void leave_waiting(int fd)
{
	struct pollfd queue = {.fd = fd, .events = POLLIN};

	CHECK(poll(&queue, 1, -1) == 1);
	usleep(DELAY_US);
}

static struct ibv_context *resolve(const char *address)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_addrinfo *info;
	struct rdma_cm_event *event;
	struct ibv_context *context;
	struct rdma_cm_id *id;

	CHECK(channel);
	CHECK(!rdma_getaddrinfo(address, "7174", NULL, &info));
	CHECK(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	tell("uid", (intptr_t)id);
	CHECK(!rdma_resolve_addr(id, NULL, info->ai_dst_addr, 2000));
	leave_waiting(channel->fd);
	CHECK(!rdma_get_cm_event(channel, &event));
	rdma_ack_cm_event(event);
	context = id->verbs;
	CHECK(context);
	rdma_freeaddrinfo(info);
	return context;
}

/*
 * libibverbs sends none of the next three requests to rxe: it has no rereg or dma-buf call for
 * that provider, and creates CQs by ioctl. So they go through the kernel's interface directly.
 */
#define write_command(context, number, request) \
	({ \
		uint64_t response[4]; \
		struct { \
			struct ib_uverbs_cmd_hdr header; \
			typeof(request) body; \
		} message = {{number, sizeof(message) / 4, sizeof(response) / 4}, request}; \
		message.body.response = (uintptr_t)response; \
		write((context)->cmd_fd, &message, sizeof(message)) < 0 ? errno : 0; \
	})

static void create_cq_by_write(struct ibv_context *context, int cqe, int expected_errno)
{
	struct ib_uverbs_create_cq request = {.cqe = cqe, .comp_channel = -1};

	CHECK(write_command(context, IB_USER_VERBS_CMD_CREATE_CQ, request) == expected_errno);
}

static int change_access(struct ibv_mr *mr, int access)
{
	struct ib_uverbs_rereg_mr request = {
		.mr_handle = mr->handle,
		.flags = IBV_REREG_MR_CHANGE_ACCESS,
		.access_flags = access,
	};

	return write_command(mr->context, IB_USER_VERBS_CMD_REREG_MR, request);
}

static void register_dmabuf(struct ibv_pd *pd)
{
	uint32_t key;
	const struct ib_uverbs_attr attrs[] = {
		{UVERBS_ATTR_REG_DMABUF_MR_HANDLE},
		{UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, .data = pd->handle},
		{UVERBS_ATTR_REG_DMABUF_MR_OFFSET, 8},
		{UVERBS_ATTR_REG_DMABUF_MR_LENGTH, 8, .data = 4096},
		{UVERBS_ATTR_REG_DMABUF_MR_IOVA, 8},
		{UVERBS_ATTR_REG_DMABUF_MR_FD, 4},
		{UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, 4},
		{UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, 4, .data = (uintptr_t)&key},
		{UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, 4, .data = (uintptr_t)&key},
	};
	const struct ib_uverbs_ioctl_hdr header = {
		.length = sizeof(header) + sizeof(attrs),
		.object_id = UVERBS_OBJECT_MR,
		.method_id = UVERBS_METHOD_REG_DMABUF_MR,
		.num_attrs = ARRAY_SIZE(attrs),
		.driver_id = RDMA_DRIVER_RXE,
	};
	char request[sizeof(header) + sizeof(attrs)];

	memcpy(request, &header, sizeof(header));
	memcpy(request + sizeof(header), attrs, sizeof(attrs));
	CHECK(ioctl(pd->context->cmd_fd, RDMA_VERBS_IOCTL, request) && errno == EOPNOTSUPP);
}

static void register_memory(struct ibv_pd *pd)
{
	char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;

	CHECK(page != MAP_FAILED);
	tell("page", (intptr_t)page);
	CHECK(!munmap(page + 4096, 4096));
	CHECK(!ibv_reg_mr(pd, page, 8192, IBV_ACCESS_LOCAL_WRITE));
	register_dmabuf(pd);

	mr = ibv_reg_mr_iova(pd, page, 100, 0x7000, IBV_ACCESS_LOCAL_WRITE);
	CHECK(mr);
	tell("mr", mr->handle);
	tell("rereg_errno", change_access(mr, IBV_ACCESS_REMOTE_READ));
	CHECK(change_access(mr, IBV_ACCESS_REMOTE_WRITE));
	CHECK(ibv_dealloc_pd(pd) == EBUSY);
	CHECK(!ibv_dereg_mr(mr));
}

/* Flush more receives than the CQ holds: one interrupt, then an overrun. */
static void overrun(struct ibv_pd *pd, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 1, .max_recv_wr = cq->cqe + 1},
		.qp_type = IBV_QPT_UD,
	};
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTS, .port_num = 1};
	struct ibv_qp *qp = ibv_create_qp(pd, &init);
	struct ibv_recv_wr wr = {}, *bad;
	struct ibv_async_event event;
	void *cq_context;

	CHECK(qp);
	tell("qp", qp->handle);
	tell("qp_num", qp->qp_num);
	CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE) == EINVAL);
	attr.qp_state = IBV_QPS_INIT;
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY));
	CHECK(!ibv_modify_qp(qp, &attr, IBV_QP_QKEY));
	for (int i = 0; i <= cq->cqe; i++)
		CHECK(!ibv_post_recv(qp, &wr, &bad));

	CHECK(!ibv_req_notify_cq(cq, 0));
	attr.qp_state = IBV_QPS_ERR;
	CHECK(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	leave_waiting(cq->channel->fd);
	CHECK(!ibv_get_cq_event(cq->channel, &cq, &cq_context));
	CHECK(!ibv_get_async_event(pd->context, &event));
}

int main(int argc, char **argv)
{
	struct ibv_comp_channel *channel;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;

	CHECK(argc == 2);
	tell("pid", getpid());
	tell("delay_ns", DELAY_US * 1000LL);
	context = resolve(argv[1]);
	tell("dev", ibv_get_device_index(context->device));

	pd = ibv_alloc_pd(context);
	CHECK(pd);
	tell("pd", pd->handle);
	register_memory(pd);

	channel = ibv_create_comp_channel(context);
	CHECK(channel);
	CHECK(!ibv_create_cq(context, 1 << 30, NULL, NULL, 0));
	cq = ibv_create_cq(context, 2, NULL, channel, 1);
	CHECK(cq);
	tell("cq", cq->handle);
	tell("cqe", cq->cqe);
	create_cq_by_write(context, 1 << 29, EINVAL);
	create_cq_by_write(context, 7, 0);
	overrun(pd, cq);

	/* The rest is left for the kernel to clean up. */
	return 0;
}
