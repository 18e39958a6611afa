// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/findings.h"

#include <stdio.h>

#include "rdmatrace/cli.h"
#include "rdmatrace/json.h"
#include "reader/text.h"

#define WIDTH 100

static const char *plural(uint64_t count, const char *ending)
{
	return count == 1 ? "" : ending;
}

/* Folds at spaces. Later lines start under the first's text. */
static void print_folded(const char *label, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	int indent = printf("%s", label), at = indent;

	for (char **word = words; *word; word++) {
		int length = g_utf8_strlen(*word, -1);

		if (at > indent && at + 1 + length > WIDTH)
			at = printf("\n%*s", indent, "") - 1;
		else if (at > indent)
			at += printf(" ");
		fputs(*word, stdout);
		at += length;
	}
	putchar('\n');
}

static void print_where(const struct report *report, const struct finding *finding)
{
	g_autoptr(GString) line = g_string_new(finding->who);

	if (finding->function)
		g_string_append_printf(line, ", in %s", finding->function);
	if (finding->inlined_at)
		g_string_append_printf(line, " (inlined at %s)", finding->inlined_at);
	g_string_append(line, ", at time ");
	text_append_seconds(line, finding->time - report->epoch, 6);
	if (finding->count > 1)
		g_string_append_printf(line, "; the first of %s", text_count(finding->count).s);
	if (finding->processes > 1)
		g_string_append_printf(line, ", in %u processes", finding->processes);
	print_folded("  Where:  ", line->str);
}

static void print_finding(const struct report *report, const struct finding *finding)
{
	static const enum colour colours[SEVERITIES] = {COLOUR_RED, COLOUR_YELLOW, COLOUR_CYAN};

	/* The summary stays one line, for grep. */
	printf("%s%s: %s:%s %s%s%s\n", cli_colour(colours[finding->severity]),
	       severity_name(finding->severity), finding->kind, cli_colour(COLOUR_OFF),
	       cli_colour(COLOUR_BOLD), finding->summary, cli_colour(COLOUR_OFF));
	print_where(report, finding);
	for (unsigned int i = 0; i < finding->evidence->len; i++)
		print_folded(i ? "          " : "  Why:    ", finding->evidence->pdata[i]);
	print_folded("  Change: ", finding->advice);
	putchar('\n');
}

static void print_totals(const struct report *report)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (int severity = 0; severity < SEVERITIES; severity++)
		if (report->counts[severity])
			g_string_append_printf(line, "%s%u %s%s", line->len ? ", " : "",
					       report->counts[severity], severity_name(severity),
					       plural(report->counts[severity], "s"));
	printf("%s in %u process%s", line->len ? line->str : "Nothing found wrong",
	       report->processes, plural(report->processes, "es"));
	if (report->hosts > 1)
		printf(" on %u hosts", report->hosts);
	printf(": %s request%s and %s completion%s over %s.\n", text_count(report->requests).s,
	       plural(report->requests, "s"), text_count(report->completions).s,
	       plural(report->completions, "s"), text_duration(report->end - report->start).s);
	if (report->first_failure)
		printf("The first to fail was %s, %s %s.\n", report->first_to_fail,
		       report->first_departed ? "whose end led to" : "with",
		       report->first_failure->kind);
	if (report->order_unknown)
		puts(report->order_unknown);
}

void findings_print(const struct report *report)
{
	for (unsigned int i = 0; i < report->findings->len; i++)
		print_finding(report, report->findings->pdata[i]);
	if (report->processes)
		print_totals(report);
	else if (report->command_failure)
		printf("There is nothing to report on: no RDMA call was seen, and %s.\n",
		       report->command_failure);
	else
		puts("There is nothing to report on.");
	if (report->blind_spots->len)
		puts("\nNot seen:");
	for (unsigned int i = 0; i < report->blind_spots->len; i++)
		print_folded("  - ", report->blind_spots->pdata[i]);
}

static void put_finding(json_object *object, const struct report *report,
			const struct finding *finding)
{
	const struct process *process = finding->process;
	g_autoptr(GString) time = g_string_new(NULL);

	text_append_seconds(time, finding->time - report->epoch, 6);
	json_put_text(object, "kind", finding->kind);
	json_put_text(object, "severity", severity_name(finding->severity));
	json_put_text(object, "summary", finding->summary);
	json_put_sentences(object, "evidence", finding->evidence);
	json_put_text(object, "advice", finding->advice);
	json_put(object, "likely", json_object_new_boolean(finding->likely));
	json_put_count(object, "count", finding->count);
	json_put_count(object, "processes", finding->processes);
	json_put(object, "time",
		 json_object_new_double_s(g_ascii_strtod(time->str, NULL), time->str));
	json_put_text(object, "process", finding->who);
	json_put_text(object, "host", process->host->name);
	json_put_count(object, "pid", process->pid);
	json_put(object, "rank", process->rank >= 0 ? json_object_new_int(process->rank) : NULL);
	json_put_text(object, "site", finding->site);
	json_put_text(object, "function", finding->function);
	json_put_text(object, "inlined_at", finding->inlined_at);
}

json_object *findings_to_json(const struct report *report)
{
	json_object *document = json_object_new_object();
	json_object *findings = json_put_array(document, "findings");
	json_object *coverage = json_put_object(document, "coverage");

	for (unsigned int i = 0; i < report->findings->len; i++)
		put_finding(json_append_object(findings), report, report->findings->pdata[i]);
	json_put_count(coverage, "lost_events", report->lost_events);
	json_put_sentences(coverage, "blind_spots", report->blind_spots);
	json_put_count(coverage, "hosts", report->hosts);
	json_put_count(coverage, "processes", report->processes);
	json_put_count(coverage, "requests", report->requests);
	json_put_count(coverage, "completions", report->completions);
	json_put_text(document, "command_failure", report->command_failure);
	json_put_text(document, "first_to_fail", report->first_to_fail);
	json_put_text(document, "order_unknown", report->order_unknown);
	return document;
}
