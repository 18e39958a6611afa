// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <unistd.h>

#include "events/shm.h"
#include "rdmatrace/record.h"
#include "recorder/error.h"
#include "recorder/files.h"

/* Making this is what claims a folder, so that two runs cannot both find it empty. */
#define CLAIM "lane"

bool destination_cannot_write(const char *path, GError **error)
{
	return FAIL(error, "cannot write the trace in %s: %s; choose another place with -o", path,
		    g_strerror(errno));
}

static bool is_taken(const char *path, GError **error)
{
	return FAIL(error,
		    "%s is not empty, and a trace is never overwritten; remove it, or choose "
		    "another place with -o",
		    path);
}

/* Folders above it get the usual mode; the trace's own is its owner's alone. */
static bool claim(Destination *destination, const char *path, GError **error)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	g_autofree char *parent = g_path_get_dirname(absolute);
	g_autofree char *inner = g_build_filename(path, CLAIM, NULL);
	g_autoptr(GDir) dir = NULL;
	struct stat status = {};

	if (g_mkdir_with_parents(parent, 0777))
		return destination_cannot_write(path, error);
	if (mkdir(path, 0700) && (errno != EEXIST || stat(path, &status)))
		return destination_cannot_write(path, error);
	dir = g_dir_open(path, 0, NULL);
	if (dir && g_dir_read_name(dir))
		return is_taken(path, error);
	if (mkdir(inner, 0700))
		return errno == EEXIST ? is_taken(path, error)
				       : destination_cannot_write(path, error);
	/* This fails for a folder that is another's; what is in it is ours alone even so. */
	chmod(path, 0700);
	destination->absolute = realpath(path, NULL);
	destination->old_mode = status.st_mode;
	return destination->absolute || destination_cannot_write(path, error);
}

static char *default_name(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *stem = g_date_time_format(now, "rdmatrace-%Y%m%d-%H%M%S");
	char *name = g_strdup(stem);

	for (int i = 2; mkdir(name, 0700) && errno == EEXIST; i++) {
		g_free(name);
		name = g_strdup_printf("%s-%d", stem, i);
	}
	return name;
}

bool destination_make(Destination *destination, const char *output, GError **error)
{
	g_autofree char *earlier = NULL, *own = NULL;
	int rank = launcher_rank();

	if (output && !*output)
		return FAIL(error, "-o needs the name of a folder");
	destination->shown = output ? g_strdup(output) : default_name();
	if (!output || rank < 0) {
		bool claimed = claim(destination, destination->shown, error);

		/* default_name() has only just made it. */
		destination->old_mode = output ? destination->old_mode : 0;
		return claimed;
	}
	/* Under a job launcher, each rank takes a folder inside the one that they share. */
	earlier = g_build_filename(output, CLAIM, NULL);
	if (!access(earlier, F_OK))
		return is_taken(output, error);
	own = g_strdup_printf("%s/rank-%d", output, rank);
	mkdir(output, 0700);
	/* The job's mark comes second, so that a rank which is refused here takes no other's away. */
	if (!claim(destination, own, error))
		return false;
	if (job_join(destination, rank, error))
		return true;
	destination_unmake(destination);
	return false;
}

void destination_unmake(const Destination *destination)
{
	g_autoptr(GDir) dir = g_dir_open(destination->absolute, 0, NULL);

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		g_autofree char *path = g_build_filename(destination->absolute, name, NULL);

		tree_remove(path);
	}
	if (destination->old_mode)
		chmod(destination->absolute, destination->old_mode & ALLPERMS);
	else
		rmdir(destination->absolute);
	job_leave(destination);
}

void destination_clear(Destination *destination)
{
	g_free(destination->shown);
	g_free(destination->mark);
	free(destination->absolute);
}
