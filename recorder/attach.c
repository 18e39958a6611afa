// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/attach.h"

#include "recorder/error.h"

static char *read_proc(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

bool attach_prepare(pid_t pid, struct session *session, GError **error)
{
	g_autofree char *status = read_proc(pid, "status"), *maps = read_proc(pid, "maps");
	const char *pids;

	if (!status)
		return FAIL(error, "there is no process %d; check the number", pid);
	if (!maps || !*maps)
		return FAIL(error, "process %d is not yours, or has ended; run this as its user",
			    pid);
	if (!strstr(maps, "/librdmatrace.so"))
		return FAIL(error,
			    "process %d has not loaded the tracer; start it with "
			    "LD_PRELOAD=librdmatrace.so",
			    pid);
	if (strstr(maps, "/memfd:rdmatrace"))
		return FAIL(error, "process %d was started by `rdmatrace record`; use that trace",
			    pid);
	/* The last number on the line is the innermost namespace's. */
	pids = strstr(status, "\nNSpid:");
	pids = pids ? memrchr(pids + 1, '\t', strcspn(pids + 1, "\n")) : NULL;
	session->pid = pids ? (pid_t)g_ascii_strtoll(pids, NULL, 10) : pid;
	/* Before its first RDMA call it has no LTTng to register with. */
	session->awaited = strstr(maps, "/librdmatrace-lttng.so") ? pid : 0;
	return true;
}
