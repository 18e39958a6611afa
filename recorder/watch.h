/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Counters for each queue of one process, kept as its rings are drained: for `top`, and to notice
 * when a flight recorder should save. It must keep up with the rings, so it follows only signaled
 * sends, and reads what it needs about objects from the process's object table.
 */
#ifndef RECORDER_WATCH_H
#define RECORDER_WATCH_H

#include "recorder/live.h"

enum trouble {
	TROUBLE_COMPLETION,
	TROUBLE_ASYNC,
	TROUBLE_CONNECTION,
	TROUBLE_STALL,
	TROUBLE_KINDS
};

/* `what` is a clause, such as "pid 7 polled REM_ACCESS_ERR for wr_id 3 on QP 17". */
typedef void trouble_fn(void *arg, enum trouble kind, const char *what);

struct watch;

struct watch *watch_new(const struct shm *shm, uint32_t pid, uint32_t proc, trouble_fn *trouble,
			void *arg);
void watch_free(struct watch *watch);

/* Each ring's events come in order, but one ring's after another's. */
void watch_event(struct watch *watch, uint64_t time, enum event_id id, const void *data);
/* Every ring has been drained up to `time`. */
void watch_settle(struct watch *watch, uint64_t time);
/* A flush has been polled that may yet turn out to be a clean disconnect's. */
bool watch_is_unsure(const struct watch *watch);
/* Now and then: forgets destroyed objects, and finds sends owed for `stall_ns`, unless that is 0. */
void watch_review(struct watch *watch, uint64_t time, uint64_t stall_ns);

/* Appends a struct live_row for the process, and for each of its QPs and CQs. */
void watch_rows(struct watch *watch, GByteArray *rows);

#endif
