// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/clocks.h"

#include "reader/text.h"

/* Beyond this, about 18 years, a difference is damage. Sums of a few of them cannot overflow. */
#define MAX_DIFFERENCE (INT64_C(1) << 59)
#define HOSTS_NAMED 4

/* The effect's time less the cause's, and the cause's. */
struct bound {
	int64_t delay;
	uint64_t time;
};

/* correction[cause] - correction[effect] <= delay */
struct link {
	/* The key. */
	uint64_t ends;
	unsigned int cause, effect;
	/* The least, and the one that says most of all later times, given the drift. */
	struct bound tightest, lasting;
};

enum direction {
	TO_EFFECTS,
	TO_CAUSES,
	DIRECTIONS
};

struct node {
	GPtrArray *links[DIRECTIONS];
	bool is_contradicted;
};

struct clocks {
	const GPtrArray *hosts;
	struct node *nodes;
	GHashTable *links;
	bool is_solved;
};

static struct host *host_at(const struct clocks *clocks, unsigned int index)
{
	return clocks->hosts->pdata[index];
}

struct clocks *clocks_new(const GPtrArray *hosts)
{
	struct clocks *clocks = g_new(struct clocks, 1);

	*clocks = (struct clocks){hosts, g_new0(struct node, hosts->len),
				  g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free)};
	for (unsigned int i = 0; i < hosts->len; i++)
		for (int way = 0; way < DIRECTIONS; way++)
			clocks->nodes[i].links[way] = g_ptr_array_new();
	return clocks;
}

void clocks_free(struct clocks *clocks)
{
	for (unsigned int i = 0; i < clocks->hosts->len; i++)
		for (int way = 0; way < DIRECTIONS; way++)
			g_ptr_array_unref(clocks->nodes[i].links[way]);
	g_hash_table_unref(clocks->links);
	g_free(clocks->nodes);
	g_free(clocks);
}

static int64_t drift(uint64_t from, uint64_t to)
{
	return (int64_t)((MAX(from, to) - MIN(from, to)) / (1000000 / CLOCK_DRIFT_PPM));
}

void clocks_add(struct clocks *clocks, const struct host *cause, uint64_t cause_time,
		const struct host *effect, uint64_t effect_time)
{
	uint64_t ends = (uint64_t)cause->index * clocks->hosts->len + effect->index;
	struct bound bound = {(int64_t)(effect_time - cause_time), cause_time};
	struct link *link = g_hash_table_lookup(clocks->links, &ends);
	uint64_t later;

	if (cause == effect || bound.delay < -MAX_DIFFERENCE || bound.delay > MAX_DIFFERENCE)
		return;
	if (!link) {
		link = g_new(struct link, 1);
		*link = (struct link){ends, cause->index, effect->index, bound, bound};
		g_hash_table_add(clocks->links, link);
		g_ptr_array_add(clocks->nodes[link->cause].links[TO_EFFECTS], link);
		g_ptr_array_add(clocks->nodes[link->effect].links[TO_CAUSES], link);
	}
	later = MAX(bound.time, link->lasting.time);
	if (bound.delay < link->tightest.delay)
		link->tightest = bound;
	if (bound.delay + drift(bound.time, later) <
	    link->lasting.delay + drift(link->lasting.time, later))
		link->lasting = bound;
}

/* The delay after the corrections so far: as it was seen if `time` is 0, else as it may be then. */
static int64_t delay_at(const struct clocks *clocks, const struct link *link, uint64_t time)
{
	int64_t correction = host_at(clocks, link->cause)->correction;
	int64_t delay = link->tightest.delay;

	if (time)
		delay = MIN(delay + drift(link->tightest.time + correction, time),
			    link->lasting.delay + drift(link->lasting.time + correction, time));
	return delay + host_at(clocks, link->effect)->correction - correction;
}

static unsigned int far_end(const struct link *link, enum direction way)
{
	return way == TO_EFFECTS ? link->effect : link->cause;
}

/*
 * The least sum of delays from the host to each other, or CLOCK_UNBOUNDED. With `within_group`,
 * only through its group. NULL if some round trip takes less than no time.
 */
static int64_t *least_delays(const struct clocks *clocks, const struct host *host,
			     enum direction way, uint64_t time, bool within_group)
{
	unsigned int count = clocks->hosts->len;
	int64_t *sums = g_new(int64_t, count);
	unsigned int *hops = g_new0(unsigned int, count);
	bool *queued = g_new0(bool, count);
	g_autoptr(GQueue) queue = g_queue_new();

