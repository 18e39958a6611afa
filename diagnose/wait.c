// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Whether, and for how long, the program waited for a completion that never came. */
#include "diagnose/kind.h"

/* A look or two at a CQ on the way out is not a wait. */
#define MIN_IDLE_POLLS 3

const struct blocked_call *cq_waiter(const struct cq *cq)
{
	const struct blocked_call *interrupted = &cq->object.owner->interrupted;
	const GArray *blocked = cq->object.owner->blocked;

	for (unsigned int i = 0; cq->channel && i < blocked->len; i++) {
		const struct blocked_call *call = &g_array_index(blocked, struct blocked_call, i);

		if (call->call == CALL_ibv_get_cq_event && call->object_id == cq->channel->id)
			return call;
	}
	if (cq->channel && interrupted->object_id == cq->channel->id &&
	    interrupted->since > MAX(cq->arm_time, cq->last_event))
		return interrupted;
	return NULL;
}

uint64_t waiter_until(const struct blocked_call *waiter, const struct incident *incident)
{
	return waiter && waiter->until ? waiter->until : incident->proc->ended ?: incident->time;
}

struct cq_wait cq_last_wait(const struct cq *cq, uint64_t now)
{
	const struct blocked_call *waiter = cq_waiter(cq);
	uint32_t id = cq->object.id;

	if (cq->object.bypassed)
		return (struct cq_wait){};
	if (waiter)
		return (struct cq_wait){WAIT_BLOCKED, id, waiter->until ?: now,
					.caller = waiter->caller};
	if (cq->idle_polls >= MIN_IDLE_POLLS && cq->idle_reported > cq->last_poll)
		return (struct cq_wait){WAIT_POLLING, id, cq->idle_reported, cq->idle_polls};
	if (cq->empty_events >= MIN_IDLE_POLLS)
		return (struct cq_wait){WAIT_POLLING, id, cq->last_poll};
	if (cq->armed)
		return (struct cq_wait){WAIT_ARMED, id, now, .caller = cq->arm_caller};
	return (struct cq_wait){};
}

uint64_t incident_wait(const struct incident *incident)
{
	const struct request *request = incident->request;
	const struct cq *cq;
	uint64_t until;

	if (incident->status != STATUS_NONE || !request)
		return 0;
	cq = incident_cq(incident);
	if (!cq || cq->object.bypassed || !(incident->proc->classes & CLASS_CQ))
		return 0;
	until = MAX(cq->drained, cq->idle_polls >= MIN_IDLE_POLLS ? cq->idle_reported : 0);
	if (cq_waiter(cq))
		until = MAX(until, waiter_until(cq_waiter(cq), incident));
	return elapsed(request->posted, until);
}

/*
 * Empty polls have no times. If they are too few to fill the wait at the program's usual pace, it
 * may have stopped polling, as a timed benchmark does; then only its failure confirms a hang.
 */
void draft_rests_on_wait(struct draft *draft, const struct incident *incident)
{
	const struct cq *cq = incident_cq(incident);

	if (incident->status != STATUS_NONE)
		return;
	draft->rests_on = incident->request->posted;
	if (!cq_waiter(cq) && elapsed(incident->request->posted, cq->drained) < STALL &&
	    cq->spin_polls &&
	    (double)cq->idle_polls * (double)cq->spin_ns < (double)cq->spin_polls * STALL / 2)
		draft->if_command_succeeded = SEVERITY_NONE;
}
