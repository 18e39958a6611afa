// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * connections SCENARIO...: both ends of a connection in one process, in the test guest. All private
 * data is the secret.
 */
#include <netdb.h>
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>
#include <spawn.h>
#include <unistd.h>

#include "tests/coverage/scenario.h"
#include "tests/coverage/secret.h"

#define ADDRESS "192.0.2.1"
#define PORT "7500"
#define TIMEOUT_MS 10000
/* No message of rsockets' own has this size. */
#define MESSAGE_SIZE 13

static const uint64_t private_data[] = {SECRET_64, SECRET_64};
static struct rdma_conn_param param = {private_data, sizeof(private_data), 1, 1, .retry_count = 6};
static struct rdma_event_channel *channel;

static struct rdma_addrinfo *look_up(const char *address, int flags, enum rdma_port_space space)
{
	struct rdma_addrinfo hints = {flags | RAI_NUMERICHOST, .ai_port_space = space}, *found;

	MUST(rdma_getaddrinfo(address, PORT, &hints, &found));
	return found;
}

static struct sockaddr *address_of(const char *address)
{
	return look_up(address, 0, RDMA_PS_TCP)->ai_dst_addr;
}

static struct ibv_qp_init_attr *small_qp(enum ibv_qp_type type)
{
	static __thread struct ibv_qp_init_attr attr;

	attr = (struct ibv_qp_init_attr){.cap = {3, 7, 1, 1}, .qp_type = type};
	return &attr;
}

/* Returns the id that the event is about. */
static struct rdma_cm_id *expect(struct rdma_event_channel *from, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	MUST(rdma_get_cm_event(from, &event));
	if (event->event != type)
		errx(1, "got %s, not %s", rdma_event_str(event->event), rdma_event_str(type));
	id = event->id;
	MUST(rdma_ack_cm_event(event));
	return id;
}

/* Each has a channel of its own, so that the order of events is fixed. */
static struct rdma_cm_id *create_id(enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	MUST(rdma_create_id(MUST_MAKE(rdma_create_event_channel()), &id, NULL, space));
	return id;
}

static void destroy_id(struct rdma_cm_id *id)
{
	struct rdma_event_channel *own = id->channel;

	if (id->qp)
		rdma_destroy_qp(id);
	MUST(rdma_destroy_id(id));
	if (own != channel)
		rdma_destroy_event_channel(own);
}

static struct rdma_cm_id *listen_on(const char *address, enum rdma_port_space space)
{
	struct rdma_cm_id *id = create_id(space);

	channel = id->channel;
	MUST(rdma_bind_addr(id, address_of(address)));
	MUST(rdma_listen(id, 4));
	return id;
}

