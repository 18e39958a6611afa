// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "diagnose/ending.h"

#include <signal.h>

#define MAX_LAST_CQS 64
#define TIMEOUT_STATUS 124
#define SHELL_SIGNAL_BASE 128

void command_ended(struct diagnosis *d, const struct event *event)
{
	const struct ev_recording_end *end = event->data;
	struct command command = {event->host, event->time, end->exit_status, end->signal};

	d->recording_ended = true;
	if (!end->exit_status && !end->signal)
		return;
	d->command_failed = true;
	g_array_append_val(d->commands, command);
}

GArray *commands_new(void)
{
	return g_array_new(false, false, sizeof(struct command));
}

static int signal_behind(const struct command *command)
{
	if (command->signal || command->exit_status <= SHELL_SIGNAL_BASE)
		return command->signal;
	return command->exit_status - SHELL_SIGNAL_BASE;
}

bool command_was_stopped(const struct command *command)
{
	int number = signal_behind(command);

	return number == SIGINT || number == SIGTERM || number == SIGHUP ||
	       command->exit_status == TIMEOUT_STATUS;
}

int command_crash(const struct command *command)
{
	int number = signal_behind(command);

	if (number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGILL ||
	    number == SIGFPE)
		return number;
	return 0;
}

const char *say_command_end(struct diagnosis *d, const struct command *command)
{
	const char *name = sigabbrev_np(signal_behind(command));

	if (command->signal)
		return say(d, "was %s by %s", command_was_stopped(command) ? "stopped" : "killed",
			   name ? say(d, "SIG%s", name) : say(d, "signal %d", command->signal));
	if (command->exit_status == TIMEOUT_STATUS)
		return "exited with 124, as timeout(1) does when the time is up";
	if (signal_behind(command) && name)
		return say(d, "exited with %d, as a shell does after SIG%s", command->exit_status,
			   name);
	return say(d, "exited with %d", command->exit_status);
}

bool proc_ended_badly(const struct diagnosis *d, const struct proc *proc)
{
	if (proc->exit == EXIT_UNKNOWN)
		return d->command_failed;
	return proc->exit == EXIT_ABRUPT || proc->exit_status;
}

const char *say_proc_end(struct diagnosis *d, const struct proc *proc)
{
	if (proc->exit == EXIT_CALLED)
		return say(d, "exited with %u", proc->exit_status);
	return proc->exit == EXIT_ABRUPT ? "ended abruptly (by a signal, _exit or exec)" : "ended";
}

const char *say_old_send(struct diagnosis *d, const struct old_send *send)
{
	return say(d, "%s wr_id %s from %s", text_enum(NAMES_wr_opcode, send->opcode).s,
		   text_wr_id(send->wr_id).s, say_site(d, send->poster, send->caller));
}

const char *say_wait(struct diagnosis *d, const struct proc *proc, const struct cq_wait *wait)
{
	if (wait->how == WAIT_BLOCKED)
		return say(d, "waited for CQ %u in ibv_get_cq_event at %s", wait->cq_id,
			   say_site(d, proc, wait->caller));
	if (wait->how == WAIT_ARMED)
		return say(d, "fetched no event for CQ %u, which it had armed at %s", wait->cq_id,
			   say_site(d, proc, wait->caller));
	if (!wait->polls)
		return say(d, "polled CQ %u and found it empty", wait->cq_id);
	return say(d, "polled CQ %u and found it empty %s", wait->cq_id,
		   say_count(d, wait->polls, "time"));
}

static int by_end(const void *left, const void *right)
{
	const struct proc *a = *(struct proc *const *)left, *b = *(struct proc *const *)right;

	if (a->ended != b->ended)
		return a->ended < b->ended ? -1 : 1;
	return (a->last > b->last) - (a->last < b->last);
}

GPtrArray *procs_by_end(struct diagnosis *d)
{
	const GPtrArray *all = model_procs(d->model);
	GPtrArray *procs = g_ptr_array_new();

	for (unsigned int i = 0; i < all->len; i++)
		if (all->pdata[i])
			g_ptr_array_add(procs, all->pdata[i]);
	g_ptr_array_sort(procs, by_end);
	return procs;
}

