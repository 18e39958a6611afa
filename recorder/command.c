// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/command.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "recorder/error.h"

#define LIBRARY "librdmatrace.so"

void command_setenv(struct command *command, const char *name, const char *value)
{
	command->environment = g_environ_setenv(command->environment, name, value, true);
}

/* At the end: a sanitizer's runtime, for one, must stay first. */
static void append_to_list(struct command *command, const char *name, const char *value)
{
	const char *old = g_environ_getenv(command->environment, name);
	g_autofree char *both = old && *old ? g_strjoin(":", old, value, NULL) : g_strdup(value);

	command_setenv(command, name, both);
}

char *command_find_library(GError **error)
{
	/* As installed, and as built. */
	static const char *const places[] = {LIBDIR_FROM_BINDIR, "../lib"};
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *bin = g_path_get_dirname(self ? self : "");

	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		g_autofree char *folder =
			g_canonicalize_filename(places[i], *bin == '/' ? bin : NULL);
		g_autofree char *library = g_build_filename(folder, LIBRARY, NULL);

		if (access(library, R_OK))
			continue;
		if (!strchr(folder, ':'))
			return g_steal_pointer(&library);
		(void)FAIL(error, "the loader cannot preload %s; move it to a path with no colon",
			   library);
		return NULL;
	}
	(void)FAIL(error,
		   "cannot find " LIBRARY " in %s/" LIBDIR_FROM_BINDIR "; reinstall rdmatrace",
		   bin);
	return NULL;
}

static bool add_preload(struct command *command, GError **error)
{
	g_autofree char *library = command_find_library(error);
	g_autofree char *folder = library ? g_path_get_dirname(library) : NULL;

	if (!library)
		return false;
	/* LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not. */
	if (strchr(folder, ' '))
		append_to_list(command, "LD_LIBRARY_PATH", folder);
	append_to_list(command, "LD_PRELOAD", strchr(folder, ' ') ? LIBRARY : library);
	return true;
}

static bool cannot_run(const char *name, int cause, GError **error)
{
	if (cause == ENOENT)
		g_set_error(error, RECORDER_ERROR, EXIT_NOT_FOUND,
			    "cannot run '%s': it, or its interpreter, is not found; check the name "
			    "and PATH",
			    name);
	else
		g_set_error(error, RECORDER_ERROR, EXIT_CANNOT_RUN,
			    "cannot run '%s': %s; check that it is an executable file", name,
			    g_strerror(cause));
	return false;
}

bool command_prepare(struct command *command, char **argv, GError **error)
{
	sigset_t set;

	*command = (struct command){argv, g_get_environ(), .signals = -1};
	/* A closed terminal or a full file must not end the recording. */
	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, &command->original_mask);
	if (!*argv)
		return true;
	command->path = g_find_program_in_path(*argv);
	if (!command->path)
		return cannot_run(
			*argv, strchr(*argv, '/') && !access(*argv, F_OK) ? EACCES : ENOENT, error);
	/* The library has the same default, which one that the program defines would hide. */
	append_to_list(command, "ASAN_OPTIONS", "verify_asan_link_order=0");
	return add_preload(command, error);
}

static const char *elf_obstacle(int fd)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "it is a 32-bit program; build it for 64 bits";
	for (int i = 0; i < header.e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(header.e_phoff + i * sizeof(segment))) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return NULL;
	return "it is statically linked; link it against the shared libibverbs";
}

const char *command_preload_obstacle(const struct command *command)
{
	const char *obstacle;
	struct stat status;
	int fd;

	if (!command->path || stat(command->path, &status))
		return NULL;
	if (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	    ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
	    (getuid() && getxattr(command->path, "security.capability", NULL, 0) > 0))
		return "it gains privileges when run (setuid, setgid or capabilities), so the "
		       "loader ignores LD_PRELOAD; run rdmatrace with those privileges instead";
	fd = open(command->path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	obstacle = elf_obstacle(fd);
	close(fd);
	return obstacle;
}

static void take_signals(struct command *command)
{
	static const int passed_on[] = {SIGHUP,	 SIGINT,  SIGQUIT, SIGTERM,
					SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD};
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
		sigaddset(&set, passed_on[i]);
	command->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

bool command_start(struct command *command, GError **error)
{
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	int report[2], cause = 0;

	take_signals(command);
	if (!command->path)
		return true;
	/* Orphans become ours, so that we know when the last of a daemonizing program has gone. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (pipe2(report, O_CLOEXEC) || (command->pid = fork()) < 0)
		return FAIL(error, "cannot start '%s': %s", *command->argv, g_strerror(errno));
	if (!command->pid) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &command->original_mask, NULL);
		execvpe(*command->argv, command->argv, command->environment);
		(void)!write(report[1], &errno, sizeof(errno));
		_exit(EXIT_CANNOT_RUN);
	}
	close(report[1]);
	(void)!read(report[0], &cause, sizeof(cause));
	close(report[0]);
	return !cause || cannot_run(*command->argv, cause, error);
}

static void pass_on(struct command *command, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;

	if (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT)
		command->asked_to_end = number;
	if (command->ended || !command->pid)
		command->interrupted |= number != SIGUSR1 && number != SIGUSR2;
	/* The terminal has sent its ^C or ^\ to the command too. */
	else if (signal->ssi_code != SI_KERNEL || (number != SIGINT && number != SIGQUIT))
		kill(command->pid, number);
}

bool command_poll(struct command *command)
{
	struct signalfd_siginfo signal;
	bool reaped = false;
	int status;
	pid_t pid;

	while (read(command->signals, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGCHLD)
			reaped = true;
		else
			pass_on(command, &signal);
	}
	if (!reaped || !command->pid)
		return false;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == command->pid && !command->ended) {
			command->ended = true;
			command->wait_status = status;
		}
	}
	command->childless = pid < 0;
	return true;
}

void command_clear(struct command *command)
{
	if (command->signals >= 0)
		close(command->signals);
	g_strfreev(command->environment);
	g_free(command->path);
}

int exit_like(int wait_status)
{
	int number = WTERMSIG(wait_status);
	sigset_t set;

	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);
	/* Our core would overwrite the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	return 128 + number;
}
