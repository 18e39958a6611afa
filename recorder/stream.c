// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/stream.h"

static void free_stream(void *data)
{
	struct stream *stream = data;

	g_free(stream->packet);
	g_free(stream);
}

void streams_init(struct streams *set, struct sink *sink)
{
	*set = (struct streams){sink, g_ptr_array_new_with_free_func(free_stream),
				g_ptr_array_new()};
}

void streams_flush(struct streams *set)
{
	for (unsigned int i = 0; i < set->all->len; i++)
		stream_flush(set->all->pdata[i]);
}

void streams_restart(struct streams *set)
{
	streams_flush(set);
	for (unsigned int i = 0; i < set->all->len; i++) {
		struct stream *stream = set->all->pdata[i];

		stream->sequence = stream->discarded = 0;
	}
}

void streams_clear(struct streams *set)
{
	g_ptr_array_unref(set->unused);
	g_ptr_array_unref(set->all);
}

struct stream *stream_take(struct streams *set, uint64_t time)
{
	struct stream *stream;

	for (unsigned int i = 0; i < set->unused->len; i++)
		if (((struct stream *)set->unused->pdata[i])->time <= time)
			return g_ptr_array_remove_index_fast(set->unused, i);
	stream = g_new0(struct stream, 1);
	stream->set = set;
	stream->index = set->all->len;
	stream->packet = g_malloc(CTF_MAX_PACKET + STREAM_SLACK);
	g_ptr_array_add(set->all, stream);
	return stream;
}

void stream_give_back(struct stream *stream)
{
	g_ptr_array_add(stream->set->unused, stream);
}

static bool write_packet(struct stream *stream)
{
	struct ctf_packet *packet = stream->packet;

	packet->time_end = stream->time;
	packet->content_bits = packet->packet_bits = 8 * (uint64_t)(stream->pos - (char *)packet);
	packet->sequence = stream->sequence;
	packet->discarded = stream->discarded;
	if (!stream->set->sink->write(stream->set->sink, stream->index, packet))
		return false;
	stream->sequence++;
	return true;
}

void stream_flush(struct stream *stream)
{
	struct streams *set = stream->set;

	if (!stream->events)
		return;
	if (write_packet(stream)) {
		set->events += stream->events;
		set->lost += stream->losses;
	} else {
		/* A loss always begins a packet, so there is at most one `lost` event in it. */
		set->refused += stream->events + stream->losses - (stream->losses != 0);
		stream->discarded -= stream->losses;
	}
	stream->events = 0;
	stream->losses = 0;
}

void stream_begin_packet(struct stream *stream, uint64_t time)
{
	stream_flush(stream);
	*stream->packet = (struct ctf_packet){
		.magic = CTF_MAGIC, .stream_instance = stream->index, .time_begin = time};
	stream->pos = (char *)(stream->packet + 1);
	stream->time = time;
}

void stream_add(struct stream *stream, uint64_t time, const struct event_origin *origin,
		enum event_id id, const void *data)
{
	size_t size = event_size(&event_descs[id], data);

	time = MAX(time, stream->time);
	memcpy(stream_reserve(stream, time, origin, id, size), data, size);
	stream_commit(stream, time, size);
}

void stream_lose(struct stream *stream, uint64_t time, const struct event_origin *origin,
		 uint64_t count, uint8_t cause)
{
	stream_begin_packet(stream, MAX(time, stream->time));
	/* Viewers take the difference between two packets, so the first must count none. */
	if (!stream->sequence)
		write_packet(stream);
	stream->discarded += count;
	stream_add(stream, time, origin, EV_lost, &(struct ev_lost){count, cause});
	stream->losses = count;
	stream->set->overflowed |= cause == LOSS_RING_FULL;
}
