// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Pinning more than RLIMIT_MEMLOCK allows. ENOMEM below the limit is something else. */
#include "diagnose/kind.h"

#define PAGE 4096ULL
/* Adapters pin their queues too, which are seldom larger than this. */
#define QUEUE_BYTES (1ULL << 20)

static uint64_t pages_spanned(const struct ev_mr_alloc *mr)
{
	return (mr->addr % PAGE + MIN(mr->length, UINT64_MAX / 2) + PAGE - 1) / PAGE * PAGE;
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct proc_notes *notes = proc_notes_of(d, failure->proc);
	const struct ev_memlock *memlock = &notes->memlock;
	const struct ev_mr_alloc *mr = failure->event->data;
	bool is_mr = failure->event->id == EV_mr_alloc;
	struct draft *draft;
	const char *site;

	/* A limit of 0 gives EPERM. */
	if (!notes->has_memlock || memlock->exempt || memlock->limit == UINT64_MAX ||
	    (failure->error != ENOMEM && (failure->error != EPERM || memlock->limit)) ||
	    (is_mr ? pages_spanned(mr) : QUEUE_BYTES) <= elapsed(memlock->pinned, memlock->limit))
		return false;
	draft = draft_failure(d, "memlock-limit", failure, "");
	if (is_mr)
		await_registration(d, failure);
	if (!draft)
		return true;
	site = say_site(d, failure->proc, failure->caller);
	draft->finding.likely = !is_mr;
	if (is_mr)
		summary(draft,
			"%s at %s asked for %s with %s pinned already, and RLIMIT_MEMLOCK "
			"allows %s",
			failure->call, site, say_bytes(d, mr->length),
			say_bytes(d, memlock->pinned), say_bytes(d, memlock->limit));
	else
		summary(draft,
			"%s at %s likely could not pin its queue: %s are pinned, and "
			"RLIMIT_MEMLOCK allows %s",
			failure->call, site, say_bytes(d, memlock->pinned),
			say_bytes(d, memlock->limit));
	evidence(draft, "It failed with %s, and the process lacks CAP_IPC_LOCK.",
		 say_errno(d, failure->error));
	evidence(draft,
		 "Its live MRs cover %s. Each counts in whole pages, even where they overlap.",
		 say_bytes(d, failure->proc->pinned));
	advice(draft,
	       "Raise the limit: `ulimit -l unlimited`, memlock in limits.conf, "
	       "LimitMEMLOCK=infinity for a service, or `--ulimit memlock=-1` for a container. "
	       "Or register less at a time.");
	return true;
}

static void note_limit(struct diagnosis *d, const struct event *event, struct proc *proc,
		       struct object *object)
{
	proc_notes_of(d, proc)->memlock = *EVENT_DATA(event, memlock);
	proc_notes_of(d, proc)->has_memlock = true;
}

const struct kind kind_memlock_limit = {.failure = failure, .on[EV_memlock] = note_limit};
