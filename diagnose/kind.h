/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a kind of finding is given, and what it may call. */
#ifndef DIAGNOSE_KIND_H
#define DIAGNOSE_KIND_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <inttypes.h>

#include "diagnose/diagnose.h"
#include "diagnose/words.h"

#define MS 1000000ULL
/* A wait this long is taken for a hang, if the trace ends in it. */
#define STALL (500 * MS)

/* As an rnr_retry. */
#define RETRY_FOR_EVER 7
#define RECORD_THE_PEER "Record the peer too, and give both traces to `rdmatrace report`."

/* Not worth telling. */
#define SEVERITY_NONE SEVERITIES

/* A finding that is still being made. */
struct draft {
	struct finding finding;
	/* Occurrences that a later success made up for, and what becomes of it if all were. */
	uint64_t forgiven;
	enum severity if_forgiven;
	const char *forgiveness;
	/* The worst that it can be if every recorded command succeeded. */
	enum severity if_command_succeeded;
	/* It stands only if a process that it occurred in ended badly. */
	bool needs_bad_end;
	/* The process whose end it follows from; the earliest, if there are several. */
	struct proc *departed;
	/* It rests on the absence of events from this time on, so a loss withdraws it; or 0. */
	uint64_t rests_on;
	/* Error completions that follow from it: on the culprit's QP, and on its peer. */
	uint64_t flushes, peer_errors;
	/* The culprit's own completion is among the flushes. */
	bool only_flushes;
	enum site_lack site_lack;
	/* The address that a connection finding is about. */
	const char *address;
	/* The other end's CM id, with a reference; and a process that was bound to `address`. */
	struct cm_id *rejecter;
	struct proc *bound;
	struct proc *proc;
	/* By proc, the time of its earliest occurrence. */
	GHashTable *procs;
	/* Further occurrences that may be withdrawn, each with words of its own; or NULL. */
	GPtrArray *twins;
};

/* What a program tried, and may try again. Each is of one number or text, as noted, or of none. */
struct deed {
	enum {
		/* The enum call_id. */
		DEED_CALL,
		/* The address. */
		DEED_REGISTER,
		/* The object's id; for a move, times 256, plus the state. */
		DEED_DESTROY,
		DEED_POST,
		DEED_MOVE,
		/* The call site, and the thread. */
		DEED_CREATE_QP_AT,
		DEED_CREATE_QP_IN,
		DEED_RESOLVE,
		DEED_ACCEPT,
		/* The other end's host, and its whole address. */
		DEED_ACCEPT_FROM,
		DEED_CONNECT,
		/* The MAD's class and attribute, and its destination. */
		DEED_ASK,
		DEEDS
	} what;
	uint64_t number;
	const char *text;
};

#define DEED(name, ...) ((struct deed){DEED_##name, __VA_ARGS__})

/* A call, or a post, that returned an error. */
struct failure {
	const struct event *event;
	struct proc *proc;
	/* The event's subject, or NULL. */
	struct object *object;
	/* NULL for a post. */
	const struct call_result *result;
	const char *call;
	int error;
	uint64_t caller;
	/* For a post, the first request that was not accepted; it has only its first SGE. */
	const struct request *request;
};

/* The status of an incident in which no completion came. */
#define STATUS_NONE (-1)

/* A QP's first error completion, or its end with work undone. The requests are copies. */
struct incident {
	struct qp *qp;
	struct proc *proc;
	uint64_t time;
	int status;
	uint32_t vendor_err, thread;
	/* The program had begun to disconnect or to destroy the QP. */
	bool closing;
	uint64_t wr_id;
	/* The request that completed, or the oldest that is owed; NULL if the trace has none. */
	const struct request *request;
	/* Of struct request: the send queue as it stood, then `request` if that is a receive. */
	GArray *requests;
	/* The peer's receive that this send met, or its send that met this receive; or NULL. */
	struct request *partner;
	/* The QP that it was sending to, and the one that was sending to it; either may be NULL. */
	struct qp *target, *sender;
	/* How many receives the peer had been given by then, and how many of them were left. */
	uint64_t peer_receives;
	uint32_t peer_depth;
	/* Messages that had arrived, and that the peer had not polled. */
	uint64_t peer_unpolled;
	uint64_t ended_objects;
	bool judged;
	GList link;
};

