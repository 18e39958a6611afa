// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The rows as JSON. The tables and the HTML page are drawn from this, and from nothing else. */
#include "rdmatrace/format.h"
#include "rdmatrace/json.h"
#include "rdmatrace/stats/rows.h"
#include "reader/text.h"

struct writer {
	const struct stats *stats;
	const struct trace *trace;
	struct symbols *symbols;
	const struct proc *proc;
	struct histogram latency, batches, sizes;
};

static void put_timing(json_object *parent, const char *key, const struct timing *timing)
{
	json_object *json = json_put(parent, key, timing->count ? json_object_new_object() : NULL);

	if (!json)
		return;
	json_put_count(json, "count", timing->count);
	json_put_count(json, "total", timing->total);
	json_put_ratio(json, "mean", timing->total, timing->count);
	json_put_count(json, "max", timing->worst);
}

static void put_process(const struct writer *writer, json_object *json,
			const struct process *process)
{
	g_autoptr(GString) name = g_string_new(NULL);

	format_process(name, writer->trace, process->host, process);
	g_string_append_printf(name, "-%u", process->pid);
	json_put_text(json, "name", name->str);
	json_put_text(json, "host", process->host->name);
	json_put_count(json, "pid", process->pid);
}

static json_object *put_totals(json_object *parent, const struct totals *totals)
{
	json_object *json = json_put_object(parent, "totals");

	json_put_count(json, "sends", totals->sends);
	json_put_count(json, "receives", totals->receives);
	json_put_count(json, "completions", totals->completions);
	json_put_count(json, "error_completions", totals->errors);
	json_put_count(json, "bytes_sent", totals->bytes_sent);
	json_put_count(json, "bytes_received", totals->bytes_received);
	json_put_count(json, "mr_registered", totals->mr_registered);
	json_put_count(json, "mr_deregistered", totals->mr_deregistered);
	return json;
}

static json_object *put_side(json_object *parent, const char *key, const struct side *side)
{
	json_object *json = json_put_object(parent, key);

	json_put_count(json, "requests", side->posted.requests);
	json_put_count(json, "bytes", side->posted.bytes);
	json_put_count(json, "refused", side->refused);
	json_put_ratio(json, "mean_depth", side->depth_sum, side->posted.requests);
	json_put_count(json, "peak_depth", side->peak_depth);
	json_put_count(json, "capacity", side->capacity);
	return json;
}

static void put_peer(const struct writer *writer, json_object *parent, const struct queue_row *row)
{
	bool is_known = row->peer || *row->peer_address;
	json_object *json = json_put(parent, "peer", is_known ? json_object_new_object() : NULL);

	if (!json)
		return;
	if (row->peer)
		put_process(writer, json, row->peer);
	else
		json_put_text(json, "name", row->peer_address);
	json_put_text(json, "address", *row->peer_address ? row->peer_address : NULL);
	json_put_count(json, "qp_num", row->peer_number);
}

static void write_qp(struct writer *writer, json_object *json, const void *data)
{
	const struct queue_row *row = data;
	double seconds = row->first ? (double)(row->last - row->first) / 1e9 : 0;
	json_object *send, *opcodes;

	if (!row->row.shared_by) {
		json_put_count(json, "qp_id", row->row.key);
		json_put_count(json, "qp_num", row->number);
		json_put_text(json, "type", name_of(NAMES_qp_type, row->type));
		put_peer(writer, json, row);
	}
	send = put_side(json, "send", &row->send);
	json_put_ratio(send, "requests_per_s", row->send.posted.requests, seconds);
	json_put_ratio(send, "bytes_per_s", row->send.posted.bytes, seconds);
	opcodes = json_put_array(send, "opcodes");
	for (int i = 0; i < OPCODES; i++) {
		json_object *opcode = row->opcodes[i].requests ? json_append_object(opcodes) : NULL;

		if (!opcode)
			continue;
		json_put_text(opcode, "opcode",
			      i < OPCODES - 1 ? text_enum(NAMES_wr_opcode, i).s : "OTHER");
		json_put_count(opcode, "requests", row->opcodes[i].requests);
		json_put_count(opcode, "bytes", row->opcodes[i].bytes);
	}
	json_put(send, "sizes", histogram_to_json(&row->sizes));
	json_put(send, "latency_ns", histogram_to_json(&row->latency));
	put_side(json, "recv", &row->recv);
	json_put_count(json, "received", row->received.requests);
	json_put_count(json, "bytes_received", row->received.bytes);
	json_put_count(json, "errors", row->errors);
	histogram_merge(&writer->latency, &row->latency);
	histogram_merge(&writer->sizes, &row->sizes);
}

