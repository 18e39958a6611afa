/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef EVENTS_NAMES_H
#define EVENTS_NAMES_H

#include <stdint.h>

/* clang-format off */
enum names_id {
	NAMES_none,
	NAMES_call,
#define NAMES(table, rows) NAMES_##table,
#include "events/names.def"
	NAMES_COUNT
};

enum {
#define NAMES(table, rows) rows
#define N(value, word)
#define OWN(value, prefix, word) prefix##_##word = (value),
#include "events/names.def"
	CLASS_ALL = 2 * CLASS_MAD - 1
};

enum call_id {
#define CALL(name) CALL_##name,
#include "events/calls.def"
	CALL_COUNT
};
/* clang-format on */

struct name {
	uint32_t value;
	const char *word;
};

struct name_table {
	const char *name;
	const struct name *rows;
	unsigned int count;
};

extern const struct name_table name_tables[NAMES_COUNT];

/* NULL if the value has no word: print the number. */
const char *name_of(enum names_id table, uint64_t value);

#endif
