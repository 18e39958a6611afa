/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Events in; objects, lifetimes, peers and requests joined to their completions out. The model does
 * no I/O. Its memory follows the live objects, their queues' depths and a bounded number of
 * destroyed objects. It points to the trace's hosts and processes, so free it before the trace.
 */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "model/objects.h"

/* How many ended objects of each kind are remembered. */
#define MODEL_REMEMBERED 8192

enum request_end {
	/* Its completion was polled, with any status. */
	REQUEST_COMPLETED,
	/* It was unsignaled, and a younger request's completion shows that it is done. */
	REQUEST_RETIRED,
	/* The provider did not accept it: take back whatever `posted` counted. */
	REQUEST_REFUSED,
	/* No completion was seen before a reset, a loss or the end of its queue. */
	REQUEST_DROPPED,
};

struct completion {
	uint64_t time;
	uint32_t thread;
	const struct ev_completion *wc;
	struct cq *cq;
	/* Each is NULL if it is not known. The request is still on its queue. */
	struct qp *qp;
	const struct request *request;
	/* Another request fits as well, or a post that the trace lacks might. */
	bool ambiguous;
};

struct mad_exchange {
	struct mad_port *agent;
	const struct umad_header *request;
	/* NULL if the request came back unanswered; `status` is then its errno. */
	const struct umad_header *response;
	uint32_t status;
	/* `sent` and `caller` are 0 if the trace lacks the send. */
	uint64_t sent, ended, caller;
};

struct twin;

/* Any hook may be NULL. What a hook is given lasts only for the call, objects and procs aside. */
struct observer {
	/* All but posts, completions and the kernel's, once applied. `object` is the subject, or NULL. */
	void (*event)(void *context, const struct event *event, struct proc *proc,
		      struct object *object);

	/* Each object gets these three, in this order. At `ended` its requests are still queued. */
	void (*created)(void *context, struct object *object);
	void (*ended)(void *context, struct object *object);
	/* The pointer is about to go bad: free what is in the observer's slot. */
	void (*forgotten)(void *context, struct object *object);
	/* Before a move to RESET clears the QP's requests, counts, attributes and peer. */
	void (*resetting)(void *context, struct qp *qp);
	/* Before the process's remaining objects end. Each process gets it once. */
	void (*proc_ended)(void *context, struct proc *proc);

	/* Each request gets both. Its queue's depth includes it in the first, not in the second. */
	void (*posted)(void *context, const struct request *request);
	/* `completion` is NULL unless it was COMPLETED or RETIRED. */
	void (*request_ended)(void *context, const struct request *request, enum request_end how,
			      uint64_t time, const struct completion *completion);
	/* Each completion, joined or not, before the requests that it ends. */
	void (*completion)(void *context, const struct completion *completion);

	/* A CM event was acked, or its process ended without that. */
	void (*cm_released)(void *context, struct proc *proc, const struct held_event *held,
			    bool acked);
	void (*mad)(void *context, const struct mad_exchange *exchange);

	/* Each of the kernel's events. `twin` (model/kernel.h) is its subject, or NULL. */
	void (*kernel)(void *context, const struct event *event, struct twin *twin);
	/* These need the kernel patches: from an interrupt to the poll, and from queue to fetch. */
	void (*interrupt_polled)(void *context, struct cq *cq, uint64_t ns);
	void (*cm_waited)(void *context, struct cm_id *id, uint8_t event, uint64_t ns);
};

struct model;

struct model *model_new(void);
/* Calls `forgotten` for what remains, so free the model before its observers. */
void model_free(struct model *model);
/* Call before feeding. Returns the observer's index in each object's and proc's `data`. */
unsigned int model_observe(struct model *model, const struct observer *observer, void *context);

void model_feed(struct model *model, const struct event *event);
/* The trace is over: ends every process, object and request that remains. */
void model_finish(struct model *model);

/* The times of the first and the latest event. */
uint64_t model_start(const struct model *model);
uint64_t model_now(const struct model *model);
/* How many objects have ended. None is forgotten before this has grown by MODEL_REMEMBERED. */
uint64_t model_ended_objects(const struct model *model);
/* Of struct proc, by process index; an entry may be NULL. */
const GPtrArray *model_procs(const struct model *model);

/* A live or remembered object of the process, or one that it inherited by fork; else NULL. */
struct object *proc_object(const struct proc *proc, uint32_t id);
/* The same, and NULL unless it is a device context. */
struct device *proc_device(const struct proc *proc, uint32_t id);
/* NULL if no loaded object covers the address. */
const struct module *proc_module(const struct proc *proc, uint64_t address);
/*
 * The MR or window, in the QP's process and on its adapter, that had the key at some time from
 * `from` to `to`, or failing that had it last; else NULL.
 */
struct mr *qp_find_key(const struct qp *qp, enum key_side side, uint32_t key, uint64_t from,
		       uint64_t to);
/* One that covered the address at that time, preferably in the QP's PD. It scans them all. */
struct mr *qp_find_address(const struct qp *qp, uint64_t address, uint64_t time);

#define for_each_live(each, proc) \
	for (struct object *each = object_of_link((proc)->live.head); each; /* NOLINT */ \
	     each = object_of_link(each->link.next))

static inline struct object *object_of_link(const GList *link)
{
	return link ? link->data : NULL;
}

/* The device context that the object is on, or is; NULL if it is not known. */
static inline struct device *object_device(const struct object *object)
{
	return object->kind == OBJECT_DEVICE ? OBJECT_AS(device, object) : object->device;
}

/* A reference keeps an object and its parents from being forgotten. Both take NULL. */
struct object *object_get(struct object *object);
void object_put(struct model *model, struct object *object);
/* "QP", "completion channel" and so on. */
const char *object_kind_name(enum object_kind kind);
/* "resolve_addr", "established" and so on. */
const char *cm_step_name(enum cm_step step);

/* What it adds to its owner's `pinned` while it lives. */
uint64_t mr_pinned(const struct mr *mr);
/* NULL if the trace does not describe the port. */
const struct ev_port *device_port(const struct device *device, unsigned int port_num);
/* NULL if that entry is empty. */
const struct ev_gid *device_gid(const struct device *device, unsigned int port_num,
				unsigned int index);
bool model_host_has_gid(const struct model *model, const struct host *host, const char *gid);
/* The traced adapter, and the QP on it, that the QP's attributes name; else NULL. */
struct adapter *qp_destination(const struct model *model, const struct qp *qp);
struct qp *qp_target(const struct model *model, const struct qp *qp);
/* The traced adapter that has the address; NULL if there is none, or no telling which. */
struct adapter *ah_destination(const struct model *model, const struct ah *ah);
/* The latest QP whose attributes name this one, whether or not that is mutual; else NULL. */
struct qp *qp_sender(const struct qp *qp);
/* NULL if the object is NULL or has no such queue. */
struct queue *object_queue(struct object *object, bool is_send);
bool opcode_consumes_receive(uint8_t opcode);

#endif
