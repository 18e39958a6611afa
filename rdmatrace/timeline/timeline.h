/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Writes a trace's threads, QPs, CQs and CM ids to a Perfetto trace, as the events come. */
#ifndef RDMATRACE_TIMELINE_TIMELINE_H
#define RDMATRACE_TIMELINE_TIMELINE_H

#include <stdio.h>

#include "reader/trace.h"

struct timeline;

struct timeline *timeline_new(const struct trace *trace, FILE *file);
/* Only what concerns a chosen event is drawn. */
void timeline_feed(struct timeline *timeline, const struct event *event, bool chosen);
/* Writes what remains, and frees the timeline. */
void timeline_finish(struct timeline *timeline);

#endif
