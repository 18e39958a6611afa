/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The shim provider. The data path is inline calls through public tables, so those are patched in
 * place, and the program goes on holding its provider's own objects.
 */
#ifndef PROVIDERS_TRACE_SHIM_H
#define PROVIDERS_TRACE_SHIM_H

#include "libibverbs/objects.h"

#pragma GCC visibility push(hidden)

/* clang-format off */
#define OP(slot, class) __typeof__(*((struct ibv_context_ops *)0)->slot) shim_##slot;
#define VERB(slot, class) __typeof__(*((struct verbs_context *)0)->slot) shim_##slot;
#include "providers/trace/slots.def"
/* clang-format on */

/* Save first and take over last, with the object published in between for the shim to find. */
void shim_save_context(struct device *device, struct ibv_context *context);
void shim_take_context(struct device *device, struct ibv_context *context);
bool shim_has_context(struct ibv_context *context);

void shim_take_cq_ex(struct cq *cq, struct ibv_cq_ex *cq_ex, uint64_t wc_flags);
void shim_take_wq(struct recv_queue *queue, struct ibv_wq *wq);
void shim_take_qp_ex(struct qp *qp, struct ibv_qp_ex *qp_ex, uint64_t send_ops);
/* mlx5 puts its own wr_complete back when a QP goes to RESET or RTS. */
void shim_retake_qp_ex(struct qp *qp, struct ibv_qp *ibv_qp);
void shim_free_builder(struct builder *builder);

/* Records the empty polls so far: all, or only those that can be taken while others poll. */
void shim_report_idle(struct cq *cq, bool all);

#pragma GCC visibility pop

#endif
