// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>

#include "tests/unit/verdict.h"

#define LONG_WAIT (2000 * MILLISECOND)

/* Host 0 sends to host 1, and is the current one. */
static void connect_pair(void)
{
	story_end(0, 10);
	story_end(1, 11);
	story_connect(0, QP_NUM);
	story_as(0, 10);
	story_connect(1, QP_NUM);
}

static void fail_with(uint64_t wr_id, enum ibv_wc_status status)
{
	story_complete(wr_id, status, 0, QP_NUM);
}

static void spin_to_the_end(void)
{
	story_wait(LONG_WAIT);
	TELL(cq_idle, CQ, 1000);
	TELL(process_end);
}

static void the_culprit_is_found_among_unsignaled_twins(void **state)
{
	connect_pair();
	SEND(100, .caller = 1);
	SEND(100, .caller = 2, .remote_addr = MR_START + MR_LENGTH - 40);
	SEND(100, .caller = 3, SIGNALED);
	fail_with(0, IBV_WC_REM_ACCESS_ERR);
	fail_with(0, IBV_WC_WR_FLUSH_ERR);
	expect("error remote-access");
	assert_has(first()->summary, "from 0x2 ends 60 bytes past the MR that pid 11 (? on host1)");
	assert_ptr_equal(report->first_failure, first());
}

static void the_responder_s_earlier_flushes_fold_into_the_cause(void **state)
{
	connect_pair();
	SEND(8, .rkey = GUINT32_SWAP_LE_BE(MR_KEY), SIGNALED);
	story_as(1, 11);
	story_receive(EV_post_recv, QP, 5, (struct event_sge){MR_START, 8, MR_KEY});
	fail_with(5, IBV_WC_WR_FLUSH_ERR);
	TELL(qp_modify, QP, .qp_state = IBV_QPS_RESET, .attr_mask = IBV_QP_STATE);
	story_as(0, 10);
	fail_with(0, IBV_WC_REM_ACCESS_ERR);
	expect("error remote-access");
	assert_has(first()->advice, "byte order");
}

static void a_bad_receive_is_the_receiver_s_fault(void **state)
{
	connect_pair();
	story_as(1, 11);
	story_receive(EV_post_recv, QP, 5, (struct event_sge){MR_START + 1, MR_LENGTH, MR_KEY});
	story_as(0, 10);
	SEND(8, .opcode = IBV_WR_SEND, SIGNALED);
	fail_with(0, IBV_WC_REM_OP_ERR);
	expect("error local-access");
	assert_int_equal(first()->process->pid, 11);
	assert_has(first()->summary, "ends 1 byte past");
}

static void a_repeated_fault_is_one_finding_though_its_objects_are_long_gone(void **state)
{
	const unsigned int count = 3 * MODEL_REMEMBERED;

	connect_pair();
	for (unsigned int id = NEXT_ID; id < NEXT_ID + count; id++) {
		story_as(1, 11);
		story_mr(id, id << 12, id);
		TELL(mr_dereg, id);
		story_as(0, 10);
		SEND(8, .rkey = id << 12, SIGNALED);
		fail_with(0, IBV_WC_REM_ACCESS_ERR);
		if (id % 2)
			TELL(qp_destroy, QP);
		else
			TELL(qp_modify, QP, .attr_mask = IBV_QP_STATE);
		if (id % 2)
			story_qp(QP, QP_NUM, 0);
		story_connect(1, QP_NUM);
	}
	expect("error remote-access");
	assert_int_equal(first()->count, count);
	assert_has(first()->summary, "deregistered");
}

static void a_peer_that_exited_is_named(void **state)
{
	connect_pair();
	story_as(1, 11);
	TELL(process_end);
	story_as(0, 10);
	SEND(8, SIGNALED);
	fail_with(0, IBV_WC_RETRY_EXC_ERR);
	expect("error peer-unreachable");
	assert_has(first()->summary, "pid 11 (? on host1) was destroyed when that process ended");
}

static void endless_retries_are_not_merely_stuck(void **state)
{
	connect_pair();
	SEND(8, .opcode = IBV_WR_SEND, SIGNALED);
	spin_to_the_end();
	expect("error no-receive");
}

static void a_timeout_amid_rnr_retries_is_not_the_network_s(void **state)
{
	connect_pair();
	SEND(8, .opcode = IBV_WR_SEND, SIGNALED);
	fail_with(0, IBV_WC_RETRY_EXC_ERR);
	expect("error no-receive");
	assert_true(first()->likely);
}

