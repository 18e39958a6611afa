/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A trace told event by event, for what no device here can do: many hosts, losses, exact times. */
#ifndef TESTS_UNIT_STORY_H
#define TESTS_UNIT_STORY_H

#include <infiniband/verbs.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "reader/trace.h"

#define STORY_MAX_HOSTS 4
#define MILLISECOND 1000000ULL

/* The ids that story_end() gives its objects, and its MR. */
enum {
	DEVICE = 1,
	PD,
	CHANNEL,
	CQ,
	QP,
	MR,
	NEXT_ID,
	QP_NUM = 17,
	MR_START = 0x10000,
	MR_LENGTH = 4096,
	MR_KEY = 0x500,
};

/* Later events are this process's; pid 0 is the recorder. */
void story_as(unsigned int host, uint32_t pid);
void story_thread(uint32_t thread);
/* Each event takes a microsecond. */
void story_add(enum event_id id, const void *data);
void story_wait(uint64_t ns);
/* The host's wall clock is this far ahead. */
void story_skew(unsigned int host, int64_t ns);
/* The trace so far. It lasts until story_teardown(), which is the tests' cmocka teardown. */
struct trace *story_open(void);
int story_teardown(void **state);

#define TELL(name, ...) story_add(EV_##name, &(struct ev_##name){__VA_ARGS__})

/* A device with GID ::ffff:192.0.2.HOST, and one of each object on it. */
void story_end(unsigned int host, uint32_t pid);
void story_qp(uint32_t id, uint32_t qp_num, uint32_t srq_id);
void story_mr(uint32_t id, uint32_t key, uint64_t caller);
void story_connect(unsigned int to_host, uint32_t dest_qp_num);
/* With one SGE, of `length` bytes at the MR's start. */
void story_send(struct ev_post_send post, uint32_t length);
void story_receive(enum event_id id, uint32_t queue_id, uint64_t wr_id, struct event_sge sge);
void story_complete(uint64_t wr_id, enum ibv_wc_status status, enum ibv_wc_opcode opcode,
		    uint32_t qp_num);

#define SEND(length, ...) story_send((struct ev_post_send){.qp_id = QP, __VA_ARGS__}, length)
#define SIGNALED .send_flags = IBV_SEND_SIGNALED

#endif
