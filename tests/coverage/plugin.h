/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A plug-in that links libibverbs, for a program that does not. */
#ifndef TESTS_COVERAGE_PLUGIN_H
#define TESTS_COVERAGE_PLUGIN_H

#include "tests/programs/rig.h"

/* An extended QP that is connected to itself. */
struct loop {
	struct rig rig;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
};

struct plugin {
	void (*open)(struct loop *loop);
	void (*close)(struct loop *loop);
	/* dlsym(RTLD_DEFAULT), from inside the plug-in. */
	void *(*probe)(const char *name);
};

#endif
