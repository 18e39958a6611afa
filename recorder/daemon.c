// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <lttng/lttng.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/error.h"
#include "recorder/files.h"

#define PROGRAM "lttng-sessiond"
#define SYSTEM_FOLDER "/var/run/lttng"
#define SESSION_PREFIX "rdmatrace-"
#define PID_FILE "daemon"
#define JOB_TIMEOUT_S 10
#define STOP_TIMEOUT_US (3 * (int64_t)G_USEC_PER_SEC)
#define POLL_US 2000

char *session_name(uint64_t token)
{
	return g_strdup_printf(SESSION_PREFIX "%016" PRIx64, token);
}

bool daemon_is_installed(void)
{
	g_autofree char *path = g_find_program_in_path(PROGRAM);

	return path != NULL;
}

static bool time_out(GError **error)
{
	g_set_error(error, RECORDER_ERROR, ETIMEDOUT, "LTTng's daemon did not answer in %d s",
		    JOB_TIMEOUT_S);
	return false;
}

bool daemon_do(daemon_job *job, void *arg, const char *progress, GError **error)
{
	struct pollfd answer = {.events = POLLIN};
	uint64_t size = progress ? tree_size(progress) : 0, before;
	int report[2], status, ready;
	char message[512] = "";
	pid_t pid;

	if (pipe2(report, O_CLOEXEC) || (pid = fork()) < 0)
		return FAIL(error, "cannot fork: %s", g_strerror(errno));
	if (!pid) {
		GError *failure = NULL;
		bool done;

		/* Or a job on a stalled daemon would hold its dead parent's locks for ever. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		/* liblttng-ctl prints errors of its own, even in looking for a daemon. */
		dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
		done = job(arg, &failure);
		if (failure)
			(void)!write(report[1], failure->message, strlen(failure->message));
		_exit(!done);
	}
	close(report[1]);
	answer.fd = report[0];
	do {
		ready = poll(&answer, 1, JOB_TIMEOUT_S * 1000);
		before = size;
		size = progress ? tree_size(progress) : 0;
	} while (!ready && size != before);
	if (ready > 0)
		(void)!read(answer.fd, message, sizeof(message) - 1);
	else
		kill(pid, SIGKILL);
	close(answer.fd);
	waitpid(pid, &status, 0);
	if (ready <= 0)
		return time_out(error);
	return !status || FAIL(error, "%s", *message ? message : "LTTng's daemon is not running");
}

bool daemon_stalled(const GError *error)
{
	return g_error_matches(error, RECORDER_ERROR, ETIMEDOUT);
}

/* With the pid, this tells a process from any that takes its number later. 0 if it has ended. */
static uint64_t start_time(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid), *stat = NULL;
	g_auto(GStrv) fields = NULL;

	if (!g_file_get_contents(path, &stat, NULL, NULL) || !strrchr(stat, ')'))
		return 0;
	fields = g_strsplit(strrchr(stat, ')') + 2, " ", 0);
	return g_strv_length(fields) < 20 || *fields[0] == 'Z'
		       ? 0
		       : g_ascii_strtoull(fields[19], NULL, 10);
}

/*
 * Programs that wait for a daemon sleep on a word in /dev/shm, which a daemon clears as it ends.
 * Left set, it would make them retry only every five seconds.
 */
static void clear_wait_word(void)
{
	g_autofree char *pattern =
		g_strdup_printf("/dev/shm/lttng-ust-wait-[0-9]%s", geteuid() ? "-[0-9]*" : "");
	const int32_t absent = 0;
	glob_t found = {};
	struct stat status;

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0)
			continue;
		if (!fstat(fd, &status) && status.st_uid == geteuid())
			(void)!write(fd, &absent, sizeof(absent));
		close(fd);
	}
	globfree(&found);
}

