// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Taking over a device's dispatch tables. A slot that is NULL, or that the table lacks, stays so. */
#include "providers/trace/shim.h"

/* verbs_context grows at its front, and `sz` says how much of it there is. */
#define HAS_VERB(verbs, slot) \
	((verbs) && (verbs)->sz >= sizeof(*(verbs)) - offsetof(struct verbs_context, slot))

/* clang-format off */
void shim_save_context(struct device *device, struct ibv_context *context)
{
	const struct verbs_context *verbs = verbs_get_ctx(context);

#define OP(slot, class) device->real.context.ops.slot = context->ops.slot;
#define VERB(slot, class) device->real.slot = HAS_VERB(verbs, slot) ? verbs->slot : NULL;
#include "providers/trace/slots.def"
}

void shim_take_context(struct device *device, struct ibv_context *context)
{
	struct verbs_context *verbs = verbs_get_ctx(context);

#define TAKE(table, real, slot, class) \
	if ((real).slot && runtime_records(CLASS_##class)) \
		STORE_RELEASE((table).slot, shim_##slot);
#define OP(slot, class) TAKE(context->ops, device->real.context.ops, slot, class)
#define VERB(slot, class) TAKE(*verbs, device->real, slot, class)
#include "providers/trace/slots.def"
}

bool shim_has_context(struct ibv_context *context)
{
	const struct verbs_context *verbs = verbs_get_ctx(context);

	return false
#define OP(slot, class) || context->ops.slot == shim_##slot
#define VERB(slot, class) || (HAS_VERB(verbs, slot) && verbs->slot == shim_##slot)
#include "providers/trace/slots.def"
		;
}
/* clang-format on */
