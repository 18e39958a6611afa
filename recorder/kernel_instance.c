// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/kernel_instance.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "events/ctf.h"
#include "recorder/error.h"

#define PREFIX "rdmatrace-"
#define MIN_CPU_BUFFER ((uint64_t)64 << 10)
#define MAX_CPU_BUFFER ((uint64_t)8 << 20)
/* The kernel's PROC_PID_INIT_INO. */
#define INITIAL_PID_NAMESPACE 0xeffffffc

static bool refused(GError **error, const char *what)
{
	if (errno == EACCES || errno == EPERM || errno == EROFS || geteuid())
		return FAIL(error,
			    "--kernel needs to write in /sys/kernel/tracing; run it as root, "
			    "and in a container mount the host's tracefs there");
	return FAIL(error,
		    "--kernel cannot %s: %s; it needs a kernel with ftrace, and tracefs at "
		    "/sys/kernel/tracing",
		    what, g_strerror(errno));
}

/* The kernel refuses to remove an instance that a live recorder holds open. */
static int reap(const char *name, void *unused)
{
	struct tracefs_instance *left;

	if (!g_str_has_prefix(name, PREFIX))
		return 0;
	left = tracefs_instance_alloc(NULL, name);
	if (left) {
		tracefs_instance_destroy(left);
		tracefs_instance_free(left);
	}
	return 0;
}

/* The lock keeps another recorder from reaping this instance before it is held. */
static bool create(struct instance *instance)
{
	g_autofree char *name = g_strdup_printf(PREFIX "%d-%08x", getpid(), g_random_int());
	int lock = tracefs_instance_file_open(NULL, "instances", O_RDONLY | O_CLOEXEC), cause;

	if (lock < 0)
		return false;
	flock(lock, LOCK_EX);
	tracefs_instances_walk(reap, NULL);
	instance->tracefs = tracefs_instance_create(name);
	if (instance->tracefs)
		instance->hold = tracefs_instance_file_open(instance->tracefs, "free_buffer",
							    O_WRONLY | O_CLOEXEC);
	cause = errno;
	close(lock);
	errno = cause;
	return instance->hold >= 0;
}

/* A new instance inherits the options. Only an overwritten buffer says where its gaps are. */
static bool set_up(const struct instance *instance)
{
	static const char *const options[] = {"disable_on_free", "overwrite", "record-cmd",
					      "nostacktrace", "nouserstacktrace"};

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		if (tracefs_instance_file_append(instance->tracefs, "trace_options", options[i]) <
		    0)
			return false;
	return tracefs_instance_file_write(instance->tracefs, "trace_clock", "mono") > 0;
}

static bool open_pages(struct instance *instance)
{
	for (unsigned int cpu = 0;; cpu++) {
		g_autofree char *file = g_strdup_printf("per_cpu/cpu%u/trace_pipe_raw", cpu);
		int fd = tracefs_instance_file_open(instance->tracefs, file,
						    O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0 && errno != ENODEV)
			return errno == ENOENT && cpu;
		g_array_append_val(instance->pages, fd);
	}
}

bool instance_open(struct instance *instance, uint64_t buffer_size, GError **error)
{
	uint64_t share = buffer_size / MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	struct stat pids;

	*instance = (struct instance){
		.hold = -1,
		.pages = g_array_new(FALSE, FALSE, sizeof(int)),
		.names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.proc_has_kernels_ids =
			!stat("/proc/self/ns/pid", &pids) && pids.st_ino == INITIAL_PID_NAMESPACE,
	};
	tracefs_set_loglevel(TEP_LOG_NONE);
	tep_set_loglevel(TEP_LOG_NONE);
	if (!create(instance))
		return refused(error, "make an ftrace instance");
	if (!set_up(instance))
		return refused(error, "set up its ftrace instance");
	if (tracefs_instance_set_buffer_size(
		    instance->tracefs, CLAMP(share, MIN_CPU_BUFFER, MAX_CPU_BUFFER) >> 10, -1))
		return FAIL(error,
			    "the kernel has no memory for its trace buffers; lower --buffer");
	return open_pages(instance) || refused(error, "open ftrace's buffers");
}

void instance_close(struct instance *instance)
{
	for (unsigned int cpu = 0; cpu < instance->pages->len; cpu++)
		if (g_array_index(instance->pages, int, cpu) >= 0)
			close(g_array_index(instance->pages, int, cpu));
	if (instance->hold >= 0)
		close(instance->hold);
	if (instance->tracefs) {
		tracefs_instance_destroy(instance->tracefs);
		tracefs_instance_free(instance->tracefs);
	}
	g_array_unref(instance->pages);
	g_hash_table_unref(instance->names);
}

uint64_t instance_lost(const struct instance *instance, unsigned int cpu)
{
	static const char *const counters[] = {
		"\noverrun: ", "\ncommit overrun: ", "\ndropped events: "};
	g_autofree char *file = g_strdup_printf("per_cpu/cpu%u/stats", cpu);
	g_autofree char *stats = tracefs_instance_file_read(instance->tracefs, file, NULL);
	uint64_t lost = 0;

	for (size_t i = 0; stats && i < G_N_ELEMENTS(counters); i++) {
		const char *line = strstr(stats, counters[i]);

		lost += line ? g_ascii_strtoull(line + strlen(counters[i]), NULL, 10) : 0;
	}
	return lost;
}

/* ftrace learns a name only when the thread next leaves its CPU, but keeps it after the exit. */
static char *saved_name(uint32_t thread)
{
	g_autofree char *saved = tracefs_instance_file_read(NULL, "saved_cmdlines", NULL);
	g_autofree char *lines = g_strconcat("\n", saved, NULL);
	g_autofree char *start = g_strdup_printf("\n%u ", thread);
	const char *line = strstr(lines, start);

	return g_strdup(line ? line + strlen(start) : "<...>");
}

const char *instance_thread_name(struct instance *instance, uint32_t thread)
{
	char *name = g_hash_table_lookup(instance->names, GUINT_TO_POINTER(thread));
	g_autofree char *path = NULL, *found = NULL;

	if (name)
		return name;
	path = g_strdup_printf("/proc/%u/comm", thread);
	if (!thread)
		found = g_strdup("<idle>");
	else if (!instance->proc_has_kernels_ids || !g_file_get_contents(path, &found, NULL, NULL))
		found = saved_name(thread);
	/* /proc adds the work queue that a worker last served. */
	found[strcspn(found,
		      g_str_has_prefix(found, "kworker/") && !g_str_has_prefix(found, "kworker/R-")
			      ? "+-\n"
			      : "\n")] = '\0';
	name = g_malloc0(KERNEL_COMM_SIZE);
	g_strlcpy(name, found, KERNEL_COMM_SIZE);
	g_hash_table_insert(instance->names, GUINT_TO_POINTER(thread), name);
	return name;
}

void instance_forget_names(struct instance *instance)
{
	g_hash_table_remove_all(instance->names);
}
