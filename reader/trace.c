// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/trace.h"

#include "reader/ahead.h"
#include "reader/clocks.h"
#include "reader/inputs.h"
#include "reader/processes.h"
#include "reader/text.h"

struct trace {
	struct inputs inputs;
	struct processes processes;
	struct gaps gaps;
	struct clocks *clocks;
	/* The sources that had a first event. NULL once the merge has started. */
	GPtrArray *loaded;
	struct merge merge;
	/* The first source of the merge holds the event that was last looked at. */
	bool must_advance;

	struct event event;
	struct ev_lost missing;
	uint64_t lost;
	uint64_t kernel_lost;
	uint64_t unknown;
	/* Of struct kernel_type; and by host, the recording that its kernel's events come from. */
	GPtrArray *kernel_types;
	const struct recording **kernel_recordings;
	/* At the end each recording is checked in turn, and then the trace as a whole. */
	unsigned int finished;
};

/* NULL unless the source's event declares a format that is too new. */
static char *check_format(const struct source *source)
{
	const struct input *input = source->owner;
	unsigned int format;

	if (source->id != EV_process_start)
		return NULL;
	format = ((const struct ev_process_start *)source->data)->format;
	/* The recorder's metadata has the format already, and no damaged event can gainsay it. */
	if (format <= TRACE_FORMAT || input->dir->format)
		return NULL;
	return inputs_too_new(input->dir, format);
}

static bool load_first_events(struct trace *trace, GError **error)
{
	for (unsigned int i = 0; i < trace->inputs.all->len; i++) {
		const struct input *input = trace->inputs.all->pdata[i];
		g_autofree char *refusal = NULL;

		if (!input->source->next(input->source))
			continue;
		refusal = check_format(input->source);
		if (refusal) {
			reader_fail(error, "%s", refusal);
			return false;
		}
		g_ptr_array_add(trace->loaded, input->source);
	}
	return true;
}

static void list_kernel_types(struct trace *trace)
{
	trace->kernel_recordings = g_new0(const struct recording *, trace->inputs.hosts->len);
	for (unsigned int i = 0; i < trace->inputs.dirs->len; i++) {
		const struct ctf_dir *dir = trace->inputs.dirs->pdata[i];

		if (dir->kernel && !trace->kernel_types)
			trace->kernel_types = g_ptr_array_new();
		for (size_t id = 0; dir->kernel && id < COUNT_OF(dir->kernel->by_id); id++)
			if (dir->kernel->by_id[id])
				g_ptr_array_add(trace->kernel_types, dir->kernel->by_id[id]);
	}
}

struct trace *trace_open(char *const *paths, GError **error)
{
	struct trace *trace = g_new0(struct trace, 1);

	processes_init(&trace->processes);
	gaps_init(&trace->gaps);
	trace->loaded = g_ptr_array_new();
	if (inputs_open(&trace->inputs, paths, &trace->gaps, error) &&
	    load_first_events(trace, error)) {
		list_kernel_types(trace);
		trace->clocks = clocks_new(trace->inputs.hosts);
		return trace;
	}
	trace_close(trace);
	return NULL;
}

void trace_close(struct trace *trace)
{
	if (!trace)
		return;
	merge_clear(&trace->merge);
	g_clear_pointer(&trace->loaded, g_ptr_array_unref);
	g_clear_pointer(&trace->kernel_types, g_ptr_array_unref);
	g_free(trace->kernel_recordings);
	g_clear_pointer(&trace->clocks, clocks_free);
	inputs_clear(&trace->inputs);
	processes_clear(&trace->processes);
	gaps_clear(&trace->gaps);
	g_free(trace);
}

void trace_look_ahead(struct trace *trace, look_ahead_fn *look, void *arg)
{
	ahead_read(&trace->inputs, trace->loaded, look, arg);
}

struct clocks *trace_clocks(const struct trace *trace)
{
	return trace->clocks;
}

static void start_merge(struct trace *trace)
{
	for (unsigned int i = 0; i < trace->loaded->len; i++) {
		struct source *source = trace->loaded->pdata[i];
		const struct input *input = source->owner;

		source->shift = input->host->clock_offset - input->dir->clock_offset +
				input->host->correction;
	}
	merge_start(&trace->merge, trace->loaded);
	g_clear_pointer(&trace->loaded, g_ptr_array_unref);
	trace->event.time = merge_first(&trace->merge) ? merge_first(&trace->merge)->time : 0;
	trace->event.time = trace->event.time ?: trace_epoch(trace);
}

static struct process *process_of(struct trace *trace, struct input *input)
{
	const struct event_origin *origin = &input->source->origin;
	struct process *last = input->process;

	if (!origin->proc)
		return NULL;
	if (!last || last->token != origin->proc || last->pid != origin->pid)
		input->process =
			processes_get(&trace->processes, input->host, origin->pid, origin->proc);
	return input->process;
}

static void count_loss(struct trace *trace, uint64_t count)
{
	if (__builtin_add_overflow(trace->lost, count, &trace->lost))
		trace->lost = UINT64_MAX;
}

static void take_loss(struct trace *trace, struct source *source)
{
	g_autofree char *fault = g_steal_pointer(&source->fault);
	g_autoptr(GString) when = NULL;

	count_loss(trace, EVENT_DATA(&trace->event, lost)->count);
	if (EVENT_DATA(&trace->event, lost)->cause == LOSS_KERNEL)
		trace->kernel_lost += EVENT_DATA(&trace->event, lost)->count;
	if (!fault)
		return;
	when = g_string_new(NULL);
	text_append_seconds(when, trace->event.time - trace_epoch(trace), 6);
	gaps_add(&trace->gaps, "%s, at time %s.", fault, when->str);
}

