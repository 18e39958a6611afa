// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A program that closes every descriptor would close LTTng's too, and LTTng would go on to write
 * into whatever took their numbers. To the program they look already closed.
 */
#include <errno.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/lttng.h"
#include "runtime/symbol.h"

#define EXPORT __attribute__((visibility("default")))
#define MAX_GUARDED_FD (1U << 20)

/* The range still to close, and the next number that the walk should reach. */
static __thread struct {
	unsigned int first, next, last;
	int flags, error;
} walk __attribute__((tls_model("initial-exec")));

static int leave_open(int fd)
{
	return 0;
}

EXPORT int close(int fd)
{
	const struct probes *lttng = lttng_guarded();

	/* The real close may block, so it is made outside LTTng's lock. */
	if (lttng && lttng->safe_close(fd, leave_open))
		return -1;
	return LIBC(close)(fd);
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
	errno = EINTR;
	return fd < walk.last ? 0 : -1;
}

static int close_around(const struct probes *lttng, unsigned int first, unsigned int last,
			int flags)
{
	struct rlimit limit = {.rlim_cur = MAX_GUARDED_FD};
	int saved_errno = errno;

	getrlimit(RLIMIT_NOFILE, &limit);
	walk.first = walk.next = first;
	walk.last = limit.rlim_cur < MAX_GUARDED_FD ? limit.rlim_cur : MAX_GUARDED_FD;
	walk.last = last < walk.last ? last : walk.last;
	walk.flags = flags;
	walk.error = 0;
	lttng->safe_closefrom((int)first, visit);
	close_run(walk.first, last);
	errno = walk.error ? walk.error : saved_errno;
	return walk.error ? -1 : 0;
}

EXPORT int close_range(unsigned int fd, unsigned int max_fd, int flags)
{
	const struct probes *lttng = lttng_guarded();

	if (!lttng || (flags & CLOSE_RANGE_CLOEXEC) || fd > max_fd || fd > MAX_GUARDED_FD)
		return LIBC(close_range)(fd, max_fd, flags);
	return close_around(lttng, fd, max_fd, flags);
}

EXPORT void closefrom(int lowfd)
{
	const struct probes *lttng = lttng_guarded();

	if (!lttng)
		LIBC(closefrom)(lowfd);
	else if (close_around(lttng, lowfd < 0 ? 0 : lowfd, UINT_MAX, 0))
		/* closefrom cannot fail, even on a kernel without close_range. */
		lttng->safe_closefrom(lowfd < 0 ? 0 : lowfd, LIBC(close));
}
