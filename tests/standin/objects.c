// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Settings, and the one table that gives every object its handle, key or queue number. */
#include <stdio.h>
#include <time.h>

#include "tests/standin/standin.h"

struct slot {
	void *object;
	uint32_t next_free;
	uint8_t kind;
	uint8_t generation;
};

struct settings settings;

/* Slot 0 stays free, so that a zeroed key or QP number names nothing. */
static struct slot slots[MAX_OBJECTS];
static uint32_t first_unused = 1;
static uint32_t first_free;
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static uint64_t setting(const char *name)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void read_settings(void)
{
	settings.delay_ns = setting("STANDIN_DELAY_NS");
	settings.check_keys = setting("STANDIN_CHECK_KEYS");
	settings.serialize = setting("STANDIN_SERIALIZE");
}

static _Noreturn void exhausted(const char *what)
{
	fprintf(stderr, "stand-in device: out of %s\n", what);
	abort();
}

/* Zeroed, and sharing no cache line with anything else. */
void *alloc_lines(size_t size)
{
	size_t rounded = (size + LINE - 1) / LINE * LINE;
	void *memory = aligned_alloc(LINE, rounded);

	if (!memory)
		exhausted("memory");
	return memset(memory, 0, rounded);
}

uint32_t ring_size(uint32_t entries)
{
	uint32_t size = 1;

	while (size < entries)
		size *= 2;
	return size;
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void device_lock(void)
{
	pthread_mutex_lock(&mutex);
}

void device_unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

uint32_t handle_open(enum kind kind, void *object)
{
	uint32_t handle;

	device_lock();
	handle = first_free;
	if (handle)
		first_free = slots[handle].next_free;
	else if (first_unused < MAX_OBJECTS)
		handle = first_unused++;
	else
		exhausted("handles");
	slots[handle].object = object;
	slots[handle].kind = kind;
	device_unlock();
	return handle;
}

void handle_close(uint32_t handle)
{
	device_lock();
	slots[handle].kind = KIND_FREE;
	slots[handle].object = NULL;
	slots[handle].generation++;
	slots[handle].next_free = first_free;
	first_free = handle;
	device_unlock();
}

void *handle_find(enum kind kind, uint32_t handle)
{
	return handle < MAX_OBJECTS && slots[handle].kind == kind ? slots[handle].object : NULL;
}

uint32_t ticket_of(uint32_t handle)
{
	return handle << 8 | slots[handle].generation;
}

void *ticket_find(enum kind kind, uint32_t ticket)
{
	void *object = handle_find(kind, ticket >> 8);

	return object && ticket_of(ticket >> 8) == ticket ? object : NULL;
}
