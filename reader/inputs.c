// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/inputs.h"

#include <inttypes.h>

#include "reader/ahead.h"
#include "reader/import.h"
#include "reader/lane.h"
#include "reader/stream.h"

/* Shared among all the fast lane's streams. */
#define WINDOW_BUDGET ((size_t)16 << 20)
#define MAX_WINDOW ((size_t)128 << 10)
/* With more traces than this for libbabeltrace2, they take turns. */
#define MAX_RUNNING_IMPORTS 8

static void host_free(void *data)
{
	struct host *host = data;

	g_free(host->name);
	g_free(host->boot_id);
	g_free(host);
}

static void input_free(void *data)
{
	struct input *input = data;

	input->source->close(input->source);
	ahead_free(input->ahead);
	g_free(input);
}

/* Each trace measures the offset anew, a little differently. The first one's serves for all. */
static struct host *host_of(GPtrArray *hosts, const struct ctf_dir *dir)
{
	struct host *host;

	for (unsigned int i = hosts->len; i--;) {
		host = hosts->pdata[i];
		if (*dir->boot_id && !strcmp(host->boot_id, dir->boot_id))
			return host;
	}
	host = g_new0(struct host, 1);
	host->index = hosts->len;
	host->name = g_strdup(dir->hostname);
	host->boot_id = g_strdup(dir->boot_id);
	host->clock_offset = dir->clock_offset;
	g_ptr_array_add(hosts, host);
	return host;
}

static struct input *add_input(struct inputs *inputs, const struct ctf_dir *dir,
			       struct source *source)
{
	struct input *input = g_new0(struct input, 1);

	input->source = source;
	input->dir = dir;
	input->host = host_of(inputs->hosts, dir);
	input->recording = recording_of(inputs->recordings, dir);
	input->recording->host = input->host;
	source->owner = input;
	source->trace_uuid = dir->uuid;
	g_ptr_array_add(inputs->all, input);
	return input;
}

/* `opened` knows each stream by how it begins, so that of two copies only the longer is read. */
static void open_lane(struct inputs *inputs, const struct ctf_dir *dir, const char *path,
		      size_t window, GHashTable *opened)
{
	struct source *source = lane_open(path, dir->clock_offset, window);
	struct ctf_packet first;
	struct input *twin;
	char *key;

	if (dir->kernel)
		lane_read_as_kernel(source, dir->kernel);
	if (dir->lttng)
		lane_read_as_lttng(source, dir->lttng);
	if (!stream_peek(path, &first)) {
		add_input(inputs, dir, source);
		return;
	}
	source->stream = first.stream_instance;
	key = g_strdup_printf("%s %" PRIu64 " %" PRIu64, dir->uuid, first.stream_instance,
			      first.time_begin);
	twin = g_hash_table_lookup(opened, key);
	if (twin && twin->source->size >= source->size) {
		source->close(source);
		g_free(key);
		return;
	}
	if (twin)
		g_ptr_array_remove(inputs->all, twin);
	g_hash_table_insert(opened, key, add_input(inputs, dir, source));
}

/* Chunks and snapshots of one trace may overlap, and damage needs salvaging: those are imported. */
static void choose_direct(const GPtrArray *dirs)
{
	g_autoptr(GHashTable) repeated = g_hash_table_new(g_str_hash, g_str_equal);

	for (unsigned int i = 0; i < dirs->len; i++) {
		char *uuid = ((struct ctf_dir *)dirs->pdata[i])->uuid;

		g_hash_table_insert(repeated, uuid,
				    GINT_TO_POINTER(g_hash_table_contains(repeated, uuid)));
	}
	for (unsigned int i = 0; i < dirs->len; i++) {
		struct ctf_dir *dir = dirs->pdata[i];

		if (dir->lttng && (g_hash_table_lookup(repeated, dir->uuid) ||
				   !lttng_streams_are_whole(dir->streams)))
			g_clear_pointer(&dir->lttng, g_free);
		dir->is_lane |= dir->lttng != NULL;
	}
}

