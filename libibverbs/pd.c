// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Protection domains and XRC domains. */
#include "providers/trace/shim.h"

struct object_table pds = OBJECT_TABLE(struct object);
struct object_table xrcds = OBJECT_TABLE(struct object);

struct ibv_pd *pd_allocated(struct call *call, struct ibv_context *context, struct ibv_pd *parent,
			    struct ibv_pd *pd)
{
	struct ev_pd_alloc event = {.res = call_pointer(call, pd)};

	event.parent_pd_id = id_of(pd_of(parent));
	event.on = HANDLE_OF(context, pd);
	object_created(&pds, object_new(&pds, pd, event.on.dev_id), pd, EV_pd_alloc, &event);
	return pd;
}

static void adopt_pd(void *pd)
{
	pd_allocated(NULL, ((struct ibv_pd *)pd)->context, NULL, pd);
}

struct object *pd_of(struct ibv_pd *pd)
{
	return object_adopt(&pds, pd, adopt_pd);
}

WRAP(struct ibv_pd *, ibv_alloc_pd, "@@IBVERBS_1.1", (struct ibv_context * context))
{
	TRACED_CALL(ibv_alloc_pd);

	return pd_allocated(&call, context, NULL, REAL(ibv_alloc_pd)(context));
}

WRAP(struct ibv_pd *, ibv_import_pd, "@IBVERBS_1.10",
     (struct ibv_context * context, uint32_t handle))
{
	TRACED_CALL(ibv_import_pd);

	return pd_allocated(&call, context, NULL, REAL(ibv_import_pd)(context, handle));
}

struct ibv_pd *shim_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr)
{
	TRACED_SLOT(ibv_alloc_parent_domain);

	return pd_allocated(&call, context, attr->pd,
			    provider_of(context)->alloc_parent_domain(context, attr));
}

WRAP_DESTROY(ibv_dealloc_pd, "@@IBVERBS_1.1", struct ibv_pd, pds, pd_dealloc)
WRAP_UNIMPORT(ibv_unimport_pd, "@IBVERBS_1.10", struct ibv_pd, pds, pd_dealloc)

struct ibv_xrcd *shim_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	TRACED_SLOT(ibv_open_xrcd);
	struct ibv_xrcd *xrcd = provider_of(context)->open_xrcd(context, attr);
	struct ev_xrcd_open event = {.res = call_pointer(&call, xrcd)};

	event.dev_id = id_of(device_of(context));
	object_created(&xrcds, object_new(&xrcds, xrcd, event.dev_id), xrcd, EV_xrcd_open, &event);
	return xrcd;
}

int shim_close_xrcd(struct ibv_xrcd *xrcd)
{
	TRACED_SLOT(ibv_close_xrcd);
	void *object = object_find(&xrcds, xrcd);

	return object_destroy_ended(&call, &xrcds, object, EV_xrcd_close,
				    provider_of(xrcd->context)->close_xrcd(xrcd));
}
