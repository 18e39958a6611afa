// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* every-verb SCENARIO...: calls each verb, by every way in, with values that a test can predict. */
#include "tests/coverage/verbs.h"

void bench_open(struct bench *bench, const char *device, bool extended)
{
	rig_open(&bench->rig, device, extended);
	bench->cq = rig_create_cq(&bench->rig, 4 * DEPTH, NULL);
	bench->mr =
		rig_create_buffer(&bench->rig, BUFFER_SIZE, RIG_ALL_ACCESS | IBV_ACCESS_MW_BIND);
	fill_with_secret(bench->mr->addr, BUFFER_SIZE);
}

void bench_close(struct bench *bench)
{
	rig_destroy_buffer(bench->mr);
	MUST(ibv_destroy_cq(bench->cq));
	rig_close(&bench->rig);
}

struct ibv_sge bench_sge(struct bench *bench, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)bench->mr->addr, length, bench->mr->lkey};
}

struct ibv_wc bench_drain(struct bench *bench, int count)
{
	struct ibv_wc wc = {}, received = {};

	while (count) {
		if (!rig_poll(&bench->rig, bench->cq, 1, &wc))
			continue;
		if (wc.status)
			errx(1, "request %d ended with status %d", (int)wc.wr_id, wc.status);
		if (wc.opcode & IBV_WC_RECV)
			received = wc;
		count--;
	}
	return received;
}

void bench_receive(struct bench *bench, struct ibv_qp *qp, uint64_t wr_id)
{
	struct ibv_sge sge = bench_sge(bench, 256);
	struct ibv_recv_wr wr = {wr_id, NULL, &sge, 1}, *bad;

	MUST(ibv_post_recv(qp, &wr, &bad));
}

int bench_post(struct bench *bench, struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint64_t wr_id)
{
	struct ibv_sge sge = bench_sge(bench, 8);
	struct ibv_send_wr wr = {wr_id, NULL, &sge, 1, opcode, IBV_SEND_SIGNALED};

	rig_set_target(&wr, sge.addr, bench->mr->rkey);
	return rig_post(&bench->rig, qp, &wr);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"classic", classic_requests},
		{"extended", extended_requests},
		{"datagrams", datagrams},
		{"completion-events", completion_events},
		{"registrations", registrations},
		{"shared-queues", shared_queues},
		{"xrc", xrc},
		{"work-queues", work_queues},
		{"vendors", vendors},
		{"mkeys", mkeys},
		{"bypasses", bypasses},
	};

	return run_scenarios(argv, scenarios, ARRAY_SIZE(scenarios));
}
