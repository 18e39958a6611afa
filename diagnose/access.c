// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "diagnose/access.h"

#include "reader/clocks.h"

/* An overrun does not leave a gap this much longer than the MR itself. */
#define FAR (1ULL << 20)

/* A parent domain protects as the PD under it does. An imported PD may be any other. */
static const struct object *domain_of(const struct object *object)
{
	const struct object *pd = object->parents[0];

	while (pd && pd->parents[0] && pd->parents[0]->kind == OBJECT_PD)
		pd = pd->parents[0];
	if (!pd || pd->undescribed || pd->creation.call == CALL_ibv_import_pd)
		return NULL;
	return pd;
}

static bool all_keys_known(const struct qp *qp)
{
	const struct proc *proc = qp->object.owner;

	return proc->classes & CLASS_MR && !proc->losses && !proc->objects_missing &&
	       !qp->object.bypassed && qp->object.device && !qp->object.device->object.bypassed;
}

static uint64_t clock_doubt(const struct access *access)
{
	return clocks_doubt(access->request->poster->process->host,
			    access->qp->object.owner->process->host);
}

static enum access_fault find_fault(const struct access *access, uint64_t polled)
{
	const struct mr *mr = access->mr;
	const struct object *pd = domain_of(access->user);
	uint64_t offset;

	if (!mr)
		return all_keys_known(access->qp) ? ACCESS_NO_KEY : ACCESS_UNKNOWN;
	if (mr->object.destroyed &&
	    mr->object.destroyed + clock_doubt(access) < access->request->posted)
		return access->qp->object.owner->last_loss >= mr->object.destroyed ? ACCESS_UNKNOWN
										   : ACCESS_STALE;
	if (pd && domain_of(&mr->object) && pd != domain_of(&mr->object))
		return ACCESS_WRONG_PD;
	if (mr->memory == MEMORY_NONE || mr->memory == MEMORY_IMPORTED ||
	    mr->memory == MEMORY_INDIRECT)
		return ACCESS_UNKNOWN;
	if (access->range.addr < mr->iova)
		return ACCESS_BEFORE_START;
	offset = access->range.addr - mr->iova;
	if (offset > mr->length || access->range.length > mr->length - offset)
		return ACCESS_PAST_END;
	if (access->rights & ~mr->access)
		return ACCESS_NO_RIGHT;
	if (mr->object.destroyed && mr->object.destroyed < polled)
		return ACCESS_GONE_IN_FLIGHT;
	return ACCESS_FINE;
}

bool access_judge(struct access *access, uint64_t polled)
{
	const struct event_sge *range = &access->range;

	access->fault = ACCESS_FINE;
	if (!range->length)
		return false;
	polled += clock_doubt(access);
	access->mr =
		qp_find_key(access->qp, access->side, range->lkey, access->request->posted, polled);
	/* Some drivers give rkey 0 to every MR that has no remote right. */
	if (access->mr && !range->lkey) {
		access->mr = qp_find_address(access->qp, range->addr, access->request->posted);
		if (access->mr && access->mr->key[access->side])
			access->mr = NULL;
	}
	access->fault = find_fault(access, polled);
	return access->fault > ACCESS_UNKNOWN && access->fault != ACCESS_GONE_IN_FLIGHT;
}

static const char *key_name(const struct access *access)
{
	return access->side == KEY_LOCAL ? "lkey" : "rkey";
}

/* "the MR that pid 412 (server) registered at server.c:40" */
static const char *say_mr(struct diagnosis *d, const struct access *access, const struct mr *mr)
{
	const char *kind = object_kind_name(mr->object.kind);

	if (access->side == KEY_LOCAL && mr->object.owner == access->request->poster)
		return say(d, "the %s %s", kind, say_origin(d, &mr->object));
	return say(d, "the %s that %s %s", kind, say_proc(d, mr->object.owner),
		   say_origin(d, &mr->object));
}

static const char *say_mr_end(struct diagnosis *d, const struct mr *mr)
{
	const struct object *object = &mr->object;
	const char *site = say_site(d, object->owner, object->destruction.caller);

	if (object->fate == FATE_DEVICE_CLOSED)
		return "deregistered by the closing of its device";
	if (object->fate == FATE_PROCESS_ENDED)
		return "deregistered by the end of its process";
	if (object->kind == OBJECT_MW)
		return object->fate == FATE_REPLACED ? "bound anew" : say(d, "freed at %s", site);
	return say(d, "%s at %s", object->fate == FATE_REPLACED ? "re-registered" : "deregistered",
		   site);
}

