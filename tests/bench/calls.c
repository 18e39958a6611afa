// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Times verbs calls over the stand-in device, and prints the best burst as JSON.
 *
 * An operation is a request, a completion, an empty poll, or a call outside the data path. Built
 * with WITH_PEER, the same loops fire one plain tracepoint for each operation. A request built with
 * ibv_wr_*, and a batch from ibv_start_poll to ibv_end_poll, each count as one call.
 */
#include <inttypes.h>
#include <math.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/programs/options.h"
#include "tests/programs/rig.h"

#ifdef WITH_PEER
#include "tests/bench/peer.h"
#define PEER(...) lttng_ust_tracepoint(bench_peer, __VA_ARGS__)
#else
#define PEER(...) ((void)0)
#endif

enum {
	MESSAGE_SIZE = 64,
	GROUP = 16,
	MAX_THREADS = 2,
	SLICE_ROUNDS = 500,
};

struct lane;

struct bench_case {
	const char *name;
	void (*run)(struct lane *lane, uint64_t rounds);
	/* In one round. */
	uint32_t calls, operations;
	/* Each of these is 1 unless given. */
	uint32_t qps, threads, sges, chain, posts;
	/* A million unless given. */
	uint64_t burst_operations;
	uint32_t live_mrs;
	uint64_t calls_per_second;
};

struct cost {
	uint64_t wall_ns, cpu_ns;
};

/* All that one thread touches. */
struct lane {
	pthread_t thread;
	struct ibv_cq *cq;
	struct ibv_qp **qps, *receiver;
	struct ibv_mr *mr;
	struct ibv_sge sges[RIG_MAX_SGES];
	struct ibv_send_wr chain[GROUP];
	uint64_t wr_id;
	uint32_t next_qp;
	struct cost burst;
} __attribute__((aligned(128)));

static struct rig rig;
static struct bench_case chosen;
static struct lane lanes[MAX_THREADS];
static pthread_barrier_t barrier;
static uint64_t bursts = 5, pause_ms = 200, burst_operations, burst_rounds;

static inline struct ibv_qp *take_qp(struct lane *lane)
{
	struct ibv_qp *qp = lane->qps[lane->next_qp];

	if (++lane->next_qp == chosen.qps)
		lane->next_qp = 0;
	return qp;
}

static inline void post_chain(struct lane *lane, struct ibv_qp *qp)
{
	struct ibv_send_wr *bad_wr;

	for (struct ibv_send_wr *wr = lane->chain; wr; wr = wr->next) {
		wr->wr_id = ++lane->wr_id;
		PEER(request, qp->qp_num, wr->wr_id, wr->opcode, MESSAGE_SIZE);
	}
	MUST(ibv_post_send(qp, lane->chain, &bad_wr));
}

static inline void poll_exactly(struct lane *lane, int count)
{
	struct ibv_wc wc[GROUP];

	if (ibv_poll_cq(lane->cq, count, wc) != count || wc[0].status)
		errx(1, "a request did not complete at once: run on the stand-in device");
	for (int i = 0; i < count; i++)
		PEER(completion, wc[i].qp_num, wc[i].wr_id, wc[i].status, wc[i].byte_len);
}

static void post_and_poll(struct lane *lane, uint64_t rounds)
{
	while (rounds--) {
		struct ibv_qp *qp = take_qp(lane);

		for (uint32_t i = 0; i < chosen.posts; i++)
			post_chain(lane, qp);
		poll_exactly(lane, (int)chosen.posts);
	}
}

static void poll_empty(struct lane *lane, uint64_t rounds)
{
	struct ibv_wc wc;

	while (rounds--) {
		MUST(ibv_poll_cq(lane->cq, 1, &wc));
		PEER(call, lane->cq->handle, 1, 0);
	}
}

static void extended(struct lane *lane, uint64_t rounds)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(lane->qps[0]);
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)lane->cq;
	struct ibv_poll_cq_attr attr = {};

	while (rounds--) {
		uint32_t qp_num, length;

		ibv_wr_start(qp);
		qp->wr_id = ++lane->wr_id;
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_rdma_write(qp, lane->mr->rkey, lane->sges->addr);
		ibv_wr_set_sge(qp, lane->mr->lkey, lane->sges->addr, MESSAGE_SIZE);
		PEER(request, qp->qp_base.qp_num, qp->wr_id, IBV_WR_RDMA_WRITE, MESSAGE_SIZE);
		MUST(ibv_wr_complete(qp));

		MUST(ibv_start_poll(cq, &attr));
		qp_num = ibv_wc_read_qp_num(cq);
		length = ibv_wc_read_byte_len(cq);
		if (cq->status || qp_num != qp->qp_base.qp_num || length != MESSAGE_SIZE)
			errx(1, "the completion is not the request's");
		PEER(completion, qp_num, cq->wr_id, cq->status, length);
		ibv_end_poll(cq);
	}
}

