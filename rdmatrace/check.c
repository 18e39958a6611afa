// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/check.h"

#include "rdmatrace/cli.h"
#include "rdmatrace/options.h"
#include "rdmatrace/json.h"

#define EXIT_LACKING 1
#define NAME_WIDTH 14

static const char *const verdict_names[VERDICTS] = {"ok", "limited", "missing"};

void check_tell(json_object *checks, const char *name, enum verdict verdict, const char *remedy,
		const char *format, ...)
{
	json_object *check = json_append_object(checks);
	g_autofree char *found = NULL;
	va_list args;

	va_start(args, format);
	found = g_strdup_vprintf(format, args);
	va_end(args);
	json_put_text(check, "name", name);
	json_put_text(check, "status", verdict_names[verdict]);
	json_put_text(check, "found", found);
	json_put_text(check, "remedy", remedy);
}

char *check_read(const char *path_format, ...)
{
	g_autofree char *path = NULL;
	va_list args;
	char *text;

	va_start(args, path_format);
	path = g_strdup_vprintf(path_format, args);
	va_end(args);
	return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

static enum verdict verdict_of(json_object *check)
{
	enum verdict verdict = VERDICT_OK;

	while (verdict < VERDICT_MISSING &&
	       strcmp(verdict_names[verdict], json_text_at(check, "/status")) != 0)
		verdict++;
	return verdict;
}

static void print_checks(json_object *checks, enum verdict worst)
{
	static const enum colour colours[VERDICTS] = {COLOUR_CYAN, COLOUR_YELLOW, COLOUR_RED};
	static const char *const conclusions[VERDICTS] = {
		"This machine has all that rdmatrace can use.",
		"RDMA programs can be traced here, with the limits above.",
		"RDMA programs cannot be traced here until what is missing is mended.",
	};

	for_each_json(check, checks) {
		enum verdict verdict = verdict_of(check);

		printf("%s%-8s%s %-*s %s\n", cli_colour(colours[verdict]), verdict_names[verdict],
		       cli_colour(COLOUR_OFF), NAME_WIDTH, json_text_at(check, "/name"),
		       json_text_at(check, "/found"));
		if (verdict != VERDICT_OK)
			printf("%8s %-*s -> %s\n", "", NAME_WIDTH, "",
			       json_text_at(check, "/remedy"));
	}
	printf("\n%s\n", conclusions[worst]);
}

int cmd_check(int argc, char **argv)
{
	gboolean as_json = FALSE;
	const GOptionEntry entries[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON, not text"},
		{},
	};
	const struct syntax syntax = {
		.summary = "Say what this machine has and lacks for tracing, with remedies.\n"
			   "Exits with 1 if something needed is missing.",
		.tables = {entries},
	};
	char **operands = options_parse(&syntax, argc, argv);
	enum verdict worst = VERDICT_OK;
	json_object *document, *checks;

	if (!operands)
		return EXIT_TROUBLE;
	if (*operands) {
		cli_message("check looks at this machine, and takes no argument; for a trace, use "
			    "`rdmatrace report`");
		return EXIT_TROUBLE;
	}
	document = json_object_new_object();
	checks = json_put_array(document, "checks");
	check_devices(checks);
	check_memlock(checks);
	check_library(checks);
	check_lttng(checks);
	check_shm(checks);
	check_clock(checks);
	check_kernel(checks);
	for_each_json(check, checks)
		worst = MAX(worst, verdict_of(check));
	json_put_text(document, "status", verdict_names[worst]);
	if (as_json)
		json_print(document);
	else
		print_checks(checks, worst);
	json_object_put(document);
	return worst == VERDICT_MISSING ? EXIT_LACKING : 0;
}
