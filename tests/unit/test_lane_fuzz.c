// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/fuzz_lane.h"
#include "tests/unit/written.h"

#define EVENTS 400
#define PER_PACKET 10
#define ROUNDS 10000

static struct written *sound_stream(GRand *random, size_t *ends)
{
	struct written *stream = written_new(0, 0);

	for (int i = 0; i < EVENTS; i++) {
		written_add_random(stream, 1000 * (i + 1), i % EVENT_COUNT, random);
		ends[i] = stream->bytes->len;
		if ((i + 1) % PER_PACKET == 0)
			written_end_packet(stream);
	}
	return stream;
}

static void any_cut_gives_the_events_before_it(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t ends[EVENTS], whole = 0;
	struct written *stream = sound_stream(random, ends);

	for (size_t size = 0; size <= stream->bytes->len; size += size < 6000 ? 1 : 37) {
		while (whole < EVENTS && ends[whole] <= size)
			whole++;
		assert_int_equal(fuzz_lane(stream->bytes->data, size), whole);
	}
	written_free(stream);
}

static void random_damage_breaks_no_promise(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	size_t ends[EVENTS], kept = 0;
	struct written *stream = sound_stream(random, ends);
	size_t size = stream->bytes->len;

	for (int round = 0; round < ROUNDS; round++) {
		g_autofree uint8_t *bytes = g_memdup2(stream->bytes->data, size);

		for (int hits = g_rand_int_range(random, 1, 9); hits; hits--) {
			size_t at = g_rand_int_range(random, 0, size - 64);
			size_t length = g_rand_int_range(random, 1, 64);

			if (round % 3 == 0)
				bytes[at] ^= 1 << length % 8;
			else if (round % 3 == 1)
				memset(bytes + at, g_rand_boolean(random) ? 0xff : 0, length);
			else
				memmove(bytes + at, bytes + g_rand_int_range(random, 0, size - 64),
					length);
		}
		kept += fuzz_lane(bytes, size);
	}
	/* A hit costs about a packet at most, not the rest of the stream. */
	assert_in_range(kept / ROUNDS, EVENTS - 8 * PER_PACKET, EVENTS - 1);
	written_free(stream);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_cut_gives_the_events_before_it),
		cmocka_unit_test(random_damage_breaks_no_promise),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
