// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "model/ids.h"

/* A page that one object keeps is about as large as that object. */
#define PAGE_IDS 32

struct page {
	/* The key: its first id over PAGE_IDS. */
	uint32_t number;
	uint32_t count;
	struct object *objects[PAGE_IDS];
};

struct ids {
	GHashTable *pages;
	/* The one last used, or NULL. */
	struct page *last;
};

struct ids *ids_new(void)
{
	struct ids *ids = g_new0(struct ids, 1);

	ids->pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return ids;
}

void ids_free(struct ids *ids)
{
	g_hash_table_unref(ids->pages);
	g_free(ids);
}

static struct page *page_of(struct ids *ids, uint32_t id)
{
	if (!ids->last || ids->last->number != id / PAGE_IDS)
		ids->last = g_hash_table_lookup(ids->pages, GUINT_TO_POINTER(id / PAGE_IDS));
	return ids->last;
}

struct object *ids_find(struct ids *ids, uint32_t id)
{
	const struct page *page = page_of(ids, id);

	return page ? page->objects[id % PAGE_IDS] : NULL;
}

void ids_add(struct ids *ids, struct object *object)
{
	struct page *page = page_of(ids, object->id);

	if (!page) {
		page = g_new0(struct page, 1);
		page->number = object->id / PAGE_IDS;
		g_hash_table_insert(ids->pages, GUINT_TO_POINTER(page->number), page);
	}
	page->count += !page->objects[object->id % PAGE_IDS];
	page->objects[object->id % PAGE_IDS] = object;
}

void ids_remove(struct ids *ids, const struct object *object)
{
	struct page *page = page_of(ids, object->id);

	if (!page || page->objects[object->id % PAGE_IDS] != object)
		return;
	page->objects[object->id % PAGE_IDS] = NULL;
	if (--page->count)
		return;
	ids->last = NULL;
	g_hash_table_remove(ids->pages, GUINT_TO_POINTER(page->number));
}

void ids_for_each(const struct ids *ids, void (*visit)(struct object *object, void *arg), void *arg)
{
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, ids->pages);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		const struct page *page = value;

		for (unsigned int i = 0; i < PAGE_IDS; i++)
			if (page->objects[i])
				visit(page->objects[i], arg);
	}
}
