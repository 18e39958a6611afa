// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/source.h"

void source_set_lost(struct source *source, uint64_t count, int cause, char *fault)
{
	source->lost = (struct ev_lost){.count = count, .cause = cause};
	source->id = EV_lost;
	source->origin = (struct event_origin){};
	source->data = &source->lost;
	g_free(source->fault);
	source->fault = fault;
}

void source_store(struct source *source, uint64_t time, GByteArray *records)
{
	g_autofree char *fault = g_steal_pointer(&source->fault);
	struct source_record record = {time, source->origin, source->id,
				       .fault_size = fault ? strnlen(fault, UINT16_MAX) : 0};

	if (source->id != EV_UNKNOWN)
		record.size = event_size(&event_descs[source->id], source->data);
	g_byte_array_append(records, (const void *)&record, sizeof(record));
	g_byte_array_append(records, source->data, record.size);
	if (fault)
		g_byte_array_append(records, (const void *)fault, record.fault_size);
}

void source_load(struct source *source, const struct source_record *record)
{
	const char *data = (const char *)(record + 1);

	source->time = record->time;
	source->origin = record->origin;
	source->id = record->id;
	source->data = data;
	if (record->fault_size) {
		g_free(source->fault);
		source->fault = g_strndup(data + record->size, record->fault_size);
	}
}

static bool wins_tie(const struct source *a, const struct source *b)
{
	int order = a->trace_uuid == b->trace_uuid ? 0 : strcmp(a->trace_uuid, b->trace_uuid);

	if (order)
		return order < 0;
	if (a->stream_class != b->stream_class)
		return a->stream_class < b->stream_class;
	return a->stream < b->stream;
}

static inline bool is_before(const struct merge_entry *a, const struct merge_entry *b)
{
	return a->time != b->time ? a->time < b->time : wins_tie(a->source, b->source);
}

static void sift_down(struct merge *merge, unsigned int at)
{
	struct merge_entry *entries = merge->entries, moving = entries[at];

	for (unsigned int child; (child = 2 * at + 1) < merge->count; at = child) {
		if (child + 1 < merge->count && is_before(&entries[child + 1], &entries[child]))
			child++;
		if (!is_before(&entries[child], &moving))
			break;
		entries[at] = entries[child];
	}
	entries[at] = moving;
}

void merge_start(struct merge *merge, const GPtrArray *sources)
{
	uint64_t first = 0;

	merge->count = sources->len;
	merge->entries = g_new(struct merge_entry, sources->len);
	for (unsigned int i = 0; i < sources->len; i++) {
		struct source *source = sources->pdata[i];
		uint64_t time = source->time ? source->time + source->shift : 0;

		merge->entries[i] = (struct merge_entry){time, source};
		if (time && (!first || time < first))
			first = time;
	}
	for (unsigned int i = 0; i < merge->count; i++)
		if (!merge->entries[i].time)
			merge->entries[i].time = first;
	for (unsigned int i = merge->count / 2; i--;)
		sift_down(merge, i);
}

void merge_clear(struct merge *merge)
{
	g_free(merge->entries);
	*merge = (struct merge){};
}

void merge_drop(struct merge *merge)
{
	merge->entries[0] = merge->entries[--merge->count];
	sift_down(merge, 0);
}

void merge_advance(struct merge *merge)
{
	struct merge_entry *first = merge->entries;
	struct source *source = first->source;

	if (!source->next(source)) {
		merge_drop(merge);
		return;
	}
	/* Only damage can turn a stream's clock back. */
	if (source->time)
		first->time = MAX(first->time, source->time + source->shift);
	sift_down(merge, 0);
}
