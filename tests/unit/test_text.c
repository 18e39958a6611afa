// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "rdmatrace/format.h"
#include "rdmatrace/stats/histogram.h"
#include "reader/text.h"

static void text_stays_text(void **state)
{
	const char *const cases[][2] = {
		{"plain <b> \"caf\xc3\xa9\"", "plain <b> \"caf\xc3\xa9\""},
		{"\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
		/* CSI, a direction override, a surrogate, an overlong form and a torn character. */
		{"\xc2\x9b", "\\xc2\\x9b"},
		{"\xe2\x80\xae", "\\xe2\\x80\\xae"}, /* NOLINT */
		{"\xed\xa0\x80", "\\xed\\xa0\\x80"},
		{"\xc0\xaf", "\\xc0\\xaf"},
		{"a\xe2\x82", "a\\xe2\\x82"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		g_autofree char *once = text_escape(cases[i][0]), *twice = text_escape(once);

		assert_string_equal(once, cases[i][1]);
		assert_string_equal(twice, once);
	}
}

static void numbers_read_well_at_their_edges(void **state)
{
	assert_string_equal(text_wr_id(UINT32_MAX).s, "4294967295");
	assert_string_equal(text_wr_id(UINT32_MAX + 1ULL).s, "0x100000000");
	assert_string_equal(text_enum(NAMES_wc_status, 12).s, "RETRY_EXC_ERR");
	assert_string_equal(text_enum(NAMES_wc_status, 200).s, "200");
	assert_string_equal(text_count(UINT64_MAX).s, "18,446,744,073,709,551,615");
	assert_string_equal(text_count(1005).s, "1,005");
	assert_string_equal(text_duration(999).s, "999 ns");
	assert_string_equal(text_duration(9996).s, "10.0 us");
	assert_string_equal(text_duration(999600).s, "1.00 ms");
	assert_string_equal(text_duration(125000000000).s, "2 min 5 s");
	assert_string_equal(text_size(1023).s, "1023 B");
	assert_string_equal(text_size(4096).s, "4 KiB");
	assert_string_equal(text_size(3 << 19).s, "1.50 MiB");
	assert_string_equal(text_size(UINT64_MAX).s, "16.0 EiB");
}

static void assert_event(enum event_id id, const void *data, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	format_event(text, id, data);
	assert_string_equal(text->str, expected);
}

#define ASSERT_EVENT(expected, name, ...) \
	assert_event(EV_##name, &(struct ev_##name){__VA_ARGS__}, expected)

static void events_read_as_the_kernel_prints_them(void **state)
{
	ASSERT_EVENT(" cq.id=4 requested 16, returned 2", cq_poll, 4, 16, 2);
	ASSERT_EVENT(" cq.id=4 requested 16, returned -5 empty_polls=7", cq_poll, 4, 16, -5, 7);
	ASSERT_EVENT(" cm.id=1 src=a:1 dst=b:2 tos=0 ESTABLISHED consumer returns 0 held=9",
		     cm_event_done, {1, "a:1", "b:2"}, 9, 0, 9);
	ASSERT_EVENT(" cm.id=1 src=a:1 dst=b:2 tos=0 ADDR_ERROR (1/-19) call=rdma_get_cm_event",
		     cm_event_handler, {1, "a:1", "b:2"}, 1, -19,
		     .res.call = CALL_rdma_get_cm_event);
	ASSERT_EVENT(" cm.id=1 src=a:1 dst=b:2 tos=0 REQ_RECEIVED (1)", cm_req_handler,
		     {1, "a:1", "b:2"}, 1);
	ASSERT_EVENT(" 0:1 mad agent : hi_tid 0x0000002a class 0x09 class_ver 0x01 agent_id=3",
		     ib_mad_send_done_agent, {3, 0, 1, 42, 9, 1});
	ASSERT_EVENT(" qp_id=2 wr_id=0 opcode=RDMA_WRITE send_flags=SIGNALED|0x80 num_sge=0",
		     post_send, .qp_id = 2, .send_flags = 0x82);
	/* An attribute in the mask is shown even when it is 0, and no other is. */
	ASSERT_EVENT(" qp_id=2 old_state=RTR qp_state=RTS attr_mask=STATE|RNR_RETRY rnr_retry=0 "
		     "call=ibv_modify_qp",
		     qp_modify, 2, 2, 3, 1 | 1 << 11, .res.call = CALL_ibv_modify_qp);
}

static void every_template_is_filled_in(void **state)
{
	static const char zeroes[EVENT_MAX_SIZE];

	for (int id = 0; id < EVENT_COUNT; id++) {
		g_autoptr(GString) text = g_string_new(NULL);

		format_event(text, id, zeroes);
		assert_true(text->len > 1);
		assert_null(strpbrk(text->str, "{}\n"));
	}
}

static void percentiles_are_within_one_percent(void **state)
{
	for (uint64_t scale = 1; scale < UINT64_MAX / 7000; scale *= 7) {
		struct histogram halves[2] = {}, all = {};

		for (uint64_t i = 1000; i; i--)
			histogram_add(&halves[i > 300], i * scale);
		histogram_merge(&all, &halves[1]);
		histogram_merge(&all, &halves[0]);
		assert_in_range(histogram_percentile(&all, 50), 495 * scale, 505 * scale);
		assert_in_range(histogram_percentile(&all, 99), 980 * scale, 1000 * scale);
		assert_int_equal(all.min, scale);
		assert_int_equal(all.max, 1000 * scale);

		histogram_add(&all, UINT64_MAX);
		histogram_remove(&all, UINT64_MAX);
		assert_in_range(all.max, 980 * scale, 1000 * scale);
		histogram_clear(&halves[0]);
		histogram_clear(&halves[1]);
		histogram_clear(&all);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_stays_text),
		cmocka_unit_test(numbers_read_well_at_their_edges),
		cmocka_unit_test(events_read_as_the_kernel_prints_them),
		cmocka_unit_test(every_template_is_filled_in),
		cmocka_unit_test(percentiles_are_within_one_percent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
