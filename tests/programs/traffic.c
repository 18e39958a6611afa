// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Traffic of known counts between QPs of one process. Prints what it did as one JSON object. */
#include <endian.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/programs/options.h"
#include "tests/programs/rig.h"

static struct {
	uint64_t count, size, qps, threads, chain, batch, sges, signal_every;
	uint64_t empty_polls, rate, kill_after, overrun;
	const char *opcode, *device;
	bool extended, srq, channel, pause_before, pause_after;
} asked = {
	.count = 1000,
	.size = 64,
	.qps = 1,
	.threads = 1,
	.chain = 1,
	.batch = 1,
	.sges = 1,
	.signal_every = 1,
	.opcode = "write",
};

static const struct option_row options[] = {
	{"count", "requests from each thread", .number = &asked.count},
	{"size", "bytes in a request; an atomic has 8", .number = &asked.size},
	{"opcode", "write, write_imm, read, send, send_imm or atomic", .text = &asked.opcode},
	{"extended", "use ibv_wr_* and ibv_start_poll", .flag = &asked.extended},
	{"qps", "connected pairs of QPs in each thread, used in turn", .number = &asked.qps},
	{"threads", "threads, each with its own queues and two MRs", .number = &asked.threads},
	{"chain", "requests in one post", .number = &asked.chain},
	{"batch", "completions that a poll waits and asks for", .number = &asked.batch},
	{"sges", "SGEs that share a request's bytes", .number = &asked.sges},
	{"signal-every", "signal each QP's every Nth request, and its last",
	 .number = &asked.signal_every},
	{"srq", "receive through an SRQ", .flag = &asked.srq},
	{"channel", "wait on a completion channel", .flag = &asked.channel},
	{"empty-polls", "polls by each thread before its first post", .number = &asked.empty_polls},
	{"rate", "requests a second from each thread", .number = &asked.rate},
	{"device", "the device, if not the first", .text = &asked.device},
	{"kill-after", "print, then raise SIGKILL, once each thread has posted N",
	 .number = &asked.kill_after},
	{"overrun", "end with a WRITE that goes N bytes past the remote MR",
	 .number = &asked.overrun},
	{"pause-before", "say \"paused\" on stderr and read a line, before the traffic",
	 .flag = &asked.pause_before},
	{"pause-after", "the same after the traffic, with every object still alive",
	 .flag = &asked.pause_after},
	{},
};

struct counts {
	uint64_t sends, receives, completions, bytes_sent;
	uint64_t mr_registered, mr_deregistered, polls, empty_polls, cq_events;
};

struct pair {
	struct ibv_qp *sender, *receiver;
	uint64_t posted;
};

struct worker {
	pthread_t thread;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct pair *pairs;
	struct ibv_mr *local, *remote;
	struct ibv_sge local_sges[RIG_MAX_SGES], remote_sges[RIG_MAX_SGES];
	struct ibv_send_wr *sends;
	struct ibv_recv_wr *receives;
	struct ibv_wc *wcs;
	uint64_t owed;
	struct counts counts;
};

static struct rig rig;
static enum ibv_wr_opcode opcode;

static void usage(void)
{
	puts("Usage: traffic [OPTION]...\n"
	     "In each thread, sends and receives each bear the wr_ids 1, 2, 3...\n"
	     "bytes_sent adds up the SGEs of every request on a send queue, whatever its opcode.\n"
	     "On the stand-in device, --overrun needs STANDIN_CHECK_KEYS=1.");
}

static void set_up(struct worker *worker)
{
	/* Room for all that can be unpolled, or unsignaled, when a chain is posted. */
	uint32_t depth = (asked.batch + 1) * asked.signal_every + 2 * asked.chain;
	struct ibv_srq_init_attr srq = {.attr = {depth, asked.sges}};

	if (asked.channel)
		worker->channel = MUST_MAKE(ibv_create_comp_channel(rig.context));
	worker->cq = rig_create_cq(&rig, 2 * (asked.batch + asked.chain), worker->channel);
	if (asked.srq)
		worker->srq = MUST_MAKE(ibv_create_srq(rig.pd, &srq));
	worker->local = rig_create_buffer(&rig, asked.size + asked.overrun, IBV_ACCESS_LOCAL_WRITE);
	worker->remote = rig_create_buffer(&rig, asked.size, RIG_ALL_ACCESS);
	worker->counts.mr_registered += 2;
	rig_split(worker->local_sges, asked.sges, worker->local, asked.size);
	rig_split(worker->remote_sges, asked.sges, worker->remote, asked.size);
	worker->sends = MUST_MAKE(calloc(asked.chain, sizeof(*worker->sends)));
	worker->receives = MUST_MAKE(calloc(asked.chain, sizeof(*worker->receives)));
	worker->wcs = MUST_MAKE(calloc(asked.batch, sizeof(*worker->wcs)));
	worker->pairs = MUST_MAKE(calloc(asked.qps, sizeof(*worker->pairs)));
	for (struct pair *pair = worker->pairs; pair < worker->pairs + asked.qps; pair++) {
		pair->sender = rig_create_qp(&rig, worker->cq, NULL, depth, asked.sges);
		pair->receiver = rig_create_qp(&rig, worker->cq, worker->srq, depth, asked.sges);
		rig_connect_pair(&rig, pair->sender, pair->receiver);
	}
}

