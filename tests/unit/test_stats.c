// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The figures that depend on exact times, which no real run can fix. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "rdmatrace/page/charts.h"
#include "rdmatrace/stats/rows.h"

static struct host host = {.name = "host"};
static struct process process = {.host = &host, .pid = 1, .comm = "test", .cmdline = ""};
static struct model *model;
static struct stats *stats;
static struct series *series;

#define FEED(at, name, ...) \
	model_feed(model, &(struct event){.time = (at), \
					  .id = EV_##name, \
					  .thread = 1, \
					  .host = &host, \
					  .process = &process, \
					  .data = &(struct ev_##name){__VA_ARGS__}})

static void *first_row(enum row_kind kind)
{
	model_finish(model);
	return ((struct proc_stats *)stats->procs->pdata[0])->rows[kind]->pdata[0];
}

static void a_batch_is_timed_to_the_next_known_poll(void **state)
{
	const struct cq_row *row;

	FEED(10, cq_poll, .cq_id = 1, .requested = 2, .rc = 1);
	FEED(10, completion, .cq_id = 1);
	FEED(17, cq_poll, .cq_id = 1, .requested = 1, .rc = 1);
	FEED(17, completion, .cq_id = 1);
	/* The empty polls came at unknown times. */
	FEED(900, cq_poll, .cq_id = 1, .requested = 2, .rc = 1, .empty_polls = 5);
	FEED(900, completion, .cq_id = 1);
	FEED(920, cq_wait, .channel_id = 2);
	FEED(2000, cq_schedule, .cq_id = 1);
	FEED(2040, cq_process, .cq_id = 1, .latency_ns = 40);
	/* The extended API's completions come before their poll. */
	FEED(2040, completion, .cq_id = 1);
	FEED(2045, completion, .cq_id = 1);
	FEED(2051, cq_poll, .cq_id = 1, .requested = 3, .rc = 2);
	row = first_row(ROW_CQ);
	assert_int_equal(row->handling.count, 3);
	assert_int_equal(row->handling.sum, 7 + 20 + 11);
	assert_int_equal(row->wakeup.max, 40);
	assert_int_equal(row->full_polls, 1);
	assert_int_equal(row->empty_polls, 5);
}

static void a_site_has_its_own_peak_and_lifetimes(void **state)
{
	const struct call_result here = {CALL_ibv_reg_mr, .duration = 3, .caller = 0x10};
	const struct site_row *row;

	FEED(10, mr_alloc, .mr_id = 1, .length = 100, .res = here);
	FEED(20, mr_alloc, .mr_id = 2, .length = 30, .res = here);
	FEED(25, mr_alloc, .mr_id = 3, .length = 9000, .res = {CALL_ibv_reg_mr, .caller = 0x20});
	FEED(50, mr_dereg, .id = 1, .res.call = CALL_ibv_dereg_mr);
	FEED(55, mr_dereg, .id = 2, .res = {CALL_ibv_dereg_mr, .rc = -16});
	FEED(60, mr_alloc, .mr_id = 4, .length = 50, .res = here);
	FEED(70, mr_alloc, .length = 777, .res = {CALL_ibv_reg_mr, .rc = -12, .caller = 0x10});
	row = first_row(ROW_SITE);
	assert_int_equal(row->registered, 3);
	assert_int_equal(row->failed, 1);
	assert_int_equal(row->peak_pinned, 130);
	assert_int_equal(row->registering.total, 9);
	assert_int_equal(row->lifetime.total, 40);
	assert_int_equal(((struct proc_stats *)stats->procs->pdata[0])->totals.mr_deregistered, 1);
}

static void mads_are_timed_by_class(void **state)
{
	const struct mad_row *row;

	FEED(10, ib_umad_write,
	     .mad = {1, .mgmt_class = 9, .method = 1, .timeout_ms = 5, .tid = 7});
	FEED(20, ib_umad_write,
	     .mad = {1, .mgmt_class = 9, .method = 1, .timeout_ms = 5, .tid = 8});
	FEED(95, ib_umad_read_recv, .mad = {1, .mgmt_class = 9, .method = 0x81, .tid = 7});
	FEED(99, ib_umad_read_send, .mad = {1, .mgmt_class = 9, .status = 110, .tid = 8});
	row = first_row(ROW_MAD);
	assert_int_equal(row->row.key, 9);
	assert_int_equal(row->round_trips.count, 1);
	assert_int_equal(row->round_trips.max, 85);
	assert_int_equal(row->unanswered, 1);
}

static void a_series_keeps_sums_and_peaks_as_it_widens(void **state)
{
	int64_t received = 0;

	FEED(1000, mr_alloc, .mr_id = 1, .length = 100);
	FEED(2000, mr_alloc, .mr_id = 2, .length = 900);
	FEED(2001, mr_dereg, .id = 2);
	for (uint64_t i = 1; i <= 1000; i++)
		FEED(3000 * i * i * i, completion, .cq_id = 3, .opcode = 128, .byte_len = 7);
	assert_in_range(series->step, SERIES_STEPS / 2, SERIES_STEPS - 1);
	for (unsigned int step = 0; step <= series->step; step++) {
		received += series->values[BYTES_RECEIVED][step];
		assert_int_equal(series->values[PINNED][step], step ? 100 : 1000);
	}
	assert_int_equal(received, 7000);
}

static void empty_sends_have_a_bar_of_their_own(void **state)
{
	json_object *document = json_object_new_object();
	g_autoptr(GString) page = g_string_new(NULL);
	struct histogram sizes = {};
	const char *first, *second;

	histogram_add(&sizes, 0);
	histogram_add(&sizes, 1);
	json_put(document, "sizes", histogram_to_json(&sizes));
	json_put_object(document, "batch");
	chart_histograms(page, document);
	first = strstr(page->str, "<rect ");
	second = g_strrstr(page->str, "<rect ");
	assert_true(strtod(strstr(first, " x='") + 4, NULL) <
		    strtod(strstr(second, " x='") + 4, NULL));
	assert_non_null(strstr(second, ">0 B</text>"));
	histogram_clear(&sizes);
	json_object_put(document);
}

static int set_up(void **state)
{
	model = model_new();
	stats = stats_new(model);
	series = series_new(model);
	return 0;
}

static int tear_down(void **state)
{
	model_finish(model);
	model_free(model);
	stats_free(stats);
	series_free(series);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_batch_is_timed_to_the_next_known_poll),
		TEST(a_site_has_its_own_peak_and_lifetimes),
		TEST(mads_are_timed_by_class),
		TEST(a_series_keeps_sums_and_peaks_as_it_widens),
		TEST(empty_sends_have_a_bar_of_their_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
