// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A UD or UC message that was dropped, with no error at either end. drop.c gathers them. */
#include "diagnose/drop.h"
#include "reader/clocks.h"

#define NAME "silent-drop"

/* For how long after that time the QP's program looked for a receive's completion. */
static uint64_t wait_since(struct qp *qp, uint64_t time)
{
	struct request receive = {.queue = &qp->rq, .posted = time};
	struct incident wait = {.qp = qp,
				.proc = qp->object.owner,
				.time = qp->object.destroyed,
				.status = STATUS_NONE,
				.request = &receive};

	return MIN(incident_wait(&wait), elapsed(time, qp->stopped ?: qp->object.destroyed));
}

static struct draft *open_drop(struct diagnosis *d, const struct drop *drop, enum severity severity,
			       const char *variant)
{
	const struct request *request = &drop->request;
	struct draft *draft = draft_open(d, NAME, severity, request->poster, request->posted,
					 request->caller, variant);

	d->latest->finding.count += drop->count - 1;
	if (!draft)
		return NULL;
	draft->if_command_succeeded = SEVERITY_WARNING;
	evidence(draft,
		 "The %s of %s was posted on %s at %s. On %s, a request succeeds whether or "
		 "not it arrives.",
		 say_opcode(d, request), say_bytes(d, request->bytes),
		 say_object(d, &drop->sender->object), say_time(d, request->posted),
		 text_enum(NAMES_qp_type, drop->sender->init.qp_type).s);
	return draft;
}

static void tell_too_long(struct diagnosis *d, const struct drop *drop)
{
	struct misfit misfit = request_misfit(d, &drop->request);
	struct draft *draft = misfit.text ? open_drop(d, drop, SEVERITY_ERROR, "length") : NULL;

	if (!draft)
		return;
	summary(draft, "%s was dropped: %s", say_request(d, &drop->request), misfit.text);
	advice(draft, "%s", misfit.advice);
}

static void tell_qkey(struct diagnosis *d, const struct drop *drop)
{
	struct draft *draft;

	if (drop->target->attr.qkey != drop->target_qkey)
		return;
	draft = open_drop(d, drop, SEVERITY_ERROR, "qkey");
	if (!draft)
		return;
	summary(draft, "%s was dropped: its remote_qkey is 0x%x, and %s has Q_Key 0x%x",
		say_request(d, &drop->request), drop->qkey, say_owned(d, &drop->target->object),
		drop->target_qkey);
	advice(draft, "Set remote_qkey to the qkey that the receiver gave its QP.");
}

static void tell_qp_access(struct diagnosis *d, const struct drop *drop)
{
	struct draft *draft;

	if (drop->target->attr.access & IBV_ACCESS_REMOTE_WRITE)
		return;
	draft = open_drop(d, drop, SEVERITY_ERROR, "QP access");
	if (!draft)
		return;
	summary(draft, "%s was dropped: the peer's %s does not allow IBV_ACCESS_REMOTE_WRITE",
		say_request(d, &drop->request), say_owned(d, &drop->target->object));
	advice(draft, "Add it to qp_access_flags when the peer moves its QP to INIT.");
}

static void tell_mr_access(struct diagnosis *d, const struct drop *drop)
{
	struct access access = drop_access(drop);
	struct draft *draft;

	/* Another host's clock may have put the MR's registration after the post. */
	if (!access_judge(&access, drop->request.posted))
		return;
	draft = open_drop(d, drop, SEVERITY_ERROR, say(d, "MR access %d", access.fault));
	if (!draft)
		return;
	access_describe(d, draft, &access);
	summary(draft, "%s; it was dropped", draft->finding.summary);
	/* A receiver that has had enough may leave while the sender goes on. */
	if (access.fault == ACCESS_STALE)
		draft->if_command_succeeded = SEVERITY_NOTE;
}

/* The one UD QP at the address that was given receives, and waited, and was sent nothing. */
static struct qp *find_forsaken(struct diagnosis *d, const struct drop *drop)
{
	struct qp *found = NULL;
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, drop->adapter->qps);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct qp *qp = value;
		const struct queue *rq = qp_receive_queue(qp);

		if (qp == drop->sender || qp->init.qp_type != IBV_QPT_UD || qp->received ||
		    qp->failed || !rq->posted || !queue_is_whole(rq) ||
		    qp->object.created > drop->request.posted ||
		    notes_of(d, rq->object)->messages_sent ||
		    wait_since(qp, drop->request.posted) < STALL)
			continue;
		if (found)
			return NULL;
		found = qp;
	}
	return found;
}

