/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Recording a process that is already running under a bare LD_PRELOAD. */
#ifndef RECORDER_ATTACH_H
#define RECORDER_ATTACH_H

#include "recorder/session.h"

/* If it can be recorded, makes `session` one for it. */
bool attach_prepare(pid_t pid, struct session *session, GError **error);

#endif
