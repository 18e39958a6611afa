/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Whole folders. None of these follows a symbolic link. */
#ifndef RECORDER_FILES_H
#define RECORDER_FILES_H

#include <stdint.h>
#include <sys/stat.h>

typedef void file_fn(const char *path, const struct stat *status, void *arg);

/* Visits everything under `path` and then `path` itself. */
void tree_walk(const char *path, file_fn *fn, void *arg);
void tree_remove(const char *path);
uint64_t tree_size(const char *path);

#endif
