/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What went wrong, why, and what to change. Every string here is already escaped. */
#ifndef DIAGNOSE_DIAGNOSE_H
#define DIAGNOSE_DIAGNOSE_H

#include "model/model.h"
#include "model/symbols.h"

enum severity {
	SEVERITY_ERROR,
	SEVERITY_WARNING,
	SEVERITY_NOTE,
	SEVERITIES
};

/* A fault, however often it happened. All but the two counts describe its first occurrence. */
struct finding {
	const char *kind;
	enum severity severity;
	uint64_t time;
	const struct process *process;
	/* "pid 412 (server)", with its rank, and with its host if there are several. */
	char *who;
	/* "client.c:88", "post" and, if that was inlined, "client.c:120"; any may be NULL. */
	char *site, *function, *inlined_at;
	uint64_t count;
	unsigned int processes;
	/* The trace makes the cause likely, and does not prove it. The summary says so too. */
	bool likely;
	char *summary;
	/* Of sentences. */
	GPtrArray *evidence;
	char *advice;
};

struct report {
	/* Of struct finding: worst first, then earliest. */
	GPtrArray *findings;
	unsigned int counts[SEVERITIES];
	/* The earliest error, if the trace has several hosts or ranks; else NULL. */
	const struct finding *first_failure;
	/* Whose that was. Both are NULL, and a sentence says why, if the clocks cannot tell. */
	char *first_to_fail, *order_unknown;
	/* It was that process's end that led to the error. */
	bool first_departed;
	/* "the command exited with 1"; NULL if none is known to have failed. */
	char *command_failure;
	/* Times are shown as seconds after `epoch`, as `show` has them. */
	uint64_t epoch, start, end;
	unsigned int processes, hosts;
	uint64_t requests, completions, lost_events;
	/* Sentences on what could not be seen. */
	GPtrArray *blind_spots;
	/* The time budget ran out before the trace did. */
	bool partial;
};

const char *severity_name(enum severity severity);

/*
 * Reads the trace with `next`, such as trace_next, to its end or for budget_ms if that is not 0.
 * Free the report before the trace.
 */
struct report *diagnose_trace(struct trace *trace, const struct event *(*next)(struct trace *trace),
			      unsigned int budget_ms);
void report_free(struct report *report);

/*
 * The same, for a caller that has other observers: diagnosis_new(), feed the model, model_finish(),
 * diagnosis_finish(), model_free(), diagnosis_free().
 */
struct diagnosis;

struct diagnosis *diagnosis_new(struct model *model, struct symbols *symbols,
				const struct trace *trace);
/* The report is the diagnosis's. */
const struct report *diagnosis_finish(struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);

#endif
