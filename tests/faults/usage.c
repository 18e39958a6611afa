// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Programs that work, and waste memory or time. */
#include "tests/faults/faults.h"

static void leak_mrs(struct end *end)
{
	uint64_t count = or_default(asked.count, 200);
	struct ibv_pd *pd = end->rig.pd;

	for (uint64_t i = 0; i < count; i++) {
		void *buffer = rig_map(asked.size);

		MUST_MAKE(AT("site", ibv_reg_mr(pd, buffer, asked.size, RIG_ALL_ACCESS)));
		/* Another site, which does release what it takes. */
		rig_destroy_buffer(rig_create_buffer(&end->rig, asked.size, RIG_ALL_ACCESS));
	}
	fact_unsigned("count", count);
	fact_unsigned("bytes", count * asked.size);
	end_abandon(end);
}

static void leak_qps(struct end *end)
{
	struct ibv_cq *cq = rig_create_cq(&end->rig, 16, NULL);
	uint64_t count = or_default(asked.count, 200);

	for (uint64_t i = 0; i < count; i++) {
		struct ibv_qp_init_attr_ex attr = rig_qp_attr(&end->rig, cq, 1, 1);

		MUST_MAKE(AT("site", ibv_create_qp_ex(end->rig.context, &attr)));
	}
	fact_unsigned("count", count);
	end_abandon(end);
}

static void register_each_time(struct end *end)
{
	uint64_t count = or_default(asked.count, 500);
	struct ibv_pd *pd = end->rig.pd;
	void *buffer = rig_map(end->size);

	end->depth += count;
	end->cq_entries += count;
	end_establish(end);
	provide_receives(end, count);
	for (uint64_t i = 0; end->is_client && i < count; i++) {
		struct request request;
		struct ibv_mr *mr;

		mr = MUST_MAKE(AT("site", ibv_reg_mr(pd, buffer, end->size, RIG_ALL_ACCESS)));
		request_init(&request, end, i);
		rig_split(&request.sge, 1, mr, end->size);
		transfer(end, &request);
		MUST(ibv_dereg_mr(mr));
	}
	fact_unsigned("count", count);
	fact("length", end->size);
}

const struct scenario usage_scenarios[] = {
	{"leak.mrs", "--count MRs from one line", leak_mrs},
	{"leak.qps", "--count QPs from one line", leak_qps},
	{"hot-registration.loop", "registers for each of --count requests", register_each_time,
	 TWO_ENDS},
	{},
};
