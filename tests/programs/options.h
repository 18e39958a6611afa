/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Table-driven long options. The test programs need only libc, so they cross-build easily. */
#ifndef TESTS_PROGRAMS_OPTIONS_H
#define TESTS_PROGRAMS_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* Exactly one of flag, number and text is set. A table ends with a NULL name. */
struct option_row {
	const char *name;
	const char *help;
	bool *flag;
	uint64_t *number;
	const char **text;
};

/*
 * Returns the index of the first argument that is no option. --help prints what usage prints, then
 * the table, and exits; bad usage exits with 2.
 */
int parse_options(int argc, char **argv, const struct option_row *rows, void (*usage)(void));

#endif
