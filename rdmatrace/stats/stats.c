// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/stats/rows.h"

static const size_t row_sizes[ROW_KINDS] = {
	[ROW_QP] = sizeof(struct queue_row),
	[ROW_SRQ] = sizeof(struct queue_row),
	[ROW_CQ] = sizeof(struct cq_row),
	[ROW_SITE] = sizeof(struct site_row),
	[ROW_CONNECTION] = sizeof(struct connection_row),
	[ROW_MAD] = sizeof(struct mad_row),
};

struct proc_stats *proc_stats_new(struct stats *stats, struct proc *proc)
{
	struct proc_stats *own = g_new0(struct proc_stats, 1);

	own->proc = proc;
	for (int kind = 0; kind < ROW_KINDS; kind++)
		own->rows[kind] = g_ptr_array_new_with_free_func(g_free);
	own->by_key[ROW_SITE] = g_hash_table_new(g_int64_hash, g_int64_equal);
	own->by_key[ROW_MAD] = g_hash_table_new(g_int64_hash, g_int64_equal);
	own->fetched = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	proc->data[stats->slot] = own;
	g_ptr_array_add(stats->procs, own);
	return own;
}

void row_clear(void *row, enum row_kind kind)
{
	if (kind == ROW_QP || kind == ROW_SRQ) {
		histogram_clear(&((struct queue_row *)row)->sizes);
		histogram_clear(&((struct queue_row *)row)->latency);
	} else if (kind == ROW_CQ) {
		histogram_clear(&((struct cq_row *)row)->batches);
		histogram_clear(&((struct cq_row *)row)->wakeup);
		histogram_clear(&((struct cq_row *)row)->handling);
		histogram_clear(&((struct cq_row *)row)->interrupt);
	} else if (kind == ROW_MAD) {
		histogram_clear(&((struct mad_row *)row)->round_trips);
	}
}

static void proc_stats_free(void *data)
{
	struct proc_stats *own = data;

	for (int kind = 0; kind < ROW_KINDS; kind++) {
		for (unsigned int i = 0; i < own->rows[kind]->len; i++)
			row_clear(own->rows[kind]->pdata[i], kind);
		g_clear_pointer(&own->by_key[kind], g_hash_table_unref);
		g_ptr_array_unref(own->rows[kind]);
	}
	g_hash_table_unref(own->fetched);
	g_free(own);
}

void *row_new(struct stats *stats, struct proc *proc, enum row_kind kind, uint64_t key)
{
	struct proc_stats *own = proc_stats(stats, proc);
	struct row *row = own->shared[kind];

	if (!row) {
		row = g_malloc0(row_sizes[kind]);
		g_ptr_array_add(own->rows[kind], row);
	}
	if (stats->row_count[kind] < MAX_ROWS) {
		stats->row_count[kind]++;
		row->key = key;
	} else {
		own->shared[kind] = row;
		row->shared_by++;
	}
	return row;
}

void *row_by_key(struct stats *stats, struct proc *proc, enum row_kind kind, uint64_t key)
{
	GHashTable *rows = proc_stats(stats, proc)->by_key[kind];
	struct row *row = g_hash_table_lookup(rows, &key);

	if (row)
		return row;
	row = row_new(stats, proc, kind, key);
	if (!row->shared_by)
		g_hash_table_insert(rows, &row->key, row);
	return row;
}

static void on_event(void *context, const struct event *event, struct proc *proc,
		     struct object *object)
{
	struct stats *stats = context;

	if (!proc || event->id == EV_lost)
		return;
	if (stats->chosen)
		stats_mark_time(stats, event->time);
	if (!event_descs[event->id].fast)
		control_event(stats, event, proc, object);
	else if (object)
		traffic_event(stats, event, object);
}

static void on_ended(void *context, struct object *object)
{
	traffic_describe(context, object);
	control_ended(context, object);
}

static void on_resetting(void *context, struct qp *qp)
{
	traffic_describe(context, &qp->object);
}

struct stats *stats_new(struct model *model)
{
	static const struct observer observer = {
		.event = on_event,
		.ended = on_ended,
		.resetting = on_resetting,
		.posted = traffic_posted,
		.request_ended = traffic_request_ended,
		.completion = traffic_completion,
		.mad = control_mad,
		.kernel = kernel_counted,
		.interrupt_polled = kernel_interrupt_polled,
		.cm_waited = kernel_cm_waited,
	};
	struct stats *stats = g_new0(struct stats, 1);

	stats->chosen = true;
	stats->procs = g_ptr_array_new_with_free_func(proc_stats_free);
	stats->kernels = g_ptr_array_new_with_free_func(kernel_stats_free);
	stats->slot = model_observe(model, &observer, stats);
	return stats;
}

void stats_free(struct stats *stats)
{
	g_ptr_array_unref(stats->procs);
	g_ptr_array_unref(stats->kernels);
	g_free(stats);
}

void stats_choose(struct stats *stats, bool chosen)
{
	stats->chosen = chosen;
}
