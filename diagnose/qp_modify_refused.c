// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A refused ibv_modify_qp, or address handle: the kernel says only EINVAL. */
#include "diagnose/kind.h"
#include "diagnose/transitions.h"

#define NAME "qp-modify-refused"
#define MAX_GIDS_SHOWN 8

struct reason {
	const char *variant, *text, *advice;
	bool about_gids;
};

static bool is_ipv4(const char *gid)
{
	return g_str_has_prefix(gid, "::ffff:");
}

static struct reason judge_path(struct diagnosis *d, const struct device *device,
				const struct ah_path *path, int error)
{
	const struct ev_port *port = device_port(device, path->ah_port_num);
	const struct ev_gid *gid =
		port ? device_gid(device, path->ah_port_num, path->sgid_index) : NULL;

	if (!port && device && device->ports->len)
		return (struct reason){
			"ah port",
			say(d, "ah_attr.port_num is %u, and %s has no such port", path->ah_port_num,
			    say_device(device)),
			"Set ah_attr.port_num to the QP's port. Ports count from 1."};
	if (port && port->link_layer == IBV_LINK_LAYER_ETHERNET && !path->is_global)
		return (struct reason){
			"is_global",
			say(d,
			    "ah_attr.is_global is 0, but port %u of %s is Ethernet, "
			    "where every address is a GID",
			    port->port_num, say_device(device)),
			"Set is_global to 1, grh.dgid to the peer's GID, grh.sgid_index "
			"to a usable GID, and grh.hop_limit above 0.",
			true};
	if (!port || !path->is_global)
		return (struct reason){};
	if (!gid)
		return (struct reason){
			"sgid_index",
			say(d, "grh.sgid_index %u is an empty entry of port %u's GID table",
			    path->sgid_index, port->port_num),
			"Set grh.sgid_index to a usable GID.", true};
	if (!*path->dgid || !strcmp(path->dgid, "::"))
		return (struct reason){
			"no dgid", "grh.dgid is all zeros",
			"Set grh.dgid to the peer's GID, from a usable entry of its table.", true};
	if (port->link_layer == IBV_LINK_LAYER_ETHERNET && is_ipv4(gid->gid) != is_ipv4(path->dgid))
		return (struct reason){
			"family",
			say(d,
			    "grh.dgid %s cannot be reached from grh.sgid_index %u (%s), "
			    "which is of the other IP family",
			    path->dgid, path->sgid_index, gid->gid),
			"Use GIDs of one IP family at both ends.", true};
	if (error == ETIMEDOUT || error == ENETUNREACH || error == EHOSTUNREACH)
		return (struct reason){
			"route",
			say(d,
			    "grh.dgid %s cannot be reached from grh.sgid_index %u (%s): "
			    "there is no route, or no neighbour answers",
			    path->dgid, path->sgid_index, gid->gid),
			"Choose the GIDs at both ends so that one can ping the other.", true};
	return (struct reason){};
}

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

static void tell_reason(struct diagnosis *d, struct draft *draft, const struct device *device,
			const struct reason *reason)
{
	const char *list = NULL;

	for (unsigned int i = 0; reason->about_gids && i < MIN(device->gids->len, MAX_GIDS_SHOWN);
	     i++) {
		const struct ev_gid *gid = &g_array_index(device->gids, struct ev_gid, i);

		list = say_list(d, list,
				say(d, "index %u is %s (%s%s%s)", gid->gid_index, gid->gid,
				    text_enum(NAMES_gid_type, gid->gid_type).s,
				    *gid->netdev ? " on " : "", gid->netdev));
	}
	if (reason->about_gids)
		evidence(draft, "Usable GIDs of %s: %s.", say_device(device),
			 list ?: "none; give its interface an IP address");
	advice(draft, "%s", reason->advice);
}

static bool refused_ah(struct diagnosis *d, const struct failure *failure)
{
	const struct ev_ah_create *ah = failure->event->data;
	const struct device *device = proc_device(failure->proc, ah->on.dev_id);
	struct reason reason = judge_path(d, device, &ah->ah, failure->error);
	struct draft *draft;

	if (!reason.text)
		return false;
	draft = draft_failure(d, NAME, failure, reason.variant);
	await_success(d, failure->proc, DEED(CALL, failure->result->call), SEVERITY_NOTE,
		      "A later one succeeded.");
	if (!draft)
		return true;
	summary(draft, "%s: %s", say_failure(d, failure), reason.text);
	evidence(draft, "The address handle was for %s, on port %u.", say_path(d, &ah->ah),
		 ah->ah.ah_port_num);
	tell_reason(d, draft, device, &reason);
	return true;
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

	if (failure->event->id == EV_ah_create)
		return refused_ah(d, failure);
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
