// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Every way to register memory; memory windows; device memory. */
#include <errno.h>

#include "providers/trace/shim.h"
#include "runtime/process.h"

/* verbs.h makes these macros for their inline callers. */
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* struct ibv_mr_init_attr, which is newer than the oldest headers that we build with. */
struct mr_init_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
};

enum {
	MR_MASK_IOVA = 1,
	MR_MASK_ADDR = 2,
	MR_MASK_FD = 4,
	MR_MASK_FD_OFFSET = 8
};

struct object_table mrs = OBJECT_TABLE(struct object);
struct object_table mws = OBJECT_TABLE(struct object);
struct object_table dms = OBJECT_TABLE(struct object);

static void explain_refusal(int rc, bool host_memory, uint64_t addr, uint64_t length)
{
	if (!rc || !runtime_records(CLASS_MR))
		return;
	process_explain_memlock();
	if (host_memory)
		process_explain_range(addr, length);
}

struct ibv_mr *mr_registered(struct call *call, struct ibv_pd *pd, struct mr_request request,
			     struct ibv_mr *mr)
{
	struct ev_mr_alloc event = {
		.mr_type = request.memory == MEMORY_DEVICE ? MR_TYPE_DM : MR_TYPE_USER,
		.memory = request.memory,
		.addr = request.addr,
		.length = request.length,
		.iova = request.access & IBV_ACCESS_ZERO_BASED ? 0 : request.iova,
		.access = request.access,
		.lkey = mr ? mr->lkey : 0,
		.rkey = mr ? mr->rkey : 0,
		.res = call_pointer(call, mr),
	};

	if (call_is_nested(call))
		return mr;
	if (mr && request.memory == MEMORY_IMPORTED)
		event.length = mr->length;
	event.on = HANDLE_OF(pd->context, mr);
	event.pd_id = id_of(pd_of(pd));
	event.dm_id = known_id(&dms, request.dm);
	explain_refusal(event.res.rc, request.memory == MEMORY_HOST, request.addr, request.length);
	object_created(&mrs, object_new(&mrs, mr, event.on.dev_id), mr, EV_mr_alloc, &event);
	return mr;
}

static struct mr_request host_range(void *addr, size_t length, uint64_t iova, unsigned int access)
{
	return (struct mr_request){MEMORY_HOST, (uintptr_t)addr, length, iova, access};
}

WRAP(struct ibv_mr *, ibv_reg_mr, "@@IBVERBS_1.1",
     (struct ibv_pd * pd, void *addr, size_t length, int access))
{
	TRACED_CREATE(ibv_reg_mr, mrs);

	return mr_registered(&call, pd, host_range(addr, length, (uintptr_t)addr, access),
			     REAL(ibv_reg_mr)(pd, addr, length, access));
}

#define WRAP_REG_AT_IOVA(name, version) \
	WRAP(struct ibv_mr *, name, version, \
	     (struct ibv_pd * pd, void *addr, size_t length, uint64_t iova, unsigned int access)) \
	{ \
		TRACED_CREATE(name, mrs); \
\
		return mr_registered(&call, pd, host_range(addr, length, iova, access), \
				     REAL(name)(pd, addr, length, iova, access)); \
	}

WRAP_REG_AT_IOVA(ibv_reg_mr_iova, "@IBVERBS_1.7")
WRAP_REG_AT_IOVA(ibv_reg_mr_iova2, "@IBVERBS_1.8")

WRAP(struct ibv_mr *, ibv_reg_dmabuf_mr, "@IBVERBS_1.12",
     (struct ibv_pd * pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access))
{
	TRACED_CREATE(ibv_reg_dmabuf_mr, mrs);

	return mr_registered(&call, pd,
			     (struct mr_request){MEMORY_DMABUF, offset, length, iova, access},
			     REAL(ibv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access));
}

WRAP(struct ibv_mr *, ibv_reg_mr_ex, "@IBVERBS_1.15",
     (struct ibv_pd * pd, struct mr_init_attr *attr))
{
	TRACED_CREATE(ibv_reg_mr_ex, mrs);
	struct mr_request request = {attr->comp_mask & MR_MASK_FD ? MEMORY_DMABUF : MEMORY_HOST,
				     .length = attr->length, .access = attr->access};

	if (attr->comp_mask & MR_MASK_ADDR)
		request.addr = (uintptr_t)attr->addr;
	else if (attr->comp_mask & MR_MASK_FD_OFFSET)
		request.addr = attr->fd_offset;
	request.iova = attr->comp_mask & MR_MASK_IOVA ? attr->iova : request.addr;
	return mr_registered(&call, pd, request, REAL(ibv_reg_mr_ex)(pd, attr));
}

WRAP(struct ibv_mr *, ibv_reg_buf_mr, "@IBVERBS_1.17",
     (struct ibv_pd * pd, void *buf, void *addr, size_t length, int access))
{
	TRACED_CREATE(ibv_reg_buf_mr, mrs);

	return mr_registered(&call, pd, host_range(addr, length, (uintptr_t)addr, access),
			     REAL(ibv_reg_buf_mr)(pd, buf, addr, length, access));
}

