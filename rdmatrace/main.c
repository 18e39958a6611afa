// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "rdmatrace/cli.h"

struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
	/* It starts the user's program, which must inherit this process just as it was given. */
	bool launches;
};

static const struct command commands[] = {
	{"record", cmd_record, "Run a command and trace it", .launches = true},
	{"show", cmd_show, "Print the events, in the kernel's text format"},
	{"stat", cmd_stat, "Print counts, rates and histograms"},
	{"export", cmd_export, "Write a timeline for Perfetto"},
	{"report", cmd_report, "Say what went wrong, why, and what to change"},
	{"snapshot", cmd_snapshot, "Make a running flight recorder save its window"},
	{"top", cmd_top, "Watch running recordings: rates, latency, depth and errors"},
	{"check", cmd_check, "Say what this machine has and lacks for tracing"},
	{},
};

static int print_help(void)
{
	puts("Usage: rdmatrace COMMAND [OPTION]... [ARGUMENT]...\n\n"
	     "Trace RDMA programs, and say what went wrong.\n\nCommands:");
	for (const struct command *command = commands; command->name; command++)
		printf("  %-9s %s\n", command->name, command->summary);
	puts("\nTo begin:\n  rdmatrace record -o DIR -- PROGRAM [ARGUMENT]...\n"
	     "  rdmatrace report DIR\n\n"
	     "`rdmatrace COMMAND --help` lists a command's options; --version prints the version.");
	return 0;
}

static void prepare_to_read(void)
{
	struct rlimit files;

	/* Numbers stay in the C locale, so that JSON stays JSON. */
	setlocale(LC_CTYPE, "");
	/* A closed pipe ends the command without a word, whatever the caller had set. */
	signal(SIGPIPE, SIG_DFL);
	/* libbabeltrace2 holds every stream of every trace open. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int run(const struct command *command, int argc, char **argv)
{
	g_autofree char *name = g_strconcat("rdmatrace ", command->name, NULL);

	g_set_prgname(name);
	if (command->launches)
		return command->run(argc, argv);
	prepare_to_read();
	return cli_check_output(command->run(argc, argv));
}

int main(int argc, char **argv)
{
	static char *help_arguments[] = {NULL, "--help", NULL};

	if (argc < 2) {
		cli_message("no command given; see `rdmatrace --help`");
		return EXIT_TROUBLE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts(CLI_VERSION);
		return cli_check_output(0);
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		if (argc == 2)
			return cli_check_output(print_help());
		help_arguments[0] = argv[2];
		argv = help_arguments;
		argc = 2;
	} else {
		argv++;
		argc--;
	}
	for (const struct command *command = commands; command->name; command++)
		if (!strcmp(argv[0], command->name))
			return run(command, argc, argv);
	cli_message("'%s' is not a command; see `rdmatrace --help`", argv[0]);
	return EXIT_TROUBLE;
}
