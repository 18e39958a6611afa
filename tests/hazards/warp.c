// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A preload that makes CLOCK_MONOTONIC drift against the cycle counter. The warp depends on the true
 * time alone, so all processes agree, and it never runs backwards. WARP chooses it:
 *
 *   smooth   the rate swings between 0.5 and 1.5, every 20 ms
 *   abrupt   the clock crawls at a tenth of the rate, and catches up in one jump every 3 ms
 *   coarse   it ticks every 20 us
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_S 1000000000
#define SWING_NS 10000000
#define JUMP_NS 3000000
#define TICK_NS 20000

static int (*real)(clockid_t clock, struct timespec *now);
static char shape;

static uint64_t warp(uint64_t time)
{
	uint64_t phase = time % (2 * SWING_NS);

	switch (shape) {
	case 's':
		return time - (phase < SWING_NS ? phase : 2 * SWING_NS - phase) / 2;
	case 'a':
		return time - time % JUMP_NS + time % JUMP_NS / 10;
	case 'c':
		return time - time % TICK_NS;
	default:
		return time;
	}
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	const char *name;
	uint64_t time;

	if (!real) {
		name = getenv("WARP");
		shape = name ? *name : 0;
		real = dlsym(RTLD_NEXT, "clock_gettime");
	}
	if (real(clock_id, tp))
		return -1;
	if (clock_id == CLOCK_MONOTONIC) {
		time = warp((uint64_t)tp->tv_sec * NS_PER_S + tp->tv_nsec);
		*tp = (struct timespec){time / NS_PER_S, time % NS_PER_S};
	}
	return 0;
}
