/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the model knows. Only model/ writes to these, except for an observer's own slot in `data`.
 * Times are the events', and 0 means "not yet" or "not seen". Strings are the traced side's.
 */
#ifndef MODEL_OBJECTS_H
#define MODEL_OBJECTS_H

#include "reader/trace.h"

#define MODEL_MAX_OBSERVERS 3
#define OBJECT_MAX_PARENTS 5

/* A loaded executable or library. */
struct module {
	uint64_t start, end, bias;
	/* Interned, so the same file has the same pointers in every process. */
	const char *path, *build_id;
};

/* A call that has been entered and has not returned. */
struct blocked_call {
	enum call_id call;
	uint32_t thread, object_id;
	uint64_t since, caller;
	/* When it failed; 0 while it lasts. */
	uint64_t until;
};

/* A CM event between its fetch and its ack. */
struct held_event {
	uint32_t cm_id;
	/* The id whose destruction waits for the ack: the listener, for a CONNECT_REQUEST. */
	uint32_t charged_id;
	uint8_t event;
	uint32_t thread;
	uint64_t since, caller;
};

/* The model's side of a struct process. It lasts as long as the model. */
struct proc {
	const struct process *process;
	struct proc *parent;
	/* The times of its first and latest own events, and of its end. */
	uint64_t first, last, ended;
	/* It was still running when the trace ended, or the trace does not say. */
	bool outlived_trace;
	/* How it ended, if the trace says. Abrupt is by a signal, _exit or exec. */
	enum {
		EXIT_UNKNOWN,
		EXIT_CALLED,
		EXIT_ABRUPT,
	} exit;
	uint8_t exit_status;
	/* The event classes that were recorded. */
	uint32_t classes;
	/* How often, and when last, events that may have been its own were lost. */
	uint32_t losses;
	uint64_t last_loss;
	/* It has objects that the trace does not describe. */
	bool objects_missing;
	/* The trace starts in the middle of its life. */
	bool joined_late;
	/* Bytes in live MRs of host memory, on-demand ones aside. */
	uint64_t pinned, peak_pinned;
	/* Of struct object, oldest first. */
	GQueue live;
	GArray *modules, *blocked, *held;
	/* Its latest wait for a CQ event that a signal ended. */
	struct blocked_call interrupted;
	void *data[MODEL_MAX_OBSERVERS];

	/* The model's own. */
	struct ids *ids;
	GHashTable *qps, *keys[2];
	struct mr *unindexed;
	/* Its children that are alive, or have a descendant that is; and whether it is such a one. */
	unsigned int children;
	bool holds_parent;
};

enum object_kind {
	OBJECT_DEVICE,
	OBJECT_PD,
	OBJECT_XRCD,
	OBJECT_CHANNEL,
	OBJECT_CQ,
	OBJECT_MR,
	OBJECT_MW,
	OBJECT_DM,
	OBJECT_QP,
	OBJECT_AH,
	OBJECT_SRQ,
	OBJECT_WQ,
	OBJECT_CM_CHANNEL,
	OBJECT_CM_ID,
	OBJECT_MAD_AGENT,
	OBJECT_KINDS
};

enum object_fate {
	FATE_ALIVE,
	FATE_DESTROYED,
	/* The program never destroyed it: it went with its device context, or its process. */
	FATE_DEVICE_CLOSED,
	FATE_PROCESS_ENDED,
	/* A copy of what an MR or MW was before it was registered or bound anew. */
	FATE_REPLACED,
};

/* The first member of each kind's structure. */
struct object {
	uint32_t id;
	enum object_kind kind;
	struct proc *owner;
	void *data[MODEL_MAX_OBSERVERS];
	enum object_fate fate;
	/* It is older than `created`: it was replayed, adopted, or first seen in use. */
	bool preexisting;
	/* No event describes it, so all but its id and kind is 0. */
	bool undescribed;
	/* The program took hold of it directly, so its traffic may not be in the trace. */
	bool bypassed;
	/* When the two calls returned, and their names, durations and callers. */
	uint64_t created, destroyed;
	struct call_result creation, destruction;
	/* NULL for a device, and where it is not known. */
	struct device *device;
	/* What it keeps busy; any may be NULL. The first is the one that it was created on. */
	struct object *parents[OBJECT_MAX_PARENTS];
	/* How many live objects have it among their parents. */
	uint32_t users;
	/* Async events about it that were fetched and not acked, and the latest one's type. */
	int32_t async_unacked;
	uint8_t async_event;

