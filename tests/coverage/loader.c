// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * loader SCENARIO...: reaches libibverbs without linking it. What it prints must be the same traced
 * and untraced.
 */
#include <dlfcn.h>
#include <stdio.h>

#include "tests/coverage/plugin.h"
#include "tests/coverage/scenario.h"

static void *library;
static bool by_version;

static void *need(void *found)
{
	if (!found)
		errx(1, "%s", dlerror());
	return found;
}

#define VERB_AT(name, version) \
	((__typeof__(name) *)need(by_version ? dlvsym(library, #name, version) \
					     : dlsym(library, #name)))
#define VERB(name) VERB_AT(name, "IBVERBS_1.1")

static const struct plugin *load_plugin(void **handle, int flags)
{
	*handle = need(dlopen("libcoverage-plugin.so", RTLD_NOW | flags));
	return need(dlsym(*handle, "plugin"));
}

static void write_classic(struct loop *loop, uint64_t wr_id)
{
	struct ibv_sge sge = {(uintptr_t)loop->mr->addr, 8, loop->mr->lkey};
	struct ibv_send_wr wr = {wr_id, NULL, &sge, 1, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED}, *bad;
	struct ibv_wc wc;

	wr.wr.rdma.remote_addr = sge.addr;
	wr.wr.rdma.rkey = loop->mr->rkey;
	CHECK(!ibv_post_send(loop->qp, &wr, &bad));
	while (!ibv_poll_cq(loop->cq, 1, &wc))
		;
}

/* As NCCL does, on a handle of its own. */
static void through_handle(void)
{
	struct ibv_context *context;
	struct ibv_device **list;
	static char buffer[64];
	struct ibv_mr *mr;
	struct ibv_pd *pd;
	struct ibv_cq *cq;

	library = need(dlopen("libibverbs.so.1", RTLD_NOW));
	list = VERB(ibv_get_device_list)(NULL);
	context = VERB(ibv_open_device)(list[0]);
	VERB(ibv_free_device_list)(list);
	pd = VERB(ibv_alloc_pd)(context);
	mr = VERB_AT(ibv_reg_mr_iova2, "IBVERBS_1.8")(pd, buffer, sizeof(buffer), 0, 0);
	cq = VERB(ibv_create_cq)(context, 4, NULL, NULL, 0);
	CHECK(mr && cq && !ibv_req_notify_cq(cq, 0));
	CHECK(!VERB(ibv_destroy_cq)(cq) && !VERB(ibv_dereg_mr)(mr));
	CHECK(!VERB(ibv_dealloc_pd)(pd) && !VERB(ibv_close_device)(context));
	dlclose(library);
}

static void through_versions(void)
{
	by_version = true;
	through_handle();
}

/* As UCX, libfabric and Python load theirs. The second round follows a dlclose. */
static void local_plugin(void)
{
	for (int round = 1; round <= 2; round++) {
		void *handle;
		const struct plugin *plugin = load_plugin(&handle, RTLD_LOCAL);
		struct loop loop;

		plugin->open(&loop);
		write_classic(&loop, round);
		plugin->close(&loop);
		dlclose(handle);
	}
}

/* RTLD_DEEPBIND makes the objects out of a preload's sight. The program then uses them in it. */
static void deep_plugin(void)
{
	struct ibv_qp_ex *qp;
	struct loop loop;
	struct ibv_wc wc;

	load_plugin(&library, RTLD_DEEPBIND)->open(&loop);
	write_classic(&loop, 1);
	qp = VERB_AT(ibv_qp_to_qp_ex, "IBVERBS_1.6")(loop.qp);
	write_classic(&loop, 2);
	ibv_wr_start(qp);
	qp->wr_id = 3;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, loop.mr->rkey, (uintptr_t)loop.mr->addr);
	ibv_wr_set_sge(qp, loop.mr->lkey, (uintptr_t)loop.mr->addr, 8);
	CHECK(!ibv_wr_complete(qp) && ibv_poll_cq(loop.cq, 1, &wc) == 1);
	CHECK(!VERB(ibv_destroy_qp)(loop.qp));
}

static void report(const char *where, const char *name, const void *found)
{
	const char *error = dlerror();

	printf("%s %s: %s, %s\n", where, name, found ? "found" : "missing",
	       error ? "an error" : "no error");
}

static void probe_all(const char *when, const struct plugin *plugin)
{
	static const char *const names[] = {
		"ibv_get_device_list", "ibv_reg_mr_iova2",
		"ibv_reg_mr_ex",       "ibv_qp_attach_comp_cntr",
		"mlx5dv_create_qp",    "rdma_create_id",
		"umad_send",
	};

	puts(when);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		report("default", names[i], dlsym(RTLD_DEFAULT, names[i]));
		report("version", names[i], dlvsym(RTLD_DEFAULT, names[i], "IBVERBS_1.15"));
		report("program", names[i], dlsym(dlopen(NULL, RTLD_NOW), names[i]));
		if (plugin) {
			report("handle", names[i], dlsym(library, names[i]));
			report("plug-in", names[i], plugin->probe(names[i]));
		}
	}
}

/* Programs decide what to use by what they find. */
static void feature_probes(void)
{
	probe_all("nothing loaded", NULL);
	probe_all("loaded locally", load_plugin(&library, RTLD_LOCAL));
	probe_all("loaded globally", load_plugin(&library, RTLD_GLOBAL));
}

static void old_version(void)
{
	void **(*get_list)(int *);
	const char *(*get_name)(void *);

	library = need(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL));
	get_name = need(dlvsym(library, "ibv_get_device_name", "IBVERBS_1.0"));
	get_list = need(dlvsym(library, "ibv_get_device_list", "IBVERBS_1.0"));
	puts(get_name(get_list(NULL)[0]));
	get_list = need(dlvsym(RTLD_DEFAULT, "ibv_get_device_list", "IBVERBS_1.0"));
	puts(get_name(get_list(NULL)[0]));
}

static void first_call_after_error(bool read_first)
{
	void *handle;
	const struct plugin *plugin = load_plugin(&handle, RTLD_LOCAL);
	const char *error;
	struct loop loop;

	CHECK(!dlopen("libno-such-library.so", RTLD_NOW));
	error = read_first ? dlerror() : NULL;
	plugin->open(&loop);
	plugin->close(&loop);
	puts(need((void *)(error ? error : dlerror())));
	CHECK(!dlerror());
}

static void pending_error(void)
{
	first_call_after_error(false);
}

static void held_error(void)
{
	first_call_after_error(true);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"dlsym", through_handle},	  {"dlvsym", through_versions},
		{"local", local_plugin},	  {"deepbind", deep_plugin},
		{"probes", feature_probes},	  {"old-version", old_version},
		{"pending-error", pending_error}, {"held-error", held_error},
	};

	return run_scenarios(argv, scenarios, ARRAY_SIZE(scenarios));
}
