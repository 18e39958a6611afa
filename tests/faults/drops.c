// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* UD and UC messages that vanish: each send succeeds, and the server then waits in vain. */
#include "tests/faults/faults.h"

enum {
	QKEY = 0x11223344,
	GRH_BYTES = 40,
	MESSAGE_BYTES = 200,
	WAIT_MS = 700,
	/* No test makes this many QPs. */
	UNUSED_QP = 0x7ffff,
};

struct datagram {
	struct ibv_ah *ah;
	uint32_t length, qp_num, qkey;
};

static void create(struct end *end, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex attr;

	end->cq = rig_create_cq(&end->rig, end->cq_entries, NULL);
	attr = rig_qp_attr(&end->rig, end->cq, end->depth, 1);
	attr.qp_type = type;
	attr.send_ops_flags &=
		IBV_QP_EX_WITH_SEND | (type == IBV_QPT_UC ? IBV_QP_EX_WITH_RDMA_WRITE : 0);
	end->qp = MUST_MAKE(ibv_create_qp_ex(end->rig.context, &attr));
	end->mr = rig_create_buffer(&end->rig, 2 * (size_t)end->size, RIG_ALL_ACCESS);
	fact_of_end(end, "qp_num", end->qp->qp_num);
	end_swap_cards(end);
	end->path.qkey = QKEY;
}

static void move(struct end *end, enum ibv_qp_state state, int mask)
{
	end->path.qp_state = state;
	MUST(ibv_modify_qp(end->qp, &end->path, IBV_QP_STATE | mask));
}

