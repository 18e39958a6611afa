/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The report on a story. */
#ifndef TESTS_UNIT_VERDICT_H
#define TESTS_UNIT_VERDICT_H

#include "diagnose/diagnose.h"
#include "tests/unit/story.h"

/* It lasts from expect() to teardown(). */
extern struct report *report;

/* The findings' severities and kinds, in order. */
void expect(const char *meant);
const struct finding *first(void);
void assert_has(const char *text, const char *part);
int teardown(void **state);

#define TEST(name) cmocka_unit_test_teardown(name, teardown)

#endif
