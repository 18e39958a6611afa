// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Findings from their first occurrence to the report: counted, withdrawn and sorted. */
#include "diagnose/kind.h"

/* LTTng places a loss only to within a packet. */
#define LOSS_MARGIN (1000 * MS)
/* Past this many, the provisional occurrences of a fault share their words. */
#define MAX_TWINS 1024

/* What makes two occurrences the same fault. The places are the symbols'. No text is NULL. */
struct identity {
	const char *kind, *variant, *place, *outer_place;
	int error;
};

static unsigned int hash_identity(const void *key)
{
	const struct identity *identity = key;

	return g_str_hash(identity->place) ^ 31 * g_str_hash(identity->variant) ^ identity->error;
}

static gboolean same_identity(const void *left, const void *right)
{
	const struct identity *a = left, *b = right;

	return a->error == b->error && !strcmp(a->kind, b->kind) &&
	       !strcmp(a->variant, b->variant) && !strcmp(a->place, b->place) &&
	       !strcmp(a->outer_place, b->outer_place);
}

static void identity_free(void *identity)
{
	g_free((char *)((struct identity *)identity)->variant);
	g_free(identity);
}

GHashTable *identities_new(void)
{
	return g_hash_table_new_full(hash_identity, same_identity, identity_free, NULL);
}

const char *severity_name(enum severity severity)
{
	static const char *const names[SEVERITIES] = {"error", "warning", "note"};

	return names[severity];
}

static struct draft *draft_new(struct diagnosis *d, const char *kind, const struct call_site *site)
{
	struct draft *draft = g_new0(struct draft, 1);

	draft->finding.kind = kind;
	draft->finding.severity = SEVERITY_NOTE;
	draft->finding.evidence = g_ptr_array_new_with_free_func(g_free);
	draft->procs = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (site) {
		draft->finding.site = text_escape(site->place);
		draft->finding.function = site->function ? text_escape(site->function) : NULL;
		draft->finding.inlined_at =
			site->outer_place ? text_escape(site->outer_place) : NULL;
		draft->site_lack = site->lack;
	}
	g_ptr_array_add(d->drafts, draft);
	return draft;
}

static struct draft *twin_of(struct diagnosis *d, struct draft *draft, const struct call_site *site)
{
	GPtrArray *twins = draft->twins = draft->twins ?: g_ptr_array_new();

	for (unsigned int i = 0; i < twins->len; i++)
		if (!((struct draft *)twins->pdata[i])->finding.count)
			return twins->pdata[i];
	if (twins->len < MAX_TWINS)
		g_ptr_array_add(twins, draft_new(d, draft->finding.kind, site));
	return twins->pdata[twins->len - 1];
}

static void note_onset(struct draft *draft, void *proc, uint64_t time)
{
	const uint64_t *earliest = g_hash_table_lookup(draft->procs, proc);

	if (!earliest || time < *earliest)
		g_hash_table_insert(draft->procs, proc, g_memdup2(&time, sizeof(time)));
}

static struct draft *occur(struct diagnosis *d, const char *kind, enum severity severity,
			   struct proc *proc, uint64_t time, uint64_t caller, const char *variant,
			   int error, bool is_provisional)
{
	const struct call_site *site = caller ? symbols_find(d->symbols, proc, caller) : NULL;
	struct identity identity = {kind, variant, site ? site->place : "",
				    site && site->outer_place ? site->outer_place : "", error};
	struct draft *draft = g_hash_table_lookup(d->by_identity, &identity);

	if (draft && draft->finding.count && is_provisional)
		draft = twin_of(d, draft, site);
	/* If all its occurrences were withdrawn, its words are about one of those. */
	if (draft && !draft->finding.count) {
		g_ptr_array_set_size(draft->finding.evidence, 0);
		g_hash_table_remove_all(draft->procs);
		draft->flushes = draft->peer_errors = 0;
		draft->finding.severity = SEVERITY_NOTE;
	}
	if (!draft) {
		draft = draft_new(d, kind, site);
		identity.variant = g_strdup(variant);
		g_hash_table_insert(d->by_identity, g_memdup2(&identity, sizeof(identity)), draft);
	}
	d->latest = draft;
	draft->finding.severity = MIN(draft->finding.severity, severity);
	note_onset(draft, proc, time);
	if (draft->finding.count++)
		return NULL;
	draft->finding.time = time;
	draft->finding.process = proc->process;
	draft->proc = proc;
	return draft;
}

struct draft *draft_open(struct diagnosis *d, const char *kind, enum severity severity,
			 struct proc *proc, uint64_t time, uint64_t caller, const char *variant)
{
	return occur(d, kind, severity, proc, time, caller, variant, 0, false);
}

struct draft *draft_open_provisional(struct diagnosis *d, const char *kind, enum severity severity,
				     struct proc *proc, uint64_t time, uint64_t caller,
				     const char *variant)
{
	return occur(d, kind, severity, proc, time, caller, variant, 0, true);
}

struct draft *draft_failure(struct diagnosis *d, const char *kind, const struct failure *failure,
			    const char *variant)
{
	return occur(d, kind, SEVERITY_ERROR, failure->proc, failure->event->time, failure->caller,
		     variant, failure->error, false);
}

#define ESCAPED(format) \
	({ \
		va_list args; \
		va_start(args, format); \
		char *text = text_escape_vprintf(format, args); \
		va_end(args); \
		text; \
	})

void summary(struct draft *draft, const char *format, ...)
{
	char *words = ESCAPED(format);

	g_free(draft->finding.summary);
	draft->finding.summary = words;
}

