// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* sysfs gives a umad device's name and port; only netlink gives the device's stable index. */
#include "libibumad/port.h"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "runtime/symbol.h"

static void read_attribute(dev_t device, const char *name, char text[64])
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/dev/char/%u:%u/%s", major(device), minor(device), name);
	file = fopen(path, "re");
	if (!file || fscanf(file, "%63s", text) != 1)
		*text = '\0';
	if (file)
		fclose(file);
}

static int32_t index_if_named(const struct nlmsghdr *message, const char *name)
{
	const char *at = NLMSG_DATA(message), *end = (const char *)message + message->nlmsg_len;
	int32_t index = -1;
	bool named = false;

	while (at + NLA_HDRLEN <= end) {
		const struct nlattr *attr = (const void *)at;

		if (attr->nla_len < NLA_HDRLEN)
			break;
		if (attr->nla_type == RDMA_NLDEV_ATTR_DEV_INDEX)
			memcpy(&index, at + NLA_HDRLEN, sizeof(index));
		if (attr->nla_type == RDMA_NLDEV_ATTR_DEV_NAME)
			named = !strcmp(at + NLA_HDRLEN, name);
		at += NLA_ALIGN(attr->nla_len);
	}
	return named ? index : -1;
}

/* The kernel queues each part of a dump as the last is read, so this never has to wait. */
static int32_t device_index(const char *name)
{
	struct nlmsghdr request = {sizeof(request),
				   RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET),
				   NLM_F_REQUEST | NLM_F_DUMP};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_RDMA);
	struct nlmsghdr reply[8192 / sizeof(struct nlmsghdr)];
	int32_t index = -1;
	ssize_t size;

	if (fd < 0)
		return -1;
	send(fd, &request, sizeof(request), 0);
	while (index < 0 && (size = recv(fd, reply, sizeof(reply), 0)) > 0)
		for (const struct nlmsghdr *m = reply; index < 0 && NLMSG_OK(m, size);
		     m = NLMSG_NEXT(m, size))
			if (m->nlmsg_type == request.nlmsg_type)
				index = index_if_named(m, name);
	LIBC(close)(fd);
	return index;
}

struct umad_place umad_place_of(int fd)
{
	char name[64], port[64];
	struct stat status;

	if (fstat(fd, &status))
		return (struct umad_place){-1};
	read_attribute(status.st_rdev, "ibdev", name);
	read_attribute(status.st_rdev, "port", port);
	return (struct umad_place){device_index(name), strtoul(port, NULL, 10)};
}
