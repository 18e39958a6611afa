/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the subcommands share. Results go to standard output, messages to standard error. */
#ifndef RDMATRACE_CLI_H
#define RDMATRACE_CLI_H

#include <stdio.h>

#include "reader/trace.h"

/* Bad usage, an unreadable trace, or output that could not be written. */
#define EXIT_TROUBLE 2

/* argv[0] is the subcommand's name. Each returns the exit status. */
int cmd_record(int argc, char **argv);
int cmd_snapshot(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_check(int argc, char **argv);
int cmd_show(int argc, char **argv);
int cmd_stat(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_export(int argc, char **argv);

#define CLI_VERSION "rdmatrace " RDMATRACE_VERSION

/* One line on standard error, after "rdmatrace: ". The whole of it is escaped. */
G_GNUC_PRINTF(1, 2) void cli_message(const char *format, ...);
/* Gives `status`; or says that standard output could not be written, and gives EXIT_TROUBLE. */
int cli_check_output(int status);

/* The options that cli_open() heeds. */
extern const GOptionEntry cli_open_options[];
/* Opens the NULL-terminated paths. On NULL, the reason has been printed. */
struct trace *cli_open(char *const *paths);
/* trace_next(), with progress on standard error if that is a terminal and the read is long. */
const struct event *cli_next(struct trace *trace);
/* For a view that writes to the terminal as it reads. */
void cli_hide_progress(void);
/* Says on standard error what the trace does not hold: its losses and its gaps. */
void cli_tell_gaps(const struct trace *trace);

/* The callback, with G_OPTION_FLAG_FILENAME, of the option that names a command's output file. */
gboolean cli_take_output(const char *option, const char *path, void *data, GError **error);
/* What it took, or NULL. */
const char *cli_output(void);
/* An output file; "-" is standard output. On NULL or false, the reason has been printed. */
FILE *cli_create(const char *path);
bool cli_close(FILE *file, const char *path);

enum colour {
	COLOUR_OFF,
	COLOUR_BOLD,
	COLOUR_DIM,
	COLOUR_RED,
	COLOUR_YELLOW,
	COLOUR_CYAN,
};

/* The escape sequence, or "" unless standard output is a terminal and NO_COLOR is unset. */
const char *cli_colour(enum colour colour);

#endif