static bool covers(const struct mr *mr, uint64_t address)
{
	return address - mr->iova < mr->length;
}

static bool is_far_off(const struct access *access)
{
	const struct event_sge *range = &access->range;
	const struct mr *mr = access->mr;
	uint64_t gap = access->fault == ACCESS_BEFORE_START
			       ? elapsed(range->length, mr->iova - range->addr)
			       : elapsed(mr->length, range->addr - mr->iova);

	return elapsed(mr->length, gap) > FAR;
}

/* It is what a 32-bit variable, signed or not, keeps of an address in the MR. */
static bool is_truncated(const struct mr *mr, uint64_t address)
{
	return (address <= UINT32_MAX || address >= (uint64_t)INT32_MIN) &&
	       (uint32_t)(address - mr->iova) < mr->length;
}

static void advise_on_bounds(struct diagnosis *d, struct draft *draft, const struct access *access)
{
	uint64_t address = access->range.addr;
	const struct mr *mr = access->mr;

	if (mr->iova != mr->addr && address - mr->addr < mr->length)
		advice(draft,
		       "Address this MR from its iova, 0x%" PRIx64 ", not by virtual address.",
		       mr->iova);
	else if (address < mr->length && access->fault == ACCESS_BEFORE_START)
		advice(draft,
		       "The address looks like an offset: add the MR's start, 0x%" PRIx64 ".",
		       mr->iova);
	else if (!is_far_off(access))
		advice(draft, "Keep address and length within the MR's %s, or register more.",
		       say_bytes(d, mr->length));
	else if (covers(mr, GUINT64_SWAP_LE_BE(address)))
		advice(draft, "Convert the address's byte order: with its bytes reversed, it lies "
			      "in the MR.");
	else if (is_truncated(mr, address))
		advice(draft, "Keep the address in 64 bits all the way: the request has only the "
			      "low 32 bits of an address in the MR.");
	else if (access->side == KEY_LOCAL)
		advice(draft,
		       "Register this buffer and use its lkey, or point the SGE into the MR. "
		       "Look for a buffer on the stack, or &pointer in place of pointer.");
	else
		advice(draft, "Use the address that the peer registered: check how it is passed.");
}

static void tell_bounds(struct diagnosis *d, struct draft *draft, const struct access *access,
			const char *subject)
{
	const struct event_sge *range = &access->range;
	const struct mr *mr = access->mr;

	if (is_far_off(access))
		summary(draft, "%s addresses 0x%" PRIx64 ", which is nowhere near %s", subject,
			range->addr, say_mr(d, access, mr));
	else if (access->fault == ACCESS_BEFORE_START)
		summary(draft, "%s starts %s before %s", subject,
			say_bytes(d, mr->iova - range->addr), say_mr(d, access, mr));
	else
		summary(draft, "%s ends %s past %s", subject,
			say_bytes(d, range->addr + range->length - mr->iova - mr->length),
			say_mr(d, access, mr));
	advise_on_bounds(d, draft, access);
}

static void tell_covering_mr(struct diagnosis *d, struct draft *draft, const struct access *access)
{
	const struct mr *mr =
		qp_find_address(access->qp, access->range.addr, access->request->posted);
	bool out_of_bounds =
		access->fault == ACCESS_BEFORE_START || access->fault == ACCESS_PAST_END;
	uint32_t key = access->range.lkey;

	if (!mr || mr == access->mr) {
		if (access->fault == ACCESS_NO_KEY)
			evidence(draft, "No MR of that process covers the address either.");
		else if (access->mr && out_of_bounds && is_far_off(access) &&
			 all_keys_known(access->qp))
			evidence(draft, "No other MR of that process covers the address: that "
					"memory is not registered.");
		return;
	}
	evidence(draft, "The address does lie in %s, whose %s is 0x%x.",
		 say_described(d, &mr->object), key_name(access), mr->key[access->side]);
	if (key == GUINT32_SWAP_LE_BE(mr->key[access->side]))
		advice(draft, "Convert the key's byte order: the request has its bytes reversed.");
	else if (key == mr->key[!access->side])
		advice(draft, "Use that MR's %s: the request has its other key.", key_name(access));
	else
		advice(draft, "Use that MR's %s, 0x%x, with this address.", key_name(access),
		       mr->key[access->side]);
}

