// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/daemon.h"
#include "recorder/error.h"

#define SOCKET_FD 3

struct answer {
	bool succeeded;
	uint64_t discarded;
	/* After a start, LTTNG_HOME or nothing. After a failure, its cause. */
	char text[512];
};

static void send_answer(const GError *error, const char *text, uint64_t discarded)
{
	struct answer answer = {!error, discarded};

	g_strlcpy(answer.text, error ? error->message : text, sizeof(answer.text));
	send(SOCKET_FD, &answer, sizeof(answer), MSG_NOSIGNAL);
}

/* Deaf to the terminal and to all but SIGKILL, and holding nothing of the caller's open. */
static void stand_apart(int socket)
{
	int null = open("/dev/null", O_RDWR);
	sigset_t all;

	setsid();
	prctl(PR_SET_NAME, "rdmatrace-keep");
	/* So that the daemon's own children can be waited for when it is stopped. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	socket = fcntl(socket, F_DUPFD, SOCKET_FD + 1);
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup3(socket, SOCKET_FD, O_CLOEXEC);
	closefrom(SOCKET_FD + 1);
}

static void keep(struct session session, const char *lane)
{
	g_autoptr(GError) error = NULL;
	struct daemon daemon;
	uint64_t discarded = 0;
	bool started, asked = true;
	char request;

	started = daemon_acquire(&daemon, session.run.token, session.pid, &error) &&
		  daemon_do(session_start, &session, NULL, &error);
	if (started) {
		send_answer(NULL, daemon.is_private ? daemon.run : "", 0);
		asked = read(SOCKET_FD, &request, 1) == 1;
	}
	if (!asked)
		fputs("rdmatrace: the recorder was killed; the trace ends here, and the program "
		      "runs on\n",
		      stderr);
	/* After a failed start there may be half a session; but a stalled daemon gets no second wait. */
	if (!daemon_stalled(error))
		daemon_do(session_finish, &session, session.streamed ? NULL : session.output,
			  started ? &error : NULL);
	daemon_release(&daemon, !daemon_stalled(error));
	if (!session.streamed)
		discarded = session_repair(session.output, session.clock_offset,
					   session.run.classes, !error);
	if (!asked && lane) {
		g_autofree char *kernel = g_canonicalize_filename("../kernel", lane);

		session_repair(kernel, session.clock_offset, CLASS_ALL, false);
		session_repair(lane, session.clock_offset, CLASS_ALL, false);
	}
	send_answer(error, "", discarded);
}

static bool receive_answer(const struct keeper *keeper, struct answer *answer, GError **error)
{
	if (recv(keeper->socket, answer, sizeof(*answer), 0) != sizeof(*answer))
		return FAIL(error, "the process that kept LTTng's session was killed");
	return answer->succeeded || FAIL(error, "%s", answer->text);
}

bool keeper_start(struct keeper *keeper, const struct session *session, const char *lane,
		  GError **error)
{
	struct answer answer;
	int sockets[2];
	pid_t pid;

	*keeper = (struct keeper){-1};
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) || (pid = fork()) < 0)
		return FAIL(error, "cannot fork: %s", g_strerror(errno));
	/* Twice: the recorder waits for all its descendants, and a shared daemon may outlive it. */
	if (!pid) {
		if (!fork()) {
			stand_apart(sockets[1]);
			keep(*session, lane);
		}
		_exit(0);
	}
	close(sockets[1]);
	waitpid(pid, NULL, 0);
	keeper->socket = sockets[0];
	if (!receive_answer(keeper, &answer, error)) {
		close(keeper->socket);
		keeper->socket = -1;
		return false;
	}
	keeper->home = *answer.text ? g_strdup(answer.text) : NULL;
	return true;
}

bool keeper_finish(struct keeper *keeper, uint64_t *discarded, GError **error)
{
	struct answer answer = {};
	bool finished;

	*discarded = 0;
	if (keeper->socket < 0)
		return true;
	send(keeper->socket, "", 1, MSG_NOSIGNAL);
	finished = receive_answer(keeper, &answer, error);
	*discarded = answer.discarded;
	close(keeper->socket);
	g_free(keeper->home);
	*keeper = (struct keeper){-1};
	return finished;
}
