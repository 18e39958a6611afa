// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <unistd.h>

#include "rdmatrace/check.h"
#include "reader/import.h"
#include "reader/text.h"
#include "recorder/command.h"
#include "recorder/daemon.h"
#include "recorder/session.h"
#include "recorder/timebase.h"

/* Less than this drops events in a burst of connections. */
#define AMPLE_BUFFERS ((uint64_t)16 << 20)

/* The first line that the command prints, on either stream. False unless it ends well. */
static bool run(char **argv, char **line)
{
	g_autofree char *out = NULL, *err = NULL;
	g_autoptr(GError) error = NULL;
	const char *text;
	int status = 0;

	g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, &err, &status,
		     &error);
	text = error ? error->message : *err ? err : out;
	*line = g_strndup(text, strcspn(text, "\n"));
	return !error && !status && !*err;
}

/* Has the loader list all that the library needs, which runs none of it. NULL if all is there. */
static char *load_failure(const char *library)
{
	g_autofree char *folder = g_path_get_dirname(library), *out = NULL, *err = NULL;
	g_autofree char *preload = g_strconcat("LD_PRELOAD=", strrchr(library, '/') + 1, NULL);
	g_autofree char *search = g_strjoin(":", folder, g_getenv("LD_LIBRARY_PATH"), NULL);
	g_autofree char *path = g_strconcat("LD_LIBRARY_PATH=", search, NULL);
	char *environment[] = {"LD_TRACE_LOADED_OBJECTS=1", preload, path, NULL};
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_auto(GStrv) lines = NULL;

	if (access(library, R_OK))
		return g_strdup(g_strerror(errno));
	if (!self || !g_spawn_sync(NULL, (char *[]){self, NULL}, environment, G_SPAWN_DEFAULT, NULL,
				   NULL, &out, &err, NULL, NULL))
		return g_strdup("the loader cannot be run");
	if (*err)
		return g_strndup(err, strcspn(err, "\n"));
	lines = g_strsplit(out, "\n", 0);
	for (char **line = lines; *line; line++)
		if (strstr(*line, "not found"))
			return g_strdup(g_strstrip(*line));
	return NULL;
}

void check_library(json_object *checks)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *library = command_find_library(&error);
	g_autofree char *folder = NULL, *probes = NULL, *failure = NULL;

	if (!library) {
		check_tell(checks, "library", VERDICT_MISSING, "install all of rdmatrace together",
			   "%s", error->message);
		return;
	}
	failure = load_failure(library);
	if (failure) {
		check_tell(checks, "library", VERDICT_MISSING, "reinstall rdmatrace", "%s: %s",
			   library, failure);
		return;
	}
	check_tell(checks, "library", VERDICT_OK, NULL, "%s", library);
	folder = g_path_get_dirname(library);
	probes = g_build_filename(folder, PROBES_LIBRARY, NULL);
	failure = load_failure(probes);
	if (failure)
		check_tell(checks, "probes", VERDICT_LIMITED,
			   "install liblttng-ust, or reinstall rdmatrace",
			   "no event can go through LTTng: %s: %s", probes, failure);
	else
		check_tell(checks, "probes", VERDICT_OK, NULL, "%s", probes);
}

void check_lttng(json_object *checks)
{
	g_autofree char *version = NULL;

	if (run((char *[]){"lttng-sessiond", "--version", NULL}, &version))
		check_tell(checks, "lttng", VERDICT_OK, NULL, "lttng-sessiond %s", version);
	else
		check_tell(
			checks, "lttng", VERDICT_MISSING,
			"install the lttng-tools package; only --flight and --max-size do without",
			"%s",
			daemon_is_installed() ? version : "there is no lttng-sessiond in PATH");
	if (decoder_load())
		check_tell(checks, "babeltrace2", VERDICT_OK, NULL, "its CTF plug-in is there");
	else
		check_tell(checks, "babeltrace2", VERDICT_LIMITED,
			   "install the babeltrace2 package",
			   "with no CTF plug-in, a trace that is damaged, is another release's or "
			   "has other LTTng events cannot be read");
}

void check_shm(json_object *checks)
{
	static const char *const enlarge =
		"free some of /dev/shm, or enlarge it; for a container, --shm-size=256m";
	g_autoptr(GError) error = NULL;
	uint64_t size = 0;

	if (access("/dev/shm", W_OK))
		check_tell(checks, "shm", VERDICT_LIMITED,
			   "mount a tmpfs there that all can write in",
			   "LTTng cannot use /dev/shm: %s", g_strerror(errno));
	else if (!session_buffer_size(0, &size, &error))
		check_tell(checks, "shm", VERDICT_LIMITED, enlarge,
			   "/dev/shm has no room for LTTng's buffers");
	else
		check_tell(checks, "shm", size < AMPLE_BUFFERS ? VERDICT_LIMITED : VERDICT_OK,
			   size < AMPLE_BUFFERS ? enlarge : NULL,
			   "a recording gets %s of /dev/shm for LTTng's buffers",
			   text_size(size).s);
}

void check_clock(json_object *checks)
{
	g_autofree char *current = check_read(CLOCKSOURCES "/current_clocksource");
	g_autofree char *available = check_read(CLOCKSOURCES "/available_clocksource");
	g_auto(GStrv) names = g_strsplit(available, " ", 0);

	if (counter_is_usable())
		check_tell(checks, "clock", VERDICT_OK, NULL,
			   "the clock source is %s, so events are stamped from the cycle counter",
			   current);
	else
		check_tell(checks, "clock", VERDICT_LIMITED,
			   g_strv_contains((const char *const *)names, COUNTER_CLOCKSOURCE)
				   ? "as root: echo " COUNTER_CLOCKSOURCE " >" CLOCKSOURCES
				     "/current_clocksource"
				   : "the kernel does not offer " COUNTER_CLOCKSOURCE
				     "; `dmesg | grep clocksource` says why",
			   "the clock source is %s, so each event costs a clock_gettime",
			   *current ? current : "unknown");
}
