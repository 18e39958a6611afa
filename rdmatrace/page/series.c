// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/page/series.h"

#include <infiniband/verbs.h>

#define FIRST_SHIFT 10

static bool is_level(enum measure measure)
{
	return measure >= SEND_DEPTH;
}

static void widen(struct series *series)
{
	for (int measure = 0; measure < MEASURES; measure++) {
		int64_t *values = series->values[measure];

		for (unsigned int i = 0; i < SERIES_STEPS / 2; i++)
			values[i] = is_level(measure) ? MAX(values[2 * i], values[2 * i + 1])
						      : values[2 * i] + values[2 * i + 1];
		memset(values + SERIES_STEPS / 2, 0, SERIES_STEPS / 2 * sizeof(*values));
	}
	series->shift++;
	series->step /= 2;
}

static void move_on(struct series *series, uint64_t time)
{
	series->start = series->start ?: time;
	while ((time - series->start) >> series->shift > series->step) {
		if (series->step == SERIES_STEPS - 1) {
			widen(series);
			continue;
		}
		series->step++;
		for (int measure = SEND_DEPTH; measure < MEASURES; measure++)
			series->values[measure][series->step] = series->levels[measure];
	}
}

static inline void add(struct series *series, uint64_t time, enum measure measure, int64_t amount)
{
	int64_t *value;

	if (!amount)
		return;
	if (G_UNLIKELY(!series->start || (time - series->start) >> series->shift > series->step))
		move_on(series, time);
	value = &series->values[measure][series->step];
	if (is_level(measure)) {
		series->levels[measure] += amount;
		*value = MAX(*value, series->levels[measure]);
	} else {
		*value += amount;
	}
}

static void on_posted(void *context, const struct request *request)
{
	if (request->queue->is_send) {
		add(context, request->posted, SEND_DEPTH, 1);
		add(context, request->posted, BYTES_SENT, request->bytes);
	} else {
		add(context, request->posted, RECEIVE_DEPTH, 1);
	}
}

static void on_request_ended(void *context, const struct request *request, enum request_end how,
			     uint64_t time, const struct completion *completion)
{
	add(context, time, request->queue->is_send ? SEND_DEPTH : RECEIVE_DEPTH, -1);
	if (how == REQUEST_REFUSED && request->queue->is_send)
		add(context, time, BYTES_SENT, -(int64_t)request->bytes);
}

static void on_completion(void *context, const struct completion *completion)
{
	const struct ev_completion *wc = completion->wc;

	if (wc->status && wc->status != IBV_WC_WR_FLUSH_ERR)
		add(context, completion->time, ERRORS, 1);
	else if (wc->opcode & IBV_WC_RECV && wc->byte_len != EVENT_UNKNOWN)
		add(context, completion->time, BYTES_RECEIVED, wc->byte_len);
}

static void on_event(void *context, const struct event *event, struct proc *proc,
		     struct object *object)
{
	struct series *series = context;
	uint64_t *known;

	if (!proc || event_descs[event->id].fast)
		return;
	if (proc->process->index >= series->pinned->len)
		g_array_set_size(series->pinned, proc->process->index + 1);
	known = &g_array_index(series->pinned, uint64_t, proc->process->index);
	add(series, event->time, PINNED, proc->pinned - *known);
	*known = proc->pinned;
}

struct series *series_new(struct model *model)
{
	static const struct observer observer = {
		.event = on_event,
		.posted = on_posted,
		.request_ended = on_request_ended,
		.completion = on_completion,
	};
	struct series *series = g_new0(struct series, 1);

	series->shift = FIRST_SHIFT;
	series->pinned = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	model_observe(model, &observer, series);
	return series;
}

void series_free(struct series *series)
{
	g_array_unref(series->pinned);
	g_free(series);
}
