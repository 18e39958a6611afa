// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/stats/tables.h"

#include "reader/text.h"

static const struct column send_columns[] = {
	{"QP", "/qp_num", CELL_ID},
	{"qp_id", "/qp_id", CELL_ID},
	{"type", "/type", CELL_TEXT},
	{"peer", "/peer", CELL_PEER},
	{"sends", "/send/requests", CELL_COUNT},
	{"bytes", "/send/bytes", CELL_SIZE},
	{"per second", "/send/requests_per_s", CELL_MEAN},
	{"rate", "/send/bytes_per_s", CELL_BYTE_RATE},
	{"depth", "/send", CELL_DEPTH},
	{"p50", "/send/latency_ns/p50", CELL_DURATION},
	{"p99", "/send/latency_ns/p99", CELL_DURATION},
	{"max", "/send/latency_ns/max", CELL_DURATION},
	{"refused", "/send/refused", CELL_COUNT},
	{"errors", "/errors", CELL_COUNT},
	{"opcodes", "/send/opcodes", CELL_OPCODES},
	{"sizes", "/send/sizes/buckets", CELL_SIZES},
	{},
};

static const struct column receive_columns[] = {
	{"QP", "/qp_num", CELL_ID},
	{"qp_id", "/qp_id", CELL_ID},
	{"posted", "/recv/requests", CELL_COUNT},
	{"depth", "/recv", CELL_DEPTH},
	{"received", "/received", CELL_COUNT},
	{"bytes", "/bytes_received", CELL_SIZE},
	{"refused", "/recv/refused", CELL_COUNT},
	{},
};

static const struct column srq_columns[] = {
	{"id", "/id", CELL_ID},
	{"type", "/type", CELL_TEXT},
	{"posted", "/recv/requests", CELL_COUNT},
	{"depth", "/recv", CELL_DEPTH},
	{"refused", "/recv/refused", CELL_COUNT},
	{},
};

static const struct column cq_columns[] = {
	{"cq.id", "/cq_id", CELL_ID},
	{"dev", "/dev_index", CELL_ID},
	{"size", "/size", CELL_COUNT},
	{"completions", "/completions", CELL_COUNT},
	{"errors", "/errors", CELL_COUNT},
	{"polls", "/polls", CELL_COUNT},
	{"empty", "/empty_share", CELL_SHARE},
	{"full", "/full_share", CELL_SHARE},
	{"events", "/events", CELL_COUNT},
	{"interrupt to poll p50", "/interrupt_to_poll_ns/p50", CELL_DURATION},
	{"p99", "/interrupt_to_poll_ns/p99", CELL_DURATION},
	{"wake-up p50", "/wakeup_ns/p50", CELL_DURATION},
	{"p99", "/wakeup_ns/p99", CELL_DURATION},
	{"handling p50", "/handling_ns/p50", CELL_DURATION},
	{"p99", "/handling_ns/p99", CELL_DURATION},
	{"completions per poll", "/batch/buckets", CELL_BATCHES},
	{},
};

static const struct column site_columns[] = {
	{"registered at", "/site", CELL_TEXT},
	{"in", "/function", CELL_TEXT},
	{"MRs", "/count", CELL_COUNT},
	{"failures", "/failures", CELL_COUNT},
	{"bytes", "/bytes", CELL_SIZE},
	{"peak pinned", "/peak_pinned_bytes", CELL_SIZE},
	{"to register", "/register_ns/mean", CELL_DURATION},
	{"max", "/register_ns/max", CELL_DURATION},
	{"lifetime", "/lifetime_ns/mean", CELL_DURATION},
	{"max", "/lifetime_ns/max", CELL_DURATION},
	{},
};

static const struct column connection_columns[] = {
	{"cm.id", "/cm_id", CELL_ID},
	{"role", "/role", CELL_TEXT},
	{"source", "/src", CELL_TEXT},
	{"destination", "/dst", CELL_TEXT},
	{"established after", "/setup_ns", CELL_DURATION},
	{"failure", "/failure", CELL_TEXT},
	{"steps", "/steps", CELL_STEPS},
	{"held", "/held", CELL_HELD},
	{},
};

static const struct column cm_event_columns[] = {
	{"event", "/event", CELL_TEXT},
	{"acked", "/held_ns/count", CELL_COUNT},
	{"waited in the kernel", "/waited_ns/mean", CELL_DURATION},
	{"max", "/waited_ns/max", CELL_DURATION},
	{"held", "/held_ns/mean", CELL_DURATION},
	{"max", "/held_ns/max", CELL_DURATION},
	{"until the next fetch", "/until_next_fetch_ns/mean", CELL_DURATION},
	{"max", "/until_next_fetch_ns/max", CELL_DURATION},
	{},
};

