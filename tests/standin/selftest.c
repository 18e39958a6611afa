// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What tests of the tracer take for granted of the stand-in. Linked against the real libraries. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>
#include <sched.h>
#include <unistd.h>

#include "tests/programs/rig.h"

enum {
	DEPTH = 8,
	SIZE = 64,
	MANY = 10000,
};

static struct rig rig;
static struct ibv_cq *cq;
static struct ibv_qp *sender, *receiver;
static struct ibv_mr *mr;
static struct ibv_sge sge;

static int set_up(void **state)
{
	rig_open(&rig, "standin0", true);
	cq = rig_create_cq(&rig, 2 * DEPTH, NULL);
	sender = rig_create_qp(&rig, cq, NULL, DEPTH, 1);
	receiver = rig_create_qp(&rig, cq, NULL, DEPTH, 1);
	rig_connect_pair(&rig, sender, receiver);
	mr = rig_create_buffer(&rig, SIZE, RIG_ALL_ACCESS | IBV_ACCESS_MW_BIND);
	rig_split(&sge, 1, mr, SIZE);
	return 0;
}

static int tear_down(void **state)
{
	MUST(ibv_destroy_qp(sender));
	MUST(ibv_destroy_qp(receiver));
	MUST(ibv_destroy_cq(cq));
	rig_destroy_buffer(mr);
	rig_close(&rig);
	return 0;
}

static struct ibv_send_wr request(enum ibv_wr_opcode opcode, uint64_t wr_id, unsigned int flags)
{
	return (struct ibv_send_wr){
		wr_id, NULL, &sge, 1, opcode, flags, .wr.rdma = {sge.addr, mr->rkey}};
}

static struct ibv_wc assert_completion(uint64_t wr_id, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 1);
	assert_int_equal(wc.wr_id, wr_id);
	assert_int_equal(wc.status, status);
	return wc;
}

static void assert_write(uint64_t addr, uint32_t rkey, enum ibv_wc_status status)
{
	struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, 1, IBV_SEND_SIGNALED);

	rig_set_target(&wr, addr, rkey);
	assert_int_equal(rig_post(&rig, sender, &wr), 0);
	assert_completion(1, status);
}

static void a_slot_is_taken_until_polled(void **state)
{
	struct ibv_send_wr chain[DEPTH + 1], *bad_wr;

	for (int i = 0; i <= DEPTH; i++) {
		chain[i] = request(IBV_WR_RDMA_WRITE, i, i == DEPTH - 1 ? IBV_SEND_SIGNALED : 0);
		chain[i].next = i < DEPTH ? &chain[i + 1] : NULL;
	}
	assert_int_equal(rig_post(&rig, sender, chain), ENOMEM);
	assert_int_equal(ibv_post_send(sender, chain, &bad_wr), ENOMEM);
	assert_ptr_equal(bad_wr, &chain[DEPTH]);
	assert_completion(DEPTH - 1, IBV_WC_SUCCESS);
	assert_int_equal(ibv_post_send(sender, bad_wr, &bad_wr), 0);
}

static void a_stale_key_fails_both_ends(void **state)
{
	struct ibv_recv_wr receive = {9, NULL, &sge, 1}, *bad_wr;
	struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, 1, 0);
	struct ibv_async_event event;

	wr.wr.rdma.rkey++;
	MUST(ibv_post_recv(receiver, &receive, &bad_wr));
	MUST(rig_post(&rig, sender, &wr));
	assert_completion(9, IBV_WC_WR_FLUSH_ERR);
	assert_completion(1, IBV_WC_REM_ACCESS_ERR);
	assert_write(sge.addr, mr->rkey, IBV_WC_WR_FLUSH_ERR);
	MUST(ibv_get_async_event(rig.context, &event));
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
	assert_ptr_equal(event.element.qp, receiver);
}

