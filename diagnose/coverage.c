// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the report could not see. */
#include "diagnose/kind.h"

G_GNUC_PRINTF(2, 3) static void blind_spot(struct diagnosis *d, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(d->report->blind_spots, text_escape_vprintf(format, args));
	va_end(args);
}

void coverage_bypass(struct diagnosis *d, const struct event *event, struct proc *proc)
{
	const struct call_result *result = &EVENT_DATA(event, bypass)->res;
	struct word call = text_enum(NAMES_call, result->call);

	if (!g_hash_table_contains(d->bypasses, call.s))
		g_hash_table_insert(d->bypasses, g_strdup(call.s),
				    g_strdup_printf("%s called %s at %s", say_proc(d, proc), call.s,
						    say_site(d, proc, result->caller)));
}

void coverage_recorder_event(struct diagnosis *d, const struct event *event)
{
	const struct ev_recording_note *note = event->data;

	d->has_recorder |= event->id == EV_recording_start;
	if (event->id == EV_recording_note && note->note == NOTE_SNAPSHOT) {
		g_autofree char *text = g_strndup(note->text, note->text_len);

		g_ptr_array_add(d->snapshots, text_escape(text));
		d->last_snapshot = event->time;
	} else if (event->id == EV_recording_end && d->last_snapshot) {
		d->unsaved = elapsed(d->last_snapshot, event->time);
	}
}

void coverage_qp_ended(struct diagnosis *d, struct qp *qp)
{
	d->has_connected_qp |= qp->connected != 0;
	if (qp->connected && (qp->sq.posted || qp->received || qp->failed) && !qp_sender(qp) &&
	    !qp_target(d->model, qp))
		d->untraced_peers++;
}

static void tell_processes(struct diagnosis *d)
{
	const GPtrArray *procs = model_procs(d->model);
	uint32_t classes = CLASS_ALL;
	unsigned int late = 0, incomplete = 0;

	for (unsigned int i = 0; i < procs->len; i++) {
		const struct proc *proc = procs->pdata[i];

		if (!proc)
			continue;
		d->report->start =
			d->report->processes++ ? MIN(d->report->start, proc->first) : proc->first;
		d->report->end = MAX(d->report->end, proc->last);
		classes &= proc->classes;
		late += proc->joined_late;
		incomplete += proc->objects_missing;
	}
	if (classes != CLASS_ALL)
		blind_spot(d, "These classes of event were not recorded: %s.",
			   say_flags(d, "", NAMES_classes, CLASS_ALL & ~classes));
	if (late)
		blind_spot(d,
			   "The trace starts in mid-run for %u of the processes: earlier requests "
			   "are unknown, and no leak is claimed.",
			   late);
	if (incomplete)
		blind_spot(d,
			   "%u of the processes used objects whose creation is not in the trace.",
			   incomplete);
}

static void tell_sites(struct diagnosis *d)
{
	if (d->site_lacks & LACKS_FILE)
		blind_spot(d, "Some call sites have no source line, as their binary is not here or "
			      "has been built again. Report where the recorded binaries or their "
			      "debug files are.");
	if (d->site_lacks & LACKS_DEBUG_INFO)
		blind_spot(d, "Some call sites have no source line. Build with -g, or install the "
			      "debug files.");
	if (d->site_lacks & LACKS_INLINING)
		blind_spot(d,
			   "Some call sites have no source line, as the call came from a helper in "
			   "rdma-core's headers that was not inlined. Build with -O1 or above.");
}

static void tell_gaps(struct diagnosis *d)
{
	const GPtrArray *gaps = trace_gaps(d->trace);
	GPtrArray *snapshots = d->snapshots;

	for (unsigned int i = 0; i < gaps->len; i++)
		if (!g_ptr_array_find_with_equal_func(snapshots, gaps->pdata[i], g_str_equal, NULL))
			blind_spot(d, "%s", (const char *)gaps->pdata[i]);
	if (snapshots->len)
		blind_spot(d, "Anything outside the flight recorder's %s (%s).",
			   say_count(d, snapshots->len, "snapshot"),
			   (const char *)snapshots->pdata[0]);
	if (d->unsaved >= STALL)
		blind_spot(d, "The last %s of the recording, which came after the last snapshot.",
			   text_duration(d->unsaved).s);
	if (!d->has_recorder && d->has_connected_qp && !d->report->requests &&
	    !d->report->completions)
		blind_spot(d,
			   "QPs were connected, but the trace has no post and no completion. If "
			   "this is the lttng folder of a recording, they are in the lane folder "
			   "beside it: give the folder that holds both.");
}

void coverage_finish(struct diagnosis *d)
{
	const struct trace *trace = d->trace;
	struct report *report = d->report;
	uint64_t lost = trace_lost(trace) - trace_kernel_lost(trace);
	GHashTableIter iter;
	void *bypass;

	report->epoch = trace_epoch(trace);
	report->hosts = trace_hosts(trace)->len;
	report->lost_events = trace_lost(trace);
	if (report->partial)
		blind_spot(d, "Only the first %.0f%% of the trace was read.",
			   100 * trace_progress(trace));
	tell_gaps(d);
	if (lost)
		blind_spot(
			d,
			"%s lost. A fault may be among them, and no leak or stuck request is "
			"claimed across them.",
			say(d, "%s %s", say_count(d, lost, "event"), lost == 1 ? "was" : "were"));
	tell_processes(d);
	g_hash_table_iter_init(&iter, d->bypasses);
	while (g_hash_table_iter_next(&iter, NULL, &bypass))
		blind_spot(d,
			   "%s: traffic on queues that a program drives directly is not visible.",
			   (const char *)bypass);
	if (d->untraced_peers)
		blind_spot(d,
			   "The other end of %s is not in the trace, so its MRs and receives are "
			   "unknown.",
			   say_count(d, d->untraced_peers, "connected QP"));
	if (d->unjoined)
		blind_spot(d, "%s could not be joined to a recorded request.",
			   say_count(d, d->unjoined, "completion"));
	tell_sites(d);
}