	for (unsigned int i = 0; i < count; i++)
		sums[i] = i == host->index ? 0 : CLOCK_UNBOUNDED;
	g_queue_push_tail(queue, GUINT_TO_POINTER(host->index));
	while (queue->length) {
		unsigned int at = GPOINTER_TO_UINT(g_queue_pop_head(queue));
		const GPtrArray *links = clocks->nodes[at].links[way];

		queued[at] = false;
		for (unsigned int i = 0; i < links->len; i++) {
			unsigned int to = far_end(links->pdata[i], way);
			int64_t sum = sums[at] + delay_at(clocks, links->pdata[i], time);

			if (sum >= sums[to] ||
			    (within_group && host_at(clocks, to)->reference != host->reference))
				continue;
			hops[to] = hops[at] + 1;
			if (to == host->index || hops[to] >= count ||
			    ABS(sum) > 2 * MAX_DIFFERENCE) {
				g_free(sums);
				sums = NULL;
				goto out;
			}
			sums[to] = sum;
			if (!queued[to])
				g_queue_push_tail(queue, GUINT_TO_POINTER(to));
			queued[to] = true;
		}
	}
out:
	g_free(queued);
	g_free(hops);
	return sums;
}

/* By index, whether a chain of links leads there from the host. */
static bool *reach(const struct clocks *clocks, const struct host *host, enum direction way)
{
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(unsigned int));
	bool *reached = g_new0(bool, clocks->hosts->len);

	g_array_append_val(found, host->index);
	reached[host->index] = true;
	for (unsigned int n = 0; n < found->len; n++) {
		const GPtrArray *links =
			clocks->nodes[g_array_index(found, unsigned int, n)].links[way];

		for (unsigned int i = 0; i < links->len; i++) {
			unsigned int to = far_end(links->pdata[i], way);

			if (!reached[to])
				g_array_append_val(found, to);
			reached[to] = true;
		}
	}
	return reached;
}

/* Of struct host: those that the reference bounds from both sides, and itself. */
static GPtrArray *form_group(const struct clocks *clocks, const struct host *reference)
{
	bool *effects = reach(clocks, reference, TO_EFFECTS);
	bool *causes = reach(clocks, reference, TO_CAUSES);
	GPtrArray *group = g_ptr_array_new();

	for (unsigned int i = 0; i < clocks->hosts->len; i++) {
		if (effects[i] && causes[i]) {
			host_at(clocks, i)->reference = reference;
			g_ptr_array_add(group, host_at(clocks, i));
		}
	}
	g_free(causes);
	g_free(effects);
	return group;
}

/*
 * The greatest corrections that keep every cause first, and the least, are the sums to and from the
 * reference; and so their middle keeps every cause first too.
 */
static bool correct(const struct clocks *clocks, const GPtrArray *group, uint64_t time)
{
	g_autofree int64_t *ahead = least_delays(clocks, group->pdata[0], TO_EFFECTS, time, true);
	g_autofree int64_t *behind = least_delays(clocks, group->pdata[0], TO_CAUSES, time, true);
	bool agree = true;

	if (!ahead || !behind)
		return false;
	/* Clocks that contradict nothing may be far closer than the traffic can show. */
	for (unsigned int n = 0; n < group->len; n++) {
		const struct host *host = group->pdata[n];
		const GPtrArray *links = clocks->nodes[host->index].links[TO_EFFECTS];

		for (unsigned int i = 0; i < links->len; i++)
			agree &= delay_at(clocks, links->pdata[i], time) >= 0 ||
				 host_at(clocks, far_end(links->pdata[i], TO_EFFECTS))->reference !=
					 host->reference;
	}
	for (unsigned int n = 0; n < group->len; n++) {
		struct host *host = group->pdata[n];
		unsigned int i = host->index;

		host->correction = agree ? 0 : (behind[i] >> 1) + (-ahead[i] >> 1);
		host->uncertainty = MAX(behind[i] - host->correction, ahead[i] + host->correction);
	}
	return true;
}

/* When the first host's own bounds were taken. */
static uint64_t time_of_group(const struct clocks *clocks, const struct host *reference)
{
	const struct link *link = clocks->nodes[reference->index].links[TO_EFFECTS]->pdata[0];

	return link->tightest.time / 2 + link->lasting.time / 2;
}

void clocks_solve(struct clocks *clocks)
{
	clocks->is_solved = true;
	for (unsigned int i = 0; i < clocks->hosts->len; i++) {
		const struct host *reference = host_at(clocks, i);
		const struct node *node = &clocks->nodes[i];
		g_autoptr(GPtrArray) group = NULL;

		if (reference->reference || node->is_contradicted || !node->links[TO_EFFECTS]->len)
			continue;
		group = form_group(clocks, reference);
		/* Where clocks drift, no one correction may fit all the bounds as they were seen. */
		if (group->len > 1 && (correct(clocks, group, 0) ||
				       correct(clocks, group, time_of_group(clocks, reference))))
			continue;
		for (unsigned int n = 0; n < group->len; n++) {
			struct host *host = group->pdata[n];

			host->reference = NULL;
			clocks->nodes[host->index].is_contradicted = group->len > 1;
		}
	}
}

