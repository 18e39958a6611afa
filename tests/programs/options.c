// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/programs/options.h"

#define MAX_OPTIONS 64

static void print_rows(const struct option_row *row)
{
	puts("\nOptions:");
	for (; row->name; row++) {
		int width = printf("  --%s%s", row->name,
				   row->number ? " N"
				   : row->text ? " WORD"
					       : "");

		printf("%*s%s", 24 - width, "", row->help);
		if (row->number && *row->number)
			printf(" (%" PRIu64 ")", *row->number);
		if (row->text && *row->text)
			printf(" (%s)", *row->text);
		putchar('\n');
	}
}

static uint64_t parse_number(const char *name, const char *text)
{
	uint64_t number;
	char *end;

	errno = 0;
	number = strtoull(text, &end, 0);
	if (errno || *end || !isdigit((unsigned char)*text))
		errx(2, "--%s takes a number, not \"%s\"", name, text);
	return number;
}

int parse_options(int argc, char **argv, const struct option_row *rows, void (*usage)(void))
{
	struct option options[MAX_OPTIONS] = {};
	int count, index, found;

	for (count = 0; rows[count].name; count++)
		options[count] = (struct option){rows[count].name, !rows[count].flag, NULL, count};
	options[count] = (struct option){"help", no_argument, NULL, count};
	while ((found = getopt_long(argc, argv, "", options, &index)) != -1) {
		const struct option_row *row;

		if (found == '?')
			exit(2);
		row = &rows[index];
		if (row->flag) {
			*row->flag = true;
		} else if (row->number) {
			*row->number = parse_number(row->name, optarg);
		} else if (row->text) {
			*row->text = optarg;
		} else {
			usage();
			print_rows(rows);
			exit(0);
		}
	}
	return optind;
}