void evidence(struct draft *draft, const char *format, ...)
{
	g_ptr_array_add(draft->finding.evidence, ESCAPED(format));
}

void advice(struct draft *draft, const char *format, ...)
{
	g_free(draft->finding.advice);
	draft->finding.advice = ESCAPED(format);
}

void draft_withdraw(struct draft **draft)
{
	if (*draft)
		(*draft)->finding.count--;
	*draft = NULL;
}

static void tell_flushes(struct diagnosis *d, struct draft *draft)
{
	struct finding *finding = &draft->finding;
	const char *flushes = say(d, "%s", text_count(draft->flushes).s);

	if (draft->flushes && (draft->only_flushes || finding->count > 1))
		summary(draft, "%s; %s flushed as a result", finding->summary,
			say_count(d, draft->flushes, "request"));
	else if (draft->flushes == 1)
		summary(draft, "%s; the 1 error after it is its flush", finding->summary);
	else if (draft->flushes)
		summary(draft, "%s; the %s errors after it are its flushes", finding->summary,
			flushes);
	if (draft->peer_errors)
		evidence(draft, "It also explains %s at the other end.",
			 say_count(d, draft->peer_errors, "error completion"));
}

bool proc_lost_since(const struct proc *proc, uint64_t time)
{
	return proc->losses && proc->last_loss + LOSS_MARGIN > time;
}

static bool has_bad_end(const struct diagnosis *d, const struct draft *draft)
{
	GHashTableIter iter;
	void *proc;

	g_hash_table_iter_init(&iter, draft->procs);
	while (g_hash_table_iter_next(&iter, &proc, NULL))
		if (proc_ended_badly(d, proc))
			return true;
	return false;
}

static enum severity final_severity(const struct diagnosis *d, const struct draft *draft)
{
	enum severity severity = draft->finding.severity;

	if (!draft->finding.count || (draft->needs_bad_end && !has_bad_end(d, draft)) ||
	    (draft->rests_on && proc_lost_since(draft->proc, draft->rests_on)))
		return SEVERITY_NONE;
	if (draft->forgiven >= draft->finding.count)
		severity = MAX(severity, draft->if_forgiven);
	return d->command_failed ? severity : MAX(severity, draft->if_command_succeeded);
}

GHashTable *drafts_procs(struct diagnosis *d, enum severity severity)
{
	GHashTable *procs = g_hash_table_new(NULL, NULL);

	for (unsigned int i = 0; i < d->drafts->len; i++) {
		const struct draft *draft = d->drafts->pdata[i];
		GHashTableIter iter;
		void *proc;

		if (final_severity(d, draft) > severity)
			continue;
		g_hash_table_iter_init(&iter, draft->procs);
		while (g_hash_table_iter_next(&iter, &proc, NULL))
			g_hash_table_add(procs, proc);
	}
	return procs;
}

static void absorb(struct draft *draft, struct draft *twin)
{
	GHashTableIter iter;
	void *proc, *time;

	draft->finding.severity = MIN(draft->finding.severity, twin->finding.severity);
	draft->finding.count += twin->finding.count;
	draft->flushes += twin->flushes;
	draft->peer_errors += twin->peer_errors;
	g_hash_table_iter_init(&iter, twin->procs);
	while (g_hash_table_iter_next(&iter, &proc, &time))
		note_onset(draft, proc, *(uint64_t *)time);
	twin->finding.count = 0;
}

/* The earliest occurrence that stands speaks for all that do. */
static void merge_twins(struct draft *draft)
{
	GPtrArray *twins = draft->twins;

	for (unsigned int i = 0; twins && i < twins->len; i++) {
		struct draft *twin = twins->pdata[i];

		if (!twin->finding.count)
			continue;
		if (draft->finding.count && draft->finding.time <= twin->finding.time) {
			absorb(draft, twin);
			continue;
		}
		if (draft->finding.count)
			absorb(twin, draft);
		draft = twin;
	}
}

static int by_severity_then_time(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left;
	const struct finding *b = *(struct finding *const *)right;

	if (a->severity != b->severity)
		return a->severity < b->severity ? -1 : 1;
	return (a->time > b->time) - (a->time < b->time);
}

void drafts_publish(struct diagnosis *d)
{
	struct report *report = d->report;

	for (unsigned int i = 0; i < d->drafts->len; i++)
		merge_twins(d->drafts->pdata[i]);
	for (unsigned int i = d->drafts->len; i--;) {
		struct draft *draft = d->drafts->pdata[i];
		struct finding *finding = &draft->finding;

		finding->severity = final_severity(d, draft);
		if (finding->severity == SEVERITY_NONE)
			continue;
		if (draft->forgiven >= finding->count)
			evidence(draft, "%s", draft->forgiveness);
		tell_flushes(d, draft);
		finding->who = text_escape(say_proc(d, draft->proc));
		finding->processes = g_hash_table_size(draft->procs);
		report->counts[finding->severity]++;
		d->site_lacks |= draft->site_lack;
		g_ptr_array_insert(report->findings, 0, g_ptr_array_steal_index(d->drafts, i));
	}
	g_ptr_array_sort(report->findings, by_severity_then_time);
	first_failure_judge(d);
}

void draft_free(void *pointer)
{
	struct draft *draft = pointer;

	g_free(draft->finding.who);
	g_free(draft->finding.site);
	g_free(draft->finding.function);
	g_free(draft->finding.inlined_at);
	g_free(draft->finding.summary);
	g_free(draft->finding.advice);
	g_ptr_array_unref(draft->finding.evidence);
	g_hash_table_unref(draft->procs);
	g_clear_pointer(&draft->twins, g_ptr_array_unref);
	g_free(draft);
}
