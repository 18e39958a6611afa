// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "runtime/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/symbol.h"

#define SLOT_STEP 4096

static uint32_t usable_slots;

static bool allow(void *start, size_t size)
{
	return !mprotect(start, size, PROT_READ | PROT_WRITE);
}

/* The reservation counts against ulimit -v, and the program must not go short. */
static bool has_address_space(void)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_AS, &limit) &&
	       limit.rlim_cur / 4 >= shm_size(runtime.run.segments);
}

/*
 * A child maps over its parent's addresses, as the objects that it inherited point into them. Its
 * other threads may be polling those, so the head is never left without access.
 */
static bool map(int fd)
{
	int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	size_t head = offsetof(struct shm, slots) + usable_slots * sizeof(struct shm_slot);
	size_t size = shm_size(runtime.run.segments);
	char *start = (char *)runtime.shm;

	if (!start && has_address_space())
		start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!start || start == MAP_FAILED)
		return false;
	flags |= MAP_FIXED;
	if (mmap(start + head, size - head, PROT_NONE, flags, fd, (off_t)head) == MAP_FAILED ||
	    mmap(start, head, PROT_READ | PROT_WRITE, flags, fd, 0) == MAP_FAILED)
		return false;
	munlock(start, size);
	madvise(start, size, MADV_DONTDUMP);
	if (!runtime.shm)
		runtime.shm = (struct shm *)start;
	return true;
}

static int make_memory(void)
{
	size_t size = shm_size(runtime.run.segments);
	struct rlimit limit;
	int fd;

	/* Growing a file past this limit raises SIGXFSZ, which would kill the program. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < size)
		return -1;
	fd = memfd_create("rdmatrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd >= 0 && (ftruncate(fd, (off_t)size) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))) {
		LIBC(close)(fd);
		return -1;
	}
	return fd;
}

/* Never waits: the kernel queues the connection and the message for a recorder that is busy. */
static int connect_to_recorder(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), error = EPERM;
	struct sockaddr_un address;
	socklen_t length = run_address(runtime.run.token, &address);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0)
		return -errno;
	/* Once the recorder has gone, any user may take its address. */
	if (connect(fd, (struct sockaddr *)&address, length))
		error = errno;
	else if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
		 (peer.uid == runtime.run.uid || peer.uid == geteuid()))
		return fd;
	LIBC(close)(fd);
	return -error;
}

/* Without memory to give, the recorder still learns of the process, and can say so. */
static bool say_hello(int socket_fd, int memory)
{
	struct shm_hello hello = {runtime.run.secret, shm_layout(), runtime.pid, runtime.proc};
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
	struct msghdr message = {
		.msg_iov = &(struct iovec){&hello, sizeof(hello)},
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = memory < 0 ? 0 : sizeof(control),
	};
	struct cmsghdr *rights = (struct cmsghdr *)control;

	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(sizeof(int));
	memcpy(CMSG_DATA(rights), &memory, sizeof(int));
	return sendmsg(socket_fd, &message, MSG_NOSIGNAL) == sizeof(hello);
}

void shared_open(void)
{
	int socket_fd = runtime.run.token ? connect_to_recorder() : -1;
	int memory = socket_fd < 0 ? -1 : make_memory();
	bool shared = map(memory) && memory >= 0;
	bool told = socket_fd >= 0 && say_hello(socket_fd, shared ? memory : -1);

	WRITE_ONCE(runtime.recorded, told && shared);
	if (memory >= 0)
		LIBC(close)(memory);
	if (socket_fd >= 0)
		LIBC(close)(socket_fd);
}

void shared_detach(void)
{
	runtime.recorded = false;
	if (runtime.shm)
		map(-1);
}

bool shared_use_slots(uint32_t count)
{
	while (usable_slots < count) {
		if (!runtime.shm || usable_slots == SHM_SLOTS ||
		    !allow(&runtime.shm->slots[usable_slots], SLOT_STEP * sizeof(struct shm_slot)))
			return false;
		usable_slots += SLOT_STEP;
	}
	return true;
}

bool shared_use_segment(uint32_t segment)
{
	return allow(&runtime.shm->chunks[(size_t)segment * SHM_SEGMENT_CHUNKS], SHM_SEGMENT_SIZE);
}

void shared_recorder_gone(void)
{
	WRITE_ONCE(runtime.recorded, false);
	WRITE_ONCE(runtime.busy, false);
}

bool shared_recorder_alive(void)
{
	int fd = connect_to_recorder();

	if (fd >= 0)
		LIBC(close)(fd);
	if (fd == -ECONNREFUSED || fd == -EPERM)
		shared_recorder_gone();
	return READ_ONCE(runtime.recorded);
}
