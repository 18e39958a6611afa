/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Sending an event on its way: to the thread's ring, or to LTTng. */
#ifndef RUNTIME_EMIT_H
#define RUNTIME_EMIT_H

#include "runtime/lane.h"
#include "runtime/lttng.h"

/* `data` is the event's struct, with its tail. Keeps errno. */
void emit(enum event_id id, const void *data);
/* Counts an event that could not even be made. */
void emit_lost(void);

#define EMIT(name, ...) emit(EV_##name, &(const struct ev_##name){__VA_ARGS__})

/* For the data path: the fields go straight into the ring. `stamp` is from read_counter(). */
#define EMIT_FAST(stamp, name, ...) \
	do { \
		struct ev_##name *at_ = lane_reserve(stamp, EV_##name, sizeof(*at_)); \
		if (likely(at_)) { \
			*at_ = (struct ev_##name){__VA_ARGS__}; \
			lane_commit(at_, sizeof(*at_)); \
		} else { \
			EMIT(name, __VA_ARGS__); \
		} \
	} while (0)

/* False when the event would go nowhere, so that there is no need to make it. */
static inline bool wanted(enum event_id id)
{
	return READ_ONCE(runtime.busy) | READ_ONCE(tracepoints[id].state);
}

/* Room for an event and its tail. */
#define EVENT_BUFFER(name) \
	union { \
		struct ev_##name ev; \
		char bytes[EVENT_MAX_SIZE]; \
	}

/* Fills a fixed-size text field of a zeroed event, cutting the text if it must. */
#define SET_TEXT(field, text) memcpy(field, text, strnlen(text, sizeof(field) - 1))

#endif
