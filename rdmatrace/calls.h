/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef RDMATRACE_CALLS_H
#define RDMATRACE_CALLS_H

#include "reader/trace.h"

/*
 * The result of the call that this event ends, or NULL. One call of librdmacm's can make an id, fetch
 * an event and make a QP: each of those events names the call, but its call_return ends it.
 */
static inline const struct call_result *call_ended_by(const struct event *event)
{
	const struct call_result *result = event_result(event->id, event->data);
	unsigned int call = result ? result->call : CALL_adopted;

	if (event->replayed || call == CALL_adopted || call >= CALL_COUNT ||
	    (event->id == EV_cm_id_create && call != CALL_rdma_create_id) ||
	    (event->id == EV_cm_event_handler && call != CALL_rdma_get_cm_event) ||
	    (event->id == EV_cm_qp_create && call != CALL_rdma_create_qp &&
	     call != CALL_rdma_create_qp_ex))
		return NULL;
	return result;
}

#endif
