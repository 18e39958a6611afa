// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/kernel.h"

#include <stdlib.h>

#include "reader/text.h"

#define EVENT_PATTERN \
	"\\nenv \\{\\n\\ttext_[0-9]+ = \"(.*)\";\\n\\};\\n\\n" \
	"event \\{\\n\\tname = \"" KERNEL_PROVIDER ":(\\w+)\";\\n\\tid = ([0-9]{1,3});\\n" \
	"(?:\\t.*\\n){5}\\t\\ttext _comm\\[16\\];\\n((?:\\t\\t.*\\n)*)\\t\\};"
#define FIELD_PATTERN \
	"^\\t\\t(?:enum : )?(?:([usx])(8|16|32|64)|text) (?:\\{ (.*)\\} )?_(\\w+)" \
	"(?:\\[([1-9][0-9]{0,2})\\])?;$"
#define LOST_DECLARATION "name = \"rdma_verbs:lost\";\n\tid = "

/* Some text, and then a field unless it is the last. */
struct step {
	char *text;
	size_t length;
	const struct kernel_field *field;
	char conversion;
	int digits;
};

static void field_free(void *data)
{
	struct kernel_field *field = data;

	g_free(field->name);
	g_clear_pointer(&field->words, g_hash_table_unref);
	g_free(field);
}

static void step_clear(void *step)
{
	g_free(((struct step *)step)->text);
}

static void type_free(struct kernel_type *type)
{
	if (!type)
		return;
	g_free(type->name);
	g_ptr_array_unref(type->fields);
	g_array_unref(type->steps);
	g_free(type);
}

/* Of rows such as `"WORD" = 3, `. */
static GHashTable *parse_words(const char *rows)
{
	GHashTable *words = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_auto(GStrv) parts = g_strsplit(rows, "\"", -1);

	for (char **part = parts; part[0] && part[1] && part[2]; part += 2)
		g_hash_table_insert(
			words,
			GSIZE_TO_POINTER(strtoull(part[2] + strspn(part[2], " ="), NULL, 10)),
			text_escape(part[1]));
	return words;
}

static bool add_field(struct kernel_type *type, const GRegex *pattern, const char *line)
{
	g_autoptr(GMatchInfo) info = NULL;
	g_auto(GStrv) parts = NULL;
	struct kernel_field *field;

	if (!g_regex_match(pattern, line, 0, &info))
		return false;
	parts = g_match_info_fetch_all(info);
	if (!*parts[1] != (parts[5] != NULL))
		return false;
	field = g_new0(struct kernel_field, 1);
	field->name = g_strdup(parts[4]);
	field->offset = type->size;
	field->is_text = parts[5];
	field->is_signed = *parts[1] == 's';
	field->size = parts[5] ? strtoul(parts[5], NULL, 10) : strtoul(parts[2], NULL, 10) / 8;
	field->words = *parts[3] ? parse_words(parts[3]) : NULL;
	g_ptr_array_add(type->fields, field);
	type->size += field->size;
	return type->size <= EVENT_MAX_TAIL;
}

static const struct kernel_field *find_field(const struct kernel_type *type, const char *name)
{
	for (unsigned int i = 0; i < type->fields->len; i++) {
		const struct kernel_field *field = type->fields->pdata[i];

		if (!strcmp(field->name, name))
			return field;
	}
	return NULL;
}

static bool add_steps(struct kernel_type *type, const char *text)
{
	g_auto(GStrv) parts = g_strsplit_set(text, "{}", -1);

	for (char **part = parts; *part; part += part[1] ? 2 : 1) {
		char *conversion = part[1] ? strchr(part[1], ':') : NULL;
		struct step step = {text_escape(*part)};

		step.length = strlen(step.text);
		if (conversion) {
			*conversion++ = '\0';
			step.digits = (int)strtol(conversion, &conversion, 10);
			step.conversion = *conversion;
		}
		step.field = part[1] ? find_field(type, part[1]) : NULL;
		g_array_append_val(type->steps, step);
		if (part[1] && !step.field)
			return false;
	}
	return true;
}

static void find_meaning(struct kernel_type *type)
{
#define X(name) #name,
	static const char *const kinds[] = {"", KERNEL_KINDS(X)};
	static const char *const roles[] = {KERNEL_ROLES(X)};
#undef X

	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
		if (!strcmp(type->name, kinds[kind]))
			type->kind = kind;
	for (int role = 0; role < ROLES; role++)
		type->roles[role] = find_field(type, roles[role]);
}

