// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/live_client.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "recorder/error.h"

/* A snapshot is written before its answer comes. */
#define ANSWER_TIMEOUT_S 5
#define SNAPSHOT_TIMEOUT_S 120

/* False if the connection broke or timed out. */
static bool converse(int fd, uint64_t token, char request, GByteArray *answer)
{
	struct timeval timeout = {request == LIVE_SNAPSHOT ? SNAPSHOT_TIMEOUT_S : ANSWER_TIMEOUT_S};
	struct sockaddr_un address;
	socklen_t length = live_address(token, &address);
	uint8_t buffer[1 << 16];
	ssize_t size;

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (connect(fd, (struct sockaddr *)&address, length) ||
	    (geteuid() && live_peer_uid(fd) != geteuid()) ||
	    send(fd, &request, 1, MSG_NOSIGNAL) != 1)
		return false;
	while ((size = read(fd, buffer, sizeof(buffer))) > 0 || (size < 0 && errno == EINTR))
		if (size > 0 && answer->len < INT32_MAX)
			g_byte_array_append(answer, buffer, size);
	return !size;
}

struct live_answer *live_ask(uint64_t token, enum live_request request, GError **error)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	bool whole = fd >= 0 && converse(fd, token, (char)request, bytes);
	struct live_answer *answer = (struct live_answer *)bytes->data;

	if (fd >= 0)
		close(fd);
	if (!whole || bytes->len < sizeof(*answer) || answer->layout != LIVE_LAYOUT ||
	    bytes->len - sizeof(*answer) != answer->row_count * sizeof(struct live_row)) {
		(void)FAIL(error,
			   "the recorder has ended, does not answer, or is of another release");
		return NULL;
	}
	answer->path[sizeof(answer->path) - 1] = '\0';
	answer->command[sizeof(answer->command) - 1] = '\0';
	answer->failure[sizeof(answer->failure) - 1] = '\0';
	for (uint32_t i = 0; i < answer->row_count; i++)
		answer->rows[i].comm[sizeof(answer->rows[i].comm) - 1] = '\0';
	return (struct live_answer *)g_byte_array_free(g_steal_pointer(&bytes), false);
}

static bool writes_under(uint64_t token, const char *folder)
{
	g_autofree struct live_answer *answer = live_ask(token, LIVE_DESCRIBE, NULL);

	if (!answer)
		return false;
	/* Of the names that realpath() gives, only the root's ends in a slash. */
	if (!folder || !strcmp(folder, "/"))
		return true;
	return g_str_has_prefix(answer->path, folder) && strchr("/", answer->path[strlen(folder)]);
}

GArray *live_find_under(const char *path, GError **error)
{
	g_autoptr(GArray) tokens = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree char *folder = path ? realpath(path, NULL) : NULL, *sockets = NULL;
	g_auto(GStrv) lines = NULL;

	if (path && !folder) {
		(void)FAIL(error,
			   "cannot find %s: %s; name the folder that `rdmatrace record -o` "
			   "was given",
			   path, g_strerror(errno));
		return NULL;
	}
	if (!g_file_get_contents("/proc/net/unix", &sockets, NULL, error))
		return NULL;
	lines = g_strsplit(sockets, "\n", 0);
	for (char **line = lines; *line; line++) {
		char *name = strstr(*line, " @rdmatrace-");
		uint64_t token;

		/* A connection has a line with its listener's name. */
		if (!name || !g_str_has_suffix(name, LIVE_SUFFIX) || !g_hash_table_add(seen, name))
			continue;
		token = g_ascii_strtoull(strchr(name, '-') + 1, NULL, 16);
		if (writes_under(token, folder))
			g_array_append_val(tokens, token);
	}
	if (tokens->len)
		return g_steal_pointer(&tokens);
	(void)FAIL(error,
		   "no recording of yours is running%s%s on this machine; start one with "
		   "`rdmatrace record`",
		   path ? " in " : "", path ? path : "");
	return NULL;
}
