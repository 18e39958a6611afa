/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Decodes one stream of the fast lane, or one whose packets are like the lane's. */
#ifndef READER_LANE_H
#define READER_LANE_H

#include "events/ctf.h"
#include "reader/kernel.h"
#include "reader/lttng.h"
#include "reader/source.h"

/*
 * The source keeps at most `window` bytes of the file in memory, and no descriptor. A file that
 * cannot be read is a damaged one.
 */
struct source *lane_open(const char *path, uint64_t clock_offset, size_t window);
/* For a stream of a kernel trace, before its first event. */
void lane_read_as_kernel(struct source *source, const struct kernel_types *types);
/* The same for one of LTTng's. */
void lane_read_as_lttng(struct source *source, const struct lttng_ids *ids);

#endif
