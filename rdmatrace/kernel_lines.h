/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * For `show` on a trace with a kernel side: each line ends in the name of its object, such as
 * <cq:205.7>. A kernel event may come before the call that tells whose object it is, so lines wait.
 */
#ifndef RDMATRACE_KERNEL_LINES_H
#define RDMATRACE_KERNEL_LINES_H

#include "reader/trace.h"

struct kernel_lines;

struct kernel_lines *kernel_lines_new(void);
void kernel_lines_free(struct kernel_lines *lines);

/* Call with every event, shown or not. */
void kernel_lines_feed(struct kernel_lines *lines, const struct event *event);
/* Takes the line of the event just fed, which is all of `text`, and leaves those that are ready. */
void kernel_lines_pass(struct kernel_lines *lines, GString *text);
/* Appends those that still wait. */
void kernel_lines_finish(struct kernel_lines *lines, GString *text);

#endif
