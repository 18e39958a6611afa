/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * How commands and processes ended, and what each process was left waiting for. A process may tear
 * its queues down before it fails, so this is gathered as they go, and judged once the trace is over.
 */
#ifndef DIAGNOSE_ENDING_H
#define DIAGNOSE_ENDING_H

#include "diagnose/kind.h"

/* A recorded command that did not exit with 0. */
struct command {
	const struct host *host;
	uint64_t time;
	int exit_status, signal;
};

/* A request, as much of it as outlives its queue. */
struct old_send {
	const struct proc *poster;
	uint64_t wr_id, caller, posted;
	uint32_t qp_num;
	uint8_t opcode;
};

/* What a CQ and its queues held when they ended, if no request of the process succeeded later. */
struct last_cq {
	uint32_t id;
	/* The trace may lack some of its requests, or one of its QPs had failed. */
	bool uncertain;
	/* Signaled sends, unsignaled ones after the last of those, and receives. */
	uint64_t owed, unsignaled, receives;
	struct old_send oldest_owed, last_unsignaled;
	/* When the QP of `oldest_owed` ended. */
	uint64_t owed_until;
	/* A peer that sent no message at all, and whose first request was this plain WRITE. */
	struct old_send write;
	bool write_hit_receive;
	/* The process at the other end of a QP with receives, if its QP had ended first. */
	const struct proc *gone_peer;
	uint64_t completions, last_looked;
	/* It had raised events, and was left unarmed. */
	bool disarmed;
	struct cq_wait wait;
};

/* The worst that a process's death did to another. See peer_died.c. */
struct parting {
	struct proc *survivor;
	/* How long the survivor waited on the connection afterwards, or 0. */
	uint64_t waited;
	struct cq_wait wait;
	/* When the survivor fetched DISCONNECTED, or 0. */
	uint64_t told;
	/* The survivor did nothing else while it waited. */
	bool hung;
	enum {
		AMID_NOTHING,
		AMID_STREAM,
		AMID_OWN_SEND,
		AMID_UNPOLLED,
		AMID_UNANSWERED,
	} amid;
	uint64_t sent, received;
	uint32_t qp_num, survivor_qp_num;
};

struct ending {
	/* Of struct last_cq, as of the process's success at `since`; and whether any was left out. */
	GArray *cqs;
	uint64_t since;
	bool overflowed;
	uint64_t last_post;
	struct parting parting;
};

struct ending *ending_of(struct diagnosis *d, struct proc *proc);
/* The time of its last post or success, if events were not lost after that; else 0. */
uint64_t ending_quiet_since(struct diagnosis *d, struct proc *proc);

#define for_each_last_cq(cq, ending) \
	for (unsigned int n_ = 0; n_ < (ending)->cqs->len; n_++) /* NOLINT */ \
		for (const struct last_cq *cq = /* NOLINT */ \
		     &g_array_index((ending)->cqs, struct last_cq, n_); \
		     cq; cq = NULL)

/* By SIGINT, SIGTERM or SIGHUP, or by timeout(1). */
bool command_was_stopped(const struct command *command);
/* The signal, if it is one that a program brings upon itself; else 0. */
int command_crash(const struct command *command);
/* "was killed by SIGSEGV", "exited with 1" */
const char *say_command_end(struct diagnosis *d, const struct command *command);
/* "RDMA_WRITE wr_id 7 from client.c:88" */
const char *say_old_send(struct diagnosis *d, const struct old_send *send);
/* "polled CQ 4 and found it empty 12 times", "waited for CQ 4 in ibv_get_cq_event at a.c:9" */
const char *say_wait(struct diagnosis *d, const struct proc *proc, const struct cq_wait *wait);
/* The processes, by the time of their ends. Free it with g_ptr_array_unref(). */
GPtrArray *procs_by_end(struct diagnosis *d);

#endif
