// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sound programs that a careless report would blame. Those that connect through the CM are in cm.c. */
#include "tests/faults/faults.h"

enum {
	SIGNAL_EVERY = 16,
};

static void plain(struct end *end)
{
	end_establish(end);
}

static void probe_inline(struct end *end)
{
	int failures = 0;

	end->cq = rig_create_cq(&end->rig, 16, NULL);
	for (uint32_t size = 8192; size && !end->qp; size /= 2) {
		struct ibv_qp_init_attr_ex attr = rig_qp_attr(&end->rig, end->cq, 16, 1);

		attr.cap.max_inline_data = size;
		end->qp = ibv_create_qp_ex(end->rig.context, &attr);
		failures += !end->qp;
		fact("max_inline_data", size);
	}
	if (!failures || !end->qp)
		errx(1, "the probe was meant to fail and then succeed");
	fact("failures", failures);
}

static void signal_few(struct end *end)
{
	uint64_t groups = or_default(asked.count, 8);
	struct request request;

	end->depth += groups * SIGNAL_EVERY;
	end->cq_entries += groups * SIGNAL_EVERY;
	end_establish(end);
	provide_receives(end, groups * SIGNAL_EVERY);
	for (uint64_t i = 1; end->is_client && i <= groups * SIGNAL_EVERY; i++) {
		request_init(&request, end, 0);
		if (i % SIGNAL_EVERY) {
			request.wr.send_flags = 0;
			MUST(rig_post(&end->rig, end->qp, &request.wr));
		} else {
			transfer(end, &request);
		}
	}
	fact_unsigned("requests", groups * SIGNAL_EVERY);
}

static void *wait_for_cq_event(void *channel)
{
	struct ibv_cq *cq;
	void *context;

	MUST(ibv_get_cq_event(channel, &cq, &context));
	errx(1, "a parked thread got an event");
}

static void park_on_cq(struct end *end)
{
	pthread_t thread;
	struct ibv_wc wc;

	end->channel = MUST_MAKE(ibv_create_comp_channel(end->rig.context));
	end_establish(end);
	post_receive(end, asked.wr_id, end->size);
	MUST(ibv_req_notify_cq(end->cq, 0));
	expect("polled", rig_poll(&end->rig, end->cq, 1, &wc), 0);
	MUST(pthread_create(&thread, NULL, wait_for_cq_event, end->channel));
	rig_sleep_ms(or_default(asked.delay_ms, 500));
	end_abandon(end);
}

const struct scenario healthy_scenarios[] = {
	{"healthy.plain", "--warm-up requests, and a clean end", plain, TWO_ENDS},
	{"healthy.inline-probe", "halves max_inline_data until a QP is made", probe_inline},
	{"healthy.unsignaled", "signals one request in 16, all with wr_id 0", signal_few, TWO_ENDS},
	{"healthy.parked-cq", "exits with a thread in ibv_get_cq_event", park_on_cq, TWO_ENDS},
	{},
};
