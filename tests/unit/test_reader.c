// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "reader/trace.h"
#include "tests/unit/written.h"

#define PATHS(...) ((char *[]){__VA_ARGS__, NULL})
#define AS(...) ((struct written_as){__VA_ARGS__})
#define ACK_SIZE (sizeof(struct ctf_event) + sizeof(struct ev_cq_ack))

/* What the last call of read_all() gave. */
static struct {
	/* A word for each event: a cq_ack's number, "lost:CAUSE:COUNT", or a name; "~" if replayed. */
	char *events;
	char *gaps;
	uint64_t lost;
} got;

static void describe(GString *out, const struct event *event)
{
	const struct ev_lost *lost = event->data;

	g_string_append_printf(out, "%s%s", out->len ? " " : "", event->replayed ? "~" : "");
	if (event->id == EV_cq_ack)
		g_string_append_printf(out, "%u", EVENT_DATA(event, cq_ack)->nevents);
	else if (event->id == EV_lost)
		g_string_append_printf(out, "lost:%s:%d", name_of(NAMES_loss, lost->cause),
				       (int)lost->count);
	else
		g_string_append(out, event_descs[event->id].name);
}

static struct trace *open_trace(char **paths)
{
	g_autoptr(GError) error = NULL;
	struct trace *trace = trace_open(paths, &error);

	if (!trace)
		fail_msg("%s", error->message);
	return trace;
}

static const char *read_rest(struct trace *trace)
{
	GString *events = g_string_new(NULL), *gaps = g_string_new(NULL);
	const struct event *event;
	uint64_t time = WRITTEN_OFFSET;

	while ((event = trace_next(trace))) {
		assert_true(event->time >= time);
		time = event->time;
		describe(events, event);
	}
	for (unsigned int i = 0; i < trace_gaps(trace)->len; i++)
		g_string_append_printf(gaps, "%s\n", (char *)trace_gaps(trace)->pdata[i]);
	g_free(got.events);
	g_free(got.gaps);
	got.events = g_string_free(events, FALSE);
	got.gaps = g_string_free(gaps, FALSE);
	got.lost = trace_lost(trace);
	trace_close(trace);
	return got.events;
}

static const char *read_all(char **paths)
{
	return read_rest(open_trace(paths));
}

#define assert_says(text, part) \
	do { \
		if (!strstr(text, part)) \
			fail_msg("'%s' is not in '%s'", part, text); \
	} while (0)

static void assert_refused(char **paths, const char *reason)
{
	g_autoptr(GError) error = NULL;

	assert_null(trace_open(paths, &error));
	assert_says(error->message, reason);
}

/* A cq_ack with each number, at that time. The list ends at 0. */
static struct written *acks(unsigned int trace, uint64_t instance, const uint32_t *numbers)
{
	struct written *stream = written_new(trace, instance);

	for (; *numbers; numbers++)
		WRITE(stream, *numbers, cq_ack, .nevents = *numbers);
	return stream;
}

#define ACKS(trace, instance, ...) acks(trace, instance, (uint32_t[]){__VA_ARGS__, 0})

static void write_acks(const char *dir, struct written_as as, struct written *stream)
{
	written_metadata(dir, as);
	written_save(stream, dir);
}

static void every_event_reads_the_same_both_ways(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct written *stream = written_new(0, 0);
	struct trace *direct, *imported;
	size_t offset = sizeof(struct ctf_packet);

	/* The times cross 2^32, of which an event holds only the low half. */
	for (int id = 0; id < EVENT_COUNT; id++)
		if (id != EV_state_begin)
			written_add_random(stream, UINT32_MAX - 20 + (uint64_t)id, id, random);
	written_metadata("a", AS());
	written_metadata("b", AS(.foreign = true));
	written_save_part(stream, "a", SIZE_MAX);
	written_save_part(stream, "b", SIZE_MAX);

	direct = open_trace(PATHS("a"));
	imported = open_trace(PATHS("b"));
	while (offset < stream->bytes->len) {
		const struct ctf_event *header = (void *)(stream->bytes->data + offset);
		size_t size = event_size(&event_descs[header->id], header + 1);
		const struct event *both[] = {trace_next(direct), trace_next(imported)};

		for (int i = 0; i < 2; i++) {
			assert_int_equal(both[i]->id, header->id);
			assert_int_equal(both[i]->time,
					 WRITTEN_OFFSET + UINT32_MAX - 20 + header->id);
			assert_int_equal(both[i]->thread, 100);
			assert_memory_equal(both[i]->data, header + 1, size);
		}
		offset += sizeof(*header) + size;
	}
	trace_close(direct);
	trace_close(imported);
	written_free(stream);
}

