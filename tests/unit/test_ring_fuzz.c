// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>

#include "events/shm.h"
#include "tests/unit/fuzz_rings.h"

#define ROUNDS 5000
#define MAX_SCRIBBLES 8
#define RING_TABLE 1
#define FIRST_CHUNK 3
/* The rings', the table's between a state_begin and a state_end, and a cq_idle. */
#define ALL_EVENTS (FUZZ_RINGS * FUZZ_EVENTS_PER_RING + FUZZ_KEPT_EVENTS + 3)

static struct ring_findings after(struct scribble scribble)
{
	return fuzz_rings((const uint8_t *)&scribble, sizeof(scribble));
}

static void sound_memory_gives_every_event(void **state)
{
	struct ring_findings findings = fuzz_rings(NULL, 0);

	assert_int_equal(findings.events, ALL_EVENTS);
	assert_int_equal(findings.lost, 0);
	assert_false(findings.damaged);
}

static void drops_are_counted_unless_beyond_belief(void **state)
{
	struct scribble drops = {RING_TABLE, offsetof(struct shm_ring, dropped), 7, 1234};

	assert_int_equal(after(drops).lost, 1234);
	assert_false(after(drops).damaged);
	drops.value = UINT64_MAX;
	assert_int_equal(after(drops).lost, 1);
	assert_true(after(drops).damaged);
}

static void a_chain_that_loops_gives_no_event_twice(void **state)
{
	struct scribble loop = {FIRST_CHUNK + 1, offsetof(struct shm_chunk, next), 3, 1};

	assert_int_equal(after(loop).events, ALL_EVENTS);
}

static void any_damage_leaves_a_readable_trace(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t kept = 0, noticed = 0;

	for (int round = 0; round < ROUNDS; round++) {
		struct scribble scribbles[MAX_SCRIBBLES];
		int count = g_rand_int_range(random, 1, MAX_SCRIBBLES + 1);
		struct ring_findings findings;

		for (int i = 0; i < count; i++) {
			uint64_t value = (uint64_t)g_rand_int(random) << 32;

			value |= g_rand_int(random);
			scribbles[i].part = g_rand_int(random);
			scribbles[i].offset = g_rand_int(random) % (round % 2 ? 32 : 4096);
			scribbles[i].how = g_rand_int(random);
			scribbles[i].value = value >> g_rand_int_range(random, 0, 64);
		}
		findings = fuzz_rings((const uint8_t *)scribbles, count * sizeof(*scribbles));
		kept += findings.events;
		noticed += findings.damaged;
	}
	assert_in_range(kept / ROUNDS, ALL_EVENTS / 2, ALL_EVENTS - 1);
	assert_in_range(noticed, ROUNDS / 10, ROUNDS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_memory_gives_every_event),
		cmocka_unit_test(drops_are_counted_unless_beyond_belief),
		cmocka_unit_test(a_chain_that_loops_gives_no_event_twice),
		cmocka_unit_test(any_damage_leaves_a_readable_trace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
