// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Queues that overflow, and waits that never end. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/faults/faults.h"

enum {
	SMALL_QUEUE = 10,
	/* Long enough for a request to complete, where polling would spoil the scenario. */
	SETTLE_MS = 200,
};

static void establish_shallow(struct end *end)
{
	if (end->is_client)
		end->depth = SMALL_QUEUE;
	end_establish(end);
	provide_receives(end, 4 * SMALL_QUEUE);
	if (end->is_client)
		fact("granted", end->granted.max_send_wr);
}

static void long_chain(struct end *end)
{
	struct ibv_send_wr *bad_wr;
	struct request *chain;
	uint32_t count, accepted;
	int error;

	establish_shallow(end);
	if (!end->is_client)
		return;
	count = end->granted.max_send_wr + or_default(asked.count, SMALL_QUEUE);
	chain = chain_new(end, count, asked.wr_id);
	error = AT("site", RIG_POST(&end->rig, end->qp, &chain->wr, &bad_wr));
	expect_either("errno", error, ENOMEM, ENOSPC);
	accepted = bad_wr->wr_id - asked.wr_id;
	fact("posted", count);
	fact("accepted", accepted);
	fact_unsigned("wr_id", bad_wr->wr_id);
	while (accepted--)
		wait_for_completion(end);
	free(chain);
}

/* Soft-RoCE frees a slot without a poll, so this one needs the stand-in or hardware. */
static void never_signaled(struct end *end)
{
	struct ibv_send_wr *bad_wr;
	struct request request;
	int error = 0, posted = 0;

	establish_shallow(end);
	if (!end->is_client)
		return;
	while (!error && posted <= end->granted.max_send_wr) {
		request_init(&request, end, asked.wr_id + posted++);
		request.wr.send_flags = 0;
		error = AT("site", RIG_POST(&end->rig, end->qp, &request.wr, &bad_wr));
	}
	expect_either("errno", error, ENOMEM, ENOSPC);
	fact("accepted", posted - 1);
	fact_unsigned("wr_id", asked.wr_id + posted - 1);
}

static void overrun(struct end *end)
{
	uint32_t extra = or_default(asked.count, 5), count, polled = 0;
	struct ibv_send_wr *bad_wr;
	struct request *chain;
	struct ibv_wc wc;

	if (end->is_client)
		end->cq_entries = SMALL_QUEUE;
	end_establish(end);
	provide_receives(end, 2 * SMALL_QUEUE + extra);
	if (!end->is_client)
		return;
	count = end->cq->cqe + extra;
	chain = chain_new(end, count, asked.wr_id);
	MUST(AT("site", RIG_POST(&end->rig, end->qp, &chain->wr, &bad_wr)));
	rig_sleep_ms(or_default(asked.delay_ms, SETTLE_MS));
	while (rig_poll(&end->rig, end->cq, 1, &wc))
		polled++;
	fact("granted", end->cq->cqe);
	fact("posted", count);
	expect("vanished", count - polled, extra);
	free(chain);
}

static void overrun_and_read(struct end *end)
{
	struct ibv_async_event event;

	overrun(end);
	if (!end->is_client)
		return;
	MUST(ibv_get_async_event(end->rig.context, &event));
	ibv_ack_async_event(&event);
	expect("async_event", event.event_type, IBV_EVENT_CQ_ERR);
}

static void establish_with_channel(struct end *end)
{
	end->channel = MUST_MAKE(ibv_create_comp_channel(end->rig.context));
	end_establish(end);
}

static void poll_in_vain(struct end *end)
{
	struct ibv_wc wc;

	if (rig_poll(&end->rig, end->cq, 1, &wc))
		errx(1, "the CQ should be empty");
}

static void post_owed(struct end *end)
{
	struct ibv_send_wr *bad_wr;
	struct request request;

	request_init(&request, end, asked.wr_id);
	state_request(&request);
	MUST(AT("post_site", RIG_POST(&end->rig, end->qp, &request.wr, &bad_wr)));
}

