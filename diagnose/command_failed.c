// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The command failed, and no error explains that: says so, and what each process was last doing. */
#include "diagnose/ending.h"
#include "reader/clocks.h"

#define MAX_PROCS_SHOWN 8
#define MAX_SHOWN 3

/* A crash, else a failure, else a stop; the earliest of those. */
static const struct command *choose_command(const struct diagnosis *d)
{
	const struct command *chosen = NULL;
	int best = -1;

	for (unsigned int i = 0; i < d->commands->len; i++) {
		const struct command *command = &g_array_index(d->commands, struct command, i);
		int rank = command_crash(command) ? 2 : !command_was_stopped(command);

		if (rank > best) {
			best = rank;
			chosen = command;
		}
	}
	return chosen;
}

static bool is_suspect(const struct diagnosis *d, const struct proc *proc)
{
	return !proc->outlived_trace && proc_ended_badly(d, proc);
}

/* Whether there are other suspects, and the first of them all certainly ended before each. */
static bool leads(struct diagnosis *d, const GPtrArray *suspects, const struct command *command)
{
	const struct proc *first = suspects->pdata[0];
	g_autofree int64_t *margins =
		clocks_margins(trace_clocks(d->trace), first->process->host, first->ended);
	/* One signal ends them all, a little apart. */
	uint64_t least = command_was_stopped(command) ? STALL : 0;

	for (unsigned int i = 1; i < suspects->len; i++) {
		const struct proc *other = suspects->pdata[i];
		const struct host *host = other->process->host;
		uint64_t margin = host == first->process->host ? 0 : margins[host->index];

		if (other->ended - first->ended <= MAX(least, margin))
			return false;
	}
	return suspects->len > 1;
}

static const char *say_outlook(struct diagnosis *d, const struct last_cq *cq)
{
	const char *list = NULL;

	if (cq->uncertain)
		return NULL;
	if (cq->owed)
		list = say(d, "%s not polled (the oldest is %s)",
			   say_count(d, cq->owed, "signaled send"),
			   say_old_send(d, &cq->oldest_owed));
	if (cq->unsignaled)
		list = say_list(d, list,
				say(d, "%s (the last is %s, and gives no completion)",
				    say_count(d, cq->unsignaled, "unsignaled send"),
				    say_old_send(d, &cq->last_unsignaled)));
	if (cq->receives)
		list = say_list(d, list,
				say(d, "%s posted", say_count(d, cq->receives, "receive")));
	return list ?: cq->wait.how ? "no request" : NULL;
}

static bool tell_cq(struct diagnosis *d, GString *text, const struct proc *proc,
		    const struct last_cq *cq, uint64_t since)
{
	const char *outlook = say_outlook(d, cq);
	bool waited = cq->wait.how && cq->wait.until > since;

	/* A CQ that was torn down in passing, long before the end. */
	if (waited && cq->wait.until - since < STALL &&
	    elapsed(cq->wait.until, proc->ended) >= STALL)
		return false;
	if (waited && since == proc->first)
		g_string_append_printf(text, " It %s.", say_wait(d, proc, &cq->wait));
	else if (waited)
		g_string_append_printf(text, " In the %s after its last post or completion, it %s.",
				       text_duration(cq->wait.until - since).s,
				       say_wait(d, proc, &cq->wait));
	if (outlook)
		g_string_append_printf(
			text, " CQ %u%s was left with %s.", cq->id,
			cq->disarmed ? ", not armed again after its last event," : "", outlook);
	if (waited && cq->gone_peer)
		g_string_append_printf(text, " The peer's QP, of %s, was already gone.",
				       say_proc(d, cq->gone_peer));
	else if (waited && cq->write.posted)
		g_string_append_printf(text, " Its peer had sent nothing that consumes a receive.");
	return waited || outlook;
}

static void tell_doings(struct diagnosis *d, GString *text, struct proc *proc, uint64_t since)
{
	const struct blocked_call *last = &proc_notes_of(d, proc)->last_call;
	unsigned int shown = 0;

	for (unsigned int i = 0; i < proc->blocked->len && shown < MAX_SHOWN; i++) {
		const struct blocked_call *call =
			&g_array_index(proc->blocked, struct blocked_call, i);

		if (call->call == CALL_ibv_get_cq_event)
			continue;
		g_string_append_printf(text, " Thread %u had been in %s at %s for %s.",
				       call->thread, say_call(call->call),
				       say_site(d, proc, call->caller),
				       text_duration(elapsed(call->since, proc->ended)).s);
		shown++;
	}
	if (last->caller && MAX(last->since, last->until) >= since && (!shown || !last->until))
		g_string_append_printf(text, " Its last call was %s.", say_last_call(d, proc));
	shown = 0;
	for (int waited = 1; waited >= 0; waited--)
		for_each_last_cq(cq, ending_of(d, proc))
			if ((cq->wait.how != WAIT_NONE) == waited && shown < MAX_SHOWN)
				shown += tell_cq(d, text, proc, cq, since);
}

