// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "events/shm.h"
#include "rdmatrace/cli.h"
#include "rdmatrace/options.h"
#include "rdmatrace/record.h"
#include "reader/text.h"
#include "recorder/command.h"
#include "recorder/error.h"
#include "recorder/files.h"

#define DEFAULT_BUFFER ((uint64_t)256 << 20)
#define DEFAULT_FLIGHT "64M"
#define DEFAULT_STALL "30"
#define MIN_FLIGHT ((uint64_t)16 << 10)
#define MIN_MAX_SIZE ((uint64_t)16 << 20)
#define MAX_SIZE ((uint64_t)1 << 50)

struct arguments {
	char *output;
	char *events;
	char *buffer;
	char *flight;
	char *max_size;
	char *relay;
	char *stall;
	int pid;
	gboolean lossless;
	gboolean lttng_only;
	gboolean all_polls;
	gboolean kernel;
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

static bool parse_stall(const struct arguments *given, uint64_t *ns, GError **error)
{
	const char *text = given->stall ?: DEFAULT_STALL;
	char *rest;
	double seconds = g_ascii_strtod(text, &rest);

	if (rest == text || *rest || !(seconds >= 0 && seconds < 1e9))
		return FAIL(error, "--stall takes a number of seconds, or 0 for never");
	if (given->stall && !given->flight)
		return FAIL(error, "--stall says when a flight recorder saves; add --flight, or "
				   "leave it out");
	*ns = (uint64_t)(seconds * 1e9);
	return true;
}

static bool parse_classes(const char *text, uint32_t *classes, GError **error)
{
	const struct name_table *table = &name_tables[NAMES_classes];
	g_auto(GStrv) words = g_strsplit(!text ? "" : *text ? text : ",", ",", 0);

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

/* A window and a cap need every event in the recorder's hands; a relay and --pid, in LTTng's. */
static bool choose_way(const struct arguments *given, uint32_t *options, GError **error)
{
	const char *by_lane = given->flight ? "--flight" : given->max_size ? "--max-size" : NULL;
	const char *by_lttng = given->relay	   ? "--relay"
			       : given->pid	   ? "--pid"
			       : given->lttng_only ? "--lttng-only"
						   : NULL;

	if (given->flight && given->max_size)
		return FAIL(error, "--flight and --max-size do not go together; choose one");
	if (given->kernel && (by_lane || given->relay))
		return FAIL(error,
			    "--kernel and %s do not go together; run `rdmatrace record --kernel` "
			    "beside it, and give the views both folders",
			    by_lane ?: "--relay");
	if (by_lane && by_lttng)
		return FAIL(error,
			    "%s and %s do not go together; choose one, or make an LTTng "
			    "session by hand as librdmatrace(7) shows",
			    by_lane, by_lttng);
	if (given->pid && (given->lossless || given->all_polls))
		return FAIL(error, "--lossless and --all-polls cannot be turned on in a running "
				   "process; leave them out with --pid");
	*options = (by_lane ? OPTION_LANE_ONLY : 0) | (by_lttng ? OPTION_LTTNG_ONLY : 0) |
		   (given->lossless ? OPTION_LOSSLESS : 0) |
		   (given->all_polls ? OPTION_ALL_POLLS : 0);
	return true;
}

static bool settle(const struct arguments *given, struct recorder_settings *settings,
		   GError **error)
{
	if (!*settings->argv && !given->pid && !given->kernel)
		return FAIL(error,
			    "no command given; try `rdmatrace record -- PROGRAM [ARGUMENT]...`");
	if (given->pid < 0 || (given->pid && *settings->argv))
		return FAIL(error, "--pid takes the number of a running process, and no command");
	if (given->relay && !g_str_has_prefix(given->relay, "net://") &&
	    !g_str_has_prefix(given->relay, "net6://"))
		return FAIL(error, "--relay takes net://HOST[:PORT[:PORT]][/PATH]; not '%s'",
			    given->relay);
	settings->pid = given->pid;
	settings->relay = given->relay;
	settings->kernel = given->kernel;
	settings->buffer_size = DEFAULT_BUFFER;
	return choose_way(given, &settings->options, error) &&
	       parse_stall(given, &settings->stall_ns, error) &&
	       parse_classes(given->events, &settings->classes, error) &&
	       parse_size("--flight", given->flight, MIN_FLIGHT, MAX_SIZE, &settings->flight_size,
			  error) &&
	       parse_size("--max-size", given->max_size, MIN_MAX_SIZE, MAX_SIZE,
			  &settings->max_size, error) &&
	       parse_size("--buffer", given->buffer, SHM_SEGMENT_SIZE,
			  SHM_MAX_SEGMENTS * SHM_SEGMENT_SIZE, &settings->buffer_size, error);
}

static gboolean take_flight(const char *option, const char *size, void *data, GError **error)
{
	struct arguments *given = data;

	g_free(given->flight);
	given->flight = g_strdup(size ?: DEFAULT_FLIGHT);
	return TRUE;
}

/* `command` points into the arguments as they were given. */
static bool check_flight_spelling(char **command, GError **error)
{
	uint64_t size;

	if (*command && !strcmp(command[-1], "--flight") &&
	    parse_size("--flight", *command, 1, MAX_SIZE, &size, NULL))
		return FAIL(error, "--flight takes its size after '='; write --flight=%s",
			    *command);
	return true;
}

/* Gives the command. */
static char **parse(int argc, char **argv, struct arguments *given)
{
	const GOptionEntry entries[] = {
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &given->output,
		 "Write the trace in DIR, which must be new or empty", "DIR"},
		{"events", 'e', 0, G_OPTION_ARG_STRING, &given->events,
		 "Record only these classes, of cm,mr,cq,requests,mad", "LIST"},
		{"kernel", 'k', 0, G_OPTION_ARG_NONE, &given->kernel,
		 "Record the kernel's RDMA events too, or with no command, only those"},
		{"flight", 0, G_OPTION_FLAG_OPTIONAL_ARG, G_OPTION_ARG_CALLBACK, take_flight,
		 "Keep the last SIZE (" DEFAULT_FLIGHT ") in memory, and save it only on trouble",
		 "[SIZE]"},
		{"stall", 0, 0, G_OPTION_ARG_STRING, &given->stall,
		 "With --flight, save when a send is owed for this long (" DEFAULT_STALL ")",
		 "SECONDS"},
		{"max-size", 0, 0, G_OPTION_ARG_STRING, &given->max_size,
		 "Delete the oldest events to keep the trace within SIZE", "SIZE"},
		{"relay", 0, 0, G_OPTION_ARG_STRING, &given->relay,
		 "Stream to the lttng-relayd at net://HOST[:PORT[:PORT]][/PATH]", "URL"},
		{"pid", 'p', 0, G_OPTION_ARG_INT, &given->pid,
		 "Record a running process that has librdmatrace.so preloaded", "PID"},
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
	const struct syntax syntax = {
		.operands = "[--] COMMAND [ARGUMENT]...",
		.summary = "Run a command, and trace its RDMA calls and its children's.",
		.tables = {entries},
		.data = given,
		.is_strict = true,
	};

	return options_parse(&syntax, argc, argv);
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
	if (!outcome.has_trace)
		destination_unmake(&destination);
	record_summarize(&destination, &settings, &outcome);
	*wait_status = outcome.wait_status;
	return true;
}

int cmd_record(int argc, char **argv)
{
	struct arguments given = {};
	char **command = parse(argc, argv, &given);
	g_autoptr(GError) error = NULL;
	int wait_status = 0;
	bool recorded;

	recorded = command && check_flight_spelling(command, &error) &&
		   record(&given, command, &wait_status, &error);
	g_free(given.output);
	g_free(given.events);
	g_free(given.buffer);
	g_free(given.flight);
	g_free(given.stall);
	g_free(given.max_size);
	g_free(given.relay);
	if (recorded)
		return exit_like(wait_status);
	if (!command)
		return EXIT_RECORDER_FAILED;
	cli_message("%s", error->message);
	return error->code == EXIT_CANNOT_RUN || error->code == EXIT_NOT_FOUND
		       ? error->code
		       : EXIT_RECORDER_FAILED;
}
