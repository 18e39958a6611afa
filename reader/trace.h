/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* CTF in, typed events out, in time order. Nothing above this can tell which way an event came. */
#ifndef READER_TRACE_H
#define READER_TRACE_H

#include <glib.h>

#include "events/events.h"

/* One boot of one machine. All strings here are the traced side's: escape them before showing. */
struct host {
	unsigned int index;
	char *name;
	char *boot_id;
	/* The Unix time, in nanoseconds, at which its monotonic clock read 0. */
	uint64_t clock_offset;
	/* Added to the time of each of its events. It may be set until the first trace_next(). */
	int64_t correction;
	/* The host whose clock it was aligned with, which may be itself; NULL if with none. */
	const struct host *reference;
	/* How far it may still be from that one: when it was measured, and at the trace's end. */
	int64_t uncertainty, final_uncertainty;
};

/* One pid from an exec or a fork to the next. It lives as long as the trace is open. */
struct process {
	/* Counts up from 0 in order of first sight, for use as an array index. */
	unsigned int index;
	struct host *host;
	uint32_t pid;
	uint32_t token;
	/* These come from process_start. Until then they are "?", "", -1 and NULL. */
	char *comm;
	char *cmdline;
	int rank;
	/* The process that it was forked from, whose ids and modules it goes on using. */
	struct process *parent;
};

struct event {
	/* Nanoseconds since the Unix epoch. */
	uint64_t time;
	enum event_id id;
	uint32_t thread;
	struct host *host;
	/* NULL for the kernel's and the recorder's events, and for a loss that is no one process's. */
	struct process *process;
	/*
	 * The event is from before the recording or its window, and is repeated to describe an
	 * object. A repeat of what the trace already holds is never handed out.
	 */
	bool replayed;
	/* The struct ev_NAME of `id`, whole, and with a NUL in each fixed-size text. */
	const void *data;
};

#define EVENT_DATA(event, name) ((const struct ev_##name *)(event)->data)

struct trace;

/* Finds every trace under the NULL-terminated paths. The error names the cause and the remedy. */
struct trace *trace_open(char *const *paths, GError **error);
void trace_close(struct trace *trace);

/*
 * NULL at the end. The event is good until the next call, and time never goes back. Every loss
 * comes as an EV_lost; where the number cannot be known, its count is the least that it can be.
 */
const struct event *trace_next(struct trace *trace);

/* `is_restamped`: the event happened before the time that it bears. NULL ends a host's events. */
typedef void look_ahead_fn(void *arg, const struct event *event, bool is_restamped);

/*
 * Once, before the first trace_next(): shows a bounded start of each host's events, uncorrected and
 * host by host. Their processes last until the host's NULL. trace_next() still gives them all.
 */
void trace_look_ahead(struct trace *trace, look_ahead_fn *look, void *arg);
/* For reader/clocks.h. */
struct clocks *trace_clocks(const struct trace *trace);

/* Of struct host and struct process, by index: those seen so far. */
const GPtrArray *trace_hosts(const struct trace *trace);
const GPtrArray *trace_processes(const struct trace *trace);
/* Of struct kernel_type: each that the trace declares. NULL if it has no kernel side. */
const GPtrArray *trace_kernel_types(const struct trace *trace);
/* Times are shown as seconds after this: the first host's boot, as ftrace and dmesg have it. */
uint64_t trace_epoch(const struct trace *trace);
/* The sum of the EV_lost handed out so far. */
uint64_t trace_lost(const struct trace *trace);
/* How many of those were the kernel's. */
uint64_t trace_kernel_lost(const struct trace *trace);
/* From 0 to 1. */
double trace_progress(const struct trace *trace);

/*
 * Sentences on what the trace does not hold: where a damaged stream stops, a recording that was cut
 * off, the recorder's notes, why it is empty. Complete once trace_next() has returned NULL.
 */
const GPtrArray *trace_gaps(const struct trace *trace);

#endif
