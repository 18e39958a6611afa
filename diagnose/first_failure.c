// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Who failed first, if the hosts' clocks are close enough to tell. */
#include "diagnose/kind.h"
#include "reader/clocks.h"

struct onset {
	const struct draft *draft;
	struct proc *proc;
	uint64_t time;
};

static void offer(struct onset *onsets, struct onset new)
{
	struct onset *old = &onsets[new.proc->process->host->index];

	if (!old->draft || new.time < old->time)
		*old = new;
}

/* By host index. An occurrence need not be judged in the order in which it happened. */
static void find_onsets(const struct report *report, struct onset *onsets)
{
	for (unsigned int i = 0; i < report->counts[SEVERITY_ERROR]; i++) {
		const struct draft *draft = report->findings->pdata[i];
		GHashTableIter iter;
		void *key, *value;

		if (draft->departed) {
			offer(onsets,
			      (struct onset){draft, draft->departed, draft->departed->ended});
			continue;
		}
		g_hash_table_iter_init(&iter, draft->procs);
		while (g_hash_table_iter_next(&iter, &key, &value))
			offer(onsets, (struct onset){draft, key, *(uint64_t *)value});
	}
}

/* The earliest of the other hosts' errors that may really have come before `first`, or NULL. */
static const struct onset *find_rival(const struct onset *onsets, unsigned int hosts,
				      const struct onset *first, const int64_t *margins)
{
	const struct onset *rival = NULL;

	for (unsigned int i = 0; i < hosts; i++)
		if (onsets[i].draft && &onsets[i] != first &&
		    (int64_t)(onsets[i].time - first->time) <= margins[i] &&
		    (!rival || onsets[i].time < rival->time))
			rival = &onsets[i];
	return rival;
}

static void judge(struct diagnosis *d, const struct onset *onsets, unsigned int hosts)
{
	struct report *report = d->report;
	const struct onset *first = NULL, *rival;
	g_autofree int64_t *margins = NULL;
	int64_t margin;

	for (unsigned int i = 0; i < hosts; i++)
		if (onsets[i].draft && (!first || onsets[i].time < first->time))
			first = &onsets[i];
	if (!first || (hosts == 1 && first->proc->process->rank < 0))
		return;
	margins = clocks_margins(trace_clocks(d->trace), first->proc->process->host, first->time);
	rival = find_rival(onsets, hosts, first, margins);
	if (!rival) {
		report->first_failure = &first->draft->finding;
		report->first_departed = first->draft->departed;
		report->first_to_fail = text_escape(say_proc(d, first->proc));
		return;
	}
	margin = margins[rival->proc->process->host->index];
	report->order_unknown = text_escape(say(
		d, "Who failed first cannot be told: %s seems %s ahead of %s, but their clocks %s.",
		say_proc(d, first->proc), text_duration(rival->time - first->time).s,
		say_proc(d, rival->proc),
		margin == CLOCK_UNBOUNDED ? "are not aligned"
					  : say(d, "may differ by %s", text_duration(margin).s)));
}

void first_failure_judge(struct diagnosis *d)
{
	unsigned int hosts = trace_hosts(d->trace)->len;
	struct onset *onsets = g_new0(struct onset, hosts);

	find_onsets(d->report, onsets);
	judge(d, onsets, hosts);
	g_free(onsets);
}