static void another_release_is_matched_by_name(void **state)
{
	const char *ours = "u32 _cq_id;\n\t\tu32 _nevents;";

	write_acks("swapped", AS(.edit = {ours, "u32 _nevents;\n\t\tu32 _novelty;"}),
		   ACKS(0, 0, 5));
	assert_string_equal(read_all(PATHS("swapped")), "0");
	write_acks("newer", AS(.edit = {"rdma_verbs:cq_ack", "rdma_verbs:cq_novelty"}),
		   ACKS(0, 0, 5));
	assert_string_equal(read_all(PATHS("newer")), "");
	assert_says(got.gaps, "does not know were left out (1)");
	write_acks("other", AS(.edit = {"rdma_verbs:cq_ack", "theirs:cq_ack"}), ACKS(0, 0, 5));
	assert_string_equal(read_all(PATHS("other")), "");
	assert_says(got.gaps, "The trace is empty");
}

static void ties_go_by_trace_and_then_by_stream(void **state)
{
	const struct {
		char *dir;
		unsigned int trace, instance, number;
	} streams[] = {{"t/a", 2, 10, 4}, {"t/a", 2, 9, 3}, {"t/b", 1, 10, 2}, {"t/b", 1, 9, 1}};

	written_metadata("t/a", AS(.trace = 2));
	written_metadata("t/b", AS(.trace = 1, .foreign = true));
	for (size_t i = 0; i < COUNT_OF(streams); i++) {
		struct written *stream = written_new(streams[i].trace, streams[i].instance);

		WRITE(stream, 50, cq_ack, .nevents = streams[i].number);
		WRITE(stream, 60 - i, cq_ack, .nevents = 60 - i);
		written_save(stream, streams[i].dir);
	}
	assert_string_equal(read_all(PATHS("t")), "1 2 3 4 57 58 59 60");
}

static void a_trace_given_twice_counts_once(void **state)
{
	write_acks("a/lane", AS(), ACKS(0, 0, 1, 3));
	write_acks("a/lttng", AS(.trace = 1, .foreign = true), ACKS(1, 0, 2));
	write_acks("copy/lane", AS(), ACKS(0, 0, 1, 3));
	write_acks("copy/lttng", AS(.trace = 1, .foreign = true), ACKS(1, 0, 2));
	assert_int_equal(symlink("..", "a/loop"), 0);
	assert_string_equal(read_all(PATHS("a", "./a/", "a/lane", "copy")), "1 2 3");
}

static void a_host_has_one_offset_and_a_correction(void **state)
{
	struct trace *trace;

	write_acks("t/a", AS(.trace = 1), ACKS(1, 0, 10, 30));
	write_acks("t/b", AS(.trace = 2, .offset_error = 500, .foreign = true), ACKS(2, 0, 20));
	write_acks("t/c", AS(.trace = 3, .boot = 1, .offset_error = 500), ACKS(3, 0, 15));
	assert_string_equal(read_all(PATHS("t")), "10 20 30 15");

	trace = open_trace(PATHS("t"));
	assert_int_equal(trace_hosts(trace)->len, 2);
	((struct host *)trace_hosts(trace)->pdata[1])->correction = -500;
	assert_string_equal(read_rest(trace), "10 15 20 30");
}

static void many_imports_take_turns(void **state)
{
	for (unsigned int i = 1; i <= 12; i++) {
		g_autofree char *dir = g_strdup_printf("t/%u", i);

		write_acks(dir, AS(.trace = i, .foreign = true), ACKS(i, 0, 13 - i));
	}
	assert_string_equal(read_all(PATHS("t")), "1 2 3 4 5 6 7 8 9 10 11 12");
}

static void processes_are_told_apart_by_token(void **state)
{
	struct written *stream = written_new(0, 0);
	const struct process *parent, *child;
	struct trace *trace;

	WRITE(stream, 1, process_start, .rank = 7, .comm = "parent");
	stream->origin.proc = 2;
	WRITE(stream, 2, process_start, .parent_pid = 100, .parent_proc = 1, .rank = -1);
	write_acks("t", AS(), stream);
	trace = open_trace(PATHS("t"));
	parent = trace_next(trace)->process;
	child = trace_next(trace)->process;
	assert_string_equal(parent->comm, "parent");
	assert_int_equal(parent->rank, 7);
	assert_int_equal(child->index, 1);
	assert_ptr_equal(child->parent, parent);
	trace_close(trace);
}

