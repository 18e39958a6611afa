// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "model/align.h"
#include "reader/text.h"

#define PROGRESS_EVERY_EVENTS 16384
#define PROGRESS_EVERY_US 250000

static struct {
	bool wanted;
	bool shown;
	unsigned int events;
	int64_t due;
} progress;

static gboolean no_align;
static char *output;

const GOptionEntry cli_open_options[] = {
	{"no-align", 0, 0, G_OPTION_ARG_NONE, &no_align, "Leave each host on its own wall clock"},
	{},
};

static bool is_terminal(int fd)
{
	return isatty(fd) && g_strcmp0(g_getenv("TERM"), "dumb");
}

static void erase_progress(void)
{
	if (progress.shown)
		fputs("\r\033[K", stderr);
	progress.shown = false;
}

void cli_hide_progress(void)
{
	erase_progress();
	progress.wanted = false;
}

void cli_message(const char *format, ...)
{
	g_autofree char *line = NULL;
	va_list args;

	va_start(args, format);
	line = text_escape_vprintf(format, args);
	va_end(args);
	erase_progress();
	fprintf(stderr, "rdmatrace: %s\n", line);
}

int cli_check_output(int status)
{
	if (!fflush(stdout) && !ferror(stdout))
		return status;
	cli_message("cannot write the output: %s", g_strerror(errno));
	return EXIT_TROUBLE;
}

struct trace *cli_open(char *const *paths)
{
	g_autoptr(GError) error = NULL;
	struct trace *trace;

	if (!paths[0]) {
		cli_message("no trace given; name the directory that `rdmatrace record` wrote");
		return NULL;
	}
	trace = trace_open(paths, &error);
	if (!trace)
		cli_message("%s", error->message);
	else if (!no_align)
		align_clocks(trace);
	progress.wanted = is_terminal(STDERR_FILENO);
	progress.due = g_get_monotonic_time() + PROGRESS_EVERY_US;
	return trace;
}

const struct event *cli_next(struct trace *trace)
{
	const struct event *event = trace_next(trace);

	if (!event) {
		erase_progress();
	} else if (progress.wanted && ++progress.events % PROGRESS_EVERY_EVENTS == 0 &&
		   g_get_monotonic_time() >= progress.due) {
		fprintf(stderr, "\rReading the trace: %d%%", (int)(100 * trace_progress(trace)));
		progress.shown = true;
		progress.due = g_get_monotonic_time() + PROGRESS_EVERY_US;
	}
	return event;
}

void cli_tell_gaps(const struct trace *trace)
{
	const GPtrArray *gaps = trace_gaps(trace);

	fflush(stdout);
	if (trace_lost(trace))
		cli_message("events lost: %s; `rdmatrace show -e lost` says where",
			    text_count(trace_lost(trace)).s);
	for (unsigned int i = 0; i < gaps->len; i++)
		cli_message("%s", (const char *)gaps->pdata[i]);
}

/* When the file is forgotten, the word in its place is a trace or another option. */
gboolean cli_take_output(const char *option, const char *path, void *data, GError **error)
{
	bool is_option = path[0] == '-' && path[1];

	if (is_option || g_file_test(path, G_FILE_TEST_IS_DIR)) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "%s needs the FILE to write before the traces, and '%s' is %s", option,
			    path, is_option ? "an option" : "a folder");
		return FALSE;
	}
	g_free(output);
	output = g_strdup(path);
	return TRUE;
}

const char *cli_output(void)
{
	return output;
}

FILE *cli_create(const char *path)
{
	FILE *file;
	int fd;

	if (!strcmp(path, "-"))
		return stdout;
	/* A view holds command lines and keys, for whose sake the trace is its owner's alone. */
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!file)
		cli_message("cannot write %s: %s; name a file in a directory that you can write to",
			    path, g_strerror(errno));
	return file;
}

bool cli_close(FILE *file, const char *path)
{
	bool failed = ferror(file);

	/* main() checks standard output. */
	if (file == stdout || (!fclose(file) && !failed))
		return true;
	cli_message("cannot write all of %s: %s", path, g_strerror(errno));
	return false;
}

const char *cli_colour(enum colour colour)
{
	static const char *const sequences[] = {
		[COLOUR_OFF] = "\033[0m",     [COLOUR_BOLD] = "\033[1m",
		[COLOUR_DIM] = "\033[2m",     [COLOUR_RED] = "\033[1;31m",
		[COLOUR_YELLOW] = "\033[33m", [COLOUR_CYAN] = "\033[36m",
	};
	static int wanted = -1;

	if (wanted < 0) {
		const char *refused = g_getenv("NO_COLOR");

		wanted = is_terminal(STDOUT_FILENO) && !(refused && *refused);
	}
	return wanted ? sequences[colour] : "";
}