WRAP(struct ibv_mr *, ibv_import_mr, "@IBVERBS_1.10", (struct ibv_pd * pd, uint32_t handle))
{
	TRACED_CREATE(ibv_import_mr, mrs);

	return mr_registered(&call, pd, (struct mr_request){MEMORY_IMPORTED},
			     REAL(ibv_import_mr)(pd, handle));
}

struct ibv_mr *shim_alloc_null_mr(struct ibv_pd *pd)
{
	TRACED_CREATE_SLOT(ibv_alloc_null_mr, mrs);
	struct mr_request request = {MEMORY_NONE, .length = UINT64_MAX,
				     .access = IBV_ACCESS_LOCAL_WRITE};

	return mr_registered(&call, pd, request, provider_of(pd->context)->alloc_null_mr(pd));
}

struct ibv_mr *shim_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned int access)
{
	TRACED_CREATE_SLOT(ibv_reg_dm_mr, mrs);

	return mr_registered(&call, pd,
			     (struct mr_request){MEMORY_DEVICE, offset, length, 0, access, dm},
			     provider_of(pd->context)->reg_dm_mr(pd, dm, offset, length, access));
}

WRAP(int, ibv_rereg_mr, "@@IBVERBS_1.1",
     (struct ibv_mr * mr, int change, struct ibv_pd *pd, void *addr, size_t length, int access))
{
	TRACED_CALL(ibv_rereg_mr);
	void *object = object_find(&mrs, mr);
	int status = REAL(ibv_rereg_mr)(mr, change, pd, addr, length, access);
	bool moved = change & IBV_REREG_MR_CHANGE_TRANSLATION;
	/* The status is a stage of failure, not an errno. */
	struct ev_mr_rereg event = {id_of(object), change, .lkey = mr->lkey, .rkey = mr->rkey,
				    .res = call_status(&call, status ? -1 : 0)};

	event.pd_id = change & IBV_REREG_MR_CHANGE_PD ? id_of(pd_of(pd)) : 0;
	event.addr = moved ? (uintptr_t)addr : 0;
	event.length = moved ? length : 0;
	event.access = change & IBV_REREG_MR_CHANGE_ACCESS ? access : 0;
	explain_refusal(status, moved, event.addr, event.length);
	object_emit(status ? NULL : object, change & 7, EV_mr_rereg, &event);
	return status;
}

WRAP_DESTROY(ibv_dereg_mr, "@@IBVERBS_1.1", struct ibv_mr, mrs, mr_dereg)
WRAP_UNIMPORT(ibv_unimport_mr, "@IBVERBS_1.10", struct ibv_mr, mrs, mr_dereg)

struct ibv_mw *shim_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	TRACED_SLOT(ibv_alloc_mw);
	struct ibv_mw *mw = provider_of(pd->context)->context.ops.alloc_mw(pd, type);
	struct ev_mw_alloc event = {
		.type = type, .rkey = mw ? mw->rkey : 0, .res = call_pointer(&call, mw)};

	event.pd_id = id_of(pd_of(pd));
	event.on = HANDLE_OF(pd->context, mw);
	object_created(&mws, object_new(&mws, mw, event.on.dev_id), mw, EV_mw_alloc, &event);
	return mw;
}

int shim_dealloc_mw(struct ibv_mw *mw)
{
	TRACED_SLOT(ibv_dealloc_mw);
	void *object = object_find(&mws, mw);

	return object_destroy_ended(&call, &mws, object, EV_mw_dealloc,
				    provider_of(mw->context)->context.ops.dealloc_mw(mw));
}

struct ibv_dm *dm_allocated(struct call *call, struct ibv_context *context, uint64_t length,
			    struct ibv_dm *dm)
{
	struct ev_dm_alloc event = {.length = length, .res = call_pointer(call, dm)};

	if (call_is_nested(call))
		return dm;
	event.on =
		handle_on(context, dm && dm->comp_mask & IBV_DM_MASK_HANDLE ? &dm->handle : NULL);
	object_created(&dms, object_new(&dms, dm, event.on.dev_id), dm, EV_dm_alloc, &event);
	return dm;
}

struct ibv_dm *shim_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	TRACED_CREATE_SLOT(ibv_alloc_dm, dms);

	return dm_allocated(&call, context, attr->length,
			    provider_of(context)->alloc_dm(context, attr));
}

WRAP(struct ibv_dm *, ibv_import_dm, "@IBVERBS_1.13",
     (struct ibv_context * context, uint32_t handle))
{
	TRACED_CREATE(ibv_import_dm, dms);

	return dm_allocated(&call, context, 0, REAL(ibv_import_dm)(context, handle));
}

int shim_free_dm(struct ibv_dm *dm)
{
	TRACED_SLOT(ibv_free_dm);
	void *object = object_find(&dms, dm);

	return object_destroy_ended(&call, &dms, object, EV_dm_free,
				    provider_of(dm->context)->free_dm(dm));
}

WRAP_UNIMPORT(ibv_unimport_dm, "@IBVERBS_1.13", struct ibv_dm, dms, dm_free)
