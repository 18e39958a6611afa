/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Following a process that is not our child. */
#ifndef RECORDER_PID_H
#define RECORDER_PID_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether all its threads have ended, reaped or not: a parent may be hanging on its dead child. */
bool pid_has_ended(pid_t pid);

#endif
