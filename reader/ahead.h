/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Reads the start of each host's events ahead of the merge, and keeps them for it. */
#ifndef READER_AHEAD_H
#define READER_AHEAD_H

#include "reader/inputs.h"

/* Each of `sources` has its first event loaded, before and after. */
void ahead_read(const struct inputs *inputs, const GPtrArray *sources, look_ahead_fn *look,
		void *arg);
void ahead_free(struct ahead *ahead);

#endif
