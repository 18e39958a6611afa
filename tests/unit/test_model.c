// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "model/model.h"
#include "model/symbols.h"
#include "tests/unit/story.h"

#include <errno.h>
#include <link.h>

#define SGE(length) ((struct event_sge){MR_START, length, MR_KEY})
#define WRITE_DONE(wr_id) story_complete(wr_id, 0, IBV_WC_RDMA_WRITE, QP_NUM)

static struct model *model;
/* Each request's end, as its bytes and a letter; "?" marks an ambiguous join, "-" none. */
static GString *ends;
static unsigned int known_objects;

static void on_request_ended(void *context, const struct request *request, enum request_end how,
			     uint64_t time, const struct completion *completion)
{
	g_string_append_printf(ends, "%u%c%s ", (unsigned int)request->bytes, "crxd"[how],
			       how == REQUEST_COMPLETED && completion->ambiguous ? "?" : "");
}

static void on_completion(void *context, const struct completion *completion)
{
	if (!completion->request)
		g_string_append(ends, "- ");
}

static void on_created(void *context, struct object *object)
{
	known_objects++;
}

static void on_forgotten(void *context, struct object *object)
{
	known_objects--;
}

static const char *feed(void)
{
	static const struct observer observer = {.created = on_created,
						 .forgotten = on_forgotten,
						 .request_ended = on_request_ended,
						 .completion = on_completion};
	struct trace *trace = story_open();
	const struct event *event;

	ends = g_string_new(NULL);
	model = model_new();
	model_observe(model, &observer, NULL);
	while ((event = trace_next(trace)))
		model_feed(model, event);
	return ends->str;
}

static int teardown(void **state)
{
	model_free(model);
	g_string_free(ends, true);
	return story_teardown(state) || known_objects;
}

static struct proc *proc_at(unsigned int index)
{
	return model_procs(model)->pdata[index];
}

static struct qp *qp_of(unsigned int proc)
{
	return OBJECT_AS(qp, proc_object(proc_at(proc), QP));
}

static void unsignaled_sends_retire_with_the_next_completion(void **state)
{
	story_end(0, 1);
	SEND(1, .wr_id = 0);
	SEND(2, SIGNALED);
	SEND(3, .wr_id = 0);
	SEND(4, SIGNALED);
	SEND(5, .wr_id = 0);
	WRITE_DONE(0);
	WRITE_DONE(0);
	assert_string_equal(feed(), "1r 2c 3r 4c ");
	assert_int_equal(qp_of(0)->sq.depth, 1);
}

static void a_shared_cq_and_an_srq_keep_their_queues_apart(void **state)
{
	story_end(0, 1);
	TELL(srq_create, .srq_id = NEXT_ID, .pd_id = PD, .max_wr = 8, .res.call = 1);
	story_qp(NEXT_ID + 1, 18, NEXT_ID);
	SEND(1, .wr_id = 9, SIGNALED);
	story_receive(EV_post_recv, QP, 9, SGE(2));
	story_receive(EV_post_srq_recv, NEXT_ID, 8, SGE(3));
	story_receive(EV_post_srq_recv, NEXT_ID, 9, SGE(4));
	story_complete(9, 0, IBV_WC_RECV, 18);
	story_complete(9, 0, IBV_WC_RECV, QP_NUM);
	story_complete(8, 0, IBV_WC_RECV, 18);
	WRITE_DONE(9);
	assert_string_equal(feed(), "4c 2c 3c 1c ");
}

static void without_a_qp_number_the_oldest_fit_is_taken(void **state)
{
	story_end(0, 1);
	story_qp(NEXT_ID, 18, 0);
	story_send((struct ev_post_send){NEXT_ID, 7, SIGNALED}, 1);
	SEND(2, .wr_id = 8, SIGNALED);
	SEND(3, .wr_id = 7, SIGNALED);
	story_complete(8, 0, IBV_WC_RDMA_WRITE, EVENT_UNKNOWN);
	story_complete(7, 0, IBV_WC_RDMA_WRITE, EVENT_UNKNOWN);
	story_complete(7, 0, IBV_WC_RDMA_WRITE, EVENT_UNKNOWN);
	assert_string_equal(feed(), "2c 1c? 3c ");
}

