// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/error.h"

/* Any user can connect and say nothing. Past this many, the oldest is dropped. */
#define MAX_WAITING 256

bool listener_open(struct listener *listener, const struct run *run, GError **error)
{
	struct sockaddr_un address;
	socklen_t length = run_address(run->token, &address);

	listener->run = *run;
	listener->waiting = g_array_new(false, false, sizeof(int));
	listener->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener->fd < 0 || bind(listener->fd, (struct sockaddr *)&address, length) ||
	    listen(listener->fd, SOMAXCONN))
		return FAIL(error, "cannot listen on a Unix socket: %s", g_strerror(errno));
	return true;
}

/* Memory that could shrink would kill us with SIGBUS. */
static struct shm *map_memory(const struct listener *listener, int fd)
{
	size_t size = shm_size(listener->run.segments);
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;
	void *shm;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) || status.st_size != size)
		return NULL;
	shm = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return shm == MAP_FAILED ? NULL : shm;
}

/* 1 for a process of this run, 0 for anything else, -1 if the message has not come yet. */
static int receive(const struct listener *listener, int fd, struct arrival *arrival)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message = {
		.msg_iov = &(struct iovec){&arrival->hello, sizeof(arrival->hello)},
		.msg_iovlen = 1,
		.msg_control = control,
		/* Without its padding, so that the kernel gives one descriptor and drops any more. */
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	ssize_t size = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
	const struct cmsghdr *rights = size < 0 ? NULL : CMSG_FIRSTHDR(&message);
	struct ucred peer = {};
	socklen_t peer_size = sizeof(peer);
	int memory = -1;
	bool ours;

	if (size < 0 && errno == EAGAIN)
		return -1;
	if (rights && rights->cmsg_type == SCM_RIGHTS)
		memcpy(&memory, CMSG_DATA(rights), sizeof(memory));
	ours = size == sizeof(arrival->hello) && arrival->hello.secret == listener->run.secret &&
	       !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size);
	arrival->pid = peer.pid;
	arrival->shm =
		ours && arrival->hello.layout == shm_layout() ? map_memory(listener, memory) : NULL;
	if (memory >= 0)
		close(memory);
	return ours;
}

static void drop_waiting(struct listener *listener, unsigned int i)
{
	close(g_array_index(listener->waiting, int, i));
	g_array_remove_index(listener->waiting, i);
}

static bool accept_one(struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0)
		g_array_append_val(listener->waiting, fd);
	return fd >= 0;
}

bool listener_next(struct listener *listener, struct arrival *arrival)
{
	unsigned int i = 0;

	/* Bounded, so that a stream of strangers cannot keep the rings from being drained. */
	for (int accepted = 0;
	     i < listener->waiting->len || (accepted++ < SOMAXCONN && accept_one(listener));) {
		int result = receive(listener, g_array_index(listener->waiting, int, i), arrival);

		if (result >= 0)
			drop_waiting(listener, i);
		else if (i == MAX_WAITING)
			drop_waiting(listener, 0);
		else
			i++;
		if (result > 0)
			return true;
	}
	return false;
}

void listener_close(struct listener *listener)
{
	if (!listener->waiting)
		return;
	while (listener->waiting->len)
		drop_waiting(listener, 0);
	g_clear_pointer(&listener->waiting, g_array_unref);
	close(listener->fd);
}
