/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What is known of the hosts' clocks. An effect cannot precede its cause, so each pair of them on
 * two hosts bounds the difference of those clocks from one side, and bounds add up along a chain
 * of hosts. Hosts that bound each other from both sides form a group.
 */
#ifndef READER_CLOCKS_H
#define READER_CLOCKS_H

#include "reader/gaps.h"
#include "reader/trace.h"

/* How fast two clocks are taken to drift apart, at most: two free-running 50 ppm crystals. */
#define CLOCK_DRIFT_PPM 100
#define CLOCK_UNBOUNDED INT64_MAX

struct clocks *clocks_new(const GPtrArray *hosts);
void clocks_free(struct clocks *clocks);

/* Times are uncorrected. */
void clocks_add(struct clocks *clocks, const struct host *cause, uint64_t cause_time,
		const struct host *effect, uint64_t effect_time);
/* Sets each host's reference, correction and uncertainty. */
void clocks_solve(struct clocks *clocks);

/*
 * By host index, how much later than `time` an event on that host must be shown to be certainly
 * later than one at `time` on `host`; or CLOCK_UNBOUNDED. Free it with g_free().
 */
int64_t *clocks_margins(const struct clocks *clocks, const struct host *host, uint64_t time);
/* How far off the time between events on two aligned hosts may be; else 0. */
uint64_t clocks_doubt(const struct host *one, const struct host *other);
/* The trace's last event was at `end`: sets each host's final uncertainty, and tells of it all. */
void clocks_finish(struct clocks *clocks, uint64_t end, struct gaps *gaps);

#endif
