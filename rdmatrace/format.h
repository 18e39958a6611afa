/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An event's text: the kernel's format for it, and then its other fields as name=value. */
#ifndef RDMATRACE_FORMAT_H
#define RDMATRACE_FORMAT_H

#include "reader/trace.h"

/* Appends a space and the text, on one line. */
void format_event(GString *out, enum event_id id, const void *data);
/* The same, with `place` for the address of its caller unless that is NULL. */
void format_event_from(GString *out, enum event_id id, const void *data, const char *place);
/* The name, escaped, and among several hosts after its host's. A length of -1 reads to the NUL. */
void format_task(GString *out, const struct trace *trace, const struct host *host, const char *name,
		 gssize length);
/* "rping", escaped; among several hosts, or with a rank, "node7/rank3/rping". */
void format_process(GString *out, const struct trace *trace, const struct host *host,
		    const struct process *process);

#endif
