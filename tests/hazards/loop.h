/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A QP that writes to its twin: the least that makes traffic. */
#ifndef TESTS_HAZARDS_LOOP_H
#define TESTS_HAZARDS_LOOP_H

#include "tests/programs/rig.h"

struct loop {
	struct ibv_cq *cq;
	struct ibv_qp *qp, *twin;
	struct ibv_mr *mr;
};

extern struct rig rig;

/* Opens `rig` too, the first time. */
struct loop loop_open(void);
void loop_close(const struct loop *loop);

/* A signaled WRITE. The request points at `sge`. */
struct ibv_send_wr loop_request(const struct loop *loop, struct ibv_sge *sge, uint64_t wr_id);
/* Polls until one good completion comes, and gives its wr_id. */
uint64_t loop_wait(const struct loop *loop);
/* One request and its completion. */
void loop_write(const struct loop *loop, uint64_t wr_id);
/* One registration, whose iova is `label`, and its deregistration. */
void loop_register(uint64_t label);
/* Both of those, labelled alike, on a loop of its own. */
void loop_once(uint64_t label);

#endif
