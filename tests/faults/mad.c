// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Management datagrams. Needs root. */
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>

#include "tests/faults/faults.h"

enum {
	VENDOR_CLASS = 9,
	CLASS_VERSION = 1,
	ATTRIBUTE = 0x11,
	MAD_SIZE = 256,
};

/* A Get to the port's own address, where no agent serves that method. */
static void unanswered(struct end *end)
{
	const char *device = ibv_get_device_name(end->rig.context->device);
	int port = umad_open_port(device, RIG_PORT), agent, length = MAD_SIZE;
	int timeout_ms = (int)or_default(asked.delay_ms, 200);
	struct ib_mad_addr *address;
	struct umad_hdr *header;
	void *umad;

	MUST(port < 0 ? port : 0);
	agent = umad_register(port, VENDOR_CLASS, CLASS_VERSION, 0, NULL);
	MUST(agent < 0 ? agent : 0);
	umad = MUST_MAKE(umad_alloc(1, umad_size() + MAD_SIZE));
	header = umad_get_mad(umad);
	*header = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = VENDOR_CLASS,
		.class_version = CLASS_VERSION,
		.method = UMAD_METHOD_GET,
		.tid = htobe64(asked.wr_id),
		.attr_id = htobe16(ATTRIBUTE),
	};
	umad_set_addr(umad, 0, 1, 0, (int)UMAD_QKEY);
	address = umad_get_mad_addr(umad);
	address->grh_present = 1;
	address->gid_index = end->rig.gid_index;
	address->hop_limit = 1;
	memcpy(address->gid, &end->rig.gid, sizeof(address->gid));

	MUST(AT("site", umad_send(port, agent, umad, MAD_SIZE, timeout_ms, 0)));
	expect("agent", umad_recv(port, umad, &length, -1), agent);
	expect("status", umad_status(umad), ETIMEDOUT);
	fact("class", VENDOR_CLASS);
	fact("attribute", ATTRIBUTE);
	fact_address("dest_gid", &end->rig.gid);
	umad_free(umad);
	MUST(umad_unregister(port, agent));
	MUST(umad_close_port(port));
}

const struct scenario mad_scenarios[] = {
	{"mad-timeout.get", "a Get that nobody answers", unanswered},
	{},
};
