// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Agents and their MADs. Only the common header is read: an SMP's M_Key lies just past it. */
#include <endian.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>

#include "libibumad/port.h"
#include "libibverbs/objects.h"

/* The kernel's limit for one descriptor. */
#define MAX_AGENTS 32

struct agent {
	struct object object;
	struct mad_agent mad;
};

static struct object_table agents = OBJECT_TABLE(struct agent);
/* The receiving side of each descriptor. */
static struct object_table ports = OBJECT_TABLE(struct channel);

#define TRACED_MAD_CALL(name, ...) \
	runtime_start(); \
	if (!runtime_records(CLASS_MAD)) \
		return REAL(name)(__VA_ARGS__); \
	TRACED_CALL(name)

static const void *key_of(int fd, int agent_id)
{
	return (void *)(((uintptr_t)(unsigned int)fd + 1) << 32 | (unsigned int)agent_id);
}

/* These calls give a descriptor or an id, or else a negative errno. */
static int failure(int returned)
{
	return returned < 0 ? returned : 0;
}

static int port_opened(struct call *call, int fd)
{
	call_return(call, 0, failure(fd));
	if (fd >= 0)
		object_publish(&ports, object_new_unnamed(&ports), key_of(fd, 0));
	return fd;
}

WRAP(int, umad_open_port, "@@IBUMAD_1.0", (const char *device, int port))
{
	TRACED_MAD_CALL(umad_open_port, device, port);

	return port_opened(&call, REAL(umad_open_port)(device, port));
}

WRAP(int, umad_open_smi_port, "@IBUMAD_1.3", (const char *device, int port))
{
	TRACED_MAD_CALL(umad_open_smi_port, device, port);

	return port_opened(&call, REAL(umad_open_smi_port)(device, port));
}

/* `registered` is the library's agent id, or a negative errno. */
static int agent_registered(struct call *call, int fd, uint8_t class, uint8_t version,
			    int registered)
{
	struct ev_ib_mad_create_agent event = {.res = call_status(call, failure(registered))};
	const void *key = registered < 0 ? NULL : key_of(fd, registered);
	struct agent *agent = object_new(&agents, key, 0);
	struct umad_place place;

	runtime_lock();
	place = umad_place_of(fd);
	runtime_unlock();
	event.agent = (struct mad_agent){id_of(agent), place.dev_index, place.port_num, 0,
					 class,	       version};
	if (agent)
		agent->mad = event.agent;
	object_created(&agents, agent, key, EV_ib_mad_create_agent, &event);
	return registered;
}

WRAP(int, umad_register, "@@IBUMAD_1.0",
     (int fd, int class, int version, uint8_t rmpp, long *methods))
{
	TRACED_MAD_CALL(umad_register, fd, class, version, rmpp, methods);

	return agent_registered(&call, fd, class, version,
				REAL(umad_register)(fd, class, version, rmpp, methods));
}

WRAP(int, umad_register_oui, "@@IBUMAD_1.0",
     (int fd, int class, uint8_t rmpp, uint8_t *oui, long *methods))
{
	TRACED_MAD_CALL(umad_register_oui, fd, class, rmpp, oui, methods);

	return agent_registered(&call, fd, class, 1,
				REAL(umad_register_oui)(fd, class, rmpp, oui, methods));
}

/* This one returns a positive errno. */
WRAP(int, umad_register2, "@@IBUMAD_1.0", (int fd, struct umad_reg_attr *attr, uint32_t *agent_id))
{
	TRACED_MAD_CALL(umad_register2, fd, attr, agent_id);
	int status = REAL(umad_register2)(fd, attr, agent_id);

	call_status(&call, status);
	agent_registered(&call, fd, attr ? attr->mgmt_class : 0,
			 attr ? attr->mgmt_class_version : 0, status ? -1 : (int)*agent_id);
	return status;
}

static struct mad_agent describe_agent(const struct agent *agent)
{
	struct mad_agent mad = {.dev_index = -1};

	runtime_lock();
	if (agent)
		mad = agent->mad;
	runtime_unlock();
	return mad;
}

static void agent_unregistered(struct agent *agent, struct call_result result)
{
	object_destroyed(&agents, agent, EV_ib_mad_unregister_agent,
			 &(struct ev_ib_mad_unregister_agent){describe_agent(agent), result});
}

WRAP(int, umad_unregister, "@@IBUMAD_1.0", (int fd, int agent_id))
{
	TRACED_MAD_CALL(umad_unregister, fd, agent_id);
	struct agent *agent = object_find(&agents, key_of(fd, agent_id));
	int status = REAL(umad_unregister)(fd, agent_id);

	agent_unregistered(agent, call_status(&call, status));
	return status;
}

