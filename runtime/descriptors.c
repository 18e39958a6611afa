// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A program that closes or replaces a descriptor of LTTng's would have LTTng go on to write into
 * whatever took the number. So they are moved above the numbers that programs pick, and to the
 * program they look already closed.
 */
#include "runtime/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/lttng.h"
#include "runtime/symbol.h"

#define EXPORT __attribute__((visibility("default")))
/* Two for each of the two daemons that a process may register with. */
#define MAX_SOCKETS 4

/* LTTng-UST tells its own tracker of each descriptor, and goes on with the number returned. */
int lttng_ust_add_fd_to_tracker(int fd);
void lttng_ust_delete_fd_from_tracker(int fd);

/* These change under the tracker's lock. All of LTTng's descriptors lie in the range. */
static int lowest = INT_MAX, highest = -1;
static int sockets[MAX_SOCKETS];

/* The range still to close, and the next number that the walk should reach. */
static __thread struct {
	unsigned int first, next, last;
	int flags, error;
} walk __attribute__((tls_model("initial-exec")));

static int leave_open(int fd)
{
	return 0;
}

static int descriptor_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur < INT_MAX ? (int)limit.rlim_cur : INT_MAX;
}

/* Beyond what select() can take, if the limit leaves room there. */
static int copy_high(int fd)
{
	int half = descriptor_limit() / 2;

	return fcntl(fd, F_DUPFD_CLOEXEC, half < FD_SETSIZE ? half : FD_SETSIZE);
}

bool descriptors_suffice(void)
{
	return MAX_SOCKETS + 2 * sysconf(_SC_NPROCESSORS_CONF) <= descriptor_limit() / 4;
}

void descriptors_make_room(void)
{
	int root = open("/", O_PATH | O_CLOEXEC);

	LIBC(close)(copy_high(root));
	LIBC(close)(root);
}

static void replace_socket(int old, int new)
{
	for (int i = 0; i < MAX_SOCKETS; i++) {
		if (sockets[i] == old) {
			sockets[i] = new;
			return;
		}
	}
}

EXPORT int lttng_ust_add_fd_to_tracker(int fd)
{
	int high = lttng_is_ours() ? copy_high(fd) : -1;
	struct stat status;

	if (high >= 0) {
		LIBC(close)(fd);
		fd = high;
	}
	fd = LIBC(lttng_ust_add_fd_to_tracker)(fd);
	if (fd < 0)
		return fd;
	if (fd < lowest)
		WRITE_ONCE(lowest, fd);
	if (fd > highest)
		WRITE_ONCE(highest, fd);
	if (!fstat(fd, &status) && S_ISSOCK(status.st_mode))
		replace_socket(0, fd);
	return fd;
}

EXPORT void lttng_ust_delete_fd_from_tracker(int fd)
{
	replace_socket(fd, 0);
	LIBC(lttng_ust_delete_fd_from_tracker)(fd);
}

/* The numbers stay taken, as LTTng closes them if the child ever registers. */
void descriptors_hang_up(void)
{
	int root = open("/", O_PATH | O_CLOEXEC);

	for (int i = 0; i < MAX_SOCKETS; i++)
		if (sockets[i])
			LIBC(dup3)(root, sockets[i], O_CLOEXEC);
	LIBC(close)(root);
}

/* Sets errno if so. The real call may block, so it is made afterwards, outside LTTng's lock. */
static bool is_guarded(int fd, int error)
{
	const struct probes *lttng = lttng_guarded();

	if (!lttng || fd < READ_ONCE(lowest) || fd > READ_ONCE(highest) ||
	    !lttng->safe_close(fd, leave_open))
		return false;
	errno = error;
	return true;
}

EXPORT int close(int fd)
{
	return is_guarded(fd, EBADF) ? -1 : LIBC(close)(fd);
}

EXPORT int dup2(int fd, int fd2)
{
	return is_guarded(fd2, EBUSY) ? -1 : LIBC(dup2)(fd, fd2);
}

EXPORT int dup3(int fd, int fd2, int flags)
{
	return is_guarded(fd2, EBUSY) ? -1 : LIBC(dup3)(fd, fd2, flags);
}

static void close_run(unsigned int first, unsigned int last)
{
	if (first <= last && syscall(SYS_close_range, first, last, walk.flags))
		walk.error = errno;
}

/* Called for each number that is not LTTng's, in order. Stopping takes an error other than EBADF. */
static int visit(int fd)
{
	if (fd != walk.next) {
		if (walk.first < walk.next)
			close_run(walk.first, walk.next - 1);
		walk.first = fd;
	}
	walk.next = fd + 1;
	if (fd < walk.last && fd <= highest)
		return 0;
	close_run(walk.first, walk.last);
	errno = EINTR;
	return -1;
}

static int close_around(const struct probes *lttng, unsigned int first, unsigned int last,
			int flags)
{
	int saved_errno = errno;

	walk.first = walk.next = first;
	walk.last = last;
	walk.flags = flags;
	walk.error = 0;
	/* The walk ends by itself at the hard limit that LTTng saw when it was loaded. */
	if (!lttng->safe_closefrom((int)first, visit) && walk.first < walk.next)
		close_run(walk.first, walk.next - 1);
	errno = walk.error ? walk.error : saved_errno;
	return walk.error ? -1 : 0;
}

EXPORT int close_range(unsigned int fd, unsigned int max_fd, int flags)
{
	const struct probes *lttng = lttng_guarded();

	if (!lttng || (flags & CLOSE_RANGE_CLOEXEC) || fd > max_fd ||
	    (int64_t)fd > READ_ONCE(highest))
		return LIBC(close_range)(fd, max_fd, flags);
	return close_around(lttng, fd, max_fd, flags);
}

EXPORT void closefrom(int lowfd)
{
	const struct probes *lttng = lttng_guarded();

	if (!lttng || lowfd > READ_ONCE(highest))
		LIBC(closefrom)(lowfd);
	else if (close_around(lttng, lowfd < 0 ? 0 : lowfd, UINT_MAX, 0))
		/* closefrom cannot fail, even on a kernel without close_range. */
		lttng->safe_closefrom(lowfd < 0 ? 0 : lowfd, LIBC(close));
}
