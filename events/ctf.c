// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "events/ctf.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

static void write_quoted(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++)
		fputc(isprint((unsigned char)*text) && !strchr("\"\\", *text) ? *text : '_', out);
	fputc('"', out);
}

void ctf_write_preamble(FILE *out, const struct ctf_identity *identity)
{
	fputs("/* CTF 1.8 */\n\n", out);
	for (int bits = 8; bits <= 64; bits *= 2)
		fprintf(out,
			"typealias integer { size = %1$d; align = 8; signed = false; } := u%1$d;\n"
			"typealias integer { size = %1$d; align = 8; signed = true; } := s%1$d;\n"
			"typealias integer { size = %1$d; align = 8; base = 16; } := x%1$d;\n",
			bits);
	fprintf(out,
		"typealias integer { size = 8; align = 8; encoding = UTF8; } := text;\n\n"
		"trace {\n\tmajor = 1;\n\tminor = 8;\n\tuuid = \"%s\";\n\tbyte_order = le;\n"
		"\tpacket.header := struct {\n\t\tu32 magic;\n\t\tu8 uuid[16];\n"
		"\t\tu32 stream_id;\n\t\tu64 stream_instance_id;\n\t};\n};\n\n"
		"env {\n\ttracer_name = \"rdmatrace\";\n\trdmatrace_format = %d;\n\thostname = ",
		identity->uuid, TRACE_FORMAT);
	write_quoted(out, identity->hostname);
	fprintf(out,
		";\n};\n\n"
		"clock {\n\tname = \"monotonic\";\n\tuuid = \"%s\";\n\tfreq = 1000000000;\n"
		"\toffset = %" PRIu64 ";\n\tabsolute = true;\n};\n\n"
		"typealias integer { size = 32; align = 8; map = clock.monotonic.value; } := t32;\n"
		"typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := "
		"t64;\n\n"
		"stream {\n\tid = 0;\n"
		"\tevent.header := struct {\n\t\tu8 id;\n\t\tt32 timestamp;\n\t};\n"
		"\tpacket.context := struct {\n\t\tt64 timestamp_begin;\n\t\tt64 timestamp_end;\n"
		"\t\tu64 content_size;\n\t\tu64 packet_size;\n\t\tu64 packet_seq_num;\n"
		"\t\tu64 events_discarded;\n\t};\n};\n\n",
		identity->boot_id, identity->clock_offset);
}

/* The leading underscore keeps a name such as "event" from being read as a keyword. */
static void write_field(FILE *out, const struct field_desc *field)
{
	static const char types[] = {
		[FORMAT_UNSIGNED] = 'u', [FORMAT_SIGNED] = 's', [FORMAT_HEX] = 'x',
		[FORMAT_WR_ID] = 'u',	 [FORMAT_FLAGS] = 'x',
	};
	const struct name_table *names = &name_tables[field->names];

	if (field->format == FORMAT_TEXT) {
		fprintf(out, "\t\ttext _%s[%u]", field->name, field->size);
	} else if (field->format == FORMAT_ENUM) {
		fprintf(out, "\t\tenum %s_names _%s", names->name, field->name);
	} else {
		fprintf(out, "\t\t%c%u _%s", types[field->format], 8 * field->size, field->name);
	}
}

static void write_enum(FILE *out, const struct field_desc *field)
{
	const struct name_table *names = &name_tables[field->names];

	fprintf(out, "enum %s_names : u%u {\n", names->name, 8 * field->size);
	for (unsigned int i = 0; i < names->count; i++)
		fprintf(out, "\t\"%s\" = %u,\n", names->rows[i].word, names->rows[i].value);
	fputs("};\n\n", out);
}

static void write_event(FILE *out, enum event_id id)
{
	const struct event_desc *desc = &event_descs[id];
	const char *count = NULL;

	fprintf(out, "event {\n\tname = \"%s:%s\";\n\tid = %d;\n\tstream_id = 0;\n", desc->provider,
		desc->name, id);
	fputs("\tfields := struct {\n", out);
	for_each_field(field, origin_fields) {
		write_field(out, field);
		fputs(";\n", out);
	}
	for_each_field(field, desc->fields) {
		write_field(out, field);
		fputs(";\n", out);
		count = field->name;
	}
	if (desc->tail == TAIL_STRING)
		fprintf(out, "\t\ttext _%s[_%s];\n", desc->tail_name, count);
	if (desc->tail == TAIL_SGES)
		for_each_field(field, sge_fields) {
			write_field(out, field);
			fprintf(out, "[_%s];\n", count);
		}
	fputs("\t};\n};\n\n", out);
}

void ctf_write_events(FILE *out)
{
	bool declared[NAMES_COUNT] = {};

	for (int id = 0; id < EVENT_COUNT; id++) {
		for_each_field(field, event_descs[id].fields) {
			if (field->format == FORMAT_ENUM && !declared[field->names]) {
				declared[field->names] = true;
				write_enum(out, field);
			}
		}
		write_event(out, id);
	}
}

void ctf_write_lost_event(FILE *out)
{
	size_t offset;

	write_enum(out, event_field(EV_lost, "cause", &offset));
	write_event(out, EV_lost);
}

struct ctf_extent ctf_measure_stream(int fd)
{
	struct ctf_extent extent = {.size = lseek(fd, 0, SEEK_END)};
	struct ctf_packet packet;
	uint64_t sequence = 0;

	while (pread(fd, &packet, sizeof(packet), extent.whole) == sizeof(packet)) {
		uint64_t bytes = packet.packet_bits / 8;

		if (packet.magic != CTF_MAGIC || bytes < sizeof(packet) ||
		    packet.content_bits > packet.packet_bits ||
		    bytes > (uint64_t)(extent.size - extent.whole))
			break;
		extent.skips_packets |= extent.whole && packet.sequence != sequence + 1;
		extent.has_events |= packet.content_bits / 8 > sizeof(packet) + LTTNG_PACKET_EXTRA;
		sequence = packet.sequence;
		extent.whole += (off_t)bytes;
	}
	return extent;
}
