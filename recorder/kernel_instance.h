/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A private ftrace instance on the monotonic clock, and the names of the threads seen in it. */
#ifndef RECORDER_KERNEL_INSTANCE_H
#define RECORDER_KERNEL_INSTANCE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <tracefs.h>

struct instance {
	struct tracefs_instance *tracefs;
	/* While this is open the instance cannot be removed. Closing it stops the tracing. */
	int hold;
	/* By CPU, the descriptor of its raw pages; -1 for one that has no buffer. */
	GArray *pages;
	GHashTable *names;
	bool proc_has_kernels_ids;
};

/* Also removes the instances of recorders that were killed. Close it after a failure too. */
bool instance_open(struct instance *instance, uint64_t buffer_size, GError **error);
void instance_close(struct instance *instance);

/* How many events the CPU's buffer has had no room for. */
uint64_t instance_lost(const struct instance *instance, unsigned int cpu);
/* KERNEL_COMM_SIZE bytes, good until instance_forget_names(). */
const char *instance_thread_name(struct instance *instance, uint32_t thread);
void instance_forget_names(struct instance *instance);

#endif
