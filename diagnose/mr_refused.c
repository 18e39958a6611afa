// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A registration that the flags, or the memory under it, do not allow. */
#include "diagnose/kind.h"

#define NAME "mr-refused"
#define MAX_MAPPINGS 64
#define NEEDS_LOCAL_WRITE (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define WRITES (IBV_ACCESS_LOCAL_WRITE | NEEDS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

struct reason {
	const char *text, *advice;
};

void await_registration(struct diagnosis *d, const struct failure *failure)
{
	await_success(d, failure->proc, DEED(REGISTER, EVENT_DATA(failure->event, mr_alloc)->addr),
		      SEVERITY_WARNING,
		      "The program went on to register that address successfully.");
}

static const char *say_part(struct diagnosis *d, const struct ev_mr_alloc *mr, uint64_t start,
			    uint64_t end)
{
	end = MIN(end, mr->addr + mr->length);
	if (start == mr->addr && end - start == mr->length)
		return "the range";
	return say(d, "its part %s (%s)", say_range(d, start, end - start),
		   say_count(d, end - start, "byte"));
}

static struct reason judge_mappings(struct diagnosis *d, const struct ev_mr_alloc *mr,
				    const GArray *mappings)
{
	uint64_t at = mr->addr, end = mr->addr + mr->length, gap_end = end;

	for (unsigned int i = 0; i < mappings->len && at < end; i++) {
		const struct mapping *map = &g_array_index(mappings, struct mapping, i);
		const char *what = say(d, "%s%s%s", map->perms, *map->path ? " " : "", map->path);

		if (map->end <= at)
			continue;
		if (map->start > at) {
			gap_end = map->start;
			break;
		}
		if (map->perms[0] != 'r')
			return (struct reason){say(d, "%s is mapped with no access (%s)",
						   say_part(d, mr, at, map->end), what),
					       "Register only memory that the process can use. GPU "
					       "memory needs a peer-memory module, or a dma-buf."};
		if (map->perms[1] != 'w' && mr->access & WRITES)
			return (struct reason){
				say(d, "it asks for write access, but %s is read-only (%s)",
				    say_part(d, mr, at, map->end), what),
				"Map the memory writable, or register it with no write "
				"flag: a source of sends needs none."};
		at = map->end;
	}
	if (at >= end)
		return (struct reason){};
	return (struct reason){say(d, "%s is not mapped", say_part(d, mr, at, gap_end)),
			       "Check the address and the length, and that the buffer has not been "
			       "freed."};
}

static struct reason find_reason(struct diagnosis *d, const struct failure *failure)
{
	const struct ev_mr_alloc *mr = failure->event->data;
	const struct device *device = proc_device(failure->proc, mr->on.dev_id);
	const struct proc_notes *notes = proc_notes_of(d, failure->proc);
	struct reason reason = {};

	if (mr->access & NEEDS_LOCAL_WRITE && !(mr->access & IBV_ACCESS_LOCAL_WRITE))
		return (struct reason){say(d, "%s needs IBV_ACCESS_LOCAL_WRITE too",
					   say_flags(d, "IBV_ACCESS_", NAMES_access,
						     mr->access & NEEDS_LOCAL_WRITE)),
				       "Add IBV_ACCESS_LOCAL_WRITE to the access flags."};
	if (!mr->length)
		return (struct reason){"the length is 0", "Register at least one byte."};
	if (mr->access & IBV_ACCESS_ON_DEMAND && failure->error != ENOMEM)
		return (struct reason){"the device may not support on-demand paging",
				       "Check odp_caps before using IBV_ACCESS_ON_DEMAND."};
	if (device && device->attr.max_mr_size && mr->length > device->attr.max_mr_size)
		return (struct reason){say(d, "the device's max_mr_size is %s",
					   say_bytes(d, device->attr.max_mr_size)),
				       "Register the memory in smaller pieces."};
	if (mr->memory == MEMORY_HOST && (failure->error == EFAULT || notes->mappings->len))
		reason = judge_mappings(d, mr, notes->mappings);
	if (!reason.text && failure->error == ENOMEM && notes->has_memlock)
		return (struct reason){
			"the memlock limit is not the cause",
			"Check free memory, the cgroup's limits and the device's max_mr."};
	return reason;
}

static bool failure(struct diagnosis *d, const struct failure *failure)
{
	const struct ev_mr_alloc *mr = failure->event->data;
	struct reason reason;
	struct draft *draft;

	if (failure->event->id != EV_mr_alloc)
		return false;
	draft = draft_failure(d, NAME, failure, say(d, "%x", mr->access));
	await_registration(d, failure);
	if (!draft)
		return true;
	/* Libraries try these to learn what the device can do. */
	if (failure->error == EOPNOTSUPP || failure->error == EPROTONOSUPPORT ||
	    mr->memory != MEMORY_HOST || mr->access & IBV_ACCESS_ON_DEMAND)
		draft->if_command_succeeded = SEVERITY_NOTE;
	reason = find_reason(d, failure);
	summary(draft, "%s%s%s", say_failure(d, failure), reason.text ? ": " : "",
		reason.text ?: "");
	evidence(draft, "It asked for %s, %s, with access %s.", say_range(d, mr->addr, mr->length),
		 say_bytes(d, mr->length), say_flags(d, "", NAMES_access, mr->access));
	advice(draft, "%s",
	       reason.advice
		       ?: "Check that the device supports these flags and this "
			  "kind of memory; the kernel log may say more.");
	return true;
}

static void registered(struct diagnosis *d, const struct event *event, struct proc *proc,
		       struct object *object)
{
	if (object)
		forgive(d, proc, DEED(REGISTER, OBJECT_AS(mr, object)->addr));
}

static void note_mapping(struct diagnosis *d, const struct event *event, struct proc *proc,
			 struct object *object)
{
	const struct ev_mapping *map = event->data;
	GArray *mappings = proc_notes_of(d, proc)->mappings;
	struct mapping mapping = {map->start, map->end};

	if (mappings->len >= MAX_MAPPINGS)
		return;
	memcpy(mapping.perms, map->perms, sizeof(mapping.perms));
	mapping.path = g_intern_string(say(d, "%.*s", map->path_len, map->path));
	g_array_append_val(mappings, mapping);
}

const struct kind kind_mr_refused = {
	.failure = failure,
	.on[EV_mr_alloc] = registered,
	.on[EV_mapping] = note_mapping,
};
