// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "tests/unit/verdict.h"

struct report *report;

void expect(const char *meant)
{
	g_autoptr(GString) got = g_string_new(NULL);

	report = diagnose_trace(story_open(), trace_next, 0);
	for (unsigned int i = 0; i < report->findings->len; i++) {
		const struct finding *finding = report->findings->pdata[i];

		g_string_append_printf(got, "%s%s %s", i ? ", " : "",
				       severity_name(finding->severity), finding->kind);
	}
	assert_string_equal(got->str, meant);
}

const struct finding *first(void)
{
	return report->findings->pdata[0];
}

void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" lacks \"%s\"", text, part);
}

int teardown(void **state)
{
	report_free(g_steal_pointer(&report));
	return story_teardown(state);
}
