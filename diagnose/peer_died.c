// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A process ended with a connection open, and its peer got no error completion. An end by _exit or
 * by SIGTERM looks just like a crash, so the severity comes from what it did to the survivor.
 */
#include "diagnose/ending.h"

/* The recorder ends this long after its command's processes, at most. */
#define WIND_UP (2000 * MS)
/* A sound program may leave its last few sends unconfirmed. */
#define MANY_SENDS 16

/* A forked child can keep the QP for longer than its owner lives. */
static bool went_with_owner(const struct qp *qp)
{
	const struct proc *owner = qp->object.owner;
	const struct cm_id *id = qp->cm_id;

	return qp->object.fate == FATE_PROCESS_ENDED && !owner->outlived_trace &&
	       qp->object.destroyed == owner->ended && !qp->stopped && !qp->failed &&
	       !(owner->exit == EXIT_CALLED && !owner->exit_status) &&
	       !(id && (id->steps[STEP_DISCONNECT] || id->steps[STEP_DISCONNECTED]));
}

static bool awaits_own_send(const struct qp *qp)
{
	const struct cq *cq = qp->sq.cq;

	for (const struct request *request = qp->sq.head; request; request = request->next)
		if (request->signaled)
			return cq && cq->idle_reported > MAX(cq->last_poll, request->posted);
	return false;
}

/* An answer after its last post would have confirmed them all. */
static bool is_streaming(struct qp *qp)
{
	return qp->sq.depth >= MANY_SENDS &&
	       qp->sq.last_post > qp_receive_queue(qp)->last_success &&
	       elapsed(qp->sq.last_post, qp->object.destroyed) < STALL;
}

/* The end that accepted a connection answers requests, and may well have the last word. */
static bool awaits_answer(struct qp *qp)
{
	return qp->received && qp->messages > qp->received &&
	       qp->sq.last_post > qp_receive_queue(qp)->last_success &&
	       !(qp->cm_id && qp->cm_id->listen_id);
}

static void find_amid(struct diagnosis *d, struct parting *parting, struct qp *dead, struct qp *qp)
{
	bool counted = queue_is_whole(&qp->sq) && queue_is_whole(qp_receive_queue(qp)) &&
		       queue_is_whole(qp_receive_queue(dead)) && !dead->object.bypassed &&
		       dead->object.owner->classes & qp->object.owner->classes & CLASS_CQ;

	parting->sent = qp->messages;
	parting->received = qp->received;
	if (counted && qp->delivered > dead->received)
		parting->amid = AMID_UNPOLLED;
	else if (counted && awaits_answer(qp))
		parting->amid = AMID_UNANSWERED;
	else if (notes_of(d, &dead->object)->awaited_own_send)
		parting->amid = AMID_OWN_SEND;
	else if (counted && notes_of(d, &dead->object)->was_streaming)
		parting->amid = AMID_STREAM;
}

/* The survivor's QP is ending now, with its requests still queued. */
static void find_wait(struct diagnosis *d, struct parting *parting, const struct qp *dead,
		      struct qp *qp)
{
	uint64_t busy_until = proc_notes_of(d, qp->object.owner)->last_success;
	uint64_t death = dead->object.destroyed;

	if (!qp->rq.cq || !qp_receive_queue(qp)->depth || qp->stopped || qp->failed)
		return;
	parting->wait = cq_last_wait(qp->rq.cq, qp->object.destroyed);
	if (elapsed(MAX(death, busy_until), parting->wait.until) < STALL)
		return;
	parting->waited = parting->wait.until - death;
	parting->hung = busy_until < death + STALL;
}

static unsigned int gravity(const struct parting *parting)
{
	if (!parting->survivor)
		return 0;
	return 1 + (parting->waited != 0) + (parting->amid ? 2 + 2 * parting->hung : 0);
}

static void consider(struct diagnosis *d, struct qp *dead, struct qp *qp, bool is_ending)
{
	struct parting parting = {.survivor = qp->object.owner,
				  .qp_num = dead->qp_num,
				  .survivor_qp_num = qp->qp_num};
	const struct cm_id *id = qp->cm_id;
	struct ending *ending;

	if (!went_with_owner(dead))
		return;
	if (id && elapsed(id->steps[STEP_DISCONNECT] ?: UINT64_MAX, id->steps[STEP_DISCONNECTED]))
		return;
	parting.told = id ? id->steps[STEP_DISCONNECTED] : 0;
	find_amid(d, &parting, dead, qp);
	if (is_ending)
		find_wait(d, &parting, dead, qp);
	if (!parting.waited && !(parting.told && parting.amid))
		return;
	ending = ending_of(d, dead->object.owner);
	if (gravity(&parting) > gravity(&ending->parting))
		ending->parting = parting;
}

/* The recorder notices a death late, so the survivor's QP can be the first to end. */
static void ended(struct diagnosis *d, struct object *object)
{
	struct qp *qp = OBJECT_AS(qp, object), *peer = qp->peer;

	if (!peer || peer->object.owner == object->owner)
		return;
	if (went_with_owner(qp)) {
		notes_of(d, object)->awaited_own_send = awaits_own_send(qp);
		notes_of(d, object)->was_streaming = is_streaming(qp);
	}
	if (peer->object.fate == FATE_ALIVE)
		return;
	consider(d, peer, qp, true);
	consider(d, qp, peer, false);
}

