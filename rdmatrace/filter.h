/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The options that choose events, for every view. */
#ifndef RDMATRACE_FILTER_H
#define RDMATRACE_FILTER_H

#include "reader/trace.h"

struct filter;

/*
 * Parses a view's command line, which is `entries`, the filters and then the traces, and opens
 * those. On NULL, the reason has been printed.
 */
struct filter *filter_open(const char *summary, const GOptionEntry *entries, int argc, char **argv);
/* Says what the trace lacks and which filter matched nothing, and closes the trace. */
void filter_close(struct filter *filter);

struct trace *filter_trace(const struct filter *filter);
bool filter_errors_only(const struct filter *filter);
/* cli_next(). Every event is handed out, for the model's sake; `chosen` says if it passes. */
const struct event *filter_next(struct filter *filter, bool *chosen);

#endif
