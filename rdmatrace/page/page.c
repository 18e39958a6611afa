// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/page/page.h"

#include "rdmatrace/page/charts.h"
#include "rdmatrace/stats/stats.h"
#include "rdmatrace/stats/tables.h"
#include "reader/text.h"

#define MAX_FINDINGS 50
#define MAX_ITEMS 30
#define MAX_PROCESSES 16
#define MAX_ROWS 12
#define MAX_COMMAND 200

struct page {
	const struct model *model;
	struct stats *stats;
	struct series *series;
};

static const char head[] =
	"<!DOCTYPE html>\n<html lang='en'><meta charset='utf-8'>\n"
	"<meta http-equiv='Content-Security-Policy' "
	"content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n"
	"<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
	"<link rel='icon' href='data:,'>\n<title>rdmatrace report</title>\n<style>\n"
	":root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#1c2128;--dim:#5d6672;"
	"--rule:#dde1e6}\n"
	"@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1e232a;--ink:#e3e7ec;"
	"--dim:#9aa4b0;--rule:#363d47}}\n"
	".c0{--c:#2f74d0}.c1{--c:#1a9e83}.c2{--c:#8659d6}.c3{--c:#d98a1a}.c4,.note{--c:#8b95a1}\n"
	".error,.failed,.fault{--c:#d9363e}.warning{--c:#c47a00}.clean{--c:#1a9e83}\n"
	"body{max-width:1240px;margin:0 auto;padding:20px 24px;background:var(--page);"
	"color:var(--ink);font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
	"h1{margin:0;font-size:22px}h2{margin:22px 0 8px;font-size:16px}"
	"h3{margin:14px 0 2px;font-size:13px}p,ul{margin:4px 0}\n"
	"figure,article,details{margin:0 0 8px;padding:10px 14px;background:var(--card);"
	"border:1px solid var(--rule);border-radius:6px;overflow-x:auto}\n"
	"article{border-left:5px solid var(--c)}article h3{margin:0;font-size:15px}\n"
	"article h3 span{color:var(--c);margin-right:8px}\n"
	".dim,th,dt,figcaption span{color:var(--dim);font-weight:400}\n"
	"dl{display:flex;flex-wrap:wrap;gap:6px 28px;margin:22px 0 0}dt{font-size:12px}"
	"dd{margin:0;font-size:18px;font-weight:600}\n"
	".figures{display:grid;grid-template-columns:repeat(auto-fill,minmax(340px,1fr));gap:0 "
	"8px}\n"
	"figcaption,summary{font-weight:600}figcaption span{margin-left:6px;font-size:12px;"
	"white-space:nowrap}summary{cursor:pointer}\n"
	".key:before{content:'';display:inline-block;width:9px;height:9px;margin-right:4px;"
	"background:var(--c)}\n"
	"svg{display:block;width:100%}text{fill:var(--dim);font-size:10px}"
	".name{fill:var(--ink);font-size:13px}.failed{fill:var(--c)}\n"
	".grid{stroke:var(--rule)}.bar{fill:var(--c)}.flow{stroke:var(--c)}"
	".area{fill:var(--c);fill-opacity:.2;stroke:var(--c);stroke-width:1.2}"
	".fault{stroke:var(--c);stroke-dasharray:3 2}\n"
	"table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
	"th,td{padding:2px 18px 2px 0;text-align:left;white-space:nowrap}.n{text-align:right}"
	"td.dim{padding-left:24px;white-space:normal;font-size:12px}.peers svg{width:300px}\n"
	"</style>\n<h1>rdmatrace report</h1>\n";

static void write_items(GString *out, json_object *items)
{
	size_t count = json_length(items);

	html(out, "<ul>");
	for (size_t i = 0; i < MIN(count, MAX_ITEMS); i++)
		html(out, "<li>%s", json_object_get_string(json_object_array_get_idx(items, i)));
	if (count > MAX_ITEMS)
		html(out, "<li>and %s more", text_count(count - MAX_ITEMS).s);
	html(out, "</ul>");
}

static void write_findings(GString *out, json_object *report)
{
	json_object *findings = json_at(report, "/findings");
	json_object *blind_spots = json_at(report, "/coverage/blind_spots");
	size_t count = json_length(findings);

	html(out, "<h2>Findings</h2>\n");
	if (!count)
		html(out, "<article class='clean'><h3>Nothing wrong was found.</h3></article>\n");
	for (size_t i = 0; i < MIN(count, MAX_FINDINGS); i++) {
		json_object *finding = json_object_array_get_idx(findings, i);
		const char *severity = json_text_at(finding, "/severity");

		html(out, "<article class='%s'><h3><span>%s: %s</span> %s</h3>", severity, severity,
		     json_text_at(finding, "/kind"), json_text_at(finding, "/summary"));
		html(out, "<p class='dim'>%s, at time %s", json_text_at(finding, "/process"),
		     json_text_at(finding, "/time"));
		if (json_count_at(finding, "/count") > 1)
			html(out, "; %s times in all",
			     text_count(json_count_at(finding, "/count")).s);
		html(out, "</p>");
		write_items(out, json_at(finding, "/evidence"));
		html(out, "<p><b>What to do:</b> %s</p></article>\n",
		     json_text_at(finding, "/advice"));
	}
	if (count > MAX_FINDINGS)
		html(out, "<p class='dim'>and %s more, which the text report lists</p>\n",
		     text_count(count - MAX_FINDINGS).s);
	if (!json_length(blind_spots))
		return;
	html(out, "<article class='note'><b>What the trace does not show</b>");
	write_items(out, blind_spots);
	html(out, "</article>\n");
}