static void tear_down(struct worker *worker)
{
	for (struct pair *pair = worker->pairs; pair < worker->pairs + asked.qps; pair++) {
		MUST(ibv_destroy_qp(pair->sender));
		MUST(ibv_destroy_qp(pair->receiver));
	}
	rig_destroy_buffer(worker->local);
	rig_destroy_buffer(worker->remote);
	worker->counts.mr_deregistered += 2;
	if (worker->srq)
		MUST(ibv_destroy_srq(worker->srq));
	MUST(ibv_destroy_cq(worker->cq));
	if (worker->channel)
		MUST(ibv_destroy_comp_channel(worker->channel));
	free(worker->sends);
	free(worker->receives);
	free(worker->wcs);
	free(worker->pairs);
}

static int poll_once(struct worker *worker, enum ibv_wc_status expected)
{
	int polled = rig_poll(&rig, worker->cq, (int)asked.batch, worker->wcs);

	for (int i = 0; i < polled; i++)
		if (worker->wcs[i].status != expected)
			errx(1, "request %" PRIu64 " has status %d, not %d", worker->wcs[i].wr_id,
			     worker->wcs[i].status, expected);
	if (polled > worker->owed)
		errx(1, "a completion came that no request was owed");
	worker->owed -= polled;
	worker->counts.polls++;
	worker->counts.empty_polls += !polled;
	worker->counts.completions += polled;
	return polled;
}