static void init_ud(struct end *end)
{
	create(end, IBV_QPT_UD);
	move(end, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
}

/* Returns a datagram that would arrive. */
static struct datagram start_ud(struct end *end)
{
	move(end, IBV_QPS_RTR, 0);
	move(end, IBV_QPS_RTS, IBV_QP_SQ_PSN);
	return (struct datagram){
		.length = MESSAGE_BYTES, .qp_num = end->peer.address.qp_num, .qkey = QKEY};
}

static struct datagram open_ud(struct end *end)
{
	init_ud(end);
	return start_ud(end);
}

static void start_uc(struct end *end)
{
	move(end, IBV_QPS_INIT, RIG_INIT_MASK);
	move(end, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
	move(end, IBV_QPS_RTS, IBV_QP_SQ_PSN);
	meet(end);
}

static uint32_t mtu_of(const struct end *end)
{
	return 128U << end->rig.port.active_mtu;
}

static void post_datagram(struct end *end, const struct datagram *datagram)
{
	struct ibv_qp_ex *qp = end->rig.extended ? ibv_qp_to_qp_ex(end->qp) : NULL;
	struct ibv_send_wr *bad_wr;
	struct request request;

	request_init(&request, end, asked.wr_id);
	request.sge.length = datagram->length;
	request.wr.wr.ud.ah = datagram->ah;
	request.wr.wr.ud.remote_qpn = datagram->qp_num;
	request.wr.wr.ud.remote_qkey = datagram->qkey;
	state_request(&request);
	if (!qp) {
		MUST(AT("site", ibv_post_send(end->qp, &request.wr, &bad_wr)));
		return;
	}
	ibv_wr_start(qp);
	qp->wr_id = asked.wr_id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	AT("site", ibv_wr_send(qp));
	ibv_wr_set_ud_addr(qp, datagram->ah, datagram->qp_num, datagram->qkey);
	ibv_wr_set_sge(qp, request.sge.lkey, request.sge.addr, request.sge.length);
	MUST(ibv_wr_complete(qp));
}

/* Both ends call it, and the client sends. */
static void send_datagrams(struct end *end, struct datagram datagram, int count)
{
	meet(end);
	if (end->is_client) {
		datagram.ah = MUST_MAKE(ibv_create_ah(end->rig.pd, &end->path.ah_attr));
		for (int i = 0; i < count; i++) {
			post_datagram(end, &datagram);
			expect("status", wait_for_completion(end).status, IBV_WC_SUCCESS);
		}
		MUST(ibv_destroy_ah(datagram.ah));
	}
	meet(end);
}

static void give_receives(struct end *end, int count, uint32_t length)
{
	for (int i = 0; !end->is_client && i < count; i++)
		post_receive(end, i, length);
}

static void take_messages(struct end *end, int count)
{
	for (int i = 0; !end->is_client && i < count; i++)
		expect("receive_status", wait_for_completion(end).status, IBV_WC_SUCCESS);
}

static void wait_in_vain(struct end *end)
{
	uint64_t until = rig_clock_ns(CLOCK_MONOTONIC) + WAIT_MS * 1000000ULL;
	struct ibv_wc wc;

	while (!end->is_client && rig_clock_ns(CLOCK_MONOTONIC) < until) {
		expect("arrived", rig_poll(&end->rig, end->cq, 1, &wc), 0);
		rig_sleep_ms(1);
	}
}

static void lose(struct end *end, struct datagram datagram)
{
	give_receives(end, 1, 2 * end->size);
	send_datagrams(end, datagram, 1);
	wait_in_vain(end);
}

static void wrong_qkey(struct end *end)
{
	struct datagram datagram = open_ud(end);

	datagram.qkey++;
	fact("qkey", QKEY);
	fact("sent_qkey", datagram.qkey);
	lose(end, datagram);
}

static void too_long(struct end *end)
{
	struct datagram datagram = open_ud(end);

	datagram.length = mtu_of(end) + 1;
	fact("mtu", mtu_of(end));
	lose(end, datagram);
}

static void wrong_qp(struct end *end)
{
	struct datagram datagram = open_ud(end);

	datagram.qp_num = UNUSED_QP;
	fact("dest_qp_num", UNUSED_QP);
	lose(end, datagram);
}

static void unready(struct end *end)
{
	init_ud(end);
	lose(end, end->is_client ? start_ud(end) : (struct datagram){});
}

static void no_receive(struct end *end)
{
	send_datagrams(end, open_ud(end), 1);
	wait_in_vain(end);
}

static void burst(struct end *end)
{
	struct datagram datagram = open_ud(end);

	give_receives(end, 2, end->size);
	send_datagrams(end, datagram, 3);
	take_messages(end, 2);
	wait_in_vain(end);
}

/* Linux 6.1 fails the receive; 6.12 drops the datagram. */
static void no_room_for_grh(struct end *end)
{
	struct datagram datagram = open_ud(end);
	struct ibv_wc wc;

	give_receives(end, 1, datagram.length);
	fact("needed", MESSAGE_BYTES + GRH_BYTES);
	send_datagrams(end, datagram, 1);
	for (int i = 0; !end->is_client && i < WAIT_MS; i++) {
		if (rig_poll(&end->rig, end->cq, 1, &wc)) {
			expect_either("receive_status", wc.status, IBV_WC_LOC_QP_OP_ERR,
				      IBV_WC_LOC_LEN_ERR);
			return;
		}
		rig_sleep_ms(1);
	}
}

static void fill_datagram(struct end *end)
{
	struct datagram datagram = open_ud(end);

	datagram.length = mtu_of(end);
	give_receives(end, 2, datagram.length + GRH_BYTES);
	send_datagrams(end, datagram, 1);
	take_messages(end, 1);
	wait_in_vain(end);
}

/* The first is sent too soon, and a burst outruns the receives. The server carries on. */
static void live_with_losses(struct end *end)
{
	struct datagram datagram = open_ud(end);

	send_datagrams(end, datagram, 1);
	rig_sleep_ms(100);
	give_receives(end, 2, end->size);
	send_datagrams(end, datagram, 4);
	rig_sleep_ms(100);
	take_messages(end, 2);
	give_receives(end, 2, end->size);
	wait_in_vain(end);
}

/* The client posts one request of --opcode; a write is followed by a look at its target. */
static void post_on_uc(struct end *end, uint32_t rkey, bool arrives)
{
	volatile char *first_byte = end->mr->addr;
	struct ibv_send_wr *bad_wr;
	struct request request;

	if (end->is_client) {
		*first_byte = 1;
		request_init(&request, end, asked.wr_id);
		request.wr.wr.rdma.rkey = rkey;
		state_request(&request);
		MUST(AT("site", RIG_POST(&end->rig, end->qp, &request.wr, &bad_wr)));
		expect("status", wait_for_completion(end).status, IBV_WC_SUCCESS);
	}
	meet(end);
	wait_in_vain(end);
	if (!end->is_client)
		expect("written", *first_byte, arrives);
}

static void uc_wrong_key(struct end *end)
{
	create(end, IBV_QPT_UC);
	start_uc(end);
	if (!end->is_client)
		fact("rkey", end->mr->rkey);
	post_on_uc(end, __builtin_bswap32(end->peer.rkey), false);
}

static void uc_no_right(struct end *end)
{
	create(end, IBV_QPT_UC);
	end->path.qp_access_flags = 0;
	start_uc(end);
	post_on_uc(end, end->peer.rkey, false);
}

static void uc_plain(struct end *end)
{
	create(end, IBV_QPT_UC);
	start_uc(end);
	post_on_uc(end, end->peer.rkey, end->opcode == IBV_WR_RDMA_WRITE);
}

static void uc_read(struct end *end)
{
	struct request request;

	create(end, IBV_QPT_UC);
	start_uc(end);
	request_init(&request, end, asked.wr_id);
	asked.behind = 0;
	if (end->is_client)
		expect_either("status", post_culprit(end, &request), IBV_WC_LOC_QP_OP_ERR,
			      IBV_WC_WR_FLUSH_ERR);
}

const struct scenario drop_scenarios[] = {
	{"silent-drop.qkey", "a datagram has the wrong Q_Key", wrong_qkey, TWO_ENDS, "send"},
	{"silent-drop.too-long", "it is a byte above the MTU", too_long, TWO_ENDS, "send"},
	{"silent-drop.wrong-qp", "it goes to a QP that does not exist", wrong_qp, TWO_ENDS, "send"},
	{"silent-drop.unready", "its QP is still in INIT", unready, TWO_ENDS, "send"},
	{"silent-drop.no-receive", "it finds no receive", no_receive, TWO_ENDS, "send"},
	{"silent-drop.burst", "three datagrams meet two receives", burst, TWO_ENDS, "send"},
	{"length-mismatch.grh", "a UD receive has no room for the GRH", no_room_for_grh, TWO_ENDS,
	 "send"},
	{"silent-drop.uc-key", "a UC WRITE has its rkey reversed", uc_wrong_key, TWO_ENDS},
	{"silent-drop.uc-flags", "the peer's UC QP allows no WRITE", uc_no_right, TWO_ENDS},
	{"silent-drop.uc-no-receive", "a UC SEND finds no receive", uc_plain, TWO_ENDS, "send"},
	{"invalid-request.uc-read", "a READ on a UC QP", uc_read, TWO_ENDS, "read"},
	{"healthy.full-datagram", "a datagram fills the MTU and its receive", fill_datagram,
	 TWO_ENDS, "send"},
	{"healthy.lossy", "datagrams are lost, and others arrive", live_with_losses, TWO_ENDS,
	 "send"},
	{"healthy.uc-write", "a UC WRITE arrives", uc_plain, TWO_ENDS},
	{},
};
