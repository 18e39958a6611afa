/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The parts of `rdmatrace top`. */
#ifndef RDMATRACE_TOP_H
#define RDMATRACE_TOP_H

#include "recorder/live.h"

enum top_column {
	TOP_SEND,
	TOP_RECV,
	TOP_BYTES,
	TOP_COMP,
	TOP_EMPTY,
	TOP_LAT,
	TOP_MAX,
	TOP_DEPTH,
	TOP_ERR,
	TOP_COLUMNS,
	/* Sorts by rank, pid and number. */
	TOP_BY_NAME = TOP_COLUMNS,
};

/* Beside the values of enum live_kind. */
#define TOP_ALL_KINDS (LIVE_CQ + 1)

extern const char *const top_sort_names[TOP_COLUMNS + 2];
extern const char *const top_kind_names[TOP_ALL_KINDS + 2];

struct top_view {
	unsigned int sort;
	unsigned int kind;
	gboolean reverse;
	/* Counts since the start, in place of rates. */
	gboolean totals;
	/* Whole numbers with no unit, for a log. */
	bool exact;
};

struct top_row {
	const struct live_row *now;
	/* Its process's row, which may be itself. */
	const struct top_row *process;
	/* By column, as rates and as totals. Negative where the column does not apply. */
	double values[2][TOP_COLUMNS];
};

/* top_sample.c: the recorders' latest answers. */
struct top_sample {
	/* Of struct live_answer. */
	GPtrArray *answers;
	/* Of struct top_row. */
	GPtrArray *rows;
	unsigned int processes, without_counters;
	uint64_t lost;
	/* The longest time that a rate is taken over. */
	uint64_t span;
};

/* Rates are since `before`, or since the start for what that lacks. NULL if nothing records. */
struct top_sample *top_sample_take(const char *dir, const struct top_sample *before,
				   GError **error);
void top_sample_free(struct top_sample *sample);

/* top_table.c: a sample as lines of escaped text. */
struct top_table {
	GPtrArray *summary;
	char *heading;
	/* Where the sorted column's name lies in the heading. */
	unsigned int sorted_at, sorted_length;
	/* The rows that are shown, in order, and their lines. */
	GPtrArray *rows, *lines;
};

void top_table_make(struct top_table *table, const struct top_sample *sample,
		    const struct top_view *view, int width);
void top_table_clear(struct top_table *table);

/* top_screen.c */
bool top_screen_open(void);
/* Shows the sample and takes keys until `deadline`, in monotonic microseconds. False to quit. */
bool top_screen_show(const struct top_sample *sample, struct top_view *view, int64_t deadline);
void top_screen_close(void);

#endif
