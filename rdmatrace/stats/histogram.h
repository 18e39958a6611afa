/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A distribution in bounded memory: exact below 128, and within 0.8% above. Zeroed, it is empty. */
#ifndef RDMATRACE_STATS_HISTOGRAM_H
#define RDMATRACE_STATS_HISTOGRAM_H

#include <glib.h>
#include <json-c/json.h>
#include <stdint.h>

/* Each doubling of the value has 2^this bins. */
#define HISTOGRAM_BITS 6

struct histogram {
	uint64_t count, sum, min, max;
	/* Only the bins from `first` on that have been needed. */
	unsigned int first, length;
	uint64_t *bins;
};

static inline unsigned int histogram_bin(uint64_t value)
{
	int shift = 63 - HISTOGRAM_BITS - __builtin_clzll(value | 1 << HISTOGRAM_BITS);

	return (shift << HISTOGRAM_BITS) + (value >> shift);
}

/* Which bucket of the JSON a value is in. 0 has one to itself. */
static inline int histogram_doubling(uint64_t value)
{
	return value ? (int)g_bit_storage(value) : 0;
}

void histogram_widen(struct histogram *histogram, unsigned int bin);

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned int bin = histogram_bin(value);

	if (bin - histogram->first >= histogram->length)
		histogram_widen(histogram, bin);
	histogram->bins[bin - histogram->first]++;
	histogram->min = histogram->count++ ? MIN(histogram->min, value) : value;
	histogram->max = MAX(histogram->max, value);
	histogram->sum += value;
}

/* Takes back a value that was added. The least and the greatest are then as exact as a bin. */
void histogram_remove(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *into, const struct histogram *from);
void histogram_clear(struct histogram *histogram);
/* The least value that `percent` of them do not exceed. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent);

/* count, min, mean, p50, p99, max, and a bucket for each doubling that is used; NULL if empty. */
json_object *histogram_to_json(const struct histogram *histogram);

#endif
