// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A slot is free again only once a completion at or after its request has been polled. */
#include "diagnose/kind.h"

static void tell_slots(struct diagnosis *d, struct draft *draft, const struct queue *sq,
		       const struct ev_post_refused *refusal)
{
	uint32_t signaled = 0;

	for (const struct request *request = sq->head; request; request = request->next)
		signaled += request->signaled;
	evidence(draft, "%s outstanding: %s unsignaled, and %s signaled and not yet polled.",
		 say(d, "%s %s", say_count(d, sq->depth, "request"),
		     sq->depth == 1 ? "was" : "were"),
		 text_count(sq->depth - signaled).s, text_count(signaled).s);
	if (sq->depth > sq->capacity)
		evidence(draft, "This provider takes more than it grants; others do not.");
	if (refusal->accepted + refusal->refused > 1)
		evidence(draft, "The call posted %s at once, of which %u were accepted.",
			 say_count(d, (uint64_t)refusal->accepted + refusal->refused, "request"),
			 refusal->accepted);
	if (refusal->accepted + refusal->refused > sq->capacity)
		advice(draft, "Post at most %u requests at once, or raise cap.max_send_wr.",
		       sq->capacity);
	else if (!signaled)
		advice(draft,
		       "Signal at least one request in every %u, and poll its completion: "
		       "nothing else frees the slots of unsignaled ones.",
		       sq->capacity);
	else
		advice(draft,
		       "Count the outstanding requests, and poll before that reaches %u; or "
		       "raise cap.max_send_wr.",
		       sq->capacity);
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	struct qp *qp = OBJECT_AS(qp, failure->object);
	struct notes *notes;
	struct draft *draft;

	/* post_refused has claimed every other refusal. */
	if (failure->event->id != EV_post_refused)
		return false;
	notes = notes_of(d, &qp->object);
	draft = draft_failure(d, "send-queue-full", failure, "");
	await_success(d, qp->object.owner, DEED(POST, qp->object.id), SEVERITY_WARNING,
		      "The program went on to post on that queue successfully.");
	notes->was_full = true;
	notes->posted_when_full = qp->sq.posted;
	if (!draft)
		return true;
	summary(draft,
		"%s was refused with %s: the send queue of %s is full, at its granted depth "
		"of %u",
		say_refused(d, failure), strerrorname_np(failure->error),
		say_object(d, &qp->object), qp->sq.capacity);
	evidence(draft, "The QP was %s, asking for max_send_wr %u.", say_origin(d, &qp->object),
		 qp->init.asked_send_wr);
	tell_slots(d, draft, &qp->sq, failure->event->data);
	return true;
}

static void ended(struct diagnosis *d, struct object *object)
{
	const struct notes *notes = object->data[d->slot];

	if (notes && notes->was_full && OBJECT_AS(qp, object)->sq.posted > notes->posted_when_full)
		forgive(d, object->owner, DEED(POST, object->id));
}

const struct kind kind_send_queue_full = {.failure = failure, .ended[OBJECT_QP] = ended};
