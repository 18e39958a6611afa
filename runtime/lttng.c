// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "runtime/lttng.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "runtime/lane.h"
#include "runtime/symbol.h"

/* A recorder's lossless channel blocks for a second at most; so long a wait means a stall. */
#define STALL_NS (900 * NS_PER_MS)
#define STATE_WAIT_NS NS_PER_S

struct lttng_ust_tracepoint tracepoints[EVENT_COUNT];

static const struct probes *probes;
/* The program uses LTTng-UST itself, and so has its own arrangements for fork and close. */
static bool programs_own;
static bool loading;
static bool registered;
static bool stalled;
static sigset_t fork_signals;
/* Nothing was recording at the start, so a trace must begin with a replay of the objects. */
static bool state_owed;
static uint64_t state_owed_since;

void lttng_load(void)
{
	char origin[PATH_MAX], path[PATH_MAX + sizeof(PROBES_LIBRARY)];
	const struct probes *found;
	void *self, *library;
	Dl_info info;
	KEEP_DLERROR;

	if (LOAD_ACQUIRE(probes) || !dladdr1(&probes, &info, &self, RTLD_DL_LINKMAP) ||
	    dlinfo(self, RTLD_DI_ORIGIN, origin))
		return;
	snprintf(path, sizeof(path), "%s/%s", origin, PROBES_LIBRARY);
	library = dlopen("liblttng-ust.so.1", RTLD_LAZY | RTLD_NOLOAD);
	if (!__atomic_exchange_n(&loading, true, __ATOMIC_SEQ_CST))
		WRITE_ONCE(programs_own, library != NULL);
	library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
	found = library ? LIBC(dlsym)(library, PROBES_SYMBOL) : NULL;
	/* An upgrade may have replaced the file since this library was loaded. */
	if (found && found->layout() == shm_layout())
		STORE_RELEASE(probes, found);
	else if (!runtime.run.token)
		fprintf(stderr, "rdmatrace: not tracing: %s\n",
			found ? "the library was upgraded after this process started" : dlerror());
	else
		dlerror();
}

const struct probes *lttng_guarded(void)
{
	const struct probes *loaded = LOAD_ACQUIRE(probes);

	return READ_ONCE(programs_own) ? NULL : loaded;
}

static void fire(enum event_id id, uint64_t run, const void *data)
{
	struct event_origin origin = {runtime.pid, thread_id(), runtime.proc};

	READ_ONCE(probes)->fire(id, run, &origin, data);
}

/* With no token, so that a recorder's session, which has seen these once, filters them out. */
static void fire_again(void *arg, uint64_t time, enum event_id id, const void *data)
{
	fire(id, 0, data);
}

static void session_started(void)
{
	if (LOAD_ACQUIRE(runtime.started) && runtime.shm)
		shm_replay(runtime.shm, UINT64_MAX, fire_again, NULL);
	WRITE_ONCE(state_owed, false);
}

/* Enabling an event in a running session brings no replay, so the wait for one is bounded. */
static bool awaiting_state(void)
{
	uint64_t now, since = 0;

	if (likely(!READ_ONCE(state_owed)))
		return false;
	now = monotonic_ns();
	if (!__atomic_compare_exchange_n(&state_owed_since, &since, now, false, __ATOMIC_RELAXED,
					 __ATOMIC_RELAXED) &&
	    now > since + STATE_WAIT_NS)
		WRITE_ONCE(state_owed, false);
	return true;
}

/* LTTng's own cure for a child: drop the parent's connections and threads, and make new ones. */
static void register_child(void)
{
	if (!registered || !lttng_guarded())
		return;
	probes->before_fork(&fork_signals);
	probes->after_fork_child(&fork_signals);
}

void lttng_start(void)
{
	bool any_enabled = false;

	register_child();
	if (!registered && LOAD_ACQUIRE(probes)) {
		READ_ONCE(probes)->start(tracepoints, session_started);
		registered = true;
	}
	for (int id = 0; id < EVENT_COUNT; id++)
		any_enabled |= READ_ONCE(tracepoints[id].state);
	WRITE_ONCE(state_owed, !any_enabled && !runtime.run.token);
}

void lttng_before_fork(void)
{
	if (registered && lttng_guarded())
		probes->before_fork(&fork_signals);
}

/* The child only unlocks too: registering costs milliseconds and two threads. */
void lttng_after_fork(void)
{
	if (registered && lttng_guarded())
		probes->after_fork_parent(&fork_signals);
}

/* LTTng's destructor cancels its threads. A child has none, and may have reused their stacks. */
void lttng_exit_in_child(void)
{
	register_child();
}

bool lttng_emit(enum event_id id, const void *data)
{
	bool may_block = runtime.run.options & OPTION_LOSSLESS;
	uint64_t start;

	if (!READ_ONCE(tracepoints[id].state) || READ_ONCE(stalled) ||
	    (event_descs[id].fast && awaiting_state()))
		return false;
	lane_fence();
	start = may_block ? monotonic_ns() : 0;
	fire(id, runtime.run.token, data);
	if (may_block && monotonic_ns() - start > STALL_NS)
		WRITE_ONCE(stalled, true);
	if (READ_ONCE(runtime.recorded))
		ADD_ONCE(runtime.shm->lttng_events, 1);
	return true;
}
