/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef RDMATRACE_FAILURE_H
#define RDMATRACE_FAILURE_H

#include "reader/trace.h"

/* Whether an event tells of a failure, or explains one. */
bool event_is_error(const struct event *event);

#endif
