// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Opening a device. It is described with queries only, on the program's own context. */
#include <arpa/inet.h>
#include <endian.h>
#include <net/if.h>
#include <stdlib.h>

#include "providers/trace/shim.h"

#define MAX_GIDS 4096

/* verbs.h makes this a macro for its inline caller. */
#undef ibv_query_port

struct object_table devices = OBJECT_TABLE(struct device);

void gid_to_text(const void *gid, char text[46])
{
	inet_ntop(AF_INET6, gid, text, INET6_ADDRSTRLEN);
}

static void describe_gids(struct device *device, struct ibv_context *context, size_t capacity)
{
	__typeof__(_ibv_query_gid_table) *query = UNWRAPPED(_ibv_query_gid_table, "IBVERBS_1.11");
	struct ibv_gid_entry *entries = calloc(capacity + 1, sizeof(*entries));
	ssize_t count =
		query && entries ? query(context, entries, capacity, 0, sizeof(*entries)) : 0;

	for (ssize_t i = 0; i < count; i++) {
		struct ev_gid event = {device->object.id, entries[i].port_num, entries[i].gid_index,
				       entries[i].gid_type};

		gid_to_text(&entries[i].gid, event.gid);
		if (entries[i].ndev_ifindex)
			if_indextoname(entries[i].ndev_ifindex, event.netdev);
		object_emit(device, i, EV_gid, &event);
	}
	free(entries);
}

void device_describe_ports(struct ibv_context *context)
{
	__typeof__(ibv_query_port) *query = UNWRAPPED(ibv_query_port, "IBVERBS_1.1");
	struct device *device = device_of(context);
	size_t gids = 0;

	if (!device || !query)
		return;
	runtime_lock();
	for (unsigned int port = 1; port <= device->num_ports; port++) {
		struct ibv_port_attr attr = {};

		if (query(context, port, (struct _compat_ibv_port_attr *)&attr))
			continue;
		object_emit(device, port, EV_port,
			    &(struct ev_port){device->object.id, port, attr.state, attr.link_layer,
					      attr.max_mtu, attr.active_mtu, attr.lid,
					      attr.gid_tbl_len});
		gids += attr.gid_tbl_len;
	}
	describe_gids(device, context, gids < MAX_GIDS ? gids : MAX_GIDS);
	runtime_unlock();
}

static void describe_limits(struct ibv_context *context, struct ev_device_open *event)
{
	__typeof__(ibv_query_device) *query = UNWRAPPED(ibv_query_device, "IBVERBS_1.1");
	struct ibv_device_attr attr;

	if (!query || query(context, &attr))
		return;
	event->guid = be64toh(attr.node_guid);
	event->vendor_id = attr.vendor_id;
	event->vendor_part_id = attr.vendor_part_id;
	event->num_ports = attr.phys_port_cnt;
	event->max_qp = attr.max_qp;
	event->max_qp_wr = attr.max_qp_wr;
	event->max_sge = attr.max_sge;
	event->max_cq = attr.max_cq;
	event->max_cqe = attr.max_cqe;
	event->max_mr = attr.max_mr;
	event->max_mr_size = attr.max_mr_size;
	event->max_pd = attr.max_pd;
	event->max_srq = attr.max_srq;
	event->max_srq_wr = attr.max_srq_wr;
	event->max_srq_sge = attr.max_srq_sge;
	event->max_qp_rd_atom = attr.max_qp_rd_atom;
	event->max_qp_init_rd_atom = attr.max_qp_init_rd_atom;
}

static void record_open(struct call *call, struct ibv_device *ibv_device,
			struct ibv_context *context)
{
	__typeof__(ibv_get_device_index) *index = UNWRAPPED(ibv_get_device_index, "IBVERBS_1.9");
	struct ev_device_open event = {.dev_index = -1, .res = call_pointer(call, context)};
	struct device *device = object_new(&devices, context, 0);

	if (ibv_device) {
		SET_TEXT(event.name, ibv_device->name);
		event.transport = ibv_device->transport_type;
		event.dev_index = index ? index(ibv_device) : -1;
	}
	if (device) {
		describe_limits(context, &event);
		device->index = event.dev_index;
		device->num_ports = event.num_ports;
		shim_save_context(device, context);
	}
	object_created(&devices, device, context, EV_device_open, &event);
	if (device) {
		shim_take_context(device, context);
		device_describe_ports(context);
	}
}

static void adopt_device(void *context)
{
	record_open(NULL, ((struct ibv_context *)context)->device, context);
}

struct device *device_of(struct ibv_context *context)
{
	return object_adopt(&devices, context, adopt_device);
}

struct ibv_context *device_opened(struct call *call, struct ibv_device *device,
				  struct ibv_context *context)
{
	call_pointer(call, context);
	/* A provider that uses verbs while it opens has had its context adopted already. */
	if (!call_is_nested(call) && !(context && shim_has_context(context)))
		record_open(call, context ? context->device : device, context);
	return context;
}

struct object_handle handle_on(struct ibv_context *context, const uint32_t *handle)
{
	struct device *device = device_of(context);

	return (struct object_handle){id_of(device), device ? device->index : -1,
				      handle ? *handle : EVENT_UNKNOWN};
}

int bypassed(struct call *call, void *object, int status)
{
	struct ev_bypass event = {.object_id = id_of(object), .res = call_status(call, status)};

	if (!status)
		object_emit(object, 0, EV_bypass, &event);
	return status;
}

WRAP(struct ibv_device **, ibv_get_device_list, "@@IBVERBS_1.1", (int *num_devices))
{
	TRACED_CALL(ibv_get_device_list);
	struct ibv_device **list = REAL(ibv_get_device_list)(num_devices);
	struct ev_device_list event = {.res = call_pointer(&call, list)};

	while (list && list[event.count])
		event.count++;
	emit(EV_device_list, &event);
	return list;
}

WRAP(struct ibv_context *, ibv_open_device, "@@IBVERBS_1.1", (struct ibv_device * device))
{
	TRACED_CREATE(ibv_open_device, devices);

	return device_opened(&call, device, REAL(ibv_open_device)(device));
}

WRAP(struct ibv_context *, ibv_import_device, "@IBVERBS_1.10", (int cmd_fd))
{
	TRACED_CREATE(ibv_import_device, devices);

	return device_opened(&call, NULL, REAL(ibv_import_device)(cmd_fd));
}

WRAP(int, ibv_close_device, "@@IBVERBS_1.1", (struct ibv_context * context))
{
	TRACED_CALL(ibv_close_device);
	struct device *device = object_find(&devices, context);
	uint32_t dev_id = id_of(device);
	int status = object_destroy_ended(&call, &devices, device, EV_device_close,
					  REAL(ibv_close_device)(context));

	if (!status && dev_id)
		object_release_device(dev_id);
	return status;
}
