// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Pinning more than RLIMIT_MEMLOCK allows. ENOMEM below the limit is something else. */
#include "diagnose/kind.h"

#define SMALLEST_PAGE 4096ULL
#define LARGEST_PAGE 65536ULL
/* Adapters pin their queues too, which are seldom larger than this. */
#define QUEUE_BYTES (1ULL << 20)

static uint64_t pages_spanned(const struct ev_mr_alloc *mr, uint64_t page)
{
	return (mr->addr % page + MIN(mr->length, UINT64_MAX / 2) + page - 1) / page * page;
}

/* The trace does not give the size of a page, but all of these are multiples of it. */
static uint64_t largest_possible_page(const struct proc *proc, const struct proc_notes *notes)
{
	uint64_t bits = LARGEST_PAGE | notes->memlock.pinned;

	for (unsigned int i = 0; i < notes->mappings->len; i++)
		bits |= g_array_index(notes->mappings, struct mapping, i).start |
			g_array_index(notes->mappings, struct mapping, i).end;
	for (; proc; proc = proc->parent)
		for (unsigned int i = 0; i < proc->modules->len; i++)
			bits |= g_array_index(proc->modules, struct module, i).bias;
	return MAX(bits & -bits, SMALLEST_PAGE);
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct proc_notes *notes = proc_notes_of(d, failure->proc);
	const struct ev_memlock *memlock = &notes->memlock;
	const struct ev_mr_alloc *mr = failure->event->data;
	bool is_mr = failure->event->id == EV_mr_alloc;
	uint64_t room = elapsed(memlock->pinned, memlock->limit), page;
	struct draft *draft;
	const char *site;

	/* A limit of 0 gives EPERM. */
	if (!notes->has_memlock || memlock->exempt || memlock->limit == UINT64_MAX ||
	    (failure->error != ENOMEM && (failure->error != EPERM || memlock->limit)))
		return false;
	page = largest_possible_page(failure->proc, notes);
	if ((is_mr ? pages_spanned(mr, page) : QUEUE_BYTES) <= room)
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
	if (is_mr && pages_spanned(mr, SMALLEST_PAGE) <= room) {
		draft->finding.likely = true;
		summary(draft, "%s; pages likely have %s, and it then takes %s",
			draft->finding.summary, text_size(page).s,
			say_bytes(d, pages_spanned(mr, page)));
	}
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
