// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The stream decoder's fuzz target. test_lane_fuzz.c runs it on seeded damage. For libFuzzer:
 *
 *   clang -D_GNU_SOURCE -I. -g -O1 -fsanitize=fuzzer,address,undefined tests/unit/fuzz_lane.c \
 *     reader/{lane,source,stream}.c events/{ctf,events,names}.c \
 *     $(pkg-config --cflags --libs glib-2.0)
 */
#include "tests/unit/fuzz_lane.h"

#include <sys/mman.h>
#include <unistd.h>

#include "reader/lane.h"

static void check_event(const struct source *source)
{
	static char copy[EVENT_MAX_SIZE];
	const struct event_desc *desc;
	const char *at = copy;

	g_assert(source->id < EVENT_COUNT);
	desc = &event_descs[source->id];
	g_assert(event_size(desc, source->data) <= sizeof(copy));
	memcpy(copy, source->data, event_size(desc, source->data));
	for_each_field(field, desc->fields) {
		g_assert(field->format != FORMAT_TEXT || memchr(at, 0, field->size));
		at += field->size;
	}
}

size_t fuzz_lane(const uint8_t *bytes, size_t size)
{
	int fd = memfd_create("stream", 0);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	size_t events = 0, losses = 0;
	struct source *source;
	uint64_t time = 0;

	if (write(fd, bytes, size) != size)
		g_error("cannot write the stream");
	/* The smallest window, so that events lie across its edge. */
	source = lane_open(path, 0, 0);
	while (source->next(source)) {
		check_event(source);
		g_assert(source->time >= time);
		time = source->time;
		*(source->data == &source->lost ? &losses : &events) += 1;
		g_assert(events + losses <= size);
	}
	source->close(source);
	close(fd);
	return events;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_lane(bytes, size);
	return 0;
}
