// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/find.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "events/metadata.h"

struct search {
	GPtrArray *found;
	/* Device and inode of each directory, so that a second name or a loop adds nothing. */
	GHashTable *visited;
	/* Traces met, counting those that could not be read and those met before. */
	unsigned int met;
	struct gaps *gaps;
};

static void dir_free(void *data)
{
	struct ctf_dir *dir = data;

	g_free(dir->path);
	g_ptr_array_unref(dir->streams);
	g_free(dir->lttng);
	g_free(dir->uuid);
	g_free(dir->hostname);
	g_free(dir->boot_id);
	kernel_types_free(dir->kernel);
	g_free(dir);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static const char *remedy(int cause)
{
	return cause == EACCES ? "a trace is readable by its owner only, so run this as that user"
			       : "name the directory that `rdmatrace record` wrote";
}

/* Takes `dir`. */
static void add_trace(struct search *search, struct ctf_dir *dir)
{
	g_autoptr(GError) error = NULL;

	search->met++;
	if (!metadata_describe(dir, &error)) {
		gaps_add(search->gaps, "%s", error->message);
		dir_free(dir);
		return;
	}
	if (dir->metadata_is_cut)
		gaps_add(search->gaps, "%s/metadata is cut short.", dir->path);
	g_ptr_array_add(search->found, dir);
}

/* Returns 0, or the errno for which the directory could not be listed. */
static int visit(struct search *search, const char *path)
{
	bool has_metadata = false;
	struct dirent **entries;
	struct ctf_dir *dir;
	struct stat info;
	int count;

	if (stat(path, &info))
		return errno;
	if (!S_ISDIR(info.st_mode))
		return ENOTDIR;
	if (!g_hash_table_add(search->visited, g_strdup_printf("%jx:%jx", (uintmax_t)info.st_dev,
							       (uintmax_t)info.st_ino))) {
		search->met++;
		return 0;
	}
	count = scandir(path, &entries, is_visible, versionsort);
	if (count < 0)
		return errno;

	dir = g_new0(struct ctf_dir, 1);
	dir->path = g_strdup(path);
	dir->streams = g_ptr_array_new_with_free_func(g_free);
	for (int i = 0; i < count; i++) {
		g_autofree char *child = g_build_filename(path, entries[i]->d_name, NULL);
		bool is_metadata = !strcmp(entries[i]->d_name, "metadata");
		int cause;

		if (!strcmp(entries[i]->d_name, "metadata" METADATA_SET_ASIDE))
			gaps_add(search->gaps,
				 "The events in %s cannot be read: LTTng stopped before it had "
				 "described them; record again.",
				 path);
		free(entries[i]);
		if (stat(child, &info))
			continue;
		if (S_ISDIR(info.st_mode) && (cause = visit(search, child)))
			gaps_add(search->gaps, "%s was left out: %s; %s.", child, g_strerror(cause),
				 remedy(cause));
		if (!S_ISREG(info.st_mode))
			continue;
		if (is_metadata) {
			has_metadata = true;
		} else if (info.st_size) {
			dir->stream_bytes += info.st_size;
			g_ptr_array_add(dir->streams, g_steal_pointer(&child));
		}
	}
	free(entries);

	if (has_metadata || (g_str_has_suffix(path, "/lane") && dir->streams->len))
		add_trace(search, dir);
	else
		dir_free(dir);
	return 0;
}

static void refuse_empty(const char *path, GError **error)
{
	reader_fail(error, "%s holds no trace; %s", path, remedy(ENOENT));
}

static bool search_path(struct search *search, const char *path, GError **error)
{
	const GPtrArray *gaps = search->gaps->sentences;
	unsigned int met = search->met, told = gaps->len;
	int cause = visit(search, path);

	if (cause)
		reader_fail(error, "cannot read %s: %s; %s", path, g_strerror(cause),
			    remedy(cause));
	else if (search->met > met)
		return true;
	else if (gaps->len > told)
		reader_fail(error, "%s", (const char *)gaps->pdata[told]);
	else
		refuse_empty(path, error);
	return false;
}

GPtrArray *find_traces(char *const *paths, struct gaps *gaps, GError **error)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(dir_free);
	g_autoptr(GHashTable) visited =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct search search = {.found = found, .visited = visited, .gaps = gaps};

	for (char *const *path = paths; *path; path++)
		if (!search_path(&search, *path, error))
			return NULL;
	if (found->len)
		return g_steal_pointer(&found);
	if (gaps->sentences->len)
		reader_fail(error, "%s", (const char *)gaps->sentences->pdata[0]);
	else
		refuse_empty(*paths, error);
	return NULL;
}
