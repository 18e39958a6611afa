/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A subcommand's command line. */
#ifndef RDMATRACE_OPTIONS_H
#define RDMATRACE_OPTIONS_H

#include <glib.h>
#include <stdbool.h>

struct syntax {
	/* These two are for --help. */
	const char *operands;
	const char *summary;
	/* Up to the first NULL. Every command also takes --help and --version. */
	const GOptionEntry *tables[4];
	/* What the entries' callbacks are given. */
	void *data;
	/* The first operand ends the options, as the words after it are another command's. */
	bool is_strict;
};

/*
 * Gives the operands, which are the end of argv. On NULL, the reason has been printed. --help and
 * --version end the process.
 */
char **options_parse(const struct syntax *syntax, int argc, char **argv);

#endif
