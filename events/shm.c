// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "events/shm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FEW_SLOTS 8192
#define RUN_FORMAT "%" PRIx64 ":%" PRIx64 ":%x:%x:%x:%x:%x"

void run_format(const struct run *run, char *text, size_t size)
{
	snprintf(text, size, RUN_FORMAT, run->token, run->secret, run->uid, run->options,
		 run->classes, run->segments, run->counter);
}

bool run_parse(struct run *run, const char *text)
{
	/* NOLINTNEXTLINE(cert-err34-c): the one value that can do harm is checked. */
	return sscanf(text, RUN_FORMAT, &run->token, &run->secret, &run->uid, &run->options,
		      &run->classes, &run->segments, &run->counter) == 7 &&
	       run->segments && run->segments <= SHM_MAX_SEGMENTS;
}

socklen_t run_address(uint64_t token, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			"rdmatrace-%016" PRIx64, token);
}

uint32_t shm_layout(void)
{
	uint32_t hash = sizeof(struct shm) + offsetof(struct shm, padding);

	for (int id = 0; id < EVENT_COUNT; id++)
		hash = hash * 31 + event_descs[id].size;
	return hash;
}

struct kept {
	uint64_t time;
	uint32_t slot;
};

static int by_time(const void *a, const void *b)
{
	const struct kept *x = a, *y = b;

	if (x->time != y->time)
		return x->time < y->time ? -1 : 1;
	return x->slot < y->slot ? -1 : 1;
}

static bool an_event_ends_near(const struct shm *shm, uint32_t end)
{
	for (uint32_t i = end - slots_for(EVENT_MAX_SIZE); i < end; i++)
		if (READ_ONCE(shm->slots[i].time))
			return true;
	return false;
}

/* Reading a slot allocates it, so a large count that is a scribble would cost 256 MiB. */
static uint32_t slots_in_use(const struct shm *shm)
{
	uint32_t count = LOAD_ACQUIRE(shm->slot_count);

	count = count < SHM_SLOTS ? count : SHM_SLOTS;
	while (count > FEW_SLOTS && !an_event_ends_near(shm, count))
		count /= 2;
	return count;
}

static uint32_t next_slot(const struct shm *shm, uint32_t i)
{
	return i + slots_for(READ_ONCE(shm->slots[i].size));
}

/* Returns the event's id, or -1 if the slot has changed since it was listed or holds no event. */
static int copy_kept(const struct shm *shm, const struct kept *kept, char *data)
{
	const struct shm_slot *slot = &shm->slots[kept->slot];
	uint32_t version = LOAD_ACQUIRE(slot->version);
	uint16_t size = READ_ONCE(slot->size);
	uint8_t id = READ_ONCE(slot->id);

	if (version % 2 || READ_ONCE(slot->time) != kept->time || id >= EVENT_COUNT ||
	    size > EVENT_MAX_SIZE || size < event_descs[id].size)
		return -1;
	memcpy(data, (const char *)slot + offsetof(struct shm_slot, event), size);
#ifndef __SANITIZE_THREAD__
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
	if (READ_ONCE(slot->version) != version || event_size(&event_descs[id], data) != size)
		return -1;
	return id;
}

void shm_replay(const struct shm *shm, uint64_t until, shm_event_fn *fn, void *arg)
{
	struct ev_state_end end = {.missing = READ_ONCE(shm->unkept)};
	uint32_t slots = slots_in_use(shm), count = 0;
	struct kept *kept = calloc(slots + 1, sizeof(*kept));
	char data[EVENT_MAX_SIZE];

	for (uint32_t i = 1; kept && i < slots; i = next_slot(shm, i)) {
		kept[count] = (struct kept){READ_ONCE(shm->slots[i].time), i};
		if (READ_ONCE(shm->slots[i].use) == SLOT_EVENT && kept[count].time < until)
			count++;
	}
	if (count) {
		qsort(kept, count, sizeof(*kept), by_time);
		fn(arg, kept[0].time, EV_state_begin, &(struct ev_state_begin){.events = count});
		for (uint32_t i = 0; i < count; i++) {
			int id = copy_kept(shm, &kept[i], data);

			if (id < 0)
				end.missing++;
			else
				fn(arg, kept[i].time, id, data);
		}
		fn(arg, kept[count - 1].time, EV_state_end, &end);
	}
	free(kept);
}

void shm_visit(const struct shm *shm, bool (*wanted)(enum event_id id), shm_event_fn *fn, void *arg)
{
	char data[EVENT_MAX_SIZE];

	for (uint32_t i = 1, slots = slots_in_use(shm); i < slots; i = next_slot(shm, i)) {
		struct kept kept = {READ_ONCE(shm->slots[i].time), i};
		int id;

		if (READ_ONCE(shm->slots[i].use) != SLOT_EVENT ||
		    !wanted(READ_ONCE(shm->slots[i].id)))
			continue;
		id = copy_kept(shm, &kept, data);
		if (id >= 0 && wanted(id))
			fn(arg, kept.time, id, data);
	}
}

void shm_idle_queues(const struct shm *shm, uint64_t time, shm_event_fn *fn, void *arg)
{
	for (uint32_t i = 1, slots = slots_in_use(shm); i < slots; i = next_slot(shm, i)) {
		const struct shm_polls *polls = &shm->slots[i].polls;
		struct ev_cq_idle idle;

		if (READ_ONCE(shm->slots[i].use) != SLOT_POLLS)
			continue;
		idle.cq_id = READ_ONCE(polls->cq_id);
		idle.empty_polls = READ_ONCE(polls->own) + READ_ONCE(polls->others);
		if (idle.empty_polls)
			fn(arg, time, EV_cq_idle, &idle);
	}
}

int launcher_rank(void)
{
	/* The innermost launcher first: mpirun and torchrun inherit Slurm's variables. */
	static const char *const variables[] = {
		"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID",
	};

	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		const char *text = getenv(variables[i]);
		char *end;
		long rank;

		if (!text)
			continue;
		rank = strtol(text, &end, 10);
		if (end != text && !*end && rank >= 0 && rank <= INT32_MAX)
			return (int)rank;
	}
	return -1;
}
