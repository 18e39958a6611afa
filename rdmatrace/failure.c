// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/failure.h"

#include <errno.h>

#include "events/trouble.h"
#include "reader/kernel.h"

static bool call_fetches(unsigned int call)
{
	return call == CALL_ibv_get_cq_event || call == CALL_ibv_get_async_event ||
	       call == CALL_rdma_get_cm_event || call == CALL_rdma_get_request ||
	       call == CALL_umad_recv;
}

bool event_is_error(const struct event *event)
{
	const struct call_result *result = event_result(event->id, event->data);

	/* A call that does not block says EAGAIN when there is nothing to fetch. */
	if (result && result->rc)
		return result->rc != -EAGAIN || !call_fetches(result->call);
	switch (event->id) {
	case EV_kernel:
		return kernel_is_error(event->data);
	case EV_completion:
		return EVENT_DATA(event, completion)->status;
	case EV_cq_poll:
		return EVENT_DATA(event, cq_poll)->rc < 0;
	case EV_cq_arm:
		return EVENT_DATA(event, cq_arm)->rc;
	case EV_async_event:
		return async_event_is_error(EVENT_DATA(event, async_event)->event);
	case EV_cm_event_handler:
		return EVENT_DATA(event, cm_event_handler)->status < 0 ||
		       cm_event_is_error(EVENT_DATA(event, cm_event_handler)->event);
	case EV_cm_event_done:
		return EVENT_DATA(event, cm_event_done)->result;
	case EV_recording_end:
		return EVENT_DATA(event, recording_end)->exit_status ||
		       EVENT_DATA(event, recording_end)->signal;
	case EV_process_exit:
		return EVENT_DATA(event, process_exit)->abrupt ||
		       EVENT_DATA(event, process_exit)->exit_status;
	case EV_post_refused:
	case EV_memlock:
	case EV_mapping:
	case EV_cm_netdev:
	case EV_ib_umad_read_send:
	case EV_recording_note:
	case EV_lost:
		return true;
	default:
		return false;
	}
}