static void a_window_opens_only_its_range(void **state)
{
	struct ibv_mw_bind bind = {
		5, IBV_SEND_SIGNALED, {mr, sge.addr, SIZE, IBV_ACCESS_REMOTE_WRITE}};
	struct ibv_mw *mw = MUST_MAKE(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1));

	MUST(ibv_bind_mw(receiver, mw, &bind));
	assert_int_equal(assert_completion(5, IBV_WC_SUCCESS).opcode, IBV_WC_BIND_MW);
	assert_write(sge.addr, mw->rkey, IBV_WC_SUCCESS);
	assert_write(sge.addr + 1, mw->rkey, IBV_WC_REM_ACCESS_ERR);
	MUST(ibv_dealloc_mw(mw));
}

static void device_memory_can_be_imported(void **state)
{
	struct ibv_dm *dm = MUST_MAKE(ibv_alloc_dm(rig.context, &(struct ibv_alloc_dm_attr){SIZE}));
	struct ibv_mr *own = MUST_MAKE(
		ibv_reg_dm_mr(rig.pd, dm, 0, SIZE, RIG_ALL_ACCESS | IBV_ACCESS_ZERO_BASED));
	struct ibv_context *context = MUST_MAKE(ibv_import_device(dup(rig.context->cmd_fd)));
	struct ibv_pd *pd = MUST_MAKE(ibv_import_pd(context, rig.pd->handle));
	struct ibv_mr *imported = MUST_MAKE(ibv_import_mr(pd, own->handle));
	struct ibv_dm *view = MUST_MAKE(ibv_import_dm(context, dm->handle));
	char text[4];

	MUST(ibv_memcpy_to_dm(dm, 8, "abc", sizeof(text)));
	MUST(ibv_memcpy_from_dm(text, view, 8, sizeof(text)));
	assert_string_equal(text, "abc");
	assert_write(0, imported->rkey, IBV_WC_SUCCESS);
	MUST(ibv_rereg_mr(own, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_LOCAL_WRITE));
	assert_write(0, imported->rkey, IBV_WC_REM_ACCESS_ERR);
	ibv_unimport_dm(view);
	ibv_unimport_mr(imported);
	ibv_unimport_pd(pd);
	MUST(ibv_close_device(context));
	MUST(ibv_dereg_mr(own));
	MUST(ibv_free_dm(dm));
}

static void xrc_delivers_to_the_named_srq(void **state)
{
	struct ibv_xrcd *xrcd =
		MUST_MAKE(ibv_open_xrcd(rig.context, &(struct ibv_xrcd_init_attr){}));
	struct ibv_srq_init_attr_ex srq_attr = {
		NULL, {DEPTH, 1}, IBV_SRQ_INIT_ATTR_TM - 1, IBV_SRQT_XRC, rig.pd, xrcd, cq};
	struct ibv_srq *srq = MUST_MAKE(ibv_create_srq_ex(rig.context, &srq_attr));
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd};
	struct ibv_qp *from, *to = MUST_MAKE(ibv_create_qp_ex(rig.context, &attr));
	struct ibv_recv_wr receive = {9, NULL, &sge, 1}, *bad_receive;
	struct ibv_send_wr wr = request(IBV_WR_SEND, 1, 0), *bad_wr;

	attr = rig_qp_attr(&rig, cq, DEPTH, 1);
	attr.qp_type = IBV_QPT_XRC_SEND;
	from = MUST_MAKE(ibv_create_qp_ex(rig.context, &attr));
	rig_connect_pair(&rig, from, to);
	MUST(ibv_get_srq_num(srq, &wr.qp_type.xrc.remote_srqn));
	MUST(ibv_post_srq_recv(srq, &receive, &bad_receive));
	MUST(ibv_post_send(from, &wr, &bad_wr));
	assert_int_equal(assert_completion(9, IBV_WC_SUCCESS).qp_num, to->qp_num);
	MUST(ibv_destroy_qp(from));
	MUST(ibv_destroy_qp(to));
	MUST(ibv_destroy_srq(srq));
	MUST(ibv_close_xrcd(xrcd));
}

