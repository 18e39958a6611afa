/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the scenarios of every-verb share. */
#ifndef TESTS_COVERAGE_VERBS_H
#define TESTS_COVERAGE_VERBS_H

#include "tests/coverage/scenario.h"
#include "tests/coverage/secret.h"

enum {
	BUFFER_SIZE = 4096,
	DEPTH = 16,
	QKEY = 0x1234
};

/* A device, a CQ, and a buffer that is full of the secret. */
struct bench {
	struct rig rig;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
};

void bench_open(struct bench *bench, const char *device, bool extended);
void bench_close(struct bench *bench);
struct ibv_sge bench_sge(struct bench *bench, uint32_t length);
/* Waits for this many successful completions, and returns the last receive among them. */
struct ibv_wc bench_drain(struct bench *bench, int count);
void bench_receive(struct bench *bench, struct ibv_qp *qp, uint64_t wr_id);
/* A signaled WRITE or SEND of 8 bytes through the rig's API. Returns the provider's status. */
int bench_post(struct bench *bench, struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint64_t wr_id);

/* These run on Soft-RoCE too. */
void classic_requests(void);
void extended_requests(void);
void datagrams(void);
void completion_events(void);

/* These need the stand-in device. */
void registrations(void);
void shared_queues(void);
void xrc(void);
void work_queues(void);
void vendors(void);
void mkeys(void);
void bypasses(void);

#endif
