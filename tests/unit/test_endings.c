// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Crashes, dead peers and hangs, and the healthy endings that look like them. */
#include <rdma/rdma_cma.h>
#include <signal.h>

#include "tests/unit/verdict.h"

#define LONG_WAIT (3000 * MILLISECOND)
#define BUFFER ((struct event_sge){MR_START, 64, MR_KEY})
#define ABRUPT (-1)
#define UNTOLD (-2)

enum {
	CLIENT = 10,
	SERVER,
	OTHER_CQ = NEXT_ID,
	CM_ID,
};

static void check_words(const char *part, bool meant)
{
	g_autoptr(GString) words = g_string_new(first()->summary);

	for (unsigned int i = 0; i < first()->evidence->len; i++)
		g_string_append_printf(words, " %s", (char *)first()->evidence->pdata[i]);
	g_string_append_printf(words, " %s", first()->advice);
	if ((strstr(words->str, part) != NULL) != meant)
		fail_msg("\"%s\" %s \"%s\"", words->str, meant ? "lacks" : "has", part);
}

#define says(part) check_words(part, true)
#define omits(part) check_words(part, false)

/* The client is on host 0, and the server on host 1. */
static void as(uint32_t pid)
{
	story_as(pid - CLIENT, pid);
}

static void connect_pair(void)
{
	story_end(0, CLIENT);
	story_end(1, SERVER);
	story_connect(0, QP_NUM);
	as(CLIENT);
	story_connect(1, QP_NUM);
}

static void leave(int status)
{
	if (status != UNTOLD)
		TELL(process_exit, status == ABRUPT, MAX(status, 0));
	TELL(process_end);
}

static void command_ends(unsigned int host, int status, int signal)
{
	story_as(host, 0);
	TELL(recording_end, status, signal);
}

static void spin(uint32_t cq)
{
	story_wait(LONG_WAIT);
	TELL(cq_idle, cq, 100000);
}

static void receive(void)
{
	story_receive(EV_post_recv, QP, 5, BUFFER);
}

static void send_message(void)
{
	SEND(8, .opcode = IBV_WR_SEND, SIGNALED);
	story_complete(0, 0, IBV_WC_SEND, QP_NUM);
}

static void take_message(void)
{
	story_complete(5, 0, IBV_WC_RECV, QP_NUM);
	receive();
}

static void pass_message(uint32_t from, uint32_t to)
{
	as(from);
	send_message();
	as(to);
	take_message();
}

/* One request and its answer. Each end is left with a receive. */
static void converse(void)
{
	connect_pair();
	receive();
	as(SERVER);
	receive();
	pass_message(CLIENT, SERVER);
	pass_message(SERVER, CLIENT);
}

static void server_ends_with_a_request(int status)
{
	converse();
	pass_message(CLIENT, SERVER);
	leave(status);
	as(CLIENT);
}

static void a_crash_is_told_with_what_was_left(void **state)
{
	story_end(0, CLIENT);
	SEND(8, .wr_id = 7, SIGNALED);
	leave(ABRUPT);
	command_ends(0, 0, SIGSEGV);
	expect("warning command-failed");
	says("the command was killed by SIGSEGV; no RDMA fault was found");
	says("1 signaled send not polled (the oldest is RDMA_WRITE wr_id 7");
}

