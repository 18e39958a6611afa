/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Phrases that findings share. Each lasts until the next event, and is not yet escaped. */
#ifndef DIAGNOSE_WORDS_H
#define DIAGNOSE_WORDS_H

#include "model/model.h"
#include "reader/text.h"

struct diagnosis;

G_GNUC_PRINTF(2, 3) const char *say(struct diagnosis *d, const char *format, ...);
/* "a, b" and "c" give "a, b, c". The list may be NULL. */
const char *say_list(struct diagnosis *d, const char *list, const char *item);
/* "1 byte", "3,217 bytes" */
const char *say_count(struct diagnosis *d, uint64_t count, const char *noun);
/* "3,217 bytes", "16,777,216 bytes (16 MiB)" */
const char *say_bytes(struct diagnosis *d, uint64_t bytes);
/* "0x1000-0x2000" */
const char *say_range(struct diagnosis *d, uint64_t start, uint64_t length);
/* "IBV_ACCESS_LOCAL_WRITE|IBV_ACCESS_REMOTE_READ" */
const char *say_flags(struct diagnosis *d, const char *prefix, enum names_id table, uint64_t flags);
/* The errno that a result of either sign stands for. */
static inline int error_of(int32_t rc)
{
	return rc < 0 && rc != INT32_MIN ? -rc : rc;
}

/* "EINVAL (Invalid argument)", from either sign. */
const char *say_errno(struct diagnosis *d, int error);
/* "status 10 (REM_ACCESS_ERR)" */
const char *say_status(struct diagnosis *d, int status);
/* "time 7.475967", as `show` has it. */
const char *say_time(struct diagnosis *d, uint64_t time);
/* The ibv_reg_mr macro calls ibv_reg_mr_iova2 unless the flags are a constant. */
static inline enum call_id call_as_written(enum call_id call)
{
	return call == CALL_ibv_reg_mr_iova2 ? CALL_ibv_reg_mr : call;
}

/* "ibv_reg_mr" */
const char *say_call(enum call_id call);
/* "client.c:88" */
const char *say_site(struct diagnosis *d, const struct proc *proc, uint64_t caller);
/* "pid 412 (server)", "rank 3 (pid 412 on node7)" */
const char *say_proc(struct diagnosis *d, const struct proc *proc);
/* "QP 17", "MR 5" */
const char *say_object(struct diagnosis *d, const struct object *object);
/* "QP 17 of pid 412 (server)" */
const char *say_owned(struct diagnosis *d, const struct object *object);
/* "registered at server.c:40" */
const char *say_origin(struct diagnosis *d, const struct object *object);
/* "MR 5 (4,096 bytes, registered at server.c:40)" */
const char *say_described(struct diagnosis *d, const struct object *object);
/* "RDMA_WRITE", "receive" */
const char *say_opcode(struct diagnosis *d, const struct request *request);
/* "RDMA_WRITE wr_id 7 from client.c:88" */
const char *say_request(struct diagnosis *d, const struct request *request);
/* "GID ::ffff:192.0.2.1", "LID 4" */
const char *say_path(struct diagnosis *d, const struct ah_path *path);
/* "QP 17 at LID 4": where the QP sends to. */
const char *say_destination(struct diagnosis *d, const struct qp *qp);
/* "67.1 ms": how long the QP waits for each answer, unless its timeout is 0. */
const char *say_ack_timeout(struct diagnosis *d, const struct qp *qp);
/* "rxe0" */
const char *say_device(const struct device *device);

#endif
