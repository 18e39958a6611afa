// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The socket over which two ends swap addresses and keep in step. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "tests/faults/faults.h"

enum {
	CONNECT_TRIES = 1500,
	CONNECT_PAUSE_MS = 20,
};

static int open_socket(const char *address, uint16_t port, struct sockaddr_in *parsed)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;

	*parsed = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
	if (inet_pton(AF_INET, address, &parsed->sin_addr) != 1)
		errx(2, "--address takes an IPv4 address, not \"%s\"", address);
	if (fd < 0)
		err(1, "socket");
	MUST(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	MUST(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	return fd;
}

int link_listen(const char *address, uint16_t port)
{
	struct sockaddr_in local;
	int listener = open_socket(address, port, &local), fd;

	MUST(bind(listener, (struct sockaddr *)&local, sizeof(local)));
	MUST(listen(listener, 1));
	fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (fd < 0)
		err(1, "accept");
	close(listener);
	return fd;
}

int link_connect(const char *address, uint16_t port)
{
	for (int i = 0; i < CONNECT_TRIES; i++) {
		struct sockaddr_in server;
		int fd = open_socket(address, port, &server);

		if (!connect(fd, (struct sockaddr *)&server, sizeof(server)))
			return fd;
		close(fd);
		rig_sleep_ms(CONNECT_PAUSE_MS);
	}
	errx(1, "nothing listens on %s:%d: start the same scenario with --role server", address,
	     port);
}

static bool try_swap(struct end *end, const void *mine, void *theirs, size_t size)
{
	return send(end->socket, mine, size, MSG_NOSIGNAL) == size &&
	       recv(end->socket, theirs, size, MSG_WAITALL) == size;
}

/* A lone end is its own peer. */
void link_swap(struct end *end, const void *mine, void *theirs, size_t size)
{
	if (end->socket < 0)
		memmove(theirs, mine, size);
	else if (!try_swap(end, mine, theirs, size))
		errx(1, "the other end has gone");
}

void meet(struct end *end)
{
	char byte = 0;

	link_swap(end, &byte, &byte, 1);
}

/* A peer that hangs finishes by being killed. */
void wait_for_peer_to_finish(struct end *end)
{
	char byte = 0;

	if (end->socket >= 0)
		try_swap(end, &byte, &byte, 1);
}

static bool device_has(struct rig *rig, const struct in6_addr *address)
{
	union ibv_gid gid;

	for (int i = 0; i < rig->port.gid_tbl_len; i++)
		if (!ibv_query_gid(rig->context, RIG_PORT, i, &gid) &&
		    !memcmp(&gid, address, sizeof(gid)))
			return true;
	return false;
}

/* In the test guest, that is the link-local address of the veth's far side. */
struct sockaddr_in6 address_without_device(struct rig *rig)
{
	struct sockaddr_in6 found = {};
	struct ifaddrs *list;

	MUST(getifaddrs(&list));
	for (struct ifaddrs *entry = list; entry && !found.sin6_family; entry = entry->ifa_next) {
		struct sockaddr_in6 *address = (struct sockaddr_in6 *)entry->ifa_addr;

		if (address && address->sin6_family == AF_INET6 &&
		    !(entry->ifa_flags & IFF_LOOPBACK) && !device_has(rig, &address->sin6_addr))
			found = *address;
	}
	freeifaddrs(list);
	if (!found.sin6_family)
		errx(1, "this scenario needs an interface with IPv6 and no RDMA device");
	return found;
}
