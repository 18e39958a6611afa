// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "events/clock.h"
#include "recorder/error.h"

#define MIN_KEEP_FREE (2 * CTF_MAX_PACKET)
#define MAX_KEEP_FREE ((uint64_t)1 << 30)
#define LAST_WORDS_ROOM (64 << 10)

bool identity_of_host(struct ctf_identity *identity, GError **error)
{
	g_autofree char *boot_id = NULL;
	uint64_t best = UINT64_MAX;

	if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
		return FAIL(error, "cannot read this boot's id; mount /proc");
	*identity = (struct ctf_identity){};
	g_strlcpy(identity->boot_id, boot_id, sizeof(identity->boot_id));
	g_strlcpy(identity->hostname, g_get_host_name(), sizeof(identity->hostname));
	for (int i = 0; i < 10; i++) {
		uint64_t before = monotonic_ns(), wall = clock_ns(CLOCK_REALTIME);
		uint64_t span = monotonic_ns() - before;

		if (span < best) {
			best = span;
			identity->clock_offset = wall - MIN(wall, before + span / 2);
		}
	}
	return true;
}

/* A file system that does not say, as some network ones do not, counts as endless. */
static uint64_t room_left(const struct folder *folder)
{
	struct statvfs disk;

	return fstatvfs(folder->fd, &disk) || !disk.f_blocks ? UINT64_MAX
							     : disk.f_bavail * disk.f_frsize;
}

void folder_check_room(struct folder *folder)
{
	folder->written_at_check = folder->written;
	if (!folder->error && room_left(folder) < folder->keep_free)
		folder->error = ENOSPC;
}

static int open_stream(const struct folder *folder, unsigned int stream)
{
	char name[64];

	snprintf(name, sizeof(name), "%s%u", folder->prefix, stream);
	return openat(folder->fd, name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

/* Returns an errno. One torn packet would make babeltrace2 refuse the whole trace. */
static int append_whole(int fd, const char *data, size_t size)
{
	off_t start = lseek(fd, 0, SEEK_END);

	while (size) {
		ssize_t written = write(fd, data, size);
		int error = written < 0 ? errno : ENOSPC;

		if (written <= 0)
			return ftruncate(fd, start) ? errno : error;
		data += written;
		size -= written;
	}
	return 0;
}

static bool write_packet(struct sink *sink, unsigned int stream, struct ctf_packet *packet)
{
	struct folder *folder = (struct folder *)sink;
	size_t size = packet->packet_bits / 8;
	int fd, error;

	if (folder->written - folder->written_at_check > folder->keep_free / 8)
		folder_check_room(folder);
	if (folder->error && !folder->closing)
		return false;
	memcpy(packet->uuid, folder->uuid, sizeof(packet->uuid));
	packet->stream_instance = folder->first_instance + stream;
	fd = open_stream(folder, stream);
	/* The first stream is the recorder's own. */
	if (fd >= 0 && !stream && !packet->sequence)
		(void)!fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, LAST_WORDS_ROOM);
	error = fd < 0 ? errno : append_whole(fd, (char *)packet, size);
	if (fd >= 0 && close(fd) && !error)
		error = errno;
	if (error)
		folder->error = error;
	else
		folder->written += size;
	return !error;
}

static bool write_metadata(struct folder *folder, struct ctf_identity identity, bool is_bare)
{
	g_autofree char *uuid = g_uuid_string_random();
	int fd = openat(folder->fd, "metadata", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	bool failed;

	if (!file)
		return false;
	g_strlcpy(identity.uuid, uuid, sizeof(identity.uuid));
	for (size_t i = 0, at = 0; i < sizeof(folder->uuid); i++, at += 2) {
		at += uuid[at] == '-';
		folder->uuid[i] =
			g_ascii_xdigit_value(uuid[at]) << 4 | g_ascii_xdigit_value(uuid[at + 1]);
	}
	ctf_write_preamble(file, &identity);
	if (!is_bare)
		ctf_write_events(file);
	failed = ferror(file);
	return !fclose(file) && !failed;
}

static bool create(struct folder *folder, const char *path, const struct ctf_identity *identity,
		   bool is_bare, GError **error)
{
	*folder = (struct folder){{write_packet}, -1, .prefix = "stream_"};
	if (!g_mkdir_with_parents(path, 0700))
		folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder->fd < 0 || !write_metadata(folder, *identity, is_bare)) {
		int cause = errno;

		/* Half a metadata file of ours would stop the next attempt, and any reader. */
		if (folder->fd >= 0 && cause != EEXIST)
			unlinkat(folder->fd, "metadata", 0);
		folder_close(folder);
		return FAIL(error, "cannot write in %s: %s; choose another place with -o", path,
			    g_strerror(cause));
	}
	folder->keep_free = CLAMP(room_left(folder) / 10, MIN_KEEP_FREE, MAX_KEEP_FREE);
	return true;
}

bool folder_create(struct folder *folder, const char *path, const struct ctf_identity *identity,
		   GError **error)
{
	return create(folder, path, identity, false, error);
}

bool folder_create_bare(struct folder *folder, const char *path,
			const struct ctf_identity *identity, GError **error)
{
	return create(folder, path, identity, true, error);
}

bool folder_declare(struct folder *folder, const char *declarations)
{
	int fd = openat(folder->fd, "metadata", O_WRONLY | O_APPEND | O_CLOEXEC);
	int error = fd < 0 ? errno : append_whole(fd, declarations, strlen(declarations));

	if (fd >= 0)
		close(fd);
	return !error;
}

void folder_name_streams(struct folder *folder, const char *prefix, uint64_t first_instance)
{
	g_strlcpy(folder->prefix, prefix, sizeof(folder->prefix));
	folder->first_instance = first_instance;
}

void folder_close(struct folder *folder)
{
	if (folder->fd >= 0)
		close(folder->fd);
	folder->fd = -1;
}
