// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/lttng.h"

#include "reader/stream.h"

#define ONLY_STREAM \
	"\nstream {\n\tid = 0;\n\tevent.header := struct event_header_large;\n" \
	"\tpacket.context := struct packet_context;\n};\n"
#define WIDE_LONG "size = 64; align = 8; signed = false; } := unsigned long;"
#define PACKET_END "\tunsigned long events_discarded;\n\tuint32_t cpu_id;\n};\n"

/* Each of these moves past what it expects, or gives false. */
static bool take(const char **at, const char *text)
{
	size_t length = strlen(text);

	if (strncmp(*at, text, length) != 0)
		return false;
	*at += length;
	return true;
}

static bool take_through(const char **at, const char *text)
{
	const char *found = strstr(*at, text);

	if (found)
		*at = found + strlen(text);
	return found;
}

static bool take_number(const char **at, uint64_t number)
{
	return g_ascii_strtoull(*at, (char **)at, 10) == number;
}

/* `count` names the field that gives an array's length, if one does. */
static bool take_field(const char **at, const struct field_desc *field, const char *count)
{
	bool is_text = field->format == FORMAT_TEXT, is_enum = field->format == FORMAT_ENUM;

	if (!take(at, is_enum ? "\t\tenum : integer { size = " : "\t\tinteger { size = ") ||
	    !take_number(at, is_text ? 8 : 8 * field->size) || !take(at, "; align = 8;") ||
	    !take_through(at, is_enum ? "\n\t\t} _" : "} _") || !take(at, field->name))
		return false;
	if (count)
		return take(at, "[ _") && take(at, count) && take(at, " ];\n");
	return (!is_text || (take(at, "[") && take_number(at, field->size) && take(at, "]"))) &&
	       take(at, ";\n");
}

static bool take_fields(const char **at, const struct field_desc *fields, const char *count)
{
	for_each_field(field, fields)
		if (!take_field(at, field, count))
			return false;
	return true;
}

static bool take_payload(const char **at, const struct event_desc *desc)
{
	const struct field_desc string[] = {{desc->tail_name, 1, FORMAT_TEXT}, {}};
	const char *count = NULL;

	for_each_field(field, desc->fields)
		count = field->name;
	return take(at, "\tfields := struct {\n") && take_fields(at, origin_fields, NULL) &&
	       take_fields(at, desc->fields, NULL) &&
	       (!desc->tail ||
		take_fields(at, desc->tail == TAIL_SGES ? sge_fields : string, count)) &&
	       take(at, "\t};\n};\n");
}

static int take_name(const char **at)
{
	for (int id = 0; id < EVENT_COUNT; id++) {
		const char *rest = *at;

		if (take(&rest, event_descs[id].provider) && take(&rest, ":") &&
		    take(&rest, event_descs[id].name) && take(&rest, "\";\n")) {
			*at = rest;
			return id;
		}
	}
	return -1;
}

/* LTTng numbers a channel's events in the order that it declares them. */
static bool take_event(const char **at, struct lttng_ids *ids)
{
	int id = take(at, "\nevent {\n\tname = \"") ? take_name(at) : -1;

	if (id < 0 || ids->count == EVENT_COUNT || !take(at, "\tid = ") ||
	    !take_number(at, ids->count) || !take(at, ";\n\tstream_id = 0;\n\tloglevel = ") ||
	    !take_through(at, ";\n") || !take_payload(at, &event_descs[id]))
		return false;
	ids->ours[ids->count++] = id;
	return true;
}

struct lttng_ids *lttng_ids_parse(const char *metadata)
{
	struct lttng_ids ids = {};
	const char *at = metadata;
	bool has_stream = false;

	if (!take_through(&at, WIDE_LONG) || !take_through(&at, "\tbyte_order = le;\n") ||
	    !take_through(&at, "\tfreq = 1000000000;") || !take_through(&at, PACKET_END) ||
	    !take_through(&at, "\nstruct event_header_large {") ||
	    !take_through(&at, "\n} align(8);\n"))
		return NULL;
	/* The stream may be declared before its events or after. */
	while (*at) {
		if (take(&at, ONLY_STREAM))
			has_stream = true;
		else if (!take_event(&at, &ids))
			return NULL;
	}
	return has_stream ? g_memdup2(&ids, sizeof(ids)) : NULL;
}

bool lttng_streams_are_whole(const GPtrArray *paths)
{
	g_autoptr(GHashTable) instances = g_hash_table_new(NULL, NULL);

	for (unsigned int i = 0; i < paths->len; i++) {
		struct ctf_extent extent;
		struct ctf_packet first;

		if (!stream_is_whole(paths->pdata[i], &extent) || extent.skips_packets ||
		    !stream_peek(paths->pdata[i], &first) ||
		    !g_hash_table_add(instances, GSIZE_TO_POINTER(first.stream_instance)))
			return false;
	}
	return true;
}
