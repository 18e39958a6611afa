// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Completion channels and async events. Both are pipes, so that poll(2), O_NONBLOCK, signals and
 * cancellation act as on the kernel's descriptors. An event whose object has died is skipped.
 */
#include <fcntl.h>
#include <unistd.h>

#include "tests/standin/standin.h"

struct channel {
	struct ibv_comp_channel ibv;
	int writer;
};

struct message {
	uint64_t ready_ns;
	uint32_t ticket;
	enum ibv_event_type type;
};

static void send_message(int fd, struct message message)
{
	if (write(fd, &message, sizeof(message)) != sizeof(message))
		abort();
}

static void count_events(pthread_mutex_t *mutex, pthread_cond_t *cond, uint32_t *counter,
			 uint32_t count)
{
	pthread_mutex_lock(mutex);
	*counter += count;
	pthread_cond_broadcast(cond);
	pthread_mutex_unlock(mutex);
}

/* Like libibverbs, waits for equality: acknowledging too often hangs as well. */
void wait_for_acks(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *acked,
		   const uint32_t *fetched)
{
	pthread_mutex_lock(mutex);
	while (*acked != *fetched)
		pthread_cond_wait(cond, mutex);
	pthread_mutex_unlock(mutex);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct channel *channel;
	int fds[2];

	if (pipe2(fds, O_CLOEXEC))
		return NULL;
	channel = alloc_lines(sizeof(*channel));
	channel->ibv.context = context;
	channel->ibv.fd = fds[0];
	channel->writer = fds[1];
	return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	if (channel->refcnt)
		return EBUSY;
	close(channel->fd);
	close(((struct channel *)channel)->writer);
	free(channel);
	return 0;
}

void raise_completion(struct cq *cq, uint64_t ready_ns)
{
	send_message(((struct channel *)cq->ibv.channel)->writer,
		     (struct message){.ready_ns = ready_ns, .ticket = ticket_of(cq->ibv.handle)});
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **ibv, void **cq_context)
{
	struct message message;
	struct timespec ready;
	struct cq *cq;

	do {
		if (read(channel->fd, &message, sizeof(message)) != sizeof(message))
			return -1;
		cq = ticket_find(KIND_CQ, message.ticket);
	} while (!cq);
	ready.tv_sec = (time_t)(message.ready_ns / 1000000000);
	ready.tv_nsec = (long)(message.ready_ns % 1000000000);
	while (settings.delay_ns && now_ns() < message.ready_ns)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &ready, NULL);
	count_events(&cq->ibv.mutex, &cq->ibv.cond, &cq->comp_events_fetched, 1);
	*ibv = &cq->ibv;
	*cq_context = cq->ibv.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int count)
{
	count_events(&cq->mutex, &cq->cond, &cq->comp_events_completed, count);
}

void raise_async(struct ibv_context *context, enum ibv_event_type type, uint32_t handle)
{
	send_message(to_context(context)->async_writer,
		     (struct message){.ticket = ticket_of(handle), .type = type});
}

static enum kind subject_of(enum ibv_event_type type)
{
	if (type == IBV_EVENT_CQ_ERR)
		return KIND_CQ;
	return type == IBV_EVENT_SRQ_LIMIT_REACHED ? KIND_SRQ : KIND_QP;
}

static void count_async(struct ibv_async_event *event, bool acked)
{
	struct cq *cq = (struct cq *)event->element.cq;
	struct srq *srq = (struct srq *)event->element.srq;
	struct qp *qp = (struct qp *)event->element.qp;

	switch (subject_of(event->event_type)) {
	case KIND_CQ:
		count_events(&cq->ibv.mutex, &cq->ibv.cond,
			     acked ? &cq->ibv.async_events_completed : &cq->async_events_fetched,
			     1);
		break;
	case KIND_SRQ:
		count_events(&srq->ibv.mutex, &srq->ibv.cond,
			     acked ? &srq->ibv.events_completed : &srq->events_fetched, 1);
		break;
	default:
		count_events(&qp->ibv.mutex, &qp->ibv.cond,
			     acked ? &qp->ibv.events_completed : &qp->events_fetched, 1);
	}
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	struct message message;
	void *object;

	do {
		if (read(context->async_fd, &message, sizeof(message)) != sizeof(message))
			return -1;
		object = ticket_find(subject_of(message.type), message.ticket);
	} while (!object);
	/* The members of the union that we raise events for are all pointers. */
	event->element.qp = object;
	event->event_type = message.type;
	count_async(event, false);
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	count_async(event, true);
}
