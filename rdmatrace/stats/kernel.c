// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each kernel's own CQs and its events by name, and what its events add to the programs' rows. */
#include "model/kernel.h"
#include "rdmatrace/format.h"
#include "rdmatrace/json.h"
#include "rdmatrace/stats/rows.h"

struct kernel_stats {
	const struct host *host;
	/* Of struct cq_row. A key is the device's index, or all ones, and then the CQ's id. */
	GPtrArray *cqs;
	GHashTable *live_cqs;
	struct cq_row *shared;
	/* From struct kernel_type to its count. */
	GHashTable *counts;
};

static void cq_free(void *row)
{
	row_clear(row, ROW_CQ);
	g_free(row);
}

void kernel_stats_free(void *data)
{
	struct kernel_stats *own = data;

	g_hash_table_unref(own->counts);
	g_hash_table_unref(own->live_cqs);
	g_ptr_array_unref(own->cqs);
	g_free(own);
}

static struct kernel_stats *kernel_stats(struct stats *stats, const struct host *host)
{
	struct kernel_stats *own;

	for (unsigned int i = 0; i < stats->kernels->len; i++) {
		own = stats->kernels->pdata[i];
		if (own->host == host)
			return own;
	}
	own = g_new0(struct kernel_stats, 1);
	own->host = host;
	own->cqs = g_ptr_array_new_with_free_func(cq_free);
	own->live_cqs = g_hash_table_new(NULL, NULL);
	own->counts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_ptr_array_add(stats->kernels, own);
	return own;
}

static struct cq_row *cq_row_new(struct kernel_stats *own, uint64_t key)
{
	struct cq_row *row = own->shared;

	if (!row) {
		row = g_new0(struct cq_row, 1);
		row->row.key = key;
		g_ptr_array_add(own->cqs, row);
	}
	if (own->cqs->len > MAX_ROWS) {
		own->shared = row;
		row->row.shared_by++;
	}
	g_hash_table_insert(own->live_cqs, GSIZE_TO_POINTER(key), row);
	return row;
}

static void count_cq_event(struct kernel_stats *own, const struct kernel_event *event)
{
	uint64_t key = (uint64_t)kernel_number(event, ROLE_dev_index) << 32 |
		       (uint32_t)kernel_number(event, ROLE_cq_id);
	struct cq_row *row = g_hash_table_lookup(own->live_cqs, GSIZE_TO_POINTER(key));
	enum kernel_kind kind = event->type->kind;
	int64_t returned = kernel_number(event, ROLE_rc);

	if (kind == KERNEL_cq_free) {
		g_hash_table_remove(own->live_cqs, GSIZE_TO_POINTER(key));
		return;
	}
	if (!row || kind == KERNEL_cq_alloc)
		row = cq_row_new(own, key);
	if (kind == KERNEL_cq_alloc) {
		row->size = kernel_number(event, ROLE_nr_cqe);
	} else if (kind == KERNEL_cq_schedule) {
		row->events++;
	} else if (kind == KERNEL_cq_process) {
		histogram_add(&row->wakeup,
			      1000 * (uint64_t)MAX(kernel_number(event, ROLE_latency), 0));
	} else if (returned > 0) {
		histogram_add(&row->batches, returned);
		row->completions += returned;
		row->full_polls += returned == kernel_number(event, ROLE_requested);
	} else {
		row->empty_polls++;
	}
}

void kernel_counted(void *context, const struct event *event, struct twin *twin)
{
	const struct kernel_event *told = event->data;
	enum kernel_kind kind = told->type->kind;
	struct stats *stats = context;
	struct kernel_stats *own;
	uint64_t *count;

	if (!stats->chosen)
		return;
	stats_mark_time(stats, event->time);
	own = kernel_stats(stats, event->host);
	count = g_hash_table_lookup(own->counts, told->type);
	if (!count) {
		count = g_new0(uint64_t, 1);
		g_hash_table_insert(own->counts, (void *)told->type, count);
	}
	++*count;
	if (kind == KERNEL_cq_alloc || kind == KERNEL_cq_free || kind == KERNEL_cq_poll ||
	    kind == KERNEL_cq_process || kind == KERNEL_cq_schedule)
		count_cq_event(own, told);
}

void kernel_interrupt_polled(void *context, struct cq *cq, uint64_t ns)
{
	struct stats *stats = context;

	if (stats->chosen)
		histogram_add(&((struct cq_row *)row_of(stats, &cq->object, ROW_CQ))->interrupt,
			      ns);
}

void kernel_cm_waited(void *context, struct cm_id *id, uint8_t event, uint64_t ns)
{
	struct stats *stats = context;

	if (stats->chosen && event < CM_EVENTS)
		timing_add(&proc_stats(stats, id->object.owner)->waited[event], ns);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct kernel_type *)a)->name, ((const struct kernel_type *)b)->name);
}

/* Each recording has its own types, so one name may come several times. */
static void write_counts(json_object *list, const struct kernel_stats *own)
{
	g_autoptr(GList) types = g_list_sort(g_hash_table_get_keys(own->counts), by_name);
	uint64_t count = 0;

	for (const GList *type = types; type; type = type->next) {
		json_object *json;

		count += *(uint64_t *)g_hash_table_lookup(own->counts, type->data);
		if (type->next && !by_name(type->data, type->next->data))
			continue;
		json = json_append_object(list);
		json_put_text(json, "event", ((const struct kernel_type *)type->data)->name);
		json_put_count(json, "count", count);
		count = 0;
	}
}

static void write_cqs(json_object *list, const struct kernel_stats *own)
{
	for (unsigned int i = 0; i < own->cqs->len; i++) {
		const struct cq_row *row = own->cqs->pdata[i];
		json_object *json = json_append_object(list);

		if (row->row.shared_by) {
			json_put_count(json, "others", row->row.shared_by);
		} else {
			json_put_count(json, "cq_id", (uint32_t)row->row.key);
			if (row->row.key >> 32 != UINT32_MAX)
				json_put_count(json, "dev_index", row->row.key >> 32);
			if (row->size)
				json_put_count(json, "size", row->size);
		}
		cq_counts_to_json(json, row);
	}
}

json_object *kernels_to_json(const struct stats *stats, const struct trace *trace)
{
	json_object *list = json_object_new_array();

	for (unsigned int i = 0; i < stats->kernels->len; i++) {
		const struct kernel_stats *own = stats->kernels->pdata[i];
		json_object *json = json_append_object(list);
		g_autoptr(GString) name = g_string_new(NULL);

		format_task(name, trace, own->host, "kernel", -1);
		json_put_text(json, "name", name->str);
		json_put_text(json, "host", own->host->name);
		json_put_text(json, "cmdline", "all of the machine's users and kernel consumers");
		write_cqs(json_put_array(json, "cqs"), own);
		write_counts(json_put_array(json, "events"), own);
	}
	return list;
}
