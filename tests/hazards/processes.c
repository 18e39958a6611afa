// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <dlfcn.h>
#include <grp.h>
#include <spawn.h>

#include "tests/hazards/hazards.h"

#define SELF "/proc/self/exe"
#define NOBODY 65534

static pthread_mutex_t programs_lock = PTHREAD_MUTEX_INITIALIZER;
static bool stopping;

static void once(uint64_t label)
{
	loop_once(label);
}

/* Labels: 1 and 4 in the parent, 2 on what the child inherits, 3 in the grandchild. */
static void forks(uint64_t unused)
{
	struct loop loop = loop_open();
	pid_t pid;

	loop_write(&loop, 1);
	pid = fork();
	if (!pid) {
		loop_write(&loop, 2);
		loop_register(2);
		pid = fork();
		if (pid)
			join_child(pid);
		else
			loop_once(3);
		exit(0);
	}
	join_child(pid);
	pid = fork();
	if (!pid)
		exit(0);
	join_child(pid);
	loop_write(&loop, 4);
	loop_close(&loop);
}

static void lock(void)
{
	MUST(pthread_mutex_lock(&programs_lock));
}

static void unlock(void)
{
	MUST(pthread_mutex_unlock(&programs_lock));
}

static void *register_under_lock(void *count)
{
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
		lock();
		loop_register(1);
		unlock();
		++*(uint64_t *)count;
		usleep(10);
	}
	return NULL;
}

static void fork_and_work(bool works)
{
	pid_t pid = fork();

	if (!pid) {
		if (works)
			loop_once(2);
		_exit(0);
	}
	join_child(pid);
}

/* As a registration cache does. Every tenth child works. Prints the thread's registrations. */
static void fork_handlers(uint64_t count)
{
	uint64_t registrations = 0;
	pthread_t thread;

	MUST(pthread_atfork(lock, unlock, unlock));
	rig_open(&rig, NULL, false);
	thread = start_thread(register_under_lock, &registrations);
	for (uint64_t i = 0; i < count; i++)
		fork_and_work(i % 10 == 0);
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	join_thread(thread);
	printf("%lu\n", registrations);
}

static void *first_call(void *unused)
{
	ibv_free_device_list(ibv_get_device_list(NULL));
	return NULL;
}

static void fork_during_first_call(uint64_t delay_us)
{
	pthread_t thread = start_thread(first_call, NULL);

	usleep(delay_us);
	fork_and_work(true);
	join_thread(thread);
}

/* Its parent is gone by the time that it does its work. */
static void daemonize(uint64_t unused)
{
	struct loop loop = loop_open();

	loop_write(&loop, 1);
	MUST(daemon(0, 0));
	closefrom(3);
	usleep(100000);
	loop_write(&loop, 2);
	loop_once(3);
}

/* The child makes no RDMA call, and stays until its input ends. */
static void leave_child(uint64_t unused)
{
	loop_once(1);
	if (!fork()) {
		pause_for_test();
		_exit(0);
	}
}

/* Each way starts `once` with the next label, from 2; it ends as `once 6`. */
static void spawn(uint64_t unused)
{
	char command[64];
	pid_t pid;

	loop_once(1);
	/* NOLINTBEGIN(clang-analyzer-*fork): as Python's subprocess does. */
	pid = vfork();
	if (!pid) {
		close_range(3, ~0U, 0);
		execl(SELF, "hazards", "once", "2", NULL);
		_exit(1);
	}
	/* NOLINTEND(clang-analyzer-*fork) */
	join_child(pid);
	MUST(posix_spawn(&pid, SELF, NULL, NULL, (char *[]){"hazards", "once", "3", NULL},
			 environ));
	join_child(pid);
	snprintf(command, sizeof(command), "/proc/%d/exe once 4", getpid());
	MUST(system(command));
	loop_once(5);
	MUST(execl(SELF, "hazards", "once", "6", NULL));
}

static void exec_and_list(uint64_t unused)
{
	loop_once(1);
	MUST(execl(SELF, "hazards", "list-descriptors", NULL));
}

static void drop_privileges(uint64_t after_first_call)
{
	if (after_first_call)
		loop_once(1);
	MUST(setgroups(0, NULL));
	MUST(setgid(NOBODY));
	MUST(setuid(NOBODY));
	loop_once(3);
	fork_and_work(true);
}

static void clear_environment(uint64_t unused)
{
	MUST(clearenv());
	loop_once(1);
}

/* The plug-in that HAZARDS_PLUGIN names makes the process's first RDMA call as it is loaded. */
static void plug_in(uint64_t racing)
{
	pthread_t thread = racing ? start_thread(first_call, NULL) : 0;
	void *plugin = dlopen(getenv("HAZARDS_PLUGIN"), RTLD_NOW | RTLD_LOCAL);

	if (!plugin)
		errx(1, "%s", dlerror());
	MUST(dlclose(plugin));
	if (racing)
		join_thread(thread);
	loop_once(1);
}

const struct hazard process_hazards[] = {
	{"once", once},
	{"fork", forks},
	{"fork-handlers", fork_handlers},
	{"fork-during-first-call", fork_during_first_call},
	{"daemonize", daemonize},
	{"leave-child", leave_child},
	{"spawn", spawn},
	{"exec-and-list", exec_and_list},
	{"drop-privileges", drop_privileges},
	{"clear-environment", clear_environment},
	{"plug-in", plug_in},
	{},
};
