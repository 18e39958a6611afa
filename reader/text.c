// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/text.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_DIGITS 20

static bool is_harmless(gunichar c)
{
	if (!g_unichar_validate(c))
		return false;
	switch (g_unichar_type(c)) {
	case G_UNICODE_CONTROL:
	case G_UNICODE_FORMAT:
	case G_UNICODE_LINE_SEPARATOR:
	case G_UNICODE_PARAGRAPH_SEPARATOR:
		return false;
	default:
		return true;
	}
}

void text_append_escaped(GString *out, const char *text, gssize length)
{
	const char *end = text + (length < 0 ? strlen(text) : (size_t)length);

	while (text < end) {
		const char *next = text + 1;

		if (g_ascii_isprint(*text)) {
			g_string_append_c(out, *text);
		} else if (is_harmless(g_utf8_get_char_validated(text, end - text))) {
			next = g_utf8_next_char(text);
			g_string_append_len(out, text, next - text);
		} else {
			g_string_append(out, "\\x");
			text_append_hex(out, (unsigned char)*text, 2);
		}
		text = next;
	}
}

char *text_escape(const char *text)
{
	GString *out = g_string_new(NULL);

	text_append_escaped(out, text, -1);
	return g_string_free(out, FALSE);
}

char *text_escape_vprintf(const char *format, va_list args)
{
	g_autofree char *raw = g_strdup_vprintf(format, args);

	return text_escape(raw);
}

static inline void append_digits(GString *out, uint64_t value, unsigned int base, int min_digits)
{
	char digits[MAX_DIGITS];
	int count = 0;

	do {
		digits[MAX_DIGITS - ++count] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value || count < MIN(min_digits, MAX_DIGITS));
	text_append(out, digits + MAX_DIGITS - count, count);
}

void text_append_unsigned(GString *out, uint64_t value, int min_digits)
{
	append_digits(out, value, 10, min_digits);
}

/* Returns what is left to print. */
static uint64_t append_sign(GString *out, int64_t value)
{
	if (value >= 0)
		return value;
	g_string_append_c(out, '-');
	return -(uint64_t)value;
}

void text_append_signed(GString *out, int64_t value)
{
	text_append_unsigned(out, append_sign(out, value), 1);
}

void text_append_seconds(GString *out, int64_t ns, int decimals)
{
	uint64_t size = append_sign(out, ns);

	text_append_unsigned(out, size / 1000000000, 1);
	g_string_append_c(out, '.');
	text_append_unsigned(out, size % 1000000000 / (decimals == 9 ? 1 : 1000), decimals);
}

void text_append_hex(GString *out, uint64_t value, int min_digits)
{
	append_digits(out, value, 16, min_digits);
}

static void append_prefixed_hex(GString *out, uint64_t value)
{
	text_append(out, "0x", 2);
	text_append_hex(out, value, 1);
}

void text_append_flags(GString *out, enum names_id table, uint64_t value)
{
	const struct name_table *names = &name_tables[table];

	if (!value)
		g_string_append_c(out, '0');
	for (unsigned int i = 0; value && i < names->count; i++) {
		if (!(value & names->rows[i].value))
			continue;
		text_append(out, names->rows[i].word, strlen(names->rows[i].word));
		value &= ~(uint64_t)names->rows[i].value;
		if (value)
			g_string_append_c(out, '|');
	}
	if (value)
		append_prefixed_hex(out, value);
}

static bool wr_id_is_hex(uint64_t wr_id)
{
	return wr_id > UINT32_MAX;
}

void text_append_field(GString *out, const struct field_desc *field, const void *at)
{
	const char *word;
	uint64_t value;

	if (field->format == FORMAT_TEXT) {
		text_append_escaped(out, at, strnlen(at, field->size));
		return;
	}
	value = field_value(field, at);
	word = field->format == FORMAT_ENUM ? name_of(field->names, value) : NULL;
	if (word)
		text_append(out, word, strlen(word));
	else if (field->format == FORMAT_FLAGS)
		text_append_flags(out, field->names, value);
	else if (field->format == FORMAT_SIGNED)
		text_append_signed(out, value);
	else if (field->format == FORMAT_HEX ||
		 (field->format == FORMAT_WR_ID && wr_id_is_hex(value)))
		append_prefixed_hex(out, value);
	else
		text_append_unsigned(out, value, 1);
}

G_GNUC_PRINTF(1, 2) static struct word word_printf(const char *format, ...)
{
	struct word word;
	va_list args;

	va_start(args, format);
	vsnprintf(word.s, sizeof(word.s), format, args);
	va_end(args);
	return word;
}

struct word text_wr_id(uint64_t wr_id)
{
	return word_printf(wr_id_is_hex(wr_id) ? "0x%" PRIx64 : "%" PRIu64, wr_id);
}

struct word text_enum(enum names_id table, uint64_t value)
{
	const char *name = name_of(table, value);

	return name ? word_printf("%s", name) : word_printf("%" PRIu64, value);
}

struct word text_count(uint64_t count)
{
	if (count < 1000)
		return word_printf("%" PRIu64, count);
	return word_printf("%s,%03" PRIu64, text_count(count / 1000).s, count % 1000);
}

static struct word three_figures(double value, const char *unit)
{
	unsigned int thousandths = value * 1000;
	unsigned int hundredths = (thousandths + 5) / 10, tenths = (thousandths + 50) / 100;

	if (hundredths < 1000)
		return word_printf("%u.%02u %s", hundredths / 100, hundredths % 100, unit);
	if (tenths < 1000)
		return word_printf("%u.%u %s", tenths / 10, tenths % 10, unit);
	return word_printf("%.0f %s", value, unit);
}

struct word text_duration(uint64_t ns)
{
	uint64_t seconds = ns / 1000000000;

	if (ns < 1000)
		return word_printf("%" PRIu64 " ns", ns);
	if (ns < 999500)
		return three_figures((double)ns / 1e3, "us");
	if (ns < 999500000)
		return three_figures((double)ns / 1e6, "ms");
	if (seconds < 120)
		return three_figures((double)ns / 1e9, "s");
	if (seconds < 3600)
		return word_printf("%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
	return word_printf("%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}

struct word text_size(uint64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
	uint64_t scale = 1;
	int unit = 0;

	for (; bytes / scale >= 1024; unit++)
		scale *= 1024;
	if (bytes % scale == 0)
		return word_printf("%" PRIu64 " %s", bytes / scale, units[unit]);
	return three_figures((double)bytes / (double)scale, units[unit]);
}
