/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What librdmatrace-lttng.so offers. It is a library of its own because loading LTTng-UST starts
 * threads and opens descriptors, which a process that makes no RDMA call must be spared.
 */
#ifndef RUNTIME_PROBES_H
#define RUNTIME_PROBES_H

#include <lttng/tracepoint-types.h>
#include <signal.h>

#include "events/events.h"

#define PROBES_SYMBOL "rdmatrace_probes"

struct probes {
	uint32_t (*layout)(void);
	/* Registers tracepoints[EVENT_COUNT]. `session_started` is called on a thread of LTTng's. */
	void (*start)(struct lttng_ust_tracepoint *tracepoints, void (*session_started)(void));
	/* `run` is not written; a session's filter can test it. */
	void (*fire)(enum event_id id, uint64_t run, const struct event_origin *origin,
		     const void *data);
	/* These are LTTng-UST's own. */
	void (*before_fork)(sigset_t *saved);
	void (*after_fork_parent)(sigset_t *saved);
	void (*after_fork_child)(sigset_t *saved);
	int (*safe_close)(int fd, int (*close_fn)(int fd));
	int (*safe_closefrom)(int lowest, int (*close_fn)(int fd));
};

#endif
