/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The trace from its first change to its last, in a fixed number of steps that widen as it grows. */
#ifndef RDMATRACE_PAGE_SERIES_H
#define RDMATRACE_PAGE_SERIES_H

#include "model/model.h"

#define SERIES_STEPS 256

enum measure {
	/* A step holds the sum of these. */
	BYTES_SENT,
	BYTES_RECEIVED,
	ERRORS,
	/* A step holds the peak of these, over all queues and processes together. */
	SEND_DEPTH,
	RECEIVE_DEPTH,
	PINNED,
	MEASURES
};

struct series {
	uint64_t start;
	/* A step is 2^shift ns. */
	unsigned int shift;
	/* The steps up to this one are in use. */
	unsigned int step;
	int64_t values[MEASURES][SERIES_STEPS];
	int64_t levels[MEASURES];
	/* By process index, the pinned bytes that `levels` has of it. */
	GArray *pinned;
};

/* Call before the model is fed. */
struct series *series_new(struct model *model);
void series_free(struct series *series);

#endif
