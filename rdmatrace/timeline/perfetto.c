// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/timeline/perfetto.h"

#include <string.h>

#define FLUSH_AT ((size_t)64 << 10)
/* Kept free for all that a packet can gain before its next text, or its end. */
#define SLACK 1024

/* The field numbers of Perfetto's schema, by message. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_TRACK_DESCRIPTOR = 60,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT_UUID = 5,
	TRACK_COUNTER = 8,

	PROCESS_PID = 1,
	PROCESS_CMDLINE = 2,
	PROCESS_NAME = 6,

	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,

	COUNTER_UNIT = 3,

	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK_UUID = 11,
	EVENT_NAME = 23,
	EVENT_COUNTER_VALUE = 30,

	ANNOTATION_UINT = 3,
	ANNOTATION_STRING = 6,
	ANNOTATION_NAME = 10,
};

enum {
	TYPE_SLICE_BEGIN = 1,
	TYPE_SLICE_END,
	TYPE_INSTANT,
	TYPE_COUNTER
};
enum {
	WIRE_VARINT = 0,
	WIRE_LENGTH = 2
};

static inline char *encode(char *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = value | 0x80;
	*to++ = value;
	return to;
}

/* A field's tag, and its value or its length. */
static inline void put_head(struct perfetto *perfetto, unsigned int field, int wire, uint64_t value)
{
	char *out = perfetto->out;

	perfetto->length = encode(encode(out + perfetto->length, field << 3 | wire), value) - out;
}

static inline void put_number(struct perfetto *perfetto, unsigned int field, uint64_t value)
{
	put_head(perfetto, field, WIRE_VARINT, value);
}

static inline void make_room(struct perfetto *perfetto, size_t size)
{
	if (G_LIKELY(perfetto->length + size + SLACK <= perfetto->size))
		return;
	perfetto->size = 2 * (perfetto->length + size + SLACK);
	perfetto->out = g_realloc(perfetto->out, perfetto->size);
}

static inline void put_text(struct perfetto *perfetto, unsigned int field, const char *text)
{
	size_t length = strlen(text);

	make_room(perfetto, length);
	put_head(perfetto, field, WIRE_LENGTH, length);
	memcpy(perfetto->out + perfetto->length, text, length);
	perfetto->length += length;
}

static inline void open_message(struct perfetto *perfetto, unsigned int field)
{
	put_head(perfetto, field, WIRE_LENGTH, 0);
	perfetto->open[perfetto->depth++] = perfetto->length;
}

/* One byte was left for the length, which is enough for most. */
static inline void close_message(struct perfetto *perfetto)
{
	size_t start = perfetto->open[--perfetto->depth], length = perfetto->length - start;
	char *message = perfetto->out + start;

	if (G_UNLIKELY(length >= 0x80)) {
		size_t extra = (g_bit_storage(length) - 1) / 7;

		memmove(message + extra, message, length);
		perfetto->length += extra;
	}
	encode(message - 1, length);
}

static void flush(struct perfetto *perfetto)
{
	fwrite(perfetto->out, 1, perfetto->length, perfetto->file);
	perfetto->length = 0;
}

static inline void open_packet(struct perfetto *perfetto)
{
	open_message(perfetto, TRACE_PACKET);
	put_number(perfetto, PACKET_SEQUENCE_ID, 1);
}

static inline void close_packet(struct perfetto *perfetto)
{
	while (perfetto->depth)
		close_message(perfetto);
	if (perfetto->length >= FLUSH_AT)
		flush(perfetto);
}

void perfetto_init(struct perfetto *perfetto, FILE *file)
{
	*perfetto = (struct perfetto){file};
	make_room(perfetto, FLUSH_AT);
}

void perfetto_finish(struct perfetto *perfetto)
{
	flush(perfetto);
	g_free(perfetto->out);
}

static void open_track(struct perfetto *perfetto, uint64_t parent, const char *name)
{
	open_packet(perfetto);
	open_message(perfetto, PACKET_TRACK_DESCRIPTOR);
	put_number(perfetto, TRACK_UUID, ++perfetto->tracks);
	if (parent)
		put_number(perfetto, TRACK_PARENT_UUID, parent);
	if (name)
		put_text(perfetto, TRACK_NAME, name);
}

static uint64_t close_track(struct perfetto *perfetto)
{
	close_packet(perfetto);
	return perfetto->tracks;
}

uint64_t perfetto_process(struct perfetto *perfetto, int32_t pid, const char *name,
			  const char *cmdline)
{
	open_track(perfetto, 0, NULL);
	open_message(perfetto, TRACK_PROCESS);
	put_number(perfetto, PROCESS_PID, pid);
	put_text(perfetto, PROCESS_NAME, name);
	put_text(perfetto, PROCESS_CMDLINE, cmdline);
	return close_track(perfetto);
}

uint64_t perfetto_thread(struct perfetto *perfetto, int32_t pid, int32_t tid, const char *name)
{
	open_track(perfetto, 0, NULL);
	open_message(perfetto, TRACK_THREAD);
	put_number(perfetto, THREAD_PID, pid);
	put_number(perfetto, THREAD_TID, tid);
	put_text(perfetto, THREAD_NAME, name);
	return close_track(perfetto);
}

uint64_t perfetto_track(struct perfetto *perfetto, uint64_t parent, const char *name)
{
	open_track(perfetto, parent, name);
	return close_track(perfetto);
}

uint64_t perfetto_counter(struct perfetto *perfetto, uint64_t parent, const char *name,
			  enum counter_unit unit)
{
	open_track(perfetto, parent, name);
	open_message(perfetto, TRACK_COUNTER);
	put_number(perfetto, COUNTER_UNIT, unit);
	return close_track(perfetto);
}

static inline void open_event(struct perfetto *perfetto, int type, uint64_t track, uint64_t time)
{
	open_packet(perfetto);
	put_number(perfetto, PACKET_TIMESTAMP, time - MIN(time, perfetto->origin));
	open_message(perfetto, PACKET_TRACK_EVENT);
	put_number(perfetto, EVENT_TYPE, type);
	put_number(perfetto, EVENT_TRACK_UUID, track);
}

void perfetto_slice_open(struct perfetto *perfetto, const struct slice *slice)
{
	open_event(perfetto, slice->start == slice->end ? TYPE_INSTANT : TYPE_SLICE_BEGIN,
		   slice->track, slice->start);
	put_text(perfetto, EVENT_NAME, slice->name);
}

void perfetto_slice_close(struct perfetto *perfetto, const struct slice *slice)
{
	close_packet(perfetto);
	if (slice->start == slice->end)
		return;
	open_event(perfetto, TYPE_SLICE_END, slice->track, slice->end);
	close_packet(perfetto);
}

void perfetto_number(struct perfetto *perfetto, const char *name, uint64_t value)
{
	open_message(perfetto, EVENT_ANNOTATION);
	put_text(perfetto, ANNOTATION_NAME, name);
	put_number(perfetto, ANNOTATION_UINT, value);
	close_message(perfetto);
}

void perfetto_text(struct perfetto *perfetto, const char *name, const char *value)
{
	open_message(perfetto, EVENT_ANNOTATION);
	put_text(perfetto, ANNOTATION_NAME, name);
	put_text(perfetto, ANNOTATION_STRING, value);
	close_message(perfetto);
}

void perfetto_count(struct perfetto *perfetto, uint64_t track, uint64_t time, uint64_t value)
{
	open_event(perfetto, TYPE_COUNTER, track, time);
	put_number(perfetto, EVENT_COUNTER_VALUE, value);
	close_packet(perfetto);
}
