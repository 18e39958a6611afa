// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What Soft-RoCE cannot show of the kernel side: SMPs, later kernels, clashes and exact times. */
#include <rdma/rdma_cma.h>
#include <stdlib.h>

#include "model/kernel.h"
#include "model/model.h"
#include "recorder/kernel_format.h"
#include "tests/unit/story.h"

#define PREAMBLE "env {\n\t" KERNEL_RELEASE_KEY " = \"test\";\n};\n\n"
#define COMMON_FIELDS \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" \
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"

struct record {
	uint64_t common, mkey, agent;
	uint32_t lid;
	int32_t state;
	uint8_t initial_path[3], data[5];
};

/* The text of a record, by way of the metadata. None of its secret bytes may have been kept. */
static void assert_prints(const char *print_format, const char *expected)
{
	static const uint64_t secret = 0xa5a5a5a5a5a5a5a5;
	struct record record = {0, secret, secret, 0x3412, -2, {1, 2, 0xff}, "\xa5\xa5\xa5\xa5"};
	g_autofree char *file =
		g_strconcat("name: smp\nID: 7\nformat:\n" COMMON_FIELDS
			    "\tfield:u64 mkey;\toffset:8;\tsize:8;\tsigned:0;\n"
			    "\tfield:void * agent;\toffset:16;\tsize:8;\tsigned:0;\n"
			    "\tfield:u32 lid;\toffset:24;\tsize:4;\tsigned:0;\n"
			    "\tfield:int state;\toffset:28;\tsize:4;\tsigned:1;\n"
			    "\tfield:u8 initial_path[3];\toffset:32;\tsize:3;\tsigned:0;\n"
			    "\tfield:u8 data[5];\toffset:35;\tsize:5;\tsigned:0;\n\nprint fmt: ",
			    print_format, "\n", NULL);
	g_autoptr(GString) metadata = g_string_new(PREAMBLE), text = g_string_new(NULL);
	struct kernel_format *format = kernel_format_new(file);
	struct kernel_types *types;
	char fields[64];

	assert_non_null(format);
	kernel_format_declare(format, 9, metadata);
	kernel_format_convert(format, (const char *)&record, sizeof(record), fields);
	assert_null(memchr(fields, 0xa5, format->size));
	types = kernel_types_parse(metadata->str);
	assert_non_null(types->by_id[9]);
	assert_int_equal(types->by_id[9]->size, format->size);
	kernel_append_text(text, &(struct kernel_event){types->by_id[9], .fields = fields});
	assert_string_equal(text->str, expected);
	kernel_types_free(types);
	kernel_format_free(format);
}

static void keys_and_pointers_are_not_kept(void **state)
{
	assert_prints("\"mkey 0x%016llx agent %p path %*ph.\", "
		      "(__u64)__builtin_bswap64((__u64)(( __u64)(__be64)(REC->mkey))), REC->agent, "
		      "3, REC->initial_path",
		      "mkey 0x(hidden) agent (hidden) path 01 02 ff.");
}

static void numbers_print_as_in_c(void **state)
{
	assert_prints("\"%d %u %x 100%%\", REC->state, REC->state, REC->lid",
		      "-2 4294967294 3412 100%");
	assert_prints("\"%06x\", (__u16)__builtin_bswap16((__u16)(REC->lid))", "001234");
	assert_prints("\"%04x\", (__builtin_constant_p((__u16)(REC->lid)) ? ((__u16)((REC->lid) << "
		      "8)) : __fswab16((REC->lid)))",
		      "1234");
	assert_prints("\"%s\", __print_symbolic(REC->lid, { 1, \"ONE\" }, { 0x3412, \"IT\" })",
		      "IT");
	assert_prints("\"%s\", __print_symbolic(REC->lid, { 1, \"ONE\" })", "0x3412");
}

static void a_format_beyond_us_gives_its_numbers(void **state)
{
	assert_prints("\"%d\", REC->lid * 2", "lid=13330 state=-2");
	assert_prints("\"%*ph\", 5, REC->data", "lid=13330 state=-2");
	assert_prints("\"%d %d\", REC->lid", "lid=13330 state=-2");
	assert_null(kernel_format_new("name: cut\nID: 7\n"));
}

static struct host host;
static struct process processes[] = {{0, &host, 100, 1}, {1, &host, 200, 2}};
static struct {
	struct model *model;
	GPtrArray *twins;
	uint64_t time, latency, waited;
} told;

static void on_kernel(void *context, const struct event *event, struct twin *twin)
{
	g_ptr_array_add(told.twins, twin ? g_rc_box_acquire(twin) : g_rc_box_new0(struct twin));
}

static void on_interrupt_polled(void *context, struct cq *cq, uint64_t ns)
{
	told.latency += ns;
}

