/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * UD and UC messages that may have been dropped. A send succeeds all the same, so each is judged
 * at its post, and is held until the rest of the trace has borne that out.
 */
#ifndef DIAGNOSE_DROP_H
#define DIAGNOSE_DROP_H

#include "diagnose/access.h"

/* It comes before the message in each UD receive. */
#define GRH_BYTES 40

enum drop_cause {
	/* Faults in the request: no such message can arrive. */
	DROP_TOO_LONG,
	DROP_QKEY,
	DROP_QP_ACCESS,
	DROP_MR_ACCESS,
	/* The trace cannot tell an untraced QP from none. */
	DROP_NO_QP,
	/* Losses that programs live with. They count only if nothing arrived afterwards. */
	DROP_UNREADY,
	DROP_NO_RECEIVE,
	DROP_SHORT_RECEIVE,
};

/* The messages that met one cause. It holds a reference to each of its objects. */
struct drop {
	enum drop_cause cause;
	/* The target is NULL if the trace lacks it. */
	struct qp *sender, *target;
	/* The first of them, without its further SGEs. There were at least `count`. */
	struct request request;
	uint64_t count, last_serial;
	/* Of a datagram: where it went. */
	struct adapter *adapter;
	uint32_t qp_num, qkey;
	/* The target as it was then: its Q_Key, its state, and the size of its next receive. */
	uint32_t target_qkey;
	uint8_t target_state;
	uint64_t receive_bytes, receive_caller;
	/* Its receives: how many can succeed without these messages, and how many were unpolled. */
	uint64_t receives;
	uint32_t unpolled;
	/* How many messages the sender had received. */
	uint64_t answers;
	/* For DROP_MR_ACCESS: the MR that had the key, and model_ended_objects(). */
	struct object *mr;
	uint64_t ended_objects;
};

/* A UC WRITE's use of the target's memory, not yet judged. */
struct access drop_access(const struct drop *drop);
/* The datagram that was too long for this receive of the QP, or NULL. */
const struct request *datagram_too_long_for(struct diagnosis *d, const struct qp *qp,
					    const struct request *receive);
/* silent_drop.c: makes the finding, if the trace has borne it out. */
void drop_tell(struct diagnosis *d, const struct drop *drop);

#endif
