// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Domains, and every way to get a key. Nothing is pinned, so registering takes constant time. */
#include <fcntl.h>

#include "tests/standin/standin.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

struct mr {
	struct ibv_mr ibv;
	struct region region;
};

struct mw {
	struct ibv_mw ibv;
	struct region region;
};

struct dm {
	struct ibv_dm ibv;
	size_t length;
	char *bytes;
};

/* rdma-core's struct ibv_mr_init_attr, which older headers lack. */
struct mr_init_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
	void *dmah;
};

enum {
	MR_INIT_IOVA = 1 << 0,
	MR_INIT_ADDR = 1 << 1,
	MR_INIT_FD = 1 << 2,
};

struct ibv_mr *reg_mr_ex(struct ibv_pd *pd, struct mr_init_attr *attr) __asm__("ibv_reg_mr_ex");
struct ibv_mr *reg_buf_mr(struct ibv_pd *pd, void *buf, void *addr, size_t length,
			  int access) __asm__("ibv_reg_buf_mr");

static uint32_t protection_of(struct ibv_pd *pd)
{
	return ((struct pd *)pd)->protection;
}

void pd_hold(struct ibv_pd *pd, int count)
{
	if (pd)
		((struct pd *)pd)->users += count;
}

static struct pd *make_pd(struct ibv_context *context, uint32_t handle)
{
	struct pd *pd = alloc_lines(sizeof(*pd));

	pd->ibv.context = context;
	pd->ibv.handle = handle ? handle : handle_open(KIND_PD, pd);
	pd->protection = pd->ibv.handle;
	return pd;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	return &make_pd(context, 0)->ibv;
}

/* As in the real providers, a parent domain bears its PD's handle. */
static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attr)
{
	struct pd *pd;

	if (!attr->pd)
		return fail_with(EINVAL);
	pd = make_pd(context, attr->pd->handle);
	pd->inner = attr->pd;
	pd_hold(pd->inner, 1);
	return &pd->ibv;
}

int ibv_dealloc_pd(struct ibv_pd *ibv)
{
	struct pd *pd = (struct pd *)ibv;

	if (pd->users)
		return errno = EBUSY;
	if (pd->inner)
		pd_hold(pd->inner, -1);
	else
		handle_close(ibv->handle);
	free(pd);
	return 0;
}

struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t handle)
{
	return handle_find(KIND_PD, handle) ? &make_pd(context, handle)->ibv : fail_with(ENOENT);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
	free(pd);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct ibv_td *td = alloc_lines(sizeof(*td));

	td->context = context;
	return td;
}

static int dealloc_td(struct ibv_td *td)
{
	free(td);
	return 0;
}

static bool is_valid_access(unsigned int access)
{
	return access & IBV_ACCESS_LOCAL_WRITE ||
	       !(access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC));
}

struct ibv_mr *standin_register(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	uint32_t handle, key;
	struct mr *mr;

	if (!is_valid_access(access))
		return fail_with(EINVAL);
	mr = malloc(sizeof(*mr));
	if (!mr)
		return NULL;
	handle = handle_open(KIND_REGION, &mr->region);
	key = ticket_of(handle);
	mr->ibv = (struct ibv_mr){pd->context, pd, addr, length, handle, key, key};
	mr->region = (struct region){iova, length, protection_of(pd), access, key};
	pd_hold(pd, 1);
	return &mr->ibv;
}

/* Any open descriptor passes for a dma-buf. */
struct ibv_mr *standin_register_dmabuf(struct ibv_pd *pd, uint64_t offset, size_t length,
				       uint64_t iova, int fd, int access)
{
	if (fcntl(fd, F_GETFD) < 0)
		return NULL;
	return standin_register(pd, (void *)(uintptr_t)offset, length, iova, access);
}

int standin_deregister(struct ibv_mr *mr)
{
	handle_close(mr->handle);
	pd_hold(mr->pd, -1);
	free(mr);
	return 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	if (!addr && !(access & IBV_ACCESS_ON_DEMAND))
		return fail_with(EFAULT);
	return standin_register(pd, addr, length, iova, access);
}

/* These two re-enter the exported ibv_reg_mr_iova2, as libibverbs' do. */
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access)
{
	return standin_register_dmabuf(pd, offset, length, iova, fd, access);
}

struct ibv_mr *reg_mr_ex(struct ibv_pd *pd, struct mr_init_attr *attr)
{
	if (attr->comp_mask & MR_INIT_FD)
		return standin_register_dmabuf(pd, attr->fd_offset, attr->length, attr->iova,
					       attr->fd, attr->access);
	return standin_register(pd, attr->addr, attr->length,
				attr->comp_mask & MR_INIT_IOVA ? attr->iova : (uintptr_t)attr->addr,
				attr->access);
}

/* Re-enters the exported ibv_reg_mr_ex, as libibverbs does. */
struct ibv_mr *reg_buf_mr(struct ibv_pd *pd, void *buf, void *addr, size_t length, int access)
{
	return reg_mr_ex(pd, &(struct mr_init_attr){length, access, MR_INIT_ADDR, .addr = addr});
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd)
{
	return standin_register(pd, NULL, SIZE_MAX, 0, IBV_ACCESS_LOCAL_WRITE);
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	struct region *region = &((struct mr *)mr)->region;

	if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED ||
	    (flags & IBV_REREG_MR_CHANGE_TRANSLATION && (!addr || !length))) {
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}
	if (flags & IBV_REREG_MR_CHANGE_ACCESS) {
		if (!is_valid_access(access)) {
			errno = EINVAL;
			return IBV_REREG_MR_ERR_CMD;
		}
		region->access = access;
	}
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		mr->addr = addr;
		mr->length = length;
		region->iova = (uintptr_t)addr;
		region->length = length;
	}
	if (flags & IBV_REREG_MR_CHANGE_PD) {
		pd_hold(mr->pd, -1);
		pd_hold(pd, 1);
		mr->pd = pd;
		region->protection = protection_of(pd);
	}
	return 0;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return standin_deregister(mr);
}

