// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <glob.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rdmatrace/check.h"
#include "reader/text.h"

#define DEVICES "/sys/class/infiniband"
#define TRACEFS "/sys/kernel/tracing"
/* Distributions allow 64 KiB or 8 MiB, which few RDMA programs stay within. */
#define AMPLE_MEMLOCK ((rlim_t)1 << 30)

#define PASS_IN "in a container, pass /dev/infiniband in"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(glob_t, globfree)

/* Returns whether the process can use the device. */
static bool check_access(json_object *checks, const char *device)
{
	g_auto(glob_t) found = {};

	glob(DEVICES "_verbs/uverbs*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		g_autofree char *owner = check_read("%s/ibdev", found.gl_pathv[i]);
		g_autofree char *node =
			g_strconcat("/dev/infiniband", strrchr(found.gl_pathv[i], '/'), NULL);

		if (strcmp(owner, device) != 0)
			continue;
		if (!access(node, R_OK | W_OK))
			return true;
		check_tell(checks, "device", VERDICT_LIMITED,
			   "install rdma-core, whose udev rules open it to all; " PASS_IN,
			   "%s: %s: %s", device, node, g_strerror(errno));
		return false;
	}
	check_tell(checks, "device", VERDICT_LIMITED, "modprobe ib_uverbs",
		   "%s is not offered to user programs", device);
	return false;
}

/* Returns how many are active. */
static unsigned int check_ports(json_object *checks, const char *device)
{
	g_autofree char *pattern = g_strdup_printf(DEVICES "/%s/ports/*", device);
	g_auto(glob_t) found = {};
	unsigned int active = 0;

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *port = found.gl_pathv[i];
		g_autofree char *numbered = check_read("%s/state", port);
		g_autofree char *layer = check_read("%s/link_layer", port);
		/* As in "4: ACTIVE". */
		const char *state = numbered + strspn(numbered, G_CSET_DIGITS ": ");
		bool is_active = !strcmp(state, "ACTIVE");
		const char *remedy = !strcmp(state, "INIT")
					     ? "start a subnet manager, such as opensm"
					     : "check its cable, and that its interface is up";

		check_tell(checks, "port", is_active ? VERDICT_OK : VERDICT_LIMITED,
			   is_active ? NULL : remedy, "%s port %s is %s (%s)", device,
			   strrchr(port, '/') + 1, state, layer);
		active += is_active;
	}
	return active;
}

void check_devices(json_object *checks)
{
	g_auto(glob_t) found = {};
	unsigned int usable = 0;

	glob(DEVICES "/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *device = strrchr(found.gl_pathv[i], '/') + 1;
		bool can_open = check_access(checks, device);

		usable += check_ports(checks, device) && can_open;
	}
	if (!found.gl_pathc) {
		check_tell(checks, "devices", VERDICT_MISSING,
			   "load the adapter's driver, or make a software one: rdma link add rxe0 "
			   "type rxe netdev INTERFACE",
			   "there is no RDMA device");
		return;
	}
	check_tell(checks, "devices", usable ? VERDICT_OK : VERDICT_MISSING,
		   usable ? NULL : "mend a device or a port above",
		   "%u of %zu can be opened and have an active port", usable, found.gl_pathc);
	if (access("/dev/infiniband/rdma_cm", R_OK | W_OK))
		check_tell(checks, "rdma_cm", VERDICT_LIMITED, "modprobe rdma_ucm; " PASS_IN,
			   "programs cannot use the connection manager: %s", g_strerror(errno));
	else
		check_tell(checks, "rdma_cm", VERDICT_OK, NULL,
			   "the connection manager can be used");
}

