// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Address handles, and where the datagrams that use them go. */
#include "model/internal.h"

struct object *ah_create(struct model *model, struct proc *proc, const struct event *event)
{
	const struct ev_ah_create *create = event->data;
	struct ah *ah = object_new(model, proc, event, create->ah_id, OBJECT_AH);

	if (!ah)
		return NULL;
	ah->path = create->ah;
	object_link(model, &ah->object, 0, create->pd_id, OBJECT_PD);
	return object_announce(model, &ah->object);
}

struct adapter *ah_destination(const struct model *model, const struct ah *ah)
{
	const GPtrArray *owners = path_owners(model, &ah->path);
	struct adapter *own = ah->object.device ? ah->object.device->adapter : NULL;

	if (!owners)
		return NULL;
	if (owners->len == 1)
		return owners->pdata[0];
	return g_ptr_array_find((GPtrArray *)owners, own, NULL) ? own : NULL;
}
