// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/filter.h"

#include <stdlib.h>

#include "rdmatrace/cli.h"
#include "rdmatrace/failure.h"
#include "rdmatrace/options.h"
#include "reader/kernel.h"

#define MAX_REFERENCES 4
#define MAX_SECONDS 4e9

/* Where an event names an object of some kind. */
struct references {
	uint8_t count;
	uint8_t offsets[MAX_REFERENCES];
};

struct moment {
	bool is_set;
	/* It counts from the first event, not from the epoch. */
	bool is_relative;
	int64_t ns;
};

/* A QP that was chosen, by either of its names. */
struct chosen_qp {
	const struct process *process;
	uint32_t id;
	uint32_t number;
	uint32_t send_cq;
	uint32_t recv_cq;
};

struct filter {
	struct trace *trace;
	/* Sets of numbers; NULL if the option was not given. */
	GHashTable *pids;
	GHashTable *qp_numbers;
	GHashTable *qp_ids;
	GHashTable *cq_ids;
	bool names_events;
	bool events[EVENT_COUNT];
	/* The patterns as given, and the set of struct kernel_type that they match. */
	GPtrArray *patterns;
	GHashTable *kernel_events;
	struct moment since;
	struct moment until;
	gboolean errors_only;

	bool is_active;
	bool has_started;
	bool has_ended;
	bool has_matched;
	struct references qp_id_at[EVENT_COUNT];
	struct references qp_number_at[EVENT_COUNT];
	struct references cq_id_at[EVENT_COUNT];
	GArray *qps;
	/* The threads seen in the chosen processes, whose kernel events are theirs too. */
	GHashTable *threads;
};

#define bad_value(error, ...) \
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, __VA_ARGS__)

static gboolean parse_events(const char *option, const char *value, void *data, GError **error)
{
	g_auto(GStrv) patterns = g_strsplit(*value ? value : ",", ",", -1);
	struct filter *filter = data;

	filter->names_events = true;
	for (char **pattern = patterns; *pattern; pattern++)
		g_ptr_array_add(filter->patterns, g_strdup(*pattern));
	return TRUE;
}

static bool matches(const char *pattern, const char *provider, const char *name)
{
	g_autofree char *full = g_strconcat(provider, ":", name, NULL);

	return g_pattern_match_simple(pattern, strchr(pattern, ':') ? full : name);
}

/* The kernel's events are known only once the trace is open. */
static bool choose_events(struct filter *filter)
{
	const GPtrArray *types = trace_kernel_types(filter->trace);

	for (unsigned int i = 0; i < filter->patterns->len; i++) {
		const char *pattern = filter->patterns->pdata[i];
		bool found = false;

		for (int id = 0; id < EVENT_COUNT; id++)
			if (matches(pattern, event_descs[id].provider, event_descs[id].name))
				found = filter->events[id] = true;
		for (unsigned int n = 0; types && n < types->len; n++) {
			struct kernel_type *type = types->pdata[n];

			if (matches(pattern, KERNEL_PROVIDER, type->name)) {
				g_hash_table_add(filter->kernel_events, type);
				found = true;
			}
		}
		if (!found) {
			cli_message("no event is named '%s' (`rdmatrace show --list` names them%s)",
				    pattern, types ? ", and `rdmatrace stat` the kernel's" : "");
			return false;
		}
	}
	return true;
}

static gboolean parse_numbers(const char *option, const char *value, void *data, GError **error)
{
	g_auto(GStrv) words = g_strsplit(*value ? value : ",", ",", -1);
	struct filter *filter = data;
	GHashTable **set = !strcmp(option, "--qp")	? &filter->qp_numbers
			   : !strcmp(option, "--qp-id") ? &filter->qp_ids
			   : !strcmp(option, "--cq")	? &filter->cq_ids
							: &filter->pids;

	if (!*set)
		*set = g_hash_table_new(NULL, NULL);
	for (char **word = words; *word; word++) {
		bool is_hex = g_str_has_prefix(*word, "0x");
		guint64 number;

		if (!g_ascii_string_to_unsigned(*word + 2 * is_hex, is_hex ? 16 : 10, 1, UINT32_MAX,
						&number, NULL)) {
			bad_value(error, "%s takes numbers from 1 up, not '%s'", option, *word);
			return FALSE;
		}
		g_hash_table_add(*set, GUINT_TO_POINTER(number));
	}
	return TRUE;
}

static gboolean parse_moment(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	struct moment *moment = strcmp(option, "--since") ? &filter->until : &filter->since;
	char *end;
	/* A double has no nanoseconds left after a hundred days of uptime. */
	long double seconds = strtold(value, &end);

	if (end == value || *end || !(ABS(seconds) < MAX_SECONDS)) {
		bad_value(error, "%s takes seconds as `show` prints them, or +SECONDS, not '%s'",
			  option, value);
		return FALSE;
	}
	moment->is_set = true;
	moment->is_relative = *value == '+';
	moment->ns = seconds * 1e9 + (seconds < 0 ? -0.5 : 0.5);
	return TRUE;
}

