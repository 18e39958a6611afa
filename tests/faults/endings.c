// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Programs that crash, lose their peer or wait in vain, each beside a sound one that looks like it. */
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/faults/faults.h"

enum {
	PATIENCE_MS = 900,
	POOL_SIZE = 32,
};

static _Noreturn void die_of(int number)
{
	facts_print(false);
	MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){}));
	signal(number, SIG_DFL);
	raise(number);
	errx(1, "signal %d did not end the program", number);
}

/* From then on, this end is alone. */
static void await_death(struct end *end)
{
	char byte;

	CHECK(read(end->socket, &byte, 1) <= 0);
	end->socket = -1;
}

static void poll_until_weary(struct end *end, struct ibv_cq *cq)
{
	uint64_t deadline = rig_clock_ns(CLOCK_MONOTONIC) + PATIENCE_MS * 1000000ULL;
	struct ibv_wc wc;

	while (rig_clock_ns(CLOCK_MONOTONIC) < deadline) {
		expect("polled", rig_poll(&end->rig, cq, 1, &wc), 0);
		rig_sleep_ms(1);
	}
}

static _Noreturn void wait_until_stopped(struct end *end, struct ibv_cq *cq)
{
	poll_until_weary(end, cq);
	die_of(SIGTERM);
}

static void post(struct end *end, unsigned int flags, uint64_t offset)
{
	struct ibv_send_wr *bad_wr;
	struct request request;

	request_init(&request, end, asked.wr_id);
	rig_set_target(&request.wr, end->peer.addr + offset, end->peer.rkey);
	request.wr.send_flags = flags;
	state_request(&request);
	MUST(AT("site", RIG_POST(&end->rig, end->qp, &request.wr, &bad_wr)));
}

static void post_and_reap(struct end *end, uint64_t offset)
{
	post(end, IBV_SEND_SIGNALED, offset);
	expect("status", wait_for_completion(end).status, IBV_WC_SUCCESS);
}

/* A lone end is its own peer. Its CQ has had no completion. */
static void connect_to_self(struct end *end)
{
	asked.warm_up = 0;
	end_establish(end);
}

static void crash(struct end *end)
{
	connect_to_self(end);
	post(end, IBV_SEND_SIGNALED, 0);
	die_of(SIGSEGV);
}

static void idle(struct end *end)
{
	connect_to_self(end);
	post_receive(end, 1, end->size);
	wait_until_stopped(end, end->cq);
}

static void unsignaled(struct end *end)
{
	connect_to_self(end);
	post(end, 0, 0);
	wait_until_stopped(end, end->cq);
}

static void unsignaled_tail(struct end *end)
{
	connect_to_self(end);
	post_and_reap(end, 0);
	post(end, 0, 0);
	wait_until_stopped(end, end->cq);
}

static void poll_other_cq(struct end *end, bool reaps)
{
	struct ibv_cq *other = rig_create_cq(&end->rig, 16, NULL);

	connect_to_self(end);
	if (reaps)
		post_and_reap(end, 0);
	else
		post(end, IBV_SEND_SIGNALED, 0);
	wait_until_stopped(end, other);
}

static void wrong_cq(struct end *end)
{
	poll_other_cq(end, false);
}

static void spare_cq(struct end *end)
{
	poll_other_cq(end, true);
}

static void write_to_waiter(struct end *end, bool into_receive)
{
	asked.warm_up = 0;
	end_establish(end);
	if (!end->is_client)
		post_receive(end, 1, end->size);
	meet(end);
	if (end->is_client)
		post_and_reap(end, into_receive ? 0 : end->size);
	meet(end);
	if (!end->is_client)
		wait_until_stopped(end, end->cq);
	await_death(end);
}

static void plain_write(struct end *end)
{
	write_to_waiter(end, true);
}

static void write_beside(struct end *end)
{
	write_to_waiter(end, false);
}