/* A send that was posted before its receive. */
struct early_send {
	bool watching;
	struct request request;
	uint64_t receive_posted, receive_caller;
};

/* A QP's first request, if that is an RDMA_WRITE without immediate data. */
struct first_write {
	uint64_t posted, wr_id, caller, remote_addr;
};

/* A wait for a CQ that no completion ended. */
struct cq_wait {
	enum {
		WAIT_NONE,
		WAIT_POLLING,
		WAIT_BLOCKED,
		/* If the program waits, it does so in poll() or epoll, which are not in the trace. */
		WAIT_ARMED,
	} how;
	uint32_t cq_id;
	/* `polls` is 0 where each poll is an event of its own. */
	uint64_t until, polls, caller;
};

/* Kept for an object that something has happened to. */
struct notes {
	/* The finding that its errors follow from. */
	struct draft *cause;
	bool cause_is_peers;
	/* A finding about it that is withdrawn if a better cause is found. */
	struct draft *provisional;
	/* The finding about its failed destruction. */
	struct draft *busy;
	/* QP */
	struct incident *incident;
	uint64_t unclaimed_errors;
	struct early_send early;
	struct first_write first_write;
	/* What it was doing when its process ended. */
	bool awaited_own_send, was_streaming;
	struct draft *used_by_child;
	uint64_t posted_when_full;
	bool was_full;
	uint8_t refused_state;
	/* QP or SRQ: the UD or UC messages sent to it, and the receives used if none was lost. */
	uint64_t messages_sent, receives_taken;
	/* CQ */
	uint64_t events_when_suspected;
	/* CM id: what failed in its process just before it was turned down. */
	char *failed_before;
};

/* The objects of one kind that a process made at one call site. */
struct tally {
	uint64_t key;
	enum object_kind kind;
	enum call_id call;
	uint64_t caller, release_caller;
	uint64_t made, released, live, peak_live, abandoned, abandoned_bytes, released_bytes;
	uint64_t first, last, last_release, make_ns, release_ns;
	/* How many were made after a completion that followed the one before. */
	uint64_t amid_traffic, completions;
	/* How many covered the same range as the one before. */
	uint64_t same_range, address, length;
	bool device_closed;
};

struct proc_notes {
	/* Of struct tally, by its key; and the one last looked up, or NULL. */
	GHashTable *tallies;
	struct tally *last_tally;
	uint64_t completions, last_success;
	/* Its latest call off the data path; `until` is 0 while a connect or an accept lasts. */
	struct blocked_call last_call;
	struct ending *ending;
	/* What the runtime recorded to explain the next failure. */
	struct ev_memlock memlock;
	bool has_memlock;
	GArray *mappings;
	/* Sentences on the interfaces that have an RDMA device. */
	GPtrArray *netdevs;
	/* It has no event, object, result or request. */
	struct failure last_failure;
	uint64_t last_failure_time;
	uint32_t last_failure_thread;
	struct draft *device_removed;
	/* Its latest QP creation that succeeded. */
	struct ev_qp_create last_qp;
	bool has_address;
	/* The call site of its latest rdma_destroy_qp. */
	uint64_t cm_destroy_caller;
	/* The latest CM event that it fetched. */
	struct held_event last_fetch;
	/* The time that its thread has spent in verbs since. */
	uint64_t verbs_since_fetch;
	uint64_t last_slow_ack;
};

struct mapping {
	uint64_t start, end;
	char perms[5];
	const char *path;
};

struct listener {
	struct proc *proc;
	uint32_t cm_id;
	char address[sizeof((struct cm_path){}.srcaddr)];
	uint64_t since, until, caller;
};

enum {
#define KIND(name) KIND_##name,
#include "diagnose/kinds.def"
	KINDS
};

/* `object` is the event's subject, or NULL. */
typedef void event_hook(struct diagnosis *d, const struct event *event, struct proc *proc,
			struct object *object);
