// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One wrong argument, to a request or to a call whose errno does not say which. */
#include <fcntl.h>
#include <rdma/rdma_cma.h>

#include "tests/faults/faults.h"

enum {
	RESOLVE_TIMEOUT_MS = 5000,
	REQUEST_PRIVATE_DATA = 56,
	REPLY_PRIVATE_DATA = 196,
};

static const char private_data[UINT8_MAX];

static void fail_request(struct end *end, struct request *request, enum ibv_wc_status meant)
{
	if (end->is_client)
		expect_either("status", post_culprit(end, request), meant, IBV_WC_WR_FLUSH_ERR);
}

static void read_with_resources(struct end *end, uint8_t resources)
{
	struct request request;

	end_create(end);
	end_swap_cards(end);
	end->path.max_dest_rd_atomic = end->is_client ? 0 : resources;
	end->path.max_rd_atomic = 1;
	end_connect(end);
	request_init(&request, end, asked.wr_id);
	if (end->is_client)
		expect("status", post_culprit(end, &request),
		       resources ? IBV_WC_SUCCESS : IBV_WC_REM_INV_REQ_ERR);
}

static void no_resources(struct end *end)
{
	read_with_resources(end, 0);
}

static void one_resource(struct end *end)
{
	read_with_resources(end, 1);
}

static void reversed_qp_num(struct end *end)
{
	struct request request;

	end_create(end);
	end_swap_cards(end);
	end->path.dest_qp_num = __builtin_bswap32(end->path.dest_qp_num);
	end->path.timeout = 14;
	end->path.retry_cnt = 2;
	end_connect(end);
	request_init(&request, end, asked.wr_id);
	fail_request(end, &request, IBV_WC_RETRY_EXC_ERR);
}

static void stack_buffer(struct end *end)
{
	char buffer[64] = {};
	struct request request;

	end_establish(end);
	request_init(&request, end, asked.wr_id);
	request.sge.addr = (uintptr_t)buffer;
	request.sge.length = sizeof(buffer);
	/* The client runs on the main thread's stack, which is far from every mapping. */
	if (end->is_client)
		fact_unsigned("addr", request.sge.addr);
	fail_request(end, &request, IBV_WC_LOC_PROT_ERR);
}

static void truncated_address(struct end *end)
{
	struct request request;

	end_establish(end);
	request_init(&request, end, asked.wr_id);
	request.wr.wr.rdma.remote_addr = (uint32_t)end->peer.addr;
	if (end->is_client)
		fact_unsigned("addr", request.wr.wr.rdma.remote_addr);
	fail_request(end, &request, IBV_WC_REM_ACCESS_ERR);
}

static void inline_read(struct end *end)
{
	struct request request;

	end_establish(end);
	request_init(&request, end, asked.wr_id);
	request.sge.length = end->granted.max_inline_data;
	request.wr.send_flags |= IBV_SEND_INLINE;
	fail_request(end, &request, IBV_WC_LOC_PROT_ERR);
}

static void short_atomic(struct end *end)
{
	struct ibv_send_wr *bad_wr;
	struct request request;

	end_establish(end);
	request_init(&request, end, asked.wr_id);
	request.sge.length = sizeof(uint32_t);
	state_request(&request);
	expect("errno", AT("site", ibv_post_send(end->qp, &request.wr, &bad_wr)), EINVAL);
}

static void handle_without_grh(struct end *end)
{
	struct ibv_ah_attr path = {.port_num = RIG_PORT};

	expect("errno", AT("site", ibv_create_ah(end->rig.pd, &path)) ? 0 : errno, EINVAL);
}

static void open_xrcd(struct end *end)
{
	struct ibv_xrcd_init_attr attr = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					  O_CREAT};

	expect("errno", AT("site", ibv_open_xrcd(end->rig.context, &attr)) ? 0 : errno, EOPNOTSUPP);
}

/* One thread is both ends of these connections, and leaves its ids to process exit. */
struct pair {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener, *client;
};

static struct rdma_cm_id *await(struct pair *pair, enum rdma_cm_event_type meant)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	MUST(rdma_get_cm_event(pair->channel, &event));
	CHECK(event->event == meant);
	id = event->id;
	MUST(rdma_ack_cm_event(event));
	return id;
}

static struct pair resolve_address(struct end *end)
{
	struct sockaddr_in address = {AF_INET, htons(asked.port)};
	struct pair pair = {MUST_MAKE(rdma_create_event_channel())};

	memcpy(&address.sin_addr, &end->rig.gid.raw[12], sizeof(address.sin_addr));
	MUST(rdma_create_id(pair.channel, &pair.listener, NULL, RDMA_PS_TCP));
	MUST(rdma_bind_addr(pair.listener, (struct sockaddr *)&address));
	MUST(rdma_listen(pair.listener, 1));
	MUST(rdma_create_id(pair.channel, &pair.client, NULL, RDMA_PS_TCP));
	MUST(rdma_resolve_addr(pair.client, NULL, (struct sockaddr *)&address, RESOLVE_TIMEOUT_MS));
	await(&pair, RDMA_CM_EVENT_ADDR_RESOLVED);
	return pair;
}