/* Its command was stopped just then, and the survivor was not what kept that command going. */
static bool was_stopped(const struct diagnosis *d, const struct proc *dead,
			const struct parting *parting)
{
	const struct proc *survivor = parting->survivor;

	for (unsigned int i = 0; i < d->commands->len; i++) {
		const struct command *command = &g_array_index(d->commands, struct command, i);

		if (command_was_stopped(command) && command->host == dead->process->host &&
		    command->time - dead->ended < WIND_UP &&
		    !(parting->waited && survivor->process->host == command->host &&
		      survivor->ended <= command->time))
			return true;
	}
	return false;
}

static enum severity weigh(const struct diagnosis *d, const struct proc *dead,
			   const struct parting *parting)
{
	const struct proc *survivor = parting->survivor;
	bool failed = proc_ended_badly(d, survivor);

	if (was_stopped(d, dead, parting) || proc_lost_since(dead, dead->last) ||
	    proc_lost_since(survivor, MIN(dead->last, survivor->last)))
		return SEVERITY_NONE;
	if (!parting->amid)
		return failed && proc_ended_badly(d, dead) ? SEVERITY_NOTE : SEVERITY_NONE;
	if (!failed || !proc_ended_badly(d, dead))
		return SEVERITY_NOTE;
	/* An arm does not prove that the survivor waited, nor a stream that more was to come. */
	if (parting->hung && (parting->wait.how == WAIT_ARMED || parting->amid == AMID_STREAM))
		return SEVERITY_WARNING;
	if (parting->hung)
		return SEVERITY_ERROR;
	/* One that was killed too may have been killed at the same time. */
	return parting->told && survivor->exit != EXIT_ABRUPT ? SEVERITY_WARNING : SEVERITY_NOTE;
}

static void tell_amid(struct diagnosis *d, struct draft *draft, const struct parting *parting)
{
	if (parting->amid == AMID_UNPOLLED)
		evidence(draft, "The survivor's last message had arrived, and was never polled.");
	else if (parting->amid == AMID_UNANSWERED)
		evidence(draft, "The survivor had sent %s and received %s; its last got no answer.",
			 say_count(d, parting->sent, "message"), text_count(parting->received).s);
	else if (parting->amid == AMID_OWN_SEND)
		evidence(draft, "It was still polling for a send of its own when it ended.");
	else if (parting->amid == AMID_STREAM)
		evidence(draft, "It had just posted, and had yet to see %u or more sends complete.",
			 MANY_SENDS);
}

static void tell(struct diagnosis *d, struct proc *dead, const struct parting *parting,
		 enum severity severity)
{
	struct draft *draft =
		draft_open(d, "peer-died", severity, dead, dead->ended, 0, severity_name(severity));
	struct proc *survivor = parting->survivor;
	const char *last_call;

	if (!draft)
		return;
	summary(draft, "%s %s %s, and %s %s", say_proc(d, dead), say_proc_end(d, dead),
		parting->amid ? "in mid-conversation" : "with its connection open",
		say_proc(d, survivor),
		parting->waited ? say(d, "waited on that connection for another %s",
				      text_duration(parting->waited).s)
				: "got DISCONNECTED");
	evidence(draft,
		 "Its QP %u was connected to the survivor's QP %u, and was neither disconnected "
		 "nor destroyed.",
		 parting->qp_num, parting->survivor_qp_num);
	tell_amid(d, draft, parting);
	last_call = say_last_call(d, dead);
	if (last_call && !proc_notes_of(d, dead)->last_call.until)
		evidence(draft, "Its last call was %s.", last_call);
	if (parting->waited)
		evidence(draft, "With receives posted, the survivor %s.",
			 say_wait(d, survivor, &parting->wait));
	if (survivor->exit != EXIT_UNKNOWN)
		evidence(draft, "The survivor then %s.", say_proc_end(d, survivor));
	advice(draft,
	       "%s why that process ended, from its own messages, a core dump or the kernel's log "
	       "of processes killed for memory.%s",
	       severity == SEVERITY_NOTE ? "If that was not meant, find out" : "Find out",
	       parting->waited ? " A posted receive never times out: have the survivor act on "
				 "DISCONNECTED or on a closed socket, or give its wait a deadline."
			       : "");
}

static void conclude(struct diagnosis *d)
{
	g_autoptr(GHashTable) explained = drafts_procs(d, SEVERITY_ERROR);
	g_autoptr(GPtrArray) procs = procs_by_end(d);

	for (unsigned int i = 0; i < procs->len; i++) {
		struct proc *dead = procs->pdata[i];
		const struct parting *parting = &ending_of(d, dead)->parting;
		enum severity severity =
			parting->survivor ? weigh(d, dead, parting) : SEVERITY_NONE;

		if (severity != SEVERITY_NONE && !g_hash_table_contains(explained, dead) &&
		    !g_hash_table_contains(explained, parting->survivor))
			tell(d, dead, parting, severity);
	}
}

const struct kind kind_peer_died = {.ended[OBJECT_QP] = ended, .conclude = conclude};