static void flush_then_stop(uint32_t thread)
{
	connect_pair();
	story_receive(EV_post_recv, QP, 5, (struct event_sge){MR_START, 8, MR_KEY});
	fail_with(5, IBV_WC_WR_FLUSH_ERR);
	story_thread(thread);
	TELL(qp_modify, QP, .qp_state = IBV_QPS_ERR, .attr_mask = IBV_QP_STATE);
}

static void a_flush_can_be_polled_before_another_thread_s_stop_is_stamped(void **state)
{
	flush_then_stop(99);
	expect("");
}

static void a_stop_that_answers_a_flush_does_not_excuse_it(void **state)
{
	flush_then_stop(10);
	expect("warning completion-error");
}

static void a_request_that_was_waited_for_is_stuck(void **state)
{
	connect_pair();
	SEND(8, SIGNALED);
	spin_to_the_end();
	expect("error stuck-request");
	assert_has(first()->summary, "after 2.00 s");
}

static void a_request_that_nobody_waited_for_is_not(void **state)
{
	connect_pair();
	SEND(8, SIGNALED);
	story_wait(LONG_WAIT);
	TELL(process_end);
	expect("");
}

static void a_benchmark_that_stops_polling_has_no_stuck_request(void **state)
{
	connect_pair();
	for (int i = 0; i < 3; i++) {
		SEND(8, SIGNALED);
		TELL(cq_poll, CQ, 1, 1, .empty_polls = 500);
		TELL(completion, CQ, .opcode = IBV_WC_RDMA_WRITE, .qp_num = QP_NUM);
	}
	SEND(8, SIGNALED);
	spin_to_the_end();
	expect("");
}

static void leave_mrs(void)
{
	for (unsigned int id = NEXT_ID; id < NEXT_ID + 100; id++)
		story_mr(id, id, 0x99);
}

static void a_loss_that_is_told_late_withdraws_stuck_and_leak(void **state)
{
	connect_pair();
	leave_mrs();
	SEND(8, SIGNALED);
	spin_to_the_end();
	story_as(0, 0);
	TELL(lost, 3);
	expect("");
	assert_int_equal(report->lost_events, 3);
}

static const struct event *next_slowly(struct trace *trace)
{
	static bool slept;

	if (!slept)
		g_usleep(2000);
	slept = true;
	return trace_next(trace);
}

static void a_spent_budget_claims_nothing_of_the_rest(void **state)
{
	connect_pair();
	leave_mrs();
	SEND(8, SIGNALED);
	story_wait(LONG_WAIT);
	for (int i = 0; i < 10000; i++)
		TELL(cq_poll, CQ, 1, 0);
	report = diagnose_trace(story_open(), next_slowly, 1);
	assert_true(report->partial);
	assert_int_equal(report->findings->len, 0);
}

static void a_window_explains_old_objects_and_claims_no_leak(void **state)
{
	for (unsigned int host = 0; host < 2; host++) {
		story_as(host, 10 + host);
		TELL(state_begin, 1000);
		story_end(host, 10 + host);
		leave_mrs();
		story_connect(!host, QP_NUM);
		TELL(state_end);
	}
	story_complete(1, 0, IBV_WC_RDMA_WRITE, QP_NUM);
	SEND(8, .remote_addr = MR_START - 24, SIGNALED);
	fail_with(0, IBV_WC_REM_ACCESS_ERR);
	TELL(process_end);
	expect("error remote-access");
	assert_has(first()->summary, "starts 24 bytes before the MR that pid 10");
}

static void without_the_mr_class_no_key_is_called_unknown(void **state)
{
	story_as(0, 0);
	TELL(recording_start, TRACE_FORMAT, .classes = CLASS_ALL & ~CLASS_MR);
	story_end(0, 10);
	story_connect(0, QP_NUM);
	SEND(8, .rkey = 1, SIGNALED);
	fail_with(0, IBV_WC_REM_ACCESS_ERR);
	expect("error remote-access");
	assert_has(first()->summary, "was refused by the peer");
	assert_has(first()->advice, "the class mr");
}

static void a_cq_that_was_not_armed_again_loses_its_wakeup(void **state)
{
	connect_pair();
	TELL(cq_arm, CQ);
	TELL(cq_schedule, CQ);
	SEND(8, SIGNALED);
	TELL(cq_wait, CHANNEL);
	story_wait(LONG_WAIT);
	TELL(process_end);
	expect("error lost-wakeup");
	assert_has(first()->summary, "was not armed again");
}

static void a_wait_that_a_signal_ends_is_a_hang_too(void **state)
{
	connect_pair();
	SEND(8, SIGNALED);
	TELL(cq_arm, CQ);
	TELL(cq_wait, CHANNEL);
	story_wait(LONG_WAIT);
	TELL(call_return, CHANNEL, {CALL_ibv_get_cq_event, -EINTR, LONG_WAIT, 0x77});
	TELL(qp_destroy, QP);
	expect("error lost-wakeup");
	assert_has(first()->summary, "ibv_get_cq_event at 0x77");
}