/* Root's daemon keeps these in a folder of LTTng's, unless another daemon has taken that since. */
static void remove_sockets(pid_t pid)
{
	g_autofree char *owner = NULL;

	if (g_file_get_contents(SYSTEM_FOLDER "/" PROGRAM ".pid", &owner, NULL, NULL) &&
	    g_ascii_strtoll(owner, NULL, 10) == pid)
		tree_remove(SYSTEM_FOLDER);
}

/*
 * Only ever one that a run of ours started, and noted in `folder`. It holds nothing more by now, so
 * it is killed: asked to end, it would first sleep for half a second, and sometimes not end at all.
 */
static void stop_daemon(const char *folder)
{
	g_autofree char *path = g_build_filename(folder, PID_FILE, NULL), *text = NULL;
	int64_t deadline = g_get_monotonic_time() + STOP_TIMEOUT_US;
	uint64_t started;
	char *rest;
	pid_t pid;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return;
	pid = (pid_t)g_ascii_strtoll(text, &rest, 10);
	started = g_ascii_strtoull(rest, NULL, 10);
	if (pid > 1 && !geteuid())
		remove_sockets(pid);
	/* Its consumers share its process group. Those of a daemon that has died end by themselves. */
	if (pid > 1 && started && start_time(pid) == started && !kill(-pid, SIGKILL)) {
		while (start_time(pid) == started && g_get_monotonic_time() < deadline)
			g_usleep(POLL_US);
		while (waitpid(-pid, NULL, 0) > 0)
			;
		clear_wait_word();
	}
	unlink(path);
}

static bool is_alive(void *unused, GError **error)
{
	return lttng_session_daemon_alive() == 1;
}

/*
 * A daemon answers commands before it lets programs register, and before it has read the folder of
 * the run that started it. Only its signal says that it is ready.
 */
static bool wait_until_ready(pid_t pid, GError **error)
{
	sigset_t news;

	sigemptyset(&news);
	sigaddset(&news, SIGUSR1);
	sigaddset(&news, SIGCHLD);
	while (start_time(pid)) {
		int number = sigtimedwait(&news, NULL, &(struct timespec){JOB_TIMEOUT_S});

		if (number == SIGUSR1)
			return true;
		if (number < 0 && errno == EAGAIN)
			return time_out(error);
	}
	return FAIL(error, PROGRAM " ended as it started; run it by hand to see why");
}

static void detach(void *unused)
{
	struct rlimit files;
	sigset_t none;

	/* It holds several for each CPU. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool start_daemon(const struct daemon *daemon, const char *folder, GError **error)
{
	/*
	 * An empty folder to load from: the user's saved sessions are not ours to start. Root's group:
	 * members of "tracing" would make sessions on a daemon that we are going to stop.
	 */
	char *argv[] = {PROGRAM,  "--no-kernel", "--quiet",	 "--group=root",
			"--load", daemon->run,	 "--sig-parent", NULL};
	g_autofree char *path = g_build_filename(folder, PID_FILE, NULL), *text = NULL;
	pid_t pid;

	if (!g_spawn_async("/", argv, NULL,
			   G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
				   G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
			   detach, NULL, &pid, error))
		return false;
	text = g_strdup_printf("%d %" PRIu64 "\n", pid, start_time(pid));
	if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error)) {
		kill(pid, SIGKILL);
		return false;
	}
	return wait_until_ready(pid, error);
}

static int lock_folder(const char *path, int flags)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0 && flock(fd, LOCK_EX | flags)) {
		close(fd);
		return -1;
	}
	return fd;
}

/* The last run to end removes the folder, so it may vanish while we wait for it. */
static int lock_state(const char *state, GError **error)
{
	for (;;) {
		struct stat status = {};
		int fd;

		if (mkdir(state, 0700) && errno != EEXIST)
			return FAIL(error, "cannot make %s: %s", state, g_strerror(errno)) - 1;
		if (!lstat(state, &status) && (status.st_uid != geteuid() || status.st_mode & 077))
			return FAIL(error, "%s is not yours alone; remove it", state) - 1;
		fd = lock_folder(state, 0);
		if (fd < 0 && errno != ENOENT)
			return FAIL(error, "cannot lock %s: %s", state, g_strerror(errno)) - 1;
		if (fd >= 0 && !fstat(fd, &status) && status.st_nlink)
			return fd;
		if (fd >= 0)
			close(fd);
	}
}

