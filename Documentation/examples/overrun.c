// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A server and a client with a fault: the client's seventh WRITE ends past the server's buffer. All
 * that the program can say of it is "completion with status 10".
 */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT "7175"
#define RECORD_SIZE 10000
#define RECORDS 16

struct target {
	uint64_t addr;
	uint32_t rkey;
};

static char buffer[65536];

static void check(int status, const char *what)
{
	if (status)
		err(2, "%s", what);
}

static struct rdma_cm_id *make_endpoint(const char *address, int flags)
{
	struct rdma_addrinfo hints = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP}, *info;
	struct ibv_qp_init_attr attr = {.cap = {RECORDS, 1, 1, 1}, .sq_sig_all = 1};
	struct rdma_cm_id *id;

	check(rdma_getaddrinfo(address, PORT, &hints, &info), address);
	check(rdma_create_ep(&id, info, NULL, &attr), "rdma_create_ep");
	rdma_freeaddrinfo(info);
	return id;
}

static void serve(const char *address, int ready)
{
	struct rdma_cm_id *listener = make_endpoint(address, RAI_PASSIVE), *id;
	struct target target = {(uintptr_t)buffer};
	struct rdma_cm_event *event;
	struct ibv_mr *mr;

	check(rdma_listen(listener, 1) || close(ready), "rdma_listen");
	check(rdma_get_request(listener, &id), "rdma_get_request");
	mr = ibv_reg_mr(id->pd, buffer, sizeof(buffer),
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	check(!mr, "ibv_reg_mr");
	target.rkey = mr->rkey;
	check(rdma_accept(id, &(struct rdma_conn_param){&target, sizeof(target)}), "rdma_accept");
	check(rdma_get_cm_event(id->channel, &event) || rdma_ack_cm_event(event), "the disconnect");
	ibv_dereg_mr(mr);
	rdma_destroy_ep(id);
	rdma_destroy_ep(listener);
}

static int write_records(const char *address)
{
	struct rdma_cm_id *id = make_endpoint(address, 0);
	struct ibv_mr *mr = rdma_reg_msgs(id, buffer, RECORD_SIZE);
	struct target target;
	struct ibv_wc wc = {};

	check(!mr || rdma_connect(id, NULL), "rdma_connect");
	memcpy(&target, id->event->param.conn.private_data, sizeof(target));
	for (uint64_t i = 1; i <= RECORDS; i++) {
		uint64_t place = target.addr + (i - 1) * RECORD_SIZE;

		check(rdma_post_write(id, (void *)i, buffer, RECORD_SIZE, mr, 0, place,
				      target.rkey),
		      "post");
	}
	for (int i = 0, failed = 0; i < RECORDS; i++) {
		check(rdma_get_send_comp(id, &wc) != 1, "poll");
		if (wc.status && !failed++)
			warnx("completion with status %d", wc.status);
	}
	rdma_disconnect(id);
	ibv_dereg_mr(mr);
	rdma_destroy_ep(id);
	return wc.status != IBV_WC_SUCCESS;
}

int main(int argc, char **argv)
{
	int ready[2], status;

	if (argc != 2)
		errx(2, "give the address of an interface that has an RDMA device");
	check(pipe(ready), "pipe");
	if (!fork()) {
		serve(argv[1], ready[1]);
		return 0;
	}
	/* The pipe closes once the server listens. */
	check(close(ready[1]) || read(ready[0], &status, 1), "pipe");
	status = write_records(argv[1]);
	wait(NULL);
	return status;
}
