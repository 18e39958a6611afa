// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Just enough of CTF's metadata to group traces and to know who must decode them. */
#include <stdlib.h>

#include "events/ctf.h"
#include "events/metadata.h"
#include "reader/find.h"

#define SIGNATURE "/* CTF 1.8"
#define BLOCK_END "\n};\n"

/* Gives the file's text, which may be plain or in packets. False if the last packet is torn. */
static bool unwrap(GString *text, const char *file, size_t size)
{
	struct metadata_walk walk = {file, size};

	while (metadata_next(&walk))
		g_string_append_len(text, file + walk.at, (gssize)walk.length);
	if (!walk.end) {
		g_string_append_len(text, file, (gssize)size);
		return true;
	}
	if (!g_str_has_prefix(text->str, SIGNATURE))
		g_string_prepend(text, SIGNATURE " */\n");
	return walk.end == size;
}

char *metadata_load(const char *dir, bool *is_cut, GError **error)
{
	g_autofree char *path = g_build_filename(dir, "metadata", NULL), *raw = NULL;
	g_autoptr(GString) text = g_string_new(NULL);
	char *end;
	size_t size;

	if (!g_file_get_contents(path, &raw, &size, error)) {
		g_prefix_error(error, "The events in %s cannot be read: ", dir);
		return NULL;
	}
	*is_cut = !unwrap(text, raw, size);
	end = g_strrstr(text->str, BLOCK_END);
	if (!g_str_has_prefix(text->str, SIGNATURE) || !end || !strstr(text->str, "\nclock {")) {
		reader_fail(error,
			    "%s is %s, so the events beside it cannot be read; record again.", path,
			    size ? "damaged or is not CTF 1.8" : "empty");
		return NULL;
	}
	end += strlen(BLOCK_END);
	if (end + strspn(end, "\n") != text->str + text->len)
		*is_cut = true;
	return g_strndup(text->str, end - text->str);
}

/* The value of `key` in the first top-level `block`, without its quotes; "" if there is none. */
static char *get_text(const char *text, const char *block, const char *key)
{
	g_autofree char *opening = g_strdup_printf("\n%s {", block);
	g_autofree char *assignment = g_strdup_printf("\n\t%s = ", key);
	const char *start = strstr(text, opening);
	const char *end = start ? strstr(start, BLOCK_END) : NULL;
	const char *value = end ? g_strstr_len(start, end - start, assignment) : NULL;

	if (!value)
		return g_strdup("");
	value += strlen(assignment);
	value += *value == '"';
	return g_strndup(value, strcspn(value, "\";\n"));
}

static uint64_t get_number(const char *text, const char *block, const char *key)
{
	g_autofree char *value = get_text(text, block, key);

	return g_ascii_strtoull(value, NULL, 10);
}

static uint64_t get_clock_offset(const char *text)
{
	uint64_t frequency = get_number(text, "clock", "freq") ?: 1000000000;
	uint64_t cycles = get_number(text, "clock", "offset");

	return (get_number(text, "clock", "offset_s") + cycles / frequency) * 1000000000 +
	       cycles % frequency * 1000000000 / frequency;
}

/*
 * Whether the events are declared as this release declares them, as far as the text goes: it may
 * be cut short, or be from before the last events were added.
 */
static bool declares_our_layout(const char *text)
{
	g_autofree char *ours = NULL, *first_line = NULL;
	const char *start;
	size_t size;
	FILE *out = open_memstream(&ours, &size);

	if (!out)
		return false;
	ctf_write_events(out);
	fclose(out);
	first_line = g_strndup(ours, strcspn(ours, "\n"));
	start = strstr(text, first_line);
	return start && g_str_has_prefix(ours, start);
}

static bool declares_our_events(const char *text)
{
	for (int id = 0; id < EVENT_COUNT; id++) {
		g_autofree char *name = g_strdup_printf("name = \"%s:", event_descs[id].provider);

		if (strstr(text, name))
			return true;
	}
	return false;
}

bool metadata_describe(struct ctf_dir *dir, GError **error)
{
	g_autofree char *text = metadata_load(dir->path, &dir->metadata_is_cut, error);

	if (!text)
		return false;
	dir->uuid = get_text(text, "trace", "uuid");
	dir->hostname = get_text(text, "env", "hostname");
	dir->boot_id = get_text(text, "clock", "uuid");
	dir->clock_offset = get_clock_offset(text);
	dir->format = MIN(get_number(text, "env", "rdmatrace_format"), UINT_MAX);
	dir->kernel = dir->format ? kernel_types_parse(text) : NULL;
	dir->is_lane = dir->kernel || (dir->format == TRACE_FORMAT && declares_our_layout(text));
	dir->lttng = dir->format || dir->metadata_is_cut ? NULL : lttng_ids_parse(text);
	dir->has_our_events = dir->format || declares_our_events(text);
	return true;
}
