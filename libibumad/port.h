/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef LIBIBUMAD_PORT_H
#define LIBIBUMAD_PORT_H

#include <stdint.h>

struct umad_place {
	/* -1 if the kernel does not say. */
	int32_t dev_index;
	uint8_t port_num;
};

/* Which device and port an open umad descriptor belongs to. */
struct umad_place umad_place_of(int fd);

#endif
