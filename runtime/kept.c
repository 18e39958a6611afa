// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "runtime/kept.h"

#include <stdlib.h>

#include "runtime/shared.h"

#define RETIRED_OBJECTS 4096

/* Beside each slot, where a scribble cannot send us astray. */
struct link {
	uint32_t next;
	uint16_t key;
	uint8_t id;
};

static struct link *links;
static uint32_t link_count;
static uint32_t slot_count = 1;
static uint32_t free_slots;
static uint32_t retired[RETIRED_OBJECTS];
static uint32_t retired_count;

static uint32_t new_slots(uint32_t count)
{
	uint32_t first = slot_count;

	if (count == 1 && free_slots) {
		first = free_slots;
		free_slots = links[first].next;
		return first;
	}
	if (!shared_use_slots(first + count))
		return 0;
	if (first + count > link_count) {
		struct link *more = reallocarray(links, first + count, 2 * sizeof(*links));

		if (!more)
			return 0;
		links = more;
		link_count = 2 * (first + count);
	}
	slot_count += count;
	return first;
}

static struct shm_slot *slot_for(uint32_t *chain, uint16_t key, uint8_t id, size_t size)
{
	uint32_t i = chain ? *chain : 0;

	/* In a child whose fork handler has yet to run, the table is still its parent's. */
	if (thread.forking)
		return NULL;
	while (i && (links[i].id != id || links[i].key != key))
		i = links[i].next;
	if (!i) {
		i = new_slots(slots_for(size));
		if (!i) {
			if (runtime.shm)
				ADD_ONCE(runtime.shm->unkept, 1);
			return NULL;
		}
		links[i] = (struct link){chain ? *chain : 0, key, id};
		if (chain)
			*chain = i;
	}
	return &runtime.shm->slots[i];
}

static void fill(struct shm_slot *slot, enum slot_use use, uint8_t id, const void *data,
		 size_t size)
{
	__atomic_fetch_or(&slot->version, 1, __ATOMIC_ACQ_REL);
	WRITE_ONCE(slot->use, use);
	WRITE_ONCE(slot->id, id);
	WRITE_ONCE(slot->size, size);
	WRITE_ONCE(slot->time, monotonic_ns());
	memcpy((char *)slot + offsetof(struct shm_slot, event), data, size);
	STORE_RELEASE(slot->version, READ_ONCE(slot->version) + 1);
	STORE_RELEASE(runtime.shm->slot_count, slot_count);
}

void kept_put(uint32_t *chain, uint16_t key, enum event_id id, const void *data)
{
	size_t size = event_size(&event_descs[id], data);
	struct shm_slot *slot = slot_for(chain, key, id, size);

	if (slot)
		fill(slot, SLOT_EVENT, id, data, size);
}

struct shm_polls *kept_polls(uint32_t *chain)
{
	struct shm_slot *slot = slot_for(chain, 0, EV_cq_idle, sizeof(struct shm_polls));

	if (!slot)
		return NULL;
	fill(slot, SLOT_POLLS, 0, &(struct shm_polls){}, sizeof(struct shm_polls));
	return &slot->polls;
}

void kept_take_polls(shm_event_fn *fn)
{
	shm_idle_queues(runtime.shm, 0, fn, NULL);
	for (uint32_t i = 1; i < slot_count; i += slots_for(runtime.shm->slots[i].size)) {
		if (runtime.shm->slots[i].use == SLOT_POLLS) {
			WRITE_ONCE(runtime.shm->slots[i].polls.own, 0);
			WRITE_ONCE(runtime.shm->slots[i].polls.others, 0);
		}
	}
}

void kept_retire(uint32_t chain)
{
	uint32_t *oldest = &retired[retired_count % RETIRED_OBJECTS];

	if (!chain || thread.forking)
		return;
	for (uint32_t i = *oldest, next; i; i = next) {
		WRITE_ONCE(runtime.shm->slots[i].use, SLOT_FREE);
		next = links[i].next;
		links[i].next = free_slots;
		free_slots = i;
	}
	*oldest = chain;
	retired_count++;
}