static int create_qp(struct rdma_cm_id *id, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr attr = {.cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};

	return AT("site", rdma_create_qp(id, pd, &attr));
}

static struct pair resolve_route(struct end *end)
{
	struct pair pair = resolve_address(end);

	MUST(rdma_resolve_route(pair.client, RESOLVE_TIMEOUT_MS));
	await(&pair, RDMA_CM_EVENT_ROUTE_RESOLVED);
	MUST(create_qp(pair.client, NULL));
	return pair;
}

static int connect_with(struct pair *pair, uint8_t private_data_len, uint8_t depth)
{
	struct rdma_conn_param param = {private_data, private_data_len, 1, depth};

	return AT("site", rdma_connect(pair->client, &param));
}

static struct rdma_cm_id *get_request(struct end *end, struct pair *pair)
{
	struct rdma_cm_id *id;

	MUST(connect_with(pair, REQUEST_PRIVATE_DATA, end->rig.device.max_qp_init_rd_atom));
	id = await(pair, RDMA_CM_EVENT_CONNECT_REQUEST);
	MUST(create_qp(id, NULL));
	return id;
}

static int accept_with(struct rdma_cm_id *id, uint8_t private_data_len)
{
	struct rdma_conn_param param = {private_data, private_data_len, 1, 1};

	return AT("site", rdma_accept(id, &param));
}

static void expect_einval(int status)
{
	expect("errno", status ? errno : 0, EINVAL);
}

static void other_context(struct end *end)
{
	expect_einval(create_qp(resolve_address(end).client, end->rig.pd));
}

static void second_qp(struct end *end)
{
	expect_einval(create_qp(resolve_route(end).client, NULL));
}

static void qp_too_soon(struct end *end)
{
	struct rdma_cm_id *id;

	MUST(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	expect_einval(create_qp(id, end->rig.pd));
}

static void no_route(struct end *end)
{
	struct pair pair = resolve_address(end);

	MUST(create_qp(pair.client, NULL));
	expect_einval(connect_with(&pair, 0, 1));
}

static void too_deep(struct end *end)
{
	struct pair pair = resolve_route(end);

	fact("limit", end->rig.device.max_qp_init_rd_atom);
	fact("value", end->rig.device.max_qp_init_rd_atom + 1);
	expect_einval(connect_with(&pair, 0, end->rig.device.max_qp_init_rd_atom + 1));
}

static void long_request(struct end *end)
{
	struct pair pair = resolve_route(end);

	expect_einval(connect_with(&pair, REQUEST_PRIVATE_DATA + 1, 1));
}

static void long_reply(struct end *end)
{
	struct pair pair = resolve_route(end);

	expect_einval(accept_with(get_request(end, &pair), REPLY_PRIVATE_DATA + 1));
}

static void accept_listener(struct end *end)
{
	expect_einval(accept_with(resolve_address(end).listener, 0));
}

static void connect_at_the_limits(struct end *end)
{
	struct pair pair = resolve_route(end);

	expect_einval(connect_with(&pair, 0, end->rig.device.max_qp_init_rd_atom + 1));
	MUST(accept_with(get_request(end, &pair), REPLY_PRIVATE_DATA));
	await(&pair, RDMA_CM_EVENT_ESTABLISHED);
	await(&pair, RDMA_CM_EVENT_ESTABLISHED);
}

const struct scenario slip_scenarios[] = {
	{"remote-access.no-resources", "the peer's max_dest_rd_atomic is 0", no_resources, TWO_ENDS,
	 "read"},
	{"remote-access.truncated", "the address is cut to 32 bits", truncated_address, TWO_ENDS},
	{"peer-unreachable.byte-order", "both ends reverse dest_qp_num", reversed_qp_num, TWO_ENDS},
	{"local-access.stack", "the buffer is on the stack", stack_buffer, TWO_ENDS},
	{"invalid-request.inline-read", "a READ is inline", inline_read, TWO_ENDS, "read"},
	{"post-refused.short-atomic", "an atomic has 4 bytes", short_atomic, ONE_END, "atomic"},
	{"ah-create-refused.no-grh", "is_global is 0 on Ethernet", handle_without_grh},
	{"call-failed.no-xrc", "the device has no XRC", open_xrcd},
	{"cm-call-refused.context", "a PD of the program's own context", other_context},
	{"cm-call-refused.second-qp", "the id has a QP already", second_qp},
	{"cm-call-refused.no-device", "a QP before the address", qp_too_soon},
	{"cm-call-refused.no-route", "a connect before the route", no_route},
	{"cm-call-refused.depth", "initiator_depth is one too many", too_deep},
	{"cm-call-refused.request", "a connect has a byte too much", long_request},
	{"cm-call-refused.reply", "an accept has a byte too much", long_reply},
	{"cm-call-refused.listener", "rdma_accept is given the listener", accept_listener},
	{"healthy.one-resource", "reads, from a peer that serves one", one_resource, TWO_ENDS,
	 "read"},
	{"healthy.cm-limits", "asks too much, then connects at the limits", connect_at_the_limits},
	{},
};
