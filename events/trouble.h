/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Which asynchronous and CM events tell of a failure. */
#ifndef EVENTS_TROUBLE_H
#define EVENTS_TROUBLE_H

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

static inline bool async_event_is_error(unsigned int type)
{
	return type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_QP_FATAL ||
	       type == IBV_EVENT_QP_REQ_ERR || type == IBV_EVENT_QP_ACCESS_ERR ||
	       type == IBV_EVENT_PATH_MIG_ERR || type == IBV_EVENT_DEVICE_FATAL ||
	       type == IBV_EVENT_PORT_ERR || type == IBV_EVENT_SRQ_ERR ||
	       type == IBV_EVENT_WQ_FATAL;
}

static inline bool cm_event_is_error(unsigned int type)
{
	return type == RDMA_CM_EVENT_ADDR_ERROR || type == RDMA_CM_EVENT_ROUTE_ERROR ||
	       type == RDMA_CM_EVENT_CONNECT_ERROR || type == RDMA_CM_EVENT_UNREACHABLE ||
	       type == RDMA_CM_EVENT_REJECTED || type == RDMA_CM_EVENT_DEVICE_REMOVAL ||
	       type == RDMA_CM_EVENT_MULTICAST_ERROR;
}

#endif
