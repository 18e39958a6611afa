/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The object table of events/shm.h. Each object has a chain of slots, named by its first, with the
 * events that would describe it to a trace that starts later. All of these need the lock.
 */
#ifndef RUNTIME_KEPT_H
#define RUNTIME_KEPT_H

#include "runtime/runtime.h"

/* Replaces the chain's event of the same id and key. Without a chain, it is kept for good. */
void kept_put(uint32_t *chain, uint16_t key, enum event_id id, const void *data);
/* Zeroed counters that the recorder can read; NULL if there is no room. */
struct shm_polls *kept_polls(uint32_t *chain);
/* Gives each CQ's count of empty polls to `fn`, as shm_idle_queues() does, and starts it afresh. */
void kept_take_polls(shm_event_fn *fn);
/* The object is gone. Its events stay until a few thousand more have gone. */
void kept_retire(uint32_t chain);

#endif
