/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A process's objects by id. Ids count up and objects mostly end in runs, so neighbours share a
 * page, and the hash table is asked once for a page of them.
 */
#ifndef MODEL_IDS_H
#define MODEL_IDS_H

#include "model/objects.h"

struct ids *ids_new(void);
void ids_free(struct ids *ids);
/* NULL if there is none. */
struct object *ids_find(struct ids *ids, uint32_t id);
/* It takes the place of any other with its id. */
void ids_add(struct ids *ids, struct object *object);
/* Does nothing if another has taken its place. */
void ids_remove(struct ids *ids, const struct object *object);
/* In no particular order. */
void ids_for_each(const struct ids *ids, void (*visit)(struct object *object, void *arg),
		  void *arg);

#endif