static _Noreturn void arm_and_wait(struct end *end)
{
	struct ibv_cq *cq;
	void *context;

	MUST(AT("arm_site", ibv_req_notify_cq(end->cq, 0)));
	HANG_IN(end, ibv_get_cq_event(end->channel, &cq, &context));
}

static void lost_send(struct end *end)
{
	establish_with_channel(end);
	provide_receives(end, 1);
	if (!end->is_client)
		return;
	poll_in_vain(end);
	post_owed(end);
	rig_sleep_ms(SETTLE_MS);
	arm_and_wait(end);
}

static void lost_receive(struct end *end)
{
	struct request request;

	establish_with_channel(end);
	if (end->is_client) {
		meet(end);
		request_init(&request, end, asked.wr_id);
		transfer(end, &request);
		meet(end);
		return;
	}
	post_receive(end, asked.wr_id + 100, end->size);
	fact_unsigned("receive_wr_id", asked.wr_id + 100);
	poll_in_vain(end);
	meet(end);
	meet(end);
	rig_sleep_ms(SETTLE_MS);
	arm_and_wait(end);
}

static void misack(struct end *end, int difference)
{
	int fetched = (int)or_default(asked.count, 3);
	struct ibv_cq *cq;
	void *context;

	establish_with_channel(end);
	provide_receives(end, fetched);
	if (!end->is_client)
		return;
	for (int i = 0; i < fetched; i++) {
		MUST(ibv_req_notify_cq(end->cq, 0));
		post_owed(end);
		MUST(AT("fetch_site", ibv_get_cq_event(end->channel, &cq, &context)));
		wait_for_completion(end);
	}
	ibv_ack_cq_events(end->cq, fetched + difference);
	fact("fetched", fetched);
	fact("acked", fetched + difference);
	MUST(ibv_destroy_qp(end->qp));
	HANG_IN(end, ibv_destroy_cq(end->cq));
}

static void too_few_acks(struct end *end)
{
	misack(end, -1);
}

static void too_many_acks(struct end *end)
{
	misack(end, 2);
}

/* A QP in SQD takes requests, and starts none. */
static void drained(struct end *end)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD};

	end_establish(end);
	provide_receives(end, 1);
	if (!end->is_client)
		return;
	MUST(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE));
	fact_text("qp_state", "SQD");
	post_owed(end);
	announce_hang(end);
	for (;;) {
		poll_in_vain(end);
		rig_sleep_ms(1);
	}
}

static void post_from_child(struct end *end)
{
	struct ibv_send_wr *bad_wr;
	struct request request;
	int status, error;
	pid_t child;

	end_establish(end);
	provide_receives(end, 1);
	if (!end->is_client)
		return;
	request_init(&request, end, asked.wr_id);
	state_request(&request);
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		error = AT("site", RIG_POST(&end->rig, end->qp, &request.wr, &bad_wr));
		_exit(error);
	}
	MUST(waitpid(child, &status, 0) < 0 ? -1 : 0);
	fact("child_pid", child);
	expect("errno", WIFEXITED(status) ? WEXITSTATUS(status) : -1, EACCES);
}

const struct scenario queue_scenarios[] = {
	{"send-queue-full.chain", "a chain --count longer than the queue", long_chain, TWO_ENDS},
	{"send-queue-full.unsignaled", "never signals (not on Soft-RoCE)", never_signaled,
	 TWO_ENDS},
	{"cq-overrun.silent", "--count completions vanish", overrun, TWO_ENDS},
	{"cq-overrun.event", "the same, and CQ_ERR is read", overrun_and_read, TWO_ENDS},
	{"lost-wakeup.send", "hangs: the client arms too late", lost_send, TWO_ENDS},
	{"lost-wakeup.receive", "hangs: the server arms too late", lost_receive, TWO_ENDS, "send"},
	{"unacked-events.cq", "hangs: one of --count is not acked", too_few_acks, TWO_ENDS},
	{"unacked-events.cq-too-often", "hangs: two acks too many", too_many_acks, TWO_ENDS},
	{"stuck-request.drained", "hangs: polls for a post made in SQD", drained, TWO_ENDS},
	{"used-after-fork.post", "a child posts on its parent's QP", post_from_child, TWO_ENDS},
	{},
};
