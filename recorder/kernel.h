/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kernel's RDMA events, from ftrace to a CTF trace of their own in DIR/kernel. */
#ifndef RECORDER_KERNEL_H
#define RECORDER_KERNEL_H

#include "recorder/state.h"

/* Sets recorder->kernel, after a failure too. */
bool kernel_start(struct recorder *recorder, GError **error);
/* Takes what has gathered. True if more is waiting. */
bool kernel_drain(struct kernel *kernel);
/* Writes out, and picks up the events of modules that were loaded since. */
void kernel_tick(struct kernel *kernel);
/* Takes the last events, and adds its counts to the recorder's. Returns how many it wrote. */
uint64_t kernel_finish(struct kernel *kernel);
void kernel_free(struct kernel *kernel);

#endif
