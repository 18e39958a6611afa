// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Every way to register memory. Each asks for another length, by which a test tells them apart. */
#include <dlfcn.h>
#include <infiniband/mlx5dv.h>
#include <unistd.h>

#include "tests/coverage/verbs.h"

#define ACCESS IBV_ACCESS_LOCAL_WRITE
#define IOVA 0x7000

/* struct ibv_mr_init_attr, which is newer than the oldest headers that we build with. */
struct registration {
	size_t length;
	int access;
	uint64_t given, iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
};

enum {
	GIVEN_IOVA = 1,
	GIVEN_ADDR = 2,
	GIVEN_FD = 4,
	GIVEN_FD_OFFSET = 8
};

static struct bench bench;

static void deregister(struct ibv_mr *mr)
{
	MUST(ibv_dereg_mr(MUST_MAKE(mr)));
}

static void register_in_newer_ways(struct ibv_pd *pd, void *buffer)
{
	struct ibv_mr *(*reg_ex)(struct ibv_pd *, struct registration *) =
		MUST_MAKE(dlsym(RTLD_DEFAULT, "ibv_reg_mr_ex"));
	struct ibv_mr *(*reg_buf)(struct ibv_pd *, void *, void *, size_t, int) =
		MUST_MAKE(dlsym(RTLD_DEFAULT, "ibv_reg_buf_mr"));
	struct ibv_mr *(*reg_direct)(struct ibv_pd *, uint64_t, size_t, uint64_t, int, int, int) =
		MUST_MAKE(dlsym(RTLD_DEFAULT, "mlx5dv_reg_dmabuf_mr"));

	deregister(reg_ex(pd, &(struct registration){106, ACCESS, GIVEN_ADDR, .addr = buffer}));
	deregister(reg_ex(pd, &(struct registration){107, ACCESS,
						     GIVEN_IOVA | GIVEN_FD | GIVEN_FD_OFFSET, IOVA,
						     .fd = STDERR_FILENO, .fd_offset = 64}));
	deregister(reg_buf(pd, NULL, buffer, 108, ACCESS));
	deregister(reg_direct(pd, 64, 109, IOVA, STDERR_FILENO, ACCESS, 0));
}

static void import_all(struct ibv_dm *dm)
{
	struct ibv_context *context = MUST_MAKE(ibv_import_device(dup(bench.rig.context->cmd_fd)));
	struct ibv_pd *pd = MUST_MAKE(ibv_import_pd(context, bench.rig.pd->handle));

	ibv_unimport_mr(MUST_MAKE(ibv_import_mr(pd, bench.mr->handle)));
	ibv_unimport_dm(MUST_MAKE(ibv_import_dm(context, dm->handle)));
	ibv_unimport_pd(pd);
	MUST(ibv_close_device(context));
}

void registrations(void)
{
	struct ibv_pd *pd, *parent;
	struct ibv_dm *dm;
	struct ibv_mr *mr;
	char *buffer;

	bench_open(&bench, NULL, false);
	pd = bench.rig.pd;
	buffer = bench.mr->addr;
	deregister((ibv_reg_mr)(pd, buffer, 101, ACCESS));
	deregister((ibv_reg_mr_iova)(pd, buffer, 102, IOVA, ACCESS));
	deregister(ibv_reg_mr_iova2(pd, buffer, 103, IOVA, ACCESS | IBV_ACCESS_RELAXED_ORDERING));
	deregister(ibv_reg_dmabuf_mr(pd, 64, 104, IOVA, STDERR_FILENO, ACCESS));
	dm = MUST_MAKE(ibv_alloc_dm(bench.rig.context, &(struct ibv_alloc_dm_attr){512}));
	deregister(ibv_reg_dm_mr(pd, dm, 64, 105, ACCESS | IBV_ACCESS_ZERO_BASED));
	register_in_newer_ways(pd, buffer);
	deregister(ibv_alloc_null_mr(pd));
	CHECK(!ibv_reg_mr_iova2(pd, buffer, 110, 0, IBV_ACCESS_REMOTE_WRITE));

	parent = MUST_MAKE(
		ibv_alloc_parent_domain(pd->context, &(struct ibv_parent_domain_init_attr){pd}));
	mr = MUST_MAKE((ibv_reg_mr)(pd, buffer, 111, ACCESS));
	MUST(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD, parent,
			  buffer + 64, 112, 0));
	deregister(mr);
	MUST(ibv_dealloc_pd(parent));
	import_all(dm);
	MUST(ibv_free_dm(dm));
	bench_close(&bench);
}

void mkeys(void)
{
	static const uint32_t kinds[] = {0, MLX5DV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE,
					 MLX5DV_MKEY_INIT_ATTR_FLAGS_CRYPTO};

	bench_open(&bench, NULL, false);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct mlx5dv_mkey_init_attr attr = {
			bench.rig.pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT | kinds[i]};

		CHECK(!mlx5dv_create_mkey(&attr));
		attr.max_entries = 4 * (i + 1);
		MUST(mlx5dv_destroy_mkey(MUST_MAKE(mlx5dv_create_mkey(&attr))));
	}
	bench_close(&bench);
}