typedef void return_hook(struct diagnosis *d, const struct event *event, struct proc *proc,
			 const struct call_result *result);
typedef void end_hook(struct diagnosis *d, struct object *object);

struct diagnosis {
	struct model *model;
	struct symbols *symbols;
	const struct trace *trace;
	unsigned int slot;
	struct report *report;
	/* Of struct draft: all of them, and by what makes two occurrences the same fault. */
	GPtrArray *drafts;
	GHashTable *by_identity;
	/* The draft that draft_open() last made or counted. */
	struct draft *latest;
	/* The deeds whose success would make up for a failure, and how many there are of each sort. */
	GHashTable *accounts;
	unsigned int awaited[DEEDS];
	GPtrArray *scratch, *proc_notes;
	/* Incidents wait for what the other end has yet to show. */
	GQueue incidents;
	uint64_t copied_requests;
	struct request refused;
	GArray *listeners;
	/* Of struct draft: those that get more evidence once the trace is over. */
	GPtrArray *unheard, *unresolved;
	/* Of struct drop, or NULL; and model_ended_objects() when they were last looked over. */
	GHashTable *drops;
	uint64_t drops_swept;
	const struct host *first_host;
	bool several_hosts, recording_ended, command_failed;
	/* Of struct command: those that failed. */
	GArray *commands;
	/* For the report's coverage. */
	uint64_t unjoined, untraced_peers;
	unsigned int site_lacks;
	bool has_connected_qp, has_recorder;
	/* The recorder's notes on its snapshots; the time of the last, and from it to the end. */
	GPtrArray *snapshots;
	uint64_t last_snapshot, unsaved;
	GHashTable *bypasses;

	/* The kinds' hooks, gathered so that an event calls only its own. Each list ends with NULL. */
	event_hook *on[EVENT_COUNT][KINDS + 1];
	return_hook *returned[KINDS + 1];
	end_hook *ended[OBJECT_KINDS][KINDS + 1];
};

/* Any hook may be NULL. The kinds are asked in the order of kinds.def. */
struct kind {
	/* These two return true to claim the fault, and no later kind is then asked. */
	bool (*failure)(struct diagnosis *d, const struct failure *failure);
	bool (*explain)(struct diagnosis *d, struct incident *incident);
	/* By id, for a process's events, but not for the routine ones of the data path. */
	event_hook *on[EVENT_COUNT];
	/* Each of those that ends a call, whether or not it failed. */
	return_hook *returned;
	/* By kind of object. */
	end_hook *ended[OBJECT_KINDS];
	void (*proc_ended)(struct diagnosis *d, struct proc *proc);
	/* For each process, once the trace is over. */
	void (*finish)(struct diagnosis *d, struct proc *proc);
	/* Once, after that, for a kind that speaks only where the earlier ones have not. */
	void (*conclude)(struct diagnosis *d);
};

#define KIND(name) extern const struct kind kind_##name;
#include "diagnose/kinds.def"
/* Ends with NULL. */
extern const struct kind *const kinds[];

struct notes *notes_of(struct diagnosis *d, struct object *object);
struct proc_notes *proc_notes_of(struct diagnosis *d, struct proc *proc);

/* draft.c */

GHashTable *identities_new(void);

/*
 * One occurrence. Those of one kind, call site and variant are one finding: NULL means that this
 * was a repeat, which has been counted and needs no words.
 */
struct draft *draft_open(struct diagnosis *d, const char *kind, enum severity severity,
			 struct proc *proc, uint64_t time, uint64_t caller, const char *variant);
/* The same, for an occurrence that draft_withdraw() may take back. */
struct draft *draft_open_provisional(struct diagnosis *d, const char *kind, enum severity severity,
				     struct proc *proc, uint64_t time, uint64_t caller,
				     const char *variant);
/* The same, as an error, for a failed call. */
struct draft *draft_failure(struct diagnosis *d, const char *kind, const struct failure *failure,
			    const char *variant);