static void a_flush_outlives_a_resize(void **state)
{
	struct ibv_wq_init_attr attr = {.max_wr = DEPTH, .max_sge = 1, .pd = rig.pd, .cq = cq};
	struct ibv_wq *wq = MUST_MAKE(mlx5dv_create_wq(rig.context, &attr, NULL));
	struct ibv_recv_wr receive = {9, NULL, &sge, 1}, *bad_wr;

	MUST(ibv_post_wq_recv(wq, &receive, &bad_wr));
	MUST(ibv_modify_wq(wq, &(struct ibv_wq_attr){IBV_WQ_ATTR_STATE, IBV_WQS_ERR}));
	MUST(ibv_resize_cq(cq, 100));
	assert_int_equal(cq->cqe, 127);
	assert_completion(9, IBV_WC_WR_FLUSH_ERR);
	MUST(ibv_destroy_wq(wq));
}

static void mlx5_rewrites_wr_complete(void **state)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(sender);
	int (*working)(struct ibv_qp_ex *) = qp->wr_complete;
	uint8_t to_reset[16] = {0x05, 0x0a}, out[16];

	MUST(mlx5dv_devx_qp_modify(sender, to_reset, sizeof(to_reset), out, sizeof(out)));
	assert_true(qp->wr_complete != working);
	qp->wr_complete = NULL;
	rig_connect(sender, rig_path_to(&rig, rig_address_of(&rig, receiver)));
	assert_true(qp->wr_complete == working);
}

static void the_vendors_differ(void **state)
{
	struct ibv_cq_init_attr_ex attr = {.cqe = 1};
	struct ibv_cq_ex *made;
	struct rig efa;

	rig_open(&efa, "standin1", false);
	assert_true(efa.context->ops.post_send != rig.context->ops.post_send);
	assert_null(mlx5dv_create_cq(efa.context, &attr, NULL));
	made = MUST_MAKE(efadv_create_cq(efa.context, &attr, NULL, 0));
	assert_true(made->start_poll != ((struct ibv_cq_ex *)cq)->start_poll);
	assert_true(!made->read_qp_num);
	MUST(ibv_destroy_cq(ibv_cq_ex_to_cq(made)));
	rig_close(&efa);
}

static void the_old_version_has_its_own_devices(void **state)
{
	void **(*list)(int *) = dlvsym(RTLD_DEFAULT, "ibv_get_device_list", "IBVERBS_1.0");
	const char *(*name)(void *) = dlvsym(RTLD_DEFAULT, "ibv_get_device_name", "IBVERBS_1.0");

	assert_string_equal(name(list(NULL)[0]), "standin0 (1.0)");
}

static void *post_many(void *unused)
{
	for (int i = 0; i < MANY; i++) {
		struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, i, IBV_SEND_SIGNALED);

		while (rig_post(&rig, sender, &wr) == ENOMEM)
			sched_yield();
	}
	return NULL;
}

static void one_thread_posts_and_another_polls(void **state)
{
	pthread_t poster;
	struct ibv_wc wc;

	MUST(pthread_create(&poster, NULL, post_many, NULL));
	for (int i = 0; i < MANY; i++) {
		while (!ibv_poll_cq(cq, 1, &wc))
			sched_yield();
		assert_int_equal(wc.wr_id, i);
	}
	MUST(pthread_join(poster, NULL));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_slot_is_taken_until_polled),	   TEST(a_stale_key_fails_both_ends),
		TEST(a_window_opens_only_its_range),	   TEST(device_memory_can_be_imported),
		TEST(xrc_delivers_to_the_named_srq),	   TEST(a_flush_outlives_a_resize),
		TEST(mlx5_rewrites_wr_complete),	   TEST(the_vendors_differ),
		TEST(the_old_version_has_its_own_devices), TEST(one_thread_posts_and_another_polls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