static void send_and_receive(struct lane *lane, uint64_t rounds)
{
	struct ibv_recv_wr wr = {.sg_list = lane->sges, .num_sge = 1}, *bad_wr;

	lane->chain->opcode = IBV_WR_SEND;
	while (rounds--) {
		wr.wr_id = ++lane->wr_id;
		PEER(request, lane->receiver->qp_num, wr.wr_id, IBV_WC_RECV, MESSAGE_SIZE);
		MUST(ibv_post_recv(lane->receiver, &wr, &bad_wr));
		post_chain(lane, lane->qps[0]);
		poll_exactly(lane, 1);
		poll_exactly(lane, 1);
	}
}

static struct ibv_mr *register_again(struct lane *lane)
{
	return MUST_MAKE(ibv_reg_mr(rig.pd, lane->mr->addr, MESSAGE_SIZE, RIG_ALL_ACCESS));
}

static void register_and_deregister(struct lane *lane, uint64_t rounds)
{
	while (rounds--) {
		struct ibv_mr *mr = register_again(lane);

		PEER(call, mr->handle, MESSAGE_SIZE, 0);
		PEER(call, mr->handle, 0, 0);
		MUST(ibv_dereg_mr(mr));
	}
}

static void resolve_addresses(struct lane *lane, uint64_t rounds)
{
	struct rdma_event_channel *channel = MUST_MAKE(rdma_create_event_channel());
	struct sockaddr_in address = {AF_INET, htobe16(7174), {htobe32(0xc0000201)}};
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	while (rounds--) {
		MUST(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
		PEER(call, channel->fd, id->ps, 0);
		MUST(rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, 1000));
		PEER(call, channel->fd, address.sin_addr.s_addr, 0);
		MUST(rdma_get_cm_event(channel, &event));
		PEER(call, channel->fd, event->event, event->status);
		MUST(rdma_ack_cm_event(event));
		PEER(call, channel->fd, 0, 0);
		MUST(rdma_destroy_id(id));
		PEER(call, channel->fd, 0, 0);
	}
	rdma_destroy_event_channel(channel);
}

static const struct bench_case cases[] = {
	{"1-qp", post_and_poll, 2, 2},
	{"256-qps", post_and_poll, 2, 2, .qps = 256},
	{"empty-poll", poll_empty, 1, 1},
	{"2-threads", post_and_poll, 2, 2, .threads = 2},
	{"extended", extended, 2, 2},
	{"chain-16", post_and_poll, 2, GROUP + 1, .chain = GROUP},
	{"batch-16", post_and_poll, GROUP + 1, 2 * GROUP, .posts = GROUP},
	{"receives", send_and_receive, 4, 4},
	{"4-sges", post_and_poll, 2, 2, .sges = 4},
	{"10000-qps", post_and_poll, 2, 2, .qps = 10000},
	{"register", register_and_deregister, 2, 2, .burst_operations = 10000},
	{"register-100000", register_and_deregister, 2, 2, .burst_operations = 10000,
	 .live_mrs = 100000},
	{"cm", resolve_addresses, 5, 5, .burst_operations = 10000},
	{"sustained", post_and_poll, 2, 2, .burst_operations = 3000000,
	 .calls_per_second = 3000000},
};

/* Set-up is paced, so that what a tracer loses is lost in the bursts. */
static void pace_set_up(uint32_t objects_made)
{
	if (objects_made % 1000 == 999)
		rig_sleep_ms(5);
}

static void set_up(struct lane *lane)
{
	lane->cq = rig_create_cq(&rig, 2 * GROUP, NULL);
	lane->mr = rig_create_buffer(&rig, MESSAGE_SIZE, RIG_ALL_ACCESS);
	rig_split(lane->sges, chosen.sges, lane->mr, MESSAGE_SIZE);
	for (uint32_t i = 0; i < chosen.chain; i++) {
		bool is_last = i + 1 == chosen.chain;

		lane->chain[i] = (struct ibv_send_wr){
			.next = is_last ? NULL : &lane->chain[i + 1],
			.sg_list = lane->sges,
			.num_sge = (int)chosen.sges,
			.opcode = IBV_WR_RDMA_WRITE,
			.send_flags = is_last ? IBV_SEND_SIGNALED : 0,
			.wr.rdma = {lane->sges->addr, lane->mr->rkey},
		};
	}
	lane->qps = MUST_MAKE(calloc(chosen.qps, sizeof(*lane->qps)));
	for (uint32_t i = 0; i < chosen.qps; i++) {
		lane->qps[i] = rig_create_qp(&rig, lane->cq, NULL, GROUP, chosen.sges);
		lane->receiver = rig_create_qp(&rig, lane->cq, NULL, GROUP, chosen.sges);
		rig_connect_pair(&rig, lane->qps[i], lane->receiver);
		pace_set_up(i);
	}
	for (uint32_t i = 0; i < chosen.live_mrs; i++) {
		register_again(lane);
		pace_set_up(i);
	}
}