static void wait_and_rearm(struct worker *worker)
{
	struct ibv_cq *cq;
	void *context;

	MUST(ibv_get_cq_event(worker->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	MUST(ibv_req_notify_cq(cq, 0));
	worker->counts.cq_events++;
}

static void collect(struct worker *worker, enum ibv_wc_status expected)
{
	while (worker->owed) {
		if (worker->channel)
			wait_and_rearm(worker);
		while (poll_once(worker, expected) && worker->owed)
			;
	}
}

static void post_receives(struct worker *worker, struct pair *pair, uint64_t count)
{
	struct ibv_recv_wr *bad_wr;

	for (uint64_t i = 0; i < count; i++)
		worker->receives[i] = (struct ibv_recv_wr){
			.wr_id = ++worker->counts.receives,
			.next = i + 1 < count ? &worker->receives[i + 1] : NULL,
			.sg_list = worker->remote_sges,
			.num_sge = (int)asked.sges,
		};
	if (worker->srq)
		MUST(ibv_post_srq_recv(worker->srq, worker->receives, &bad_wr));
	else
		MUST(ibv_post_recv(pair->receiver, worker->receives, &bad_wr));
	worker->owed += count;
}

static void post_sends(struct worker *worker, struct pair *pair, uint64_t count, bool is_last)
{
	for (uint64_t i = 0; i < count; i++) {
		struct ibv_send_wr *wr = &worker->sends[i];
		bool ends_chain = i + 1 == count;
		bool signaled = ++pair->posted % asked.signal_every == 0 || (is_last && ends_chain);

		*wr = (struct ibv_send_wr){
			.wr_id = ++worker->counts.sends,
			.next = ends_chain ? NULL : wr + 1,
			.sg_list = worker->local_sges,
			.num_sge = (int)asked.sges,
			.opcode = opcode,
			.send_flags = signaled ? IBV_SEND_SIGNALED : 0,
		};
		wr->imm_data = htobe32(wr->wr_id);
		rig_set_target(wr, (uintptr_t)worker->remote->addr, worker->remote->rkey);
		worker->owed += signaled;
	}
	MUST(rig_post(&rig, pair->sender, worker->sends));
	worker->counts.bytes_sent += count * asked.size;
}

static void write_past_the_end(struct worker *worker)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr = {
		.wr_id = ++worker->counts.sends,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
	};

	rig_split(&sge, 1, worker->local, asked.size + asked.overrun);
	rig_set_target(&wr, (uintptr_t)worker->remote->addr, worker->remote->rkey);
	MUST(rig_post(&rig, worker->pairs->sender, &wr));
	worker->counts.bytes_sent += sge.length;
	worker->owed++;
	collect(worker, IBV_WC_REM_ACCESS_ERR);
}

static void *run(void *argument)
{
	uint64_t count = asked.kill_after ? asked.kill_after : asked.count;
	uint64_t rounds = (count + asked.chain - 1) / asked.chain;
	uint64_t start = rig_clock_ns(CLOCK_MONOTONIC);
	struct worker *worker = argument;

	for (uint64_t i = 0; i < asked.empty_polls; i++)
		poll_once(worker, IBV_WC_SUCCESS);
	if (worker->channel)
		MUST(ibv_req_notify_cq(worker->cq, 0));
	for (uint64_t round = 0; round < rounds; round++) {
		struct pair *pair = &worker->pairs[round % asked.qps];
		uint64_t done = worker->counts.sends;
		uint64_t chain = count - done < asked.chain ? count - done : asked.chain;

		if (asked.rate)
			rig_sleep_until(start +
					(uint64_t)(1e9 * (double)done / (double)asked.rate));
		if (rig_takes_receive(opcode))
			post_receives(worker, pair, chain);
		post_sends(worker, pair, chain, round + asked.qps >= rounds);
		if (worker->counts.sends == asked.kill_after)
			return NULL;
		if (worker->owed >= asked.batch)
			collect(worker, IBV_WC_SUCCESS);
	}
	collect(worker, IBV_WC_SUCCESS);
	return NULL;
}

static void print_counts(const struct worker *workers)
{
	printf("{\"pid\": %d", getpid());
#define PRINT_SUM(field) \
	do { \
		uint64_t sum = 0; \
		for (uint64_t i = 0; i < asked.threads; i++) \
			sum += workers[i].counts.field; \
		printf(", \"" #field "\": %" PRIu64, sum); \
	} while (0)
	PRINT_SUM(sends);
	PRINT_SUM(receives);
	PRINT_SUM(completions);
	PRINT_SUM(bytes_sent);
	PRINT_SUM(mr_registered);
	PRINT_SUM(mr_deregistered);
	PRINT_SUM(polls);
	PRINT_SUM(empty_polls);
	PRINT_SUM(cq_events);
#undef PRINT_SUM
	puts("}");
	fflush(stdout);
}

static void pause_for_a_line(void)
{
	int byte;

	fputs("paused\n", stderr);
	do
		byte = getchar();
	while (byte != EOF && byte != '\n');
}

static void read_options(int argc, char **argv)
{
	if (parse_options(argc, argv, options, usage) != argc)
		errx(2, "takes only options: see --help");
	opcode = rig_parse_opcode(asked.opcode);
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		asked.size = sizeof(uint64_t);
		asked.sges = 1;
	}
	if (!asked.qps || !asked.threads || !asked.chain || !asked.batch || !asked.signal_every)
		errx(2, "--qps, --threads, --chain, --batch and --signal-every must be at least 1");
	if (!asked.sges || asked.sges > RIG_MAX_SGES || asked.sges > asked.size)
		errx(2, "--sges must be from 1 to %d, and at most --size", RIG_MAX_SGES);
}

int main(int argc, char **argv)
{
	struct worker *workers;

	read_options(argc, argv);
	rig_open(&rig, asked.device, asked.extended);
	workers = MUST_MAKE(calloc(asked.threads, sizeof(*workers)));
	set_up(workers);
	for (uint64_t i = 1; i < asked.threads; i++)
		set_up(&workers[i]);
	if (asked.pause_before)
		pause_for_a_line();

	/* The main thread is the first worker, so the default is a program of one thread. */
	for (uint64_t i = 1; i < asked.threads; i++)
		MUST(pthread_create(&workers[i].thread, NULL, run, &workers[i]));
	run(workers);
	for (uint64_t i = 1; i < asked.threads; i++)
		MUST(pthread_join(workers[i].thread, NULL));
	if (asked.kill_after) {
		print_counts(workers);
		raise(SIGKILL);
	}
	if (asked.overrun)
		write_past_the_end(workers);

	if (asked.pause_after)
		pause_for_a_line();
	for (uint64_t i = 0; i < asked.threads; i++)
		tear_down(&workers[i]);
	rig_close(&rig);
	print_counts(workers);
	free(workers);
	return 0;
}
