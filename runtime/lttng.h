/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Loading LTTng-UST late, and keeping it harmless across fork. */
#ifndef RUNTIME_LTTNG_H
#define RUNTIME_LTTNG_H

#include "runtime/probes.h"
#include "runtime/runtime.h"

extern struct lttng_ust_tracepoint tracepoints[EVENT_COUNT] __attribute__((visibility("hidden")));

/* Any number of threads may call this at once, without the lock. */
void lttng_load(void);
/* The rest of these need the lock. */
void lttng_start(void);
void lttng_before_fork(void);
void lttng_after_fork(void);
void lttng_exit_in_child(void);

/* False if no session wants the event. */
bool lttng_emit(enum event_id id, const void *data);
/* NULL unless LTTng-UST is here on our account, which makes its descriptors ours to guard. */
const struct probes *lttng_guarded(void);

#endif