static void a_clock_that_is_behind_makes_no_key_stale(void **state)
{
	connect_pair();
	story_as(1, 11);
	TELL(mr_dereg, MR);
	story_as(0, 10);
	SEND(8, .wr_id = 1);
	expect("");
}

static void a_refused_post_names_its_limit(void **state)
{
	connect_pair();
	SEND(8, SIGNALED);
	TELL(post_refused, QP, QUEUE_SEND, .refused = 1, .num_sge = 3, .rc = -ENOMEM);
	for (int i = 0; i < 65; i++)
		SEND(8, .wr_id = i);
	TELL(post_refused, QP, QUEUE_SEND, .refused = 1, .num_sge = 1, .rc = -ENOMEM);
	expect("error post-refused, error send-queue-full");
	assert_has(first()->summary, "it has 3 SGEs, and the queue was granted 1");
	assert_has(((struct finding *)report->findings->pdata[1])->advice,
		   "one request in every 64");
}

static void an_async_error_gives_way_to_its_cause(void **state)
{
	connect_pair();
	SEND(8, .rkey = 1, SIGNALED);
	story_as(1, 11);
	TELL(async_event, DEVICE, IBV_EVENT_QP_ACCESS_ERR, QP);
	TELL(async_event, DEVICE, IBV_EVENT_PORT_ERR, .port_num = 1);
	story_as(0, 10);
	fail_with(0, IBV_WC_REM_ACCESS_ERR);
	expect("error remote-access, warning async-error");
	assert_int_equal(first()->process->pid, 10);
}

static void enomem_below_the_limit_is_not_memlock(void **state)
{
	story_end(0, 10);
	TELL(memlock, .limit = 8192, .pinned = 4096);
	TELL(mr_alloc, .pd_id = PD, .length = 4096, .res = {CALL_ibv_reg_mr, -ENOMEM});
	TELL(memlock, .limit = 8192, .pinned = 4096);
	TELL(mr_alloc, .pd_id = PD, .addr = 1, .length = 4096, .res = {CALL_ibv_reg_mr, -ENOMEM});
	expect("error mr-refused, error memlock-limit");
}

static void only_the_same_deed_of_the_same_process_makes_up_for_a_failure(void **state)
{
	story_end(0, 10);
	TELL(mr_alloc, .pd_id = PD, .addr = MR_START,
	     .res = {CALL_ibv_reg_mr, -EINVAL, .caller = 1});
	TELL(mr_alloc, .pd_id = PD, .addr = 1, .res = {CALL_ibv_reg_mr, -EINVAL, .caller = 2});
	TELL(pd_alloc, .res = {CALL_ibv_alloc_pd, -ENOMEM});
	TELL(channel_create, .res = {CALL_ibv_create_comp_channel, -EMFILE});
	story_mr(NEXT_ID, 1, 0);
	TELL(channel_create, NEXT_ID + 1, DEVICE, .res.call = CALL_ibv_create_comp_channel);
	story_end(0, 11);
	expect("error mr-refused, warning mr-refused, note call-failed");
	assert_string_equal(first()->site, "0x2");
	assert_has(((struct finding *)report->findings->pdata[2])->summary, "ibv_alloc_pd");
}

static void a_program_s_text_stays_text(void **state)
{
	story_as(0, 10);
	TELL(process_start, TRACE_FORMAT, .rank = -1, .comm = "a\033[2J%s\n");
	story_end(0, 10);
	TELL(pd_dealloc, PD, {CALL_ibv_dealloc_pd, -EBUSY});
	expect("error object-busy");
	assert_string_equal(first()->who, "pid 10 (a\\x1b[2J%s\\x0a)");
}

/* Small numbers, so that ids, keys and enumerations often mean something. */
static void add_nonsense(GRand *random)
{
	enum event_id id = g_rand_int_range(random, 0, EVENT_COUNT);
	char data[EVENT_MAX_SIZE] = {}, *at = data;

	if (g_rand_boolean(random))
		id = g_rand_boolean(random) ? EV_completion : g_rand_int_range(random, 0, 3);
	for_each_field(field, event_descs[id].fields) {
		int64_t value = g_rand_int_range(random, 0, 14);

		if (!strcmp(field->name, "rc"))
			value = g_rand_int_range(random, 0, 4) ? 0
							       : -g_rand_int_range(random, 0, 24);
		else if (!strcmp(field->name, "qp_num") || !strcmp(field->name, "dest_qp_num"))
			value = QP_NUM;
		else if (!strcmp(field->name, "format"))
			value = TRACE_FORMAT;
		else if (field->size >= 4 && value > 10)
			value = g_rand_int(random);
		else if (!strcmp(field->name, "call"))
			value = g_rand_int_range(random, 0, CALL_COUNT + 1);
		if (field->format != FORMAT_TEXT)
			memcpy(at, &value, field->size);
		at += field->size;
	}
	story_add(id, data);
}

