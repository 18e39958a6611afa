// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/live.h"

socklen_t live_address(uint64_t token, struct sockaddr_un *address)
{
	socklen_t length = run_address(token, address);

	g_strlcat(address->sun_path + 1, LIVE_SUFFIX, sizeof(address->sun_path) - 1);
	return length + strlen(LIVE_SUFFIX);
}

uid_t live_peer_uid(int fd)
{
	struct ucred peer = {.uid = -1};
	socklen_t size = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer.uid;
}