static void write_srq(struct writer *writer, json_object *json, const void *data)
{
	const struct queue_row *row = data;

	if (!row->row.shared_by) {
		json_put_count(json, "id", row->row.key);
		json_put_text(json, "type", row->is_wq ? "WQ" : "SRQ");
	}
	put_side(json, "recv", &row->recv);
}

void cq_counts_to_json(json_object *json, const struct cq_row *row)
{
	uint64_t polls = row->batches.count + row->empty_polls;

	json_put_count(json, "completions", row->completions);
	json_put_count(json, "errors", row->errors);
	json_put_count(json, "polls", polls);
	json_put_count(json, "empty_polls", row->empty_polls);
	json_put_ratio(json, "empty_share", row->empty_polls, polls);
	json_put_count(json, "full_polls", row->full_polls);
	json_put_ratio(json, "full_share", row->full_polls, row->batches.count);
	json_put(json, "batch", histogram_to_json(&row->batches));
	json_put_count(json, "arms", row->arms);
	json_put_count(json, "events", row->events);
	json_put(json, "wakeup_ns", histogram_to_json(&row->wakeup));
	json_put(json, "handling_ns", histogram_to_json(&row->handling));
}

static void write_cq(struct writer *writer, json_object *json, const void *data)
{
	const struct cq_row *row = data;

	if (!row->row.shared_by) {
		json_put_count(json, "cq_id", row->row.key);
		json_put_count(json, "size", row->size);
	}
	cq_counts_to_json(json, row);
	json_put(json, "interrupt_to_poll_ns", histogram_to_json(&row->interrupt));
	histogram_merge(&writer->batches, &row->batches);
}

static void write_site(struct writer *writer, json_object *json, const void *data)
{
	const struct site_row *row = data;

	if (!row->row.shared_by) {
		const struct call_site *site =
			symbols_find(writer->symbols, writer->proc, row->row.key);

		json_put_text(json, "site", site->place);
		json_put_text(json, "function", site->function);
	}
	json_put_count(json, "count", row->registered);
	json_put_count(json, "failures", row->failed);
	json_put_count(json, "bytes", row->bytes);
	json_put_count(json, "peak_pinned_bytes", row->peak_pinned);
	put_timing(json, "register_ns", &row->registering);
	put_timing(json, "lifetime_ns", &row->lifetime);
}

static const char *role_of(const struct connection_row *row)
{
	if (row->steps[STEP_LISTEN])
		return "listener";
	if (row->steps[STEP_REQUEST])
		return "passive";
	return row->steps[STEP_RESOLVE_ADDR] || row->steps[STEP_CONNECT] ? "active" : "unused";
}

static int by_time(const void *a, const void *b)
{
	uint64_t left = json_count_at(*(json_object **)a, "/after_ns");
	uint64_t right = json_count_at(*(json_object **)b, "/after_ns");

	return (left > right) - (left < right);
}

static void write_connection(struct writer *writer, json_object *json, const void *data)
{
	const struct connection_row *row = data;
	uint64_t start = UINT64_MAX;
	json_object *list;

	if (row->row.shared_by)
		return;
	for (int step = 0; step < CM_STEPS; step++)
		start = row->steps[step] ? MIN(start, row->steps[step]) : start;
	json_put_count(json, "cm_id", row->row.key);
	json_put_text(json, "role", role_of(row));
	json_put_text(json, "src", row->path.srcaddr);
	json_put_text(json, "dst", row->path.dstaddr);
	if (start != UINT64_MAX)
		json_put_count(json, "start_ns", start - MIN(start, writer->stats->first));
	if (row->steps[STEP_ESTABLISHED])
		json_put_count(json, "setup_ns", row->steps[STEP_ESTABLISHED] - start);
	if (row->steps[STEP_FAILED]) {
		json_put_text(json, "failure", text_enum(NAMES_cm_event, row->failure).s);
		json_put(json, "status", json_object_new_int(row->status));
	}
	list = json_put_array(json, "steps");
	for (int i = 0; i < CM_STEPS; i++) {
		json_object *step = row->steps[i] ? json_append_object(list) : NULL;

		if (!step)
			continue;
		json_put_text(step, "step", cm_step_name(i));
		json_put_count(step, "after_ns", row->steps[i] - start);
	}
	json_object_array_sort(list, by_time);
	list = json_put_array(json, "held");
	for (int i = 0; i < CM_EVENTS; i++) {
		json_object *held = row->held[i] ? json_append_object(list) : NULL;

		if (!held)
			continue;
		json_put_text(held, "event", text_enum(NAMES_cm_event, i).s);
		json_put_count(held, "held_ns", row->held[i] - 1);
	}
}

static void write_mad(struct writer *writer, json_object *json, const void *data)
{
	const struct mad_row *row = data;

	if (!row->row.shared_by)
		json_put_count(json, "class", row->row.key);
	json_put_count(json, "answered", row->round_trips.count);
	json_put_count(json, "unanswered", row->unanswered);
	json_put(json, "round_trip_ns", histogram_to_json(&row->round_trips));
}

