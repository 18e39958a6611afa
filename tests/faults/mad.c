// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Management datagrams. Needs root. */
#include "tests/faults/faults.h"
#include "tests/programs/mad.h"

/* A Get to the port's own address, where no agent serves that method. */
static void unanswered(struct end *end)
{
	int port = mad_open_port(&end->rig), agent, length = MAD_SIZE;
	int timeout_ms = (int)or_default(asked.delay_ms, 200);
	void *umad;

	agent = umad_register(port, MAD_CLASS, MAD_CLASS_VERSION, 0, NULL);
	MUST(agent < 0 ? agent : 0);
	umad = MUST_MAKE(umad_alloc(1, umad_size() + MAD_SIZE));
	mad_make_get(umad, asked.wr_id, 0);
	mad_address_to_own_gid(&end->rig, umad, end->rig.gid_index);

	MUST(AT("site", umad_send(port, agent, umad, MAD_SIZE, timeout_ms, 0)));
	expect("agent", umad_recv(port, umad, &length, -1), agent);
	expect("status", umad_status(umad), ETIMEDOUT);
	fact("class", MAD_CLASS);
	fact("attribute", MAD_ATTRIBUTE);
	fact_address("dest_gid", &end->rig.gid);
	umad_free(umad);
	MUST(umad_unregister(port, agent));
	MUST(umad_close_port(port));
}

const struct scenario mad_scenarios[] = {
	{"mad-timeout.get", "a Get that nobody answers", unanswered},
	{},
};
