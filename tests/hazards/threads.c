// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <semaphore.h>

#include "tests/hazards/hazards.h"

#define WEAVERS 3

static struct loop shared;
static uint64_t rounds;
static sem_t ready;

static void clean_up(void *label)
{
	loop_write(&shared, (uintptr_t)label);
	loop_register((uintptr_t)label);
}

static void *block(void *channel)
{
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *context;

	pthread_cleanup_push(clean_up, (void *)(uintptr_t)(channel ? 1 : 2));
	MUST(sem_post(&ready));
	if (channel)
		ibv_get_cq_event(channel, &cq, &context);
	else
		ibv_get_async_event(rig.context, &event);
	pthread_cleanup_pop(0);
	return NULL;
}

static void cancel_blocked(uint64_t unused)
{
	struct ibv_comp_channel *channel;

	shared = loop_open();
	channel = MUST_MAKE(ibv_create_comp_channel(rig.context));
	MUST(sem_init(&ready, 0, 0));
	for (int i = 0; i < 2; i++) {
		pthread_t thread = start_thread(block, i ? NULL : channel);

		MUST(sem_wait(&ready));
		usleep(20000);
		MUST(pthread_cancel(thread));
		CHECK(join_thread(thread) == PTHREAD_CANCELED);
	}
	MUST(ibv_destroy_comp_channel(channel));
	loop_once(3);
}

static void *work_while_cancelled(void *done)
{
	MUST(pthread_cancel(pthread_self()));
	for (; *(uint64_t *)done < rounds; ++*(uint64_t *)done) {
		loop_write(&shared, 1);
		loop_register(1);
	}
	pthread_testcancel();
	return NULL;
}

/* None of these verbs is a cancellation point. */
static void cancel_pending(uint64_t count)
{
	uint64_t done = 0;

	shared = loop_open();
	rounds = count;
	CHECK(join_thread(start_thread(work_while_cancelled, &done)) == PTHREAD_CANCELED);
	CHECK(done == count);
}

static void *write_once(void *label)
{
	loop_write(&shared, (uintptr_t)label);
	return NULL;
}

static void short_lived(uint64_t count)
{
	shared = loop_open();
	for (uintptr_t label = 1; label <= count; label++)
		join_thread(start_thread(write_once, (void *)label));
}

static void *write_and_end(void *key)
{
	loop_write(&shared, 1);
	MUST(pthread_setspecific(*(pthread_key_t *)key, (void *)2));
	return NULL;
}

/* The key is younger than any of the tracer's, so its destructor runs after theirs. */
static void thread_destructor(uint64_t unused)
{
	pthread_key_t key;

	shared = loop_open();
	join_thread(start_thread(write_once, NULL));
	MUST(pthread_key_create(&key, clean_up));
	join_thread(start_thread(write_and_end, &key));
	loop_write(&shared, 3);
}

static void *make_loops(void *pipe_end)
{
	for (uint64_t i = 0; i < rounds; i++) {
		struct loop loop = loop_open();

		CHECK(write(*(int *)pipe_end, &loop, sizeof(loop)) == sizeof(loop));
	}
	return NULL;
}

/* The allocator gives one thread an address while another's destruction of it is being recorded. */
static void hand_over(uint64_t count)
{
	pthread_t maker;
	int ends[2];

	rig_open(&rig, NULL, false);
	rounds = count;
	MUST(pipe(ends));
	maker = start_thread(make_loops, &ends[1]);
	for (uint64_t i = 1; i <= count; i++) {
		struct loop loop;

		CHECK(read(ends[0], &loop, sizeof(loop)) == sizeof(loop));
		loop_write(&loop, i);
		loop_close(&loop);
	}
	join_thread(maker);
}

struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

static void *poll_and_free(void *unused)
{
	for (uint64_t i = 0; i < rounds; i++) {
		struct request *request = (struct request *)loop_wait(&shared);

		explicit_bzero(request, sizeof(*request));
		free(request);
		MUST(sem_post(&ready));
	}
	return NULL;
}

static void freed_by_poller(uint64_t count)
{
	pthread_t poller;

	shared = loop_open();
	rounds = count;
	MUST(sem_init(&ready, 0, 8));
	poller = start_thread(poll_and_free, NULL);
	for (uint64_t i = 0; i < count; i++) {
		struct request *request = MUST_MAKE(malloc(sizeof(*request)));

		request->wr = loop_request(&shared, &request->sge, (uintptr_t)request);
		MUST(sem_wait(&ready));
		MUST(rig_post(&rig, shared.qp, &request->wr));
	}
	join_thread(poller);
}

/* Labels rise by one a step. Runs of writes, mostly short, lie between the registrations. */
static void *weave_one(void *loop)
{
	unsigned int seed = ((struct loop *)loop)->qp->qp_num;

	for (uint64_t label = 1; label <= rounds; label++) {
		if (rand_r(&seed) % (label / 1024 % 4 ? 512 : 3))
			loop_write(loop, label);
		else
			loop_register(label);
		if (label % 4096 == 0)
			usleep(1000);
	}
	return NULL;
}

static void weave(uint64_t steps)
{
	pthread_t threads[WEAVERS];
	struct loop loops[WEAVERS];

	rounds = steps;
	for (int i = 0; i < WEAVERS; i++)
		loops[i] = loop_open();
	for (int i = 0; i < WEAVERS; i++)
		threads[i] = start_thread(weave_one, &loops[i]);
	for (int i = 0; i < WEAVERS; i++)
		join_thread(threads[i]);
}

/* Works for `count` rounds, pauses, and again, until its input ends. Labels rise throughout. */
static void in_spells(uint64_t count)
{
	uint64_t label = 0;

	shared = loop_open();
	do {
		for (uint64_t i = 0; i < count; i++) {
			loop_write(&shared, ++label);
			if (i % 16 == 0)
				loop_register(++label);
		}
	} while (pause_for_test());
	printf("%lu\n", label);
}

static void *poll_in_vain(void *unused)
{
	struct ibv_wc wc;

	for (uint64_t i = 0; i < rounds; i++)
		CHECK(!ibv_poll_cq(shared.cq, 1, &wc));
	return NULL;
}

static void close_shared(void)
{
	loop_close(&shared);
}

/* Three threads on one CQ, which is destroyed only as the process exits. */
static void spin_together(uint64_t count)
{
	pthread_t one, other;

	MUST(atexit(close_shared));
	shared = loop_open();
	rounds = count;
	one = start_thread(poll_in_vain, NULL);
	other = start_thread(poll_in_vain, NULL);
	poll_in_vain(NULL);
	join_thread(one);
	join_thread(other);
}

const struct hazard thread_hazards[] = {
	{"cancel-blocked", cancel_blocked},
	{"cancel-pending", cancel_pending},
	{"short-lived", short_lived},
	{"thread-destructor", thread_destructor},
	{"hand-over", hand_over},
	{"freed-by-poller", freed_by_poller},
	{"weave", weave},
	{"in-spells", in_spells},
	{"spin-together", spin_together},
	{},
};
