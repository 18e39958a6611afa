/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * From an ftrace event's format file to its CTF declaration and its text. Only what the kernel
 * prints is kept, as it prints it, and never a kernel pointer or a key.
 */
#ifndef RECORDER_KERNEL_FORMAT_H
#define RECORDER_KERNEL_FORMAT_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct kernel_format {
	char *name;
	/* The common_type of its records, and the least size that they have. */
	unsigned int type;
	size_t record_size;
	/* What kernel_format_convert() writes. */
	size_t size;
	GArray *copies;
	/* The template that reader/kernel.h describes. */
	GString *text;
};

/* NULL if `file` does not describe an event. */
struct kernel_format *kernel_format_new(const char *file);
void kernel_format_free(struct kernel_format *format);

/* Appends the metadata that gives the event this id. */
void kernel_format_declare(const struct kernel_format *format, unsigned int id, GString *out);
/* `record` has at least record_size bytes. */
void kernel_format_convert(const struct kernel_format *format, const char *record, size_t size,
			   char *out);

#endif