static void state_is_replayed_only_once(void **state)
{
	struct written *stream = written_new(0, 0);

	for (uint64_t time = 10; time <= 30; time += 10) {
		WRITE(stream, time, state_begin, .events = 2);
		WRITE(stream, time, process_start, .format = TRACE_FORMAT);
		stream->origin.thread++;
		WRITE(stream, time, cq_free, .cq_id = 1);
		stream->origin.thread--;
		WRITE(stream, time, pd_alloc, .pd_id = 1);
		if (time < 30)
			WRITE(stream, time, state_end, .missing = 0);
		WRITE(stream, time, cq_ack, .nevents = time);
	}
	write_acks("t", AS(), stream);
	assert_string_equal(read_all(PATHS("t")), "state_begin ~process_start cq_free ~pd_alloc "
						  "state_end 10 cq_free 20 cq_free 30");
}

static void each_loss_is_counted_once(void **state)
{
	struct written *lane = ACKS(0, 0, 1), *lttng = ACKS(1, 0, 2);

	written_end_packet(lane);
	lane->packet.discarded = 5;
	WRITE(lane, 3, lost, .count = 5, .cause = LOSS_RING_FULL);
	lane->origin.proc = 0;
	WRITE(lane, 9, recording_end, .lttng_events = 2 + 7 + 11);
	lttng->packet.discarded = 3;
	written_end_packet(lttng);
	lttng->packet.discarded = 7;
	WRITE(lttng, 4, cq_ack, .nevents = 4);
	write_acks("t/lane", AS(), lane);
	write_acks("t/lttng/ust", AS(.trace = 1, .foreign = true), lttng);

	for (int release = 0; release < 2; release++) {
		assert_string_equal(read_all(PATHS("t")),
				    "1 lost:LTTNG_FULL:3 2 lost:LTTNG_FULL:4 lost:RING_FULL:5 4 "
				    "recording_end lost:LTTNG_FAILED:11");
		assert_int_equal(got.lost, 23);
		written_metadata("t/lane", AS(.edit = {"_solicited_only", "_renamed"}));
	}
}

static void a_cut_stream_gives_every_whole_event(void **state)
{
	struct written *stream = ACKS(0, 0, 1, 2);
	size_t second = sizeof(struct ctf_packet) + 2 * ACK_SIZE;
	const struct {
		size_t size;
		const char *events;
	} cuts[] = {
		{3, ""},
		{sizeof(struct ctf_packet) + 6, ""},
		{second - 1, "1 "},
		{second + 10, "1 2 "},
		{second + sizeof(struct ctf_packet) + ACK_SIZE, "1 2 3 "},
		{2 * second - 1, "1 2 3 "},
	};

	written_end_packet(stream);
	WRITE(stream, 3, cq_ack, .nevents = 3);
	WRITE(stream, 4, cq_ack, .nevents = 4);
	written_save(ACKS(0, 1, 9), "t");
	for (size_t i = 0; i < 2 * COUNT_OF(cuts); i++) {
		g_autofree char *expected =
			g_strconcat(cuts[i / 2].events, "lost:FILE_DAMAGED:1 9", NULL);

		written_metadata("t", AS(.foreign = i % 2));
		written_save_part(stream, "t", cuts[i / 2].size);
		assert_string_equal(read_all(PATHS("t")), expected);
		assert_says(got.gaps, "t/stream_0 is cut short: it stops at byte");
	}
	written_free(stream);
}

static void damage_costs_only_what_it_touches(void **state)
{
	struct written *stream = ACKS(0, 0, 1, 2, 3);

	written_end_packet(stream);
	WRITE(stream, 4, cq_ack, .nevents = 4);
	written_save(ACKS(0, 1, 9), "t");
	stream->bytes->data[sizeof(struct ctf_packet) + ACK_SIZE] = 0xff;
	written_save_part(stream, "t", SIZE_MAX);
	written_metadata("t", AS());
	assert_string_equal(read_all(PATHS("t")), "1 lost:FILE_DAMAGED:1 4 9");
	assert_says(got.gaps, "t/stream_0 is damaged");
	written_metadata("t", AS(.foreign = true));
	assert_string_equal(read_all(PATHS("t")), "1 lost:FILE_DAMAGED:1 9");
	assert_says(got.gaps, "t/stream_0 is damaged");

	/* libbabeltrace2 refuses the whole trace for a stream of a class that it does not know. */
	stream->bytes->data[offsetof(struct ctf_packet, stream_id)] = 5;
	written_save(stream, "t");
	assert_string_equal(read_all(PATHS("t")), "lost:FILE_DAMAGED:1 9");
}

