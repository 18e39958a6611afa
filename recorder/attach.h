/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Recording a process that is already running under a bare LD_PRELOAD. */
#ifndef RECORDER_ATTACH_H
#define RECORDER_ATTACH_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether it can be recorded; and `own_pid`, which its events carry, differs in a container. */
bool attach_check(pid_t pid, pid_t *own_pid, GError **error);
bool attach_has_ended(pid_t pid);

#endif
