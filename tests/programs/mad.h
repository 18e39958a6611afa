/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Management datagrams of a vendor's class, which only a test's own agent serves. */
#ifndef TESTS_PROGRAMS_MAD_H
#define TESTS_PROGRAMS_MAD_H

#include <infiniband/umad.h>
#include <infiniband/umad_types.h>

#include "tests/programs/rig.h"

enum {
	MAD_CLASS = 9,
	MAD_CLASS_VERSION = 1,
	MAD_ATTRIBUTE = 0x11,
	MAD_SIZE = 256,
};

static inline int mad_open_port(struct rig *rig)
{
	int port = umad_open_port(ibv_get_device_name(rig->context->device), RIG_PORT);

	MUST(port < 0 ? port : 0);
	return port;
}

/* Leaves what follows the header as it is. */
static inline void mad_make_get(void *umad, uint64_t tid, uint32_t modifier)
{
	*(struct umad_hdr *)umad_get_mad(umad) = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = MAD_CLASS,
		.class_version = MAD_CLASS_VERSION,
		.method = UMAD_METHOD_GET,
		.tid = htobe64(tid),
		.attr_id = htobe16(MAD_ATTRIBUTE),
		.attr_mod = htobe32(modifier),
	};
}

static inline void mad_address_to_own_gid(struct rig *rig, void *umad, int gid_index)
{
	struct ib_mad_addr *address = umad_get_mad_addr(umad);
	union ibv_gid gid;

	MUST(ibv_query_gid(rig->context, RIG_PORT, gid_index, &gid));
	umad_set_addr(umad, 0, 1, 0, (int)UMAD_QKEY);
	address->grh_present = 1;
	address->gid_index = gid_index;
	address->hop_limit = 1;
	memcpy(address->gid, &gid, sizeof(gid));
}

#endif
