// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Causes that no status or errno gives away, and the lookalikes that must not be blamed. */
#include <errno.h>
#include <rdma/rdma_cma.h>

#include "tests/unit/verdict.h"

#define LONG_WAIT (2000 * MILLISECOND)
#define QKEY 0x1111
#define KIB 1024ULL

enum {
	SECOND_QP = NEXT_ID,
	AH,
	CM_ID,
	OTHER_ID,
	SECOND_QP_NUM = 18,
};

static void command_fails(void)
{
	story_as(0, 0);
	TELL(recording_end, .exit_status = 1);
}

static bool has_evidence(const char *part)
{
	for (unsigned int i = 0; i < first()->evidence->len; i++)
		if (strstr(first()->evidence->pdata[i], part))
			return true;
	return false;
}

/* An event of no more than its first id, if it has one, and a failed result. */
static bool is_told(enum event_id id, uint32_t subject, enum call_id call)
{
	struct call_result result = {call, -EPROTO, .caller = 1};
	char data[EVENT_MAX_SIZE] = {};
	bool told;

	story_end(0, 10);
	TELL(cm_id_create, CM_ID, .res.call = CALL_rdma_create_id);
	memcpy(data, &subject, sizeof(subject));
	memcpy((char *)event_result(id, data), &result, sizeof(result));
	story_add(id, data);
	command_fails();
	report = diagnose_trace(story_open(), trace_next, 0);
	told = report->counts[SEVERITY_ERROR] + report->counts[SEVERITY_WARNING] == 1;
	teardown(NULL);
	return told;
}

static void every_event_that_failed_is_told(void **state)
{
	static const char blank[EVENT_MAX_SIZE];
	static const uint32_t subjects[] = {0, DEVICE, PD, CQ, QP, MR, CM_ID};
	unsigned int results = 0;

	for (enum event_id id = 0; id < EVENT_COUNT; id++) {
		size_t offset;

		if (!event_result(id, blank)) {
			/* Each of these has its own test. */
			if (event_field(id, "rc", &offset))
				assert_true(id == EV_post_refused || id == EV_cq_poll ||
					    id == EV_cq_arm);
			continue;
		}
		results++;
		for (size_t i = 0; i < COUNT_OF(subjects); i++)
			if (!is_told(id, subjects[i], CALL_ibv_alloc_pd))
				fail_msg("a failed %s on id %u is not told", event_descs[id].name,
					 subjects[i]);
	}
	assert_true(results > 50);
}

static void every_call_that_failed_is_told_but_a_disconnect(void **state)
{
	for (enum call_id call = CALL_adopted + 1; call < CALL_COUNT; call++)
		if (is_told(EV_call_return, CM_ID, call) != (call != CALL_rdma_disconnect))
			fail_msg("%s", name_of(NAMES_call, call));
}

static void a_failed_poll_arm_or_join_is_told(void **state)
{
	story_end(0, 10);
	TELL(cq_poll, CQ, 1, -2);
	TELL(cq_arm, CQ, .rc = -EFAULT, .caller = 1);
	TELL(cm_event_handler, .path.cm_id = CM_ID, .event = RDMA_CM_EVENT_MULTICAST_ERROR,
	     .status = -ETIMEDOUT);
	TELL(call_return, 0, {CALL_umad_recv, -ETIMEDOUT});
	command_fails();
	expect("warning call-failed, warning call-failed, warning call-failed, note "
	       "command-failed");
	assert_has(first()->summary, "a poll of CQ 4 failed");
}

static void a_verb_that_fails_inside_a_cm_call_is_told_once(void **state)
{
	story_end(0, 10);
	TELL(cm_id_create, CM_ID, .res.call = CALL_rdma_create_id);
	TELL(qp_create, .pd_id = PD, .res = {CALL_ibv_create_qp_ex, -EINVAL, .caller = 1});
	story_wait(MILLISECOND);
	TELL(cm_qp_create, .path.cm_id = CM_ID, .res = {CALL_rdma_create_qp, -EINVAL, .caller = 1});
	expect("error qp-create-refused");
}

