/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Finds the CTF traces under some paths, and reads what their metadata says. */
#ifndef READER_FIND_H
#define READER_FIND_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "reader/gaps.h"
#include "reader/kernel.h"
#include "reader/lttng.h"

/* A directory with a metadata file. No string is NULL. */
struct ctf_dir {
	/* As the user would name it. */
	char *path;
	/* The paths of its streams that are not empty. */
	GPtrArray *streams;
	uint64_t stream_bytes;

	char *uuid;
	char *hostname;
	/* The clock's UUID. */
	char *boot_id;
	uint64_t clock_offset;
	/* Written by the recorder, in this TRACE_FORMAT; 0 for any other tracer. */
	unsigned int format;
	/* lane.c can decode it: as the fast lane, or by `kernel` or `lttng`. */
	bool is_lane;
	/* NULL unless it is the kernel's. Its packets are as the lane's. */
	struct kernel_types *kernel;
	/* NULL unless it is LTTng's, and can be decoded like the lane. */
	struct lttng_ids *lttng;
	bool has_our_events;
	bool metadata_is_cut;
};

/* Of struct ctf_dir, each once, and at least one. What cannot be read goes into `gaps`. */
GPtrArray *find_traces(char *const *paths, struct gaps *gaps, GError **error);

/* The metadata as text, up to its last whole declaration. `is_cut` says whether more followed. */
char *metadata_load(const char *dir, bool *is_cut, GError **error);
/* Fills in the members from `uuid` on. */
bool metadata_describe(struct ctf_dir *dir, GError **error);

#endif
