/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A run of events in time order, and the merging of several. Private to reader/. */
#ifndef READER_SOURCE_H
#define READER_SOURCE_H

#include <glib.h>

#include "events/events.h"

/* An event of ours that this release does not know. It has no data. */
#define EV_UNKNOWN EVENT_IDS

struct source {
	/* Loads the next event into the members below; false at the end. */
	bool (*next)(struct source *source);
	void (*close)(struct source *source);

	/* Unix time by the trace's own clock; 0 for a loss that comes before any known time. */
	uint64_t time;
	unsigned int id;
	struct event_origin origin;
	const void *data;
	/* Each event's data is its event_size() bytes, and points to nothing. */
	bool can_be_copied;
	/* With an EV_lost, a sentence on the damage behind it. Whoever tells it frees it. */
	char *fault;
	struct ev_lost lost;

	/* In bytes, for progress. */
	uint64_t done;
	uint64_t size;

	/* Orders events of the same time, as babeltrace2 does. */
	const char *trace_uuid;
	uint64_t stream_class;
	uint64_t stream;
	/* Added to `time` to put it on the common clock. */
	int64_t shift;
	void *owner;
};

/* A source's event, as it is stored or passed on. Its data and the fault's text follow. */
struct source_record {
	uint64_t time;
	struct event_origin origin;
	uint16_t id;
	uint16_t size;
	uint16_t fault_size;
} PACKED;

/* Appends the current event as a record, and takes its fault. It must be one that can be copied. */
void source_store(struct source *source, uint64_t time, GByteArray *records);
/* Makes a whole record the current event, which then points into it. */
void source_load(struct source *source, const struct source_record *record);

static inline size_t source_record_size(const struct source_record *record)
{
	return sizeof(*record) + record->size + record->fault_size;
}

/* Makes the current event an EV_lost of no process, and takes `fault`, which may be NULL. */
void source_set_lost(struct source *source, uint64_t count, int cause, char *fault);

/* A heap of sources, each with an event loaded. It does not own them. */
struct merge {
	struct merge_entry {
		uint64_t time;
		struct source *source;
	} * entries;
	unsigned int count;
};

void merge_start(struct merge *merge, const GPtrArray *sources);
void merge_clear(struct merge *merge);
/* Moves the first source on by one event. */
void merge_advance(struct merge *merge);
/* Reads no more of the first source. */
void merge_drop(struct merge *merge);

/* NULL at the end. */
static inline const struct merge_entry *merge_first(const struct merge *merge)
{
	return merge->count ? merge->entries : NULL;
}

#endif
