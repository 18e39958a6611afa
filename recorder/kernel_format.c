// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * libtraceevent reads the fields. The print format is read here, as the library can only run one:
 * it would show a pointer and an M_Key, and knows no byte swap.
 */
#include "recorder/kernel_format.h"

#include <arpa/inet.h>
#include <event-parse.h>

#include "events/ctf.h"

#define PRINT_FORMAT "\nprint fmt: \""
#define HIDDEN "(hidden)"
#define STRING_SIZE 64
#define MAX_DUMP 64

enum copy_kind {
	COPY_NUMBER,
	/* The rest become text. */
	COPY_STRING,
	COPY_SOCKADDR,
	COPY_GID,
	COPY_DUMP,
};

/* One field's way from the kernel's record to ours. */
struct copy {
	char *name;
	enum copy_kind kind;
	unsigned int from, from_size, size;
	bool is_swapped;
	/* Of a number: 'u', 's' or 'x', as the metadata's types begin. */
	char style;
	/* An enumeration's rows, as the metadata has them. */
	char *words;
};

enum pattern {
	CONVERSION,
	PLAIN,
	STRING,
	SWAPPED,
	SYMBOLIC,
	SYMBOL,
	CHOICE,
	SECRET,
	PATTERNS
};

static const GRegex *regex(enum pattern pattern)
{
	static const char *const sources[PATTERNS] = {
		[CONVERSION] = "^%(0[0-9]+|\\*|)[hlz]*([diuxs]|p[A-Za-z0-9]*)",
		[PLAIN] = "^&?REC->(\\w+)$",
		[STRING] = "^__get_str\\((\\w+)\\)$",
		[SWAPPED] = "(?:bswap|fswab)(16|32|64)\\(.*?REC->(\\w+)",
		[SYMBOLIC] = "^__print_symbolic\\(REC->(\\w+),(.*)\\)$",
		[SYMBOL] = "\\{ *(0x[0-9a-fA-F]+|[0-9]+), *(\"[\\w -]+\") *\\}",
		[CHOICE] = "^REC->(\\w+) \\? (\"[\\w -]+\") : (\"[\\w -]+\")$",
		[SECRET] = "(^|_)(m|sm|l|r)_?key$",
	};
	static GRegex *compiled[PATTERNS];

	if (!compiled[pattern])
		compiled[pattern] = g_regex_new(sources[pattern], G_REGEX_RAW, 0, NULL);
	return compiled[pattern];
}

/* Replaces `groups` with the whole match and its groups. */
static bool match(enum pattern pattern, const char *text, GStrv *groups)
{
	g_autoptr(GMatchInfo) info = NULL;

	if (!g_regex_match(regex(pattern), text, 0, &info))
		return false;
	g_strfreev(*groups);
	*groups = g_match_info_fetch_all(info);
	return true;
}

static char *words_of(const char *symbols)
{
	g_autoptr(GMatchInfo) info = NULL;
	GString *words = g_string_new(NULL);

	for (g_regex_match(regex(SYMBOL), symbols, 0, &info); g_match_info_matches(info);
	     g_match_info_next(info, NULL)) {
		g_auto(GStrv) row = g_match_info_fetch_all(info);

		g_string_append_printf(words, "%s = %" G_GUINT64_FORMAT ", ", row[2],
				       g_ascii_strtoull(row[1], NULL, 0));
	}
	return g_string_free(words, !words->len);
}

static void copy_clear(void *data)
{
	struct copy *copy = data;

	g_free(copy->name);
	g_free(copy->words);
}

static bool is_hidden(const struct tep_format_field *field)
{
	return field->flags & TEP_FIELD_IS_POINTER ||
	       g_regex_match(regex(SECRET), field->name, 0, NULL);
}

static bool is_number(const struct tep_format_field *field)
{
	return !(field->flags & TEP_FIELD_IS_ARRAY) && field->size && field->size <= 8 &&
	       !(field->size & (field->size - 1));
}

/* A field that is printed twice is copied once. NULL if that would take two kinds of copy. */
static struct copy *copy_of(struct kernel_format *format, const struct tep_format_field *field,
			    enum copy_kind kind, unsigned int size)
{
	static const char *const taken[] = {"cpu", "thread", "irq_flags", "comm", NULL};
	g_autofree char *name =
		g_strconcat(field->name, g_strv_contains(taken, field->name) ? "_" : "", NULL);
	struct copy fresh = {
		NULL,	     kind, field->offset,
		field->size, size, .style = field->flags & TEP_FIELD_IS_SIGNED ? 's' : 'u'};

	for (unsigned int i = 0; i < format->copies->len; i++) {
		struct copy *copy = &g_array_index(format->copies, struct copy, i);

		if (!strcmp(copy->name, name))
			return copy->kind == kind && copy->size == size ? copy : NULL;
	}
	fresh.name = g_steal_pointer(&name);
	g_array_append_val(format->copies, fresh);
	return &g_array_index(format->copies, struct copy, format->copies->len - 1);
}

