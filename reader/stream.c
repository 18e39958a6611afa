// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/stream.h"

#include <fcntl.h>
#include <unistd.h>

ssize_t stream_read(const char *path, void *buffer, size_t size, uint64_t offset)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got;

	if (fd < 0)
		return -1;
	got = pread(fd, buffer, size, offset);
	close(fd);
	return got;
}

bool stream_peek(const char *path, struct ctf_packet *packet)
{
	return stream_read(path, packet, sizeof(*packet), 0) == sizeof(*packet) &&
	       packet->magic == CTF_MAGIC;
}

bool stream_is_whole(const char *path, struct ctf_extent *extent)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	*extent = ctf_measure_stream(fd);
	close(fd);
	return extent->whole == extent->size;
}