static void write_rows(struct writer *writer, json_object *parent, const struct proc_stats *own)
{
	static const struct {
		const char *key;
		void (*write)(struct writer *writer, json_object *json, const void *row);
	} kinds[ROW_KINDS] = {
		[ROW_QP] = {"qps", write_qp},
		[ROW_SRQ] = {"srqs", write_srq},
		[ROW_CQ] = {"cqs", write_cq},
		[ROW_SITE] = {"mr_sites", write_site},
		[ROW_CONNECTION] = {"connections", write_connection},
		[ROW_MAD] = {"mads", write_mad},
	};

	for (int kind = 0; kind < ROW_KINDS; kind++) {
		json_object *list = json_put_array(parent, kinds[kind].key);

		for (unsigned int i = 0; i < own->rows[kind]->len; i++) {
			const struct row *row = own->rows[kind]->pdata[i];
			json_object *json = json_append_object(list);

			if (row->shared_by)
				json_put_count(json, "others", row->shared_by);
			kinds[kind].write(writer, json, row);
		}
	}
}

static void write_timings(json_object *parent, const struct proc_stats *own)
{
	json_object *list = json_put_array(parent, "cm_events"), *json;

	for (int i = 0; i < CM_EVENTS; i++) {
		if (!own->held[i].count && !own->until_next_fetch[i].count && !own->waited[i].count)
			continue;
		json = json_append_object(list);
		json_put_text(json, "event", text_enum(NAMES_cm_event, i).s);
		put_timing(json, "waited_ns", &own->waited[i]);
		put_timing(json, "held_ns", &own->held[i]);
		put_timing(json, "until_next_fetch_ns", &own->until_next_fetch[i]);
	}
	list = json_put_array(parent, "calls");
	for (int i = 0; i < CALL_COUNT; i++) {
		if (!own->calls[i].count)
			continue;
		json = json_append_object(list);
		json_put_text(json, "call", name_of(NAMES_call, i));
		json_put_count(json, "count", own->calls[i].count);
		json_put_count(json, "failures", own->call_failures[i]);
		json_put_count(json, "total_ns", own->calls[i].total);
		json_put_count(json, "max_ns", own->calls[i].worst);
	}
}

static void write_process(struct writer *writer, json_object *json, const struct proc_stats *own)
{
	const struct process *process = own->proc->process;

	writer->proc = own->proc;
	put_process(writer, json, process);
	json_put_text(json, "comm", process->comm);
	json_put_text(json, "cmdline", process->cmdline);
	json_put(json, "rank", process->rank >= 0 ? json_object_new_int(process->rank) : NULL);
	put_totals(json, &own->totals);
	json_put_count(json, "peak_pinned_bytes", own->proc->peak_pinned);
	write_rows(writer, json, own);
	write_timings(json, own);
}

static struct totals sum_totals(const struct stats *stats)
{
	struct totals sum = {};

	for (unsigned int i = 0; i < stats->procs->len; i++) {
		const struct totals *own = &((struct proc_stats *)stats->procs->pdata[i])->totals;

		sum.sends += own->sends;
		sum.receives += own->receives;
		sum.completions += own->completions;
		sum.errors += own->errors;
		sum.bytes_sent += own->bytes_sent;
		sum.bytes_received += own->bytes_received;
		sum.mr_registered += own->mr_registered;
		sum.mr_deregistered += own->mr_deregistered;
	}
	return sum;
}

json_object *stats_to_json(const struct stats *stats, const struct trace *trace,
			   struct symbols *symbols)
{
	struct writer writer = {.stats = stats, .trace = trace, .symbols = symbols};
	json_object *document = json_object_new_object(), *list;
	struct totals totals = sum_totals(stats);

	json_put_count(put_totals(document, &totals), "lost_events", trace_lost(trace));
	json_put_count(document, "duration_ns", stats->last - stats->first);
	json_put_sentences(document, "gaps", trace_gaps(trace));
	json_put_clocks(document, trace);
	list = json_put_array(document, "processes");
	for (unsigned int i = 0; i < stats->procs->len; i++)
		write_process(&writer, json_append_object(list), stats->procs->pdata[i]);
	json_put(document, "kernels", kernels_to_json(stats, trace));
	json_put(document, "latency_ns", histogram_to_json(&writer.latency));
	json_put(document, "batch", histogram_to_json(&writer.batches));
	json_put(document, "sizes", histogram_to_json(&writer.sizes));
	histogram_clear(&writer.sizes);
	histogram_clear(&writer.latency);
	histogram_clear(&writer.batches);
	return document;
}
