// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "events/clock.h"
#include "rdmatrace/top.h"
#include "recorder/live_client.h"

#define NOT_APPLICABLE (-1)

static unsigned int hash_row(const void *key)
{
	const struct live_row *row = key;

	return row->proc + row->id;
}

static gboolean same_row(const void *left, const void *right)
{
	const struct live_row *a = left, *b = right;

	return a->kind == b->kind && a->pid == b->pid && a->proc == b->proc && a->id == b->id;
}

/* A refused post takes its count back. */
static double gain(uint64_t before, uint64_t now)
{
	return now > before ? (double)(now - before) : 0;
}

static void fill_values(double *values, const struct live_row *row, const struct live_counts *from,
			double seconds)
{
	const struct live_counts *to = &row->counts;
	double timed = gain(from->latency_count, to->latency_count);

	values[TOP_SEND] = gain(from->sends, to->sends) / seconds;
	values[TOP_RECV] = gain(from->receives, to->receives) / seconds;
	values[TOP_BYTES] = gain(from->bytes_sent, to->bytes_sent) / seconds;
	values[TOP_COMP] = gain(from->completions, to->completions) / seconds;
	values[TOP_EMPTY] = gain(from->empty_polls, to->empty_polls) / seconds;
	values[TOP_LAT] = timed ? gain(from->latency_sum, to->latency_sum) / timed : NOT_APPLICABLE;
	values[TOP_MAX] = to->latency_count ? (double)to->latency_max : NOT_APPLICABLE;
	values[TOP_DEPTH] = (double)to->depth;
	values[TOP_ERR] = (double)to->errors;
	if (row->kind == LIVE_QP)
		values[TOP_EMPTY] = NOT_APPLICABLE;
	if (row->kind == LIVE_CQ)
		values[TOP_SEND] = values[TOP_RECV] = values[TOP_BYTES] = values[TOP_DEPTH] =
			NOT_APPLICABLE;
}

static const struct live_answer *earlier_answer(const struct top_sample *before,
						const struct live_answer *answer)
{
	for (unsigned int i = 0; before && i < before->answers->len; i++) {
		const struct live_answer *old = before->answers->pdata[i];

		if (old->pid == answer->pid && old->started == answer->started)
			return old;
	}
	return NULL;
}

static void add_rows(struct top_sample *sample, const struct live_answer *answer,
		     const struct live_answer *old)
{
	static const struct live_counts nothing;
	g_autoptr(GHashTable) old_rows = g_hash_table_new(hash_row, same_row);
	double span = MAX(gain(old ? old->time : answer->started, answer->time), 1);
	const struct top_row *process = NULL;

	sample->span = MAX(sample->span, (uint64_t)span);
	for (uint32_t i = 0; old && i < old->row_count; i++)
		g_hash_table_add(old_rows, (void *)&old->rows[i]);
	for (uint32_t i = 0; i < answer->row_count; i++) {
		const struct live_row *now = &answer->rows[i];
		const struct live_row *then = g_hash_table_lookup(old_rows, now);
		struct top_row *row = g_new(struct top_row, 1);

		if (now->kind == LIVE_PROCESS || !process) {
			process = row;
			sample->processes++;
			sample->lost += now->counts.lost;
		}
		*row = (struct top_row){now, process};
		fill_values(row->values[false], now, then ? &then->counts : &nothing,
			    span / NS_PER_S);
		fill_values(row->values[true], now, &nothing, 1);
		g_ptr_array_add(sample->rows, row);
	}
}

struct top_sample *top_sample_take(const char *dir, const struct top_sample *before, GError **error)
{
	g_autoptr(GArray) tokens = live_find_under(dir, error);
	g_autoptr(GError) failure = NULL;
	struct top_sample *sample;

	if (!tokens)
		return NULL;
	sample = g_new(struct top_sample, 1);
	*sample = (struct top_sample){g_ptr_array_new_with_free_func(g_free),
				      g_ptr_array_new_with_free_func(g_free)};
	for (unsigned int i = 0; i < tokens->len; i++) {
		struct live_answer *answer = live_ask(g_array_index(tokens, uint64_t, i),
						      LIVE_COUNTERS, failure ? NULL : &failure);

		if (!answer)
			continue;
		g_ptr_array_add(sample->answers, answer);
		if (answer->options & OPTION_LTTNG_ONLY)
			sample->without_counters++;
		else
			add_rows(sample, answer, earlier_answer(before, answer));
	}
	if (sample->answers->len)
		return sample;
	g_propagate_error(error, g_steal_pointer(&failure));
	top_sample_free(sample);
	return NULL;
}

void top_sample_free(struct top_sample *sample)
{
	if (!sample)
		return;
	g_ptr_array_unref(sample->rows);
	g_ptr_array_unref(sample->answers);
	g_free(sample);
}
