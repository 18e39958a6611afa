// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <signal.h>

#include "diagnose/diagnose.h"
#include "rdmatrace/cli.h"
#include "rdmatrace/record.h"
#include "reader/text.h"

/* The user is waiting for their prompt. */
#define READ_BUDGET_MS 1000
#define HEADLINES 3

static char *shell_word(const char *text)
{
	return text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+:,=@")]
		       ? g_shell_quote(text)
		       : g_strdup(text);
}

static void tell_findings(const struct report *report, double share_checked)
{
	unsigned int serious = report->counts[SEVERITY_ERROR] + report->counts[SEVERITY_WARNING];

	for (unsigned int i = 0; i < MIN(serious, HEADLINES); i++) {
		const struct finding *finding = report->findings->pdata[i];

		cli_message("%s: %s: %s", severity_name(finding->severity), finding->kind,
			    finding->summary);
	}
	if (serious > HEADLINES)
		cli_message("and %u more", serious - HEADLINES);
	if (report->partial)
		cli_message("only the first %.0f%% of the trace was checked for faults",
			    100 * share_checked);
}

/* The recorder has no count for a process that could share no memory with it. */
static uint64_t events_read;

static const struct event *next_noting(struct trace *trace)
{
	static bool told;
	const struct event *event = trace_next(trace);

	events_read += event && event->id != EV_lost && event->id != EV_kernel;
	if (event && event->id == EV_bypass && event->process && !told) {
		cli_message(
			"pid %u called %s: traffic on queues that it drives directly does not pass "
			"through verbs, and is not in the trace",
			event->process->pid,
			text_enum(NAMES_call, EVENT_DATA(event, bypass)->res.call).s);
		told = true;
	}
	return event;
}

/* The reader knows what LTTng failed to write only at the trace's end. */
static void read_the_rest(struct trace *trace)
{
	sigset_t interrupts;

	/* The trace is whole by now, so the user need not wait. */
	sigemptyset(&interrupts);
	sigaddset(&interrupts, SIGINT);
	sigaddset(&interrupts, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &interrupts, NULL);
	cli_message("reading the rest of the trace to count what LTTng lost; interrupt to skip");
	while (cli_next(trace))
		;
}

/* False if the trace is empty. `trace` is NULL if it cannot be read. */
static bool tell_counts(const char *path, const struct recorder_settings *settings,
			const struct recorder_outcome *outcome, const struct trace *trace)
{
	unsigned int processes = MAX(outcome->processes, trace ? trace_processes(trace)->len : 0);
	uint64_t lost = MAX(outcome->lost, trace ? trace_lost(trace) : 0);
	uint64_t events = outcome->events - MIN(outcome->events, lost - outcome->lost);
	struct word loss = lost ? text_count(lost) : (struct word){"none"};

	if (outcome->doubt == DOUBT_UNCOUNTABLE)
		loss = (struct word){"an unknown number"};
	if (settings->pid)
		cli_message("recorded pid %d, %s events lost, in %s", settings->pid,
			    lost ? text_count(lost).s : "no", path);
	else if (processes)
		cli_message("recorded %s events from %u process%s, %s lost, in %s",
			    text_count(MAX(events, events_read)).s, processes,
			    processes == 1 ? "" : "es", loss.s, path);
	else if (settings->kernel)
		cli_message("recorded the kernel alone, %s events lost, in %s",
			    lost ? text_count(lost).s : "no", path);
	else
		cli_message("the trace in %s is empty: no process made an RDMA call that could be "
			    "seen. One that is static or setuid, or is started with a cleared "
			    "environment, cannot be traced",
			    path);
	if (settings->kernel)
		cli_message("the trace has %s of the kernel's events, which show every user's RDMA "
			    "activity; mind who gets it",
			    text_count(outcome->kernel_events).s);
	if (outcome->overflowed)
		cli_message(
			"events came faster than they could be written; try --lossless, a larger "
			"--buffer, or fewer --events");
	return settings->pid || settings->kernel || processes;
}

static void tell_of_trace(const Destination *destination, const char *path,
			  const struct recorder_settings *settings,
			  const struct recorder_outcome *outcome)
{
	struct trace *trace = cli_open((char *[]){destination->absolute, NULL});
	struct report *report = trace ? diagnose_trace(trace, next_noting, READ_BUDGET_MS) : NULL;
	double share_checked = trace ? trace_progress(trace) : 0;

	if (trace && report->partial && outcome->doubt)
		read_the_rest(trace);
	if (tell_counts(path, settings, outcome, trace)) {
		if (trace)
			tell_findings(report, share_checked);
		cli_message("next: rdmatrace report %s (or show, or stat)", path);
	}
	if (trace) {
		report_free(report);
		trace_close(trace);
	}
}

void record_summarize(const Destination *destination, const struct recorder_settings *settings,
		      const struct recorder_outcome *outcome)
{
	g_autofree char *path = shell_word(destination->shown);

	if (settings->relay) {
		cli_message("sent the events to %s; run `rdmatrace report` on the relay's folder, "
			    "which also counts any that were lost",
			    settings->relay);
		if (outcome->has_trace)
			cli_message(
				"what LTTng could not take is in %s; give that to the report too",
				path);
	} else if (outcome->has_trace) {
		tell_of_trace(destination, path, settings, outcome);
	} else if (outcome->could_not_save) {
		cli_message("nothing was saved, as no snapshot could be written");
	} else {
		cli_message(outcome->processes ? "nothing went wrong, so nothing was saved"
					       : "nothing was saved: no process made an RDMA call "
						 "that could be seen");
	}
}
