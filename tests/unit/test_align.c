// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Stories on hosts whose clocks are wrong by known amounts. */
#include <rdma/rdma_cma.h>

#include "diagnose/diagnose.h"
#include "model/align.h"
#include "reader/clocks.h"
#include "tests/unit/story.h"
#include "tests/unit/written.h"

#define SECOND INT64_C(1000000000)
#define MICROSECOND INT64_C(1000)

static struct trace *trace;
static struct report *report;

static int teardown(void **state)
{
	g_clear_pointer(&report, report_free);
	return story_teardown(state);
}

static void as(unsigned int host)
{
	story_as(host, 10 + host);
}

static void begin(unsigned int host, int64_t skew)
{
	story_skew(host, skew);
	story_end(host, 10 + host);
}

static void connect_qps(unsigned int one, unsigned int other)
{
	as(one);
	story_connect(other, QP_NUM);
	as(other);
	story_connect(one, QP_NUM);
}

static void pass_message(unsigned int from, unsigned int to)
{
	as(to);
	story_receive(EV_post_recv, QP, 1, (struct event_sge){MR_START, 8, MR_KEY});
	as(from);
	SEND(8, .wr_id = 2, .opcode = IBV_WR_SEND, SIGNALED);
	as(to);
	story_complete(1, IBV_WC_SUCCESS, IBV_WC_RECV, QP_NUM);
	as(from);
	story_complete(2, IBV_WC_SUCCESS, IBV_WC_SEND, QP_NUM);
}

/* Set-up is slow, so that only the messages can give a tight bound. */
static void converse(int64_t skew)
{
	begin(0, 0);
	begin(1, skew);
	story_wait(50 * MILLISECOND);
	connect_qps(0, 1);
	story_wait(30 * MILLISECOND);
	pass_message(0, 1);
	pass_message(1, 0);
}

static struct cm_path path_of(unsigned int from, unsigned int to)
{
	struct cm_path path = {NEXT_ID + to};

	g_snprintf(path.srcaddr, sizeof(path.srcaddr), "192.0.2.%u:%u", from, to);
	g_snprintf(path.dstaddr, sizeof(path.dstaddr), "192.0.2.%u:%u", to, from);
	return path;
}

static void shake_hands(unsigned int client, unsigned int server)
{
	as(client);
	TELL(cm_id_create, NEXT_ID + server);
	TELL(cm_send_req, path_of(client, server));
	as(server);
	TELL(cm_id_create, NEXT_ID + client, .listen_id = 99);
	TELL(cm_event_handler, path_of(server, client), RDMA_CM_EVENT_CONNECT_REQUEST);
	TELL(cm_send_rep, path_of(server, client));
	as(client);
	TELL(cm_event_handler, path_of(client, server), RDMA_CM_EVENT_ESTABLISHED);
}

static void fail_on(unsigned int host)
{
	as(host);
	TELL(async_event, DEVICE, IBV_EVENT_DEVICE_FATAL);
}

static void read_story(void)
{
	trace = story_open();
	align_clocks(trace);
	report = diagnose_trace(trace, trace_next, 0);
}

static const struct host *host_at(unsigned int index)
{
	return trace_hosts(trace)->pdata[index];
}

static void assert_aligned(unsigned int index, int64_t skew, int64_t at_worst)
{
	assert_ptr_equal(host_at(index)->reference, host_at(0));
	assert_in_range(ABS(host_at(index)->correction + skew), 0, host_at(index)->uncertainty);
	assert_in_range(host_at(index)->uncertainty, 1, at_worst);
}

static bool was_told(const char *words)
{
	for (unsigned int i = 0; i < report->blind_spots->len; i++)
		if (strstr(report->blind_spots->pdata[i], words))
			return true;
	return false;
}

static void messages_align_qps_that_use_no_cm(void **state)
{
	converse(-5 * SECOND);
	read_story();
	assert_aligned(1, -5 * SECOND, 2 * MICROSECOND);
	assert_true(was_told("Times on host1 were moved by 5.00 s to fit the clock of host0"));
	assert_int_equal(report->completions, 4);
}