/* Returns the listener's new id. */
static struct rdma_cm_id *request(struct rdma_cm_id *client, const char *address)
{
	MUST(rdma_resolve_addr(client, NULL, address_of(address), TIMEOUT_MS));
	expect(client->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	MUST(rdma_resolve_route(client, TIMEOUT_MS));
	expect(client->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	MUST(rdma_create_qp(client, NULL, small_qp(client->qp_type)));
	MUST(rdma_connect(client, &param));
	return expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
}

static void finish(struct rdma_cm_id *listener, struct rdma_cm_id *client,
		   struct rdma_cm_id *server)
{
	destroy_id(client);
	destroy_id(server);
	channel = NULL;
	destroy_id(listener);
}

/* Over IPv6, with a type of service. The server's id moves to another channel. */
static void accepted(void)
{
	struct rdma_cm_id *listener = listen_on("2001:db8::1", RDMA_PS_TCP), *server;
	struct rdma_cm_id *client = create_id(RDMA_PS_TCP);
	uint8_t tos = 32;

	MUST(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)));
	server = request(client, "2001:db8::1");
	MUST(rdma_migrate_id(server, MUST_MAKE(rdma_create_event_channel())));
	MUST(rdma_create_qp(server, NULL, small_qp(IBV_QPT_RC)));
	MUST(rdma_accept(server, &param));
	expect(client->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect(server->channel, RDMA_CM_EVENT_ESTABLISHED);
	MUST(rdma_disconnect(client));
	expect(server->channel, RDMA_CM_EVENT_DISCONNECTED);
	MUST(rdma_disconnect(server));
	expect(client->channel, RDMA_CM_EVENT_DISCONNECTED);
	finish(listener, client, server);
}

static void rejected(void)
{
	struct rdma_cm_id *listener = listen_on(ADDRESS, RDMA_PS_TCP);
	struct rdma_cm_id *client = create_id(RDMA_PS_TCP), *server = request(client, ADDRESS);

	MUST(rdma_reject(server, private_data, sizeof(private_data)));
	expect(client->channel, RDMA_CM_EVENT_REJECTED);
	finish(listener, client, server);
}

static void datagram(void)
{
	struct rdma_cm_id *listener = listen_on(ADDRESS, RDMA_PS_UDP);
	struct rdma_cm_id *client = create_id(RDMA_PS_UDP), *server = request(client, ADDRESS);
	struct sockaddr *group = address_of("239.1.2.3");

	MUST(rdma_create_qp(server, NULL, small_qp(IBV_QPT_UD)));
	MUST(rdma_accept(server, &param));
	expect(client->channel, RDMA_CM_EVENT_ESTABLISHED);
	destroy_id(client);

	client = create_id(RDMA_PS_UDP);
	MUST(rdma_resolve_addr(client, NULL, address_of(ADDRESS), TIMEOUT_MS));
	expect(client->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	MUST(rdma_create_qp(client, NULL, small_qp(IBV_QPT_UD)));
	MUST(rdma_join_multicast(client, group, NULL));
	expect(client->channel, RDMA_CM_EVENT_MULTICAST_JOIN);
	MUST(rdma_leave_multicast(client, group));
	finish(listener, client, server);
}

static void *serve_endpoint(void *listener)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	MUST(rdma_get_request(listener, &id));
	MUST(rdma_accept(id, &param));
	/* The client's disconnect returns once this end is gone. */
	MUST(rdma_get_cm_event(id->channel, &event));
	MUST(rdma_ack_cm_event(event));
	rdma_destroy_ep(id);
	return NULL;
}

/* Synchronous ids. A second listener finds the port taken. */
static void endpoints(void)
{
	struct rdma_addrinfo *local = look_up(ADDRESS, RAI_PASSIVE, RDMA_PS_TCP);
	struct rdma_cm_id *listener, *second, *client;
	pthread_t thread;

	MUST(rdma_create_ep(&listener, local, NULL, small_qp(IBV_QPT_RC)));
	MUST(rdma_listen(listener, 4));
	CHECK(rdma_create_ep(&second, local, NULL, NULL));
	MUST(pthread_create(&thread, NULL, serve_endpoint, listener));
	MUST(rdma_create_ep(&client, look_up(ADDRESS, 0, RDMA_PS_TCP), NULL, small_qp(IBV_QPT_RC)));
	MUST(rdma_connect(client, &param));
	MUST(rdma_disconnect(client));
	MUST(pthread_join(thread, NULL));
	rdma_destroy_ep(client);
	rdma_destroy_ep(listener);
}

static void *read_socket(void *listener)
{
	int socket = raccept(*(int *)listener, NULL, NULL);
	char message[MESSAGE_SIZE];

	CHECK(rrecv(socket, message, sizeof(message), MSG_WAITALL) == sizeof(message));
	MUST(rclose(socket));
	return NULL;
}

static void sockets(void)
{
	int listener = rsocket(AF_INET, SOCK_STREAM, 0), client = rsocket(AF_INET, SOCK_STREAM, 0);
	pthread_t thread;

	MUST(rbind(listener, address_of(ADDRESS), sizeof(struct sockaddr_in)));
	MUST(rlisten(listener, 1));
	MUST(pthread_create(&thread, NULL, read_socket, &listener));
	MUST(rconnect(client, address_of(ADDRESS), sizeof(struct sockaddr_in)));
	CHECK(rsend(client, private_data, MESSAGE_SIZE, 0) == MESSAGE_SIZE);
	MUST(pthread_join(thread, NULL));
	MUST(rclose(client));
	MUST(rclose(listener));
}

/* The test has made rxe1, at 203.0.113.1. Its removal ends only once this process has. */
static void removal(void)
{
	char *command[] = {"rdma", "link", "delete", "rxe1", NULL};
	struct rdma_cm_id *listener = listen_on("203.0.113.1", RDMA_PS_TCP);
	pid_t pid;

	MUST(posix_spawnp(&pid, *command, NULL, NULL, command, environ));
	destroy_id(expect(listener->channel, RDMA_CM_EVENT_DEVICE_REMOVAL));
}

/* librdmacm itself refuses an SRQ of no type. */
static void untyped(void)
{
	struct rdma_cm_id *id = listen_on(ADDRESS, RDMA_PS_TCP);

	CHECK(rdma_create_srq_ex(id, &(struct ibv_srq_init_attr_ex){.attr = {4, 1}}));
	channel = NULL;
	destroy_id(id);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"accepted", accepted},	  {"rejected", rejected}, {"datagram", datagram},
		{"endpoints", endpoints}, {"sockets", sockets},	  {"removal", removal},
		{"untyped", untyped},
	};

	return run_scenarios(argv, scenarios, ARRAY_SIZE(scenarios));
}
