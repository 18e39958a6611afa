// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/files.h"

#include <fts.h>
#include <stdio.h>

void tree_walk(const char *path, file_fn *fn, void *arg)
{
	FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	if (!tree)
		return;
	for (const FTSENT *entry; (entry = fts_read(tree));)
		if (entry->fts_info != FTS_D && entry->fts_info != FTS_NS)
			fn(entry->fts_path, entry->fts_statp, arg);
	fts_close(tree);
}

static void remove_one(const char *path, const struct stat *status, void *unused)
{
	remove(path);
}

void tree_remove(const char *path)
{
	tree_walk(path, remove_one, NULL);
}

static void add_size(const char *path, const struct stat *status, void *total)
{
	if (S_ISREG(status->st_mode))
		*(uint64_t *)total += status->st_size;
}

uint64_t tree_size(const char *path)
{
	uint64_t total = 0;

	tree_walk(path, add_size, &total);
	return total;
}
