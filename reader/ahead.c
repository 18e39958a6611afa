// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/ahead.h"

#include "reader/processes.h"

/* How much is kept, of all hosts together. It grows until each source has room for its set-up. */
#define BUDGET ((size_t)64 << 20)
#define MAX_BUDGET ((size_t)256 << 20)
#define LEAST_OF_A_SOURCE ((size_t)64 << 10)

/* While it exists, it stands between a source and that source's own next(). */
struct ahead {
	bool (*next)(struct source *source);
	GByteArray *events;
	size_t given;
	bool has_ended;
	size_t *total;
};

void ahead_free(struct ahead *ahead)
{
	if (ahead)
		g_byte_array_unref(ahead->events);
	g_free(ahead);
}

static struct ahead *ahead_of(const struct source *source)
{
	return ((const struct input *)source->owner)->ahead;
}

static void keep(struct source *source)
{
	struct ahead *ahead = ahead_of(source);
	size_t before = ahead->events->len;

	source_store(source, source->time, ahead->events);
	*ahead->total += ahead->events->len - before;
}

static bool next_and_keep(struct source *source)
{
	struct ahead *ahead = ahead_of(source);

	ahead->has_ended = !ahead->next(source);
	if (!ahead->has_ended)
		keep(source);
	return !ahead->has_ended;
}

static bool next_kept(struct source *source)
{
	struct input *input = source->owner;
	struct ahead *ahead = input->ahead;
	const struct source_record *kept = (const void *)(ahead->events->data + ahead->given);

	if (ahead->given == ahead->events->len) {
		bool has_ended = ahead->has_ended;

		source->next = ahead->next;
		g_clear_pointer(&input->ahead, ahead_free);
		return !has_ended && source->next(source);
	}
	source_load(source, kept);
	ahead->given += source_record_size(kept);
	return true;
}

static void hand_out(struct processes *processes, const struct merge_entry *first,
		     look_ahead_fn *look, void *arg)
{
	const struct source *source = first->source;
	const struct input *input = source->owner;
	struct event event = {first->time, source->id, source->origin.thread, input->host,
			      .data = source->data};

	if (source->id == EV_UNKNOWN)
		return;
	if (source->origin.proc)
		event.process = processes_get(processes, input->host, source->origin.pid,
					      source->origin.proc);
	if (event.process ? processes_follow(processes, &event) : event_is_recorders(event.id))
		/* The recorder repeats an event at its own time; LTTng stamps it anew. */
		look(arg, &event, event.replayed && !input->dir->format);
}

static void read_host(const GPtrArray *sources, size_t budget, look_ahead_fn *look, void *arg)
{
	struct processes processes;
	struct merge merge;
	size_t total = 0;

	for (unsigned int i = 0; i < sources->len; i++) {
		struct source *source = sources->pdata[i];
		struct input *input = source->owner;

		input->ahead = g_new(struct ahead, 1);
		*input->ahead = (struct ahead){source->next, g_byte_array_new(), .total = &total};
		source->next = next_and_keep;
		source->shift = input->host->clock_offset - input->dir->clock_offset;
		keep(source);
	}
	processes_init(&processes);
	for (merge_start(&merge, sources); merge_first(&merge) && total < budget;
	     merge_advance(&merge))
		hand_out(&processes, merge_first(&merge), look, arg);
	look(arg, NULL, false);
	merge_clear(&merge);
	processes_clear(&processes);
	for (unsigned int i = 0; i < sources->len; i++) {
		struct source *source = sources->pdata[i];

		ahead_of(source)->total = NULL;
		source->next = next_kept;
		next_kept(source);
	}
}

void ahead_read(const struct inputs *inputs, const GPtrArray *sources, look_ahead_fn *look,
		void *arg)
{
	g_autoptr(GPtrArray) by_host =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

	while (by_host->len < inputs->hosts->len)
		g_ptr_array_add(by_host, g_ptr_array_new());
	for (unsigned int i = 0; i < sources->len; i++) {
		struct source *source = sources->pdata[i];

		if (source->can_be_copied)
			g_ptr_array_add(
				by_host->pdata[((struct input *)source->owner)->host->index],
				source);
	}
	for (unsigned int i = 0; i < by_host->len; i++) {
		const GPtrArray *own = by_host->pdata[i];

		read_host(own,
			  CLAMP(own->len * LEAST_OF_A_SOURCE, BUDGET / by_host->len,
				MAX_BUDGET / by_host->len),
			  look, arg);
	}
}
