/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kernel's events. Their kinds and fields differ by kernel, and come from the trace itself. */
#ifndef READER_KERNEL_H
#define READER_KERNEL_H

#include <glib.h>

#include "events/ctf.h"

/* clang-format off */
/* The events and the fields that mean something to us. Any other can still be printed. */
#define KERNEL_KINDS(X) \
	X(cm_id_attach) X(cm_id_destroy) X(cq_alloc) X(cq_free) X(cq_poll) X(cq_process) \
	X(cq_schedule) X(mr_dereg) X(ucma_id_create) X(ucma_id_destroy) X(ucma_event_fetch) \
	X(uverbs_obj_create) X(uverbs_obj_destroy) X(uverbs_mr_reg) X(uverbs_cq_create) \
	X(uverbs_cq_interrupt) X(uverbs_qp_modify)
#define KERNEL_ROLES(X) \
	X(dev_index) X(handle) X(id) X(type) X(cm_id) X(cq_id) X(mr_id) X(qp_num) X(uid) \
	X(srcaddr) X(dstaddr) X(path) X(event) X(status) X(wc_status) X(rc) X(requested) X(nr_cqe) \
	X(latency) X(wait_ns)

#define X(name) KERNEL_##name,
enum kernel_kind { KERNEL_OTHER, KERNEL_KINDS(X) };
#undef X
#define X(name) ROLE_##name,
enum kernel_role { KERNEL_ROLES(X) ROLES };
#undef X
/* clang-format on */

struct kernel_field {
	char *name;
	uint16_t offset, size;
	bool is_signed, is_text;
	/* An enumeration's words, by value; else NULL. */
	GHashTable *words;
};

/* It lives as long as the trace is open. Its name is made of letters, digits and underscores. */
struct kernel_type {
	char *name;
	enum kernel_kind kind;
	size_t size;
	/* NULL for each that it lacks. */
	const struct kernel_field *roles[ROLES];
	GPtrArray *fields;
	/* The pieces of its text. */
	GArray *steps;
};

/* The data of an EV_kernel. Its thread id is of the initial PID namespace. */
struct kernel_event {
	const struct kernel_type *type;
	uint32_t cpu;
	/* KERNEL_COMM_SIZE bytes, perhaps with no NUL. */
	const char *comm;
	const char *fields;
};

/* The events of one kernel trace, by id. */
struct kernel_types {
	struct kernel_type *by_id[UINT8_MAX + 1];
	int lost_id;
};

/*
 * NULL unless the metadata is a kernel trace's. Each event's text is in the environment: {field}
 * for a text or a word, and {field:d}, {field:u} or {field:Nx} for a number.
 */
struct kernel_types *kernel_types_parse(const char *metadata);
void kernel_types_free(struct kernel_types *types);

static inline int64_t kernel_field_value(const struct kernel_field *field, const char *fields)
{
	return (int64_t)field_value(
		&(struct field_desc){.size = field->size,
				     .format = field->is_signed ? FORMAT_SIGNED : FORMAT_UNSIGNED},
		fields + field->offset);
}

/* -1 if the event has no such number, which is also the kernel's way to say "none". */
static inline int64_t kernel_number(const struct kernel_event *event, enum kernel_role role)
{
	const struct kernel_field *field = event->type->roles[role];

	return field && !field->is_text ? kernel_field_value(field, event->fields) : -1;
}

/* A text, or an enumeration's word; "" if the event has neither. */
const char *kernel_word(const struct kernel_event *event, enum kernel_role role);
/* The event's fields as the kernel prints them, escaped. */
void kernel_append_text(GString *out, const struct kernel_event *event);
bool kernel_is_error(const struct kernel_event *event);

#endif