/* The kernel heeds the capability only in the first user namespace, which maps every id. */
static bool is_exempt_from_memlock(void)
{
	g_autofree char *status = check_read("/proc/self/status");
	g_autofree char *map = check_read("/proc/self/uid_map");
	const char *line = strstr(status, "CapEff:");

	return line && g_ascii_strtoull(strchr(line, ':') + 1, NULL, 16) >> CAP_IPC_LOCK & 1 &&
	       (!*map || g_str_has_suffix(map, " 4294967295"));
}

void check_memlock(json_object *checks)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		check_tell(checks, "memlock", VERDICT_OK, NULL, "unlimited");
	else if (is_exempt_from_memlock())
		check_tell(checks, "memlock", VERDICT_OK, NULL,
			   "CAP_IPC_LOCK lifts the limit of %s", text_size(limit.rlim_cur).s);
	else if (limit.rlim_cur >= AMPLE_MEMLOCK)
		check_tell(checks, "memlock", VERDICT_OK, NULL, "%s", text_size(limit.rlim_cur).s);
	else
		check_tell(checks, "memlock", VERDICT_LIMITED,
			   limit.rlim_max >= AMPLE_MEMLOCK
				   ? "run `ulimit -l hard` before the program"
				   : "set memlock to unlimited in /etc/security/limits.conf, or "
				     "LimitMEMLOCK=infinity for a service",
			   "a program can register only %s", text_size(limit.rlim_cur).s);
}

/* Each trace point has such a function, and any user may read the names in kallsyms. */
static bool has_trace_point(const char *symbols, const char *name)
{
	g_autofree char *function = g_strconcat(" __traceiter_", name, NULL);

	return strstr(symbols, function);
}

static void check_tracefs(json_object *checks)
{
	g_autofree char *filesystems = check_read("/proc/filesystems");

	if (!access(TRACEFS "/instances", W_OK))
		check_tell(checks, "ftrace", VERDICT_OK, NULL, "record --kernel may use " TRACEFS);
	else if (!strstr(filesystems, "\ttracefs"))
		check_tell(checks, "ftrace", VERDICT_LIMITED,
			   "use a kernel built with CONFIG_FTRACE",
			   "the kernel has no tracefs, so record --kernel cannot work");
	else if (errno == ENOENT)
		check_tell(checks, "ftrace", VERDICT_LIMITED,
			   "as root: mount -t tracefs nodev " TRACEFS, TRACEFS " is not mounted");
	else
		check_tell(checks, "ftrace", VERDICT_LIMITED,
			   "run record --kernel as root; nothing else needs privilege",
			   "this user cannot write in " TRACEFS ": %s", g_strerror(errno));
}

void check_kernel(json_object *checks)
{
	g_autofree char *symbols = check_read("/proc/kallsyms");
	bool has_core = has_trace_point(symbols, "mr_dereg");
	bool has_cma = has_trace_point(symbols, "cm_send_req");
	bool has_uverbs = has_trace_point(symbols, "uverbs_obj_create");
	bool has_ucm = has_trace_point(symbols, "ucma_event_fetch");

	check_tracefs(checks);
	if (has_core && has_cma)
		check_tell(checks, "kernel-events", VERDICT_OK, NULL,
			   "rdma_core and rdma_cma are there");
	else
		check_tell(checks, "kernel-events", VERDICT_LIMITED,
			   "modprobe rdma_ucm, on a kernel with CONFIG_TRACEPOINTS",
			   "/proc/kallsyms shows no %s trace points",
			   has_core ? "rdma_cma" : "RDMA");
	if (has_uverbs && has_ucm)
		check_tell(checks, "kernel-patches", VERDICT_OK, NULL,
			   "ib_uverbs and rdma_ucm have rdmatrace's trace points");
	else
		check_tell(checks, "kernel-patches", VERDICT_LIMITED,
			   "optional: build and load the modules, as Documentation/kernel.md says",
			   "%s, so the kernel shows little of user programs",
			   has_uverbs ? "not loaded for rdma_ucm"
			   : has_ucm  ? "not loaded for ib_uverbs"
				      : "not loaded");
}