static void cut_metadata_serves_as_far_as_it_goes(void **state)
{
	for (int foreign = 0; foreign < 2; foreign++) {
		g_autofree char *text = NULL;

		write_acks("t", AS(.foreign = foreign), ACKS(0, 0, 1, 2));
		assert_true(g_file_get_contents("t/metadata", &text, NULL, NULL));
		assert_int_equal(truncate("t/metadata", strstr(text, "cm_add_one") - text), 0);
		assert_string_equal(read_all(PATHS("t")), "1 2");
		assert_says(got.gaps, "t/metadata is cut short");
	}
	assert_int_equal(truncate("t/metadata", 0), 0);
	assert_refused(PATHS("t"), "t/metadata is empty");
	write_acks("u", AS(), ACKS(0, 0, 1));
	assert_string_equal(read_all(PATHS("t", "u")), "1");
	assert_says(got.gaps, "t/metadata is empty");
}

static void metadata_that_was_set_aside_is_told_of(void **state)
{
	write_acks("t/lane", AS(), ACKS(0, 0, 1));
	write_acks("t/lttng", AS(.trace = 1, .foreign = true), ACKS(1, 0, 2));
	assert_int_equal(rename("t/lttng/metadata", "t/lttng/metadata.incomplete"), 0);
	assert_string_equal(read_all(PATHS("t")), "1");
	assert_says(got.gaps, "The events in t/lttng cannot be read: LTTng stopped");
	assert_refused(PATHS("t/lttng"), "LTTng stopped");
}

static void the_recorder_explains_the_trace(void **state)
{
	struct written *stream = written_new(0, 0);
	char note[sizeof(struct ev_recording_note) + 4] = {NOTE_DISK_FULL, 4,  0,  'a',
							   '\n',	   27, 'z'};

	stream->origin.proc = 0;
	WRITE(stream, 1, recording_start, .format = TRACE_FORMAT);
	written_add(stream, 2, EV_recording_note, note);
	write_acks("t/lane", AS(), stream);
	assert_string_equal(read_all(PATHS("t")), "recording_start recording_note");
	assert_says(got.gaps, "a\\x0a\\x1bz\n");
	assert_says(got.gaps, "has no end");
	assert_says(got.gaps, "made no RDMA call");
}

static void what_cannot_be_read_is_refused(void **state)
{
	struct written *stream = written_new(0, 0);

	assert_refused(PATHS("."), ". holds no trace; name the directory");
	assert_refused(PATHS("absent"), "cannot read absent: No such file");
	written_metadata("a", AS(.edit = {"rdmatrace_format = ", "rdmatrace_format = 9"}));
	assert_refused(PATHS("a"), "use a newer rdmatrace");
	assert_refused(PATHS("a/metadata"), "Not a directory");
	WRITE(stream, 1, process_start, .format = TRACE_FORMAT + 1);
	write_acks("b", AS(.foreign = true), stream);
	assert_refused(PATHS("b"), "use a newer rdmatrace");
}

static int enter_new_dir(void **state)
{
	*state = g_dir_make_tmp("rdmatrace-test-XXXXXX", NULL);
	return !*state || chdir(*state);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *where)
{
	return remove(path);
}

static int remove_dir(void **state)
{
	g_autofree char *dir = *state;

	return chdir("/") || nftw(dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_new_dir, remove_dir)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_event_reads_the_same_both_ways),
		TEST(another_release_is_matched_by_name),
		TEST(ties_go_by_trace_and_then_by_stream),
		TEST(a_trace_given_twice_counts_once),
		TEST(a_host_has_one_offset_and_a_correction),
		TEST(many_imports_take_turns),
		TEST(processes_are_told_apart_by_token),
		TEST(state_is_replayed_only_once),
		TEST(each_loss_is_counted_once),
		TEST(a_cut_stream_gives_every_whole_event),
		TEST(damage_costs_only_what_it_touches),
		TEST(cut_metadata_serves_as_far_as_it_goes),
		TEST(metadata_that_was_set_aside_is_told_of),
		TEST(the_recorder_explains_the_trace),
		TEST(what_cannot_be_read_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
