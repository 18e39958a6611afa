// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/live_server.h"

#include <errno.h>
#include <unistd.h>

#include "recorder/error.h"

#define MAX_CLIENTS 32

struct client {
	int fd;
	/* NULL until the request has come. */
	GByteArray *answer;
	size_t sent;
};

static void client_free(void *data)
{
	struct client *client = data;

	close(client->fd);
	if (client->answer)
		g_byte_array_unref(client->answer);
	g_free(client);
}

bool live_listen(struct live_server *server, uint64_t token, GError **error)
{
	struct sockaddr_un address;
	socklen_t length = live_address(token, &address);

	server->clients = g_ptr_array_new_with_free_func(client_free);
	server->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (server->fd < 0 || bind(server->fd, (struct sockaddr *)&address, length) ||
	    listen(server->fd, MAX_CLIENTS))
		return FAIL(error, "cannot listen on a Unix socket: %s", g_strerror(errno));
	return true;
}

static void accept_client(struct live_server *server)
{
	int fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct client *client;

	if (fd < 0)
		return;
	if (live_peer_uid(fd) != geteuid() && live_peer_uid(fd) != 0) {
		close(fd);
		return;
	}
	if (server->clients->len == MAX_CLIENTS)
		g_ptr_array_remove_index(server->clients, 0);
	client = g_new0(struct client, 1);
	client->fd = fd;
	g_ptr_array_add(server->clients, client);
}

/* False once the client is done with. */
static bool serve_client(struct client *client, live_answer_fn *answer, void *arg)
{
	ssize_t size;
	char request;

	if (!client->answer) {
		size = read(client->fd, &request, 1);
		if (size != 1)
			return size < 0 && errno == EAGAIN;
		client->answer = g_byte_array_new();
		answer(arg, request, client->answer);
	}
	size = send(client->fd, client->answer->data + client->sent,
		    client->answer->len - client->sent, MSG_NOSIGNAL);
	if (size < 0)
		return errno == EAGAIN;
	client->sent += size;
	return client->sent < client->answer->len;
}

void live_serve(struct live_server *server, live_answer_fn *answer, void *arg)
{
	accept_client(server);
	for (unsigned int i = server->clients->len; i--;)
		if (!serve_client(server->clients->pdata[i], answer, arg))
			g_ptr_array_remove_index(server->clients, i);
}

void live_close(struct live_server *server)
{
	if (!server->clients)
		return;
	g_clear_pointer(&server->clients, g_ptr_array_unref);
	close(server->fd);
}