static void tell_fault(struct diagnosis *d, struct draft *draft, const struct access *access,
		       const char *subject)
{
	const char *key = say(d, "%s 0x%x", key_name(access), access->range.lkey);
	const struct mr *mr = access->mr;
	const char *right;

	if (!mr) {
		summary(draft, "%s uses %s, which belongs to no MR of %s", subject, key,
			say_proc(d, access->qp->object.owner));
		advice(draft, "Take the %s from the MR that covers the buffer, on the QP's device.",
		       key_name(access));
		return;
	}
	switch (access->fault) {
	case ACCESS_STALE:
		summary(draft, "%s uses %s of an MR that was %s, %s before the post", subject, key,
			say_mr_end(d, mr),
			text_duration(access->request->posted - mr->object.destroyed).s);
		advice(draft, "Keep the MR registered while its key is in use, or stop using the "
			      "key first. Registering the buffer again gives a new key.");
		break;
	case ACCESS_GONE_IN_FLIGHT:
		draft->finding.likely = true;
		if (mr->object.destroyed < access->request->posted + clock_doubt(access))
			summary(draft,
				"%s likely lost its MR: it was %s, before or while the request "
				"ran; the hosts' clocks cannot tell which",
				subject, say_mr_end(d, mr));
		else
			summary(draft,
				"%s likely lost its MR in flight: it was %s, %s after the post",
				subject, say_mr_end(d, mr),
				text_duration(mr->object.destroyed - access->request->posted).s);
		advice(draft,
		       "Deregister an MR only after every request that uses it has completed.");
		break;
	case ACCESS_WRONG_PD:
		summary(draft, "%s uses %s of %s, which is in another protection domain than %s",
			subject, key, say_mr(d, access, mr), say_object(d, access->user));
		evidence(draft, "The MR is in %s, and %s in %s.",
			 say_described(d, domain_of(&mr->object)), say_object(d, access->user),
			 say_described(d, domain_of(access->user)));
		advice(draft, "Register the memory in the PD of %s.", say_object(d, access->user));
		break;
	case ACCESS_NO_RIGHT:
		right = say_flags(d, "IBV_ACCESS_", NAMES_access, access->rights & ~mr->access);
		summary(draft, "%s needs %s, which %s lacks", subject, right,
			say_mr(d, access, mr));
		advice(draft, "Add %s to that registration's access flags.", right);
		break;
	default:
		tell_bounds(d, draft, access, subject);
	}
}

void access_describe(struct diagnosis *d, struct draft *draft, const struct access *access)
{
	const struct request *request = access->request;
	const struct mr *mr = access->mr;
	const char *subject = say_request(d, request);

	if (access->side == KEY_LOCAL && request->num_sge > 1)
		subject = say(d, "sg_list[%u] of %s", access->index, subject);
	evidence(draft, "It addresses %s (%s) with %s 0x%x%s.",
		 say_range(d, access->range.addr, access->range.length),
		 say_count(d, access->range.length, "byte"), key_name(access), access->range.lkey,
		 access->side == KEY_REMOTE ? say(d, ", through %s", say_owned(d, access->user))
					    : "");
	if (mr)
		evidence(draft, "That key %s %s: %s, with access %s.",
			 access->fault == ACCESS_STALE ? "was for" : "is for",
			 say_described(d, &mr->object), say_range(d, mr->iova, mr->length),
			 say_flags(d, "", NAMES_access, mr->access));
	tell_fault(d, draft, access, subject);
	if (access->fault != ACCESS_NO_RIGHT && access->fault != ACCESS_GONE_IN_FLIGHT)
		tell_covering_mr(d, draft, access);
}

struct draft *access_tell(struct diagnosis *d, const char *kind, struct incident *incident,
			  const struct access *access)
{
	struct draft *draft =
		draft_incident(d, kind, incident, access->request,
			       say(d, "%d %u", access->fault, access->request->opcode));

	if (draft)
		access_describe(d, draft, access);
	return draft;
}
