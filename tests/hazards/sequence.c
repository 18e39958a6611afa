// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * sequence SEED STEPS: calls chosen at random, many of them wrong, on the stand-in device. Prints a
 * line for each, with all that the program can see of it: the result, errno and bad_wr.
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/programs/rig.h"

#define SLOTS 6
#define DEPTH 8
#define MAX_SGES 4
#define MAX_CHAIN 5

static struct rig rig;
static unsigned int seed;
static char arena[1 << 16];
static struct ibv_mr *mrs[SLOTS];
static struct ibv_cq *cqs[SLOTS];
static struct ibv_qp *qps[SLOTS];
static struct ibv_sge sges[MAX_CHAIN][MAX_SGES + 1];
static uint64_t last_wr_id;

static unsigned int below(unsigned int bound)
{
	return rand_r(&seed) % bound;
}

static bool rarely(void)
{
	return !below(12);
}

/* errno starts at a value that no call sets, so that one that is merely disturbed shows. */
#define TELL(name, call) \
	({ \
		errno = EDOM; \
		__auto_type result_ = (call); \
		printf("\n%s %ld errno %d", name, \
		       sizeof(result_) == sizeof(int) ? (long)result_ : !!result_, errno); \
		result_; \
	})

static void toggle_mr(unsigned int i)
{
	unsigned int access = rarely() ? IBV_ACCESS_REMOTE_WRITE : RIG_ALL_ACCESS;
	size_t offset = below(4096), length = 1 + below(4096);

	if (!mrs[i])
		mrs[i] = TELL("reg_mr", ibv_reg_mr(rig.pd, arena + offset, length, access));
	else if (!TELL("dereg_mr", ibv_dereg_mr(mrs[i])))
		mrs[i] = NULL;
}

static void toggle_cq(unsigned int i)
{
	if (cqs[i] && !TELL("destroy_cq", ibv_destroy_cq(cqs[i])))
		cqs[i] = NULL;
	else if (!cqs[i] && rarely())
		TELL("create_cq", ibv_create_cq(rig.context, -1, NULL, NULL, 0));
	else if (!cqs[i])
		cqs[i] = TELL("create_cq", rig_create_cq(&rig, 4096, NULL));
}

static void toggle_qp(unsigned int i)
{
	struct ibv_qp_init_attr_ex attr =
		rig_qp_attr(&rig, cqs[i], rarely() ? UINT32_MAX : DEPTH, MAX_SGES);

	if (qps[i] && !TELL("destroy_qp", ibv_destroy_qp(qps[i]))) {
		qps[i] = NULL;
	} else if (cqs[i] && !qps[i]) {
		qps[i] = TELL("create_qp", ibv_create_qp_ex(rig.context, &attr));
		if (qps[i] && !rarely())
			rig_connect_to_itself(&rig, qps[i]);
	}
}

static void modify(unsigned int i)
{
	struct ibv_qp_attr attr = {.qp_state = below(2) ? IBV_QPS_ERR : IBV_QPS_RTR};

	if (qps[i] && !below(4))
		TELL("modify_qp", ibv_modify_qp(qps[i], &attr, IBV_QP_STATE));
}

static int fill_sges(struct ibv_sge *list)
{
	int count = !below(100) ? MAX_SGES + 1 : below(MAX_SGES + 1);

	for (int i = 0; i < count; i++) {
		list[i].addr = below(1 << 30);
		list[i].length = below(100);
		list[i].lkey = below(1 << 30);
	}
	return count;
}

static void post_sends(unsigned int i)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE,
						     IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_RDMA_READ,	IBV_WR_SEND};
	struct ibv_send_wr wrs[MAX_CHAIN] = {}, *bad_wr = wrs + MAX_CHAIN;
	unsigned int count = 1 + below(MAX_CHAIN);

	if (!qps[i])
		return;
	for (unsigned int n = 0; n < count; n++) {
		wrs[n].wr_id = ++last_wr_id;
		wrs[n].next = n + 1 < count ? &wrs[n + 1] : NULL;
		wrs[n].sg_list = sges[n];
		wrs[n].num_sge = fill_sges(sges[n]);
		wrs[n].opcode = opcodes[below(ARRAY_SIZE(opcodes))];
		wrs[n].send_flags = below(4) ? IBV_SEND_SIGNALED : 0;
		rig_set_target(&wrs[n], below(1 << 30), n);
	}
	TELL("post_send",
	     rig.extended ? rig_post(&rig, qps[i], wrs) : ibv_post_send(qps[i], wrs, &bad_wr));
	printf(" bad_wr %td of %u", bad_wr - wrs, count);
}

static void post_receives(unsigned int i)
{
	struct ibv_recv_wr wrs[MAX_CHAIN], *bad_wr = wrs + MAX_CHAIN;
	unsigned int count = 1 + below(MAX_CHAIN);

	if (!qps[i])
		return;
	for (unsigned int n = 0; n < count; n++)
		wrs[n] = (struct ibv_recv_wr){++last_wr_id, n + 1 < count ? &wrs[n + 1] : NULL,
					      sges[n], fill_sges(sges[n])};
	TELL("post_recv", ibv_post_recv(qps[i], wrs, &bad_wr));
	printf(" bad_wr %td of %u", bad_wr - wrs, count);
}

static void poll_cq(unsigned int i)
{
	struct ibv_wc wcs[DEPTH];
	int count = cqs[i] ? TELL("poll_cq", rig_poll(&rig, cqs[i], 1 + below(DEPTH), wcs)) : 0;

	for (int n = 0; n < count; n++)
		printf(" wc %lu/%d", wcs[n].wr_id, wcs[n].status);
}

static void arm(unsigned int i)
{
	if (cqs[i])
		TELL("arm", ibv_req_notify_cq(cqs[i], below(2)));
}

int main(int argc, char **argv)
{
	static void (*const moves[])(unsigned int slot) = {
		toggle_mr,  toggle_cq,	toggle_qp,  modify,  arm,     post_receives, post_receives,
		post_sends, post_sends, post_sends, poll_cq, poll_cq, poll_cq,	     poll_cq,
	};

	if (argc != 3)
		errx(2, "usage: sequence SEED STEPS");
	seed = strtoul(argv[1], NULL, 0);
	rig_open(&rig, NULL, seed % 2);
	for (unsigned long steps = strtoul(argv[2], NULL, 0); steps; steps--) {
		unsigned int slot = below(SLOTS);

		moves[below(ARRAY_SIZE(moves))](slot);
	}
	putchar('\n');
	return 0;
}
