/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* LTTng's clock, and the cycle counter that the fast lane reads in its place. */
#ifndef EVENTS_CLOCK_H
#define EVENTS_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* The counter agrees across CPUs only where the kernel uses it too, under this name. */
#if defined(__x86_64__)
#define COUNTER_CLOCKSOURCE "tsc"

static inline uint64_t read_counter(void)
{
	return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
#define COUNTER_CLOCKSOURCE "arch_sys_counter"

static inline uint64_t read_counter(void)
{
	uint64_t count;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
	return count;
}
#else
#error "rdmatrace runs on x86-64 and arm64"
#endif

#endif
