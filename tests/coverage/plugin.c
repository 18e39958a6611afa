// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "tests/coverage/plugin.h"

#include <dlfcn.h>

static void open_loop(struct loop *loop)
{
	rig_open(&loop->rig, NULL, false);
	loop->cq = rig_create_cq(&loop->rig, 8, NULL);
	loop->mr = rig_create_buffer(&loop->rig, 64, RIG_ALL_ACCESS);
	loop->rig.extended = true;
	loop->qp = rig_create_qp(&loop->rig, loop->cq, NULL, 8, 1);
	rig_connect_to_itself(&loop->rig, loop->qp);
}

static void close_loop(struct loop *loop)
{
	MUST(ibv_destroy_qp(loop->qp));
	MUST(ibv_destroy_cq(loop->cq));
	rig_destroy_buffer(loop->mr);
	rig_close(&loop->rig);
}

static void *probe(const char *name)
{
	/* volatile keeps the call from becoming a jump, which would make it the program's. */
	void *volatile found = dlsym(RTLD_DEFAULT, name);

	return found;
}

const struct plugin plugin = {open_loop, close_loop, probe};
