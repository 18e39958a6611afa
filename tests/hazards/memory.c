// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/hazards/hazards.h"

static struct loop shared;
static pthread_barrier_t barrier;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *write_and_rest(void *unused)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	MUST(pthread_mutex_lock(&turn));
	for (int i = 0; i < 100; i++)
		loop_write(&shared, 1);
	MUST(pthread_mutex_unlock(&turn));
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

/* Pauses with all its threads alive: before each makes a few calls, and after. */
static void quiet_threads(uint64_t count)
{
	pthread_t *threads = MUST_MAKE(calloc(count, sizeof(*threads)));

	shared = loop_open();
	MUST(pthread_barrier_init(&barrier, NULL, count + 1));
	for (uint64_t i = 0; i < count; i++)
		threads[i] = start_thread(write_and_rest, NULL);
	for (int i = 0; i < 2; i++) {
		pthread_barrier_wait(&barrier);
		pause_for_test();
		pthread_barrier_wait(&barrier);
	}
	for (uint64_t i = 0; i < count; i++)
		join_thread(threads[i]);
	free(threads);
}

static void lock_all(uint64_t after_first_call)
{
	if (after_first_call)
		loop_once(1);
	MUST(mlockall(MCL_CURRENT | MCL_FUTURE));
	loop_once(2);
	pause_for_test();
}

/* Half of what ulimit -v allows. */
static void reserve(uint64_t unused)
{
	struct rlimit limit;

	loop_once(1);
	MUST(getrlimit(RLIMIT_AS, &limit));
	rig_map(limit.rlim_cur / 2);
	loop_once(2);
}

static void scribble_on(char *start, size_t size, unsigned int *seed)
{
	/* What is in use lies at the start of each part. */
	for (int hits = 0; hits < 40; hits++) {
		size_t at = rand_r(seed) % ((size_t)64 << rand_r(seed) % 13) % (size - 16);

		for (int i = rand_r(seed) % 16; i >= 0; i--)
			start[at + i] = (char)rand_r(seed);
	}
}

/* A stray pointer into the tracer's shared memory, between spells of traffic. */
static void scribble(uint64_t number)
{
	unsigned int seed = number, parts = 0;
	char line[512], *rest;

	shared = loop_open();
	for (int spell = 0; spell < 20; spell++) {
		FILE *maps = MUST_MAKE(fopen("/proc/self/maps", "r"));

		for (int i = 0; i < 500; i++)
			loop_write(&shared, 1);
		loop_once(2);
		while (fgets(line, sizeof(line), maps)) {
			uintptr_t start = strtoul(line, &rest, 16);

			if (strstr(line, " rw-s ") && strstr(line, "memfd:rdmatrace")) {
				/* The first word holds the recorder's order to go on or to stop. */
				scribble_on((char *)start + 4,
					    strtoul(rest + 1, NULL, 16) - start - 4, &seed);
				parts++;
			}
		}
		fclose(maps);
		usleep(2000);
	}
	CHECK(parts);
}

const struct hazard memory_hazards[] = {
	{"quiet-threads", quiet_threads},
	{"mlockall", lock_all},
	{"reserve", reserve},
	{"scribble", scribble},
	{},
};