static void a_stop_or_a_status_is_only_a_note(void **state)
{
	static const struct {
		int status, signal;
		const char *words;
	} ends[] = {
		{0, SIGINT, "stopped by SIGINT"}, {0, SIGKILL, "killed by SIGKILL"},
		{124, 0, "as timeout(1) does"},	  {143, 0, "after SIGTERM"},
		{3, 0, "exited with 3; no RDMA"}, {255, 0, "exited with 255; no RDMA"},
		{0, 200, "killed by signal 200"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++, teardown(state)) {
		story_end(0, CLIENT);
		receive();
		spin(CQ);
		leave(ABRUPT);
		command_ends(0, ends[i].status, ends[i].signal);
		expect("note command-failed");
		says(ends[i].words);
		says("found it empty 100,000 times. CQ 4 was left with 1 receive posted");
	}
}

static void an_error_needs_no_word_on_the_command(void **state)
{
	connect_pair();
	SEND(8, .rkey = 1, SIGNALED);
	story_complete(0, IBV_WC_REM_ACCESS_ERR, 0, QP_NUM);
	leave(ABRUPT);
	command_ends(0, 0, SIGABRT);
	expect("error remote-access");
}

static void a_crash_before_any_call_is_told(void **state)
{
	command_ends(0, 0, SIGSEGV);
	expect("");
	assert_string_equal(report->command_failure, "the command was killed by SIGSEGV");
}

static void end_ranks(int command_status)
{
	for (uint32_t rank = 0; rank < 12; rank++) {
		story_as(0, 20 + rank);
		TELL(process_start, TRACE_FORMAT, .rank = rank);
	}
	story_as(0, 20);
	leave(0);
	for (uint32_t i = 0; i < 11; i++) {
		story_as(0, 21 + (i + 4) % 11);
		leave(ABRUPT);
	}
	command_ends(0, command_status, 0);
	expect("note command-failed");
}

static void of_a_launcher_s_ranks_the_first_is_named(void **state)
{
	end_ranks(1);
	says("rank 5 (pid 25) was the first to end badly");
	says("For the other 4");
	teardown(state);
	end_ranks(124);
	omits("the first");
}

static void unaligned_clocks_name_no_first(void **state)
{
	story_end(0, CLIENT);
	leave(1);
	story_end(1, SERVER);
	leave(ABRUPT);
	command_ends(0, 1, 0);
	expect("note command-failed");
	omits("the first");
}

static void a_peer_that_dies_with_a_request_hangs_the_client(void **state)
{
	server_ends_with_a_request(ABRUPT);
	spin(CQ);
	leave(ABRUPT);
	expect("error peer-died");
	says("had sent 2 messages and received 1");
	assert_string_equal(report->first_to_fail, "pid 11 (? on host1)");
}

static void an_older_trace_goes_by_the_command(void **state)
{
	for (int status = 0; status < 2; status++, teardown(state)) {
		server_ends_with_a_request(UNTOLD);
		spin(CQ);
		leave(UNTOLD);
		command_ends(0, status, 0);
		expect(status ? "error peer-died" : "note peer-died");
	}
}

static void a_peer_that_exits_with_0_has_not_died(void **state)
{
	server_ends_with_a_request(0);
	spin(CQ);
	leave(1);
	command_ends(0, 1, 0);
	expect("note command-failed");
	says("The peer's QP, of pid 11 (? on host1), was already gone");
}

static void a_server_may_outlive_a_client_that_ends_abruptly(void **state)
{
	converse();
	leave(ABRUPT);
	as(SERVER);
	spin(CQ);
	leave(ABRUPT);
	command_ends(1, 0, SIGTERM);
	expect("note peer-died, note command-failed");
}

static void a_stream_that_breaks_off_is_more_than_a_few_last_sends(void **state)
{
	for (int sends = 15; sends <= 16; sends++, teardown(state)) {
		converse();
		for (int i = 0; i < sends; i++) {
			as(CLIENT);
			SEND(8, .opcode = IBV_WR_SEND);
			as(SERVER);
			take_message();
		}
		as(CLIENT);
		leave(ABRUPT);
		as(SERVER);
		spin(CQ);
		leave(ABRUPT);
		expect(sends == 16 ? "warning peer-died" : "note peer-died");
	}
}

static void two_that_are_killed_together_blame_nobody(void **state)
{
	server_ends_with_a_request(ABRUPT);
	story_wait(50 * MILLISECOND);
	TELL(cq_idle, CQ, 100000);
	leave(ABRUPT);
	expect("");
}

static void a_peer_that_the_user_stopped_has_not_died(void **state)
{
	server_ends_with_a_request(ABRUPT);
	command_ends(1, 0, SIGINT);
	as(CLIENT);
	spin(CQ);
	leave(ABRUPT);
	command_ends(0, 0, SIGINT);
	expect("note command-failed");
}

static void a_loss_may_hide_the_answer(void **state)
{
	server_ends_with_a_request(ABRUPT);
	spin(CQ);
	leave(ABRUPT);
	story_as(0, 0);
	TELL(lost, 3);
	command_ends(0, 1, 0);
	expect("note command-failed");
	says("Its last events may be missing");
	omits("found it empty");
}

static void a_disconnect_can_come_before_the_death_is_seen(void **state)
{
	for (int status = 0; status < 2; status++, teardown(state)) {
		converse();
		TELL(cm_id_create, .cm_id = CM_ID, .res.call = CALL_rdma_create_id);
		TELL(cm_qp_create, .path.cm_id = CM_ID, .qp_id = QP);
		pass_message(CLIENT, SERVER);
		as(CLIENT);
		TELL(cm_event_handler, .path.cm_id = CM_ID, .event = RDMA_CM_EVENT_DISCONNECTED);
		TELL(qp_destroy, QP);
		leave(status);
		as(SERVER);
		leave(ABRUPT);
		expect(status ? "warning peer-died" : "note peer-died");
		says("got DISCONNECTED");
	}
}

static void server_dies_after_a_post(uint64_t delay)
{
	connect_pair();
	SEND(8, SIGNALED);
	story_wait(delay);
	as(SERVER);
	leave(ABRUPT);
	as(CLIENT);
	spin(CQ);
	leave(ABRUPT);
}

static void a_send_under_way_is_laid_to_the_peer_s_death(void **state)
{
	server_dies_after_a_post(20 * MILLISECOND);
	expect("error peer-unreachable");
	says("that process ended abruptly");
	assert_string_equal(report->first_to_fail, "pid 11 (? on host1)");
	teardown(state);
	server_dies_after_a_post(LONG_WAIT);
	expect("error stuck-request");
}

static void a_death_that_is_noticed_after_the_error_is_a_candidate(void **state)
{
	for (int status = ABRUPT; status <= 0; status++, teardown(state)) {
		connect_pair();
		SEND(8, SIGNALED);
		story_complete(0, IBV_WC_RETRY_EXC_ERR, 0, QP_NUM);
		story_wait(30 * MILLISECOND);
		as(SERVER);
		leave(status);
		expect("error peer-unreachable");
		says(status ? "may have come before it" : "was ready for it");
	}
}

static void post_and_hang(struct ev_qp_modify modify, enum ibv_wr_opcode ahead)
{
	connect_pair();
	modify.qp_id = QP;
	modify.qp_state = IBV_QPS_RTS;
	modify.attr_mask = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_MAX_QP_RD_ATOMIC;
	story_add(EV_qp_modify, &modify);
	SEND(8, .wr_id = 1, .opcode = ahead, .remote_addr = MR_START + 8);
	SEND(8, .wr_id = 2, SIGNALED);
	spin(CQ);
	leave(1);
}

static void a_stuck_request_blames_only_settings_that_it_has(void **state)
{
	post_and_hang((struct ev_qp_modify){.timeout = 14, .retry_cnt = 7}, IBV_WR_RDMA_WRITE);
	expect("error stuck-request");
	says("status 12 after 537 ms");
	omits("rnr_retry");
	omits("max_rd_atomic");
	teardown(state);
	post_and_hang((struct ev_qp_modify){.timeout = 0}, IBV_WR_RDMA_WRITE);
	expect("error stuck-request");
	says("set a timeout such as 14");
}

static void a_write_behind_a_read_that_cannot_start_names_the_read(void **state)
{
	story_end(0, CLIENT);
	story_connect(1, QP_NUM);
	TELL(qp_modify, QP, .qp_state = IBV_QPS_RTS, .attr_mask = IBV_QP_MAX_QP_RD_ATOMIC);
	SEND(8, .wr_id = 1, .opcode = IBV_WR_RDMA_READ);
	SEND(8, .wr_id = 2, SIGNALED);
	spin(CQ);
	leave(1);
	expect("error stuck-request");
	says("max_rd_atomic of 0");
	says("behind RDMA_READ wr_id 1");
}

static void an_unsignaled_send_is_blamed_if_the_process_fails(void **state)
{
	for (int status = 0; status < 2; status++, teardown(state)) {
		connect_pair();
		SEND(8, .wr_id = 7);
		spin(CQ);
		TELL(qp_destroy, QP);
		TELL(cq_free, CQ);
		leave(status);
		expect(status ? "warning futile-wait" : "");
	}
}

static void a_wait_is_seen_with_all_polls_and_on_a_channel(void **state)
{
	for (int blocked = 0; blocked < 2; blocked++, teardown(state)) {
		connect_pair();
		SEND(8, .wr_id = 7);
		if (blocked) {
			TELL(cq_arm, CQ);
			TELL(cq_wait, CHANNEL);
		}
		for (int i = 0; i < 3; i++) {
			story_wait(LONG_WAIT / 3);
			if (!blocked)
				TELL(cq_poll, CQ, 1, 0);
		}
		leave(ABRUPT);
		expect("warning futile-wait");
		says("wr_id 7");
	}
}

static void an_unsignaled_send_is_no_fault_in_a_program_that_waits_for_more(void **state)
{
	enum {
		HAS_RECEIVE,
		HAS_SIGNALED,
		ONLY_LOOKED,
		CASES
	};

	for (int which = 0; which < CASES; which++, teardown(state)) {
		connect_pair();
		if (which == HAS_RECEIVE)
			receive();
		if (which == HAS_SIGNALED) {
			SEND(8, SIGNALED);
			story_complete(0, 0, IBV_WC_RDMA_WRITE, QP_NUM);
		}
		SEND(8);
		story_wait(LONG_WAIT);
		TELL(cq_idle, CQ, which == ONLY_LOOKED ? 5 : 100000);
		leave(ABRUPT);
		expect("");
	}
}

static void a_wait_on_another_cq_names_the_right_one(void **state)
{
	connect_pair();
	TELL(cq_alloc, .cq_id = OTHER_CQ, .on.dev_id = DEVICE, .res.call = CALL_ibv_create_cq);
	SEND(8, SIGNALED);
	spin(OTHER_CQ);
	leave(1);
	expect("warning futile-wait");
	says("completes on CQ 4, not 7");
}

static void only_a_write_into_the_receive_s_buffer_was_meant_for_it(void **state)
{
	for (int offset = 0; offset <= 64; offset += 64, teardown(state)) {
		connect_pair();
		SEND(8, .remote_addr = MR_START + offset, SIGNALED);
		story_complete(0, 0, IBV_WC_RDMA_WRITE, QP_NUM);
		as(SERVER);
		receive();
		spin(CQ);
		leave(ABRUPT);
		expect(offset ? "" : "warning futile-wait");
	}
}

static void silence_on_a_cq_that_was_not_armed_again(void **state)
{
	for (int status = 0; status < 2; status++, teardown(state)) {
		converse();
		TELL(cq_arm, CQ);
		TELL(cq_schedule, CQ);
		as(SERVER);
		send_message();
		story_wait(LONG_WAIT);
		as(CLIENT);
		leave(status);
		expect(status ? "warning lost-wakeup" : "");
	}
}

static void a_pool_is_a_note_and_growth_a_leak(void **state)
{
	for (int grows = 0; grows < 2; grows++, teardown(state)) {
		connect_pair();
		for (unsigned int i = 0; i < 32; i++) {
			story_mr(NEXT_ID + i, 1 + i, 0x99);
			if (!grows && i < 31)
				continue;
			SEND(8, SIGNALED);
			story_complete(0, 0, IBV_WC_RDMA_WRITE, QP_NUM);
		}
		leave(0);
		expect(grows ? "warning leak" : "note leak");
	}
}

static void a_withdrawn_occurrence_leaves_no_words_behind(void **state)
{
	connect_pair();
	as(SERVER);
	TELL(async_event, DEVICE, IBV_EVENT_QP_FATAL, QP);
	for (uint32_t pid = 30; pid < 32; pid++) {
		story_end(2, pid);
		TELL(async_event, DEVICE, IBV_EVENT_QP_FATAL, QP);
	}
	as(CLIENT);
	SEND(8, .rkey = 1, SIGNALED);
	story_complete(0, IBV_WC_REM_ACCESS_ERR, 0, QP_NUM);
	expect("error async-error, error remote-access");
	assert_int_equal(first()->process->pid, 30);
	assert_int_equal(first()->count, 2);
	assert_int_equal(first()->processes, 2);
}

static void a_grandchild_keeps_its_grandparent_s_qp(void **state)
{
	for (int alive = 0; alive < 2; alive++, teardown(state)) {
		connect_pair();
		for (uint32_t pid = SERVER + 1; pid <= SERVER + 2; pid++) {
			story_as(1, pid);
			TELL(process_start, TRACE_FORMAT, pid - 1, pid - 1, .rank = -1);
		}
		for (uint32_t pid = SERVER; pid <= SERVER + 2 - alive; pid++) {
			story_as(1, pid);
			leave(0);
		}
		as(CLIENT);
		SEND(8, SIGNALED);
		story_complete(0, IBV_WC_RETRY_EXC_ERR, 0, QP_NUM);
		expect("error peer-unreachable");
		says(alive ? "was ready for it" : "was destroyed when");
	}
}

static bool is_unseen(const char *part)
{
	for (unsigned int i = 0; i < report->blind_spots->len; i++)
		if (strstr(report->blind_spots->pdata[i], part))
			return true;
	return false;
}

static void half_a_recording_and_an_unsaved_end_are_told(void **state)
{
	connect_pair();
	expect("");
	assert_true(is_unseen("lane folder"));
	teardown(state);

	story_as(0, 0);
	TELL(recording_start, TRACE_FORMAT, .classes = CLASS_ALL);
	connect_pair();
	story_as(0, 0);
	TELL(recording_note, NOTE_SNAPSHOT);
	story_wait(LONG_WAIT);
	command_ends(0, 0, 0);
	expect("");
	assert_false(is_unseen("lane folder"));
	assert_true(is_unseen("The last 3.00 s"));
	assert_true(report->end - report->start < MILLISECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_crash_is_told_with_what_was_left),
		TEST(a_stop_or_a_status_is_only_a_note),
		TEST(an_error_needs_no_word_on_the_command),
		TEST(a_crash_before_any_call_is_told),
		TEST(of_a_launcher_s_ranks_the_first_is_named),
		TEST(unaligned_clocks_name_no_first),
		TEST(a_peer_that_dies_with_a_request_hangs_the_client),
		TEST(an_older_trace_goes_by_the_command),
		TEST(a_peer_that_exits_with_0_has_not_died),
		TEST(a_server_may_outlive_a_client_that_ends_abruptly),
		TEST(a_stream_that_breaks_off_is_more_than_a_few_last_sends),
		TEST(two_that_are_killed_together_blame_nobody),
		TEST(a_peer_that_the_user_stopped_has_not_died),
		TEST(a_loss_may_hide_the_answer),
		TEST(a_disconnect_can_come_before_the_death_is_seen),
		TEST(a_send_under_way_is_laid_to_the_peer_s_death),
		TEST(a_death_that_is_noticed_after_the_error_is_a_candidate),
		TEST(a_stuck_request_blames_only_settings_that_it_has),
		TEST(a_write_behind_a_read_that_cannot_start_names_the_read),
		TEST(an_unsignaled_send_is_blamed_if_the_process_fails),
		TEST(a_wait_is_seen_with_all_polls_and_on_a_channel),
		TEST(an_unsignaled_send_is_no_fault_in_a_program_that_waits_for_more),
		TEST(a_wait_on_another_cq_names_the_right_one),
		TEST(only_a_write_into_the_receive_s_buffer_was_meant_for_it),
		TEST(silence_on_a_cq_that_was_not_armed_again),
		TEST(a_pool_is_a_note_and_growth_a_leak),
		TEST(a_withdrawn_occurrence_leaves_no_words_behind),
		TEST(a_grandchild_keeps_its_grandparent_s_qp),
		TEST(half_a_recording_and_an_unsaved_end_are_told),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