static struct kernel_type *parse_type(const GRegex *field_pattern, const char *name,
				      const char *fields, const char *text)
{
	struct kernel_type *type = g_new0(struct kernel_type, 1);
	g_auto(GStrv) lines = g_strsplit(fields, "\n", -1);
	bool is_sound = true;

	type->name = g_strdup(name);
	type->fields = g_ptr_array_new_with_free_func(field_free);
	type->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	g_array_set_clear_func(type->steps, step_clear);
	for (char **line = lines; is_sound && *line && **line; line++)
		is_sound = add_field(type, field_pattern, *line);
	if (!is_sound || !add_steps(type, text)) {
		type_free(type);
		return NULL;
	}
	find_meaning(type);
	return type;
}

struct kernel_types *kernel_types_parse(const char *metadata)
{
	g_autoptr(GRegex) events = NULL, fields = NULL;
	g_autoptr(GMatchInfo) info = NULL;
	struct kernel_types *types;
	const char *lost;

	if (!strstr(metadata, "\n\t" KERNEL_RELEASE_KEY " = "))
		return NULL;
	types = g_new0(struct kernel_types, 1);
	lost = strstr(metadata, LOST_DECLARATION);
	types->lost_id = lost ? (int)strtol(lost + strlen(LOST_DECLARATION), NULL, 10) : -1;
	events = g_regex_new(EVENT_PATTERN, G_REGEX_RAW, 0, NULL);
	fields = g_regex_new(FIELD_PATTERN, G_REGEX_RAW, 0, NULL);
	for (g_regex_match(events, metadata, 0, &info); g_match_info_matches(info);
	     g_match_info_next(info, NULL)) {
		g_auto(GStrv) parts = g_match_info_fetch_all(info);
		unsigned long id = strtoul(parts[3], NULL, 10);

		/* The events of a damaged declaration are then damage themselves. */
		if (id < COUNT_OF(types->by_id) && !types->by_id[id])
			types->by_id[id] = parse_type(fields, parts[2], parts[4], parts[1]);
	}
	return types;
}

void kernel_types_free(struct kernel_types *types)
{
	for (size_t id = 0; types && id < COUNT_OF(types->by_id); id++)
		type_free(types->by_id[id]);
	g_free(types);
}

static const char *word_of(const struct kernel_field *field, const char *fields)
{
	if (field->is_text)
		return fields[field->offset + field->size - 1] ? NULL : fields + field->offset;
	return field->words
		       ? g_hash_table_lookup(field->words,
					     GSIZE_TO_POINTER(kernel_field_value(field, fields)))
		       : NULL;
}

const char *kernel_word(const struct kernel_event *event, enum kernel_role role)
{
	const struct kernel_field *field = event->type->roles[role];

	return (field ? word_of(field, event->fields) : NULL) ?: "";
}

/* As printf does after C's promotions: the conversion decides the sign, not the field. */
static void append_number(GString *out, const struct step *step, int64_t value)
{
	bool is_int = step->field->size <= sizeof(int32_t);
	uint64_t bits = is_int ? (uint32_t)value : (uint64_t)value;

	if (step->conversion == 'd') {
		text_append_signed(out, is_int ? (int32_t)value : value);
	} else if (step->conversion == 'u') {
		text_append_unsigned(out, bits, step->digits);
	} else {
		if (!step->conversion)
			text_append(out, "0x", 2);
		text_append_hex(out, bits, step->digits);
	}
}

void kernel_append_text(GString *out, const struct kernel_event *event)
{
	for (unsigned int i = 0; i < event->type->steps->len; i++) {
		const struct step *step = &g_array_index(event->type->steps, struct step, i);
		const struct kernel_field *field = step->field;
		const char *word;

		text_append(out, step->text, step->length);
		if (!field)
			continue;
		if (field->is_text)
			text_append_escaped(out, event->fields + field->offset,
					    strnlen(event->fields + field->offset, field->size));
		else if (!step->conversion && (word = word_of(field, event->fields)))
			g_string_append(out, word);
		else
			append_number(out, step, kernel_field_value(field, event->fields));
	}
}

bool kernel_is_error(const struct kernel_event *event)
{
	const struct kernel_type *type = event->type;
	const char *what = kernel_word(event, ROLE_event);

	return (type->roles[ROLE_rc] && kernel_number(event, ROLE_rc) < 0) ||
	       kernel_number(event, ROLE_wc_status) > 0 || strstr(type->name, "_err") ||
	       strstr(what, "_ERR") || g_str_has_suffix(what, "_FATAL") ||
	       !strcmp(what, "REJECTED") || !strcmp(what, "UNREACHABLE") ||
	       !strcmp(what, "DEVICE_REMOVAL");
}
