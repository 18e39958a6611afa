/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The usual LTTng trace holds only our events, with the payloads of events.h and no added context.
 * Its streams can be decoded as the fast lane's are, many times faster than by libbabeltrace2.
 */
#ifndef READER_LTTNG_H
#define READER_LTTNG_H

#include <glib.h>

#include "events/ctf.h"

#define LTTNG_MAX_EVENT_HEADER 14

/* Our id for each of LTTng's. */
struct lttng_ids {
	uint8_t ours[EVENT_COUNT];
	unsigned int count;
};

/* NULL unless the metadata is that of the usual trace. Free it with g_free(). */
struct lttng_ids *lttng_ids_parse(const char *metadata);
/* Whether each of these files is one whole stream of its own, with no packet missing. */
bool lttng_streams_are_whole(const GPtrArray *paths);

/* Reads LTTng's "large" event header, and moves `clock` on. Gives its size; 0 if it is not sound. */
static inline size_t lttng_event_header(const struct lttng_ids *ids, const char *record,
					size_t size, unsigned int *id, uint64_t *clock)
{
	const struct {
		uint16_t id;
		uint32_t word;
		uint64_t time;
	} PACKED *header = (const void *)record;
	bool is_extended;

	/* The origin follows even the short form. */
	if (size < sizeof(*header))
		return 0;
	is_extended = header->id == UINT16_MAX;
	*id = is_extended ? header->word : header->id;
	if (*id >= ids->count || (is_extended && header->time < *clock))
		return 0;
	*id = ids->ours[*id];
	*clock = is_extended ? header->time : ctf_time_after(*clock, header->word);
	return is_extended ? sizeof(*header) : sizeof(*header) - sizeof(header->time);
}

#endif