static void tell_proc(struct diagnosis *d, struct draft *draft, struct proc *proc)
{
	g_autoptr(GString) text = g_string_new(say_proc(d, proc));
	uint64_t since = ending_quiet_since(d, proc);

	if (proc->outlived_trace)
		g_string_append(text, " has no end in the trace.");
	else
		g_string_append_printf(text, " %s at %s.", say_proc_end(d, proc),
				       say_time(d, proc->ended));
	if (!since)
		g_string_append(text, " Its last events may be missing.");
	else if (proc_ended_badly(d, proc))
		tell_doings(d, text, proc, since);
	evidence(draft, "%s", text->str);
}

static void tell_procs(struct diagnosis *d, struct draft *draft, const GPtrArray *procs)
{
	unsigned int shown = 0;

	for (int suspect = 1; suspect >= 0; suspect--)
		for (unsigned int i = 0; i < procs->len; i++)
			if (is_suspect(d, procs->pdata[i]) == suspect && shown++ < MAX_PROCS_SHOWN)
				tell_proc(d, draft, procs->pdata[i]);
	if (shown > MAX_PROCS_SHOWN)
		evidence(draft, "For the other %u, see `rdmatrace show --errors`.",
			 shown - MAX_PROCS_SHOWN);
}

static void advise(struct draft *draft, const struct command *command, bool has_warning)
{
	if (command_crash(command))
		advice(draft, "Find the crash with a debugger, a core dump or -fsanitize=address.");
	else if (has_warning)
		advice(draft,
		       "See whether a warning explains it, then the program's own messages.");
	else if (command_was_stopped(command))
		advice(draft, "Nothing, if it was meant to be stopped. If it hung, find who should "
			      "have given it what it was waiting for.");
	else
		advice(draft, "Read the program's own messages. If it gave up waiting, find who "
			      "should have given it what it was waiting for.");
}

static void tell(struct diagnosis *d, const struct command *command, const char *failure,
		 const GPtrArray *procs)
{
	g_autoptr(GHashTable) warned = drafts_procs(d, SEVERITY_WARNING);
	g_autoptr(GPtrArray) suspects = g_ptr_array_new();
	bool has_warning = g_hash_table_size(warned);
	struct draft *draft;
	struct proc *first;

	for (unsigned int i = 0; i < procs->len; i++)
		if (is_suspect(d, procs->pdata[i]))
			g_ptr_array_add(suspects, procs->pdata[i]);
	first = suspects->len ? suspects->pdata[0] : procs->pdata[procs->len - 1];
	draft = draft_open(d, "command-failed",
			   command_crash(command) ? SEVERITY_WARNING : SEVERITY_NOTE, first,
			   first->ended, 0, "");
	summary(draft, "%s%s", failure, has_warning ? "" : "; no RDMA fault was found");
	if (!has_warning && suspects->len && leads(d, suspects, command))
		summary(draft, "%s; %s was the first to end%s", draft->finding.summary,
			say_proc(d, first), first->exit == EXIT_UNKNOWN ? "" : " badly");
	tell_procs(d, draft, procs);
	advise(draft, command, has_warning);
}

static void conclude(struct diagnosis *d)
{
	const struct command *command = choose_command(d);
	g_autoptr(GHashTable) explained = NULL;
	g_autoptr(GPtrArray) procs = NULL;
	const char *failure;

	if (!command)
		return;
	failure = say(d, "%s%s %s", d->commands->len > 1 ? "a command" : "the command",
		      d->several_hosts ? say(d, " on %s", command->host->name) : "",
		      say_command_end(d, command));
	d->report->command_failure = text_escape(failure);
	explained = drafts_procs(d, SEVERITY_ERROR);
	procs = procs_by_end(d);
	if (procs->len && !g_hash_table_size(explained))
		tell(d, command, failure, procs);
}

const struct kind kind_command_failed = {.conclude = conclude};
