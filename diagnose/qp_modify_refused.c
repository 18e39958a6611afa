// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A refused ibv_modify_qp: the kernel says only EINVAL. */
#include "diagnose/path.h"
#include "diagnose/transitions.h"

#define NAME "qp-modify-refused"

static struct reason judge_mask(struct diagnosis *d, const struct qp *qp,
				const struct ev_qp_modify *set)
{
	struct transition rule = transition_rule(qp->init.qp_type, set->old_state, set->qp_state);
	uint32_t missing = rule.required & ~set->attr_mask;
	uint32_t extra = set->attr_mask & ~(rule.required | rule.optional);
	const char *lacks = say_flags(d, "IBV_QP_", NAMES_qp_attr, missing);
	const char *has = say_flags(d, "IBV_QP_", NAMES_qp_attr, extra);

	if (!(set->attr_mask & IBV_QP_STATE) && (extra || !rule.allowed))
		return (struct reason){
			"no state", "attr_mask lacks IBV_QP_STATE",
			"Add IBV_QP_STATE: without it the QP stays in its state, where "
			"these attributes cannot be set."};
	if (!rule.allowed && set->old_state < set->qp_state && set->qp_state <= IBV_QPS_RTS)
		return (struct reason){
			"skipped",
			say(d, "the state %s was skipped",
			    text_enum(NAMES_qp_state, set->old_state + 1).s),
			"Move the QP through RESET, INIT, RTR and RTS, one at a time, and "
			"check each result."};
	if (!rule.allowed)
		return (struct reason){"illegal", "no QP can make that move",
				       "Move the QP to RESET, then through INIT, RTR and RTS."};
	if (missing)
		return (struct reason){
			lacks, say(d, "attr_mask lacks %s", lacks),
			say(d, "Add %s to attr_mask, with a value in the attributes.", lacks)};
	if (extra)
		return (struct reason){
			has, say(d, "attr_mask has %s, which this move does not take", has),
			say(d, "Take %s out of attr_mask.", has)};
	return (struct reason){};
}

static struct reason judge_values(struct diagnosis *d, const struct qp *qp,
				  const struct ev_qp_modify *set)
{
	const struct device *device = qp->object.device;
	const struct ev_port *port = device_port(device, set->port_num ?: qp->attr.port_num);
	const struct {
		uint32_t bit;
		const char *field;
		uint32_t value, least, most;
	} ranges[] = {
		{IBV_QP_PORT, "port_num", set->port_num, 1, device->attr.num_ports},
		{IBV_QP_PATH_MTU, "path_mtu (an enum ibv_mtu)", set->path_mtu, IBV_MTU_256,
		 port ? port->max_mtu : IBV_MTU_4096},
		{IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", set->max_rd_atomic, 0,
		 device->attr.max_qp_init_rd_atom},
		{IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", set->max_dest_rd_atomic, 0,
		 device->attr.max_qp_rd_atom},
		{IBV_QP_TIMEOUT, "timeout", set->timeout, 0, 31},
		{IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", set->min_rnr_timer, 0, 31},
		{IBV_QP_RETRY_CNT, "retry_cnt", set->retry_cnt, 0, 7},
		{IBV_QP_RNR_RETRY, "rnr_retry", set->rnr_retry, 0, 7},
		{IBV_QP_DEST_QPN, "dest_qp_num", set->dest_qp_num, 0, 0xffffff},
	};

	for (size_t i = 0; i < COUNT_OF(ranges); i++)
		if (set->attr_mask & ranges[i].bit && ranges[i].most &&
		    (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most))
			return (struct reason){
				ranges[i].field,
				say(d, "%s is %u, and %s allows %u to %u", ranges[i].field,
				    ranges[i].value, say_device(device), ranges[i].least,
				    ranges[i].most),
				say(d, "Set %s within that range.", ranges[i].field)};
	return (struct reason){};
}

static struct deed move_of(const struct ev_qp_modify *set)
{
	return DEED(MOVE, (uint64_t)set->qp_id << 8 | set->qp_state);
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct ev_qp_modify *set = failure->event->data;
	struct qp *qp = OBJECT_AS(qp, failure->object);
	struct reason reason;
	struct draft *draft;

	if (failure->event->id != EV_qp_modify || !qp || set->qp_state == IBV_QPS_ERR)
		return false;
	reason = judge_mask(d, qp, set);
	/* A program that ignored one refusal fails the next move too. */
	if (notes_of(d, &qp->object)->refused_state > set->old_state &&
	    notes_of(d, &qp->object)->refused_state < set->qp_state)
		return true;
	notes_of(d, &qp->object)->refused_state = set->qp_state;
	if (!reason.text && set->attr_mask & IBV_QP_AV)
		reason = judge_path(d, qp->object.device, &set->ah, failure->error);
	if (!reason.text && qp->object.device)
		reason = judge_values(d, qp, set);
	if (!reason.text)
		reason = (struct reason){"", NULL,
					 "The move, its mask and the recorded values look "
					 "valid: check pkey_index, and read the kernel log."};
	draft = draft_failure(d, NAME, failure, reason.variant);
	await_success(d, failure->proc, move_of(set), SEVERITY_WARNING,
		      "The program went on to make that move successfully.");
	if (!draft)
		return true;
	summary(draft, "ibv_modify_qp at %s could not move %s from %s to %s%s%s",
		say_site(d, failure->proc, failure->caller), say_object(d, &qp->object),
		text_enum(NAMES_qp_state, set->old_state).s,
		text_enum(NAMES_qp_state, set->qp_state).s, reason.text ? ": " : "",
		reason.text ?: "");
	evidence(draft, "It failed with %s on %s, with attr_mask %s.", say_errno(d, failure->error),
		 say_described(d, &qp->object), say_flags(d, "", NAMES_qp_attr, set->attr_mask));
	tell_reason(d, draft, qp->object.device, &reason);
	return true;
}

static void modified(struct diagnosis *d, const struct event *event, struct proc *proc,
		     struct object *object)
{
	const struct ev_qp_modify *set = event->data;

	if (!set->res.rc)
		forgive(d, proc, move_of(set));
}

const struct kind kind_qp_modify_refused = {.failure = failure, .on[EV_qp_modify] = modified};