/* "ibv_reg_mr at server.c:40 failed with EFAULT (Bad address)" */
const char *say_failure(struct diagnosis *d, const struct failure *failure);
/* The first request that a post_refused names. */
const char *say_refused(struct diagnosis *d, const struct failure *failure);
G_GNUC_PRINTF(2, 3) void summary(struct draft *draft, const char *format, ...);
G_GNUC_PRINTF(2, 3) void evidence(struct draft *draft, const char *format, ...);
G_GNUC_PRINTF(2, 3) void advice(struct draft *draft, const char *format, ...);
/* Takes back one occurrence, and clears the pointer, which may be NULL already. */
void draft_withdraw(struct draft **draft);
/* Events of the process from that time on may be missing. */
bool proc_lost_since(const struct proc *proc, uint64_t time);
/* Once the trace is over: the set of processes in drafts that are at least so severe. */
GHashTable *drafts_procs(struct diagnosis *d, enum severity severity);
/* Settles every draft, and moves those that stand to the report. */
void drafts_publish(struct diagnosis *d);
void draft_free(void *draft);

/* debt.c */

GHashTable *accounts_new(void);
/* The latest occurrence is made up for by a later forgive() of the same process and deed. */
void await_success(struct diagnosis *d, struct proc *proc, struct deed deed, enum severity then,
		   const char *forgiveness);
void forgive_awaited(struct diagnosis *d, struct proc *proc, const struct deed *deed);

/* Nearly every call succeeds, and makes up for nothing. */
static inline void forgive(struct diagnosis *d, struct proc *proc, struct deed deed)
{
	if (d->awaited[deed.what])
		forgive_awaited(d, proc, &(struct deed){deed.what, deed.number, deed.text});
}

/* ending.c */

GArray *commands_new(void);
void command_ended(struct diagnosis *d, const struct event *event);
/* It did not exit with 0; or the trace does not say, and a command failed. */
bool proc_ended_badly(const struct diagnosis *d, const struct proc *proc);
/* "exited with 1", "ended" */
const char *say_proc_end(struct diagnosis *d, const struct proc *proc);
/* "rdma_accept at server.c:40, which never returned", or NULL. */
const char *say_last_call(struct diagnosis *d, struct proc *proc);
void ending_first_write(struct diagnosis *d, const struct request *request);
void ending_free(struct ending *ending);

/* first_failure.c: once the findings are sorted. */
void first_failure_judge(struct diagnosis *d);

/* incident.c */

void incident_from_error(struct diagnosis *d, const struct completion *completion);
void incident_from_end(struct diagnosis *d, struct qp *qp);
/* Judges the incidents that cannot wait any longer, or all. */
void incidents_judge(struct diagnosis *d, bool all);
/* draft_open() for an incident, with the evidence that all of them have. `culprit` may be NULL. */
struct draft *draft_incident(struct diagnosis *d, const char *kind, struct incident *incident,
			     const struct request *culprit, const char *variant);
/* The QP's errors, past and to come, follow from this finding about itself or about its peer. */
void blame(struct diagnosis *d, struct qp *qp, struct draft *cause, bool is_peers);
/* The next request after `after` that the completion may be for; any, for a flush or for none. */
const struct request *next_suspect(const struct incident *incident, const struct request *after);
/* The program itself had stopped the QP, so that flushes are what it asked for. */
bool incident_was_asked_for(const struct incident *incident);
/* say_request() of its request, or what the completion alone tells. */
const char *say_culprit(struct diagnosis *d, const struct incident *incident);

/* wait.c */

/* How long the program had been waiting for the incident's request, or 0 if it had not. */
uint64_t incident_wait(const struct incident *incident);
/* The finding rests on that wait. */
void draft_rests_on_wait(struct draft *draft, const struct incident *incident);
/* The call in which a thread waits for an event of the CQ, or did until a signal came; or NULL. */
const struct blocked_call *cq_waiter(const struct cq *cq);
/* The end of that wait, or without a waiter the end of the QP. */
uint64_t waiter_until(const struct blocked_call *waiter, const struct incident *incident);
/* What the program was doing about the CQ when it, or a QP of it, ended at `now`. */
struct cq_wait cq_last_wait(const struct cq *cq, uint64_t now);
/* stuck_request.c: the READ or atomic that max_rd_atomic 0 holds back, or NULL. */
const struct request *held_by_rd_atomic(const struct incident *incident);
/* peer_unreachable.c: the peer is in the trace, was connected, and had not left. */
bool peer_was_ready(struct diagnosis *d, const struct incident *incident);

