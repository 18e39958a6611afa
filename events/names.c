// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "events/names.h"

#include <stddef.h>

/* clang-format off */
static const struct name call_rows[] = {
#define CALL(name) { CALL_##name, #name },
#include "events/calls.def"
};

#define NAMES(table, rows) static const struct name table##_rows[] = { rows };
#define N(value, word) { (value), #word },
#define OWN(value, prefix, word) { (value), #word },
#include "events/names.def"

const struct name_table name_tables[NAMES_COUNT] = {
#define NAMES(table, rows) \
	[NAMES_##table] = { #table, table##_rows, sizeof(table##_rows) / sizeof(struct name) },
	NAMES(call, )
#include "events/names.def"
};
/* clang-format on */

const char *name_of(enum names_id table, uint64_t value)
{
	const struct name_table *names = &name_tables[table];

	/* Most tables count up from 0. */
	if (value < names->count && names->rows[value].value == value)
		return names->rows[value].word;
	for (unsigned int i = 0; i < names->count; i++)
		if (names->rows[i].value == value)
			return names->rows[i].word;
	return NULL;
}