static void tell_no_qp(struct diagnosis *d, const struct drop *drop)
{
	const struct qp *meant;
	struct draft *draft;

	if (drop->sender->received != drop->answers ||
	    g_hash_table_contains(drop->adapter->qps, GUINT_TO_POINTER(drop->qp_num)))
		return;
	meant = find_forsaken(d, drop);
	draft = meant ? open_drop(d, drop, SEVERITY_WARNING, "no QP") : NULL;
	if (!draft)
		return;
	draft->finding.likely = true;
	draft->if_command_succeeded = SEVERITY_NONE;
	summary(draft, "%s was likely dropped: it went to QP %u, while %s waited and got nothing",
		say_request(d, &drop->request), drop->qp_num, say_owned(d, &meant->object));
	evidence(draft, "No traced process has QP %u on %s; an untraced one might.", drop->qp_num,
		 drop->adapter->name);
	advice(draft, "Set remote_qpn to the receiver's QP number, here %u%s.", meant->qp_num,
	       drop->qp_num == GUINT32_SWAP_LE_BE(meant->qp_num)
		       ? ": the request has its bytes reversed"
		       : "");
}

static void word_loss(struct diagnosis *d, struct draft *draft, const struct drop *drop)
{
	const char *lost = say(d, "%s was %sdropped", say_request(d, &drop->request),
			       draft->finding.likely ? "likely " : "");
	const char *target = say_owned(d, &drop->target->object);

	if (drop->cause == DROP_UNREADY) {
		summary(draft, "%s: %s was still in state %s", lost, target,
			text_enum(NAMES_qp_state, drop->target_state).s);
		advice(draft, "Move the receiver's QP to RTR before anything is sent to it.");
	} else if (drop->cause == DROP_NO_RECEIVE) {
		summary(draft, "%s: %s had no receive %s", lost, target,
			drop->receives ? "left" : "posted");
		if (drop->receives)
			evidence(draft, "It had been given %s by then.",
				 say_count(d, drop->receives, "receive"));
		advice(draft, "Post receives before the peer can send, and enough for a burst: "
			      "nothing is sent again.");
	} else {
		summary(draft,
			"%s: it needs %s with the GRH, and the receive that %s posted at %s "
			"holds %s",
			lost, say_bytes(d, drop->request.bytes + GRH_BYTES), target,
			say_site(d, drop->target->object.owner, drop->receive_caller),
			say_bytes(d, drop->receive_bytes));
		advice(draft, "Make each UD receive %d bytes longer than the longest message.",
		       GRH_BYTES);
	}
}

/* The target caught up, or other messages took its receives: the network may have lost this one. */
static bool is_doubtful(const struct drop *drop)
{
	if (drop->cause == DROP_UNREADY)
		return drop->target->state != drop->target_state;
	return drop->cause == DROP_NO_RECEIVE &&
	       (drop->unpolled || qp_receive_queue(drop->target)->posted > drop->receives);
}

static void tell_loss(struct diagnosis *d, const struct drop *drop)
{
	struct qp *target = drop->target;
	const struct queue *rq = qp_receive_queue(target);
	uint64_t doubt = clocks_doubt(drop->request.poster->process->host,
				      target->object.owner->process->host);
	uint64_t waited = wait_since(target, MAX(drop->request.posted + doubt, rq->last_post));
	bool likely = is_doubtful(drop);
	struct draft *draft;

	if (target->failed || rq->succeeded != drop->receives || waited < STALL)
		return;
	/* Another host's clock may have put the message's arrival before its post. */
	if (notes_of(d, rq->object)->messages_sent <= rq->succeeded)
		return;
	/* A burst outran a receiver that goes on replacing its receives. */
	if (drop->cause == DROP_NO_RECEIVE && drop->receives && rq->posted > drop->receives)
		return;
	draft = open_drop(d, drop, likely ? SEVERITY_WARNING : SEVERITY_ERROR,
			  say(d, "loss %d %d", drop->cause, likely));
	if (!draft)
		return;
	draft->if_command_succeeded = SEVERITY_NOTE;
	draft->finding.likely = likely;
	word_loss(d, draft, drop);
	evidence(draft, "Nothing arrived after that, though the receiver waited for %s.",
		 text_duration(waited).s);
}

static void tell_at_target(struct diagnosis *d, const struct drop *drop)
{
	if (drop->cause == DROP_QKEY)
		tell_qkey(d, drop);
	else if (drop->cause == DROP_QP_ACCESS)
		tell_qp_access(d, drop);
	else if (drop->cause == DROP_MR_ACCESS)
		tell_mr_access(d, drop);
	else
		tell_loss(d, drop);
}

void drop_tell(struct diagnosis *d, const struct drop *drop)
{
	struct qp *sender = drop->sender;

	/* A request that failed, or was found at fault otherwise, has its own finding. */
	if ((sender->failed && sender->sq.succeeded <= drop->request.serial) ||
	    notes_of(d, &sender->object)->cause)
		return;
	/* Lost events may hide a refusal of the post, or a change at the target. */
	if (drop->request.poster->losses)
		return;
	if (drop->cause == DROP_TOO_LONG)
		tell_too_long(d, drop);
	else if (drop->cause == DROP_NO_QP)
		tell_no_qp(d, drop);
	else if (!drop->target->object.owner->losses)
		tell_at_target(d, drop);
}