#define for_each_suspect(suspect, incident) \
	for (const struct request *suspect = next_suspect(incident, NULL); suspect; /* NOLINT */ \
	     suspect = next_suspect(incident, suspect))

static inline bool incident_is_send(const struct incident *incident)
{
	return incident->request && incident->request->queue->is_send;
}

static inline struct cq *incident_cq(const struct incident *incident)
{
	return incident_is_send(incident) ? incident->qp->sq.cq : incident->qp->rq.cq;
}

/* Two hosts' clocks may differ, so that the order of their events proves nothing. */
static inline bool on_one_host(const struct object *a, const struct object *b)
{
	return a->owner->process->host == b->owner->process->host;
}

/* Of an enum ibv_mtu; 0 if it is none. */
static inline unsigned int mtu_bytes(uint8_t mtu)
{
	return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128U << mtu : 0;
}

static inline uint64_t elapsed(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

/* The hooks that only one kind has, most of them on the data path. */
void no_receive_posted(struct diagnosis *d, const struct request *request);
void no_receive_completed(struct diagnosis *d, const struct completion *completion);
void drop_posted(struct diagnosis *d, const struct request *request);
void lost_wakeup_completed(struct diagnosis *d, const struct completion *completion);
void used_after_fork_posted(struct diagnosis *d, const struct request *request);
void slow_cm_handler_released(void *context, struct proc *proc, const struct held_event *held,
			      bool acked);
void mad_timeout_exchange(void *context, const struct mad_exchange *exchange);

/* cm_rejected.c: the latest occurrence is only a note if that connection is made later. */
void await_connection(struct diagnosis *d, const struct cm_id *id);
/* call_failed.c: the call only hands on the failure of a verb inside it, which has been told. */
bool failure_is_echo(struct diagnosis *d, const struct failure *failure);
/* mr_refused.c: the latest occurrence is only a warning if that address is registered later. */
void await_registration(struct diagnosis *d, const struct failure *failure);

/* invalid_request.c */

/* Why a request cannot work on its QP; `text` is NULL if it can. */
struct misfit {
	const char *variant, *text, *advice;
};

/* For a send request. */
struct misfit request_misfit(struct diagnosis *d, const struct request *request);
/* The longest message of a UD QP; 0 for another, or if the trace lacks its port. */
unsigned int datagram_mtu(const struct qp *qp);

/* tally.c, listener.c, coverage.c */

void tally_created(void *context, struct object *object);
void tally_ended(struct diagnosis *d, struct object *object);
void for_each_tally(struct diagnosis *d, struct proc *proc,
		    void (*visit)(struct diagnosis *d, struct proc *proc,
				  const struct tally *tally));
void listener_started(struct diagnosis *d, const struct event *event, const struct cm_id *id);
void listener_ended(struct diagnosis *d, const struct object *object);
/* The traced listener that had the address at that time, or NULL. */
struct listener *listener_find(struct diagnosis *d, const char *address, uint64_t time);
/* The process that has an id bound to the address now, and has done no more with it; or NULL. */
struct proc *listener_find_bound(struct diagnosis *d, const char *address);
bool listener_serves(struct diagnosis *d, const struct listener *listener, const char *address);
/* "192.0.2.1" of "192.0.2.1:7174". */
const char *address_host(struct diagnosis *d, const char *address);
void coverage_bypass(struct diagnosis *d, const struct event *event, struct proc *proc);
void coverage_recorder_event(struct diagnosis *d, const struct event *event);
void coverage_qp_ended(struct diagnosis *d, struct qp *qp);
void coverage_finish(struct diagnosis *d);

#endif