static void find_references(struct references *references, const char *const *names)
{
	for (int id = 0; id < EVENT_COUNT; id++) {
		struct references *at = &references[id];
		size_t offset;

		for (const char *const *name = names; *name; name++)
			if (event_field(id, *name, &offset) && at->count < MAX_REFERENCES)
				at->offsets[at->count++] = offset;
	}
}

static void filter_free(struct filter *filter)
{
	trace_close(filter->trace);
	g_clear_pointer(&filter->pids, g_hash_table_unref);
	g_clear_pointer(&filter->qp_numbers, g_hash_table_unref);
	g_clear_pointer(&filter->qp_ids, g_hash_table_unref);
	g_clear_pointer(&filter->cq_ids, g_hash_table_unref);
	g_array_unref(filter->qps);
	g_ptr_array_unref(filter->patterns);
	g_hash_table_unref(filter->kernel_events);
	g_hash_table_unref(filter->threads);
	g_free(filter);
}

static char **parse(struct filter *filter, const char *summary, const GOptionEntry *entries,
		    int argc, char **argv)
{
	const GOptionEntry filters[] = {
		{"event", 'e', 0, G_OPTION_ARG_CALLBACK, parse_events,
		 "Only these events: names or globs, such as 'cm_*'", "NAME,..."},
		{"pid", 'p', 0, G_OPTION_ARG_CALLBACK, parse_numbers, "Only these processes",
		 "PID,..."},
		{"qp", 0, 0, G_OPTION_ARG_CALLBACK, parse_numbers,
		 "Only these QPs and their completions, by qp_num", "NUM,..."},
		{"qp-id", 0, 0, G_OPTION_ARG_CALLBACK, parse_numbers, "The same, by qp_id",
		 "ID,..."},
		{"cq", 0, 0, G_OPTION_ARG_CALLBACK, parse_numbers, "Only these CQs, by cq.id",
		 "ID,..."},
		{"since", 0, 0, G_OPTION_ARG_CALLBACK, parse_moment,
		 "From this time, as shown; +N counts from the start", "SECONDS"},
		{"until", 0, 0, G_OPTION_ARG_CALLBACK, parse_moment, "Before this time", "SECONDS"},
		{"errors", 0, 0, G_OPTION_ARG_NONE, &filter->errors_only, "Only failures"},
		{},
	};
	const struct syntax syntax = {
		.operands = "DIR...",
		.summary = summary,
		.tables = {entries, filters, cli_open_options},
		.data = filter,
	};

	return options_parse(&syntax, argc, argv);
}

struct filter *filter_open(const char *summary, const GOptionEntry *entries, int argc, char **argv)
{
	struct filter *filter = g_new0(struct filter, 1);
	char **dirs;

	filter->qps = g_array_new(FALSE, FALSE, sizeof(struct chosen_qp));
	filter->patterns = g_ptr_array_new_with_free_func(g_free);
	filter->kernel_events = g_hash_table_new(NULL, NULL);
	filter->threads = g_hash_table_new(NULL, NULL);
	dirs = parse(filter, summary, entries, argc, argv);
	filter->trace = dirs ? cli_open(dirs) : NULL;
	if (!filter->trace || !choose_events(filter)) {
		filter_free(filter);
		return NULL;
	}
	/* Ids are one series for all kinds, so a field that can name any object serves too. */
	find_references(filter->qp_id_at, (const char *[]){"qp_id", "queue_id", "object_id", NULL});
	find_references(filter->qp_number_at, (const char *[]){"qp_num", NULL});
	find_references(filter->cq_id_at,
			(const char *[]){"cq_id", "send_cq_id", "recv_cq_id", "object_id", NULL});
	filter->is_active = filter->names_events || filter->pids || filter->qp_numbers ||
			    filter->qp_ids || filter->cq_ids || filter->since.is_set ||
			    filter->until.is_set || filter->errors_only;
	return filter;
}

void filter_close(struct filter *filter)
{
	if (filter->has_ended)
		cli_tell_gaps(filter->trace);
	if (filter->has_ended && filter->is_active && !filter->has_matched)
		cli_message("no event passes the filters%s",
			    filter->qp_numbers ? "; --qp takes a qp_num, and --qp-id a qp_id" : "");
	filter_free(filter);
}

struct trace *filter_trace(const struct filter *filter)
{
	return filter->trace;
}

bool filter_errors_only(const struct filter *filter)
{
	return filter->errors_only;
}

static bool has(GHashTable *set, uint32_t number)
{
	return set && g_hash_table_contains(set, GUINT_TO_POINTER(number));
}

static uint32_t reference(const struct references *at, const struct event *event, int n)
{
	uint32_t number;

	memcpy(&number, (const char *)event->data + at[event->id].offsets[n], sizeof(number));
	return number;
}