static struct copy *text_copy(struct kernel_format *format, const struct tep_format_field *field,
			      const char *conversion)
{
	if (field->flags & TEP_FIELD_IS_DYNAMIC)
		return !strcmp(conversion, "s") && field->size == 4
			       ? copy_of(format, field, COPY_STRING, STRING_SIZE)
			       : NULL;
	if (!strcmp(conversion, "pISpc") && field->size >= (int)sizeof(struct sockaddr_in6))
		return copy_of(format, field, COPY_SOCKADDR, sizeof((struct cm_path){}.srcaddr));
	if (!strcmp(conversion, "pI6c") && field->size == sizeof(struct in6_addr))
		return copy_of(format, field, COPY_GID, INET6_ADDRSTRLEN);
	/* Any other run of bytes might be a payload. */
	if (!strcmp(conversion, "ph") && g_str_has_suffix(field->name, "_path") && field->size &&
	    field->size <= MAX_DUMP)
		return copy_of(format, field, COPY_DUMP, 3 * field->size);
	return NULL;
}

/* Adds one conversion and its argument. False if either is not understood. */
static bool add_value(struct kernel_format *format, struct tep_event *event, const char *width,
		      const char *conversion, const char *argument)
{
	g_autofree char *words = NULL;
	g_auto(GStrv) groups = NULL;
	struct tep_format_field *field;
	struct copy *copy;
	int swap = 0;

	if (match(SYMBOLIC, argument, &groups))
		words = words_of(groups[2]);
	else if (match(CHOICE, argument, &groups))
		words = g_strdup_printf("%s = 1, %s = 0, ", groups[2], groups[3]);
	else if (match(SWAPPED, argument, &groups))
		swap = (int)g_ascii_strtoll(groups[1], NULL, 10) / 8;
	else if (!match(PLAIN, argument, &groups) && !match(STRING, argument, &groups))
		return false;
	field = tep_find_field(event, groups[swap ? 2 : 1]);
	if (!field || swap > field->size)
		return false;
	if (is_hidden(field) || !strcmp(conversion, "p")) {
		g_string_append(format->text, HIDDEN);
		return true;
	}
	if (!is_number(field))
		copy = text_copy(format, field, conversion);
	else if (*conversion != 'p' && (*conversion == 's') == (words != NULL))
		copy = copy_of(format, field, COPY_NUMBER, swap ?: field->size);
	else
		return false;
	if (!copy)
		return false;
	copy->is_swapped |= swap;
	if (*conversion == 'x')
		copy->style = 'x';
	if (!copy->words)
		copy->words = g_steal_pointer(&words);
	if (copy->kind != COPY_NUMBER || *conversion == 's')
		g_string_append_printf(format->text, "{%s}", copy->name);
	else
		g_string_append_printf(format->text, "{%s:%s%c}", copy->name,
				       width + (*width == '0'),
				       *conversion == 'i' ? 'd' : *conversion);
	return true;
}

/* What follows the next comma, up to one that is not nested. NULL at the end. */
static char *next_argument(const char **rest)
{
	const char *start = *rest + 1;
	bool quoted = false;
	int depth = 0;

	if (**rest != ',')
		return NULL;
	for (++*rest; **rest && (**rest != ',' || depth || quoted); ++*rest) {
		quoted ^= **rest == '"';
		if (!quoted)
			depth += (**rest == '(') - (**rest == ')');
	}
	return g_strstrip(g_strndup(start, *rest - start));
}

static bool follow_print_format(struct kernel_format *format, struct tep_event *event,
				const char *at)
{
	const char *end = at + strcspn(at, "\"\\{}\n"), *rest = end + 1;

	if (*end != '"')
		return false;
	while (at < end) {
		g_autofree char *argument = NULL;
		g_auto(GStrv) parts = NULL;

		if (*at != '%' || at[1] == '%') {
			g_string_append_c(format->text, *at);
			at += 1 + (*at == '%');
			continue;
		}
		if (!match(CONVERSION, at, &parts))
			return false;
		at += strlen(parts[0]);
		if (*parts[1] == '*') {
			g_free(next_argument(&rest));
			*parts[1] = '\0';
		}
		argument = next_argument(&rest);
		if (!argument || !add_value(format, event, parts[1], parts[2], argument))
			return false;
	}
	return true;
}

/* For a later kernel's event whose print format is beyond us. */
static void list_numbers(struct kernel_format *format, const struct tep_event *event)
{
	g_array_set_size(format->copies, 0);
	g_string_truncate(format->text, 0);
	for (const struct tep_format_field *field = event->format.fields; field;
	     field = field->next) {
		const struct copy *copy = is_number(field) && !is_hidden(field)
						  ? copy_of(format, field, COPY_NUMBER, field->size)
						  : NULL;

		if (copy)
			g_string_append_printf(format->text, "%s%s={%s:%c}",
					       format->text->len ? " " : "", field->name,
					       copy->name, copy->style == 's' ? 'd' : 'u');
	}
}

static struct kernel_format *format_of(struct tep_event *event, const char *print_format)
{
	struct kernel_format *format = g_new0(struct kernel_format, 1);

