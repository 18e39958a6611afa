// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A request that is sound, sent to a peer that is not there or not ready for it. */
#include "tests/faults/faults.h"

/* Timer code 0 is the longest wait, not the shortest. */
#define RNR_CODE_0_MS 655

static void send_culprit(struct end *end, enum ibv_wc_status meant)
{
	struct request culprit;

	if (!end->is_client)
		return;
	request_init(&culprit, end, asked.wr_id);
	expect("status", post_culprit(end, &culprit), meant);
}

/* Gives up after three tries of 67 ms. */
static void create_impatient(struct end *end)
{
	end_create(end);
	end_swap_cards(end);
	end->path.timeout = 14;
	end->path.retry_cnt = 2;
}

static void wrong_qp(struct end *end)
{
	create_impatient(end);
	if (end->is_client) {
		end->path.dest_qp_num += 5000;
		fact("dest_qp_num", end->path.dest_qp_num);
	}
	end_connect(end);
	provide_receives(end, requests_around_culprit());
	send_culprit(end, IBV_WC_RETRY_EXC_ERR);
}

static void wrong_gid(struct end *end)
{
	create_impatient(end);
	if (end->is_client) {
		struct sockaddr_in6 elsewhere = address_without_device(&end->rig);

		memcpy(&end->path.ah_attr.grh.dgid, &elsewhere.sin6_addr, sizeof(union ibv_gid));
		end->path.ah_attr.grh.sgid_index = 0;
		fact_address("dest_gid", &elsewhere.sin6_addr);
	}
	end_connect(end);
	provide_receives(end, requests_around_culprit());
	send_culprit(end, IBV_WC_RETRY_EXC_ERR);
}

static void destroyed(struct end *end)
{
	create_impatient(end);
	end_connect(end);
	warm_up(end);
	if (!end->is_client) {
		MUST(AT("destroy_site", ibv_destroy_qp(end->qp)));
		end->qp = NULL;
	}
	meet(end);
	send_culprit(end, IBV_WC_RETRY_EXC_ERR);
}

static void wrong_psn(struct end *end)
{
	create_impatient(end);
	if (!end->is_client) {
		end->path.rq_psn = (end->path.rq_psn - 5000) & 0xffffff;
		fact("rq_psn", end->path.rq_psn);
	}
	end_connect(end);
	provide_receives(end, requests_around_culprit());
	send_culprit(end, IBV_WC_RETRY_EXC_ERR);
}

static void closed_qp(struct end *end)
{
	end_create(end);
	end_swap_cards(end);
	end->path.qp_access_flags = 0;
	end_connect(end);
	send_culprit(end, IBV_WC_REM_INV_REQ_ERR);
}

static void full_receiver(struct end *end)
{
	end->cq_entries = end->is_client ? end->cq_entries : 7;
	asked.warm_up = 0;
	asked.ahead = 7;
	create_impatient(end);
	end_connect(end);
	fact_of_end(end, "cqe", end->cq->cqe);
	provide_receives(end, requests_around_culprit());
	send_culprit(end, IBV_WC_RETRY_EXC_ERR);
}

static void connect_with_rnr(struct end *end, uint8_t retries, uint8_t timer_code)
{
	end_create(end);
	end_swap_cards(end);
	end->path.rnr_retry = retries;
	end->path.min_rnr_timer = timer_code;
	fact("rnr_retry", retries);
	fact("min_rnr_timer", timer_code);
	end_connect(end);
	warm_up(end);
}

static void no_receive(struct end *end)
{
	connect_with_rnr(end, 1, 12);
	provide_receives(end, asked.ahead);
	send_culprit(end, IBV_WC_RNR_RETRY_EXC_ERR);
}

