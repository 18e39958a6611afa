/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The process's side of events/shm.h. No descriptor stays open. */
#ifndef RUNTIME_SHARED_H
#define RUNTIME_SHARED_H

#include "runtime/runtime.h"

/* Sets runtime.shm, and runtime.recorded if a recorder took it. With the lock held. */
void shared_open(void);
/* In a forked child: the same addresses, all zero and private. */
void shared_detach(void);
/* The mapping is only reserved until a part is needed, so that mlockall does not fill it. */
bool shared_use_slots(uint32_t count);
bool shared_use_segment(uint32_t segment);
/* Asks the kernel, and stops recording for good if the recorder has gone. */
bool shared_recorder_alive(void);
void shared_recorder_gone(void);

#endif
