// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/convert.h"

#define ABSENT (-1)
#define MAX_FIELDS 48
#define ORIGIN_COUNT 3
#define SGE_COUNT 3

/* For one event class, where each of our fields lies in its payload. */
struct mapping {
	bool is_ours;
	unsigned int id;
	int origin[ORIGIN_COUNT];
	int fields[MAX_FIELDS];
	int tail[SGE_COUNT];
};

static bool is_kind(const bt_field_class *class, bt_field_class_type type)
{
	return bt_field_class_type_is(bt_field_class_get_type(class), type);
}

/* An array must be one of integers. */
static int find_member(const bt_field_class *payload, const char *name, bt_field_class_type type)
{
	for (uint64_t i = 0; i < bt_field_class_structure_get_member_count(payload); i++) {
		const bt_field_class_structure_member *member =
			bt_field_class_structure_borrow_member_by_index_const(payload, i);
		const bt_field_class *class =
			bt_field_class_structure_member_borrow_field_class_const(member);

		if (strcmp(bt_field_class_structure_member_get_name(member), name) != 0 ||
		    !is_kind(class, type))
			continue;
		if (type != BT_FIELD_CLASS_TYPE_ARRAY ||
		    is_kind(bt_field_class_array_borrow_element_field_class_const(class),
			    BT_FIELD_CLASS_TYPE_INTEGER))
			return i;
	}
	return ABSENT;
}

static void map_fields(const bt_field_class *payload, const struct field_desc *fields, int *members,
		       size_t room)
{
	for_each_field(field, fields) {
		g_assert(field - fields < room);
		*members++ =
			find_member(payload, field->name,
				    field->format == FORMAT_TEXT ? BT_FIELD_CLASS_TYPE_STRING
								 : BT_FIELD_CLASS_TYPE_INTEGER);
	}
}

/* EV_UNKNOWN for a new event of one of our providers; ABSENT for another provider's. */
static int find_event(const char *full_name)
{
	g_auto(GStrv) parts = g_strsplit(full_name ?: "", ":", 2);
	int found = ABSENT;

	for (int id = 0; parts[0] && parts[1] && id < EVENT_COUNT; id++) {
		if (strcmp(event_descs[id].provider, parts[0]) != 0)
			continue;
		if (!strcmp(event_descs[id].name, parts[1]))
			return id;
		found = EV_UNKNOWN;
	}
	return found;
}

static struct mapping *mapping_new(const bt_event_class *class)
{
	const bt_field_class *payload = bt_event_class_borrow_payload_field_class_const(class);
	struct mapping *mapping = g_new0(struct mapping, 1);
	int id = find_event(bt_event_class_get_name(class));
	const struct event_desc *desc;

	if (id == ABSENT || !payload)
		return mapping;
	map_fields(payload, origin_fields, mapping->origin, ORIGIN_COUNT);
	/* The kernel's own events have our names, but not our origin. */
	mapping->is_ours = mapping->origin[ORIGIN_COUNT - 1] != ABSENT;
	mapping->id = id;
	if (id == EV_UNKNOWN)
		return mapping;

	desc = &event_descs[id];
	map_fields(payload, desc->fields, mapping->fields, MAX_FIELDS);
	if (desc->tail == TAIL_STRING)
		mapping->tail[0] =
			find_member(payload, desc->tail_name, BT_FIELD_CLASS_TYPE_STRING);
	for (int i = 0; desc->tail == TAIL_SGES && i < SGE_COUNT; i++)
		mapping->tail[i] =
			find_member(payload, sge_fields[i].name, BT_FIELD_CLASS_TYPE_ARRAY);
	return mapping;
}

static const struct mapping *mapping_of(const bt_event_class *class)
{
	static GHashTable *known;
	struct mapping *mapping;

	if (!known)
		known = g_hash_table_new(NULL, NULL);
	mapping = g_hash_table_lookup(known, class);
	if (!mapping) {
		mapping = mapping_new(class);
		/* Held, so that no other class can come to have its address. */
		bt_event_class_get_ref(class);
		g_hash_table_insert(known, (void *)class, mapping);
	}
	return mapping;
}

static const bt_field *member_at(const bt_field *payload, int index)
{
	if (index == ABSENT)
		return NULL;
	return bt_field_structure_borrow_member_field_by_index_const(payload, index);
}

static void put_integer(char *to, size_t size, const bt_field *from)
{
	uint64_t value = 0;

	if (from && bt_field_class_type_is(bt_field_get_class_type(from),
					   BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
		value = bt_field_integer_signed_get_value(from);
	else if (from)
		value = bt_field_integer_unsigned_get_value(from);
	memcpy(to, &value, size);
}

static size_t put_text(char *to, size_t room, const bt_field *from)
{
	size_t length = from ? MIN(bt_field_string_get_length(from), room) : 0;

	if (length)
		memcpy(to, bt_field_string_get_value(from), length);
	return length;
}

static void put_fields(char *to, const struct field_desc *fields, const bt_field *payload,
		       const int *members)
{
	for_each_field(field, fields) {
		const bt_field *from = member_at(payload, *members++);

		if (field->format == FORMAT_TEXT) {
			memset(to, 0, field->size);
			put_text(to, field->size - 1, from);
		} else {
			put_integer(to, field->size, from);
		}
		to += field->size;
	}
}

static size_t put_sges(char *to, const bt_field *payload, const int *members)
{
	const bt_field *arrays[SGE_COUNT];
	size_t count = EVENT_MAX_SGES;

	for (int i = 0; i < SGE_COUNT; i++) {
		arrays[i] = member_at(payload, members[i]);
		count = arrays[i] ? MIN(count, bt_field_array_get_length(arrays[i])) : 0;
	}
	for (int i = 0; i < SGE_COUNT; i++)
		for (size_t n = 0; n < count; n++, to += sge_fields[i].size)
			put_integer(
				to, sge_fields[i].size,
				bt_field_array_borrow_element_field_by_index_const(arrays[i], n));
	return count;
}

bool convert_event(const bt_event *event, struct source *source, char *data)
{
	const struct mapping *mapping = mapping_of(bt_event_borrow_class_const(event));
	const bt_field *payload = bt_event_borrow_payload_field_const(event);
	const struct event_desc *desc;
	uint16_t count;

	if (!mapping->is_ours)
		return false;
	source->id = mapping->id;
	put_fields((char *)&source->origin, origin_fields, payload, mapping->origin);
	if (mapping->id == EV_UNKNOWN)
		return true;

	desc = &event_descs[mapping->id];
	put_fields(data, desc->fields, payload, mapping->fields);
	if (!desc->tail)
		return true;
	data += desc->size;
	count = desc->tail == TAIL_SGES
			? put_sges(data, payload, mapping->tail)
			: put_text(data, EVENT_MAX_TAIL, member_at(payload, mapping->tail[0]));
	memcpy(data - sizeof(count), &count, sizeof(count));
	return true;
}
