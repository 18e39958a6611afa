// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/cli.h"
#include "rdmatrace/findings.h"
#include "rdmatrace/json.h"

#define EXIT_FOUND_ERROR 1

int cmd_report(int argc, char **argv)
{
	gboolean as_json = FALSE;
	const GOptionEntry entries[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON, not text"},
		{},
	};
	GOptionContext *context = g_option_context_new("DIR...");
	struct report *report;
	struct trace *trace;
	int status;

	g_option_context_set_summary(
		context,
		"Say what went wrong in a trace, why, and what to change. Give the traces of "
		"all\nends together. Exits with 1 if it finds an error.");
	g_option_context_add_main_entries(context, entries, NULL);
	if (!cli_parse(context, &argc, &argv))
		return EXIT_TROUBLE;
	trace = cli_open(argv + 1);
	if (!trace)
		return EXIT_TROUBLE;
	report = diagnose_trace(trace, cli_next, 0);
	if (as_json) {
		json_object *document = findings_to_json(report);

		json_print(document);
		json_object_put(document);
	} else {
		findings_print(report);
	}
	status = report->counts[SEVERITY_ERROR] ? EXIT_FOUND_ERROR : 0;
	report_free(report);
	trace_close(trace);
	return status;
}
