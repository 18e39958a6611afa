// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Starting up at the first RDMA call, and again in a forked child. */
#include "runtime/runtime.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "runtime/emit.h"
#include "runtime/kept.h"
#include "runtime/lane.h"
#include "runtime/lttng.h"
#include "runtime/process.h"
#include "runtime/shared.h"

struct runtime runtime;
__thread struct thread thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int cancel_state;

void runtime_lock(void)
{
	if (thread.lock_depth++)
		return;
	pthread_mutex_lock(&lock);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
}

void runtime_unlock(void)
{
	int state = cancel_state;

	if (--thread.lock_depth)
		return;
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(state, NULL);
}

uint32_t thread_id(void)
{
	if (unlikely(!thread.tid))
		thread.tid = gettid();
	return thread.tid;
}

static void read_environment(void)
{
	const char *text = secure_getenv(RUN_VARIABLE);

	if (!text || !run_parse(&runtime.run, text)) {
		text = secure_getenv("RDMATRACE_ALL_POLLS");
		runtime.run = (struct run){
			.classes = CLASS_ALL,
			.options = text && !strcmp(text, "1") ? OPTION_ALL_POLLS : 0,
		};
	}
}

static void before_fork(void)
{
	int saved_errno = errno;

	runtime_lock();
	lttng_await_load();
	/* A library's fork handlers may make RDMA calls before ours has run in the child. */
	thread.forking = true;
	thread.end = thread.pos;
	lttng_before_fork();
	errno = saved_errno;
}

static void after_fork(void)
{
	int saved_errno = errno;

	lttng_after_fork();
	thread.forking = false;
	runtime_unlock();
	errno = saved_errno;
}

/* Most children only exec, so this one lets go of its parent's trace and leaves the rest for later. */
static void after_fork_in_child(void)
{
	int saved_errno = errno;

	thread.tid = 0;
	lane_forget();
	shared_detach();
	lttng_forget();
	runtime.busy |= runtime.started;
	runtime.started = false;
	errno = saved_errno;
	after_fork();
}

/*
 * At load; or sooner, if another constructor calls us. Later the program may have cleared its
 * environment, or set a fork handler that takes a lock under which it makes RDMA calls. Handlers run
 * latest first, so that lock must come before ours.
 */
__attribute__((constructor)) static void set_up(void)
{
	int saved_errno = errno;

	if (runtime.run.classes)
		return;
	read_environment();
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
	errno = saved_errno;
}

static void emit_idle(void *arg, uint64_t time, enum event_id id, const void *data)
{
	emit(id, data);
}

/* Exit handlers run before destructors, LTTng-UST's among them. */
static void at_exit(int status, void *unused)
{
	runtime_lock();
	/* The child of a vfork shares this memory. */
	if (READ_ONCE(runtime.recorded) && getpid() == runtime.pid) {
		WRITE_ONCE(runtime.shm->exit_status, status);
		STORE_RELEASE(runtime.shm->exited, true);
	}
	if (!runtime.started)
		lttng_exit_in_child();
	else if (runtime.shm && !READ_ONCE(runtime.recorded))
		kept_take_polls(emit_idle);
	runtime_unlock();
}

static uint32_t new_token(void)
{
	uint32_t token = monotonic_ns();

	/* Should this fail, the clock's bits serve. */
	(void)!getrandom(&token, sizeof(token), GRND_NONBLOCK);
	return token ? token : 1;
}

static void start_locked(void)
{
	uint32_t parent_pid = runtime.pid, parent_proc = runtime.proc;

	runtime.pid = getpid();
	runtime.proc = new_token();
	shared_open();
	lttng_start();
	process_announce(parent_proc ? parent_pid : getppid(), parent_proc);
	WRITE_ONCE(runtime.busy, runtime.recorded);
	STORE_RELEASE(runtime.started, true);
}

void runtime_start_slow(void)
{
	static bool exit_watched;
	int saved_errno = errno, state;

	if (thread.starting || thread.forking)
		return;
	thread.starting = true;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	runtime_lock();
	set_up();
	if (!exit_watched)
		exit_watched = !on_exit(at_exit, NULL);
	runtime_unlock();
	/* Not under our lock: a thread inside dlopen may be making its first RDMA call too. */
	if (!(runtime.run.options & OPTION_LANE_ONLY))
		lttng_load();
	runtime_lock();
	if (!runtime.started)
		start_locked();
	runtime_unlock();
	thread.starting = false;
	pthread_setcancelstate(state, NULL);
	errno = saved_errno;
}
