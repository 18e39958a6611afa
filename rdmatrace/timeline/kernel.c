// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kernel's events: on a track for each CPU, and on that of the program's object. */
#include "model/kernel.h"
#include "rdmatrace/format.h"
#include "rdmatrace/timeline/tracks.h"
#include "reader/text.h"

/* In place of a CPU: the track above a host's CPUs. */
#define WHOLE_KERNEL UINT32_MAX

static uint64_t kernel_track(struct timeline *timeline, const struct host *host, uint32_t cpu)
{
	void *key = GSIZE_TO_POINTER((uint64_t)host->index << 32 | cpu);
	uint64_t track = GPOINTER_TO_SIZE(g_hash_table_lookup(timeline->kernel_tracks, key));
	g_autoptr(GString) name = NULL;
	uint64_t parent = 0;

	if (track)
		return track;
	name = g_string_new(NULL);
	if (cpu == WHOLE_KERNEL) {
		format_task(name, timeline->trace, host, "kernel", -1);
	} else {
		parent = kernel_track(timeline, host, WHOLE_KERNEL);
		g_string_printf(name, "kernel, CPU %u", cpu);
	}
	track = perfetto_track(&timeline->perfetto, parent, name->str);
	g_hash_table_insert(timeline->kernel_tracks, key, GSIZE_TO_POINTER(track));
	return track;
}

static void draw(struct timeline *timeline, uint64_t track, const char *name,
		 const struct event *event)
{
	const struct kernel_event *told = event->data;
	struct slice slice = {track, event->time, event->time, name};
	GString *text = g_string_truncate(timeline->scratch, 0);

	perfetto_slice_open(&timeline->perfetto, &slice);
	text_append(text, told->type->name, strlen(told->type->name));
	g_string_append_c(text, ':');
	format_event(text, event->id, told);
	perfetto_text(&timeline->perfetto, "event", text->str);
	text_append_escaped(g_string_truncate(text, 0), told->comm,
			    (gssize)strnlen(told->comm, KERNEL_COMM_SIZE));
	text_append_unsigned(g_string_append_c(text, '-'), event->thread, 1);
	perfetto_text(&timeline->perfetto, "task", text->str);
	perfetto_slice_close(&timeline->perfetto, &slice);
}

void draw_kernel_event(void *context, const struct event *event, struct twin *twin)
{
	const struct kernel_event *told = event->data;
	struct object *object = twin_object(twin);
	struct timeline *timeline = context;

	if (!timeline->chosen)
		return;
	draw(timeline, kernel_track(timeline, event->host, told->cpu), told->type->name, event);
	if (has_own_track(object)) {
		g_autofree char *name = g_strconcat(KERNEL_PROVIDER ":", told->type->name, NULL);

		draw(timeline, object_track(timeline, object), name, event);
	}
}