static void on_cm_waited(void *context, struct cm_id *id, uint8_t event, uint64_t ns)
{
	told.waited += ns;
}

static int begin(void **state)
{
	memset(&told, 0, sizeof(told));
	told.model = model_new();
	told.twins = g_ptr_array_new_with_free_func(twin_release);
	model_observe(told.model,
		      &(struct observer){.kernel = on_kernel,
					 .interrupt_polled = on_interrupt_polled,
					 .cm_waited = on_cm_waited},
		      NULL);
	return 0;
}

static int end(void **state)
{
	g_ptr_array_unref(told.twins);
	model_free(told.model);
	return 0;
}

/* Each event takes a microsecond. A process has one thread, and 0 is no process. */
static void feed(uint32_t pid, enum event_id id, const void *data)
{
	struct process *process = pid && id != EV_kernel ? &processes[pid / 100 - 1] : NULL;

	told.time += 1000;
	model_feed(told.model, &(struct event){told.time, id, pid, &host, process, .data = data});
}

#define USER(pid, name, ...) feed(pid, EV_##name, &(struct ev_##name){__VA_ARGS__})

/* Feeds "NAME FIELD=VALUE...", and returns its subject. */
static const struct twin *kernel(uint32_t thread, const char *line)
{
	g_autoptr(GString) metadata = g_string_new(PREAMBLE "env {\n\ttext_0 = \"\";\n};\n\n");
	g_autoptr(GByteArray) fields = g_byte_array_new();
	g_auto(GStrv) words = g_strsplit_set(line, " =", -1);
	struct kernel_types *types;

	g_string_append_printf(metadata,
			       "event {\n\tname = \"kernel:%s\";\n\tid = 0;\n\t\n\t\n\t\n\t\n\t\n"
			       "\t\ttext _comm[16];\n",
			       *words);
	for (char **word = words + 1; *word; word += 2) {
		char text[64] = {}, *rest;
		int64_t number = strtoll(word[1], &rest, 0);

		g_strlcpy(text, word[1], sizeof(text));
		g_string_append_printf(metadata, *rest ? "\t\ttext _%s[64];\n" : "\t\ts64 _%s;\n",
				       word[0]);
		g_byte_array_append(fields, *rest ? (void *)text : &number, *rest ? 64 : 8);
	}
	types = kernel_types_parse(g_string_append(metadata, "\t};\n};\n")->str);
	feed(thread, EV_kernel,
	     &(struct kernel_event){types->by_id[0], .fields = (char *)fields->data});
	kernel_types_free(types);
	return told.twins->pdata[told.twins->len - 1];
}

/* 100.4 is written 1004, and 0 is no name. */
static unsigned int name(const struct twin *twin)
{
	twin = twin_named(twin);
	return twin ? 10 * twin->owner->process->pid + twin->id : 0;
}

static void fetch(uint32_t pid, uint32_t id, uint8_t event)
{
	USER(pid, cm_event_handler, {id, "10.0.0.1:5000", "10.0.0.2:7174"}, event);
}

#define PAIR " srcaddr=10.0.0.1:5000 dstaddr=10.0.0.2:7174"

