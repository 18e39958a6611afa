// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/top.h"

#include <unistd.h>

#include "rdmatrace/cli.h"
#include "rdmatrace/options.h"

#define MIN_INTERVAL_S 0.05
#define MAX_INTERVAL_S 86400
#define LOG_WIDTH 136

struct arguments {
	const char *dir;
	struct top_view view;
	double interval;
	int count;
	gboolean batch;
};

static bool choose(const char *option, const char *word, const char *const *words,
		   unsigned int *choice)
{
	g_autofree char *list = NULL;

	if (!word)
		return true;
	for (*choice = 0; words[*choice]; ++*choice)
		if (!g_ascii_strcasecmp(word, words[*choice]))
			return true;
	list = g_strjoinv(", ", (char **)words);
	cli_message("%s takes one of %s; not '%s'", option, list, word);
	return false;
}

static bool parse(int argc, char **argv, struct arguments *given)
{
	g_autofree char *sort = NULL, *rows = NULL;
	const GOptionEntry entries[] = {
		{"batch", 'b', 0, G_OPTION_ARG_NONE, &given->batch,
		 "Print one table after another, with whole numbers"},
		{"interval", 'd', 0, G_OPTION_ARG_DOUBLE, &given->interval,
		 "Wait this long between two tables (1)", "SECONDS"},
		{"count", 'n', 0, G_OPTION_ARG_INT, &given->count, "End after N tables", "N"},
		{"sort", 's', 0, G_OPTION_ARG_STRING, &sort,
		 "Sort by this column, greatest first (send)", "COLUMN"},
		{"reverse", 'r', 0, G_OPTION_ARG_NONE, &given->view.reverse, "Sort the other way"},
		{"rows", 0, 0, G_OPTION_ARG_STRING, &rows, "Show only process, qp or cq rows",
		 "KIND"},
		{"totals", 't', 0, G_OPTION_ARG_NONE, &given->view.totals,
		 "Show counts since the start, not rates"},
		{},
	};
	const struct syntax syntax = {
		.operands = "[DIR]",
		.summary =
			"Watch each `rdmatrace record` on this machine that writes in DIR, or each "
			"of yours:\nrates, latency, depth, empty polls and errors by process, QP "
			"and CQ.",
		.tables = {entries},
	};
	char **dirs = options_parse(&syntax, argc, argv);

	if (!dirs)
		return false;
	given->dir = dirs[0];
	if (dirs[0] && dirs[1])
		cli_message("name one folder, or none for every recording of yours");
	else if (!(given->interval >= MIN_INTERVAL_S && given->interval <= MAX_INTERVAL_S))
		cli_message("--interval takes from %g to %d seconds", MIN_INTERVAL_S,
			    MAX_INTERVAL_S);
	else if (given->count < 0)
		cli_message("--count takes a number of tables, or 0 for no limit");
	else
		return choose("--sort", sort, top_sort_names, &given->view.sort) &&
		       choose("--rows", rows, top_kind_names, &given->view.kind);
	return false;
}

/* All but the rows begin with '#'. False if the output is broken. */
static bool print_table(const struct top_sample *sample, const struct top_view *view)
{
	struct top_table table;

	top_table_make(&table, sample, view, LOG_WIDTH);
	for (unsigned int i = 0; i < table.summary->len; i++)
		printf("# %s\n", (const char *)table.summary->pdata[i]);
	printf("#%s\n", table.heading + 1);
	for (unsigned int i = 0; i < table.lines->len; i++)
		puts(table.lines->pdata[i]);
	putchar('\n');
	top_table_clear(&table);
	return !fflush(stdout);
}

/* Takes the first sample. Returns whether it was the recordings that ended. */
static bool watch(struct arguments *given, struct top_sample *sample)
{
	int64_t deadline = g_get_monotonic_time();

	for (int64_t shown = 1; sample; shown++) {
		struct top_sample *before = sample;
		bool is_last = shown == given->count, goes_on;

		deadline = MAX(deadline + (int64_t)(given->interval * G_USEC_PER_SEC),
			       g_get_monotonic_time());
		goes_on = given->batch ? print_table(sample, &given->view)
				       : top_screen_show(sample, &given->view, deadline);
		if (is_last || !goes_on) {
			top_sample_free(sample);
			return false;
		}
		for (int64_t left; (left = deadline - g_get_monotonic_time()) > 0;)
			g_usleep(left);
		sample = top_sample_take(given->dir, before, NULL);
		top_sample_free(before);
	}
	return true;
}

static bool has_screen(void)
{
	const char *terminal = g_getenv("TERM");

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal &&
	       strcmp(terminal, "dumb") != 0;
}

int cmd_top(int argc, char **argv)
{
	struct arguments given = {.view.kind = TOP_ALL_KINDS, .interval = 1};
	g_autoptr(GError) error = NULL;
	struct top_sample *sample;
	bool have_ended;

	if (!parse(argc, argv, &given))
		return EXIT_TROUBLE;
	given.batch |= !has_screen();
	given.view.exact = given.batch;
	sample = top_sample_take(given.dir, NULL, &error);
	if (!sample) {
		cli_message("%s", error->message);
	} else if (sample->without_counters == sample->answers->len) {
		cli_message(
			"a recording made with --lttng-only, --relay or --pid has no counters, as "
			"its events do not pass through the recorder; record without them");
	} else if (!given.batch && !top_screen_open()) {
		cli_message("the terminal '%s' is unknown; set TERM, or use --batch",
			    g_getenv("TERM"));
	} else {
		have_ended = watch(&given, sample);
		if (!given.batch)
			top_screen_close();
		if (have_ended)
			cli_message("no recording is running any more");
		return 0;
	}
	top_sample_free(sample);
	return EXIT_TROUBLE;
}
