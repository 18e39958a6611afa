/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the trace says about the process itself. */
#ifndef RUNTIME_PROCESS_H
#define RUNTIME_PROCESS_H

#include <stdint.h>

void process_announce(uint32_t parent_pid, uint32_t parent_proc);
/* Emits a module event for each object loaded since the last time. */
void process_list_modules(void);
/* These explain a failure, from /proc, just before its own event. */
void process_explain_memlock(void);
void process_explain_range(uint64_t start, uint64_t length);

#endif
