// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Objects that pile up from one call site. */
#include "diagnose/kind.h"

#define MANY 16
/* A pool serves at least this many times as long as it took to make. */
#define POOL_LIFE 10

/* A program that is cut short leaves its pools behind, so only growth counts against it. */
static bool grew_with_traffic(const struct tally *tally)
{
	return (tally->kind == OBJECT_MR || tally->kind == OBJECT_MW || tally->kind == OBJECT_AH) &&
	       tally->amid_traffic >= tally->made / 2;
}

/* All were made in one go, and the program then got on with its work. A leak grows as it works. */
static bool is_pool(struct diagnosis *d, struct proc *proc, const struct tally *tally)
{
	uint64_t making = elapsed(tally->first, tally->last);

	return tally->amid_traffic <= 1 &&
	       (proc_notes_of(d, proc)->completions > tally->completions ||
		elapsed(tally->last, proc->last) >= MAX(STALL, POOL_LIFE * making));
}

static void judge(struct diagnosis *d, struct proc *proc, const struct tally *tally)
{
	bool finished =
		tally->device_closed || (!proc->outlived_trace && !proc_ended_badly(d, proc));
	bool pool = is_pool(d, proc, tally);
	const char *kind = object_kind_name(tally->kind);
	bool is_mr = tally->kind == OBJECT_MR;
	struct draft *draft;

	if (tally->abandoned < MANY || proc->losses || proc->joined_late)
		return;
	draft = draft_open(d, "leak",
			   (finished && !pool) || grew_with_traffic(tally) ? SEVERITY_WARNING
									   : SEVERITY_NOTE,
			   proc, tally->first, tally->caller, kind);
	if (!draft)
		return;
	summary(draft, "%s%s %s at %s were never %s", say_count(d, tally->abandoned, kind),
		is_mr ? say(d, ", %s in all,", say_bytes(d, tally->abandoned_bytes)) : "",
		is_mr ? "registered" : "created", say_site(d, proc, tally->caller),
		is_mr ? "deregistered" : "destroyed");
	evidence(draft, "%s made %s there over %s, and the program released %s of them.",
		 say_call(tally->call), text_count(tally->made).s,
		 text_duration(elapsed(tally->first, tally->last)).s,
		 text_count(tally->released).s);
	if (pool)
		evidence(draft, "They were made in one go before the work that followed, as a pool "
				"is, and did not grow with it.");
	else if (!finished)
		evidence(draft,
			 "The program did not end normally, so it may have meant to release them.");
	advice(draft, "%s each one when its work is done, on error paths too%s.",
	       pool ? "Nothing, if they are meant to last as long as the process. Otherwise release"
		    : "Release",
	       is_mr ? ": an MR keeps its pages pinned even after the buffer is freed" : "");
}

static void finish(struct diagnosis *d, struct proc *proc)
{
	for_each_tally(d, proc, judge);
}

const struct kind kind_leak = {.finish = finish};