static bool take_event(struct end *end, int timeout_ms)
{
	struct ibv_cq *cq;
	void *context;

	if (poll(&(struct pollfd){end->channel->fd, POLLIN}, 1, timeout_ms) != 1)
		return false;
	MUST(ibv_get_cq_event(end->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	return true;
}

/* The server waits for each of two messages with poll(2), and is stopped when no more come. */
static void serve_by_poll(struct end *end, bool arms_again)
{
	asked.warm_up = 0;
	end->channel = MUST_MAKE(ibv_create_comp_channel(end->rig.context));
	end_establish(end);
	provide_receives(end, 3);
	for (int i = 0; i < 2; i++) {
		if (!end->is_client && (!i || arms_again))
			MUST(ibv_req_notify_cq(end->cq, 0));
		meet(end);
		if (end->is_client)
			post_and_reap(end, 0);
		meet(end);
		if (!end->is_client && (!i || arms_again)) {
			CHECK(take_event(end, -1));
			wait_for_completion(end);
		}
	}
	if (end->is_client) {
		await_death(end);
		return;
	}
	expect("events", take_event(end, PATIENCE_MS), 0);
	die_of(SIGTERM);
}

static void never_arm_again(struct end *end)
{
	serve_by_poll(end, false);
}

static void arm_again(struct end *end)
{
	serve_by_poll(end, true);
}

static void read_with_depth(struct end *end, uint8_t depth)
{
	end_create(end);
	end_swap_cards(end);
	end->path.max_rd_atomic = depth;
	end_connect(end);
	if (depth)
		post_and_reap(end, 0);
	else
		post(end, IBV_SEND_SIGNALED, 0);
	wait_until_stopped(end, end->cq);
}

static void no_read_depth(struct end *end)
{
	read_with_depth(end, 0);
}

static void least_read_depth(struct end *end)
{
	read_with_depth(end, 1);
}

static void need_two_processes(void)
{
	if (!strcmp(asked.role, "both"))
		errx(2, "one end of this scenario dies: give each a --role");
}

static void pass_message(struct end *end, bool from_client)
{
	if (end->is_client == from_client)
		post_and_reap(end, 0);
	else
		wait_for_completion(end);
	meet(end);
}

/* A request and its answer; each end has receives to spare. */
static void converse(struct end *end)
{
	need_two_processes();
	asked.warm_up = 0;
	end_establish(end);
	for (int i = 0; i < 4; i++)
		post_receive(end, i, end->size);
	meet(end);
	pass_message(end, true);
	pass_message(end, false);
}

static _Noreturn void outlive_peer(struct end *end)
{
	await_death(end);
	/* For the recorder to notice. */
	rig_sleep_ms(300);
	wait_until_stopped(end, end->cq);
}

static void server_killed(struct end *end)
{
	converse(end);
	pass_message(end, true);
	if (!end->is_client)
		die_of(SIGKILL);
	outlive_peer(end);
}

static void client_leaves(struct end *end)
{
	converse(end);
	if (!end->is_client)
		outlive_peer(end);
	facts_print(false);
	_exit(0);
}

/* With timeout 0, a request to a dead peer never fails. */
static void target_killed(struct end *end)
{
	need_two_processes();
	end_create(end);
	end_swap_cards(end);
	end->path.timeout = 0;
	end_connect(end);
	warm_up(end);
	if (!end->is_client)
		die_of(SIGKILL);
	await_death(end);
	/* The kernel closes the socket and the device one after the other. */
	rig_sleep_ms(100);
	post(end, IBV_SEND_SIGNALED, 0);
	poll_until_weary(end, end->cq);
	wait_until_stopped(end, end->cq);
}

static void pool(struct end *end)
{
	connect_to_self(end);
	for (int i = 0; i < POOL_SIZE; i++)
		rig_create_buffer(&end->rig, end->size, RIG_ALL_ACCESS);
	post_and_reap(end, 0);
	end_abandon(end);
}

const struct scenario ending_scenarios[] = {
	{"command-failed.crash", "dies: SIGSEGV, with a request posted", crash},
	{"healthy.idle", "dies: SIGTERM, while it polls for a receive", idle},
	{"futile-wait.unsignaled", "dies: polls for an unsignaled request", unsignaled},
	{"healthy.unsignaled-tail", "dies: polls on after its last signaled one", unsignaled_tail},
	{"futile-wait.wrong-cq", "dies: polls another CQ than its QP's", wrong_cq},
	{"healthy.spare-cq", "dies: polls another CQ, with nothing owed", spare_cq},
	{"futile-wait.plain-write", "dies: expects a WRITE to complete a receive", plain_write,
	 TWO_ENDS},
	{"healthy.write-beside", "dies: is written to, with a receive posted", write_beside,
	 TWO_ENDS},
	{"lost-wakeup.poll", "dies: waits in poll(2) without a new arm", never_arm_again, TWO_ENDS,
	 "send"},
	{"healthy.poll", "dies: waits in poll(2) after each arm", arm_again, TWO_ENDS, "send"},
	{"stuck-request.rd-atomic", "dies: max_rd_atomic is 0", no_read_depth, ONE_END, "read"},
	{"healthy.rd-atomic", "dies: max_rd_atomic is 1", least_read_depth, ONE_END, "read"},
	{"peer-died.request", "dies: the server, before it answers", server_killed, TWO_ENDS,
	 "send"},
	{"healthy.client-leaves", "dies: the server, long after a client's _exit", client_leaves,
	 TWO_ENDS, "send"},
	{"peer-unreachable.killed", "dies: the target of a WRITE", target_killed, TWO_ENDS},
	{"healthy.pool", "registers a pool, and leaves it to exit", pool},
	{},
};