static const struct column mad_columns[] = {
	{"class", "/class", CELL_CLASS},
	{"answered", "/answered", CELL_COUNT},
	{"unanswered", "/unanswered", CELL_COUNT},
	{"round trip p50", "/round_trip_ns/p50", CELL_DURATION},
	{"p99", "/round_trip_ns/p99", CELL_DURATION},
	{"max", "/round_trip_ns/max", CELL_DURATION},
	{},
};

static const struct column call_columns[] = {
	{"call", "/call", CELL_TEXT},	       {"count", "/count", CELL_COUNT},
	{"failures", "/failures", CELL_COUNT}, {"total", "/total_ns", CELL_DURATION},
	{"worst", "/max_ns", CELL_DURATION},   {},
};

static const struct column kernel_event_columns[] = {
	{"event", "/event", CELL_TEXT},
	{"count", "/count", CELL_COUNT},
	{},
};

const struct table stat_tables[] = {
	{"QPs (latency is from the post to the poll that returns its completion)",
	 "/qps",
	 {"/send/requests"},
	 send_columns},
	{"Receives", "/qps", {"/received", "/recv/requests"}, receive_columns, true},
	{"Shared receive queues", "/srqs", {"/recv/requests"}, srq_columns},
	{"CQs", "/cqs", {"/completions"}, cq_columns},
	{"MRs by call site", "/mr_sites", {"/count"}, site_columns},
	{"Connections", "/connections", {"/setup_ns"}, connection_columns},
	{"CM events", "/cm_events", {"/held_ns/total"}, cm_event_columns},
	{"MADs", "/mads", {"/answered", "/unanswered"}, mad_columns},
	{"Calls", "/calls", {"/total_ns"}, call_columns},
	{"Events", "/events", {"/count"}, kernel_event_columns},
	{},
};

const struct column totals_columns[] = {
	{"sends", "/totals/sends", CELL_COUNT},
	{"bytes sent", "/totals/bytes_sent", CELL_SIZE},
	{"receives", "/totals/receives", CELL_COUNT},
	{"bytes received", "/totals/bytes_received", CELL_SIZE},
	{"completions", "/totals/completions", CELL_COUNT},
	{"error completions", "/totals/error_completions", CELL_COUNT},
	{"MRs registered", "/totals/mr_registered", CELL_COUNT},
	{"MRs deregistered", "/totals/mr_deregistered", CELL_COUNT},
	{"lost events", "/totals/lost_events", CELL_COUNT},
	{"duration", "/duration_ns", CELL_DURATION},
	{},
};

static void append_range(GString *out, json_object *bucket, struct word (*word)(uint64_t))
{
	uint64_t min = json_count_at(bucket, "/min"), max = json_count_at(bucket, "/max");

	g_string_append(out, word(min).s);
	if (strcmp(word(min).s, word(max).s) != 0)
		g_string_append_printf(out, " to %s", word(max).s);
	g_string_append_printf(out, " (%s)", text_count(json_count_at(bucket, "/count")).s);
}

static void append_item(GString *out, enum cell cell, json_object *item)
{
	if (cell == CELL_OPCODES)
		g_string_append_printf(out, "%s (%s, %s)", json_text_at(item, "/opcode"),
				       text_count(json_count_at(item, "/requests")).s,
				       text_size(json_count_at(item, "/bytes")).s);
	else if (cell == CELL_STEPS)
		g_string_append_printf(out, "%s +%s", json_text_at(item, "/step"),
				       text_duration(json_count_at(item, "/after_ns")).s);
	else if (cell == CELL_HELD)
		g_string_append_printf(out, "%s %s", json_text_at(item, "/event"),
				       text_duration(json_count_at(item, "/held_ns")).s);
	else
		append_range(out, item, cell == CELL_SIZES ? text_size : text_count);
}

static void append_share(GString *out, double share)
{
	/* "100%" and "0%" are kept for all and for none. */
	if (share == 0 || share == 1)
		g_string_append_printf(out, "%.0f%%", 100 * share);
	else
		g_string_append_printf(out, "%.1f%%", CLAMP(100 * share, 0.1, 99.9));
}