	format->name = g_strdup(event->name);
	format->type = event->id;
	format->text = g_string_new(NULL);
	format->copies = g_array_new(FALSE, FALSE, sizeof(struct copy));
	g_array_set_clear_func(format->copies, copy_clear);
	if (!follow_print_format(format, event, print_format))
		list_numbers(format, event);
	for (unsigned int i = 0; i < format->copies->len; i++) {
		const struct copy *copy = &g_array_index(format->copies, struct copy, i);

		format->size += copy->size;
		format->record_size = MAX(format->record_size, copy->from + copy->from_size);
	}
	return format;
}

struct kernel_format *kernel_format_new(const char *file)
{
	const char *print_format = strstr(file, PRINT_FORMAT);
	struct kernel_format *format = NULL;
	g_autofree char *fields = NULL;
	struct tep_handle *tep;
	struct tep_event *event;

	if (!print_format)
		return NULL;
	fields = g_strdup_printf("%.*s" PRINT_FORMAT "\"\n", (int)(print_format - file), file);
	tep = tep_alloc();
	if (tep && !tep_parse_format(tep, &event, fields, strlen(fields), "kernel"))
		format = format_of(event, print_format + strlen(PRINT_FORMAT));
	tep_free(tep);
	return format;
}

void kernel_format_free(struct kernel_format *format)
{
	g_free(format->name);
	g_array_unref(format->copies);
	g_string_free(format->text, TRUE);
	g_free(format);
}

void kernel_format_declare(const struct kernel_format *format, unsigned int id, GString *out)
{
	g_string_append_printf(out,
			       "env {\n\ttext_%u = \"%s\";\n};\n\n"
			       "event {\n\tname = \"" KERNEL_PROVIDER ":%s\";\n\tid = %u;\n"
			       "\tstream_id = 0;\n\tfields := struct {\n\t\tu32 _cpu;\n"
			       "\t\tu32 _thread;\n\t\tx32 _irq_flags;\n\t\ttext _comm[%d];\n",
			       id, format->text->str, format->name, id, KERNEL_COMM_SIZE);
	for (unsigned int i = 0; i < format->copies->len; i++) {
		const struct copy *copy = &g_array_index(format->copies, struct copy, i);

		if (copy->kind != COPY_NUMBER)
			g_string_append_printf(out, "\t\ttext _%s[%u];\n", copy->name, copy->size);
		else if (copy->words)
			g_string_append_printf(out, "\t\tenum : u%u { %s} _%s;\n", 8 * copy->size,
					       copy->words, copy->name);
		else
			g_string_append_printf(out, "\t\t%c%u _%s;\n", copy->style, 8 * copy->size,
					       copy->name);
	}
	g_string_append(out, "\t};\n};\n\n");
}

static void sockaddr_to_text(const char *from, char *out, size_t size)
{
	char host[INET6_ADDRSTRLEN];
	union {
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	} address;

	memcpy(&address, from, sizeof(address));
	if (address.in.sin_family == AF_INET)
		g_snprintf(out, size, "%s:%u",
			   inet_ntop(AF_INET, &address.in.sin_addr, host, sizeof(host)),
			   ntohs(address.in.sin_port));
	else if (address.in.sin_family == AF_INET6)
		g_snprintf(out, size, "[%s]:%u",
			   inet_ntop(AF_INET6, &address.in6.sin6_addr, host, sizeof(host)),
			   ntohs(address.in6.sin6_port));
	else
		g_strlcpy(out, "(einval)", size);
}

static void convert_to_text(const struct copy *copy, const char *record, size_t size, char *out)
{
	const char *from = record + copy->from;
	struct {
		uint16_t offset, length;
	} where;

	memset(out, 0, copy->size);
	if (copy->kind == COPY_STRING) {
		memcpy(&where, from, sizeof(where));
		if ((size_t)where.offset + where.length <= size)
			strncpy(out, record + where.offset, MIN(where.length, copy->size - 1));
	} else if (copy->kind == COPY_SOCKADDR) {
		sockaddr_to_text(from, out, copy->size);
	} else if (copy->kind == COPY_GID) {
		inet_ntop(AF_INET6, from, out, copy->size);
	} else {
		for (size_t i = 0; i < copy->from_size; i++)
			g_snprintf(out + 3 * i, copy->size - 3 * i, "%02x ", (uint8_t)from[i]);
	}
}

void kernel_format_convert(const struct kernel_format *format, const char *record, size_t size,
			   char *out)
{
	for (unsigned int i = 0; i < format->copies->len; i++) {
		const struct copy *copy = &g_array_index(format->copies, struct copy, i);

		if (copy->kind != COPY_NUMBER)
			convert_to_text(copy, record, size, out);
		else if (!copy->is_swapped)
			memcpy(out, record + copy->from, copy->size);
		else
			for (unsigned int n = 0; n < copy->size; n++)
				out[n] = record[copy->from + copy->size - 1 - n];
		out += copy->size;
	}
}
