/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How the document of stats.h reads as tables, in a terminal or on a page. */
#ifndef RDMATRACE_STATS_TABLES_H
#define RDMATRACE_STATS_TABLES_H

#include <glib.h>
#include <stdbool.h>

#include "rdmatrace/json.h"

enum cell {
	CELL_TEXT,
	CELL_PEER,
	/* These are aligned to the right. */
	CELL_ID,
	CELL_CLASS,
	CELL_COUNT,
	CELL_MEAN,
	CELL_SIZE,
	CELL_BYTE_RATE,
	CELL_DURATION,
	CELL_SHARE,
	CELL_DEPTH,
	/* These are lists, which take a line of their own under the row. */
	CELL_OPCODES,
	CELL_SIZES,
	CELL_BATCHES,
	CELL_STEPS,
	CELL_HELD,
};

struct column {
	const char *heading;
	/* A JSON pointer into the row. */
	const char *pointer;
	enum cell cell;
};

struct table {
	const char *title;
	/* A JSON pointer to the rows, in a process. */
	const char *rows;
	/* Rows with failures come first, and then those with the greatest sum of these. */
	const char *weights[2];
	const struct column *columns;
	bool hides_weightless;
};

/* Each list of tables or of columns ends at an empty one. */
extern const struct table stat_tables[];
/* Its one row is the document. */
extern const struct column totals_columns[];

static inline bool cell_is_number(enum cell cell)
{
	return cell >= CELL_ID && cell < CELL_OPCODES;
}

static inline bool cell_is_list(enum cell cell)
{
	return cell >= CELL_OPCODES;
}

/* What is shown of a table: the heaviest rows, and the columns in which any of them has a value. */
struct sheet {
	/* Of const struct column. */
	GPtrArray *columns;
	/* For each row, a NULL-terminated array with the text of each column; "" if it has none. */
	GPtrArray *rows;
	size_t left_out;
};

void sheet_fill(struct sheet *sheet, const struct table *table, json_object *process, size_t limit);
void sheet_clear(struct sheet *sheet);
/* "" if the row has nothing there. */
char *cell_text(const struct column *column, json_object *row);

#endif