static void start_connecting(uint8_t transport)
{
	story_as(0, 10);
	TELL(device_open, DEVICE, .transport = transport, .max_qp_rd_atom = 16,
	     .max_qp_init_rd_atom = 16, .res.call = CALL_ibv_open_device);
	TELL(cm_id_create, CM_ID, .ps = RDMA_PS_TCP, .res.call = CALL_rdma_create_id);
	TELL(cm_id_attach, .path.cm_id = CM_ID, .dev_id = DEVICE);
}

static void connect_fails(struct cm_param param)
{
	TELL(cm_send_req, .path.cm_id = CM_ID, .param = param);
	TELL(call_return, CM_ID, {CALL_rdma_connect, -EINVAL});
	command_fails();
}

static void get_route(void)
{
	TELL(cm_event_handler, .path.cm_id = CM_ID, .event = RDMA_CM_EVENT_ROUTE_RESOLVED);
	TELL(cm_event_done, .path.cm_id = CM_ID, .event = RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static void the_depth_that_means_the_most_is_not_too_much(void **state)
{
	start_connecting(IBV_TRANSPORT_IB);
	get_route();
	connect_fails((struct cm_param){56, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH});
	expect("warning call-failed, note command-failed");
}

static void iwarp_carries_more_private_data(void **state)
{
	start_connecting(IBV_TRANSPORT_IWARP);
	get_route();
	connect_fails((struct cm_param){.private_data_len = 200});
	expect("warning call-failed, note command-failed");
}

static void a_route_that_was_asked_for_may_have_come(void **state)
{
	start_connecting(IBV_TRANSPORT_IB);
	TELL(cm_resolve_route, .path.cm_id = CM_ID);
	connect_fails((struct cm_param){});
	expect("error cm-call-refused");
	assert_true(first()->likely);
}

static void a_route_may_be_among_lost_events(void **state)
{
	start_connecting(IBV_TRANSPORT_IB);
	TELL(lost, 1);
	connect_fails((struct cm_param){});
	expect("warning call-failed, note command-failed");
}

static void be_refused_by_tcp(void)
{
	start_connecting(IBV_TRANSPORT_IWARP);
	TELL(cm_send_req, .path = {CM_ID, .dstaddr = "192.0.2.1:7174"});
	TELL(call_return, CM_ID, {CALL_rdma_connect, -ECONNREFUSED});
}

static void a_connect_that_tcp_refuses_found_no_listener(void **state)
{
	be_refused_by_tcp();
	expect("error cm-rejected");
	assert_has(first()->summary, "no listener at 192.0.2.1:7174");
}

static void and_is_a_note_if_a_retry_works(void **state)
{
	be_refused_by_tcp();
	TELL(cm_event_handler, .path.cm_id = CM_ID, .event = RDMA_CM_EVENT_ESTABLISHED);
	expect("note cm-rejected");
}

static void no_list_of_interfaces_is_not_an_empty_one(void **state)
{
	start_connecting(IBV_TRANSPORT_IB);
	TELL(call_return, CM_ID, {CALL_rdma_resolve_route, -ENODEV});
	expect("error cm-unresolved");
	assert_false(has_evidence("Interfaces"));
}

/* With 64 KiB left, 8 KiB across a boundary of 64 KiB. */
static void register_across_pages(uint64_t mapping_start)
{
	story_end(0, 10);
	TELL(memlock, .limit = 128 * KIB, .pinned = 64 * KIB);
	TELL(mapping, mapping_start, 1024 * KIB, "rw-p");
	TELL(mr_alloc, .pd_id = PD, .addr = 252 * KIB, .length = 8 * KIB,
	     .res = {CALL_ibv_reg_mr, -ENOMEM});
}

static void large_pages_reach_the_memlock_limit_sooner(void **state)
{
	register_across_pages(64 * KIB);
	expect("error memlock-limit");
	assert_true(first()->likely);
	assert_has(first()->summary, "takes 131,072 bytes");
}

static void small_pages_do_not(void **state)
{
	register_across_pages(68 * KIB);
	expect("error mr-refused");
	assert_has(first()->summary, "the memlock limit is not the cause");
}

static void write_fails_at(uint64_t address)
{
	story_end(0, 10);
	story_connect(0, QP_NUM);
	SEND(8, .remote_addr = address, SIGNALED);
	story_complete(0, IBV_WC_REM_ACCESS_ERR, 0, QP_NUM);
	expect("error remote-access");
}

static void a_write_just_behind_its_mr_is_an_overrun(void **state)
{
	write_fails_at(MR_START + 2 * MR_LENGTH);
	assert_has(first()->summary, "ends 4,104 bytes past");
}

static void an_address_with_its_bytes_reversed_is_not(void **state)
{
	write_fails_at(GUINT64_SWAP_LE_BE((uint64_t)MR_START + 8));
	assert_has(first()->summary, "nowhere near");
	assert_has(first()->advice, "byte order");
}

static void an_inline_read_is_not_blamed_for_a_flush(void **state)
{
	story_end(0, 10);
	story_connect(1, QP_NUM);
	SEND(8, .opcode = IBV_WR_RDMA_READ, .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE);
	story_complete(0, IBV_WC_WR_FLUSH_ERR, 0, QP_NUM);
	expect("warning completion-error");
}

static void no_answer_from(uint32_t qp_num)
{
	story_end(0, 10);
	story_connect(1, qp_num);
	SEND(8, SIGNALED);
	story_complete(0, IBV_WC_RETRY_EXC_ERR, 0, QP_NUM);
	expect("error peer-unreachable");
}

static void a_qp_number_above_24_bits_needs_no_peer_to_be_wrong(void **state)
{
	no_answer_from(GUINT32_SWAP_LE_BE(47));
	assert_has(first()->summary, "is 47 with the bytes reversed");
}

static void one_that_fits_either_way_is_not_called_reversed(void **state)
{
	no_answer_from(0x100);
	assert_has(first()->advice, "Record the peer too");
}

static void create_qp(enum ibv_qp_type type)
{
	TELL(qp_create, .qp_id = SECOND_QP, .qp_num = SECOND_QP_NUM, .qp_type = type, .pd_id = PD,
	     .send_cq_id = CQ, .recv_cq_id = CQ, .max_send_wr = 64, .max_recv_wr = 64,
	     .max_send_sge = 1, .res.call = CALL_ibv_create_qp);
}

/* Host 0 sends to host 1, and is the current one. */
static void open_ud_pair(void)
{
	for (int host = 1; host >= 0; host--) {
		story_end(host, 10 + host);
		TELL(port, DEVICE, 1, .active_mtu = IBV_MTU_1024);
		create_qp(IBV_QPT_UD);
		TELL(qp_modify, SECOND_QP, .qp_state = IBV_QPS_RTS, .port_num = 1, .qkey = QKEY,
		     .attr_mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_QKEY);
	}
	TELL(ah_create, AH, PD, {.is_global = 1, .dgid = "::ffff:192.0.2.1"},
	     .res.call = CALL_ibv_create_ah);
}

static void post_datagram(uint32_t length, uint32_t qp_num, uint32_t qkey)
{
	story_as(0, 10);
	story_send((struct ev_post_send){SECOND_QP, .opcode = IBV_WR_SEND, SIGNALED}, length);
	TELL(wr_ud_addr, SECOND_QP, AH, qp_num, qkey);
}

static void send_datagram(uint32_t length, uint32_t qp_num, uint32_t qkey)
{
	post_datagram(length, qp_num, qkey);
	story_complete(0, IBV_WC_SUCCESS, IBV_WC_SEND, SECOND_QP_NUM);
}

static void give_receive(void)
{
	story_as(1, 11);
	story_receive(EV_post_recv, SECOND_QP, 5, (struct event_sge){MR_START, MR_LENGTH, MR_KEY});
}

static void receiver_gives_up(void)
{
	story_as(1, 11);
	story_wait(LONG_WAIT);
	TELL(cq_idle, CQ, 1000);
	TELL(process_end);
	command_fails();
}

static void drops_from_one_line_are_counted(void **state)
{
	open_ud_pair();
	for (int i = 0; i < 3; i++)
		send_datagram(8, SECOND_QP_NUM, QKEY + 1);
	receiver_gives_up();
	expect("error silent-drop");
	assert_int_equal(first()->count, 3);
	assert_int_equal(first()->process->pid, 10);
}

static void a_qkey_with_its_high_bit_set_stands_for_the_sender_s(void **state)
{
	open_ud_pair();
	give_receive();
	send_datagram(8, SECOND_QP_NUM, 1U << 31);
	receiver_gives_up();
	expect("note command-failed");
}

static void a_qkey_may_have_changed_among_lost_events(void **state)
{
	open_ud_pair();
	send_datagram(8, SECOND_QP_NUM, QKEY + 1);
	story_as(1, 11);
	TELL(lost, 1);
	receiver_gives_up();
	expect("note command-failed");
}

static void a_datagram_that_was_refused_was_not_dropped(void **state)
{
	open_ud_pair();
	post_datagram(1025, SECOND_QP_NUM, QKEY);
	TELL(post_refused, SECOND_QP, QUEUE_SEND, .refused = 1, .num_sge = 1, .rc = -EINVAL);
	expect("error post-refused");
	assert_has(first()->summary, "one MTU, here 1,024 bytes");
}

static void nor_was_one_that_failed(void **state)
{
	open_ud_pair();
	post_datagram(1025, SECOND_QP_NUM, QKEY);
	story_complete(0, IBV_WC_LOC_LEN_ERR, 0, SECOND_QP_NUM);
	expect("error invalid-request");
	assert_has(first()->summary, "one MTU, here 1,024 bytes");
}

static void a_receive_may_be_posted_while_the_datagram_travels(void **state)
{
	open_ud_pair();
	send_datagram(8, SECOND_QP_NUM, QKEY);
	give_receive();
	story_complete(5, IBV_WC_SUCCESS, IBV_WC_RECV, SECOND_QP_NUM);
	receiver_gives_up();
	expect("note command-failed");
}

static void a_datagram_may_seem_to_arrive_before_it_is_sent(void **state)
{
	open_ud_pair();
	give_receive();
	story_complete(5, IBV_WC_SUCCESS, IBV_WC_RECV, SECOND_QP_NUM);
	send_datagram(8, SECOND_QP_NUM, QKEY);
	receiver_gives_up();
	expect("note command-failed");
}

static void a_first_receive_that_came_too_late_is_only_likely(void **state)
{
	open_ud_pair();
	send_datagram(8, SECOND_QP_NUM, QKEY);
	give_receive();
	receiver_gives_up();
	expect("warning silent-drop, note command-failed");
	assert_true(first()->likely);
}

static void a_datagram_that_nobody_waited_for_is_no_loss(void **state)
{
	open_ud_pair();
	send_datagram(8, SECOND_QP_NUM, QKEY);
	story_wait(LONG_WAIT);
	command_fails();
	expect("note command-failed");
}

static void nor_is_one_to_a_qp_that_has_gone(void **state)
{
	open_ud_pair();
	story_as(1, 11);
	TELL(qp_destroy, SECOND_QP);
	send_datagram(8, SECOND_QP_NUM, QKEY + 1);
	command_fails();
	expect("note command-failed");
}

static void a_group_is_no_missing_qp(void **state)
{
	open_ud_pair();
	give_receive();
	send_datagram(8, 0xffffff, QKEY);
	receiver_gives_up();
	expect("note command-failed");
}

static void nor_is_an_untraced_one_that_answers(void **state)
{
	open_ud_pair();
	give_receive();
	send_datagram(8, 99, QKEY);
	story_complete(5, IBV_WC_SUCCESS, IBV_WC_RECV, SECOND_QP_NUM);
	receiver_gives_up();
	expect("note command-failed");
}

static void a_remote_qpn_with_its_bytes_reversed_is_named(void **state)
{
	open_ud_pair();
	give_receive();
	send_datagram(8, GUINT32_SWAP_LE_BE(SECOND_QP_NUM), QKEY);
	receiver_gives_up();
	expect("warning silent-drop, note command-failed");
	assert_has(first()->advice, "here 18: the request has its bytes reversed");
}

/* The key is deregistered first, and forgotten long before the trace ends. */
static void a_uc_write_is_judged_while_its_mr_is_remembered(void **state)
{
	story_end(0, 10);
	create_qp(IBV_QPT_UC);
	TELL(qp_modify, SECOND_QP, .qp_state = IBV_QPS_RTS, .dest_qp_num = SECOND_QP_NUM,
	     .attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_DEST_QPN,
	     .ah = {.is_global = 1, .dgid = "::ffff:192.0.2.0"});
	story_mr(OTHER_ID, 1, 0);
	TELL(mr_dereg, OTHER_ID);
	story_send((struct ev_post_send){SECOND_QP, .rkey = 1, SIGNALED}, 8);
	story_complete(0, IBV_WC_SUCCESS, IBV_WC_RDMA_WRITE, SECOND_QP_NUM);
	TELL(mr_dereg, MR);
	for (uint32_t id = OTHER_ID + 1; id < 2 * MODEL_REMEMBERED; id++) {
		TELL(mr_alloc, id, PD, .lkey = id << 12, .rkey = id << 12, .res.caller = id);
		TELL(mr_dereg, id);
	}
	command_fails();
	expect("error silent-drop");
	assert_has(first()->summary, "deregistered");
	assert_true(has_evidence("The address does lie in MR 6"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_event_that_failed_is_told),
		TEST(every_call_that_failed_is_told_but_a_disconnect),
		TEST(a_failed_poll_arm_or_join_is_told),
		TEST(a_verb_that_fails_inside_a_cm_call_is_told_once),
		TEST(the_depth_that_means_the_most_is_not_too_much),
		TEST(iwarp_carries_more_private_data),
		TEST(a_route_that_was_asked_for_may_have_come),
		TEST(a_route_may_be_among_lost_events),
		TEST(a_connect_that_tcp_refuses_found_no_listener),
		TEST(and_is_a_note_if_a_retry_works),
		TEST(no_list_of_interfaces_is_not_an_empty_one),
		TEST(large_pages_reach_the_memlock_limit_sooner),
		TEST(small_pages_do_not),
		TEST(a_write_just_behind_its_mr_is_an_overrun),
		TEST(an_address_with_its_bytes_reversed_is_not),
		TEST(an_inline_read_is_not_blamed_for_a_flush),
		TEST(a_qp_number_above_24_bits_needs_no_peer_to_be_wrong),
		TEST(one_that_fits_either_way_is_not_called_reversed),
		TEST(drops_from_one_line_are_counted),
		TEST(a_qkey_with_its_high_bit_set_stands_for_the_sender_s),
		TEST(a_qkey_may_have_changed_among_lost_events),
		TEST(a_datagram_that_was_refused_was_not_dropped),
		TEST(nor_was_one_that_failed),
		TEST(a_receive_may_be_posted_while_the_datagram_travels),
		TEST(a_datagram_may_seem_to_arrive_before_it_is_sent),
		TEST(a_first_receive_that_came_too_late_is_only_likely),
		TEST(a_datagram_that_nobody_waited_for_is_no_loss),
		TEST(nor_is_one_to_a_qp_that_has_gone),
		TEST(a_group_is_no_missing_qp),
		TEST(nor_is_an_untraced_one_that_answers),
		TEST(a_remote_qpn_with_its_bytes_reversed_is_named),
		TEST(a_uc_write_is_judged_while_its_mr_is_remembered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