static void one_sided_traffic_is_aligned_by_its_set_up(void **state)
{
	begin(0, 0);
	begin(1, 3600 * SECOND);
	connect_qps(0, 1);
	read_story();
	assert_aligned(1, 3600 * SECOND, 10 * MICROSECOND);
}

static void clocks_that_contradict_nothing_are_left_alone(void **state)
{
	converse(MICROSECOND);
	read_story();
	assert_int_equal(host_at(1)->correction, 0);
	assert_aligned(1, MICROSECOND, 3 * MICROSECOND);
	assert_true(was_told("already fit"));
}

static void a_chain_of_handshakes_aligns_all_but_a_stranger(void **state)
{
	begin(0, 0);
	begin(1, -7 * SECOND);
	begin(2, 5 * SECOND);
	begin(3, SECOND);
	shake_hands(0, 2);
	shake_hands(1, 2);
	read_story();
	assert_aligned(2, 5 * SECOND, 2 * MICROSECOND);
	assert_aligned(1, -7 * SECOND, 4 * MICROSECOND);
	assert_true(host_at(1)->uncertainty > host_at(2)->uncertainty);
	assert_null(host_at(3)->reference);
	assert_int_equal(host_at(3)->correction, 0);
	assert_true(was_told("Times on host3 could not be aligned"));
}

/* Counted from after the loss, the next post would be paired with an earlier receive. */
static void posts_after_a_loss_are_not_counted(void **state)
{
	converse(5 * SECOND);
	as(0);
	TELL(lost, 1);
	as(1);
	story_complete(1, IBV_WC_SUCCESS, IBV_WC_RECV, QP_NUM);
	story_wait(SECOND);
	pass_message(0, 1);
	read_story();
	assert_aligned(1, 5 * SECOND, 2 * MICROSECOND);
}

static void the_first_to_fail_is_named_by_the_corrected_clock(void **state)
{
	converse(5 * SECOND);
	fail_on(1);
	story_wait(MILLISECOND);
	fail_on(0);
	read_story();
	assert_string_equal(report->first_to_fail, "pid 11 (? on host1)");
	assert_null(report->order_unknown);
}

static void after_an_hour_of_drift_a_millisecond_tells_nothing(void **state)
{
	converse(5 * SECOND);
	for (int i = 0; i < 3600; i++) {
		story_wait(SECOND);
		for (unsigned int host = 0; host < 2; host++) {
			as(host);
			TELL(cq_poll, CQ, 1, 0);
		}
	}
	fail_on(1);
	story_wait(MILLISECOND);
	fail_on(0);
	read_story();
	assert_null(report->first_to_fail);
	assert_non_null(strstr(report->order_unknown, "may differ by 360 ms"));
	assert_in_range(host_at(1)->final_uncertainty, 360 * MILLISECOND, 361 * MILLISECOND);
}

static void strangers_failures_have_no_order(void **state)
{
	begin(0, 0);
	begin(1, 0);
	fail_on(1);
	story_wait(SECOND);
	fail_on(0);
	read_story();
	assert_null(report->first_to_fail);
	assert_non_null(strstr(report->order_unknown, "are not aligned"));
}

/* One end starts late, so the clocks stay in doubt by far more than the fault takes. */
static void write_and_fail(uint32_t length, bool deregisters_first)
{
	begin(0, 0);
	story_wait(70 * MILLISECOND);
	begin(1, 5 * SECOND);
	connect_qps(0, 1);
	as(1);
	if (deregisters_first)
		TELL(mr_dereg, MR);
	as(0);
	SEND(length, SIGNALED);
	story_complete(0, IBV_WC_REM_ACCESS_ERR, 0, QP_NUM);
	as(1);
	if (!deregisters_first)
		TELL(mr_dereg, MR);
}