static void a_pair_of_addresses_passes_to_the_next_id(void **state)
{
	const struct twin *first = kernel(7, "cm_id_attach cm_id=0" PAIR), *second;

	kernel(7, "cm_event_handler cm_id=3" PAIR);
	fetch(100, 4, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_int_equal(name(kernel(100, "cm_id_destroy cm_id=3" PAIR)), 1004);
	second = kernel(7, "cm_id_attach cm_id=0" PAIR);
	assert_int_equal(name(second), 0);
	fetch(200, 5, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_int_equal(name(first), 1004);
	assert_int_equal(name(second), 2005);
}

static void two_ids_with_one_pair_get_no_name(void **state)
{
	kernel(7, "cm_event_handler cm_id=3" PAIR);
	fetch(100, 4, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_int_equal(name(kernel(7, "cm_event_handler cm_id=8" PAIR)), 0);
	assert_int_equal(name(kernel(7, "cm_event_handler cm_id=3" PAIR)), 0);
}

static void two_programs_with_one_pair_get_no_name(void **state)
{
	kernel(7, "cm_event_handler cm_id=3" PAIR);
	fetch(100, 4, RDMA_CM_EVENT_ADDR_RESOLVED);
	fetch(200, 5, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_int_equal(name(kernel(7, "cm_event_handler cm_id=3" PAIR)), 0);
}

static const struct twin *create_cq(uint32_t pid, uint32_t id, const char *line, int dev_index)
{
	const struct twin *twin = kernel(pid, line);

	USER(pid, cq_alloc, .cq_id = id, .on = {0, dev_index, 2}, .res.call = CALL_ibv_create_cq);
	return twin;
}

static void an_object_is_known_by_thread_device_and_handle(void **state)
{
	const struct twin *others =
		kernel(200, "uverbs_obj_create dev_index=0 type=CQ handle=2 id=9");

	assert_int_equal(
		name(create_cq(100, 1, "uverbs_obj_create dev_index=1 type=CQ handle=2 id=5", 0)),
		0);
	assert_int_equal(
		name(create_cq(100, 2, "uverbs_obj_create dev_index=0 type=CQ handle=3 id=6", 0)),
		0);
	assert_int_equal(
		name(create_cq(100, 3, "uverbs_obj_create dev_index=0 type=CQ handle=2 id=5", 0)),
		1003);
	assert_int_equal(name(others), 0);
	assert_int_equal(name(kernel(7, "uverbs_cq_interrupt dev_index=1 handle=2 cq_id=5")), 0);
	assert_int_equal(name(kernel(7, "uverbs_cq_interrupt dev_index=0 handle=2 cq_id=5")), 1003);
	assert_int_equal(name(kernel(7, "cq_poll dev_index=0 cq_id=5")), 0);
}

static void a_loss_ends_the_joins_that_it_could_falsify(void **state)
{
	const struct twin *stale = kernel(100, "mr_dereg id=4");

	create_cq(100, 3, "uverbs_obj_create dev_index=0 type=CQ handle=2 id=5", 0);
	USER(100, mr_alloc, .mr_id = 6);
	USER(0, lost, 10, LOSS_KERNEL);
	USER(100, mr_dereg, 6);
	assert_int_equal(name(stale), 0);
	assert_int_equal(name(kernel(7, "uverbs_cq_interrupt dev_index=0 handle=2 cq_id=5")), 1003);
	USER(100, cq_free, 3);
	assert_int_equal(name(kernel(7, "uverbs_cq_interrupt dev_index=0 handle=2 cq_id=5")), 0);
	assert_int_equal(((struct proc *)model_procs(told.model)->pdata[0])->losses, 0);
}

static void latency_is_from_the_first_interrupt_to_the_first_poll(void **state)
{
	static const char interrupt[] = "uverbs_cq_interrupt dev_index=0 handle=2 cq_id=5";

	create_cq(100, 3, "uverbs_obj_create dev_index=0 type=CQ handle=2 id=5", 0);
	kernel(7, interrupt);
	kernel(7, interrupt);
	USER(100, cq_schedule, 3);
	USER(100, cq_poll, 3, 1, 1);
	USER(100, cq_poll, 3, 1, 1);
	assert_int_equal(told.latency, 3000);
	/* In the extended API the completion comes first. */
	kernel(7, interrupt);
	USER(100, completion, 3);
	USER(100, cq_poll, 3, 1, 1);
	assert_int_equal(told.latency, 4000);
	/* The first poll may be among the lost. */
	kernel(7, interrupt);
	USER(100, lost, 1, LOSS_RING_FULL);
	USER(100, cq_poll, 3, 1, 1);
	assert_int_equal(told.latency, 4000);
}

static void a_passive_id_is_known_by_its_fetch(void **state)
{
	const struct twin *listener =
		kernel(100, "ucma_id_create dev_index=-1 handle=0 cm_id=-1 uid=0x10");
	const struct twin *handled;

	USER(100, cm_id_create, 2, .uid = 0x10, .res.call = CALL_rdma_create_id);
	handled = kernel(7, "cm_event_handler dev_index=0 cm_id=3" PAIR);
	kernel(7, "ucma_id_create dev_index=0 handle=1 cm_id=3 uid=0");
	kernel(100, "ucma_event_fetch dev_index=0 handle=1 cm_id=3 uid=0x10 wait_ns=750");
	USER(100, cm_id_create, 4, .listen_id = 2, .uid = 0x20, .res.call = CALL_rdma_get_cm_event);
	fetch(100, 4, RDMA_CM_EVENT_CONNECT_REQUEST);
	fetch(100, 4, RDMA_CM_EVENT_ESTABLISHED);
	assert_int_equal(name(listener), 1002);
	assert_int_equal(name(handled), 1004);
	assert_int_equal(told.waited, 750);
}

#define JOIN_TEST(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_and_pointers_are_not_kept),
		cmocka_unit_test(numbers_print_as_in_c),
		cmocka_unit_test(a_format_beyond_us_gives_its_numbers),
		JOIN_TEST(a_pair_of_addresses_passes_to_the_next_id),
		JOIN_TEST(two_ids_with_one_pair_get_no_name),
		JOIN_TEST(two_programs_with_one_pair_get_no_name),
		JOIN_TEST(an_object_is_known_by_thread_device_and_handle),
		JOIN_TEST(a_loss_ends_the_joins_that_it_could_falsify),
		JOIN_TEST(latency_is_from_the_first_interrupt_to_the_first_poll),
		JOIN_TEST(a_passive_id_is_known_by_its_fetch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
