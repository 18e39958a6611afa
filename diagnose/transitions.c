// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "diagnose/transitions.h"

#include <infiniband/verbs.h>

#define BIT(name) IBV_QP_##name
#define MOVE(from, to) ((from) << 8 | (to))

/* The attributes that a type of QP has at all. */
static uint32_t attributes_of(uint8_t qp_type)
{
	const uint32_t all =
		BIT(STATE) | BIT(CUR_STATE) | BIT(PKEY_INDEX) | BIT(PORT) | BIT(SQ_PSN);
	const uint32_t connected = all | BIT(ACCESS_FLAGS) | BIT(AV) | BIT(PATH_MTU) |
				   BIT(DEST_QPN) | BIT(RQ_PSN) | BIT(ALT_PATH) |
				   BIT(PATH_MIG_STATE);

	switch (qp_type) {
	case IBV_QPT_UD:
		return all | BIT(QKEY);
	case IBV_QPT_UC:
		return connected;
	case IBV_QPT_RC:
		return connected | BIT(MAX_DEST_RD_ATOMIC) | BIT(MIN_RNR_TIMER) | BIT(TIMEOUT) |
		       BIT(RETRY_CNT) | BIT(RNR_RETRY) | BIT(MAX_QP_RD_ATOMIC);
	default:
		return 0;
	}
}

struct transition transition_rule(uint8_t qp_type, uint8_t from, uint8_t to)
{
	const uint32_t initial = BIT(PKEY_INDEX) | BIT(PORT) | BIT(QKEY) | BIT(ACCESS_FLAGS);
	const uint32_t running = BIT(CUR_STATE) | BIT(QKEY) | BIT(ACCESS_FLAGS) | BIT(ALT_PATH) |
				 BIT(PATH_MIG_STATE) | BIT(MIN_RNR_TIMER);
	uint32_t has = attributes_of(qp_type), required = 0, optional = 0;

	switch (MOVE(from, to)) {
	case MOVE(IBV_QPS_RESET, IBV_QPS_INIT):
		required = initial;
		break;
	case MOVE(IBV_QPS_INIT, IBV_QPS_INIT):
		optional = initial;
		break;
	case MOVE(IBV_QPS_INIT, IBV_QPS_RTR):
		required = BIT(AV) | BIT(PATH_MTU) | BIT(DEST_QPN) | BIT(RQ_PSN) |
			   BIT(MAX_DEST_RD_ATOMIC) | BIT(MIN_RNR_TIMER);
		optional = (initial & ~BIT(PORT)) | BIT(ALT_PATH);
		break;
	case MOVE(IBV_QPS_RTR, IBV_QPS_RTS):
		required = BIT(SQ_PSN) | BIT(TIMEOUT) | BIT(RETRY_CNT) | BIT(RNR_RETRY) |
			   BIT(MAX_QP_RD_ATOMIC);
		optional = running;
		break;
	case MOVE(IBV_QPS_RTS, IBV_QPS_RTS):
	case MOVE(IBV_QPS_SQD, IBV_QPS_RTS):
		optional = running;
		break;
	case MOVE(IBV_QPS_RTS, IBV_QPS_SQD):
	case MOVE(IBV_QPS_SQD, IBV_QPS_SQD):
	case MOVE(IBV_QPS_SQE, IBV_QPS_RTS):
		has = 0;
		break;
	default:
		if (to != IBV_QPS_RESET && (to != IBV_QPS_ERR || from == IBV_QPS_RESET))
			return (struct transition){.allowed = false};
	}
	return (struct transition){true, required & has,
				   has ? (optional | BIT(STATE)) & has : UINT32_MAX};
}
