// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios of the connection manager. The server listens on the address in its GID. */
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <signal.h>

#include "tests/faults/faults.h"

enum {
	RESOLVE_TIMEOUT_MS = 5000,
	REJECT_INVALID_SERVICE_ID = 8,
	REJECT_CONSUMER_DEFINED = 28,
	RECEIVES = 8,
};

struct cm {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener, *id;
	struct sockaddr_in server;
};

static struct cm cm_open(struct end *end)
{
	struct cm cm = {.server = {AF_INET, htons(asked.port)}};
	const union ibv_gid *gid = end->is_client ? &end->peer.address.gid : &end->rig.gid;

	end_swap_cards(end);
	memcpy(&cm.server.sin_addr, &gid->raw[12], sizeof(cm.server.sin_addr));
	fact_address("address", gid);
	fact_unsigned("port", asked.port);
	cm.channel = MUST_MAKE(rdma_create_event_channel());
	return cm;
}

static void drop_id(struct cm *cm)
{
	if (cm->id->qp)
		rdma_destroy_qp(cm->id);
	MUST(rdma_destroy_id(cm->id));
	cm->id = NULL;
}

static void cm_close(struct cm *cm)
{
	if (cm->id)
		drop_id(cm);
	if (cm->listener)
		MUST(rdma_destroy_id(cm->listener));
	rdma_destroy_event_channel(cm->channel);
}

static struct rdma_cm_event *check_event(struct rdma_cm_event *event, enum rdma_cm_event_type meant)
{
	if (event->event != meant)
		errx(1, "got %s (%d), not %s", rdma_event_str(event->event), event->status,
		     rdma_event_str(meant));
	return event;
}

/* Fetches and acks an event, and returns its status. */
static int await(struct cm *cm, enum rdma_cm_event_type meant)
{
	struct rdma_cm_event *event;
	int status;

	MUST(rdma_get_cm_event(cm->channel, &event));
	status = check_event(event, meant)->status;
	if (meant == RDMA_CM_EVENT_CONNECT_REQUEST)
		cm->id = event->id;
	MUST(rdma_ack_cm_event(event));
	return status;
}

/* For the event that a scenario is about: the caller acks it, or does not. */
static struct rdma_cm_event *fetch(struct cm *cm, enum rdma_cm_event_type meant)
{
	struct rdma_cm_event *event;

	MUST(AT("fetch_site", rdma_get_cm_event(cm->channel, &event)));
	fact_text("event", rdma_event_str(meant) + strlen("RDMA_CM_EVENT_"));
	return check_event(event, meant);
}

static void start_listening(struct cm *cm)
{
	MUST(rdma_create_id(cm->channel, &cm->listener, NULL, RDMA_PS_TCP));
	MUST(rdma_bind_addr(cm->listener, (struct sockaddr *)&cm->server));
	MUST(AT("listen_site", rdma_listen(cm->listener, 1)));
}

/* Both ends call it, and the server is listening when it returns. */
static void listen_and_meet(struct end *end, struct cm *cm)
{
	if (!end->is_client)
		start_listening(cm);
	meet(end);
}

static void start_resolving(struct cm *cm, void *address)
{
	MUST(rdma_create_id(cm->channel, &cm->id, NULL, RDMA_PS_TCP));
	MUST(AT("resolve_site", rdma_resolve_addr(cm->id, NULL, address, RESOLVE_TIMEOUT_MS)));
}

static void create_qp(struct cm *cm)
{
	struct ibv_qp_init_attr attr = {.cap = {RECEIVES, RECEIVES, 1, 1}, .qp_type = IBV_QPT_RC};

	MUST(rdma_create_qp(cm->id, NULL, &attr));
}

