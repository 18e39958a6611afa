/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A request's use of memory, judged against the recorded MRs, on either side. */
#ifndef DIAGNOSE_ACCESS_H
#define DIAGNOSE_ACCESS_H

#include "diagnose/kind.h"

enum access_fault {
	ACCESS_FINE,
	/* The trace cannot tell. */
	ACCESS_UNKNOWN,
	ACCESS_NO_KEY,
	ACCESS_STALE,
	ACCESS_WRONG_PD,
	ACCESS_BEFORE_START,
	ACCESS_PAST_END,
	ACCESS_NO_RIGHT,
	/* The MR went between the post and the poll, which may or may not have been too soon. */
	ACCESS_GONE_IN_FLIGHT,
};

struct access {
	const struct request *request;
	/* The QP whose process has the memory, and the QP or SRQ whose PD counts. */
	const struct qp *qp;
	const struct object *user;
	enum key_side side;
	struct event_sge range;
	/* Of a local access, which SGE. */
	unsigned int index;
	uint32_t rights;
	/* Set by access_judge(). */
	enum access_fault fault;
	const struct mr *mr;
};

/* True if the fault is certain. */
bool access_judge(struct access *access, uint64_t polled);
/* Words a certain fault, or ACCESS_GONE_IN_FLIGHT: its summary, evidence and advice. */
void access_describe(struct diagnosis *d, struct draft *draft, const struct access *access);
/* Makes the incident's finding with those words. NULL for a repeat. */
struct draft *access_tell(struct diagnosis *d, const char *kind, struct incident *incident,
			  const struct access *access);

#endif
