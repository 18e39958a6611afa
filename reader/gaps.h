/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The sentences of trace_gaps(), and the errors of trace_open(). */
#ifndef READER_GAPS_H
#define READER_GAPS_H

#include <glib.h>

struct gaps {
	GPtrArray *sentences;
	GHashTable *told;
};

void gaps_init(struct gaps *gaps);
void gaps_clear(struct gaps *gaps);
/* Escapes the sentence, and drops it if it has been said. */
G_GNUC_PRINTF(2, 3) void gaps_add(struct gaps *gaps, const char *format, ...);

#define reader_fail(error, ...) g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, __VA_ARGS__)

#endif
