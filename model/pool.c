// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "model/pool.h"

#include <stdlib.h>
#include <sys/mman.h>

#define FIRST_BLOCK ((size_t)32 << 10)
#define HUGE_PAGE ((size_t)2 << 20)

/* AddressSanitizer can follow only what malloc hands out. */
#ifdef __SANITIZE_ADDRESS__
#define USES_MALLOC true
#else
#define USES_MALLOC false
#endif

static void add_block(struct pool *pool)
{
	size_t size = CLAMP(4 * pool->block_size, FIRST_BLOCK, HUGE_PAGE);

	pool->unused = aligned_alloc(size, size);
	if (!pool->unused)
		g_error("out of memory");
	if (size == HUGE_PAGE)
		madvise(pool->unused, size, MADV_HUGEPAGE);
	pool->left = pool->block_size = size;
	pool->blocks = g_slist_prepend(pool->blocks, pool->unused);
}

void *pool_take(struct pool *pool, enum object_kind kind, size_t size)
{
	void *object = pool->spare[kind];

	if (USES_MALLOC)
		return g_malloc0(size);
	if (object) {
		pool->spare[kind] = *(void **)object;
	} else {
		if (pool->left < size)
			add_block(pool);
		object = pool->unused;
		pool->unused += size;
		pool->left -= size;
	}
	return memset(object, 0, size);
}

void pool_give_back(struct pool *pool, enum object_kind kind, void *object)
{
	if (USES_MALLOC) {
		g_free(object);
		return;
	}
	*(void **)object = pool->spare[kind];
	pool->spare[kind] = object;
}

void pool_clear(struct pool *pool)
{
	g_slist_free_full(pool->blocks, free);
}