static const char *only_summary(void)
{
	assert_int_equal(report->counts[SEVERITY_ERROR], 1);
	return ((const struct finding *)report->findings->pdata[0])->summary;
}

static void an_mr_s_end_within_the_doubt_does_not_hide_an_overrun(void **state)
{
	write_and_fail(MR_LENGTH + 9, false);
	read_story();
	assert_true(host_at(1)->uncertainty > 30 * MILLISECOND);
	assert_non_null(strstr(only_summary(), "ends 9 bytes past"));
}

static void an_mr_s_end_within_the_doubt_is_given_no_order(void **state)
{
	write_and_fail(8, true);
	read_story();
	assert_non_null(strstr(only_summary(), "before or while"));
}

static void a_qp_outlives_the_requests_that_it_answers(void **state)
{
	write_and_fail(MR_LENGTH + 9, false);
	TELL(qp_destroy, QP);
	read_story();
	assert_aligned(1, 5 * SECOND, 10 * MICROSECOND);
}

/* A round trip of 2 us, and another a second later, by when host 1 has gained `gain`. */
static void solve_with_gain(int64_t gain)
{
	begin(0, 0);
	begin(1, 0);
	trace = story_open();
	for (int64_t n = 0; n < 2; n++) {
		uint64_t here = WRITTEN_OFFSET + n * SECOND, there = here + 5 * SECOND + n * gain;

		clocks_add(trace_clocks(trace), host_at(0), here - 1000, host_at(1), there);
		clocks_add(trace_clocks(trace), host_at(1), there, host_at(0), here + 1000);
	}
	clocks_solve(trace_clocks(trace));
	report = diagnose_trace(trace, trace_next, 0);
}

static void drift_within_the_traffic_is_borne(void **state)
{
	solve_with_gain(50 * MICROSECOND);
	assert_aligned(1, 5 * SECOND + 25 * MICROSECOND, 1000 * MICROSECOND);
}

static void a_contradiction_aligns_nothing(void **state)
{
	solve_with_gain(SECOND);
	assert_null(host_at(1)->reference);
	assert_int_equal(host_at(1)->correction, 0);
	assert_true(was_told("no offset puts all their requests before the replies"));
}

static void count_ahead(void *count, const struct event *event, bool is_restamped)
{
	*(unsigned int *)count += event != NULL;
}

static void looking_ahead_is_bounded_and_takes_nothing_away(void **state)
{
	const unsigned int events = 1000000;
	unsigned int ahead = 0, count = 0;
	const struct event *event;

	as(1);
	TELL(cq_idle, CQ);
	as(0);
	for (unsigned int i = 1; i <= events; i++)
		TELL(cq_idle, CQ, i);
	trace = story_open();
	trace_look_ahead(trace, count_ahead, &ahead);
	assert_in_range(ahead, events / 2, events - 1);
	while ((event = trace_next(trace)))
		assert_int_equal(EVENT_DATA(event, cq_idle)->empty_polls, count++);
	assert_int_equal(count, events + 1);
}

#define STORY(test) cmocka_unit_test_teardown(test, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(messages_align_qps_that_use_no_cm),
		STORY(one_sided_traffic_is_aligned_by_its_set_up),
		STORY(clocks_that_contradict_nothing_are_left_alone),
		STORY(a_chain_of_handshakes_aligns_all_but_a_stranger),
		STORY(posts_after_a_loss_are_not_counted),
		STORY(the_first_to_fail_is_named_by_the_corrected_clock),
		STORY(after_an_hour_of_drift_a_millisecond_tells_nothing),
		STORY(strangers_failures_have_no_order),
		STORY(an_mr_s_end_within_the_doubt_does_not_hide_an_overrun),
		STORY(an_mr_s_end_within_the_doubt_is_given_no_order),
		STORY(a_qp_outlives_the_requests_that_it_answers),
		STORY(drift_within_the_traffic_is_borne),
		STORY(a_contradiction_aligns_nothing),
		STORY(looking_ahead_is_bounded_and_takes_nothing_away),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
