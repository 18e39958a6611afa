// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Going over LTTng's files once it has finished with them, or died. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "events/ctf.h"
#include "events/metadata.h"
#include "recorder/files.h"
#include "recorder/session.h"

#define OFFSET_KEY "\n\toffset = "

struct repair {
	uint64_t clock_offset;
	uint32_t classes;
	bool ended_well;
	uint64_t discarded;
	/* A stream of the folder being walked has events or losses. */
	bool is_in_use;
};

/* Gives the text of the whole packets, and the place in the file of each of its characters. */
static void unpack(const char *file, size_t size, GString *text, GArray *places)
{
	struct metadata_walk walk = {file, size};

	while (metadata_next(&walk) && walk.end <= size) {
		g_string_append_len(text, file + walk.at, (gssize)walk.length);
		for (uint32_t place = walk.at; place < walk.at + walk.length; place++)
			g_array_append_val(places, place);
	}
}

/* LTTng measures the clock's offset for itself, and so differs from us by some nanoseconds. */
static void set_clock_offset(int fd, const char *text, const GArray *places, uint64_t offset)
{
	const char *digits = strstr(text, OFFSET_KEY);
	g_autofree char *ours = NULL;
	int width;

	if (!digits)
		return;
	digits += strlen(OFFSET_KEY);
	width = (int)strspn(digits, "-0123456789");
	ours = g_strdup_printf("%*" PRIu64, width, offset);
	for (int i = 0; i < width && strlen(ours) == width; i++)
		(void)!pwrite(fd, &ours[i], 1, g_array_index(places, uint32_t, digits - text + i));
}

/* A session that attaches to a process enables, and so declares, only the classes it records. */
static bool describes_every_event(const char *text, uint32_t classes)
{
	for (const struct event_desc *desc = event_descs; desc < event_descs + EVENT_COUNT;
	     desc++) {
		g_autofree char *name = g_strdup_printf("\"%s:%s\"", desc->provider, desc->name);

		if (desc->class & classes && !strstr(text, name))
			return false;
	}
	return g_str_has_suffix(text, "\n};\n\n");
}

static void repair_metadata(const struct repair *repair, const char *path, int fd)
{
	g_autoptr(GArray) places = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GString) text = g_string_new("");
	g_autofree char *file = NULL, *aside = g_strconcat(path, METADATA_SET_ASIDE, NULL);
	size_t size;

	/* The lane's own is plain text. */
	if (!g_file_get_contents(path, &file, &size, NULL) || g_str_has_prefix(file, "/* CTF"))
		return;
	unpack(file, size, text, places);
	set_clock_offset(fd, text->str, places, repair->clock_offset);
	/* One trace that cannot be read makes a viewer refuse all the rest. */
	if (!text->len ||
	    (!repair->ended_well && !describes_every_event(text->str, repair->classes)))
		rename(path, aside);
}

/*
 * Now and then LTTng gives a packet a running total lower than the one before it, which babeltrace2
 * shows as a loss of nearly 2^64. Gives the true total.
 */
static uint64_t level_discarded(int fd, off_t whole)
{
	struct ctf_packet packet;
	uint64_t total = 0;

	for (off_t at = 0; at < whole && pread(fd, &packet, sizeof(packet), at) == sizeof(packet);
	     at += packet.packet_bits / 8) {
		if (packet.discarded < total)
			(void)!pwrite(fd, &total, sizeof(total),
				      at + offsetof(struct ctf_packet, discarded));
		total = MAX(total, packet.discarded);
	}
	return total;
}

/* Root's daemon makes a folder for every user that runs an LTTng program, whoever is recorded. */
static void repair_folder(struct repair *repair, const char *path)
{
	if (!g_str_has_suffix(path, "-bit")) {
		rmdir(path);
	} else {
		if (!repair->is_in_use)
			tree_remove(path);
		repair->is_in_use = false;
	}
	chmod(path, S_IRWXU);
}

static void repair_file(const char *path, const struct stat *status, void *arg)
{
	struct repair *repair = arg;
	struct ctf_extent extent;
	uint64_t discarded;
	int fd;

	if (S_ISDIR(status->st_mode))
		repair_folder(repair, path);
	/* The indexes only save a viewer some seeking, and would disagree with a stream that is cut. */
	if (!S_ISREG(status->st_mode) || (g_str_has_suffix(path, ".idx") && !unlink(path)))
		return;
	fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return;
	fchmod(fd, S_IRUSR | S_IWUSR);
	if (g_str_has_suffix(path, "/metadata")) {
		repair_metadata(repair, path, fd);
	} else if (!strstr(strrchr(path, '/'), "metadata")) {
		extent = ctf_measure_stream(fd);
		discarded = level_discarded(fd, extent.whole);
		repair->discarded += discarded;
		repair->is_in_use |= extent.has_events || discarded;
		if (extent.whole < extent.size)
			(void)!ftruncate(fd, extent.whole);
	}
	close(fd);
}

uint64_t session_repair(const char *path, uint64_t clock_offset, uint32_t classes, bool ended_well)
{
	struct repair repair = {clock_offset, classes, ended_well};

	tree_walk(path, repair_file, &repair);
	return repair.discarded;
}