/* Spins between slices to hold the rate. Only the slices are timed, and as wall time alone. */
static struct cost paced_burst(struct lane *lane)
{
	uint64_t start = rig_clock_ns(CLOCK_MONOTONIC), busy = 0;

	for (uint64_t done = 0; done < burst_rounds; done += SLICE_ROUNDS) {
		uint64_t due = start + done * chosen.calls * 1000000000 / chosen.calls_per_second;
		uint64_t left = burst_rounds - done, now;

		do
			now = rig_clock_ns(CLOCK_MONOTONIC);
		while (now < due);
		chosen.run(lane, left < SLICE_ROUNDS ? left : SLICE_ROUNDS);
		busy += rig_clock_ns(CLOCK_MONOTONIC) - now;
	}
	return (struct cost){busy, busy};
}

static struct cost full_speed_burst(struct lane *lane)
{
	uint64_t cpu = rig_clock_ns(CLOCK_THREAD_CPUTIME_ID), wall = rig_clock_ns(CLOCK_MONOTONIC);

	chosen.run(lane, burst_rounds);
	wall = rig_clock_ns(CLOCK_MONOTONIC) - wall;
	return (struct cost){wall, rig_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu};
}

static double best_wall_ns = INFINITY, best_cpu_ns = INFINITY;

/* A burst costs the mean of its threads. */
static void keep_if_best(void)
{
	double calls = (double)(burst_rounds * chosen.calls * chosen.threads), wall = 0, cpu = 0;

	for (uint32_t i = 0; i < chosen.threads; i++) {
		wall += (double)lanes[i].burst.wall_ns;
		cpu += (double)lanes[i].burst.cpu_ns;
	}
	best_wall_ns = fmin(best_wall_ns, wall / calls);
	best_cpu_ns = fmin(best_cpu_ns, cpu / calls);
}

static void *run_bursts(void *argument)
{
	struct lane *lane = argument;

	for (uint64_t i = 0; i < bursts; i++) {
		if (!i || !chosen.calls_per_second)
			rig_sleep_ms(pause_ms);
		pthread_barrier_wait(&barrier);
		lane->burst = chosen.calls_per_second ? paced_burst(lane) : full_speed_burst(lane);
		pthread_barrier_wait(&barrier);
		if (lane == lanes)
			keep_if_best();
	}
	return NULL;
}

static void usage(void)
{
	printf("Usage: calls [OPTION]... CASE\nCases:");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		printf(" %s", cases[i].name);
	putchar('\n');
}

static void choose(const char *name)
{
	uint32_t *ones[] = {&chosen.qps, &chosen.threads, &chosen.sges, &chosen.chain,
			    &chosen.posts};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (strcmp(cases[i].name, name) == 0)
			chosen = cases[i];
	if (!chosen.name)
		errx(2, "no case \"%s\": see --help", name);
	for (size_t i = 0; i < ARRAY_SIZE(ones); i++)
		if (!*ones[i])
			*ones[i] = 1;
	if (!burst_operations)
		burst_operations = chosen.burst_operations ? chosen.burst_operations : 1000000;
	burst_rounds = (burst_operations + chosen.operations - 1) / chosen.operations;
}

int main(int argc, char **argv)
{
	static const struct option_row options[] = {
		{"bursts", "how many to take the best of", .number = &bursts},
		{"operations", "in each thread's burst, if not the case's own",
		 .number = &burst_operations},
		{"pause-ms", "before each burst", .number = &pause_ms},
		{},
	};
	uint64_t rounds;

	if (parse_options(argc, argv, options, usage) != argc - 1 || !bursts)
		errx(2, "name one case, and ask for at least one burst: see --help");
	choose(argv[argc - 1]);
	rig_open(&rig, NULL, chosen.run == extended);
	MUST(pthread_barrier_init(&barrier, NULL, chosen.threads));
	for (uint32_t i = 0; i < chosen.threads; i++)
		set_up(&lanes[i]);
	for (uint32_t i = 1; i < chosen.threads; i++)
		MUST(pthread_create(&lanes[i].thread, NULL, run_bursts, &lanes[i]));
	run_bursts(lanes);
	for (uint32_t i = 1; i < chosen.threads; i++)
		MUST(pthread_join(lanes[i].thread, NULL));

	rounds = bursts * burst_rounds * chosen.threads;
	printf("{\"case\": \"%s\", \"wall_ns\": %.3f, \"cpu_ns\": %.3f, \"calls\": %" PRIu64
	       ", \"operations\": %" PRIu64 "}\n",
	       chosen.name, best_wall_ns, best_cpu_ns, rounds * chosen.calls,
	       rounds * chosen.operations);
	return 0;
}