/* Both ends get a QP of another type in place of theirs, and an address handle. */
static void change_transport(enum ibv_qp_type type)
{
	for (unsigned int host = 0; host < 2; host++) {
		struct ev_ah_create ah = {NEXT_ID, PD, .ah.is_global = 1,
					  .res.call = CALL_ibv_create_ah};

		story_as(host, 10 + host);
		TELL(qp_create, QP, QP_NUM, type, PD, CQ, CQ, .res.call = CALL_ibv_create_qp);
		story_connect(!host, QP_NUM);
		g_snprintf(ah.ah.dgid, sizeof(ah.ah.dgid), "::ffff:192.0.2.%u", !host);
		story_add(EV_ah_create, &ah);
	}
}

static void add_message(GRand *random, enum ibv_qp_type type)
{
	SEND(8, .opcode = g_rand_int_range(random, 0, 4), .rkey = g_rand_int_range(random, 0, 2));
	if (type == IBV_QPT_UD)
		TELL(wr_ud_addr, QP, NEXT_ID, QP_NUM + g_rand_int_range(random, 0, 2));
}

static void nonsense_gives_whole_findings(void **state)
{
	const char *rounds = g_getenv("RDMATRACE_FUZZ_ROUNDS");
	unsigned int findings = 0;

	for (unsigned int seed = 0; seed < g_ascii_strtoull(rounds ?: "600", NULL, 10); seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		enum ibv_qp_type type = seed % 4 > 1 ? IBV_QPT_RC
					: seed % 2   ? IBV_QPT_UC
						     : IBV_QPT_UD;

		connect_pair();
		if (type != IBV_QPT_RC)
			change_transport(type);
		for (int i = 0; i < 300; i++) {
			unsigned int host = g_rand_int_range(random, 0, 2);

			story_as(host, 10 + host + (g_rand_int_range(random, 0, 9) == 0));
			story_wait(g_rand_int_range(random, 0, 200 * MILLISECOND));
			add_nonsense(random);
			if (type != IBV_QPT_RC && i % 8 == 0)
				add_message(random, type);
		}
		report = diagnose_trace(story_open(), trace_next, 0);
		for (unsigned int i = 0; i < report->findings->len; i++, findings++) {
			const struct finding *finding = report->findings->pdata[i];

			if (!finding->summary || !finding->advice || !finding->evidence->len)
				fail_msg("seed %u: %s is not whole: %s", seed, finding->kind,
					 finding->summary);
		}
		teardown(state);
	}
	assert_true(findings > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_culprit_is_found_among_unsignaled_twins),
		TEST(the_responder_s_earlier_flushes_fold_into_the_cause),
		TEST(a_bad_receive_is_the_receiver_s_fault),
		TEST(a_repeated_fault_is_one_finding_though_its_objects_are_long_gone),
		TEST(a_peer_that_exited_is_named),
		TEST(endless_retries_are_not_merely_stuck),
		TEST(a_timeout_amid_rnr_retries_is_not_the_network_s),
		TEST(a_flush_can_be_polled_before_another_thread_s_stop_is_stamped),
		TEST(a_stop_that_answers_a_flush_does_not_excuse_it),
		TEST(a_request_that_was_waited_for_is_stuck),
		TEST(a_request_that_nobody_waited_for_is_not),
		TEST(a_benchmark_that_stops_polling_has_no_stuck_request),
		TEST(a_loss_that_is_told_late_withdraws_stuck_and_leak),
		TEST(a_spent_budget_claims_nothing_of_the_rest),
		TEST(a_window_explains_old_objects_and_claims_no_leak),
		TEST(without_the_mr_class_no_key_is_called_unknown),
		TEST(a_cq_that_was_not_armed_again_loses_its_wakeup),
		TEST(a_wait_that_a_signal_ends_is_a_hang_too),
		TEST(a_clock_that_is_behind_makes_no_key_stale),
		TEST(a_refused_post_names_its_limit),
		TEST(an_async_error_gives_way_to_its_cause),
		TEST(enomem_below_the_limit_is_not_memlock),
		TEST(only_the_same_deed_of_the_same_process_makes_up_for_a_failure),
		TEST(a_program_s_text_stays_text),
		TEST(nonsense_gives_whole_findings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