static bool refers_to(const struct references *at, const struct event *event, GHashTable *set)
{
	for (int n = 0; n < at[event->id].count; n++)
		if (has(set, reference(at, event, n)))
			return true;
	return false;
}

static void learn_qp(struct filter *filter, const struct event *event)
{
	const struct ev_qp_create *create = event->data;
	struct chosen_qp qp = {event->process, create->qp_id, create->qp_num, create->send_cq_id,
			       create->recv_cq_id};

	/* The number passes to the new QP; 0 is no QP's. */
	for (unsigned int i = 0; i < filter->qps->len; i++) {
		struct chosen_qp *old = &g_array_index(filter->qps, struct chosen_qp, i);

		if (old->process == qp.process && old->number == qp.number &&
		    old->send_cq == qp.send_cq)
			old->number = 0;
	}
	if (has(filter->qp_ids, qp.id) || has(filter->qp_numbers, qp.number))
		g_array_append_val(filter->qps, qp);
}

static bool is_own_or_inherited(const struct chosen_qp *qp, const struct process *process)
{
	while (process && process != qp->process)
		process = process->parent;
	return process;
}

static bool concerns(const struct filter *filter, const struct chosen_qp *qp,
		     const struct event *event)
{
	if (!is_own_or_inherited(qp, event->process))
		return false;
	if (event->id == EV_completion) {
		const struct ev_completion *wc = event->data;

		/* Numbers repeat across devices, and an extended CQ may not give one. */
		return (wc->cq_id == qp->send_cq || wc->cq_id == qp->recv_cq) &&
		       (wc->qp_num == qp->number || wc->qp_num == EVENT_UNKNOWN);
	}
	for (int n = 0; n < filter->qp_id_at[event->id].count; n++)
		if (reference(filter->qp_id_at, event, n) == qp->id)
			return true;
	return !filter->qp_id_at[event->id].count && filter->qp_number_at[event->id].count &&
	       qp->number && reference(filter->qp_number_at, event, 0) == qp->number;
}

static bool is_of_chosen_qp(const struct filter *filter, const struct event *event)
{
	if (refers_to(filter->qp_id_at, event, filter->qp_ids) ||
	    refers_to(filter->qp_number_at, event, filter->qp_numbers))
		return true;
	for (unsigned int i = 0; i < filter->qps->len; i++)
		if (concerns(filter, &g_array_index(filter->qps, struct chosen_qp, i), event))
			return true;
	return false;
}

/* The ids that --cq and --qp-id take are the programs', and mean nothing to the kernel. */
static bool kernel_passes(const struct filter *filter, const struct event *event)
{
	const struct kernel_event *kernel = event->data;
	enum kernel_role qp = strcmp(kernel_word(kernel, ROLE_type), "QP") ? ROLE_qp_num : ROLE_id;

	return (!filter->names_events ||
		g_hash_table_contains(filter->kernel_events, kernel->type)) &&
	       (!filter->pids || has(filter->pids, event->thread) ||
		has(filter->threads, event->thread)) &&
	       !filter->cq_ids &&
	       (!(filter->qp_ids || filter->qp_numbers) ||
		has(filter->qp_numbers, kernel_number(kernel, qp)));
}

static bool passes(struct filter *filter, const struct event *event)
{
	int64_t time = event->time - trace_epoch(filter->trace);
	bool by_qp = filter->qp_ids || filter->qp_numbers;

	if (!filter->has_started) {
		filter->has_started = true;
		filter->since.ns += filter->since.is_relative ? time : 0;
		filter->until.ns += filter->until.is_relative ? time : 0;
	}
	if (by_qp && event->id == EV_qp_create)
		learn_qp(filter, event);
	if (event->id == EV_lost)
		return true;
	if (event->process && !event_descs[event->id].fast &&
	    has(filter->pids, event->process->pid))
		g_hash_table_add(filter->threads, GUINT_TO_POINTER(event->thread));
	if ((filter->since.is_set && time < filter->since.ns) ||
	    (filter->until.is_set && time >= filter->until.ns) ||
	    (filter->errors_only && !event_is_error(event)))
		return false;
	if (event->id == EV_kernel)
		return kernel_passes(filter, event);
	return (!filter->names_events || filter->events[event->id]) &&
	       (!filter->pids || (event->process && has(filter->pids, event->process->pid))) &&
	       (!filter->cq_ids || refers_to(filter->cq_id_at, event, filter->cq_ids)) &&
	       (!by_qp || is_of_chosen_qp(filter, event));
}

const struct event *filter_next(struct filter *filter, bool *chosen)
{
	const struct event *event = cli_next(filter->trace);

	*chosen = event && (!filter->is_active || passes(filter, event));
	filter->has_ended = !event;
	filter->has_matched |= *chosen;
	return event;
}