static void append_value(GString *out, enum cell cell, json_object *value)
{
	uint64_t number = json_object_get_uint64(value);

	switch (cell) {
	case CELL_TEXT:
	case CELL_ID:
		g_string_append(out, json_object_get_string(value));
		break;
	case CELL_PEER:
		g_string_append(out, json_text_at(value, "/name"));
		if (json_count_at(value, "/qp_num"))
			g_string_append_printf(out, " QP %s", json_text_at(value, "/qp_num"));
		break;
	case CELL_CLASS:
		g_string_append(out, "0x");
		text_append_hex(out, number, 2);
		break;
	case CELL_COUNT:
		g_string_append(out, text_count(number).s);
		break;
	case CELL_MEAN:
		if (number < 100)
			g_string_append_printf(out, "%.3g", json_object_get_double(value));
		else
			g_string_append(out, text_count(number).s);
		break;
	case CELL_SIZE:
	case CELL_BYTE_RATE:
		g_string_append_printf(out, "%s%s", text_size(number).s,
				       cell == CELL_SIZE ? "" : "/s");
		break;
	case CELL_DURATION:
		g_string_append(out, text_duration(number).s);
		break;
	case CELL_SHARE:
		append_share(out, json_object_get_double(value));
		break;
	case CELL_DEPTH:
		if (!json_count_at(value, "/peak_depth"))
			break;
		g_string_append(out, json_text_at(value, "/peak_depth"));
		if (json_count_at(value, "/capacity"))
			g_string_append_printf(out, " of %s", json_text_at(value, "/capacity"));
		break;
	default:
		for_each_json(item, value) {
			g_string_append(out, out->len ? "; " : "");
			append_item(out, cell, item);
		}
	}
}

char *cell_text(const struct column *column, json_object *row)
{
	json_object *value = json_at(row, column->pointer);
	GString *out = g_string_new(NULL);

	if (value)
		append_value(out, column->cell, value);
	return g_string_free(out, FALSE);
}

struct weighed {
	json_object *row;
	uint64_t weight;
	bool has_failed;
};

static int heavier_first(const void *a, const void *b)
{
	const struct weighed *left = a, *right = b;

	if (left->has_failed != right->has_failed)
		return right->has_failed - left->has_failed;
	return (left->weight < right->weight) - (left->weight > right->weight);
}

static GArray *weigh_rows(const struct table *table, json_object *process)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct weighed));
	json_object *all = json_at(process, table->rows);

	for_each_json(row, all) {
		struct weighed weighed = {row, json_count_at(row, table->weights[0])};

		if (table->weights[1])
			weighed.weight += json_count_at(row, table->weights[1]);
		weighed.has_failed = json_at(row, "/failure") || json_count_at(row, "/failures") ||
				     json_count_at(row, "/errors");
		if (weighed.weight || !table->hides_weightless)
			g_array_append_val(rows, weighed);
	}
	g_array_sort(rows, heavier_first);
	return rows;
}

static bool is_used(const struct column *column, const GArray *rows)
{
	for (unsigned int i = 0; i < rows->len; i++) {
		g_autofree char *text =
			cell_text(column, g_array_index(rows, struct weighed, i).row);

		if (*text && strcmp(text, "0") != 0 && strcmp(text, "0 B") != 0)
			return true;
	}
	return false;
}

void sheet_fill(struct sheet *sheet, const struct table *table, json_object *process, size_t limit)
{
	g_autoptr(GArray) rows = weigh_rows(table, process);

	sheet->left_out = rows->len - MIN(rows->len, limit);
	g_array_set_size(rows, rows->len - sheet->left_out);
	sheet->columns = g_ptr_array_new();
	for (const struct column *column = table->columns; column->heading; column++)
		if (column == table->columns || is_used(column, rows))
			g_ptr_array_add(sheet->columns, (void *)column);

	sheet->rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
	for (unsigned int i = 0; i < rows->len; i++) {
		json_object *row = g_array_index(rows, struct weighed, i).row;
		char **cells = g_new0(char *, sheet->columns->len + 1);
		uint64_t others = json_count_at(row, "/others");

		cells[0] = others ? g_strdup_printf("%s others", text_count(others).s)
				  : cell_text(table->columns, row);
		for (unsigned int n = 1; n < sheet->columns->len; n++)
			cells[n] = cell_text(sheet->columns->pdata[n], row);
		g_ptr_array_add(sheet->rows, cells);
	}
}

void sheet_clear(struct sheet *sheet)
{
	g_ptr_array_unref(sheet->columns);
	g_ptr_array_unref(sheet->rows);
}
