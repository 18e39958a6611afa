// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "runtime/emit.h"

#include <errno.h>

#include "runtime/process.h"
#include "runtime/shared.h"

void emit_lost(void)
{
	if (READ_ONCE(runtime.recorded))
		ADD_ONCE(runtime.shm->unrecorded, 1);
}

/* Under a recorder, what one way cannot take goes the other: LTTng may be stalled, dead or done. */
static void emit_recorded(enum event_id id, const void *data)
{
	uint32_t order = READ_ONCE(runtime.shm->order), options = runtime.run.options;
	bool lane_first = order == SHM_DIVERT || (options & OPTION_LANE_ONLY) ||
			  (event_descs[id].fast && !(options & OPTION_LTTNG_ONLY));

	if (order == SHM_CLOSED)
		shared_recorder_gone();
	else if (lane_first ? !lane_write(id, data) && !lttng_emit(id, data)
			    : !lttng_emit(id, data) && !lane_write(id, data))
		emit_lost();
}

void emit(enum event_id id, const void *data)
{
	int saved_errno = errno;

	if (unlikely(thread.forking)) {
		emit_lost();
		return;
	}
	runtime_start();
	if (!runtime_records(event_descs[id].class))
		return;
	if (!event_descs[id].fast && id != EV_process_start)
		process_list_modules();
	if (READ_ONCE(runtime.recorded))
		emit_recorded(id, data);
	else
		lttng_emit(id, data);
	errno = saved_errno;
}