struct ending *ending_of(struct diagnosis *d, struct proc *proc)
{
	struct proc_notes *notes = proc_notes_of(d, proc);
	struct ending *ending = notes->ending;

	if (!ending) {
		ending = notes->ending = g_new0(struct ending, 1);
		ending->cqs = g_array_new(false, true, sizeof(struct last_cq));
	}
	if (ending->since != notes->last_success) {
		ending->since = notes->last_success;
		ending->overflowed = false;
		g_array_set_size(ending->cqs, 0);
	}
	return ending;
}

void ending_free(struct ending *ending)
{
	if (ending)
		g_array_unref(ending->cqs);
	g_free(ending);
}

uint64_t ending_quiet_since(struct diagnosis *d, struct proc *proc)
{
	const struct ending *ending = ending_of(d, proc);
	uint64_t since = MAX(MAX(ending->since, ending->last_post), proc->first);

	return proc_lost_since(proc, since) ? 0 : since;
}

static struct last_cq *find_last_cq(const struct ending *ending, const struct cq *cq)
{
	for (unsigned int i = ending->cqs->len; i--;)
		if (g_array_index(ending->cqs, struct last_cq, i).id == cq->object.id)
			return &g_array_index(ending->cqs, struct last_cq, i);
	return NULL;
}

/* NULL if there is no room for another. */
static struct last_cq *last_cq_of(struct ending *ending, const struct cq *cq)
{
	struct last_cq *found = find_last_cq(ending, cq);
	GArray *cqs = ending->cqs;

	if (found)
		return found;
	if (cqs->len == MAX_LAST_CQS) {
		ending->overflowed = true;
		return NULL;
	}
	g_array_append_val(cqs, (struct last_cq){cq->object.id});
	return &g_array_index(cqs, struct last_cq, cqs->len - 1);
}

static struct old_send old_send_of(const struct request *request, const struct qp *qp)
{
	return (struct old_send){request->poster, request->wr_id, request->caller,
				 request->posted, qp->qp_num,	  request->opcode};
}

static void keep_sends(struct last_cq *last, const struct qp *qp)
{
	uint64_t unsignaled = 0;

	for (const struct request *request = qp->sq.head; request; request = request->next) {
		unsignaled = request->signaled ? 0 : unsignaled + 1;
		if (!request->signaled)
			continue;
		if (!last->owed++ || request->posted < last->oldest_owed.posted) {
			last->oldest_owed = old_send_of(request, qp);
			last->owed_until = qp->object.destroyed;
		}
	}
	last->unsignaled += unsignaled;
	if (unsignaled && qp->sq.tail->posted > last->last_unsignaled.posted)
		last->last_unsignaled = old_send_of(qp->sq.tail, qp);
}

void ending_first_write(struct diagnosis *d, const struct request *request)
{
	notes_of(d, request->queue->object)->first_write = (struct first_write){
		request->posted, request->wr_id, request->caller, request->remote_addr};
}

static void keep_receives(struct diagnosis *d, struct last_cq *last, struct qp *qp)
{
	const struct queue *rq = qp_receive_queue(qp);
	const struct qp *peer = qp->peer;
	const struct notes *notes = peer ? peer->object.data[d->slot] : NULL;
	const struct first_write *write = notes ? &notes->first_write : NULL;
	const struct event_sge *buffer = &rq->head->first_sge;

	/* An SRQ's receives are not each QP's own. */
	last->receives = qp->srq ? MAX(last->receives, rq->depth) : last->receives + rq->depth;
	if (peer && peer->object.owner != qp->object.owner && peer->object.destroyed &&
	    elapsed(peer->object.destroyed, qp->object.destroyed) >= STALL)
		last->gone_peer = peer->object.owner;
	if (!write || !write->posted || peer->messages || !queue_is_whole(&peer->sq) ||
	    last->write_hit_receive)
		return;
	last->write = (struct old_send){peer->object.owner, write->wr_id, write->caller,
					peer->sq.last_post, peer->qp_num, IBV_WR_RDMA_WRITE};
	last->write_hit_receive =
		rq->head->num_sge && write->remote_addr - buffer->addr < buffer->length;
}