WRAP(int, umad_close_port, "@@IBUMAD_1.0", (int fd))
{
	TRACED_MAD_CALL(umad_close_port, fd);
	void *port = object_find(&ports, key_of(fd, 0));
	struct agent *left[MAX_AGENTS];
	int status;

	for (int i = 0; i < MAX_AGENTS; i++)
		left[i] = object_find(&agents, key_of(fd, i));
	status = REAL(umad_close_port)(fd);
	call_status(&call, status);
	for (int i = 0; i < MAX_AGENTS; i++)
		if (left[i])
			agent_unregistered(left[i],
					   (struct call_result){CALL_umad_close_port,
								.caller = call.result.caller});
	object_release(&ports, port);
	return call_return(&call, 0, status);
}

/* The size of the header before the MAD depends on the kernel, so the library is asked for it. */
static struct umad_header describe_mad(const struct mad_agent *agent,
				       const struct ib_user_mad *umad, int length)
{
	size_t (*size_of_header)(void) = UNWRAPPED(umad_size, "IBUMAD_1.0");
	size_t size = size_of_header ? size_of_header() : sizeof(*umad);
	const ib_mad_addr_t *addr = &umad->addr;
	struct umad_hdr mad = {};
	struct umad_header header;

	if (length >= (int)sizeof(mad))
		memcpy(&mad, (const char *)umad + size, sizeof(mad));
	header = (struct umad_header){
		.agent_id = agent->agent_id,
		.dev_index = agent->dev_index,
		.port_num = agent->port_num,
		.id = umad->agent_id,
		.status = umad->status,
		.timeout_ms = umad->timeout_ms,
		.retires = umad->retries,
		.length = size + length,
		.qpn = be32toh(addr->qpn),
		.qkey = be32toh(addr->qkey),
		.lid = be16toh(addr->lid),
		.sl = addr->sl,
		.path_bits = addr->path_bits,
		.grh_present = addr->grh_present,
		.gid_index = addr->gid_index,
		.hop_limit = addr->hop_limit,
		.traffic_class = addr->traffic_class,
		.flow_label = be32toh(addr->flow_label),
		.pkey_index = size == sizeof(*umad) ? addr->pkey_index : 0,
		.base_version = mad.base_version,
		.mgmt_class = mad.mgmt_class,
		.class_version = mad.class_version,
		.method = mad.method,
		.mad_status = be16toh(mad.status),
		.class_specific = be16toh(mad.class_specific),
		.tid = be64toh(mad.tid),
		.attr_id = be16toh(mad.attr_id),
		.attr_mod = be32toh(mad.attr_mod),
	};
	gid_to_text(addr->gid, header.gid);
	return header;
}

WRAP(int, umad_send, "@@IBUMAD_1.0",
     (int fd, int agent_id, void *umad, int length, int timeout_ms, int retries))
{
	TRACED_MAD_CALL(umad_send, fd, agent_id, umad, length, timeout_ms, retries);
	struct mad_agent agent = describe_agent(object_find(&agents, key_of(fd, agent_id)));
	/* Read first: the thread that receives the answer may free the buffer. */
	struct ev_ib_umad_write event = {describe_mad(&agent, umad, length)};
	int status = REAL(umad_send)(fd, agent_id, umad, length, timeout_ms, retries);

	/* The status is always -EIO; errno has the cause. */
	event.res = call_status(&call, status ? -1 : 0);
	event.mad.id = agent_id;
	event.mad.status = 0;
	event.mad.timeout_ms = timeout_ms;
	event.mad.retires = retries;
	emit(EV_ib_umad_write, &event);
	if (!status)
		emit(EV_ib_mad_send_done_agent, &agent);
	return status;
}

static void mad_received(struct call *call, struct agent *agent, const void *umad, int length)
{
	struct mad_agent mad = describe_agent(agent);
	struct ev_ib_umad_read_recv event = {describe_mad(&mad, umad, length), call->result};

	if (event.mad.status) {
		emit(EV_ib_umad_read_send, &event);
		return;
	}
	/* The kernel puts the agent's number in the top half of a request's TID; a response shows it. */
	if (agent && (event.mad.method & UMAD_METHOD_RESP_MASK)) {
		runtime_lock();
		agent->mad.hi_tid = mad.hi_tid = event.mad.tid >> 32;
		runtime_unlock();
	}
	emit(EV_ib_mad_recv_done_agent, &mad);
	emit(EV_ib_umad_read_recv, &event);
}

WRAP(int, umad_recv, "@@IBUMAD_1.0", (int fd, void *umad, int *length, int timeout_ms))
{
	TRACED_MAD_CALL(umad_recv, fd, umad, length, timeout_ms);
	struct channel *port = object_find(&ports, key_of(fd, 0));
	int returned;

	if (timeout_ms < 0)
		call_enter(&call, 0);
	returned = REAL(umad_recv)(fd, umad, length, timeout_ms);
	if (call_fetched(&call, port ? &port->source : NULL, 0, failure(returned)))
		mad_received(&call, object_find(&agents, key_of(fd, returned)), umad, *length);
	return returned;
}