int64_t *clocks_margins(const struct clocks *clocks, const struct host *host, uint64_t time)
{
	int64_t *margins =
		host->reference ? least_delays(clocks, host, TO_EFFECTS, time, true) : NULL;

	if (margins)
		return margins;
	margins = g_new(int64_t, clocks->hosts->len);
	for (unsigned int i = 0; i < clocks->hosts->len; i++)
		margins[i] = i == host->index ? 0 : CLOCK_UNBOUNDED;
	return margins;
}

uint64_t clocks_doubt(const struct host *one, const struct host *other)
{
	if (one == other || one->reference != other->reference)
		return 0;
	return MAX(one->uncertainty, one->final_uncertainty) +
	       MAX(other->uncertainty, other->final_uncertainty);
}

/* Some of the hosts of a kind, by name. */
struct roll {
	GString *names;
	unsigned int count;
};

static void roll_add(struct roll *roll, const struct host *host)
{
	if (!roll->count)
		roll->names = g_string_new(NULL);
	if (roll->count++ < HOSTS_NAMED)
		g_string_append_printf(roll->names, "%s%s", roll->count > 1 ? ", " : "",
				       host->name);
}

static char *roll_call(struct roll *roll)
{
	if (roll->count > HOSTS_NAMED)
		g_string_append_printf(roll->names, " and %u more", roll->count - HOSTS_NAMED);
	return roll->count ? g_string_free(roll->names, false) : NULL;
}

static void finish_group(struct clocks *clocks, const struct host *reference, uint64_t end,
			 struct gaps *gaps)
{
	int64_t *ahead = least_delays(clocks, reference, TO_EFFECTS, end, true);
	int64_t *behind = least_delays(clocks, reference, TO_CAUSES, end, true);
	g_autofree char *names = NULL, *moved = NULL;
	int64_t most = 0, at_first = 0, at_last = 0;
	struct roll others = {};

	for (unsigned int i = reference->index + 1; i < clocks->hosts->len; i++) {
		struct host *host = host_at(clocks, i);

		if (host->reference != reference)
			continue;
		roll_add(&others, host);
		host->final_uncertainty = host->uncertainty;
		if (ahead && behind)
			host->final_uncertainty = MAX(host->uncertainty, MAX(ahead[i], behind[i]));
		most = MAX(most, ABS(host->correction));
		at_first = MAX(at_first, host->uncertainty);
		at_last = MAX(at_last, host->final_uncertainty);
	}
	g_free(behind);
	g_free(ahead);
	moved = most ? g_strdup_printf("were moved by %s%s to fit",
				       others.count > 1 ? "up to " : "", text_duration(most).s)
		     : g_strdup("already fit");
	names = roll_call(&others);
	gaps_add(gaps,
		 "Times on %s %s the clock of %s, going by their traffic. They may be off by %s, "
		 "and by %s at the trace's end if clocks drift by %d ppm.",
		 names, moved, reference->name, text_duration(at_first).s, text_duration(at_last).s,
		 CLOCK_DRIFT_PPM);
}

void clocks_finish(struct clocks *clocks, uint64_t end, struct gaps *gaps)
{
	g_autofree char *apart_names = NULL, *contradicted_names = NULL, *group_names = NULL;
	struct roll apart = {}, contradicted = {}, groups = {};

	if (clocks->hosts->len < 2)
		return;
	if (!clocks->is_solved) {
		gaps_add(gaps,
			 "The hosts' clocks were not aligned: each host's times are by its own "
			 "wall clock.");
		return;
	}
	for (unsigned int i = 0; i < clocks->hosts->len; i++) {
		const struct host *host = host_at(clocks, i);

		if (host->reference == host) {
			roll_add(&groups, host);
			finish_group(clocks, host, end, gaps);
		} else if (!host->reference) {
			roll_add(clocks->nodes[i].is_contradicted ? &contradicted : &apart, host);
		}
	}
	group_names = roll_call(&groups);
	apart_names = roll_call(&apart);
	contradicted_names = roll_call(&contradicted);
	if (groups.count > 1)
		gaps_add(gaps,
			 "The clocks of %s could not be aligned with each other: no traffic "
			 "links their groups.",
			 group_names);
	if (apart_names)
		gaps_add(gaps,
			 "Times on %s could not be aligned, and are by each host's own wall clock: "
			 "the start of the trace has no connection to another traced host.",
			 apart_names);
	if (contradicted_names)
		gaps_add(gaps,
			 "Times on %s could not be aligned, and are by each host's own wall clock: "
			 "no offset puts all their requests before the replies. Are the traces of "
			 "one run?",
			 contradicted_names);
}
