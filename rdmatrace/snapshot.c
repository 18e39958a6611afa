// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>

#include "rdmatrace/cli.h"
#include "rdmatrace/options.h"
#include "reader/text.h"
#include "recorder/live_client.h"

/* 1 if it saved, 0 if it is no flight recorder, -1 if it failed. */
static int ask_to_save(uint64_t token)
{
	g_autoptr(GError) error = NULL;
	g_autofree struct live_answer *answer = live_ask(token, LIVE_SNAPSHOT, &error);
	g_autofree char *path = answer ? text_escape(answer->path) : NULL;

	if (!answer || *answer->failure) {
		cli_message("%s", answer ? answer->failure : error->message);
		return -1;
	}
	if (answer->is_flight)
		puts(path);
	return answer->is_flight;
}

int cmd_snapshot(int argc, char **argv)
{
	static const struct syntax syntax = {
		.operands = "[DIR]",
		.summary =
			"Make each `rdmatrace record --flight` on this machine that writes in DIR, "
			"or each of\nyours, save its window now. Prints the folders that were "
			"written.",
	};
	char **dirs = options_parse(&syntax, argc, argv);
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) tokens = NULL;
	bool saved = false, failed = false;

	if (!dirs)
		return EXIT_TROUBLE;
	if (dirs[0] && dirs[1]) {
		cli_message("name one folder, or none for every flight recorder of yours");
		return EXIT_TROUBLE;
	}
	tokens = live_find_under(dirs[0], &error);
	if (!tokens) {
		cli_message("%s", error->message);
		return EXIT_TROUBLE;
	}
	for (unsigned int i = 0; i < tokens->len; i++) {
		int result = ask_to_save(g_array_index(tokens, uint64_t, i));

		saved |= result > 0;
		failed |= result < 0;
	}
	if (!saved && !failed)
		cli_message("the recording writes all its events already; only `rdmatrace record "
			    "--flight` has a window to save");
	return saved && !failed ? 0 : EXIT_TROUBLE;
}
