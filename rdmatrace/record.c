// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "events/shm.h"
#include "rdmatrace/cli.h"
#include "rdmatrace/record.h"
#include "reader/text.h"
#include "recorder/command.h"
#include "recorder/error.h"
#include "recorder/files.h"

#define DEFAULT_BUFFER ((uint64_t)256 << 20)

struct arguments {
	char *output;
	char *events;
	char *buffer;
	gboolean lossless;
	gboolean lttng_only;
	gboolean all_polls;
};

static bool parse_size(const char *option, const char *text, uint64_t least, uint64_t most,
		       uint64_t *size, GError **error)
{
	static const char units[] = "KMGT";
	const char *unit;
	double value;
	char *rest;

	if (!text)
		return true;
	value = g_ascii_strtod(text, &rest);
	rest += *rest == ' ';
	unit = *rest ? strchr(units, g_ascii_toupper(*rest)) : NULL;
	if (unit) {
		value *= (double)((uint64_t)1 << 10 * (unit - units + 1));
		rest += 1 + (rest[1] == 'i');
	}
	rest += g_ascii_toupper(*rest) == 'B';
	if (*rest || !(value >= (double)least && value <= (double)most))
		return FAIL(error, "%s takes a size from %s to %s, such as 64M; not '%s'", option,
			    text_size(least).s, text_size(most).s, text);
	*size = (uint64_t)value;
	return true;
}

static bool parse_classes(const char *text, uint32_t *classes, GError **error)
{
	const struct name_table *table = &name_tables[NAMES_classes];
	g_auto(GStrv) words = g_strsplit(text ? text : "", ",", 0);

	*classes = text ? CLASS_BASE : CLASS_ALL;
	for (char **word = words; *word; word++) {
		unsigned int i = 0;

		while (i < table->count &&
		       g_ascii_strcasecmp(g_strstrip(*word), table->rows[i].word))
			i++;
		if (i == table->count)
			return FAIL(error,
				    "'%s' is not a class of events; --events takes any of "
				    "cm,mr,cq,requests,mad",
				    *word);
		*classes |= table->rows[i].value;
	}
	return true;
}

static bool settle(const struct arguments *given, struct recorder_settings *settings,
		   GError **error)
{
	settings->options = (given->lossless ? OPTION_LOSSLESS : 0) |
			    (given->lttng_only ? OPTION_LTTNG_ONLY : 0) |
			    (given->all_polls ? OPTION_ALL_POLLS : 0);
	settings->buffer_size = DEFAULT_BUFFER;
	if (!*settings->argv)
		return FAIL(error,
			    "no command given; try `rdmatrace record -- PROGRAM [ARGUMENT]...`");
	return parse_classes(given->events, &settings->classes, error) &&
	       parse_size("--buffer", given->buffer, SHM_SEGMENT_SIZE,
			  SHM_MAX_SEGMENTS * SHM_SEGMENT_SIZE, &settings->buffer_size, error);
}

static bool parse(int *argc, char ***argv, struct arguments *given)
{
	const GOptionEntry entries[] = {
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &given->output,
		 "Write the trace in DIR, which must be new or empty", "DIR"},
		{"events", 'e', 0, G_OPTION_ARG_STRING, &given->events,
		 "Record only these classes, of cm,mr,cq,requests,mad", "LIST"},
		{"all-polls", 0, 0, G_OPTION_ARG_NONE, &given->all_polls,
		 "Record each empty poll, not just their number"},
		{"lossless", 0, 0, G_OPTION_ARG_NONE, &given->lossless,
		 "Make the program wait when a buffer is full"},
		{"buffer", 0, 0, G_OPTION_ARG_STRING, &given->buffer,
		 "Let each process's unwritten events grow to SIZE (256M)", "SIZE"},
		{"lttng-only", 0, 0, G_OPTION_ARG_NONE, &given->lttng_only,
		 "Send the data path through LTTng too"},
		{},
	};
	GOptionContext *context = g_option_context_new("[--] COMMAND [ARGUMENT]...");

	g_option_context_set_summary(context,
				     "Run a command, and trace its RDMA calls and its children's.");
	g_option_context_add_main_entries(context, entries, NULL);
	/* What follows the command's name is the command's. */
	g_option_context_set_strict_posix(context, true);
	return cli_parse(context, argc, argv);
}

static void tell(const char *message)
{
	cli_message("%s", message);
}

static bool record(const struct arguments *given, char **command, int *wait_status, GError **error)
{
	struct recorder_settings settings = {.argv = command, .tell = tell};
	g_auto(Destination) destination = {};
	struct recorder_outcome outcome;

	if (!settle(given, &settings, error) ||
	    !destination_make(&destination, given->output, error))
		return false;
	settings.path = destination.absolute;
	if (!recorder_run(&settings, &outcome, error)) {
		destination_unmake(&destination);
		return false;
	}
	record_summarize(&destination, &outcome);
	*wait_status = outcome.wait_status;
	return true;
}

int cmd_record(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct arguments given = {};
	int wait_status = 0;
	bool recorded;

	if (!parse(&argc, &argv, &given))
		return EXIT_RECORDER_FAILED;
	argv += argc > 1 && !strcmp(argv[1], "--") ? 2 : 1;
	recorded = record(&given, argv, &wait_status, &error);
	g_free(given.output);
	g_free(given.events);
	g_free(given.buffer);
	if (recorded)
		return exit_like(wait_status);
	cli_message("%s", error->message);
	return error->code == EXIT_CANNOT_RUN || error->code == EXIT_NOT_FOUND
		       ? error->code
		       : EXIT_RECORDER_FAILED;
}
