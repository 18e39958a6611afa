// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/pid.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_zombie(pid_t pid)
{
	struct pollfd process = {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN};
	bool ended;

	if (process.fd < 0)
		return false;
	ended = poll(&process, 1, 0) > 0;
	close(process.fd);
	return ended;
}

bool pid_has_ended(pid_t pid)
{
	return (kill(pid, 0) && errno == ESRCH) || is_zombie(pid);
}