static void a_cq_keeps_the_queues_of_the_qps_that_remain(void **state)
{
	story_end(0, 1);
	for (unsigned int i = 0; i < 4; i++)
		story_qp(NEXT_ID + i, 18 + i, 0);
	TELL(qp_destroy, NEXT_ID);
	TELL(qp_destroy, NEXT_ID + 3);
	TELL(qp_destroy, QP);
	for (unsigned int i = 1; i <= 2; i++) {
		story_send((struct ev_post_send){NEXT_ID + i, i, SIGNALED}, i);
		story_complete(i, 0, IBV_WC_RDMA_WRITE, EVENT_UNKNOWN);
	}
	assert_string_equal(feed(), "1c 2c ");
	assert_int_equal(qp_of(0)->sq.cq->queues->len, 4);
}

static void a_refusal_takes_back_only_its_own_thread(void **state)
{
	story_end(0, 1);
	SEND(1, SIGNALED);
	SEND(2, SIGNALED);
	story_thread(2);
	SEND(3, SIGNALED);
	story_thread(1);
	TELL(post_refused, QP, QUEUE_SEND, .accepted = 1, .refused = 1, .rc = -ENOMEM);
	WRITE_DONE(0);
	assert_string_equal(feed(), "2x 1c? ");
}

static void joins_start_afresh_after_a_loss(void **state)
{
	story_end(0, 1);
	SEND(1, SIGNALED);
	TELL(lost, 5);
	WRITE_DONE(0);
	SEND(2, SIGNALED);
	WRITE_DONE(0);
	assert_string_equal(feed(), "1d - 2c ");
	assert_false(queue_is_whole(&qp_of(0)->sq));
}

static void a_queue_that_never_completes_stays_bounded(void **state)
{
	story_end(0, 1);
	for (int i = 0; i < 20000; i++)
		SEND(1, SIGNALED);
	feed();
	assert_in_range(qp_of(0)->sq.depth, 64, 2000);
}

static void peers_are_found_by_address_where_numbers_repeat(void **state)
{
	for (unsigned int host = 0; host < 4; host++)
		story_end(host, 1);
	for (unsigned int host = 0; host < 4; host++) {
		story_as(host, 1);
		story_connect(3 - host, QP_NUM);
	}
	feed();
	for (unsigned int host = 0; host < 4; host++)
		assert_ptr_equal(qp_of(host)->peer, qp_of(3 - host));
}

static void a_child_uses_the_ids_from_before_its_fork(void **state)
{
	story_end(0, 1);
	story_as(0, 2);
	TELL(process_start, TRACE_FORMAT, .parent_pid = 1, .parent_proc = 1);
	story_as(0, 1);
	story_mr(NEXT_ID, 1, 0);
	feed();
	assert_ptr_equal(proc_object(proc_at(1), QP), qp_of(0));
	assert_null(proc_object(proc_at(1), NEXT_ID));
}

static void a_reused_key_is_found_by_time_and_old_objects_go(void **state)
{
	const unsigned int count = 3 * MODEL_REMEMBERED;
	const struct mr *first, *second;

	story_end(0, 1);
	for (unsigned int id = NEXT_ID; id < count; id++) {
		story_mr(id, 7, 0);
		TELL(mr_dereg, id);
	}
	feed();
	first = OBJECT_AS(mr, proc_object(proc_at(0), count - 9));
	second = qp_find_key(qp_of(0), KEY_LOCAL, 7, first->object.created, first->object.created);
	assert_ptr_equal(first, second);
	assert_int_equal(known_objects, MODEL_REMEMBERED + NEXT_ID - 1);
	assert_int_equal(proc_at(0)->pinned, MR_LENGTH);
	assert_int_equal(proc_at(0)->peak_pinned, 2 * MR_LENGTH);
}