/* The importer learns the keys and the length, but not the address. */
struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	struct region *region = handle_find(KIND_REGION, handle);
	struct mr *mr;

	if (!region)
		return fail_with(ENOENT);
	mr = alloc_lines(sizeof(*mr));
	mr->ibv = (struct ibv_mr){pd->context, pd,	    NULL,	region->length,
				  handle,      region->key, region->key};
	return &mr->ibv;
}

void ibv_unimport_mr(struct ibv_mr *mr)
{
	free(mr);
}

static bool fits(uint64_t offset, uint64_t length, uint64_t room)
{
	return offset <= room && length <= room - offset;
}

static int memcpy_to_dm(struct ibv_dm *ibv, uint64_t offset, const void *host, size_t length)
{
	struct dm *dm = (struct dm *)ibv;

	if (!fits(offset, length, dm->length))
		return EFAULT;
	memcpy(dm->bytes + offset, host, length);
	return 0;
}

static int memcpy_from_dm(void *host, struct ibv_dm *ibv, uint64_t offset, size_t length)
{
	struct dm *dm = (struct dm *)ibv;

	if (!fits(offset, length, dm->length))
		return EFAULT;
	memcpy(host, dm->bytes + offset, length);
	return 0;
}

static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	struct dm *dm;

	if (!attr->length || attr->length > MAX_DM_SIZE)
		return fail_with(attr->length ? ENOMEM : EINVAL);
	dm = alloc_lines(sizeof(*dm));
	dm->length = attr->length;
	dm->bytes = alloc_lines(attr->length);
	dm->ibv.context = context;
	dm->ibv.memcpy_to_dm = memcpy_to_dm;
	dm->ibv.memcpy_from_dm = memcpy_from_dm;
	dm->ibv.comp_mask = IBV_DM_MASK_HANDLE;
	dm->ibv.handle = handle_open(KIND_DM, dm);
	return &dm->ibv;
}

static int free_dm(struct ibv_dm *dm)
{
	handle_close(dm->handle);
	free(((struct dm *)dm)->bytes);
	free(dm);
	return 0;
}

struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t handle)
{
	struct dm *original = handle_find(KIND_DM, handle), *dm;

	if (!original)
		return fail_with(ENOENT);
	dm = alloc_lines(sizeof(*dm));
	*dm = *original;
	dm->ibv.context = context;
	dm->ibv.memcpy_to_dm = memcpy_to_dm;
	dm->ibv.memcpy_from_dm = memcpy_from_dm;
	return &dm->ibv;
}

void ibv_unimport_dm(struct ibv_dm *dm)
{
	free(dm);
}

static struct ibv_mr *reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
				size_t length, unsigned int access)
{
	if (!(access & IBV_ACCESS_ZERO_BASED) || !fits(offset, length, ((struct dm *)dm)->length))
		return fail_with(EINVAL);
	return standin_register(pd, NULL, length, 0, access);
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct mw *mw = alloc_lines(sizeof(*mw));
	uint32_t handle = handle_open(KIND_REGION, &mw->region);

	mw->ibv = (struct ibv_mw){pd->context, pd, ticket_of(handle), handle, type};
	mw->region.protection = protection_of(pd);
	pd_hold(pd, 1);
	return &mw->ibv;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	handle_close(mw->handle);
	pd_hold(mw->pd, -1);
	free(mw);
	return 0;
}

void window_bind(struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	((struct mw *)mw)->region = (struct region){info->addr, info->length, protection_of(mw->pd),
						    info->mw_access_flags, rkey};
}

static struct region *region_of(uint32_t key)
{
	struct region *region = handle_find(KIND_REGION, key >> 8);

	return region && region->key == key ? region : NULL;
}

void key_invalidate(uint32_t key)
{
	struct region *region = region_of(key);

	if (region)
		region->key = 0;
}

bool key_allows(struct ibv_pd *pd, uint32_t key, uint64_t addr, uint64_t length, uint32_t access)
{
	struct region *region = region_of(key);

	return region && (!pd || region->protection == protection_of(pd)) &&
	       (region->access & access) == access && addr >= region->iova &&
	       fits(addr - region->iova, length, region->length);
}

void memory_set_ops(struct verbs_context *verbs)
{
	verbs->alloc_parent_domain = alloc_parent_domain;
	verbs->alloc_td = alloc_td;
	verbs->dealloc_td = dealloc_td;
	verbs->alloc_null_mr = alloc_null_mr;
	verbs->alloc_dm = alloc_dm;
	verbs->free_dm = free_dm;
	verbs->reg_dm_mr = reg_dm_mr;
	verbs->context.ops.alloc_mw = alloc_mw;
	verbs->context.ops.dealloc_mw = dealloc_mw;
	verbs->context.ops.bind_mw = qp_bind_mw;
}
