/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Turning stamps into LTTng's clock. The two are read together before each pass over the rings, and
 * a stamp is placed on the line between the last two readings, so drift cannot build up.
 */
#ifndef RECORDER_TIMEBASE_H
#define RECORDER_TIMEBASE_H

#include <stdbool.h>

#include "events/clock.h"

#define CLOCKSOURCES "/sys/devices/system/clocksource/clocksource0"

struct timebase {
	/* Stamps are from read_counter(); otherwise they are the clock itself. */
	bool counter;
	/* The latest reading. The clock was read first. */
	uint64_t time;
	uint64_t stamp;
	double ns_per_tick;
};

/* True where the kernel trusts the counter as its own clock source. */
bool counter_is_usable(void);
void timebase_init(struct timebase *base, bool counter);
void timebase_advance(struct timebase *base);

/* The same line, with its reading moved back to `time`. */
static inline struct timebase timebase_at(const struct timebase *base, uint64_t time)
{
	struct timebase earlier = *base;

	earlier.time = time;
	if (time != base->time)
		earlier.stamp -= (uint64_t)((double)(base->time - time) / base->ns_per_tick);
	return earlier;
}

static inline uint64_t timebase_stamp_now(const struct timebase *base)
{
	return base->counter ? read_counter() : monotonic_ns();
}

/* How far a record's header is ahead of `stamp`. The header holds only a stamp's low 56 bits. */
static inline int64_t ticks_after(uint64_t header, uint64_t stamp)
{
	return (int64_t)(header - (stamp << 8)) >> 8;
}

#endif
