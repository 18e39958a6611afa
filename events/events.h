/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * For each row of events.def: the id EV_name, the packed struct ev_name, which is also the event's
 * layout in CTF, and its description in event_descs.
 */
#ifndef EVENTS_EVENTS_H
#define EVENTS_EVENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "events/fields.def"
#include "events/names.h"

/* Raised when an older reader would misread a trace, not when an event or a field is added. */
#define TRACE_FORMAT 1

#define KERNEL_PROVIDER "kernel"

#define EVENT_UNKNOWN UINT32_MAX
#define EVENT_MAX_SGES 256
#define EVENT_MAX_TAIL 4096
#define EVENT_MAX_SIZE (256 + EVENT_MAX_TAIL)

#define PACKED __attribute__((packed))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* clang-format off */
#define FIELD(type, name, format, names) type name;
#define TEXT(name, size) char name[size];
#define GROUP(type, name, fields) struct type name;
#define TAIL(count, name, kind) uint16_t count; char name[];
struct event_origin { ORIGIN_FIELDS } PACKED;
struct call_result { RESULT_FIELDS } PACKED;
struct object_handle { HANDLE_FIELDS } PACKED;
struct ah_path { AH_ATTR_FIELDS } PACKED;
struct cm_path { CM_PATH_FIELDS } PACKED;
struct cm_param { CM_PARAM_FIELDS } PACKED;
struct mad_agent { MAD_AGENT_FIELDS } PACKED;
struct umad_header { UMAD_FIELDS } PACKED;
#define EVENT(provider, name, class, lane, text, fields) struct ev_##name { fields } PACKED;
#include "events/events.def"

enum event_id {
#define EVENT(provider, name, class, lane, text, fields) EV_##name,
#include "events/events.def"
	EVENT_COUNT,
	/* Any of the kernel's, once read: see reader/kernel.h. It has no row and no fields. */
	EV_kernel = EVENT_COUNT,
	EVENT_IDS
};
/* clang-format on */

static inline bool event_is_recorders(enum event_id id)
{
	return id >= EV_recording_start && id <= EV_lost;
}

/* The layout of call_return and of every verbs object's destruction. */
typedef struct ev_call_return ev_object_call;

enum field_format {
	FORMAT_UNSIGNED,
	FORMAT_SIGNED,
	FORMAT_HEX,
	FORMAT_WR_ID,
	FORMAT_ENUM,
	FORMAT_FLAGS,
	/* `size` characters, padded with NULs. A damaged trace may leave no NUL. */
	FORMAT_TEXT,
};

/* Fields lie end to end, so a field's offset is the sum of the sizes before it. */
struct field_desc {
	const char *name;
	uint8_t size;
	uint8_t format;
	uint8_t names;
};

/* The size of one element of the tail. A string has no NUL. */
enum tail_kind {
	TAIL_NONE = 0,
	TAIL_STRING = 1,
	TAIL_SGES = 16,
};

struct event_desc {
	const char *provider;
	const char *name;
	const char *text;
	/* Ends at a NULL name. With a tail, the last one is its count. */
	const struct field_desc *fields;
	uint16_t size;
	uint8_t class;
	bool fast;
	uint8_t tail;
	const char *tail_name;
};

extern const struct event_desc event_descs[EVENT_IDS];
extern const struct field_desc origin_fields[];
/* CTF has no lists of structures in LTTng, so the entries lie as one array for each of these. */
extern const struct field_desc sge_fields[];

#define for_each_field(field, list) \
	for (const struct field_desc *field = (list); field->name; field++) /* NOLINT */

/* NULL if the event has no such field. */
const struct field_desc *event_field(enum event_id id, const char *name, size_t *offset);
/* NULL unless the event ends a call. */
const struct call_result *event_result(enum event_id id, const void *data);
/* Any integer field, widened; a signed one keeps its sign. */
uint64_t field_value(const struct field_desc *field, const void *at);

static inline size_t event_tail_count(const struct event_desc *desc, const void *data)
{
	uint16_t count = 0;

	if (desc->tail)
		memcpy(&count, (const char *)data + desc->size - sizeof(count), sizeof(count));
	return count;
}

static inline size_t event_size(const struct event_desc *desc, const void *data)
{
	return desc->size + event_tail_count(desc, data) * desc->tail;
}

/* Fills a string tail and gives its length. */
static inline uint16_t put_string(char *tail, const char *text)
{
	size_t length = strnlen(text, EVENT_MAX_TAIL);

	memcpy(tail, text, length);
	return length;
}

struct event_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

static inline struct event_sge sge_get(const char *tail, size_t count, size_t i)
{
	struct event_sge sge;

	memcpy(&sge.addr, tail + 8 * i, 8);
	memcpy(&sge.length, tail + 8 * count + 4 * i, 4);
	memcpy(&sge.lkey, tail + 12 * count + 4 * i, 4);
	return sge;
}

static inline void sge_put(char *tail, size_t count, size_t i, struct event_sge sge)
{
	memcpy(tail + 8 * i, &sge.addr, 8);
	memcpy(tail + 8 * count + 4 * i, &sge.length, 4);
	memcpy(tail + 12 * count + 4 * i, &sge.lkey, 4);
}

static inline uint64_t sge_bytes(const char *tail, size_t count)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += sge_get(tail, count, i).length;
	return bytes;
}

#endif
