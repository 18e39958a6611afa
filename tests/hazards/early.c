// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A library that makes RDMA calls as it is loaded and unloaded. */
#include "tests/hazards/loop.h"

__attribute__((constructor)) static void on_load(void)
{
	loop_once(100);
}

__attribute__((destructor)) static void on_unload(void)
{
	loop_once(101);
}