static void start_connecting(struct cm *cm)
{
	start_resolving(cm, &cm->server);
	await(cm, RDMA_CM_EVENT_ADDR_RESOLVED);
	MUST(rdma_resolve_route(cm->id, RESOLVE_TIMEOUT_MS));
	await(cm, RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp(cm);
	MUST(AT("connect_site", rdma_connect(cm->id, NULL)));
}

static void accept_request(struct cm *cm)
{
	create_qp(cm);
	MUST(rdma_accept(cm->id, NULL));
}

static void establish(struct end *end, struct cm *cm)
{
	listen_and_meet(end, cm);
	if (end->is_client) {
		start_connecting(cm);
	} else {
		await(cm, RDMA_CM_EVENT_CONNECT_REQUEST);
		accept_request(cm);
	}
	await(cm, RDMA_CM_EVENT_ESTABLISHED);
}

static void disconnect(struct end *end, struct cm *cm)
{
	meet(end);
	if (end->is_client)
		MUST(rdma_disconnect(cm->id));
	await(cm, RDMA_CM_EVENT_DISCONNECTED);
	if (!end->is_client)
		MUST(rdma_disconnect(cm->id));
}

static void be_rejected(struct cm *cm, int reason)
{
	start_connecting(cm);
	expect("reason", await(cm, RDMA_CM_EVENT_REJECTED), reason);
	drop_id(cm);
}

static void no_listener(struct end *end)
{
	struct cm cm = cm_open(end);

	be_rejected(&cm, REJECT_INVALID_SERVICE_ID);
	cm_close(&cm);
}

static void only_bound(struct end *end)
{
	struct cm cm = cm_open(end);

	MUST(rdma_create_id(cm.channel, &cm.listener, NULL, RDMA_PS_TCP));
	MUST(rdma_bind_addr(cm.listener, (struct sockaddr *)&cm.server));
	be_rejected(&cm, REJECT_INVALID_SERVICE_ID);
	cm_close(&cm);
}

static void no_htons(struct end *end)
{
	struct cm cm = cm_open(end);

	cm.server.sin_port = __builtin_bswap16(cm.server.sin_port);
	fact("swapped_port", ntohs(cm.server.sin_port));
	start_listening(&cm);
	cm.server.sin_port = htons(asked.port);
	be_rejected(&cm, REJECT_INVALID_SERVICE_ID);
	cm_close(&cm);
}

static void die_with_request(struct end *end)
{
	struct cm cm = cm_open(end);

	listen_and_meet(end, &cm);
	if (!end->is_client) {
		await(&cm, RDMA_CM_EVENT_CONNECT_REQUEST);
		facts_print(false);
		raise(SIGKILL);
	}
	be_rejected(&cm, REJECT_CONSUMER_DEFINED);
	cm_close(&cm);
	end->socket = -1;
}

static void fail_to_create_qp(struct end *end, struct cm *cm)
{
	struct ibv_cq *cq = MUST_MAKE(ibv_create_cq(cm->id->verbs, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {end->rig.device.max_qp_wr + asked.excess, 1, 1, 1},
		.qp_type = IBV_QPT_RC,
	};
	int failed = AT("failure_site", rdma_create_qp(cm->id, NULL, &attr));

	expect("errno", failed ? errno : 0, EINVAL);
	fact_text("failed_call", "rdma_create_qp");
	MUST(ibv_destroy_cq(cq));
}

static void refuse(struct end *end, bool after_failure)
{
	struct cm cm = cm_open(end);

	listen_and_meet(end, &cm);
	if (end->is_client) {
		be_rejected(&cm, REJECT_CONSUMER_DEFINED);
	} else {
		await(&cm, RDMA_CM_EVENT_CONNECT_REQUEST);
		if (after_failure)
			fail_to_create_qp(end, &cm);
		MUST(AT("reject_site", rdma_reject(cm.id, NULL, 0)));
	}
	meet(end);
	cm_close(&cm);
}

static void refuse_outright(struct end *end)
{
	refuse(end, false);
}

static void refuse_after_failure(struct end *end)
{
	refuse(end, true);
}

static void unresolved(struct end *end)
{
	struct sockaddr_in6 address = address_without_device(&end->rig);
	struct cm cm = cm_open(end);

	address.sin6_port = htons(asked.port);
	fact_address("address", &address.sin6_addr);
	start_resolving(&cm, &address);
	expect("status", await(&cm, RDMA_CM_EVENT_ADDR_ERROR), -ENODEV);
	cm_close(&cm);
}

static void hold_request(struct end *end)
{
	uint64_t held_ms = or_default(asked.delay_ms, 400);
	struct cm cm = cm_open(end);

	listen_and_meet(end, &cm);
	if (end->is_client) {
		start_connecting(&cm);
	} else {
		struct rdma_cm_event *event = fetch(&cm, RDMA_CM_EVENT_CONNECT_REQUEST);

		cm.id = event->id;
		rig_sleep_ms(held_ms);
		fact_unsigned("held_ms", held_ms);
		MUST(rdma_ack_cm_event(event));
		accept_request(&cm);
	}
	await(&cm, RDMA_CM_EVENT_ESTABLISHED);
	disconnect(end, &cm);
	cm_close(&cm);
}

static void never_read(struct end *end)
{
	uint64_t waited_ms = or_default(asked.delay_ms, 2000);
	struct cm cm = cm_open(end);

	listen_and_meet(end, &cm);
	if (end->is_client) {
		struct pollfd channel = {cm.channel->fd, POLLIN};

		start_connecting(&cm);
		expect("answers", poll(&channel, 1, (int)waited_ms), 0);
		fact_unsigned("waited_ms", waited_ms);
	}
	meet(end);
	cm_close(&cm);
}

static void never_ack(struct end *end)
{
	struct cm cm = cm_open(end);

	start_resolving(&cm, &cm.server);
	fetch(&cm, RDMA_CM_EVENT_ADDR_RESOLVED);
	HANG_IN(end, rdma_destroy_id(cm.id));
}

/* Prints its facts once it listens. Whoever made the device then runs `rdma link del`. */
static void lose_device(struct end *end)
{
	struct cm cm = cm_open(end);

	end_create(end);
	start_listening(&cm);
	facts_print(false);
	await(&cm, RDMA_CM_EVENT_DEVICE_REMOVAL);
	end_abandon(end);
}

static void flush_on_disconnect(struct end *end)
{
	struct cm cm = cm_open(end);
	struct ibv_recv_wr *bad_wr;
	struct ibv_sge sge;
	struct ibv_mr *mr;
	struct ibv_wc wc;

	establish(end, &cm);
	mr = MUST_MAKE(ibv_reg_mr(cm.id->qp->pd, rig_map(end->size), end->size, RIG_ALL_ACCESS));
	rig_split(&sge, 1, mr, end->size);
	for (int i = 0; i < RECEIVES; i++)
		MUST(ibv_post_recv(cm.id->qp, &(struct ibv_recv_wr){i, NULL, &sge, 1}, &bad_wr));
	disconnect(end, &cm);
	for (int i = 0; i < RECEIVES; i++) {
		while (!ibv_poll_cq(cm.id->recv_cq, 1, &wc))
			rig_sleep_ms(1);
		expect("status", wc.status, IBV_WC_WR_FLUSH_ERR);
	}
	fact_of_end(end, "flushes", RECEIVES);
	rig_destroy_buffer(mr);
	cm_close(&cm);
}

static void connect_twice(struct end *end)
{
	struct cm cm = cm_open(end);

	if (end->is_client)
		be_rejected(&cm, REJECT_INVALID_SERVICE_ID);
	meet(end);
	establish(end, &cm);
	disconnect(end, &cm);
	cm_close(&cm);
}

static void *wait_for_cm_event(void *channel)
{
	struct rdma_cm_event *event;

	MUST(rdma_get_cm_event(channel, &event));
	errx(1, "a parked thread got an event");
}

static void park_on_channel(struct end *end)
{
	struct cm cm = cm_open(end);
	pthread_t thread;

	start_listening(&cm);
	MUST(pthread_create(&thread, NULL, wait_for_cm_event, cm.channel));
	rig_sleep_ms(or_default(asked.delay_ms, 500));
}

const struct scenario cm_scenarios[] = {
	{"cm-rejected.no-listener", "nobody listens on --port", no_listener},
	{"cm-rejected.only-bound", "the port is bound, with no rdma_listen", only_bound},
	{"cm-rejected.no-htons", "the listener's port has its bytes swapped", no_htons},
	{"cm-rejected.killed", "dies: the server, with a request in hand", die_with_request,
	 TWO_ENDS},
	{"cm-rejected.refused", "the server calls rdma_reject", refuse_outright, TWO_ENDS},
	{"cm-rejected.after-failure", "the same, after its QP was refused", refuse_after_failure,
	 TWO_ENDS},
	{"cm-unresolved.no-device", "an interface with no RDMA device", unresolved},
	{"slow-cm-handler.held", "a request is held for --delay-ms", hold_request, TWO_ENDS},
	{"slow-cm-handler.never-read", "a listener never reads its channel", never_read, TWO_ENDS},
	{"unacked-events.cm", "hangs: destroys an id before the ack", never_ack},
	{"device-removed.listener", "prints, then waits for `rdma link del`", lose_device},
	{"healthy.disconnect", "a disconnect flushes posted receives", flush_on_disconnect,
	 TWO_ENDS},
	{"healthy.second-try", "a connect is refused, and then works", connect_twice, TWO_ENDS},
	{"healthy.parked-cm", "exits with a thread in rdma_get_cm_event", park_on_channel},
	{},
};