	/* The model's own. */
	uint32_t refs;
	GList link;
};

/* One RDMA device of one host, whichever processes opened it. */
struct adapter {
	const struct host *host;
	char *name;
	/* By QP number: the latest QP that has it, and the latest sending to it. */
	GHashTable *qps, *senders;
};

/* An open device context. */
struct device {
	struct object object;
	struct ev_device_open attr;
	struct adapter *adapter;
	/* Of struct ev_port and struct ev_gid. */
	GArray *ports, *gids;
};

/* An MR or a memory window. */
struct mr {
	struct object object;
	uint64_t addr, iova, length;
	uint32_t access;
	/* Indexed by enum key_side. */
	uint32_t key[2];
	uint8_t memory;

	/* The model's own: the others that have had each key. */
	struct mr *older[2], *newer[2];
};

enum key_side {
	KEY_LOCAL,
	KEY_REMOTE,
};

struct request {
	/* The next younger one on its queue. */
	struct request *next;
	struct request *prev;
	struct queue *queue;
	/* The queue's owner, or a child forked from it. */
	struct proc *poster;
	uint64_t wr_id, posted, bytes, caller;
	/* Its place among all that the queue accepted, from 0. */
	uint64_t serial;
	uint32_t thread;
	uint16_t num_sge;
	/* A receive is always signaled, and has no opcode, flags or remote side. */
	bool signaled;
	uint8_t opcode, send_flags;
	/* How many younger requests have completed before it. */
	uint8_t overtaken;
	uint32_t rkey;
	uint64_t remote_addr;
	/* For one that consumes a receive: how many such its QP posted before it. */
	uint64_t message;
	/* Use request_sge(). */
	struct event_sge first_sge, *more_sges;
	uint16_t sge_room;
};

static inline struct event_sge request_sge(const struct request *request, unsigned int i)
{
	return i ? request->more_sges[i - 1] : request->first_sge;
}

/* A send or receive queue of a QP, an SRQ or a WQ. */
struct queue {
	/* The requests that have not ended, oldest first. `depth` counts them. */
	struct request *head, *tail;
	struct object *object;
	/* NULL for a plain SRQ, whose completions go to its QPs' CQs. */
	struct cq *cq;
	bool is_send;
	/* Completions come in the order of the posts. */
	bool ordered;
	/* A UC QP's send queue: its requests succeed whether or not they arrive. */
	bool unacknowledged;
	/* The model's own: see queue_is_whole(); and its index in its CQ's `queues`. */
	bool whole;
	uint32_t losses, place;
	uint32_t depth, peak_depth;
	/* The depth that was granted; 0 if it is not known. */
	uint32_t capacity;
	/* Since the QP's last reset: requests accepted, and those known to have succeeded. */
	uint64_t posted, succeeded;
	uint64_t last_post, last_success;
};

/* Every post and completion of the queue is in the trace, so its counts are exact. */
static inline bool queue_is_whole(const struct queue *queue)
{
	return queue->whole && queue->losses == queue->object->owner->losses;
}

struct cq {
	struct object object;
	/* The size that was granted. */
	uint32_t cqe;
	/* Signaled sends whose completions have not been polled. */
	uint32_t owed, peak_owed;
	uint64_t completions;
	/* When `owed` was last at its peak. */
	uint64_t peak_time;
	/* Signaled sends given up on because many younger ones completed. */
	uint64_t vanished;
	/* The latest poll with an event, and the latest that is known to have emptied the CQ. */
	uint64_t last_poll, drained;
	/* The latest count of empty polls, and when it was reported. */
	uint64_t idle_polls, idle_reported;
	/* How many poll events in a row, since the last arm, have found nothing. */
	uint64_t empty_events;
	/* The empty polls that a later poll reported, and the time between polls that they lay in. */
	uint64_t spin_polls, spin_ns;
	/* Completions polled without finding the CQ empty: now, and at most. */
	uint64_t run, longest_run;
	/* An arm lasts until an event is fetched. */
	bool armed, solicited_only, drained_since_arm;
	uint64_t arm_time, arm_caller, polls_since_arm;

