// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/cli.h"
#include "rdmatrace/findings.h"
#include "rdmatrace/json.h"
#include "rdmatrace/options.h"
#include "rdmatrace/page/page.h"

#define EXIT_FOUND_ERROR 1

static void print_report(const struct report *report, const struct trace *trace, bool as_json)
{
	json_object *document = as_json ? findings_to_json(report) : NULL;

	if (document) {
		json_put_clocks(document, trace);
		json_print(document);
	} else {
		findings_print(report);
	}
	json_object_put(document);
}

/* `file` is the page's, or NULL. Returns whether there is an error among the findings. */
static bool read_and_tell(struct trace *trace, bool as_json, FILE *file)
{
	struct symbols *symbols = symbols_new();
	struct model *model = model_new();
	struct diagnosis *diagnosis = diagnosis_new(model, symbols, trace);
	struct page *page = file ? page_new(model) : NULL;
	const struct report *report;
	const struct event *event;
	bool has_error;

	while ((event = cli_next(trace)))
		model_feed(model, event);
	model_finish(model);
	report = diagnosis_finish(diagnosis);
	has_error = report->counts[SEVERITY_ERROR];
	/* The page comes first, as a closed pipe may end the text. */
	if (page) {
		json_object *document = findings_to_json(report);

		page_write(page, file, document, trace, symbols);
		json_object_put(document);
		fflush(file);
	}
	if (file != stdout)
		print_report(report, trace, as_json);

	model_free(model);
	page_free(page);
	diagnosis_free(diagnosis);
	symbols_free(symbols);
	return has_error;
}

static int report_on(struct trace *trace, bool as_json, const char *html)
{
	FILE *file = html ? cli_create(html) : NULL;
	bool has_error;

	if (html && !file)
		return EXIT_TROUBLE;
	has_error = read_and_tell(trace, as_json, file);
	if (file && !cli_close(file, html))
		return EXIT_TROUBLE;
	return has_error ? EXIT_FOUND_ERROR : 0;
}

int cmd_report(int argc, char **argv)
{
	gboolean as_json = FALSE;
	const GOptionEntry entries[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON, not text"},
		{"html", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, cli_take_output,
		 "Also write a page with the findings and charts", "FILE"},
		{},
	};
	const struct syntax syntax = {
		.operands = "DIR...",
		.summary =
			"Say what went wrong in a trace, why, and what to change. Give the traces "
			"of all\nends together. Exits with 1 if it finds an error.",
		.tables = {entries, cli_open_options},
	};
	char **dirs = options_parse(&syntax, argc, argv);
	struct trace *trace = dirs ? cli_open(dirs) : NULL;
	int status;

	if (!trace)
		return EXIT_TROUBLE;
	status = report_on(trace, as_json, cli_output());
	trace_close(trace);
	return status;
}
