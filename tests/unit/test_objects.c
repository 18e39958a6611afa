// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* runtime/object.c and kept.c, with the rest of the runtime replaced by the least that they need. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/object.h"
#include "runtime/shared.h"

#define WRITERS 2
#define READERS 2
#define STEADY 64
#define CHURNING 3000
#define ROUNDS 20

struct thing {
	struct object object;
	const void *made_for;
};

struct runtime runtime = {.started = true, .run.classes = CLASS_ALL};
__thread struct thread thread;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct object_table table = OBJECT_TABLE(struct thing);
static char steady_keys[STEADY], churning_keys[WRITERS][CHURNING];
static int writers_left = WRITERS, faults;

void runtime_lock(void)
{
	pthread_mutex_lock(&lock);
}

void runtime_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

void runtime_start_slow(void)
{
}

void emit(enum event_id id, const void *data)
{
}

struct call_result call_status(struct call *call, int status)
{
	return (struct call_result){.rc = status};
}

bool shared_use_slots(uint32_t count)
{
	return count <= SHM_SLOTS;
}

static struct thing *make(const void *key, uint32_t dev_id)
{
	struct thing *thing = object_new(&table, key, dev_id);

	thing->made_for = key;
	object_publish(&table, thing, key);
	return thing;
}

/* cmocka's assertions are for the main thread alone. */
static void expect(const void *key, bool present)
{
	const struct thing *thing = object_known(&table, key);

	if (present ? !thing || thing->made_for != key : thing != NULL)
		ADD_ONCE(faults, 1);
}

static void *churn(void *arg)
{
	char *keys = arg;

	for (int round = 1; round <= ROUNDS; round++) {
		int count = CHURNING * round / ROUNDS;

		for (int i = 0; i < count; i++)
			make(keys + i, 0);
		for (int i = 0; i < count; i++) {
			expect(keys + i, true);
			object_release(&table, object_find(&table, keys + i));
			expect(keys + i, false);
		}
	}
	ADD_ONCE(writers_left, -1);
	return NULL;
}

static void *look_up(void *unused)
{
	do {
		for (int i = 0; i < STEADY; i++)
			expect(steady_keys + i, true);
	} while (READ_ONCE(writers_left));
	return NULL;
}

static void lookups_are_right_while_the_table_grows_and_shrinks(void **state)
{
	pthread_t threads[READERS + WRITERS];

	for (int i = 0; i < STEADY; i++)
		make(steady_keys + i, 1);
	for (int i = 0; i < READERS + WRITERS; i++)
		assert_false(pthread_create(&threads[i], NULL, i < READERS ? look_up : churn,
					    churning_keys[i % WRITERS]));
	for (int i = 0; i < READERS + WRITERS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(faults, 0);
	assert_int_equal(table.count, STEADY);
	object_release_device(1);
	assert_int_equal(table.count, 0);
	assert_null(object_find(&table, steady_keys));
}

static void a_late_release_spares_the_next_owner_of_the_address(void **state)
{
	struct thing *old = make(steady_keys, 0), *new = make(steady_keys, 0);

	object_release(&table, old);
	assert_ptr_equal(object_find(&table, steady_keys), new);
	object_release(&table, new);
	object_release(&table, new);
	assert_int_equal(table.count, 0);
}

static void count_allocations(void *count, uint64_t time, enum event_id id, const void *data)
{
	*(int *)count += id == EV_pd_alloc;
}

static void the_living_are_kept_and_the_dead_only_for_a_while(void **state)
{
	struct ev_pd_alloc event = {};
	int kept = 0;

	for (int i = 0; i < 20000; i++) {
		const void *key = i < STEADY ? steady_keys + i : churning_keys[0];
		struct thing *thing = object_new(&table, key, 0);

		object_created(&table, thing, key, EV_pd_alloc, &event);
		if (i >= STEADY)
			object_destroyed(&table, thing, EV_pd_dealloc, &(ev_object_call){});
	}
	shm_replay(runtime.shm, UINT64_MAX, count_allocations, &kept);
	assert_int_equal(kept, STEADY + 4096);
	assert_in_range(runtime.shm->slot_count, kept, 2 * kept + 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lookups_are_right_while_the_table_grows_and_shrinks),
		cmocka_unit_test(a_late_release_spares_the_next_owner_of_the_address),
		cmocka_unit_test(the_living_are_kept_and_the_dead_only_for_a_while),
	};

	runtime.shm = mmap(NULL, sizeof(struct shm), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
