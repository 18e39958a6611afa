// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "tests/unit/written.h"

#include <stdlib.h>

#define UUID_FORMAT "%02x000000-0000-0000-0000-000000000000"

static void save(const char *dir, const char *name, const void *bytes, size_t size)
{
	g_autofree char *path = g_build_filename(dir, name, NULL);

	if (g_mkdir_with_parents(dir, 0700) || !g_file_set_contents(path, bytes, size, NULL))
		g_error("cannot write %s", path);
}

void written_metadata(const char *dir, struct written_as as)
{
	struct ctf_identity identity = {.clock_offset = WRITTEN_OFFSET + as.offset_error};
	g_autoptr(GString) text = NULL;
	g_autofree char *raw = NULL;
	size_t size;
	FILE *out = open_memstream(&raw, &size);

	snprintf(identity.uuid, sizeof(identity.uuid), UUID_FORMAT, as.trace & 0xff);
	snprintf(identity.boot_id, sizeof(identity.boot_id), UUID_FORMAT, as.boot & 0xff);
	snprintf(identity.hostname, sizeof(identity.hostname), "host%u", as.boot);
	ctf_write_preamble(out, &identity);
	ctf_write_events(out);
	fclose(out);
	text = g_string_new(raw);
	if (as.foreign)
		g_string_replace(text, "rdmatrace_format", "other_format", 1);
	if (as.edit[0] && !g_string_replace(text, as.edit[0], as.edit[1], 1))
		g_error("the metadata has no '%s'", as.edit[0]);
	save(dir, "metadata", text->str, text->len);
}

struct written *written_new(unsigned int trace, uint64_t instance)
{
	struct written *stream = g_new0(struct written, 1);

	stream->bytes = g_byte_array_new();
	stream->packet.magic = CTF_MAGIC;
	stream->packet.uuid[0] = trace;
	stream->packet.stream_instance = instance;
	stream->origin = (struct event_origin){.pid = 100, .thread = 100, .proc = 1};
	return stream;
}

void written_add(struct written *stream, uint64_t time, enum event_id id, const void *data)
{
	struct ctf_event header = {.id = id, .time = time, .origin = stream->origin};

	if (!stream->in_packet) {
		stream->in_packet = true;
		stream->packet_start = stream->bytes->len;
		stream->packet.time_begin = time;
		g_byte_array_append(stream->bytes, (void *)&stream->packet, sizeof(stream->packet));
	}
	stream->packet.time_end = time;
	g_byte_array_append(stream->bytes, (void *)&header, sizeof(header));
	g_byte_array_append(stream->bytes, data, event_size(&event_descs[id], data));
}

static void fill(char *at, size_t size, bool is_text, GRand *random)
{
	for (size_t i = 0; i < size; i++)
		at[i] = is_text ? g_rand_int_range(random, 'a', 'z') : g_rand_int(random);
}

void written_add_random(struct written *stream, uint64_t time, enum event_id id, GRand *random)
{
	const struct event_desc *desc = &event_descs[id];
	uint16_t count = g_rand_int_range(random, 0, 5);
	char data[EVENT_MAX_SIZE] = {}, *at = data;

	for_each_field(field, desc->fields) {
		bool is_text = field->format == FORMAT_TEXT;

		fill(at, is_text ? g_rand_int_range(random, 0, field->size) : field->size, is_text,
		     random);
		at += field->size;
	}
	if (desc->tail) {
		memcpy(at - sizeof(count), &count, sizeof(count));
		fill(at, count * desc->tail, desc->tail == TAIL_STRING, random);
	}
	if (id == EV_process_start)
		((struct ev_process_start *)data)->format = TRACE_FORMAT;
	written_add(stream, time, id, data);
}

void written_end_packet(struct written *stream)
{
	if (!stream->in_packet)
		return;
	stream->packet.content_bits = 8 * (stream->bytes->len - stream->packet_start);
	stream->packet.packet_bits = stream->packet.content_bits;
	memcpy(stream->bytes->data + stream->packet_start, &stream->packet, sizeof(stream->packet));
	stream->packet.sequence++;
	stream->in_packet = false;
}

void written_save_part(struct written *stream, const char *dir, size_t size)
{
	g_autofree char *name = g_strdup_printf("stream_%d", (int)stream->packet.stream_instance);

	written_end_packet(stream);
	save(dir, name, stream->bytes->data, MIN(size, stream->bytes->len));
}

void written_save(struct written *stream, const char *dir)
{
	written_save_part(stream, dir, SIZE_MAX);
	written_free(stream);
}

void written_free(struct written *stream)
{
	g_byte_array_unref(stream->bytes);
	g_free(stream);
}
