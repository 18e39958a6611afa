// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The waterfall of connections, and who talks to whom. */
#include "rdmatrace/page/charts.h"
#include "reader/text.h"

#define MAX_CONNECTIONS 40
#define MAX_SPREAD 10
#define MAX_PAIRS 24
#define ROW_HEIGHT 22
/* Where the bars lie, in a figure 1180 wide. */
#define BARS_LEFT 470.0
#define BARS_WIDTH 510.0

/* A phase lasts from the step of that name to the next step. */
static const struct {
	const char *step, *label;
} phases[] = {
	{"resolve_addr", "resolving the address"},
	{"resolve_route", "resolving the route"},
	{"connect", "connecting"},
	{"accept", "accepting"},
	{NULL, "in the program"},
};

struct connection {
	json_object *process, *row;
	/* From the first step to where it was established, failed or got no further. */
	uint64_t start, length;
	size_t steps;
	const char *outcome;
	bool has_failed;
};

static struct connection measure(json_object *process, json_object *row)
{
	struct connection connection = {process, row, json_count_at(row, "/start_ns")};
	json_object *steps = json_at(row, "/steps");

	/* Many servers never fetch ESTABLISHED, so to get no further is not a failure. */
	for_each_json(step, steps) {
		const char *name = json_text_at(step, "/step");

		if (g_str_has_prefix(name, "disconnect"))
			return connection;
		connection.length = json_count_at(step, "/after_ns");
		connection.outcome = strcmp(name, "failed") ? name : json_text_at(row, "/failure");
		connection.has_failed = !strcmp(name, "failed") || !strcmp(name, "reject");
		connection.steps++;
		if (connection.has_failed || !strcmp(name, "established"))
			return connection;
	}
	return connection;
}

static int worst_first(const void *a, const void *b)
{
	const struct connection *left = a, *right = b;

	if (left->has_failed != right->has_failed)
		return right->has_failed - left->has_failed;
	return (left->length < right->length) - (left->length > right->length);
}

static int earliest_first(const void *a, const void *b)
{
	const struct connection *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

static void draw_connection(GString *out, const struct connection *connection, int y,
			    uint64_t origin, double scale)
{
	json_object *steps = json_at(connection->row, "/steps");
	double x = BARS_LEFT + (double)(connection->start - origin) * scale;
	bool is_passive = !strcmp(json_text_at(connection->row, "/role"), "passive");

	html(out, "<text class='name' x='0' y='%d'>%s cm.id %s %s %s</text>", y + 12,
	     json_text_at(connection->process, "/name"), json_text_at(connection->row, "/cm_id"),
	     is_passive ? "from" : "to", json_text_at(connection->row, "/dst"));
	for (size_t i = 1; i < connection->steps; i++) {
		json_object *from = json_object_array_get_idx(steps, i - 1);
		json_object *to = json_object_array_get_idx(steps, i);
		uint64_t after = json_count_at(from, "/after_ns");
		uint64_t length = json_count_at(to, "/after_ns") - after;
		int phase = 0;

		while (phases[phase].step &&
		       strcmp(phases[phase].step, json_text_at(from, "/step")) != 0)
			phase++;
		html(out,
		     "<rect class='bar c%d' x='%.1f' y='%d' width='%.1f' height='15'>"
		     "<title>%s to %s: %s</title></rect>",
		     phase, x + (double)after * scale, y, MAX((double)length * scale, 1),
		     json_text_at(from, "/step"), json_text_at(to, "/step"),
		     text_duration(length).s);
	}
	html(out, "<text class='%s' x='%.1f' y='%d'>%s to %s</text>\n",
	     connection->has_failed ? "name failed" : "name",
	     x + (double)connection->length * scale + 6, y + 12,
	     text_duration(connection->length).s, connection->outcome);
}

void chart_connections(GString *out, json_object *stats)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct connection));
	json_object *processes = json_at(stats, "/processes");
	struct connection *shown;
	unsigned int count;
	uint64_t span = 1, longest = 1;
	bool is_aligned;

	for_each_json(process, processes) {
		json_object *rows = json_at(process, "/connections");

		for_each_json(row, rows) {
			struct connection connection = measure(process, row);

			if (connection.steps && strcmp(json_text_at(row, "/role"), "listener") != 0)
				g_array_append_val(all, connection);
		}
	}
	count = all->len;
	if (!count)
		return;
	g_array_sort(all, worst_first);
	g_array_set_size(all, MIN(count, MAX_CONNECTIONS));
	g_array_sort(all, earliest_first);
	shown = (struct connection *)all->data;
	for (unsigned int i = 0; i < all->len; i++) {
		span = MAX(span, shown[i].start + shown[i].length - shown->start);
		longest = MAX(longest, shown[i].length);
	}
	/* On one clock, connections that lie far apart would be too thin to read. */
	is_aligned = span / MAX_SPREAD > longest;

	html(out, "<h2>Connections</h2><figure><figcaption>Setting up");
	if (is_aligned)
		html(out, " <span>each from its own start</span>");
	if (count > all->len)
		html(out, " <span>the %u worst of %s</span>", all->len, text_count(count).s);
	for (size_t i = 0; i < COUNT_OF(phases); i++)
		html(out, " <span class='key c%zu'>%s</span>", i, phases[i].label);
	html(out, "</figcaption><svg viewBox='0 0 1180 %u' role='img' aria-label='Connections'>\n",
	     all->len * ROW_HEIGHT);
	for (unsigned int i = 0; i < all->len; i++)
		draw_connection(out, &shown[i], i * ROW_HEIGHT + 4, shown[is_aligned ? i : 0].start,
				BARS_WIDTH / (double)(is_aligned ? longest : span));
	html(out, "</svg></figure>\n");
}

