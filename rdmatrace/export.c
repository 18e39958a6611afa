// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>

#include "rdmatrace/cli.h"
#include "rdmatrace/filter.h"
#include "rdmatrace/timeline/timeline.h"
#include "reader/text.h"

/* About where a browser runs out of memory for Perfetto's viewer. */
#define UNWIELDY ((off_t)256 << 20)

static int export(struct filter *filter, const char *path)
{
	FILE *file = cli_create(path);
	struct timeline *timeline;
	const struct event *event;
	bool chosen;
	off_t size;

	if (!file)
		return EXIT_TROUBLE;
	timeline = timeline_new(filter_trace(filter), file);
	while (!ferror_unlocked(file) && (event = filter_next(filter, &chosen)))
		timeline_feed(timeline, event, chosen);
	timeline_finish(timeline);
	size = ftello(file);
	if (!cli_close(file, path))
		return EXIT_TROUBLE;
	if (size > UNWIELDY)
		cli_message("%s is %s, which may be too much for Perfetto's viewer; --since and "
			    "--until choose a part",
			    path, text_size(size).s);
	return 0;
}

int cmd_export(int argc, char **argv)
{
	const GOptionEntry entries[] = {
		{"perfetto", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, cli_take_output,
		 "Write Perfetto's format to FILE, or to standard output for -", "FILE"},
		{},
	};
	struct filter *filter =
		filter_open("Write a trace as a timeline of threads, QPs, CQs and CM ids.\n"
			    "A request is drawn if its post or its completion passes the filters.",
			    entries, argc, argv);
	int status = EXIT_TROUBLE;

	if (!filter)
		return status;
	if (cli_output())
		status = export(filter, cli_output());
	else
		cli_message("say where to write: rdmatrace export --perfetto FILE DIR");
	filter_close(filter);
	return status;
}