	uint64_t events_fetched, events_acked, last_event;
	/* The kernel's first interrupt that no poll has followed, and its owner's losses then. */
	uint64_t interrupted;
	uint32_t losses_at_interrupt;
	struct object *channel;
	/* The live queues that complete here. */
	GPtrArray *queues;

	/* The model's own. */
	struct qp *last_qp;
	GHashTable *qps;
};

struct ah {
	struct object object;
	struct ah_path path;
};

/* An SRQ or a WQ. */
struct srq {
	struct object object;
	struct queue queue;
	uint32_t number, max_sge;
};

struct qp {
	struct object object;
	uint32_t qp_num;
	bool sq_sig_all;
	/* An enum ibv_qp_state: the last that the program set. */
	uint8_t state;
	/* The QP that it sends to and that sends to it; it may have been destroyed. */
	struct qp *peer;
	/* With an SRQ, `rq` stays empty. */
	struct srq *srq;
	/* Since its last reset: sends that consume a receive, and receives that succeeded on it. */
	uint64_t messages, received;
	/* How many of `messages` are known to have arrived. */
	uint64_t delivered;
	/* The first error completion since its last reset. */
	uint64_t failed;
	struct queue sq, rq;
	struct ev_qp_create init;
	/* Every attribute set since its last reset; attr_mask says which. */
	struct ev_qp_modify attr;
	/* The return and the caller of the move to RTR; the entry and the caller of one to ERR. */
	uint64_t connected, connect_caller, stopped, stop_caller;
	uint32_t stop_thread;
	/* The CM id that it belongs to, while the model remembers that. */
	struct cm_id *cm_id;

	/* The model's own. */
	struct adapter *destination;
	bool kept_for_peer;
};

static inline struct queue *qp_receive_queue(struct qp *qp)
{
	return qp->srq ? &qp->srq->queue : &qp->rq;
}

/* In the order they happen. An active id has no REQUEST or ACCEPT, a passive one starts there. */
enum cm_step {
	STEP_RESOLVE_ADDR,
	STEP_ADDR_RESOLVED,
	STEP_RESOLVE_ROUTE,
	STEP_ROUTE_RESOLVED,
	STEP_LISTEN,
	STEP_CONNECT,
	STEP_REQUEST,
	STEP_ACCEPT,
	STEP_REJECT,
	STEP_ESTABLISHED,
	/* An error event, which `failure` and `status` name. */
	STEP_FAILED,
	STEP_DISCONNECT,
	STEP_DISCONNECTED,
	CM_STEPS
};

/* The status of a REJECTED that the other program caused, and not its kernel. */
#define REJECTED_BY_CONSUMER 28

struct cm_id {
	struct object object;
	/* The latest addresses seen. */
	struct cm_path path;
	uint16_t port_space;
	/* It has no channel of the program's: librdmacm fetches and acks its events. */
	bool synchronous;
	uint32_t listen_id;
	/* What its latest rdma_connect or rdma_accept was given. */
	struct cm_param param;
	/* The first time of each step, and the call behind it. */
	uint64_t steps[CM_STEPS], callers[CM_STEPS];
	uint8_t failure;
	int32_t status;
	/* Each is NULL until known, and once the model has forgotten it. */
	struct cm_id *peer;
	struct qp *qp;

	/* The model's own. */
	char *pair;
};

struct mad_port {
	struct object object;
	struct mad_agent attr;
	/* The model's own: requests that await a response. */
	GHashTable *pending;
};

/* An object as its kind's structure, such as OBJECT_AS(qp, object). NULL stays NULL. */
#define OBJECT_AS(type, pointer) ((struct type *)(pointer))

#endif
