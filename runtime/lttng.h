/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Loading LTTng-UST late, and keeping it harmless across fork. */
#ifndef RUNTIME_LTTNG_H
#define RUNTIME_LTTNG_H

#include "runtime/probes.h"
#include "runtime/runtime.h"

extern struct lttng_ust_tracepoint tracepoints[EVENT_COUNT] __attribute__((visibility("hidden")));
/* How many threads are inside lttng_load(). */
extern uint32_t lttng_loaders __attribute__((visibility("hidden")));

/* Any number of threads may call this at once, without the lock. */
void lttng_load(void);
/* The rest of these need the lock. */
void lttng_start(void);
/* Before a fork: lets another thread's load finish, dropping the lock meanwhile. */
void lttng_await_load(void);
void lttng_before_fork(void);
/* In a forked child, before lttng_after_fork(). */
void lttng_forget(void);
void lttng_after_fork(void);
void lttng_exit_in_child(void);

/* False if no session wants the event. */
bool lttng_emit(enum event_id id, const void *data);
/* LTTng-UST is here on our account, which makes its descriptors ours to guard. */
bool lttng_is_ours(void);
/* NULL unless it is, and has finished loading. */
const struct probes *lttng_guarded(void);

#endif
