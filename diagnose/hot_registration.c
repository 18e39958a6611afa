// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory that is registered for each transfer. */
#include "diagnose/kind.h"

#define MANY 32
/* A pool is registered all at once; a loop holds only a few of its MRs at a time. */
#define TURNOVER 4
#define COSTLY_PERCENT 5

static double percent(uint64_t part, uint64_t whole)
{
	return 100.0 * (double)part / (double)MAX(MAX(whole, part), 1);
}

static void judge(struct diagnosis *d, struct proc *proc, const struct tally *tally)
{
	uint64_t spent = tally->make_ns + tally->release_ns;
	uint64_t loop = elapsed(tally->first, MAX(tally->last, tally->last_release));
	struct draft *draft;

	if (tally->kind != OBJECT_MR || tally->released < MANY ||
	    tally->released < TURNOVER * tally->peak_live)
		return;
	draft = draft_open(d, "hot-registration",
			   percent(spent, loop) >= COSTLY_PERCENT ? SEVERITY_WARNING
								  : SEVERITY_NOTE,
			   proc, tally->first, tally->caller, "");
	if (!draft)
		return;
	summary(draft,
		"memory was registered at %s and deregistered again %s times, which took "
		"%.0f%% of the run",
		say_site(d, proc, tally->caller), text_count(tally->released).s,
		percent(spent, elapsed(proc->first, proc->last)));
	evidence(draft, "That is %s: %.0f%% of the %s from the first to the last.",
		 text_duration(spent).s, percent(spent, loop), text_duration(loop).s);
	evidence(draft,
		 "On average an MR had %s, and took %s to register and %s to deregister, at %s.",
		 say_bytes(d, tally->released_bytes / tally->released),
		 text_duration(tally->make_ns / tally->made).s,
		 text_duration(tally->release_ns / tally->released).s,
		 say_site(d, proc, tally->release_caller));
	if (tally->same_range)
		evidence(draft, "%s of them covered the same range as the one before.",
			 text_count(tally->same_range).s);
	advice(draft, "Register buffers once and reuse them, or cache the MRs; copy small messages "
		      "into a registered buffer, or send them inline.");
}

static void finish(struct diagnosis *d, struct proc *proc)
{
	for_each_tally(d, proc, judge);
}

const struct kind kind_hot_registration = {.finish = finish};
