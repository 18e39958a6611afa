/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kernel's side of the programs' objects. Documentation/kernel.md has the rules of the join. */
#ifndef MODEL_KERNEL_H
#define MODEL_KERNEL_H

#include "model/objects.h"
#include "reader/kernel.h"

/*
 * An object as the kernel's events know it. Its first events come before the program's, so it gets
 * its owner only later, or never. It is a GRcBox: hold it with g_rc_box_acquire().
 */
struct twin {
	enum object_kind kind;
	/* The program's name for it; NULL and 0 until the two are joined. */
	const struct proc *owner;
	uint32_t id;

	/* The model's own. */
	struct twin *same;
	int64_t dev_index, handle, number, uid;
	uint32_t losses;
	/* The kernel has told of its registration or creation, and not yet that it exists. */
	bool is_forming;
	/* Two of the kernel's ids, or two of the programs', fit it. */
	bool is_ambiguous;
};

void twin_release(void *twin);
/* The twin that bears this one's name, which may be itself; NULL if it has none, or is NULL. */
const struct twin *twin_named(const struct twin *twin);
/* The program's object, if it is known and remembered. */
struct object *twin_object(const struct twin *twin);
/* The program's QP that a CM event of either side names by number; else NULL. */
struct qp *cm_id_qp(const struct object *id, int64_t qp_num);

#endif
