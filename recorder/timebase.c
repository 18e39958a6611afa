// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/timebase.h"

#include <glib.h>

/* Between readings closer than this, their jitter would outweigh any change of rate. */
#define MIN_SPAN_NS 200000

bool counter_is_usable(void)
{
	g_autofree char *name = NULL;

	return g_file_get_contents(CLOCKSOURCES "/current_clocksource", &name, NULL, NULL) &&
	       g_str_equal(g_strchomp(name), COUNTER_CLOCKSOURCE);
}

void timebase_advance(struct timebase *base)
{
	uint64_t last_time = base->time, last_stamp = base->stamp, best = UINT64_MAX;

	if (!base->counter) {
		base->time = base->stamp = monotonic_ns();
		return;
	}
	/* The tightest of a few, as an interrupt may come between the two. */
	for (int i = 0; i < 4; i++) {
		uint64_t before = read_counter(), time = monotonic_ns(), after = read_counter();

		if (after - before < best) {
			best = after - before;
			base->time = time;
			base->stamp = after;
		}
	}
	if (base->stamp > last_stamp && base->time - last_time > MIN_SPAN_NS)
		base->ns_per_tick =
			(double)(base->time - last_time) / (double)(base->stamp - last_stamp);
}

void timebase_init(struct timebase *base, bool counter)
{
	*base = (struct timebase){.counter = counter, .ns_per_tick = 1};
	timebase_advance(base);
}
