// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "rdmatrace/cli.h"
#include "rdmatrace/failure.h"
#include "rdmatrace/filter.h"
#include "rdmatrace/format.h"
#include "rdmatrace/kernel_lines.h"
#include "rdmatrace/origins.h"
#include "reader/kernel.h"
#include "reader/text.h"

#define FLUSH_AT ((size_t)64 << 10)
#define NAME_WIDTH 16
#define THREAD_WIDTH 7
#define CACHED_PREFIXES 256

/* "comm-thread [pid] ", which is as costly to make as the rest of a line. */
struct prefix {
	const struct host *host;
	const struct process *process;
	uint32_t thread;
	GString *text;
};

struct show {
	const struct trace *trace;
	GString *out;
	/* With a kernel side, each line goes through these. */
	struct kernel_lines *lines;
	GString *line;
	/* NULL unless one of the next two is set. */
	struct origins *origins;
	bool names_callers;
	bool names_requests;
	int decimals;
	bool has_colour;
	struct prefix prefixes[CACHED_PREFIXES];
};

static const GString *prefix_of(struct show *show, const struct event *event)
{
	struct prefix *prefix = &show->prefixes[event->thread % CACHED_PREFIXES];
	g_autoptr(GString) name = NULL;

	if (prefix->host == event->host && prefix->process == event->process &&
	    prefix->thread == event->thread && event->id != EV_process_start)
		return prefix->text;
	name = g_string_new(NULL);
	format_process(name, show->trace, event->host, event->process);
	*prefix = (struct prefix){event->host, event->process, event->thread,
				  prefix->text ?: g_string_new(NULL)};
	g_string_printf(prefix->text, "%*s-%-*u [%03u] ", NAME_WIDTH, name->str, THREAD_WIDTH,
			event->thread, event->process ? event->process->pid : event->thread);
	return prefix->text;
}

static void pad(GString *out, size_t at, size_t since, size_t width)
{
	static const char spaces[NAME_WIDTH] = {[0 ... NAME_WIDTH - 1] = ' '};

	g_string_insert_len(out, (gssize)at, spaces,
			    (gssize)(width - MIN(width, out->len - since)));
}

static void append_prefix(struct show *show, GString *out, const struct event *event)
{
	const struct kernel_event *kernel = event->data;
	size_t start = out->len;

	if (event->id != EV_kernel) {
		const GString *prefix = prefix_of(show, event);

		text_append(out, prefix->str, prefix->len);
		return;
	}
	format_task(out, show->trace, event->host, kernel->comm,
		    (gssize)strnlen(kernel->comm, KERNEL_COMM_SIZE));
	pad(out, start, start, NAME_WIDTH);
	start = g_string_append_c(out, '-')->len;
	text_append_unsigned(out, event->thread, 1);
	pad(out, out->len, start, THREAD_WIDTH);
	text_append(out, " [cpu", 5);
	text_append_unsigned(out, kernel->cpu, 1);
	text_append(out, "] ", 2);
}

static void append_line(struct show *show, GString *out, const struct event *event)
{
	const struct kernel_event *kernel = event->id == EV_kernel ? event->data : NULL;
	const char *name =
		event->id == EV_kernel ? kernel->type->name : event_descs[event->id].name;

	append_prefix(show, out, event);
	text_append_seconds(out, event->time - trace_epoch(show->trace), show->decimals);
	text_append(out, ": ", 2);
	if (show->has_colour)
		g_string_append(out, cli_colour(event_is_error(event) ? COLOUR_RED
						: kernel	      ? COLOUR_YELLOW
								      : COLOUR_CYAN));
	if (kernel)
		text_append(out, KERNEL_PROVIDER ":", strlen(KERNEL_PROVIDER ":"));
	text_append(out, name, strlen(name));
	if (show->has_colour)
		g_string_append(out, cli_colour(COLOUR_OFF));
	g_string_append_c(out, ':');
	format_event_from(out, event->id, event->data,
			  show->names_callers ? origins_caller(show->origins, event) : NULL);
	if (show->names_requests)
		origins_append_request(show->origins, out, trace_epoch(show->trace),
				       show->decimals);
	if (event->replayed)
		g_string_append(out, " (from before the recording)");
	g_string_append_c(out, '\n');
}

static void add_line(struct show *show, const struct event *event)
{
	if (!show->lines) {
		append_line(show, show->out, event);
		return;
	}
	append_line(show, g_string_truncate(show->line, 0), event);
	kernel_lines_pass(show->lines, show->line);
	text_append(show->out, show->line->str, show->line->len);
}

static void flush(GString *out)
{
	fwrite(out->str, 1, out->len, stdout);
	g_string_truncate(out, 0);
}

static gboolean list_events(const char *option, const char *value, void *data, GError **error)
{
	for (int id = 0; id < EVENT_COUNT; id++)
		printf("%s:%s\n", event_descs[id].provider, event_descs[id].name);
	exit(cli_check_output(0));
}

int cmd_show(int argc, char **argv)
{
	gboolean nanoseconds = FALSE, source = FALSE;
	const GOptionEntry entries[] = {
		{"ns", 0, 0, G_OPTION_ARG_NONE, &nanoseconds, "Print times to the nanosecond"},
		{"source", 0, 0, G_OPTION_ARG_NONE, &source,
		 "Print each caller as its source line"},
		{"list", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, list_events,
		 "List the names of the events, and exit"},
		{},
	};
	struct filter *filter =
		filter_open("Print a trace's events in order, in the kernel's text format:\n"
			    "  COMMAND-THREAD [PID] SECONDS: EVENT: FIELDS",
			    entries, argc, argv);
	bool is_terminal = isatty(STDOUT_FILENO), chosen;
	const struct event *event;
	struct show show;

	if (!filter)
		return EXIT_TROUBLE;
	show = (struct show){
		.trace = filter_trace(filter),
		.out = g_string_sized_new(2 * FLUSH_AT),
		.lines = trace_kernel_types(filter_trace(filter)) ? kernel_lines_new() : NULL,
		.line = g_string_new(NULL),
		.names_callers = source,
		.names_requests = filter_errors_only(filter),
		.decimals = nanoseconds ? 9 : 6,
		.has_colour = *cli_colour(COLOUR_OFF),
	};
	if (show.names_callers || show.names_requests)
		show.origins = origins_new();
	/* A pager, or whatever else reads the pipe, has the terminal. */
	if (!is_terminal && lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0)
		cli_hide_progress();
	while ((event = filter_next(filter, &chosen)) && !ferror_unlocked(stdout)) {
		if (show.lines)
			kernel_lines_feed(show.lines, event);
		if (show.origins)
			origins_feed(show.origins, event);
		if (!chosen)
			continue;
		add_line(&show, event);
		if (is_terminal)
			cli_hide_progress();
		if (is_terminal || show.out->len >= FLUSH_AT)
			flush(show.out);
	}
	if (show.lines)
		kernel_lines_finish(show.lines, show.out);
	flush(show.out);

	g_clear_pointer(&show.lines, kernel_lines_free);
	g_clear_pointer(&show.origins, origins_free);
	g_string_free(show.line, TRUE);
	g_string_free(show.out, TRUE);
	for (int i = 0; i < CACHED_PREFIXES; i++)
		if (show.prefixes[i].text)
			g_string_free(show.prefixes[i].text, TRUE);
	filter_close(filter);
	return 0;
}
