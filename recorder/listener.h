/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The socket by which processes hand over their shared memory. */
#ifndef RECORDER_LISTENER_H
#define RECORDER_LISTENER_H

#include <glib.h>

#include "events/shm.h"

struct listener {
	int fd;
	struct run run;
	/* Connections whose message has yet to come. */
	GArray *waiting;
};

struct arrival {
	struct shm_hello hello;
	/* As the recorder sees it, which differs from hello.pid across pid namespaces. */
	pid_t pid;
	/* NULL if it brought no memory that can be used. The receiver unmaps it. */
	struct shm *shm;
};

bool listener_open(struct listener *listener, const struct run *run, GError **error);
/* Never blocks. False when nobody else is waiting. */
bool listener_next(struct listener *listener, struct arrival *arrival);
void listener_close(struct listener *listener);

#endif
