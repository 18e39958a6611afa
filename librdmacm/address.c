// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An id's addresses, as the kernel prints them. */
#include <arpa/inet.h>
#include <glob.h>
#include <infiniband/ib.h>
#include <stdio.h>

#include "librdmacm/id.h"

#define NETDEVS "/sys/class/infiniband/*/ports/*/gid_attrs/ndevs/0"

/* Every event has two addresses, and printf would cost more than all the rest of a call's tracing. */
static char *put_decimal(char *at, unsigned int value)
{
	if (value >= 10)
		at = put_decimal(at, value / 10);
	*at = (char)('0' + value % 10);
	return at + 1;
}

static char *put_bracketed(char *at, const void *address)
{
	*at++ = '[';
	gid_to_text(address, at);
	at += strlen(at);
	*at++ = ']';
	return at;
}

void address_to_text(const struct sockaddr *address, char text[54])
{
	const struct sockaddr_in6 *in6 = (const void *)address;
	const struct sockaddr_in *in = (const void *)address;
	const struct sockaddr_ib *ib = (const void *)address;
	uint16_t port;

	memset(text, 0, 54);
	switch (address ? address->sa_family : AF_UNSPEC) {
	case AF_INET:
		for (int i = 0; i < 4; i++) {
			text = put_decimal(text, ((const uint8_t *)&in->sin_addr)[i]);
			*text++ = '.';
		}
		text--;
		port = ntohs(in->sin_port);
		break;
	case AF_INET6:
		text = put_bracketed(text, &in6->sin6_addr);
		port = ntohs(in6->sin6_port);
		break;
	case AF_IB:
		text = put_bracketed(text, &ib->sib_addr);
		port = be64toh(ib->sib_sid);
		break;
	default:
		return;
	}
	*text++ = ':';
	put_decimal(text, port);
}

struct cm_path cm_path_of(const struct cm_id *cm, struct rdma_cm_id *id)
{
	struct cm_path path = {.cm_id = id_of(cm), .tos = cm ? READ_ONCE(cm->tos) : 0};

	address_to_text(rdma_get_local_addr(id), path.srcaddr);
	address_to_text(rdma_get_peer_addr(id), path.dstaddr);
	return path;
}

void cm_explain_address(void)
{
	glob_t found;

	if (!wanted(EV_cm_netdev))
		return;
	runtime_lock();
	if (glob(NETDEVS, 0, NULL, &found))
		found.gl_pathc = 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "re");
		struct ev_cm_netdev event = {};

		if (!file)
			continue;
		if (sscanf(found.gl_pathv[i], "/sys/class/infiniband/%63[^/]", event.devname) ==
			    1 &&
		    fscanf(file, "%15s", event.netdev) == 1)
			emit(EV_cm_netdev, &event);
		fclose(file);
	}
	globfree(&found);
	runtime_unlock();
}
