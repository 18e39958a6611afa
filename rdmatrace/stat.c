// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>

#include "rdmatrace/cli.h"
#include "rdmatrace/filter.h"
#include "rdmatrace/stats/stats.h"
#include "rdmatrace/stats/tables.h"
#include "reader/text.h"

#define ROWS_SHOWN 32
#define LIST_WIDTH 100

static void print_cells(const struct sheet *sheet, char **cells, const int *widths)
{
	g_autoptr(GString) line = g_string_new("  ");

	for (unsigned int n = 0; n < sheet->columns->len; n++) {
		const struct column *column = sheet->columns->pdata[n];
		const char *text = !cells ? column->heading : *cells[n] ? cells[n] : "-";
		int gap = widths[n] - g_utf8_strlen(text, -1);

		if (cell_is_number(column->cell))
			g_string_append_printf(line, "  %*s%s", gap, "", text);
		else if (!cell_is_list(column->cell))
			g_string_append_printf(line, "  %s%*s", text, gap, "");
	}
	printf("%s%s%s\n", cells ? "" : cli_colour(COLOUR_DIM), g_strchomp(line->str),
	       cells ? "" : cli_colour(COLOUR_OFF));
}

static void print_list(const char *heading, const char *list)
{
	g_auto(GStrv) items = g_strsplit(list, "; ", -1);
	int indent = printf("        %s:", heading), at = indent;

	for (char **item = items; *item; item++) {
		if (at > indent && at + strlen(*item) >= LIST_WIDTH)
			at = printf("\n%*s", indent, "") - 1;
		at += printf(" %s%s", *item, item[1] ? ";" : "\n");
	}
}

static void print_sheet(const struct sheet *sheet)
{
	int widths[sheet->columns->len];

	for (unsigned int n = 0; n < sheet->columns->len; n++) {
		widths[n] = strlen(((const struct column *)sheet->columns->pdata[n])->heading);
		for (unsigned int i = 0; i < sheet->rows->len; i++)
			widths[n] = MAX(widths[n],
					g_utf8_strlen(((char **)sheet->rows->pdata[i])[n], -1));
	}
	print_cells(sheet, NULL, widths);
	for (unsigned int i = 0; i < sheet->rows->len; i++) {
		char **cells = sheet->rows->pdata[i];

		print_cells(sheet, cells, widths);
		for (unsigned int n = 0; n < sheet->columns->len; n++) {
			const struct column *column = sheet->columns->pdata[n];

			if (cell_is_list(column->cell) && *cells[n])
				print_list(column->heading, cells[n]);
		}
	}
	if (sheet->left_out)
		printf("    and %s more, which --all shows\n", text_count(sheet->left_out).s);
}

static void print_process(json_object *process, size_t limit)
{
	uint64_t pinned = json_count_at(process, "/peak_pinned_bytes");

	printf("%s%s%s: %s\n", cli_colour(COLOUR_BOLD), json_text_at(process, "/name"),
	       cli_colour(COLOUR_OFF), json_text_at(process, "/cmdline"));
	if (pinned)
		printf("  Pinned at the peak: %s\n", text_size(pinned).s);
	for (const struct table *table = stat_tables; table->title; table++) {
		struct sheet sheet;

		sheet_fill(&sheet, table, process, limit);
		if (sheet.rows->len) {
			printf("\n  %s%s%s\n", cli_colour(COLOUR_CYAN), table->title,
			       cli_colour(COLOUR_OFF));
			print_sheet(&sheet);
		}
		sheet_clear(&sheet);
	}
	putchar('\n');
}

static void print_tables(json_object *document, size_t limit)
{
	json_object *processes = json_at(document, "/processes");

	for_each_json(process, processes)
		print_process(process, limit);
	for_each_json(kernel, json_at(document, "/kernels"))
		print_process(kernel, limit);
	printf("%sTotals%s\n", cli_colour(COLOUR_BOLD), cli_colour(COLOUR_OFF));
	for (const struct column *column = totals_columns; column->heading; column++) {
		g_autofree char *text = cell_text(column, document);
		uint64_t exact = json_count_at(document, column->pointer);

		if (column->cell == CELL_SIZE && exact >= 1024)
			printf("  %-18s %15s  (%s)\n", column->heading, text_count(exact).s, text);
		else
			printf("  %-18s %15s\n", column->heading, text);
	}
}

int cmd_stat(int argc, char **argv)
{
	gboolean as_json = FALSE, all = FALSE;
	const GOptionEntry entries[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON, not tables"},
		{"all", 0, 0, G_OPTION_ARG_NONE, &all, "Print every row, not each table's busiest"},
		{},
	};
	struct filter *filter = filter_open(
		"Count a trace's requests, polls, MRs, connections, MADs and calls, by process.\n"
		"With filters, only the events that `show` would print are counted.",
		entries, argc, argv);
	const struct event *event;
	struct symbols *symbols;
	json_object *document;
	struct model *model;
	struct stats *stats;
	bool chosen;

	if (!filter)
		return EXIT_TROUBLE;
	model = model_new();
	stats = stats_new(model);
	while ((event = filter_next(filter, &chosen))) {
		stats_choose(stats, chosen);
		model_feed(model, event);
	}
	model_finish(model);
	symbols = symbols_new();
	document = stats_to_json(stats, filter_trace(filter), symbols);
	if (as_json)
		json_print(document);
	else
		print_tables(document, all ? SIZE_MAX : ROWS_SHOWN);

	json_object_put(document);
	symbols_free(symbols);
	model_free(model);
	stats_free(stats);
	filter_close(filter);
	return 0;
}
