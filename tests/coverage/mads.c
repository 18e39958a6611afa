// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Management datagrams to the port's own GIDs. Three Gets are answered and a fourth times out. Each
 * way to register an agent is used once. Needs root.
 */
#include <stdio.h>

#include "tests/coverage/secret.h"
#include "tests/programs/mad.h"

enum {
	OUI_CLASS = 0x30,
	ANSWERED = 3
};

static struct rig rig;
static int port;

static void send_mad(int agent, void *umad, int gid_index, int timeout_ms)
{
	mad_address_to_own_gid(&rig, umad, gid_index);
	MUST(umad_send(port, agent, umad, MAD_SIZE, timeout_ms, 0));
}

static void send_get(int agent, void *umad, uint64_t tid, int gid_index, int timeout_ms)
{
	/* An SMP's M_Key is the first thing past the header. */
	fill_with_secret(umad_get_mad(umad), MAD_SIZE);
	mad_make_get(umad, tid, 5);
	send_mad(agent, umad, gid_index, timeout_ms);
}

static void receive(int agent, void *umad, int status)
{
	int length = MAD_SIZE;

	if (umad_recv(port, umad, &length, -1) != agent || umad_status(umad) != status)
		errx(1, "agent %d did not get a MAD with status %d", agent, status);
}

int main(void)
{
	struct umad_reg_attr serving = {MAD_CLASS, MAD_CLASS_VERSION,
					.method_mask = {1 << UMAD_METHOD_GET}};
	uint8_t oui[3] = {0x00, 0x14, 0x05};
	uint32_t server, second;
	int client;
	void *umad;

	rig_open(&rig, NULL, false);
	port = mad_open_port(&rig);
	MUST(umad_register2(port, &serving, &server));
	printf("second server: %d\n", umad_register2(port, &serving, &second));
	client = umad_register(port, MAD_CLASS, MAD_CLASS_VERSION, 0, NULL);
	if (client < 0 || umad_register_oui(port, OUI_CLASS, 0, oui, NULL) < 0)
		errx(1, "cannot register an agent");
	umad = MUST_MAKE(umad_alloc(1, umad_size() + MAD_SIZE));

	for (int tid = 1; tid <= ANSWERED; tid++) {
		send_get(client, umad, tid, 0, 30000);
		receive((int)server, umad, 0);
		((struct umad_hdr *)umad_get_mad(umad))->method = UMAD_METHOD_GET_RESP;
		send_mad((int)server, umad, 0, 0);
		receive(client, umad, 0);
	}
	MUST(umad_unregister(port, (int)server));
	send_get(client, umad, ANSWERED + 1, 1, 100);
	receive(client, umad, ETIMEDOUT);

	umad_free(umad);
	MUST(umad_close_port(port));
	rig_close(&rig);
	return 0;
}