static void an_id_given_again_outlives_its_forgotten_namesake(void **state)
{
	story_end(0, 1);
	story_mr(UINT32_MAX, 1, 0);
	story_mr(UINT32_MAX, 2, 0);
	for (unsigned int id = NEXT_ID; id < 2 * MODEL_REMEMBERED; id++) {
		story_mr(id, 7, 0);
		TELL(mr_dereg, id);
	}
	feed();
	assert_int_equal(OBJECT_AS(mr, proc_object(proc_at(0), UINT32_MAX))->key[KEY_LOCAL], 2);
	assert_null(proc_object(proc_at(0), NEXT_ID));
	assert_null(proc_object(proc_at(0), MODEL_REMEMBERED / 2));
	assert_int_equal(proc_object(proc_at(0), MR)->id, MR);
}

static uint32_t id_with_key(uint32_t key)
{
	uint64_t now = model_now(model);
	const struct mr *mr = qp_find_key(qp_of(0), KEY_REMOTE, key, now, now);

	return mr ? mr->object.id : 0;
}

static void keys_are_followed_before_and_after_the_first_question(void **state)
{
	struct ev_mr_alloc later = {.mr_id = NEXT_ID + 2, .pd_id = PD, .rkey = 7};
	struct ev_mr_rereg moved = {NEXT_ID + 2, .rkey = 9};
	struct event event;

	story_end(0, 1);
	story_mr(NEXT_ID, 7, 0);
	TELL(mr_dereg, NEXT_ID);
	story_mr(NEXT_ID + 1, 7, 0);
	TELL(mr_rereg, NEXT_ID + 1, .rkey = 8);
	TELL(cq_idle, CQ);
	feed();
	assert_int_equal(id_with_key(MR_KEY), MR);
	assert_int_equal(id_with_key(7), NEXT_ID + 1);
	assert_int_equal(id_with_key(8), NEXT_ID + 1);
	assert_int_equal(id_with_key(9), 0);

	event = (struct event){model_now(model) + 1, EV_mr_alloc,
			       .process = (struct process *)proc_at(0)->process, .data = &later};
	model_feed(model, &event);
	assert_int_equal(id_with_key(7), NEXT_ID + 2);
	event.id = EV_mr_rereg;
	event.data = &moved;
	model_feed(model, &event);
	assert_int_equal(id_with_key(9), NEXT_ID + 2);
}

static int first_module(struct dl_phdr_info *info, size_t size, void *bias)
{
	*(uint64_t *)bias = info->dlpi_addr;
	return 1;
}

static void a_file_with_another_build_id_gives_no_names(void **state)
{
	struct module module = {0, UINT64_MAX, .path = "/proc/self/exe", .build_id = "00"};
	struct symbols *symbols = symbols_new();
	const struct call_site *site;

	story_end(0, 1);
	feed();
	dl_iterate_phdr(first_module, &module.bias);
	g_array_append_val(proc_at(0)->modules, module);
	site = symbols_find(symbols, proc_at(0), (uintptr_t)feed + 1);
	assert_true(g_str_has_prefix(site->place, "exe+0x"));
	assert_null(site->function);
	symbols_free(symbols);
}

#define TEST(name) cmocka_unit_test_teardown(name, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(unsignaled_sends_retire_with_the_next_completion),
		TEST(a_shared_cq_and_an_srq_keep_their_queues_apart),
		TEST(without_a_qp_number_the_oldest_fit_is_taken),
		TEST(a_cq_keeps_the_queues_of_the_qps_that_remain),
		TEST(a_refusal_takes_back_only_its_own_thread),
		TEST(joins_start_afresh_after_a_loss),
		TEST(a_queue_that_never_completes_stays_bounded),
		TEST(peers_are_found_by_address_where_numbers_repeat),
		TEST(a_child_uses_the_ids_from_before_its_fork),
		TEST(a_reused_key_is_found_by_time_and_old_objects_go),
		TEST(an_id_given_again_outlives_its_forgotten_namesake),
		TEST(keys_are_followed_before_and_after_the_first_question),
		TEST(a_file_with_another_build_id_gives_no_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
