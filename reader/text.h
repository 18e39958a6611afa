/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How a trace's values read, wherever they are shown. Nothing here depends on the locale. */
#ifndef READER_TEXT_H
#define READER_TEXT_H

#include <glib.h>

#include "events/events.h"

/* Returned by value, for use within one expression: printf("%s", text_size(n).s). */
struct word {
	char s[40];
};

/* g_string_append_len(), without a call while there is room. */
static inline void text_append(GString *out, const char *text, size_t length)
{
	if (out->len + length >= out->allocated_len) {
		g_string_append_len(out, text, length);
		return;
	}
	memcpy(out->str + out->len, text, length);
	out->len += length;
	out->str[out->len] = '\0';
}

/*
 * A traced program's text as one line of valid UTF-8 that cannot act on a terminal: each byte of a
 * control character, of a direction override or of invalid UTF-8 becomes \xNN. Escaping twice
 * changes nothing. JSON and HTML still need their own quoting. A length of -1 reads to the NUL.
 */
void text_append_escaped(GString *out, const char *text, gssize length);
char *text_escape(const char *text);
G_GNUC_PRINTF(1, 0) char *text_escape_vprintf(const char *format, va_list args);

void text_append_unsigned(GString *out, uint64_t value, int min_digits);
void text_append_signed(GString *out, int64_t value);
/* With no "0x". */
void text_append_hex(GString *out, uint64_t value, int min_digits);
/* Nanoseconds as seconds, cut off at 6 or 9 decimals. */
void text_append_seconds(GString *out, int64_t ns, int decimals);
/* "SIGNALED|INLINE", with unknown bits in hex; "0" for none. */
void text_append_flags(GString *out, enum names_id table, uint64_t value);
/* Any field of an event, by its format. Text is escaped. */
void text_append_field(GString *out, const struct field_desc *field, const void *at);

/* Decimal below 2^32, otherwise hex. */
struct word text_wr_id(uint64_t wr_id);
/* The value's word, or its number. */
struct word text_enum(enum names_id table, uint64_t value);
/* "1,234,567" */
struct word text_count(uint64_t count);
/* To three figures: "870 ns", "1.25 ms", "12.0 s"; from two minutes, "2 min 5 s" and "3 h 7 min". */
struct word text_duration(uint64_t ns);
/* To three figures: "512 B", "4 KiB", "1.50 MiB". */
struct word text_size(uint64_t bytes);

#endif
