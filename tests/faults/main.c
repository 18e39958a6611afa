// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <sys/socket.h>

#include "tests/faults/faults.h"
#include "tests/programs/options.h"

struct asked asked = {
	.role = "both",
	.address = "127.0.0.1",
	.port = 18515,
	.size = 4096,
	.excess = 3217,
	.wr_id = 7,
	.warm_up = 2,
	.behind = 3,
	.client_mtu = 1024,
	.server_mtu = 512,
};

static const struct option_row options[] = {
	{"role", "both (two threads), or the client or server alone", .text = &asked.role},
	{"address", "where a lone server waits for its client", .text = &asked.address},
	{"port", "for that, and for the connection manager", .number = &asked.port},
	{"device", "the device, if not the first", .text = &asked.device},
	{"extended", "use ibv_wr_* and ibv_start_poll", .flag = &asked.extended},
	{"opcode", "write, write_imm, read, send, send_imm or atomic", .text = &asked.opcode},
	{"size", "bytes in a request or a registration", .number = &asked.size},
	{"excess", "by how much a range, length or limit is passed", .number = &asked.excess},
	{"wr-id", "the culprit's", .number = &asked.wr_id},
	{"warm-up", "good requests that complete first", .number = &asked.warm_up},
	{"ahead", "good requests chained before the culprit", .number = &asked.ahead},
	{"behind", "good requests chained after it", .number = &asked.behind},
	{"count", "objects or repeats, if not the scenario's own", .number = &asked.count},
	{"delay-ms", "how long a slow end takes, if not the scenario's own",
	 .number = &asked.delay_ms},
	{"client-mtu", "for mtu-mismatch", .number = &asked.client_mtu},
	{"server-mtu", "for mtu-mismatch", .number = &asked.server_mtu},
	{"hang", "instead of cleaning up, stay until killed", .flag = &asked.hang},
	{},
};

static const struct scenario *const families[] = {
	peer_scenarios,	 access_scenarios, refusal_scenarios, queue_scenarios,
	usage_scenarios, cm_scenarios,	   mad_scenarios,     healthy_scenarios,
	drop_scenarios,	 slip_scenarios,   ending_scenarios,
};

static const struct scenario *chosen;

static void usage(void)
{
	puts("Usage: faults SCENARIO [OPTION]...\n"
	     "Commits one fault, and prints what is true of it as one line of JSON. Give two lone "
	     "ends\n"
	     "the same options, and merge their lines. \"site\" is the culprit call's file and "
	     "line.\n"
	     "A scenario that hangs prints its line first, with \"hangs\": true. Exits with 1 if "
	     "the\n"
	     "symptom is not the one meant. A name is the kind of finding, a dot, and a variant.\n"
	     "\nScenarios, with their number of ends:");
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		for (const struct scenario *row = families[i]; row->name; row++)
			printf("  %-34s %d  %s\n", row->name, row->ends == TWO_ENDS ? 2 : 1,
			       row->help);
}

static const struct scenario *find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		for (const struct scenario *row = families[i]; row->name; row++)
			if (strcmp(row->name, name) == 0)
				return row;
	errx(2, "no scenario \"%s\": see --help", name);
}

static void *play(void *argument)
{
	struct end *end = argument;

	end_open(end);
	chosen->run(end);
	end_close(end);
	return NULL;
}

static void play_both(struct end *client, struct end *server)
{
	pthread_t thread;
	int sockets[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets));
	client->socket = sockets[0];
	server->socket = sockets[1];
	MUST(pthread_create(&thread, NULL, play, server));
	play(client);
	MUST(pthread_join(thread, NULL));
}

static bool is_role(const char *role)
{
	return strcmp(asked.role, role) == 0;
}

int main(int argc, char **argv)
{
	static struct end client = {.is_client = true, .socket = -1}, server;

	if (parse_options(argc, argv, options, usage) != argc - 1)
		errx(2, "name one scenario: see --help");
	chosen = find(argv[argc - 1]);
	if (!is_role("both") && !is_role("client") && !is_role("server"))
		errx(2, "--role takes both, client or server, not \"%s\"", asked.role);
	if (chosen->ends == ONE_END && is_role("server"))
		errx(2, "%s has no server: leave out --role", chosen->name);
	if (!asked.opcode)
		asked.opcode = chosen->opcode ? chosen->opcode : "write";
	client.opcode = server.opcode = rig_parse_opcode(asked.opcode);
	facts_init();
	fact_text("scenario", chosen->name);
	fact_text("opcode", asked.opcode);

	if (chosen->ends == ONE_END) {
		play(&client);
	} else if (is_role("both")) {
		play_both(&client, &server);
	} else if (is_role("client")) {
		client.socket = link_connect(asked.address, asked.port);
		play(&client);
	} else {
		server.socket = link_listen(asked.address, asked.port);
		play(&server);
	}
	facts_print(false);
	return 0;
}
