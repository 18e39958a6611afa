/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What we know of each of the program's objects, found by the program's pointer to it.
 *
 * The data path looks up without the lock. That is safe because an index is never freed, and an
 * object's memory is only ever reused for another of its table: a reader that races with a change
 * may miss, and looks again under the lock, but never finds the wrong object.
 */
#ifndef RUNTIME_OBJECT_H
#define RUNTIME_OBJECT_H

#include "runtime/call.h"

/* The first member of each kind's own struct. */
struct object {
	const void *key;
	uint32_t id;
	uint32_t kept;
	uint32_t dev_id;
};

struct object_index {
	uint32_t shift;
	uint32_t mask;
	struct object *slots[];
};

struct object_table {
	struct object_index *index;
	size_t object_size;
	/* Frees what an object of this kind owns. May be NULL. */
	void (*forget)(struct object *object);
	uint32_t count;
	struct spare *spares;
	struct object_table *next;
};

extern struct object_index empty_index __attribute__((visibility("hidden")));

#define OBJECT_TABLE(type) \
	{ \
		&empty_index, sizeof(type) \
	}

static inline uint32_t object_hash(const struct object_index *index, const void *key)
{
	return ((uintptr_t)key * 0x9e3779b97f4a7c15ULL) >> index->shift;
}

/* For the data path. On NULL, ask object_find(). */
static inline void *object_peek(const struct object_table *table, const void *key)
{
	const struct object_index *index = LOAD_ACQUIRE(table->index);

	for (uint32_t i = object_hash(index, key);; i = (i + 1) & index->mask) {
		struct object *object = LOAD_ACQUIRE(index->slots[i]);

		if (unlikely(!object) || likely(LOAD_ACQUIRE(object->key) == key))
			return object;
	}
}

void *object_find(struct object_table *table, const void *key);

/* For the data path, where the object is sure to be there. */
static inline void *object_known(struct object_table *table, const void *key)
{
	void *object = object_peek(table, key);

	return likely(object) ? object : object_find(table, key);
}

/* The same for calls that come in runs on one object. `recent` is the thread's, and may be stale. */
static inline void *object_again(struct object_table *table, const void *key,
				 struct object **recent)
{
	struct object *object = *recent;

	if (unlikely(!object || LOAD_ACQUIRE(object->key) != key))
		*recent = object = object_known(table, key);
	return object;
}

/* Finds the object, or has `adopt` record one that was made out of our sight. */
void *object_adopt(struct object_table *table, void *key, void (*adopt)(void *key));

static inline uint32_t id_of(const void *object)
{
	return object ? ((const struct object *)object)->id : 0;
}

/*
 * Zeroed but for a new id, and not yet to be found. NULL if `key` is, or memory has run out; the
 * functions here all take that NULL, and the event then has id 0.
 */
void *object_new(struct object_table *table, const void *key, uint32_t dev_id);
/* The same, for what has no id because no event names it. */
void *object_new_unnamed(struct object_table *table);
void object_publish(struct object_table *table, void *object, const void *key);
void object_release(struct object_table *table, void *object);
/* Closing a device takes its objects with it. */
void object_release_device(uint32_t dev_id);

/* Emits the event, and keeps it with the object in place of its last of this id and key. */
void object_emit(void *object, uint16_t key, enum event_id id, const void *data);
/* Publishes the object, puts its id in the event's first field, and emits and keeps the event. */
void object_created(struct object_table *table, void *object, const void *key, enum event_id id,
		    void *data);
/* Emits the event, and releases the object if the call succeeded. */
void object_destroyed(struct object_table *table, void *object, enum event_id id, const void *data);
/* Ends a call that destroys a verbs object, whose event is its id and the result. Returns status. */
int object_destroy_ended(struct call *call, struct object_table *table, void *object,
			 enum event_id id, int status);

/* The whole wrapper of a destruction that cannot block. Look up first: afterwards `key` is free. */
#define WRAP_DESTROY(name, version, type, table, event) \
	WRAP(int, name, version, (type * key)) \
	{ \
		TRACED_CALL(name); \
		void *object = object_find(&(table), key); \
\
		return object_destroy_ended(&call, &(table), object, EV_##event, REAL(name)(key)); \
	}

/* The same for dropping an imported object, which cannot fail. */
#define WRAP_UNIMPORT(name, version, type, table, event) \
	WRAP(void, name, version, (type * key)) \
	{ \
		TRACED_CALL(name); \
		void *object = object_find(&(table), key); \
\
		REAL(name)(key); \
		object_destroy_ended(&call, &(table), object, EV_##event, 0); \
	}

#endif
