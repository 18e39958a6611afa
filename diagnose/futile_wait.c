// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A process failed, or was killed, while it waited for a completion that nothing could give. An idle
 * program waits too, so each case needs a sign of what the program had meant to wait for.
 */
#include "diagnose/ending.h"

#define NAME "futile-wait"
/* A program may well look at its CQ after each post. */
#define POLLS_PER_POST 16

static bool is_long(const struct last_cq *cq, uint64_t since)
{
	const struct cq_wait *wait = &cq->wait;

	if (elapsed(since, wait->until) < STALL || wait->how == WAIT_ARMED)
		return false;
	return !wait->polls || wait->polls >= POLLS_PER_POST * MAX(cq->unsignaled, 1);
}

static struct draft *open_wait(struct diagnosis *d, struct proc *proc, const struct last_cq *cq,
			       uint64_t since, const struct old_send *send, const char *variant)
{
	struct draft *draft = draft_open(d, NAME, SEVERITY_WARNING, proc, since,
					 send->poster == proc ? send->caller : 0, variant);

	if (!draft)
		return NULL;
	draft->finding.likely = true;
	evidence(draft, "In the %s after its last post or completion, the program %s.",
		 text_duration(elapsed(since, cq->wait.until)).s, say_wait(d, proc, &cq->wait));
	if (proc->exit != EXIT_UNKNOWN)
		evidence(draft, "It then %s.", say_proc_end(d, proc));
	return draft;
}

static void tell_unsignaled(struct diagnosis *d, struct proc *proc, const struct last_cq *cq,
			    uint64_t since)
{
	const struct old_send *send = &cq->last_unsignaled;
	struct draft *draft = open_wait(d, proc, cq, since, send, "unsignaled");

	if (!draft)
		return;
	summary(draft,
		"the program likely waits for %s, which is not signaled and gives no completion",
		say_old_send(d, send));
	evidence(draft,
		 "QP %u has sq_sig_all 0. CQ %u never had a completion, and no signaled send or "
		 "receive was posted that could give it one.",
		 send->qp_num, cq->id);
	advice(draft, "Set IBV_SEND_SIGNALED on each request that the program waits for, or "
		      "create the QP with sq_sig_all 1.");
}

static void tell_wrong_cq(struct diagnosis *d, struct proc *proc, const struct last_cq *cq,
			  const struct last_cq *right, uint64_t since)
{
	const struct old_send *send = &right->oldest_owed;
	struct draft *draft = open_wait(d, proc, cq, since, send, "wrong CQ");

	if (!draft)
		return;
	summary(draft, "the program likely waits on the wrong CQ: %s completes on CQ %u, not %u",
		say_old_send(d, send), right->id, cq->id);
	evidence(draft,
		 "No signaled send or receive was posted that could complete on CQ %u, and CQ %u "
		 "was not polled after the post.",
		 cq->id, right->id);
	advice(draft, "Poll the CQ that QP %u was given as its send_cq.", send->qp_num);
}

static void tell_plain_write(struct diagnosis *d, struct proc *proc, const struct last_cq *cq,
			     uint64_t since)
{
	struct draft *draft = open_wait(d, proc, cq, since, &cq->write, "plain write");

	if (!draft)
		return;
	summary(draft, "the program likely waits for %s, which completes no receive",
		say_old_send(d, &cq->write));
	evidence(draft,
		 "That WRITE went into the buffer of the posted receive. QP %u of %s sent nothing "
		 "that consumes a receive.",
		 cq->write.qp_num, say_proc(d, cq->write.poster));
	advice(draft, "Use IBV_WR_RDMA_WRITE_WITH_IMM or a SEND to tell the receiver: a plain "
		      "WRITE gives it no completion.");
}

static bool is_neglected(const struct last_cq *cq, const struct last_cq *waited)
{
	return cq->owed && !cq->uncertain && !cq->wait.how &&
	       cq->last_looked < cq->oldest_owed.posted &&
	       cq->owed_until + STALL > waited->wait.until;
}

static void judge(struct diagnosis *d, struct proc *proc)
{
	const struct last_cq *barren = NULL, *written = NULL;
	const struct ending *ending = ending_of(d, proc);
	uint64_t since = ending_quiet_since(d, proc);

	if (!since || ending->overflowed)
		return;
	for_each_last_cq(cq, ending) {
		bool is_written = cq->write_hit_receive && !cq->completions &&
				  is_long(cq, MAX(since, cq->write.posted));

		/* Any other wait that can be answered may be the one that the program is in. */
		if (cq->wait.how && (cq->uncertain || cq->owed || (cq->receives && !is_written)))
			return;
		if (is_written)
			written = cq;
		else if (is_long(cq, since) && (!barren || cq->unsignaled))
			barren = cq;
	}
	if (written) {
		tell_plain_write(d, proc, written, since);
		return;
	}
	if (barren && barren->unsignaled && !barren->completions) {
		tell_unsignaled(d, proc, barren, since);
		return;
	}
	for_each_last_cq(cq, ending)
		if (barren && is_neglected(cq, barren)) {
			tell_wrong_cq(d, proc, barren, cq, since);
			return;
		}
}

static void conclude(struct diagnosis *d)
{
	g_autoptr(GHashTable) explained = drafts_procs(d, SEVERITY_ERROR);
	g_autoptr(GPtrArray) procs = procs_by_end(d);

	for (unsigned int i = 0; i < procs->len; i++)
		if (proc_ended_badly(d, procs->pdata[i]) &&
		    !g_hash_table_contains(explained, procs->pdata[i]))
			judge(d, procs->pdata[i]);
}

const struct kind kind_futile_wait = {.conclude = conclude};