static void write_totals(GString *out, json_object *stats)
{
	html(out, "<dl>");
	for (const struct column *column = totals_columns; column->heading; column++) {
		g_autofree char *text = cell_text(column, stats);

		html(out, "<div><dt>%s<dd>%s</div>", column->heading, text);
	}
	html(out, "</dl>\n");
}

static void write_row(GString *out, const struct sheet *sheet, char **cells)
{
	html(out, "\n<tr>");
	for (unsigned int n = 0; n < sheet->columns->len; n++) {
		const struct column *column = sheet->columns->pdata[n];

		if (!cell_is_list(column->cell))
			html(out, "<%s class='%s'>%s", cells ? "td" : "th",
			     cell_is_number(column->cell) ? "n" : "",
			     cells ? cells[n] : column->heading);
		else if (cells && *cells[n])
			html(out, "<tr><td class='dim' colspan='%u'>%s: %s", sheet->columns->len,
			     column->heading, cells[n]);
	}
}

static void write_process(GString *out, json_object *process)
{
	const char *cmdline = json_text_at(process, "/cmdline");
	g_autofree char *command =
		g_utf8_substring(cmdline, 0, MIN(g_utf8_strlen(cmdline, -1), MAX_COMMAND));

	html(out, "<details><summary>%s <span class='dim'>%s</span></summary>",
	     json_text_at(process, "/name"), command);
	for (const struct table *table = stat_tables; table->title; table++) {
		struct sheet sheet;

		sheet_fill(&sheet, table, process, MAX_ROWS);
		if (sheet.rows->len) {
			html(out, "<h3>%s</h3><table>", table->title);
			write_row(out, &sheet, NULL);
			for (unsigned int i = 0; i < sheet.rows->len; i++)
				write_row(out, &sheet, sheet.rows->pdata[i]);
			html(out, "</table>\n");
		}
		if (sheet.left_out)
			html(out, "<p class='dim'>and %s more</p>", text_count(sheet.left_out).s);
		sheet_clear(&sheet);
	}
	html(out, "</details>\n");
}

static int most_errors_first(const void *a, const void *b)
{
	uint64_t left = json_count_at(*(json_object **)a, "/totals/error_completions");
	uint64_t right = json_count_at(*(json_object **)b, "/totals/error_completions");

	return (left < right) - (left > right);
}

static void write_processes(GString *out, json_object *stats)
{
	json_object *processes = json_at(stats, "/processes");
	size_t count = json_length(processes);

	html(out, "<h2>Processes</h2>\n");
	if (count > MAX_PROCESSES)
		json_object_array_sort(processes, most_errors_first);
	for (size_t i = 0; i < MIN(count, MAX_PROCESSES); i++)
		write_process(out, json_object_array_get_idx(processes, i));
	if (count > MAX_PROCESSES)
		html(out,
		     "<p class='dim'>and %s more, which <code>rdmatrace stat</code> shows</p>\n",
		     text_count(count - MAX_PROCESSES).s);
}

static void write_subject(GString *out, const struct page *page, const struct trace *trace)
{
	g_autoptr(GDateTime) start =
		g_date_time_new_from_unix_utc(model_start(page->model) / 1000000000);
	g_autofree char *when = g_date_time_format(start, "%F %T UTC");
	const GPtrArray *hosts = trace_hosts(trace);
	unsigned int count = trace_processes(trace)->len;
	g_autofree char *where = hosts->len == 1
					 ? text_escape(((struct host *)hosts->pdata[0])->name)
					 : g_strdup_printf("%u hosts", hosts->len);

	if (count)
		html(out, "<p class='dim'>%s process%s on %s, from %s</p>\n", text_count(count).s,
		     count == 1 ? "" : "es", where, when);
}

void page_write(const struct page *page, FILE *file, json_object *report, const struct trace *trace,
		struct symbols *symbols)
{
	json_object *stats = stats_to_json(page->stats, trace, symbols);
	g_autoptr(GString) out = g_string_new(head);

	write_subject(out, page, trace);
	write_findings(out, report);
	if (json_length(json_at(stats, "/processes"))) {
		write_totals(out, stats);
		chart_series(out, page->series, trace_epoch(trace));
		chart_histograms(out, stats);
		chart_connections(out, stats);
		chart_peers(out, stats);
		write_processes(out, stats);
	}
	if (json_length(json_at(stats, "/kernels")))
		html(out, "<h2>Kernel</h2>\n");
	for_each_json(kernel, json_at(stats, "/kernels"))
		write_process(out, kernel);
	fwrite(out->str, 1, out->len, file);
	json_object_put(stats);
}

struct page *page_new(struct model *model)
{
	struct page *page = g_new(struct page, 1);

	page->model = model;
	page->stats = stats_new(model);
	page->series = series_new(model);
	return page;
}

void page_free(struct page *page)
{
	if (!page)
		return;
	stats_free(page->stats);
	series_free(page->series);
	g_free(page);
}
