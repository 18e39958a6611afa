// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/import.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "events/ctf.h"

/* A damaged length can make libbabeltrace2 ask for all the memory there is. */
#define CHILD_MEMORY ((rlim_t)2 << 30)

struct import {
	struct source source;
	char *path;
	FILE *in;
	pid_t child;
	bool is_spooled;
	bool has_ended;
	/* The current event's. */
	GByteArray *record;
};

static void reap(struct import *import)
{
	while (import->child && waitpid(import->child, NULL, 0) < 0 && errno == EINTR)
		continue;
	import->child = 0;
}

void import_wait(struct source *source)
{
	struct import *import = (struct import *)source;

	if (import->is_spooled && import->child) {
		reap(import);
		rewind(import->in);
	}
}

static bool take(struct import *import, void *to, size_t size)
{
	return fread_unlocked(to, 1, size, import->in) == size;
}

/* NULL if the child stopped short. */
static const struct source_record *take_record(struct import *import)
{
	struct source_record head;
	uint8_t *record;

	if (!take(import, &head, sizeof(head)) || head.size > EVENT_MAX_SIZE)
		return NULL;
	record = g_byte_array_set_size(import->record, source_record_size(&head))->data;
	memcpy(record, &head, sizeof(head));
	return take(import, record + sizeof(head), head.size + head.fault_size)
		       ? (const void *)record
		       : NULL;
}

static bool import_next(struct source *source)
{
	struct import *import = (struct import *)source;
	const struct source_record *record;

	if (import->has_ended)
		return false;
	import_wait(source);
	record = take_record(import);
	if (!record) {
		import->has_ended = true;
		source_set_lost(
			source, 1, LOSS_FILE_DAMAGED,
			g_strdup_printf("libbabeltrace2 gave up on %s, which is damaged%s",
					import->path,
					import->is_spooled ? " unless $TMPDIR is full" : ""));
		return true;
	}
	if (record->id == IMPORT_END) {
		import->has_ended = true;
		source->done = source->size;
		return false;
	}
	source_load(source, record);
	source->done += sizeof(struct ctf_event) + record->size;
	return true;
}

static void import_close(struct source *source)
{
	struct import *import = (struct import *)source;

	if (import->child && !import->has_ended)
		kill(import->child, SIGKILL);
	reap(import);
	fclose(import->in);
	g_free(source->fault);
	g_byte_array_unref(import->record);
	g_free(import->path);
	g_free(import);
}

static G_NORETURN void run_child(const GPtrArray *dirs, int fd)
{
	FILE *out = fdopen(fd, "w");
	int nowhere = open("/dev/null", O_WRONLY);

	/* Its parent says what went wrong. */
	dup2(nowhere, STDOUT_FILENO);
	dup2(nowhere, STDERR_FILENO);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
	setrlimit(RLIMIT_DATA, &(struct rlimit){CHILD_MEMORY, CHILD_MEMORY});
#endif
	if (out) {
		decoder_run(dirs, out);
		fflush(out);
	}
	_exit(0);
}

/* The end to read, then the end to write. */
static bool open_channel(int fds[2], bool spool, GError **error)
{
	g_autofree char *name = NULL;

	if (!spool)
		return g_unix_open_pipe(fds, FD_CLOEXEC, error);
	fds[0] = g_file_open_tmp("rdmatrace-XXXXXX", &name, error);
	if (fds[0] < 0)
		return false;
	unlink(name);
	fds[1] = dup(fds[0]);
	return true;
}

struct source *import_open(const GPtrArray *dirs, bool spool, GError **error)
{
	const struct ctf_dir *first = dirs->pdata[0];
	struct import *import;
	int fds[2], cause;
	pid_t child;
	FILE *in;

	if (!decoder_load()) {
		reader_fail(error,
			    "cannot read %s: libbabeltrace2 has no ctf plug-in; install "
			    "babeltrace2",
			    first->path);
		return NULL;
	}
	if (!open_channel(fds, spool, error)) {
		g_prefix_error(error,
			       "cannot read %s (check $TMPDIR and `ulimit -n`): ", first->path);
		return NULL;
	}
	in = fdopen(fds[0], "r");
	child = in && fds[1] >= 0 ? fork() : -1;
	if (!child) {
		close(fds[0]);
		run_child(dirs, fds[1]);
	}
	cause = errno;
	close(fds[1]);
	if (child < 0) {
		reader_fail(error, "cannot start reading %s: %s; see `ulimit -n -u`", first->path,
			    g_strerror(cause));
		if (in)
			fclose(in);
		return NULL;
	}

	import = g_new0(struct import, 1);
	import->source.next = import_next;
	import->source.close = import_close;
	import->source.can_be_copied = true;
	for (unsigned int i = 0; i < dirs->len; i++)
		import->source.size += ((const struct ctf_dir *)dirs->pdata[i])->stream_bytes;
	import->path = g_strdup(first->path);
	import->record = g_byte_array_new();
	import->in = in;
	import->child = child;
	import->is_spooled = spool;
	return &import->source;
}
