// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Findings from their first occurrence to the report: counted, withdrawn and sorted. */
#include "diagnose/kind.h"

/* LTTng places a loss only to within a packet. */
#define LOSS_MARGIN (1000 * MS)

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

static struct draft *occur(struct diagnosis *d, const char *kind, enum severity severity,
			   struct proc *proc, uint64_t time, uint64_t caller, const char *variant,
			   int error)
{
	const struct call_site *site = caller ? symbols_find(d->symbols, proc, caller) : NULL;
	struct identity identity = {kind, variant, site ? site->place : "",
				    site && site->outer_place ? site->outer_place : "", error};
	struct draft *draft = g_hash_table_lookup(d->by_identity, &identity);
	const uint64_t *earliest;

	/* If all its occurrences were withdrawn, its words are about one of those. */
	if (draft && !draft->finding.count) {
		g_ptr_array_set_size(draft->finding.evidence, 0);
		g_hash_table_remove_all(draft->procs);
		draft->flushes = draft->peer_errors = 0;
	}
	if (!draft) {
		draft = draft_new(d, kind, site);
		identity.variant = g_strdup(variant);
		g_hash_table_insert(d->by_identity, g_memdup2(&identity, sizeof(identity)), draft);
	}
	d->latest = draft;
	draft->finding.severity = MIN(draft->finding.severity, severity);
	earliest = g_hash_table_lookup(draft->procs, proc);
	if (!earliest || time < *earliest)
		g_hash_table_insert(draft->procs, proc, g_memdup2(&time, sizeof(time)));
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
	return occur(d, kind, severity, proc, time, caller, variant, 0);
}

struct draft *draft_failure(struct diagnosis *d, const char *kind, const struct failure *failure,
			    const char *variant)
{
	return occur(d, kind, SEVERITY_ERROR, failure->proc, failure->event->time, failure->caller,
		     variant, failure->error);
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

static enum severity final_severity(struct diagnosis *d, struct draft *draft)
{
	enum severity severity = draft->finding.severity;

	if (!draft->finding.count ||
	    (draft->rests_on && draft->proc->last_loss + LOSS_MARGIN > draft->rests_on))
		return SEVERITY_NONE;
	if (draft->forgiven >= draft->finding.count) {
		severity = MAX(severity, draft->if_forgiven);
		evidence(draft, "%s", draft->forgiveness);
	}
	return d->command_failed ? severity : MAX(severity, draft->if_command_succeeded);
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

	for (unsigned int i = d->drafts->len; i--;) {
		struct draft *draft = d->drafts->pdata[i];
		struct finding *finding = &draft->finding;

		finding->severity = final_severity(d, draft);
		if (finding->severity == SEVERITY_NONE)
			continue;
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
	g_free(draft);
}
