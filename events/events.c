// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "events/events.h"

/* clang-format off */
#define FIELD(type, name, format, names) { #name, sizeof(type), FORMAT_##format, NAMES_##names },
#define TEXT(name, size) { #name, (size), FORMAT_TEXT },
#define GROUP(type, name, fields) fields
#define TAIL(count, name, kind) U16(count)
const struct field_desc origin_fields[] = { ORIGIN_FIELDS {} };
const struct field_desc sge_fields[] = { X64(sge_addr) U32(sge_length) X32(sge_lkey) {} };
#define EVENT(provider, name, class, lane, text, fields) \
	static const struct field_desc name##_desc[] = { fields {} }; \
	_Static_assert(sizeof(struct ev_##name) <= EVENT_MAX_SIZE - EVENT_MAX_TAIL, "too large");
#include "events/events.def"

enum { LANE_SLOW, LANE_FAST };

const struct event_desc event_descs[EVENT_IDS] = {
#define FIELD(type, name, format, names)
#define TEXT(name, size)
#define GROUP(type, name, fields)
#define TAIL(count, name, kind) TAIL_##kind, #name
#define EVENT(provider, name, class, lane, text, fields) \
	{ #provider, #name, text, name##_desc, sizeof(struct ev_##name), CLASS_##class, \
	  LANE_##lane, fields },
#include "events/events.def"
	{ KERNEL_PROVIDER, "", "", (const struct field_desc[]){ {} } },
};

static const bool ends_call[EVENT_IDS] = {
#define FIELD(type, name, format, names)
#define TEXT(name, size)
#define GROUP(type, name, fields) || __builtin_types_compatible_p(struct type, struct call_result)
#define TAIL(count, name, kind)
#define EVENT(provider, name, class, lane, text, fields) false fields,
#include "events/events.def"
};
/* clang-format on */

const struct field_desc *event_field(enum event_id id, const char *name, size_t *offset)
{
	*offset = 0;
	for_each_field(field, event_descs[id].fields) {
		if (!strcmp(field->name, name))
			return field;
		*offset += field->size;
	}
	return NULL;
}

const struct call_result *event_result(enum event_id id, const void *data)
{
	if (!ends_call[id])
		return NULL;
	return (const struct call_result *)((const char *)data + event_descs[id].size) - 1;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "traces are little-endian");

uint64_t field_value(const struct field_desc *field, const void *at)
{
	unsigned int unused = 64 - 8 * field->size;
	uint64_t value = 0;

	/* A copy of variable size takes longer than all the rest of printing a field. */
	if (field->size == 8)
		memcpy(&value, at, 8);
	else if (field->size == 4)
		memcpy(&value, at, 4);
	else if (field->size == 2)
		memcpy(&value, at, 2);
	else
		memcpy(&value, at, 1);
	if (field->format == FORMAT_SIGNED)
		return (int64_t)(value << unused) >> unused;
	return value;
}