static void open_lanes(struct inputs *inputs)
{
	g_autoptr(GHashTable) opened = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	size_t streams = 1;

	for (unsigned int i = 0; i < inputs->dirs->len; i++) {
		const struct ctf_dir *dir = inputs->dirs->pdata[i];

		streams += dir->is_lane ? dir->streams->len : 0;
	}
	for (unsigned int i = 0; i < inputs->dirs->len; i++) {
		const struct ctf_dir *dir = inputs->dirs->pdata[i];

		for (unsigned int n = 0; dir->is_lane && n < dir->streams->len; n++)
			open_lane(inputs, dir, dir->streams->pdata[n],
				  MIN(WINDOW_BUDGET / streams, MAX_WINDOW), opened);
	}
}

/* Directories of one UUID are chunks, snapshots or copies of one trace, and may overlap. */
static GPtrArray *group_imports(const GPtrArray *dirs)
{
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) by_uuid = g_hash_table_new(g_str_hash, g_str_equal);

	for (unsigned int i = 0; i < dirs->len; i++) {
		struct ctf_dir *dir = dirs->pdata[i];
		GPtrArray *group = *dir->uuid ? g_hash_table_lookup(by_uuid, dir->uuid) : NULL;

		if (dir->is_lane || !dir->has_our_events || !dir->streams->len)
			continue;
		if (!group) {
			group = g_ptr_array_new();
			g_ptr_array_add(groups, group);
			g_hash_table_insert(by_uuid, dir->uuid, group);
		}
		g_ptr_array_add(group, dir);
	}
	return groups;
}

static bool open_imports(struct inputs *inputs, GError **error)
{
	g_autoptr(GPtrArray) groups = group_imports(inputs->dirs);
	unsigned int at_once = MIN(g_get_num_processors(), MAX_RUNNING_IMPORTS);
	bool spool = groups->len > MAX_RUNNING_IMPORTS;

	for (unsigned int i = 0; i < groups->len; i++) {
		const GPtrArray *group = groups->pdata[i];
		struct source *source;

		if (i >= at_once) {
			const struct input *oldest = inputs->all->pdata[inputs->all->len - at_once];

			import_wait(oldest->source);
		}
		source = import_open(group, spool, error);
		if (!source)
			return false;
		add_input(inputs, group->pdata[0], source);
	}
	return true;
}

char *inputs_too_new(const struct ctf_dir *dir, unsigned int format)
{
	return g_strdup_printf("%s has trace format %u, and this rdmatrace reads up to %d; use a "
			       "newer rdmatrace",
			       dir->path, format, TRACE_FORMAT);
}

bool inputs_open(struct inputs *inputs, char *const *paths, struct gaps *gaps, GError **error)
{
	inputs->hosts = g_ptr_array_new_with_free_func(host_free);
	inputs->recordings = recordings_new();
	inputs->all = g_ptr_array_new_with_free_func(input_free);
	inputs->dirs = find_traces(paths, gaps, error);
	if (!inputs->dirs)
		return false;

	for (unsigned int i = 0; i < inputs->dirs->len; i++) {
		const struct ctf_dir *dir = inputs->dirs->pdata[i];

		if (dir->format > TRACE_FORMAT) {
			g_autofree char *refusal = inputs_too_new(dir, dir->format);

			reader_fail(error, "%s", refusal);
			return false;
		}
		recording_of(inputs->recordings, dir);
	}
	choose_direct(inputs->dirs);
	open_lanes(inputs);
	return open_imports(inputs, error);
}

void inputs_clear(struct inputs *inputs)
{
	g_ptr_array_unref(inputs->all);
	g_ptr_array_unref(inputs->recordings);
	g_ptr_array_unref(inputs->hosts);
	g_clear_pointer(&inputs->dirs, g_ptr_array_unref);
}