static void late_receive(struct end *end)
{
	struct request culprit;
	struct ibv_send_wr *bad_wr;
	uint64_t start, waited_ms;

	connect_with_rnr(end, 7, 0);
	if (!end->is_client) {
		meet(end);
		rig_sleep_ms(or_default(asked.delay_ms, 100));
		post_receive(end, 1, end->size);
		expect("receive_status", wait_for_completion(end).status, IBV_WC_SUCCESS);
		return;
	}
	request_init(&culprit, end, asked.wr_id);
	state_request(&culprit);
	start = rig_clock_ns(CLOCK_MONOTONIC);
	MUST(AT("site", RIG_POST(&end->rig, end->qp, &culprit.wr, &bad_wr)));
	meet(end);
	expect("status", wait_for_completion(end).status, IBV_WC_SUCCESS);
	waited_ms = (rig_clock_ns(CLOCK_MONOTONIC) - start) / 1000000;
	fact_unsigned("waited_ms", waited_ms);
	fact("timer_ms", RNR_CODE_0_MS);
	/* The kernel's timer counts in ticks, and may fire one early. */
	if (waited_ms < RNR_CODE_0_MS - 10)
		errx(1, "the request did not wait for the RNR timer");
}

static enum ibv_mtu mtu_of(uint64_t bytes)
{
	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++)
		if (bytes == 128U << mtu)
			return mtu;
	errx(2, "an MTU is 256, 512, 1024, 2048 or 4096");
}

static void mtu_mismatch(struct end *end)
{
	uint64_t bytes = end->is_client ? asked.client_mtu : asked.server_mtu;
	uint32_t size = end->size;

	/* Soft-RoCE lets a SEND through on 6.1, and retries a READ for long. */
	if (end->opcode != IBV_WR_RDMA_WRITE && end->opcode != IBV_WR_RDMA_WRITE_WITH_IMM)
		errx(2, "this scenario takes --opcode write or write_imm");
	end_create(end);
	end_swap_cards(end);
	end->path.path_mtu = mtu_of(bytes);
	fact_of_end(end, "mtu", bytes);
	end_connect(end);
	end->size = 64;
	warm_up(end);
	end->size = size;
	provide_receives(end, requests_around_culprit());
	send_culprit(end, IBV_WC_REM_INV_REQ_ERR);
}

static void short_receive(struct end *end)
{
	struct request culprit;
	struct ibv_wc wc;

	end_establish(end);
	provide_receives(end, asked.ahead);
	if (end->is_client) {
		meet(end);
		request_init(&culprit, end, asked.wr_id);
		culprit.sge.length += asked.excess;
		expect_either("status", post_culprit(end, &culprit), IBV_WC_REM_OP_ERR,
			      IBV_WC_REM_INV_REQ_ERR);
		return;
	}
	post_receive(end, asked.wr_id + 100, end->size);
	fact_unsigned("receive_wr_id", asked.wr_id + 100);
	fact("receive_length", end->size);
	meet(end);
	do
		wc = wait_for_completion(end);
	while (wc.wr_id != asked.wr_id + 100);
	expect_either("receive_status", wc.status, IBV_WC_LOC_QP_OP_ERR, IBV_WC_LOC_LEN_ERR);
}

const struct scenario peer_scenarios[] = {
	{"peer-unreachable.wrong-qp", "dest_qp_num is not the peer's", wrong_qp, TWO_ENDS},
	{"peer-unreachable.wrong-gid", "the GID is another interface's", wrong_gid, TWO_ENDS},
	{"peer-unreachable.destroyed", "the peer has destroyed its QP", destroyed, TWO_ENDS},
	{"peer-unreachable.psn", "the peer expects another PSN", wrong_psn, TWO_ENDS},
	{"remote-access.qp-flags", "the peer's QP allows nothing", closed_qp, TWO_ENDS},
	{"cq-overrun.receiver", "the server never polls its small CQ", full_receiver, TWO_ENDS,
	 "send"},
	{"no-receive.never", "the retries run out", no_receive, TWO_ENDS, "send"},
	{"no-receive.late", "endless retry with timer code 0", late_receive, TWO_ENDS, "send"},
	{"mtu-mismatch.large", "small messages pass, and --size fails", mtu_mismatch, TWO_ENDS},
	{"length-mismatch.send", "--excess longer than the receive", short_receive, TWO_ENDS,
	 "send"},
	{},
};
