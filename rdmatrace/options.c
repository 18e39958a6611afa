// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * GOption converts the values and lays out the help. But it knows neither "-n1" nor a value that
 * may only follow "=", so getopt_long() reads the words, and GOption gets each as --NAME[=VALUE].
 */
#include "rdmatrace/options.h"

#include <getopt.h>
#include <limits.h>

#include "rdmatrace/cli.h"

/* The entries as getopt_long() takes them. */
struct getopt_tables {
	GString *letters;
	/* Of struct option. One with no letter has a `val` above any letter. */
	GArray *options;
};

static void add_entry(struct getopt_tables *tables, const GOptionEntry *entry)
{
	struct option option = {entry->long_name, required_argument, NULL,
				entry->short_name ?: UCHAR_MAX + 1 + (int)tables->options->len};

	if (entry->arg == G_OPTION_ARG_NONE || entry->flags & G_OPTION_FLAG_NO_ARG)
		option.has_arg = no_argument;
	else if (entry->flags & G_OPTION_FLAG_OPTIONAL_ARG)
		option.has_arg = optional_argument;
	g_array_append_val(tables->options, option);
	/* has_arg is also the number of colons. */
	if (entry->short_name)
		g_string_append_printf(tables->letters, "%c%.*s", entry->short_name, option.has_arg,
				       "::");
}

static const struct option *find(const struct option *option, int val)
{
	while (option->name && option->val != val)
		option++;
	return option->name ? option : NULL;
}

/* After getopt_long() has returned '?'. */
static char *misuse(const struct option *options, char *const *argv)
{
	const struct option *option = find(options, optopt);

	if (option)
		return g_strdup_printf("--%s %s value", option->name,
				       option->has_arg ? "needs a" : "takes no");
	return optopt ? g_strdup_printf("'-%c' is not an option", optopt)
		      : g_strdup_printf("'%s' is not an option", argv[optind - 1]);
}

/* Gives NULL, or what is wrong. */
static char *apply(GOptionContext *context, const struct getopt_tables *tables, int argc,
		   char **argv)
{
	const struct option *options = (const void *)tables->options->data;
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_auto(GStrv) line = NULL;
	g_autoptr(GError) error = NULL;
	int val;

	g_strv_builder_add(words, argv[0]);
	opterr = 0;
	while ((val = getopt_long(argc, argv, tables->letters->str, options, NULL)) != -1) {
		const struct option *option = find(options, val);
		g_autofree char *word = NULL;

		if (!option)
			return misuse(options, argv);
		word = g_strconcat("--", option->name, optarg ? "=" : NULL, optarg, NULL);
		g_strv_builder_add(words, word);
	}
	line = g_strv_builder_end(words);
	return g_option_context_parse_strv(context, &line, &error) ? NULL
								   : g_strdup(error->message);
}

static void print_help(GOptionContext *context)
{
	g_autofree char *text = g_option_context_get_help(context, true, NULL);
	g_autoptr(GString) help = g_string_new(text);

	/* ASCII reads the same in every locale. */
	g_string_replace(help, "\u2026]", "]...", 0);
	g_string_replace(help, "=[", "[=", 0);
	fputs(help->str, stdout);
}

static void add_table(GOptionGroup *group, struct getopt_tables *tables,
		      const GOptionEntry *entries)
{
	g_option_group_add_entries(group, entries);
	for (; entries->long_name; entries++)
		add_entry(tables, entries);
}

char **options_parse(const struct syntax *syntax, int argc, char **argv)
{
	gboolean help = FALSE, version = FALSE;
	const GOptionEntry common[] = {
		{"help", 'h', 0, G_OPTION_ARG_NONE, &help, "Print this help"},
		{"version", 'V', 0, G_OPTION_ARG_NONE, &version, "Print the version"},
		{},
	};
	g_autoptr(GOptionContext) context = g_option_context_new(syntax->operands);
	GOptionGroup *group = g_option_group_new("main", "", "", syntax->data, NULL);
	g_autoptr(GString) letters = g_string_new(syntax->is_strict ? "+" : "");
	g_autoptr(GArray) options = g_array_new(true, false, sizeof(struct option));
	struct getopt_tables tables = {letters, options};
	g_autofree char *problem = NULL;

	for (const GOptionEntry *const *entries = syntax->tables; *entries; entries++)
		add_table(group, &tables, *entries);
	add_table(group, &tables, common);
	g_option_context_set_main_group(context, group);
	g_option_context_set_summary(context, syntax->summary);
	g_option_context_set_help_enabled(context, false);

	problem = apply(context, &tables, argc, argv);
	if (help)
		print_help(context);
	else if (version)
		puts(CLI_VERSION);
	if (help || version)
		exit(cli_check_output(0));
	if (!problem)
		return argv + optind;
	cli_message("%s; see `%s --help`", problem, g_get_prgname());
	return NULL;
}
