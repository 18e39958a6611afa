/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The connection manager's ids as we know them.
 *
 * librdmacm calls its own exported functions, so one call of the program's may pass through several
 * wrappers. A library linked with -Bsymbolic does not, so an outer wrapper also looks for what the
 * inner ones would have seen.
 *
 * Once a request on an asynchronous id has been made, another thread may fetch the answer and
 * destroy the id. Wrappers read such an id only before the real call.
 */
#ifndef LIBRDMACM_ID_H
#define LIBRDMACM_ID_H

#include <rdma/rdma_cma.h>

#include "libibverbs/objects.h"

#pragma GCC visibility push(hidden)

struct cm_id {
	struct object object;
	/* Nothing reads it back, so it is remembered from rdma_set_option. */
	uint8_t tos;
	bool attached;
	bool synchronous;
	/* It called rdma_connect, and so answers the reply with an RTU. */
	bool active;
	/* The QP that a cm_qp_create has been emitted for. */
	uint32_t qp_id;
	/* What rdma_create_ep was told to give the QPs of a listener's requests. */
	struct ibv_qp_cap cap;
	struct event_source requests;
	/* An event in id->event that no inner wrapper saw fetched, and none will see acknowledged. */
	struct held_event *own_event;
};

extern struct object_table cm_channels, cm_ids;

/* Begins a wrapper. Inside librdmacm's own probe, it is only the real call. */
#define TRACED_CM_CALL(name, ...) \
	if (cm_untraced()) \
		return REAL(name)(__VA_ARGS__); \
	TRACED_CALL(name); \
	call_enclose(&call)

bool cm_untraced(void);

/* Records the id as made by `call`, which may have failed. */
struct cm_id *cm_id_created(struct call_result result, struct rdma_cm_id *id,
			    const struct cm_id *listener, bool synchronous);
/* Adopts an id that rdma_create_ep or the like is in the middle of making. */
struct cm_id *cm_id_of(struct rdma_cm_id *id);

void address_to_text(const struct sockaddr *address, char text[54]);
struct cm_path cm_path_of(const struct cm_id *cm, struct rdma_cm_id *id);
struct cm_param cm_param_of(const struct rdma_conn_param *param);
/* Emits cm_id_attach if the id has just gained its device. */
void cm_note_device(struct cm_id *cm, struct rdma_cm_id *id);
/* Emits a cm_netdev for each interface that has an RDMA device. */
void cm_explain_address(void);
/* Emits cm_qp_create for the id's QP, or for the failure to make one. */
void cm_qp_created(struct call *call, struct rdma_cm_id *id, const struct ibv_pd *pd,
		   enum ibv_qp_type type, struct ibv_qp_cap cap);

/* Records the event that a synchronous call left in the id, unless an inner wrapper saw it. */
void cm_note_own_event(struct call *call, struct rdma_cm_id *id, uint32_t events_seen);
/* Records that librdmacm acknowledges the event that cm_note_own_event() last recorded. */
void cm_end_own_event(struct cm_id *cm, const struct cm_path *path);
/* Emits cm_qp_destroy. */
void cm_qp_destroying(struct call *call, struct rdma_cm_id *id);

/* What the rdma_create_ep that this thread is inside was asked for, or NULL. */
const struct rdma_addrinfo *cm_endpoint_in_making(void);

#pragma GCC visibility pop

#endif
