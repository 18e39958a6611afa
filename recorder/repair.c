// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Going over LTTng's files once it has finished with them, or died. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "events/ctf.h"
#include "recorder/files.h"
#include "recorder/session.h"

#define OFFSET_KEY "\n\toffset = "

struct repair {
	uint64_t clock_offset;
	uint64_t discarded;
	/* Traces whose metadata never reached the disk. One would make a viewer refuse all the rest. */
	GPtrArray *unreadable;
};

/*
 * LTTng measures the clock's offset for itself, and so differs from us by some nanoseconds. The
 * text lies in packets, so it is overwritten in place, with leading spaces if ours is shorter.
 */
static bool set_clock_offset(int fd, uint64_t offset)
{
	char head[4096] = "", *digits;
	ssize_t size = pread(fd, head, sizeof(head) - 1, 0);
	g_autofree char *ours = NULL;
	int width;

	digits = size > 0 ? memmem(head, size, OFFSET_KEY, strlen(OFFSET_KEY)) : NULL;
	if (!digits)
		return false;
	digits += strlen(OFFSET_KEY);
	width = (int)strspn(digits, "-0123456789");
	ours = g_strdup_printf("%*" PRIu64, width, offset);
	if (strlen(ours) == width)
		(void)!pwrite(fd, ours, width, digits - head);
	return true;
}

static void repair_file(const char *path, const struct stat *status, void *arg)
{
	struct repair *repair = arg;
	int fd;

	if (S_ISDIR(status->st_mode) || S_ISREG(status->st_mode))
		chmod(path, status->st_mode & S_IRWXU);
	if (!S_ISREG(status->st_mode))
		return;
	/* The indexes only save a viewer some seeking, and would disagree with a stream that is cut. */
	if (g_str_has_suffix(path, ".idx")) {
		unlink(path);
		return;
	}
	fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return;
	if (!g_str_has_suffix(path, "/metadata")) {
		struct ctf_extent extent = ctf_measure_stream(fd);

		repair->discarded += extent.discarded;
		if (extent.whole < extent.size)
			(void)!ftruncate(fd, extent.whole);
	} else if (!set_clock_offset(fd, repair->clock_offset)) {
		g_ptr_array_add(repair->unreadable, g_path_get_dirname(path));
	}
	close(fd);
}

static void remove_if_empty(const char *path, const struct stat *status, void *unused)
{
	if (S_ISDIR(status->st_mode))
		rmdir(path);
}

uint64_t session_repair(const char *path, uint64_t clock_offset)
{
	g_autoptr(GPtrArray) unreadable = g_ptr_array_new_with_free_func(g_free);
	struct repair repair = {clock_offset, 0, unreadable};

	tree_walk(path, repair_file, &repair);
	for (unsigned int i = 0; i < unreadable->len; i++)
		tree_remove(unreadable->pdata[i]);
	tree_walk(path, remove_if_empty, NULL);
	return repair.discarded;
}