static bool destroy_session(void *name, GError **error)
{
	lttng_destroy_session_no_wait(name);
	return true;
}

/* Cleans up after runs that were killed. Returns how many others are still going. */
static int reap_runs(const char *state)
{
	g_autoptr(GDir) dir = g_dir_open(state, 0, NULL);
	int going = 0;

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		g_autofree char *run = g_build_filename(state, name, NULL), *session = NULL;
		int lock;

		if (!g_file_test(run, G_FILE_TEST_IS_DIR) || *name == '.')
			continue;
		lock = lock_folder(run, LOCK_NB);
		going += lock < 0;
		if (lock < 0)
			continue;
		session = session_name(g_ascii_strtoull(name, NULL, 16));
		daemon_do(destroy_session, session, NULL, NULL);
		stop_daemon(run);
		tree_remove(run);
		close(lock);
	}
	return going;
}

bool daemon_acquire(struct daemon *daemon, uint64_t token, bool findable, GError **error)
{
	bool acquired = true;
	int lock;

	*daemon = (struct daemon){token, .run_lock = -1};
	/* Short, as sockets go under it. */
	daemon->state = geteuid() ? g_strdup_printf("/tmp/rdmatrace-%u", geteuid())
				  : g_strdup("/run/rdmatrace");
	daemon->run = g_strdup_printf("%s/%016" PRIx64, daemon->state, token);
	lock = lock_state(daemon->state, error);
	if (lock < 0)
		return false;
	reap_runs(daemon->state);
	if (!mkdir(daemon->run, 0700))
		daemon->run_lock = lock_folder(daemon->run, 0);
	if (daemon->run_lock < 0) {
		acquired = FAIL(error, "cannot make %s: %s", daemon->run, g_strerror(errno));
	} else if (!daemon_do(is_alive, NULL, NULL, NULL)) {
		daemon->is_private = geteuid() && !findable;
		if (!daemon->is_private) {
			stop_daemon(daemon->state);
			acquired = start_daemon(daemon, daemon->state, error);
		}
	}
	close(lock);
	if (!daemon->is_private)
		return acquired;
	g_setenv("LTTNG_HOME", daemon->run, true);
	return start_daemon(daemon, daemon->run, error);
}

/* The user may have made sessions of their own on a daemon that we started. */
static bool has_foreign_session(void *unused, GError **error)
{
	struct lttng_session *sessions;
	int count = lttng_list_sessions(&sessions);

	for (int i = 0; i < count; i++)
		if (!g_regex_match_simple("^" SESSION_PREFIX "[0-9a-f]{16}$", sessions[i].name, 0,
					  0))
			return true;
	return false;
}

void daemon_release(struct daemon *daemon, bool answering)
{
	g_autofree char *ours = g_build_filename(daemon->state, PID_FILE, NULL);
	int lock;

	stop_daemon(daemon->run);
	lock = lock_state(daemon->state, NULL);
	if (lock >= 0) {
		/* A session on a stalled daemon is left for a later run to destroy. */
		if (answering || daemon->is_private || !access(ours, F_OK))
			tree_remove(daemon->run);
		if (!daemon->is_private && !access(ours, F_OK) && !reap_runs(daemon->state) &&
		    !(answering && daemon_do(has_foreign_session, NULL, NULL, NULL)))
			stop_daemon(daemon->state);
		rmdir(daemon->state);
		close(lock);
	}
	if (daemon->run_lock >= 0)
		close(daemon->run_lock);
	g_free(daemon->run);
	g_free(daemon->state);
}
