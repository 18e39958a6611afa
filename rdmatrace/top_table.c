// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/top.h"
#include "reader/text.h"

#define PID_WIDTH 7
#define RANK_WIDTH 4
#define EXACT_WIDTH 11
#define MIN_NAME_WIDTH 9
#define MAX_NAME_WIDTH 20
/* The most that a narrow column shows in full. */
#define MAX_PLAIN 99999

const char *const top_sort_names[] = {"send", "recv",  "bytes", "comp", "empty", "lat",
				      "max",  "depth", "err",	"name", NULL};
const char *const top_kind_names[] = {"process", "qp", "cq", "all", NULL};

static bool is_duration(enum top_column column)
{
	return column == TOP_LAT || column == TOP_MAX;
}

static int width_of(const struct top_view *view, enum top_column column)
{
	return view->exact ? EXACT_WIDTH : is_duration(column) ? 7 : 5;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_name(const struct live_row *a, const struct live_row *b)
{
	return COMPARE(a->rank, b->rank)	   ?:
	       COMPARE(a->pid, b->pid)	   ?:
	       COMPARE(a->proc, b->proc)	   ?:
	       COMPARE(a->kind, b->kind)	   ?:
	       COMPARE(a->qp_num, b->qp_num) ?:
					       COMPARE(a->id, b->id);
}

/* Where all kinds are shown, a process keeps its QPs and then its CQs under it. */
static int in_order(const void *left, const void *right, void *arg)
{
	const struct top_row *a = *(struct top_row *const *)left;
	const struct top_row *b = *(struct top_row *const *)right;
	const struct top_view *view = arg;
	int order;

	if (view->kind == TOP_ALL_KINDS && a->process != b->process) {
		a = a->process;
		b = b->process;
	}
	if (a->now->kind != b->now->kind)
		return COMPARE(a->now->kind, b->now->kind);
	order = view->sort == TOP_BY_NAME ? by_name(a->now, b->now)
					  : COMPARE(b->values[view->totals][view->sort],
						    a->values[view->totals][view->sort]);
	return (view->reverse ? -order : order) ?: by_name(a->now, b->now);
}

/* In five characters, to three figures: "99999", "100k", "1.23M". */
static struct word scaled(double value)
{
	const char *unit = "kMGTPE";
	struct word word;

	for (value /= 1000; value >= 999.5 && unit[1]; value /= 1000)
		unit++;
	g_snprintf(word.s, sizeof(word.s), "%.*f%c", (value < 99.95) + (value < 9.995), value,
		   *unit);
	return word;
}

static struct word cell(const struct top_view *view, enum top_column column, double value)
{
	struct word word = {"-"};

	if (value < 0)
		return word;
	if (!view->exact && is_duration(column))
		return text_duration((uint64_t)value);
	if (!view->exact && value > MAX_PLAIN)
		return scaled(value);
	g_snprintf(word.s, sizeof(word.s), value > 0 && value < 1 ? "%.2f" : "%.0f", value);
	return word;
}

/* One word, so that a log splits at spaces. */
static char *name_of_row(const struct live_row *row, const struct top_view *view)
{
	const char *indent = view->kind == TOP_ALL_KINDS ? " " : "";
	GString *name;

	if (row->kind == LIVE_QP)
		return g_strdup_printf("%sqp:%u", indent, row->qp_num);
	if (row->kind == LIVE_CQ)
		return g_strdup_printf("%scq:%u", indent, row->id);
	name = g_string_new(NULL);
	text_append_escaped(name, *row->comm ? row->comm : "?", -1);
	if (view->exact)
		g_string_replace(name, " ", "\\x20", 0);
	return g_string_free(name, false);
}

/* Padded to `width` cells, and with `cut` no wider. */
static void append_name(GString *line, const char *name, int width, bool cut)
{
	for (const char *at = name; *at; at = g_utf8_next_char(at)) {
		gunichar letter = g_utf8_get_char(at);
		int cells = g_unichar_iszerowidth(letter) ? 0 : 1 + g_unichar_iswide(letter);

		if (cut && cells > width)
			break;
		g_string_append_unichar(line, letter);
		width -= cells;
	}
	g_string_append_printf(line, "%*s", MAX(width, 0), "");
}

struct layout {
	const struct top_view *view;
	bool has_ranks;
	int name_width;
};

static char *format_row(const struct layout *layout, const struct top_row *row)
{
	const struct top_view *view = layout->view;
	g_autofree char *name = name_of_row(row->now, view);
	GString *line = g_string_new(NULL);

	g_string_printf(line, "%*u ", PID_WIDTH, row->now->pid);
	if (layout->has_ranks && row->now->rank < 0)
		g_string_append_printf(line, "%*s ", RANK_WIDTH, "-");
	else if (layout->has_ranks)
		g_string_append_printf(line, "%*d ", RANK_WIDTH, row->now->rank);
	append_name(line, name, layout->name_width, !view->exact);
	for (int column = 0; column < TOP_COLUMNS; column++)
		g_string_append_printf(line, " %*s", width_of(view, column),
				       cell(view, column, row->values[view->totals][column]).s);
	return g_string_free(line, false);
}

static void make_heading(struct top_table *table, const struct layout *layout)
{
	GString *line = g_string_new(NULL);

	g_string_printf(line, "%*s %s", PID_WIDTH, "PID", layout->has_ranks ? "RANK " : "");
	table->sorted_at = line->len;
	table->sorted_length = strlen(top_sort_names[layout->view->sort]);
	append_name(line, "NAME", layout->name_width, false);
	for (int column = 0; column < TOP_COLUMNS; column++) {
		g_string_append_printf(line, " %*s", width_of(layout->view, column),
				       top_sort_names[column]);
		if (column == layout->view->sort)
			table->sorted_at = line->len - table->sorted_length;
	}
	table->heading = g_string_free(g_string_ascii_up(line), false);
}

G_GNUC_PRINTF(2, 3) static void summarize(struct top_table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(table->summary, text_escape_vprintf(format, args));
	va_end(args);
}

static void make_summary(struct top_table *table, const struct top_sample *sample,
			 const struct top_view *view)
{
	const struct live_answer *first = sample->answers->pdata[0];
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *clock = g_date_time_format(now, view->exact ? "%FT%T%z" : "%T");
	g_autofree char *what = view->totals ? g_strdup("totals since the start")
					     : g_strdup_printf("rates per second over %s",
							       text_duration(sample->span).s);

	if (sample->answers->len == 1)
		summarize(table, "%s  %s: %s", clock, first->path, first->command);
	else
		summarize(table, "%s  %u recordings", clock, sample->answers->len);
	summarize(table, "%u process%s; %s; events lost: %s", sample->processes,
		  sample->processes == 1 ? "" : "es", what, text_count(sample->lost).s);
	if (sample->without_counters)
		summarize(
			table,
			"No counters from %u: with --lttng-only, --relay or --pid there are none.",
			sample->without_counters);
}

void top_table_make(struct top_table *table, const struct top_sample *sample,
		    const struct top_view *view, int width)
{
	/* A log's columns are always the same. */
	struct layout layout = {view, view->exact};

	*table = (struct top_table){g_ptr_array_new_with_free_func(g_free),
				    .rows = g_ptr_array_new(),
				    .lines = g_ptr_array_new_with_free_func(g_free)};
	for (unsigned int i = 0; i < sample->rows->len; i++) {
		struct top_row *row = sample->rows->pdata[i];

		layout.has_ranks |= row->now->rank >= 0;
		if (view->kind == TOP_ALL_KINDS || view->kind == row->now->kind)
			g_ptr_array_add(table->rows, row);
	}
	g_ptr_array_sort_with_data(table->rows, in_order, (void *)view);
	width -= PID_WIDTH + 1 + (layout.has_ranks ? RANK_WIDTH + 1 : 0);
	for (int column = 0; column < TOP_COLUMNS; column++)
		width -= 1 + width_of(view, column);
	layout.name_width = CLAMP(width, MIN_NAME_WIDTH, MAX_NAME_WIDTH);
	make_summary(table, sample, view);
	make_heading(table, &layout);
	for (unsigned int i = 0; i < table->rows->len; i++)
		g_ptr_array_add(table->lines, format_row(&layout, table->rows->pdata[i]));
}

void top_table_clear(struct top_table *table)
{
	g_ptr_array_unref(table->summary);
	g_ptr_array_unref(table->rows);
	g_ptr_array_unref(table->lines);
	g_free(table->heading);
}