struct pair {
	const char *from, *to;
	uint64_t qps, requests, bytes, errors;
};

static int busiest_first(const void *a, const void *b)
{
	const struct pair *left = *(struct pair *const *)a, *right = *(struct pair *const *)b;

	if (!left->errors != !right->errors)
		return !left->errors - !right->errors;
	return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

static GPtrArray *gather_pairs(json_object *stats)
{
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *pairs = g_ptr_array_new_with_free_func(g_free);
	json_object *processes = json_at(stats, "/processes");

	for_each_json(process, processes) {
		json_object *qps = json_at(process, "/qps");

		for_each_json(qp, qps) {
			const char *from = json_text_at(process, "/name");
			const char *to = json_at(qp, "/peer")	  ? json_text_at(qp, "/peer/name")
					 : json_at(qp, "/others") ? "others"
								  : "no one peer";
			g_autofree char *key = g_strconcat(from, "\n", to, NULL);
			struct pair *pair = g_hash_table_lookup(known, key);

			if (!json_count_at(qp, "/send/requests"))
				continue;
			if (!pair) {
				pair = g_memdup2(&(struct pair){from, to}, sizeof(*pair));
				g_ptr_array_add(pairs, pair);
				g_hash_table_insert(known, g_steal_pointer(&key), pair);
			}
			pair->qps += json_count_at(qp, "/others") ?: 1;
			pair->requests += json_count_at(qp, "/send/requests");
			pair->bytes += json_count_at(qp, "/send/bytes");
			pair->errors += json_count_at(qp, "/errors");
		}
	}
	g_ptr_array_sort(pairs, busiest_first);
	return pairs;
}

void chart_peers(GString *out, json_object *stats)
{
	g_autoptr(GPtrArray) pairs = gather_pairs(stats);
	uint64_t most = 1;

	if (!pairs->len)
		return;
	for (unsigned int i = 0; i < pairs->len; i++)
		most = MAX(most, ((const struct pair *)pairs->pdata[i])->bytes);
	html(out, "<h2>Who talks to whom</h2><figure><table class='peers'><tr><th>from<th><th>to"
		  "<th class='n'>QPs<th class='n'>sends<th class='n'>bytes<th class='n'>errors\n");
	for (unsigned int i = 0; i < MIN(pairs->len, MAX_PAIRS); i++) {
		const struct pair *pair = pairs->pdata[i];

		html(out,
		     "<tr><td>%s<td><svg viewBox='0 0 300 20'><path class='flow %s' "
		     "stroke-width='%.1f' "
		     "d='M0 10H284'/><path class='bar %s' d='M284 0l16 10l-16 10z'/></svg><td>%s"
		     "<td class='n'>%s<td class='n'>%s<td class='n'>%s<td class='n'>%s\n",
		     pair->from, pair->errors ? "error" : "c0",
		     1 + 11 * (double)pair->bytes / (double)most, pair->errors ? "error" : "c0",
		     pair->to, text_count(pair->qps).s, text_count(pair->requests).s,
		     text_size(pair->bytes).s, text_count(pair->errors).s);
	}
	html(out, "</table>");
	if (pairs->len > MAX_PAIRS)
		html(out, "<p class='dim'>and %s quieter pairs</p>",
		     text_count(pairs->len - MAX_PAIRS).s);
	html(out, "</figure>\n");
}
