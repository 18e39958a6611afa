/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Gathering events into CTF packets. */
#ifndef RECORDER_STREAM_H
#define RECORDER_STREAM_H

#include <glib.h>

#include "events/ctf.h"
#include "events/shm.h"

/* Lets a small event be copied with one fixed-size move. */
#define STREAM_SLACK 64

/* Where whole packets go. */
struct sink {
	/* False if the packet was not taken. The sink may change the packet's uuid and instance. */
	bool (*write)(struct sink *sink, unsigned int stream, struct ctf_packet *packet);
};

/* The streams of one trace. */
struct streams {
	struct sink *sink;
	GPtrArray *all;
	GPtrArray *unused;
	/* Events that the sink took, and events that are known lost, with those it refused. */
	uint64_t events;
	uint64_t lost;
	uint64_t refused;
	bool overflowed;
};

struct stream {
	struct streams *set;
	unsigned int index;
	struct ctf_packet *packet;
	char *pos;
	/* No later event may be earlier than this. */
	uint64_t time;
	/* In the packet so far: events, and the losses that its `lost` events stand for. */
	uint32_t events;
	uint64_t losses;
	uint64_t sequence;
	uint64_t discarded;
};

void streams_init(struct streams *set, struct sink *sink);
void streams_flush(struct streams *set);
/* Flushes, and makes every stream begin anew, as it must in another trace. */
void streams_restart(struct streams *set);
void streams_clear(struct streams *set);

/* A stream for events from `time` on. Each is a file, so those given back are used again. */
struct stream *stream_take(struct streams *set, uint64_t time);
void stream_give_back(struct stream *stream);

void stream_flush(struct stream *stream);
void stream_begin_packet(struct stream *stream, uint64_t time);

/* Room for an event's struct of `size` bytes and the slack. It counts from stream_commit(). */
static inline void *stream_reserve(struct stream *stream, uint64_t time,
				   const struct event_origin *origin, enum event_id id, size_t size)
{
	struct ctf_event *event;

	if (unlikely(!stream->events || time - stream->time > UINT32_MAX ||
		     stream->pos + sizeof(*event) + size > (char *)stream->packet + CTF_MAX_PACKET))
		stream_begin_packet(stream, time);
	event = (struct ctf_event *)stream->pos;
	event->id = id;
	event->time = time;
	event->origin = *origin;
	return event + 1;
}

static inline void stream_commit(struct stream *stream, uint64_t time, size_t size)
{
	stream->pos += sizeof(struct ctf_event) + size;
	stream->time = time;
	stream->events++;
}

/* These two move `time` up to the stream's if it is earlier. */
void stream_add(struct stream *stream, uint64_t time, const struct event_origin *origin,
		enum event_id id, const void *data);
/* Counts the loss in CTF's own field, which any viewer reports, and says whose it is in an event. */
void stream_lose(struct stream *stream, uint64_t time, const struct event_origin *origin,
		 uint64_t count, uint8_t cause);

#endif
