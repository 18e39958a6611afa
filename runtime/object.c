// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "runtime/object.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/kept.h"

#define CACHE_LINE 64
#define FIRST_INDEX_BITS 6

/* A released object. Its key stays NULL for the readers that may still look at it. */
struct spare {
	const void *key;
	struct spare *next;
};

struct object_index empty_index = {.shift = 63, .mask = 1, .slots = {NULL, NULL}};

static struct object_table *tables;
static uint32_t last_id;

void *object_find(struct object_table *table, const void *key)
{
	void *object;

	if (!key)
		return NULL;
	object = object_peek(table, key);
	if (object)
		return object;
	runtime_lock();
	object = object_peek(table, key);
	runtime_unlock();
	return object;
}

void *object_adopt(struct object_table *table, void *key, void (*adopt)(void *key))
{
	void *object = object_find(table, key);
	int saved_errno;

	if (object || !key)
		return object;
	saved_errno = errno;
	runtime_start();
	runtime_lock();
	if (!object_peek(table, key))
		adopt(key);
	object = object_peek(table, key);
	runtime_unlock();
	errno = saved_errno;
	return object;
}

static uint32_t position(const struct object_index *index, const void *key)
{
	uint32_t i = object_hash(index, key);

	while (index->slots[i] && index->slots[i]->key != key)
		i = (i + 1) & index->mask;
	return i;
}

/* At most a quarter full, so that nearly every lookup ends at its first slot. */
static bool make_room(struct object_table *table)
{
	struct object_index *old = table->index, *index;
	uint32_t bits = old == &empty_index ? FIRST_INDEX_BITS : 65 - old->shift;

	if (table->count < old->mask / 4)
		return true;
	/* The word after the slots keeps the old index reachable, for leak checkers. */
	index = calloc(1, sizeof(*index) + (((size_t)1 << bits) + 1) * sizeof(void *));
	if (!index)
		return false;
	index->shift = 64 - bits;
	index->mask = (1U << bits) - 1;
	index->slots[index->mask + 1] = (void *)old;
	for (uint32_t i = 0; i <= old->mask; i++)
		if (old->slots[i])
			index->slots[position(index, old->slots[i]->key)] = old->slots[i];
	if (old == &empty_index) {
		table->next = tables;
		tables = table;
	}
	STORE_RELEASE(table->index, index);
	return true;
}

void *object_new_unnamed(struct object_table *table)
{
	/* Whole cache lines, so that threads on their own queues share none. */
	size_t size = (table->object_size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
	struct object *object = NULL;

	runtime_lock();
	if (make_room(table)) {
		object = (struct object *)table->spares;
		if (object)
			table->spares = table->spares->next;
		else if ((object = aligned_alloc(CACHE_LINE, size)))
			object->key = NULL;
	}
	if (object) {
		memset(&object->id, 0, size - offsetof(struct object, id));
		table->count++;
	}
	runtime_unlock();
	return object;
}

void *object_new(struct object_table *table, const void *key, uint32_t dev_id)
{
	struct object *object = key ? object_new_unnamed(table) : NULL;

	if (object) {
		object->id = ADD_ONCE(last_id, 1) + 1;
		object->dev_id = dev_id;
	}
	return object;
}

/*
 * An entry for this key is that of an object whose destruction another thread has yet to finish
 * recording, or that was destroyed out of our sight. It is displaced, not released.
 */
void object_publish(struct object_table *table, void *object, const void *key)
{
	if (!object)
		return;
	runtime_lock();
	STORE_RELEASE(((struct object *)object)->key, key);
	STORE_RELEASE(table->index->slots[position(table->index, key)], (struct object *)object);
	runtime_unlock();
}

/* Closes the gap by moving back each later entry that would otherwise be cut off from its home. */
static void remove_at(struct object_index *index, uint32_t gap)
{
	for (uint32_t i = (gap + 1) & index->mask; index->slots[i]; i = (i + 1) & index->mask) {
		uint32_t home = object_hash(index, index->slots[i]->key);

		if (((i - home) & index->mask) >= ((i - gap) & index->mask)) {
			STORE_RELEASE(index->slots[gap], index->slots[i]);
			gap = i;
		}
	}
	STORE_RELEASE(index->slots[gap], NULL);
}

void object_release(struct object_table *table, void *released)
{
	struct object *object = released;
	struct spare *spare = released;

	if (!object)
		return;
	runtime_lock();
	/* No key: a program that destroys one object twice at once has got here before. */
	if (object->key) {
		uint32_t i = position(table->index, object->key);

		if (table->index->slots[i] == object)
			remove_at(table->index, i);
		if (table->forget)
			table->forget(object);
		kept_retire(object->kept);
		WRITE_ONCE(object->key, NULL);
		memcpy(&spare->next, &table->spares, sizeof(void *));
		table->spares = spare;
		table->count--;
	}
	runtime_unlock();
}

void object_release_device(uint32_t dev_id)
{
	runtime_lock();
	for (struct object_table *table = tables; table; table = table->next) {
		struct object **slots = table->index->slots;

		for (uint32_t i = 0; table->count && i <= table->index->mask; i++)
			while (slots[i] && slots[i]->dev_id == dev_id)
				object_release(table, slots[i]);
	}
	runtime_unlock();
}

void object_emit(void *object, uint16_t key, enum event_id id, const void *data)
{
	if (object && runtime_records(event_descs[id].class)) {
		runtime_lock();
		kept_put(&((struct object *)object)->kept, key, id, data);
		runtime_unlock();
	}
	emit(id, data);
}

void object_created(struct object_table *table, void *object, const void *key, enum event_id id,
		    void *data)
{
	uint32_t object_id = id_of(object);

	memcpy(data, &object_id, sizeof(object_id));
	object_publish(table, object, key);
	object_emit(object, 0, id, data);
}

void object_destroyed(struct object_table *table, void *object, enum event_id id, const void *data)
{
	if (event_result(id, data)->rc)
		object = NULL;
	object_emit(object, 0, id, data);
	object_release(table, object);
}

int object_destroy_ended(struct call *call, struct object_table *table, void *object,
			 enum event_id id, int status)
{
	ev_object_call event = {.object_id = id_of(object), .res = call_status(call, status)};

	object_destroyed(table, object, id, &event);
	return status;
}
