// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "runtime/lttng.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <lttng/ust-abi.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/descriptors.h"
#include "runtime/lane.h"
#include "runtime/symbol.h"

/* A recorder's lossless channel blocks for a second at most; so long a wait means a stall. */
#define STALL_NS (900 * NS_PER_MS)
#define STATE_WAIT_NS NS_PER_S
/* Longer than LTTng waits for a stalled daemon as it is loaded. */
#define LOAD_WAIT_MS 4000

struct lttng_ust_tracepoint tracepoints[EVENT_COUNT];
uint32_t lttng_loaders;

static const struct probes *probes;
static enum {
	UNLOADED,
	OURS,
	/* The program uses LTTng-UST itself, and so has its own arrangements for fork and close. */
	PROGRAMS,
	/* This is a child that was forked in the middle of the load. */
	TORN,
} owner;
/* LTTng's locks are held across the fork under way. */
static bool fork_held;
/* LTTng's state is still that of the parent. */
static bool inherited;
static bool registered;
static bool stalled;
static sigset_t fork_signals;
/* Nothing was recording at the start, so a trace must begin with a replay of the objects. */
static bool state_owed;
static uint64_t state_owed_since;

/*
 * LTTng-UST forks to make either of these files if it is missing, which would run the program's fork
 * handlers and send it a SIGCHLD.
 */
static void make_wait_file(const char *suffix, mode_t mode)
{
	off_t size = getpagesize();
	struct rlimit limit;
	char path[64];
	int fd;

	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < size)
		return;
	snprintf(path, sizeof(path), "/dev/shm/lttng-ust-wait-%d%s",
		 LTTNG_UST_ABI_MAJOR_VERSION_OLDEST_COMPATIBLE, suffix);
	fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return;
	if (ftruncate(fd, size) || fchmod(fd, mode))
		unlink(path);
	LIBC(close)(fd);
}

static void settle_owner(void)
{
	void *library = dlopen("liblttng-ust.so.1", RTLD_LAZY | RTLD_NOLOAD);
	char user[16];

	runtime_lock();
	if (READ_ONCE(owner) == UNLOADED) {
		WRITE_ONCE(owner, library ? PROGRAMS : OURS);
		snprintf(user, sizeof(user), "-%u", getuid());
		make_wait_file("", 0666);
		make_wait_file(user, 0640);
		descriptors_make_room();
	}
	runtime_unlock();
}

static void load(void)
{
	char origin[PATH_MAX], path[PATH_MAX + sizeof(PROBES_LIBRARY)];
	const struct probes *found;
	void *self, *library;
	Dl_info info;
	KEEP_DLERROR;

	if (!dladdr1(&probes, &info, &self, RTLD_DL_LINKMAP) ||
	    dlinfo(self, RTLD_DI_ORIGIN, origin))
		return;
	snprintf(path, sizeof(path), "%s/%s", origin, PROBES_LIBRARY);
	settle_owner();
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

/* The rings can carry every event, so under a recorder LTTng can be done without. */
static bool is_dispensable(void)
{
	return runtime.run.token && !(runtime.run.options & OPTION_LTTNG_ONLY);
}

void lttng_load(void)
{
	if (LOAD_ACQUIRE(probes) || READ_ONCE(owner) == TORN ||
	    (is_dispensable() && !descriptors_suffice()))
		return;
	ADD_ONCE(lttng_loaders, 1);
	load();
	ADD_ONCE(lttng_loaders, -1);
}

/* Bounded, as the thread that forks may hold the loader's lock. */
void lttng_await_load(void)
{
	/* The system call itself: fork is no cancellation point. */
	for (int i = 0; i < LOAD_WAIT_MS && READ_ONCE(lttng_loaders) && !thread.starting; i++) {
		runtime_unlock();
		syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
		runtime_lock();
	}
}

bool lttng_is_ours(void)
{
	return READ_ONCE(owner) == OURS;
}

const struct probes *lttng_guarded(void)
{
	const struct probes *loaded = LOAD_ACQUIRE(probes);

	return lttng_is_ours() ? loaded : NULL;
}

static void fire(enum event_id id, uint64_t run, const void *data)
{
	struct event_origin origin = {runtime.pid, thread_id(), runtime.proc};
	int state;

	/* LTTng wakes its consumer with write(), in a verb that may be no cancellation point. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	READ_ONCE(probes)->fire(id, run, &origin, data);
	pthread_setcancelstate(state, NULL);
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
	if (!inherited)
		return;
	inherited = false;
	probes->before_fork(&fork_signals);
	probes->after_fork_child(&fork_signals);
}

void lttng_start(void)
{
	bool any_enabled = false;
	KEEP_DLERROR;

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
	fork_held = lttng_guarded();
	if (fork_held)
		probes->before_fork(&fork_signals);
}

void lttng_after_fork(void)
{
	if (fork_held)
		probes->after_fork_parent(&fork_signals);
}

/* It goes on to unlock as its parent does: registering costs milliseconds and two threads. */
void lttng_forget(void)
{
	inherited = fork_held;
	if (inherited)
		descriptors_hang_up();
	else if (lttng_loaders && lttng_is_ours())
		owner = TORN;
	lttng_loaders = 0;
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
