// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Enough of librdmacm to time its calls: every address resolves at once, to the first device.
 * A channel is a pipe of pointers to events; fetch an id's events before destroying it.
 */
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <unistd.h>

struct channel {
	struct rdma_event_channel rdma;
	int writer;
};

static struct ibv_context *verbs;

static void open_first_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	verbs = ibv_open_device(list[0]);
	ibv_free_device_list(list);
}

static int fail_with(int error)
{
	errno = error;
	return -1;
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct channel *channel = malloc(sizeof(*channel));
	int fds[2];

	if (!channel || pipe2(fds, O_CLOEXEC)) {
		free(channel);
		return NULL;
	}
	channel->rdma.fd = fds[0];
	channel->writer = fds[1];
	return &channel->rdma;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	close(channel->fd);
	close(((struct channel *)channel)->writer);
	free(channel);
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space space)
{
	if (!channel)
		return fail_with(EOPNOTSUPP);
	*id = malloc(sizeof(**id));
	if (!*id)
		return -1;
	**id = (struct rdma_cm_id){
		.channel = channel,
		.context = context,
		.ps = space,
		.qp_type = space == RDMA_PS_TCP ? IBV_QPT_RC : IBV_QPT_UD,
	};
	return 0;
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
	free(id);
	return 0;
}

static size_t length_of(const struct sockaddr *address)
{
	return address->sa_family == AF_INET ? sizeof(struct sockaddr_in)
					     : sizeof(struct sockaddr_in6);
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *source, struct sockaddr *destination,
		      int timeout_ms)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct rdma_cm_event *event;

	if (destination->sa_family != AF_INET && destination->sa_family != AF_INET6)
		return fail_with(EAFNOSUPPORT);
	pthread_once(&once, open_first_device);
	event = calloc(1, sizeof(*event));
	if (!event)
		return -1;
	if (!source)
		source = destination;
	memcpy(&id->route.addr.src_storage, source, length_of(source));
	memcpy(&id->route.addr.dst_storage, destination, length_of(destination));
	event->id = id;
	event->event = RDMA_CM_EVENT_ADDR_RESOLVED;
	if (write(((struct channel *)id->channel)->writer, &event, sizeof(void *)) < 0) {
		free(event);
		return -1;
	}
	return 0;
}

/* As in librdmacm, the id learns its device when the event is fetched. */
int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	if (read(channel->fd, event, sizeof(void *)) != sizeof(void *))
		return -1;
	(*event)->id->verbs = verbs;
	(*event)->id->port_num = 1;
	return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	if (!event)
		return fail_with(EINVAL);
	free(event);
	return 0;
}
