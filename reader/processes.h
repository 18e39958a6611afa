/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Knows each process, and which of its events are repeats. */
#ifndef READER_PROCESSES_H
#define READER_PROCESSES_H

#include "reader/trace.h"

struct processes {
	GPtrArray *all;
	GHashTable *by_origin;
};

void processes_init(struct processes *processes);
void processes_clear(struct processes *processes);

/* Adds the process if it is new. */
struct process *processes_get(struct processes *processes, struct host *host, uint32_t pid,
			      uint32_t token);

/* Learns from an event of a process, and sets its `replayed`. False if it is to be left out. */
bool processes_follow(struct processes *processes, struct event *event);

#endif
