// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/salvage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "reader/stream.h"

#define LONGEST_HEADER (sizeof(struct ctf_packet) + LTTNG_PACKET_EXTRA)

bool salvage_is_needed(const struct ctf_dir *dir)
{
	struct ctf_extent extent;

	for (unsigned int i = 0; i < dir->streams->len; i++)
		if (!stream_is_whole(dir->streams->pdata[i], &extent))
			return true;
	return dir->metadata_is_cut;
}

static bool copy_start(int from, int to, off_t size)
{
	for (off_t done = 0; done < size;)
		if (sendfile(to, from, &done, size - done) <= 0)
			return false;
	return true;
}

/* Copies the whole packets, and a torn last one with its sizes lowered to what is there. */
static bool copy_mended(int from, const char *copy, struct salvaged *result)
{
	struct ctf_extent extent = ctf_measure_stream(from);
	uint64_t rest = extent.size - extent.whole;
	struct ctf_packet torn;
	bool is_torn = rest > LONGEST_HEADER &&
		       pread(from, &torn, sizeof(torn), extent.whole) == sizeof(torn) &&
		       torn.magic == CTF_MAGIC && torn.content_bits <= torn.packet_bits &&
		       torn.packet_bits / 8 > rest;
	off_t keep = is_torn ? extent.size : extent.whole;
	int to = open(copy, O_WRONLY | O_CREAT | O_EXCL, 0600);
	bool done = to >= 0 && copy_start(from, to, keep);

	if (done && is_torn) {
		torn.packet_bits = 8 * rest;
		torn.content_bits = MIN(torn.content_bits, torn.packet_bits);
		done = pwrite(to, &torn, sizeof(torn), extent.whole) == sizeof(torn);
	}
	if (to >= 0)
		close(to);
	if (done)
		result->fault =
			g_strdup_printf("%s is %s: it stops at byte %jd", result->stream,
					is_torn || rest <= LONGEST_HEADER ? "cut short" : "damaged",
					(intmax_t)keep);
	return done && keep;
}

static bool lay_out(struct salvaged *result, const char *metadata)
{
	g_autofree char *metadata_path = g_build_filename(result->dir, "metadata", NULL);
	g_autofree char *copy = g_build_filename(result->dir, "stream", NULL);
	g_autofree char *target = realpath(result->stream, NULL);
	struct ctf_extent extent;
	bool done;
	int fd;

	if (!metadata || !target || !g_file_set_contents(metadata_path, metadata, -1, NULL))
		return false;
	if (stream_is_whole(target, &extent))
		return !symlink(target, copy);
	fd = open(target, O_RDONLY);
	if (fd < 0)
		return false;
	done = copy_mended(fd, copy, result);
	close(fd);
	return done;
}

void salvage(const struct ctf_dir *dir, GArray *salvaged)
{
	bool is_cut;
	g_autofree char *metadata = metadata_load(dir->path, &is_cut, NULL);

	for (unsigned int i = 0; i < dir->streams->len; i++) {
		struct salvaged result = {
			.stream = dir->streams->pdata[i],
			.dir = g_dir_make_tmp("rdmatrace-XXXXXX", NULL),
		};

		if (!result.dir || !lay_out(&result, metadata)) {
			salvage_remove(&result);
			g_clear_pointer(&result.dir, g_free);
			if (!result.fault)
				result.fault = g_strdup_printf("%s was left out: it is unreadable, "
							       "or $TMPDIR has no room to "
							       "mend its trace",
							       result.stream);
		}
		g_array_append_val(salvaged, result);
	}
}

void salvage_remove(const struct salvaged *salvaged)
{
	int fd = salvaged->dir ? open(salvaged->dir, O_DIRECTORY) : -1;

	if (fd < 0)
		return;
	unlinkat(fd, "metadata", 0);
	unlinkat(fd, "stream", 0);
	close(fd);
	rmdir(salvaged->dir);
}
