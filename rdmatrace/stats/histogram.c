// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/stats/histogram.h"

#include <string.h>

#include "rdmatrace/json.h"

/* Bins are added this many at a time. */
#define GROWTH 16
#define FIRST_INEXACT (2 << HISTOGRAM_BITS)

static unsigned int bin_shift(unsigned int bin)
{
	return bin < FIRST_INEXACT ? 0 : (bin >> HISTOGRAM_BITS) - 1;
}

static uint64_t bin_low(unsigned int bin)
{
	return (uint64_t)(bin - (bin_shift(bin) << HISTOGRAM_BITS)) << bin_shift(bin);
}

static uint64_t bin_high(unsigned int bin)
{
	return bin_low(bin) + ((UINT64_C(1) << bin_shift(bin)) - 1);
}

void histogram_widen(struct histogram *histogram, unsigned int bin)
{
	unsigned int first = bin / GROWTH * GROWTH, end = first + GROWTH;
	uint64_t *bins;

	if (histogram->length) {
		first = MIN(first, histogram->first);
		end = MAX(end, histogram->first + histogram->length);
	}
	bins = g_new0(uint64_t, end - first);
	if (histogram->length)
		memcpy(bins + histogram->first - first, histogram->bins,
		       histogram->length * sizeof(*bins));
	g_free(histogram->bins);
	histogram->bins = bins;
	histogram->first = first;
	histogram->length = end - first;
}

void histogram_remove(struct histogram *histogram, uint64_t value)
{
	unsigned int at = histogram_bin(value) - histogram->first, low = 0;
	unsigned int high = histogram->length - 1;

	if (at >= histogram->length || !histogram->bins[at])
		return;
	histogram->sum -= value;
	if (!--histogram->count) {
		histogram_clear(histogram);
		return;
	}
	if (--histogram->bins[at])
		return;
	while (!histogram->bins[low])
		low++;
	while (!histogram->bins[high])
		high--;
	if (at < low)
		histogram->min = bin_low(histogram->first + low);
	if (at > high)
		histogram->max = MAX(bin_low(histogram->first + high), histogram->min);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->count)
		return;
	histogram_widen(into, from->first);
	histogram_widen(into, from->first + from->length - 1);
	for (unsigned int i = 0; i < from->length; i++)
		into->bins[from->first - into->first + i] += from->bins[i];
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->count += from->count;
	into->sum += from->sum;
}

void histogram_clear(struct histogram *histogram)
{
	g_free(histogram->bins);
	*histogram = (struct histogram){};
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent)
{
	uint64_t wanted = (histogram->count * percent + 99) / 100, seen = 0;

	for (unsigned int i = 0; wanted < histogram->count && i < histogram->length; i++) {
		unsigned int bin = histogram->first + i;
		uint64_t middle = bin_low(bin) + (bin_high(bin) - bin_low(bin)) / 2;

		seen += histogram->bins[i];
		if (seen && seen >= wanted)
			return CLAMP(middle, histogram->min, histogram->max);
	}
	return histogram->max;
}

/* Each bucket's bounds are drawn in to the bins that are used. */
static json_object *buckets_to_json(const struct histogram *histogram)
{
	json_object *buckets = json_object_new_array();

	for (unsigned int i = 0; i < histogram->length;) {
		uint64_t low = bin_low(histogram->first + i), high = 0, count = 0;
		json_object *bucket;

		if (!histogram->bins[i]) {
			i++;
			continue;
		}
		for (; i < histogram->length &&
		       histogram_doubling(bin_low(histogram->first + i)) == histogram_doubling(low);
		     i++) {
			count += histogram->bins[i];
			high = histogram->bins[i] ? bin_high(histogram->first + i) : high;
		}
		bucket = json_append_object(buckets);
		json_put_count(bucket, "min", MAX(low, histogram->min));
		json_put_count(bucket, "max", MIN(high, histogram->max));
		json_put_count(bucket, "count", count);
	}
	return buckets;
}

json_object *histogram_to_json(const struct histogram *histogram)
{
	json_object *json;

	if (!histogram->count)
		return NULL;
	json = json_object_new_object();
	json_put_count(json, "count", histogram->count);
	json_put_count(json, "min", histogram->min);
	json_put_ratio(json, "mean", histogram->sum, histogram->count);
	json_put_count(json, "p50", histogram_percentile(histogram, 50));
	json_put_count(json, "p99", histogram_percentile(histogram, 99));
	json_put_count(json, "max", histogram->max);
	json_put(json, "buckets", buckets_to_json(histogram));
	return json;
}
