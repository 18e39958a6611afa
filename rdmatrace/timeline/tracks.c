// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/timeline/tracks.h"

#include "rdmatrace/format.h"
#include "reader/text.h"

/* Above any pid that Linux gives. */
#define SPARE_IDS (1 << 22)

static int32_t claim_id(struct timeline *timeline, uint32_t wanted)
{
	if (!wanted || wanted >= SPARE_IDS ||
	    g_hash_table_contains(timeline->ids, GUINT_TO_POINTER(wanted)))
		wanted = SPARE_IDS + g_hash_table_size(timeline->ids);
	g_hash_table_add(timeline->ids, GUINT_TO_POINTER(wanted));
	return wanted;
}

struct proc_tracks *proc_tracks(struct timeline *timeline, struct proc *proc)
{
	struct proc_tracks *tracks = proc->data[timeline->slot];
	const struct process *process = proc->process;
	g_autoptr(GString) name = NULL;
	g_autofree char *cmdline = NULL;

	if (tracks)
		return tracks;
	tracks = proc->data[timeline->slot] = g_new0(struct proc_tracks, 1);
	g_ptr_array_add(timeline->procs, tracks);
	tracks->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	tracks->pid = claim_id(timeline, process->pid);
	name = g_string_new(NULL);
	format_process(name, timeline->trace, process->host, process);
	if (tracks->pid != process->pid)
		g_string_append_printf(name, "-%u", process->pid);
	cmdline = text_escape(process->cmdline);
	tracks->track = perfetto_process(&timeline->perfetto, tracks->pid, name->str, cmdline);
	return tracks;
}

void proc_tracks_free(void *tracks)
{
	g_hash_table_unref(((struct proc_tracks *)tracks)->threads);
	g_free(tracks);
}

struct thread_track *thread_track(struct timeline *timeline, struct proc *proc, uint32_t thread)
{
	struct proc_tracks *tracks = proc_tracks(timeline, proc);
	struct thread_track *found = g_hash_table_lookup(tracks->threads, GUINT_TO_POINTER(thread));
	g_autofree char *name = NULL;
	int32_t tid;

	if (found)
		return found;
	found = g_new0(struct thread_track, 1);
	g_hash_table_insert(tracks->threads, GUINT_TO_POINTER(thread), found);
	tid = thread == proc->process->pid ? tracks->pid : claim_id(timeline, thread);
	name = tid == thread ? g_strdup("thread") : g_strdup_printf("thread-%u", thread);
	found->track = perfetto_thread(&timeline->perfetto, tracks->pid, tid, name);
	return found;
}

struct object_tracks *object_tracks(struct timeline *timeline, struct object *object)
{
	if (G_UNLIKELY(!object->data[timeline->slot]))
		object->data[timeline->slot] = g_new0(struct object_tracks, 1);
	return object->data[timeline->slot];
}

void object_tracks_free(struct object_tracks *tracks)
{
	for (int i = 0; tracks && i < 2; i++)
		while (tracks->queues[i].lanes.head)
			g_free(g_queue_pop_head_link(&tracks->queues[i].lanes)->data);
	g_free(tracks);
}

/* "QP 17 (qp_id 5)", and then `what`. */
static char *track_name(const struct object *object, const char *what)
{
	const char *space = *what ? " " : "";

	if (object->kind == OBJECT_QP)
		return g_strdup_printf("QP %u (qp_id %u)%s%s", ((const struct qp *)object)->qp_num,
				       object->id, space, what);
	return g_strdup_printf("%s %u%s%s", object_kind_name(object->kind), object->id, space,
			       what);
}

static uint64_t new_track(struct timeline *timeline, struct object *object, const char *what)
{
	uint64_t parent = proc_tracks(timeline, object->owner)->track;
	g_autofree char *name = track_name(object, what);

	return perfetto_track(&timeline->perfetto, parent, name);
}

uint64_t object_track(struct timeline *timeline, struct object *object)
{
	struct object_tracks *tracks = object_tracks(timeline, object);

	if (!tracks->track)
		tracks->track = new_track(timeline, object, "");
	return tracks->track;
}

uint64_t object_counter(struct timeline *timeline, struct object *object, const char *what)
{
	uint64_t parent = proc_tracks(timeline, object->owner)->track;
	g_autofree char *name = track_name(object, what);

	return perfetto_counter(&timeline->perfetto, parent, name, UNIT_COUNT);
}

uint64_t queue_lane(struct timeline *timeline, const struct queue *queue, uint64_t start,
		    uint64_t end)
{
	GQueue *lanes = &object_tracks(timeline, queue->object)->queues[queue->is_send].lanes;
	struct lane *lane = lanes->head ? lanes->head->data : NULL;

	if (lane && lane->free_from <= start) {
		g_queue_pop_head_link(lanes);
	} else {
		/* Perfetto shows tracks of one name and parent as one. */
		lane = g_new0(struct lane, 1);
		lane->link.data = lane;
		lane->track =
			new_track(timeline, queue->object, queue->is_send ? "sends" : "receives");
	}
	lane->free_from = end;
	g_queue_push_tail_link(lanes, &lane->link);
	return lane->track;
}
