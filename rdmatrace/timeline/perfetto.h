/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Writes Perfetto's protobuf trace format: tracks, and slices, instants and counters on them. */
#ifndef RDMATRACE_TIMELINE_PERFETTO_H
#define RDMATRACE_TIMELINE_PERFETTO_H

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

struct perfetto {
	FILE *file;
	/* What is yet to be written: `length` bytes, in room for `size`. */
	char *out;
	size_t length, size;
	uint64_t tracks;
	/* Subtracted from every time. */
	uint64_t origin;
	/* Where the messages that are open began. */
	size_t open[4];
	unsigned int depth;
};

enum counter_unit {
	UNIT_COUNT = 2,
	UNIT_BYTES = 3,
};

void perfetto_init(struct perfetto *perfetto, FILE *file);
/* Writes what remains. */
void perfetto_finish(struct perfetto *perfetto);

/* Each returns the new track. All text must be valid UTF-8. A parent may be 0. */
uint64_t perfetto_process(struct perfetto *perfetto, int32_t pid, const char *name,
			  const char *cmdline);
uint64_t perfetto_thread(struct perfetto *perfetto, int32_t pid, int32_t tid, const char *name);
uint64_t perfetto_track(struct perfetto *perfetto, uint64_t parent, const char *name);
uint64_t perfetto_counter(struct perfetto *perfetto, uint64_t parent, const char *name,
			  enum counter_unit unit);

/* Slices may come in any order, but on one track they must nest, and those that touch be in order. */
struct slice {
	uint64_t track;
	/* It is an instant if they are the same. */
	uint64_t start, end;
	const char *name;
};

/* Between these go the slice's arguments, and nothing else. */
void perfetto_slice_open(struct perfetto *perfetto, const struct slice *slice);
void perfetto_slice_close(struct perfetto *perfetto, const struct slice *slice);
void perfetto_number(struct perfetto *perfetto, const char *name, uint64_t value);
void perfetto_text(struct perfetto *perfetto, const char *name, const char *value);

void perfetto_count(struct perfetto *perfetto, uint64_t track, uint64_t time, uint64_t value);

#endif
