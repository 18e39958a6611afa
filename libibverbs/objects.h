/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs objects as we know them, and how each way of making one is recorded. */
#ifndef LIBIBVERBS_OBJECTS_H
#define LIBIBVERBS_OBJECTS_H

#include <infiniband/verbs.h>

#include "runtime/object.h"

#pragma GCC visibility push(hidden)

struct device {
	struct object object;
	int index;
	uint8_t num_ports;
	struct event_source async_events;
	/* librdmacm has been seen to use it. */
	bool cm_added;
	bool cm_removed;
	/* The provider's own functions, for the slots that the shim took over. */
	struct verbs_context real;
};

struct channel {
	struct object object;
	struct event_source source;
};

/* Any of these makes a poll take the long way. */
enum cq_attention {
	CQ_ALL_POLLS = 1,
	CQ_ARMED = 2,
	CQ_WOKEN = 4,
};

struct cq {
	struct object object;
	uint32_t attention;
	int (*poll)(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc);
	struct shm_polls *polls;
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
	void (*end_poll)(struct ibv_cq_ex *cq);
	/* The batch under way, guarded by the provider's own lock. */
	int32_t requested;
	int32_t returned;
	uint64_t last_stamp;
	uint64_t wc_flags;
	/* When ibv_get_cq_event last gave this CQ. */
	uint64_t woken_at;
	/* In place of the object table's counters, if it had no room. */
	struct shm_polls own_polls;
};

/* How much of a chain of requests may be read: a bad count or a cycle must not carry us further. */
struct queue_limits {
	uint32_t max_chain;
	uint16_t max_sge;
};

typedef int post_recv_fn(void *queue, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* An SRQ, a WQ, or the first part of a QP. */
struct recv_queue {
	struct object object;
	struct queue_limits limits;
	post_recv_fn *post;
};

struct qp {
	struct recv_queue recv;
	int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
	struct queue_limits send_limits;
	uint8_t type;
	/* Each request names its destination, as on UD and XRC. */
	bool addresses_each;
	/* Made out of our sight, and ibv_qp_to_qp_ex has yet to show whether it is extended. */
	bool adopted;
	/* NULL without the extended API. */
	struct builder *builder;
};

extern struct object_table devices, pds, xrcds, channels, cqs, mrs, mws, dms, qps, srqs, wqs, ahs;

/* Each of these adopts an object that was made out of our sight. NULL if memory has run out. */
struct device *device_of(struct ibv_context *context);
struct object *pd_of(struct ibv_pd *pd);
struct cq *cq_of(struct ibv_cq *cq);
struct qp *qp_of(struct ibv_qp *qp);
struct recv_queue *srq_of(struct ibv_srq *srq);

/* Only for a context whose tables have been taken over, which is then known. */
static inline const struct verbs_context *provider_of(struct ibv_context *context)
{
	return &((struct device *)object_known(&devices, context))->real;
}

static inline uint32_t known_id(struct object_table *table, const void *key)
{
	return id_of(object_find(table, key));
}

/* `handle` is NULL after a failure. */
struct object_handle handle_on(struct ibv_context *context, const uint32_t *handle);
#define HANDLE_OF(context, made) handle_on(context, (made) ? &(made)->handle : NULL)

struct queue_limits queue_limits(uint32_t max_wr, uint32_t max_sge);
struct ah_path ah_path_of(const struct ibv_ah_attr *attr);
void gid_to_text(const void *gid, char text[46]);
/* Emits the ports and GID tables as they are now. */
void device_describe_ports(struct ibv_context *context);

/* What a registration asked for. */
struct mr_request {
	uint8_t memory;
	uint64_t addr;
	uint64_t length;
	uint64_t iova;
	uint32_t access;
	struct ibv_dm *dm;
};

/*
 * Each of these ends a call with what the real function made, and returns that. The generic verbs
 * and the vendors' creators share them. `asked` is a copy from before the call, which overwrites
 * it with what was granted.
 */
struct ibv_context *device_opened(struct call *call, struct ibv_device *device,
				  struct ibv_context *context);
struct ibv_pd *pd_allocated(struct call *call, struct ibv_context *context, struct ibv_pd *parent,
			    struct ibv_pd *pd);
struct ibv_cq_ex *cq_ex_created(struct call *call, struct ibv_context *context,
				const struct ibv_cq_init_attr_ex *attr, struct ibv_cq_ex *cq);
struct ibv_qp *qp_created(struct call *call, struct ibv_context *context,
			  const struct ibv_qp_init_attr_ex *attr, struct ibv_qp_cap asked,
			  struct ibv_qp *qp);
struct ibv_qp *qp_created_on_pd(struct call *call, struct ibv_pd *pd,
				const struct ibv_qp_init_attr *attr, struct ibv_qp_cap asked,
				struct ibv_qp *qp);
struct ibv_wq *wq_created(struct call *call, struct ibv_context *context,
			  const struct ibv_wq_init_attr *attr, struct ibv_wq_init_attr asked,
			  struct ibv_wq *wq);
struct ibv_mr *mr_registered(struct call *call, struct ibv_pd *pd, struct mr_request request,
			     struct ibv_mr *mr);
struct ibv_dm *dm_allocated(struct call *call, struct ibv_context *context, uint64_t length,
			    struct ibv_dm *dm);

/* Ends a call after which the object's traffic may not pass through verbs. Returns status. */
int bypassed(struct call *call, void *object, int status);

#pragma GCC visibility pop

#endif