static void keep_queue(struct diagnosis *d, struct ending *ending, struct qp *qp, bool is_send)
{
	const struct queue *queue = is_send ? &qp->sq : qp_receive_queue(qp);
	const struct cq *cq = is_send ? qp->sq.cq : qp->rq.cq;
	bool uncertain = !queue_is_whole(queue) || qp->object.bypassed || qp->failed ||
			 !(qp->object.owner->classes & CLASS_REQUESTS);
	struct last_cq *last;

	ending->last_post = MAX(ending->last_post, queue->last_post);
	last = cq && (queue->depth || uncertain) ? last_cq_of(ending, cq) : NULL;
	if (!last)
		return;
	last->uncertain |= uncertain;
	if (is_send)
		keep_sends(last, qp);
	else if (queue->depth)
		keep_receives(d, last, qp);
}

static void qp_ended(struct diagnosis *d, struct object *object)
{
	struct ending *ending = ending_of(d, object->owner);

	keep_queue(d, ending, OBJECT_AS(qp, object), true);
	keep_queue(d, ending, OBJECT_AS(qp, object), false);
}

/* A WQ or an XRC SRQ completes on a CQ of its own, with no QP to end. */
static void shared_queue_ended(struct diagnosis *d, struct object *object)
{
	const struct queue *queue = &OBJECT_AS(srq, object)->queue;
	struct last_cq *last;

	last = queue->cq ? last_cq_of(ending_of(d, object->owner), queue->cq) : NULL;
	if (last)
		last->uncertain = true;
}

static void cq_ended(struct diagnosis *d, struct object *object)
{
	const struct cq *cq = OBJECT_AS(cq, object);
	struct ending *ending = ending_of(d, object->owner);
	struct cq_wait wait = cq_last_wait(cq, object->destroyed);
	struct last_cq *last;

	last = wait.how ? last_cq_of(ending, cq) : find_last_cq(ending, cq);
	if (!last)
		return;
	last->wait = wait;
	last->uncertain |= object->bypassed || object->preexisting || cq->queues->len;
	last->completions = cq->completions;
	last->last_looked = MAX(cq->last_poll, cq->idle_reported);
	last->disarmed = cq->events_fetched && !cq->armed;
}

/* librdmacm's requests are recorded on entry, and a call_return ends each. */
static void requesting(struct diagnosis *d, const struct event *event, struct proc *proc,
		       struct object *object)
{
	proc_notes_of(d, proc)->last_call = (struct blocked_call){
		.call = event->id == EV_cm_send_req ? CALL_rdma_connect : CALL_rdma_accept,
		.since = event->time,
		.caller = EVENT_DATA(event, cm_send_req)->caller,
	};
}

static void returned(struct diagnosis *d, const struct event *event, struct proc *proc,
		     const struct call_result *result)
{
	proc_notes_of(d, proc)->last_call = (struct blocked_call){
		.call = result->call, .caller = result->caller, .until = event->time};
}

const char *say_last_call(struct diagnosis *d, struct proc *proc)
{
	const struct blocked_call *call = &proc_notes_of(d, proc)->last_call;

	if (!call->caller)
		return NULL;
	return say(d, "%s at %s%s", say_call(call->call), say_site(d, proc, call->caller),
		   call->until ? "" : ", which never returned");
}

const struct kind kind_ending = {
	.on[EV_cm_send_req] = requesting,
	.on[EV_cm_send_rep] = requesting,
	.returned = returned,
	.ended[OBJECT_QP] = qp_ended,
	.ended[OBJECT_SRQ] = shared_queue_ended,
	.ended[OBJECT_WQ] = shared_queue_ended,
	.ended[OBJECT_CQ] = cq_ended,
};