/* The rest of what the recorder writes is on behalf of a process. */
static bool is_about_recording(enum event_id id)
{
	return id == EV_recording_start || id == EV_recording_note || id == EV_recording_end;
}

/* Recordings that overlap on one host hold the same kernel events. One is read until it ends. */
static bool repeats_kernel(struct trace *trace, const struct input *input)
{
	const struct recording **chosen = &trace->kernel_recordings[input->host->index];

	for (unsigned int i = 0; *chosen != input->recording && i < trace->merge.count; i++)
		if (((const struct input *)trace->merge.entries[i].source->owner)->recording ==
		    *chosen)
			return true;
	*chosen = input->recording;
	return false;
}

/* Makes trace->event of the merge's first. False if it is not to be handed out. */
static bool take_event(struct trace *trace, const struct merge_entry *first)
{
	struct source *source = first->source;
	struct input *input = source->owner;
	struct event *event = &trace->event;

	if (!input->dir->format)
		input->recording->lttng_seen +=
			source->id == EV_lost ? ((const struct ev_lost *)source->data)->count : 1;
	if (input->dir->kernel && !source->fault && repeats_kernel(trace, input))
		return false;
	if (source->id == EV_UNKNOWN) {
		trace->unknown++;
		return false;
	}
	if (source->id == EV_process_start) {
		g_autofree char *refusal = check_format(source);

		if (refusal) {
			gaps_add(&trace->gaps, "%s.", refusal);
			merge_drop(&trace->merge);
			trace->must_advance = false;
			return false;
		}
	}
	*event = (struct event){
		.time = MAX(first->time, event->time),
		.id = source->id,
		.thread = source->origin.thread,
		.host = input->host,
		.process = is_about_recording(source->id) ? NULL : process_of(trace, input),
		.data = source->data,
	};
	if (event->id == EV_lost) {
		take_loss(trace, source);
		return true;
	}
	if (event->process)
		return processes_follow(&trace->processes, event);
	if (event->id == EV_kernel)
		return true;
	if (is_about_recording(event->id)) {
		recording_add(input->recording, event, &trace->gaps);
		return true;
	}
	/* Only damage leaves any other event without its process. */
	source_set_lost(source, 1, LOSS_FILE_DAMAGED, NULL);
	event->id = EV_lost;
	event->data = source->data;
	take_loss(trace, source);
	return true;
}

static const struct event *finish(struct trace *trace)
{
	const GPtrArray *recordings = trace->inputs.recordings;

	while (trace->finished < recordings->len) {
		const struct recording *recording = recordings->pdata[trace->finished++];

		trace->missing.count = recording_finish(recording, &trace->gaps);
		trace->missing.cause = LOSS_LTTNG_FAILED;
		if (!trace->missing.count)
			continue;
		count_loss(trace, trace->missing.count);
		trace->event = (struct event){
			.time = trace->event.time,
			.id = EV_lost,
			.host = recording->host,
			.data = &trace->missing,
		};
		return &trace->event;
	}
	if (trace->kernel_lost)
		gaps_add(&trace->gaps,
			 "The kernel's buffers had no room for %s of its events, which takes "
			 "nothing from the programs' own.",
			 text_count(trace->kernel_lost).s);
	clocks_finish(trace->clocks, trace->event.time, &trace->gaps);
	if (trace->unknown)
		gaps_add(&trace->gaps,
			 "Events of kinds that this rdmatrace does not know were left out (%s); a "
			 "newer one can read them.",
			 text_count(trace->unknown).s);
	if (!trace->processes.all->len && !trace->lost && !trace->unknown && !trace->kernel_types)
		for (unsigned int i = 0; i < recordings->len; i++)
			recording_explain_empty(recordings->pdata[i], &trace->gaps);
	return NULL;
}

const struct event *trace_next(struct trace *trace)
{
	const struct merge_entry *first;

	if (trace->loaded)
		start_merge(trace);
	do {
		if (trace->must_advance)
			merge_advance(&trace->merge);
		first = merge_first(&trace->merge);
		trace->must_advance = first;
		if (!first)
			return finish(trace);
	} while (!take_event(trace, first));
	return &trace->event;
}

const GPtrArray *trace_hosts(const struct trace *trace)
{
	return trace->inputs.hosts;
}

const GPtrArray *trace_processes(const struct trace *trace)
{
	return trace->processes.all;
}

const GPtrArray *trace_kernel_types(const struct trace *trace)
{
	return trace->kernel_types;
}

uint64_t trace_epoch(const struct trace *trace)
{
	const GPtrArray *hosts = trace->inputs.hosts;

	return hosts->len ? ((const struct host *)hosts->pdata[0])->clock_offset : 0;
}

uint64_t trace_lost(const struct trace *trace)
{
	return trace->lost;
}

uint64_t trace_kernel_lost(const struct trace *trace)
{
	return MIN(trace->kernel_lost, trace->lost);
}

double trace_progress(const struct trace *trace)
{
	uint64_t done = 0, size = 0;

	for (unsigned int i = 0; i < trace->inputs.all->len; i++) {
		const struct input *input = trace->inputs.all->pdata[i];

		done += MIN(input->source->done, input->source->size);
		size += input->source->size;
	}
	return size ? (double)done / (double)size : 1;
}

const GPtrArray *trace_gaps(const struct trace *trace)
{
	return trace->gaps.sentences;
}
