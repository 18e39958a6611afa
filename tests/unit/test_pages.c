// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which pages of a process's shared memory the recorder causes to be allocated. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "recorder/courtesy.h"

#define SEGMENTS 20
#define CHUNKS (SEGMENTS * SHM_SEGMENT_CHUNKS)

static bool is_allocated(void *page)
{
	unsigned char resident;

	assert_int_equal(mincore(page, 1, &resident), 0);
	return resident & 1;
}

static struct shm *new_memory(void)
{
	struct shm *shm = mmap(NULL, shm_size(SEGMENTS), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	assert_ptr_not_equal(shm, MAP_FAILED);
	madvise(shm, shm_size(SEGMENTS), MADV_NOHUGEPAGE);
	return shm;
}

/* However often it is asked, the chunks from `touched` up to `end` are allocated, and no others. */
static void assert_prepares(uint32_t touched, uint32_t end)
{
	struct drain drain = {new_memory(), CHUNKS};
	uint32_t prepared = 0;

	drain.shm->chunks_touched = touched;
	for (int i = 0; i < 2 * SEGMENTS; i++) {
		uint32_t before = MAX(prepared, touched);

		prepare_pool(&drain, &prepared);
		assert_true(prepared <= (uint64_t)before + SHM_SEGMENT_CHUNKS);
	}
	for (uint32_t i = 0; i <= CHUNKS; i++)
		assert_int_equal(is_allocated(&drain.shm->chunks[i]), i >= touched && i < end);
	munmap(drain.shm, shm_size(SEGMENTS));
}

static void small_pool_is_left_alone(void **state)
{
	assert_prepares(0, 0);
	assert_prepares(15, 0);
}

static void grown_pool_gets_as_much_again_up_to_32_mib(void **state)
{
	assert_prepares(16, 32);
	assert_prepares(100, 200);
	assert_prepares(600, 600 + 512);
}

static void nothing_is_allocated_past_the_pool(void **state)
{
	assert_prepares(CHUNKS - 10, CHUNKS);
	assert_prepares(CHUNKS, 0);
	assert_prepares(CHUNKS + 1, 0);
	assert_prepares(UINT32_MAX, 0);
}

static bool any_event(enum event_id id)
{
	return true;
}

static void count_event(void *count, uint64_t time, enum event_id id, const void *data)
{
	++*(uint32_t *)count;
}

static void scribbled_count_of_slots_is_not_followed(void **state)
{
	const uint32_t events = 20000, counts[] = {events + 1, UINT32_MAX};
	struct shm *shm = new_memory();
	uint32_t seen[2] = {}, pages = 0;

	for (uint32_t i = 1; i <= events; i++)
		shm->slots[i] = (struct shm_slot){2, SLOT_EVENT, EV_pd_alloc,
						  sizeof(struct ev_pd_alloc), i};
	for (int i = 0; i < 2; i++) {
		shm->slot_count = counts[i];
		shm_visit(shm, any_event, count_event, &seen[i]);
	}
	assert_int_equal(seen[0], events);
	assert_in_range(seen[1], events / 2, events);
	for (size_t at = 0; at < sizeof(shm->slots); at += getpagesize())
		pages += is_allocated((char *)shm->slots + at);
	assert_true((size_t)pages * getpagesize() < sizeof(shm->slots[0]) * 2 * events);
	munmap(shm, shm_size(SEGMENTS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_pool_is_left_alone),
		cmocka_unit_test(grown_pool_gets_as_much_again_up_to_32_mib),
		cmocka_unit_test(nothing_is_allocated_past_the_pool),
		cmocka_unit_test(scribbled_count_of_slots_is_not_followed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
