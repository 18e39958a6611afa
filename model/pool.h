/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Memory for objects. With many of them, faulting it in a small page at a time would take longer
 * than all the rest of reading, so it comes in blocks that grow to a huge page.
 */
#ifndef MODEL_POOL_H
#define MODEL_POOL_H

#include "model/objects.h"

/* Starts as zeros. */
struct pool {
	GSList *blocks;
	char *unused;
	size_t left, block_size;
	/* What was given back, by kind. Each starts with a pointer to the next. */
	void *spare[OBJECT_KINDS];
};

/* Zeroed. All objects of a kind have one size. */
void *pool_take(struct pool *pool, enum object_kind kind, size_t size);
void pool_give_back(struct pool *pool, enum object_kind kind, void *object);
void pool_clear(struct pool *pool);

#endif
