/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A program that is a table of scenarios. The tests hold what each must leave in a trace. */
#ifndef TESTS_COVERAGE_SCENARIO_H
#define TESTS_COVERAGE_SCENARIO_H

#include <string.h>

#include "tests/programs/rig.h"

struct scenario {
	const char *name;
	void (*run)(void);
};

/* Runs each scenario that the arguments name. */
static inline int run_scenarios(char **argv, const struct scenario *table, size_t count)
{
	while (*++argv) {
		size_t i = 0;

		while (i < count && strcmp(table[i].name, *argv) != 0)
			i++;
		if (i == count)
			errx(2, "no scenario \"%s\"", *argv);
		table[i].run();
	}
	return 0;
}

#endif
