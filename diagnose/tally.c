// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Objects counted by kind and call site, for leak and hot-registration. */
#include "diagnose/kind.h"

static struct tally *tally_of(struct diagnosis *d, const struct object *object)
{
	struct proc_notes *notes = proc_notes_of(d, object->owner);
	/* No user address reaches the top byte. */
	uint64_t key = object->creation.caller ^ (uint64_t)object->kind << 56;
	struct tally *tally = notes->last_tally;

	if (!tally || tally->key != key)
		tally = notes->last_tally = g_hash_table_lookup(notes->tallies, &key);
	if (tally)
		return tally;
	tally = g_new(struct tally, 1);
	*tally = (struct tally){.key = key,
				.kind = object->kind,
				.call = object->creation.call,
				.caller = object->creation.caller,
				.first = object->created - object->creation.duration};
	g_hash_table_insert(notes->tallies, &tally->key, tally);
	return tally;
}

void tally_created(void *context, struct object *object)
{
	uint64_t completions = proc_notes_of(context, object->owner)->completions;
	const struct mr *mr = OBJECT_AS(mr, object);
	struct tally *tally;

	if (object->preexisting)
		return;
	tally = tally_of(context, object);
	tally->made++;
	tally->live++;
	tally->peak_live = MAX(tally->peak_live, tally->live);
	tally->last = object->created;
	tally->make_ns += object->creation.duration;
	tally->amid_traffic += completions != tally->completions;
	tally->completions = completions;
	if (object->kind == OBJECT_MR) {
		tally->same_range += mr->addr == tally->address && mr->length == tally->length;
		tally->address = mr->addr;
		tally->length = mr->length;
	}
}

void tally_ended(struct diagnosis *d, struct object *object)
{
	uint64_t bytes = object->kind == OBJECT_MR ? OBJECT_AS(mr, object)->length : 0;
	struct tally *tally;

	if (object->preexisting)
		return;
	tally = tally_of(d, object);
	tally->live--;
	if (object->fate != FATE_DESTROYED) {
		tally->abandoned++;
		tally->abandoned_bytes += bytes;
		tally->device_closed |= object->fate == FATE_DEVICE_CLOSED;
		return;
	}
	tally->released++;
	tally->released_bytes += bytes;
	tally->release_ns += object->destruction.duration;
	tally->release_caller = object->destruction.caller;
	tally->last_release = object->destroyed;
}

void for_each_tally(struct diagnosis *d, struct proc *proc,
		    void (*visit)(struct diagnosis *d, struct proc *proc,
				  const struct tally *tally))
{
	GHashTableIter iter;
	void *tally;

	g_hash_table_iter_init(&iter, proc_notes_of(d, proc)->tallies);
	while (g_hash_table_iter_next(&iter, NULL, &tally))
		visit(d, proc, tally);
}
