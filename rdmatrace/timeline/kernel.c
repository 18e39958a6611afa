// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kernel's events: on a track for each CPU, and on that of the program's object. */
#include "model/kernel.h"
#include "rdmatrace/format.h"
#include "rdmatrace/timeline/tracks.h"
#include "reader/text.h"

/* In place of a CPU: the track above a host's CPUs. */
#define WHOLE_KERNEL UINT32_MAX

struct cpu_track {
	const struct host *host;
	uint32_t number;
	uint64_t track;
	/* The task of its latest event, which is most often that of its next. */
	uint32_t thread;
	char comm[KERNEL_COMM_SIZE];
	char task[4 * KERNEL_COMM_SIZE + sizeof("-4294967295")];
};

static struct cpu_track *cpu_track(struct timeline *timeline, const struct host *host, uint32_t cpu)
{
	void *key = GSIZE_TO_POINTER((uint64_t)host->index << 32 | cpu);
	struct cpu_track *found = g_hash_table_lookup(timeline->kernel_tracks, key);
	g_autoptr(GString) name = NULL;
	uint64_t parent = 0;

	if (found)
		return found;
	name = g_string_new(NULL);
	if (cpu == WHOLE_KERNEL) {
		format_task(name, timeline->trace, host, "kernel", -1);
	} else {
		parent = cpu_track(timeline, host, WHOLE_KERNEL)->track;
		g_string_printf(name, "kernel, CPU %u", cpu);
	}
	found = g_memdup2(&(struct cpu_track){host, cpu}, sizeof(*found));
	found->track = perfetto_track(&timeline->perfetto, parent, name->str);
	g_hash_table_insert(timeline->kernel_tracks, key, found);
	return found;
}

static struct cpu_track *recent_cpu_track(struct timeline *timeline, const struct host *host,
					  uint32_t cpu)
{
	struct cpu_track **recent = &timeline->recent_cpus[cpu % RECENT_CPUS];

	if (!*recent || (*recent)->host != host || (*recent)->number != cpu)
		*recent = cpu_track(timeline, host, cpu);
	return *recent;
}

static void learn_task(struct cpu_track *cpu, const char *comm, uint32_t thread, GString *scratch)
{
	if (*cpu->task && cpu->thread == thread && !memcmp(cpu->comm, comm, KERNEL_COMM_SIZE))
		return;
	cpu->thread = thread;
	memcpy(cpu->comm, comm, KERNEL_COMM_SIZE);
	text_append_escaped(g_string_truncate(scratch, 0), comm,
			    (gssize)strnlen(comm, KERNEL_COMM_SIZE));
	text_append_unsigned(g_string_append_c(scratch, '-'), thread, 1);
	g_strlcpy(cpu->task, scratch->str, sizeof(cpu->task));
}

static void draw(struct timeline *timeline, uint64_t track, const char *name,
		 const struct event *event, const char *task)
{
	const struct kernel_event *told = event->data;
	struct slice slice = {track, event->time, event->time, name};
	GString *text = g_string_truncate(timeline->scratch, 0);

	perfetto_slice_open(&timeline->perfetto, &slice);
	text_append(text, told->type->name, strlen(told->type->name));
	text_append(text, ": ", 2);
	kernel_append_text(text, told);
	perfetto_text(&timeline->perfetto, "event", text->str);
	perfetto_text(&timeline->perfetto, "task", task);
	perfetto_slice_close(&timeline->perfetto, &slice);
}

void draw_kernel_event(void *context, const struct event *event, struct twin *twin)
{
	const struct kernel_event *told = event->data;
	struct object *object = twin_object(twin);
	struct timeline *timeline = context;
	struct cpu_track *cpu;

	if (!timeline->chosen)
		return;
	cpu = recent_cpu_track(timeline, event->host, told->cpu);
	learn_task(cpu, told->comm, event->thread, timeline->scratch);
	draw(timeline, cpu->track, told->type->name, event, cpu->task);
	if (has_own_track(object)) {
		g_autofree char *name = g_strconcat(KERNEL_PROVIDER ":", told->type->name, NULL);

		draw(timeline, object_track(timeline, object), name, event, cpu->task);
	}
}
