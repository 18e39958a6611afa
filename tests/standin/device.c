// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The two devices, their contexts and what can be asked of them. Each has one RoCE port. */
#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/standin/standin.h"

#undef ibv_query_port

/* compat.c has their older versions. */
__asm__(".symver ibv_get_device_list, ibv_get_device_list@@@IBVERBS_1.1");
__asm__(".symver ibv_free_device_list, ibv_free_device_list@@@IBVERBS_1.1");
__asm__(".symver ibv_get_device_name, ibv_get_device_name@@@IBVERBS_1.1");

enum {
	GID_TABLE_LENGTH = 4,
	GIDS_IN_USE = 2,
};

static const uint32_t vendor_ids[VENDOR_COUNT] = {[VENDOR_MLX5] = 0x02c9, [VENDOR_EFA] = 0x1d0f};

static struct ibv_device devices[VENDOR_COUNT] = {
	{.node_type = IBV_NODE_CA, .name = "standin0", .dev_name = "uverbs0"},
	{.node_type = IBV_NODE_CA, .name = "standin1", .dev_name = "uverbs1"},
};

enum vendor standin_device_vendor(struct ibv_device *device)
{
	return device - devices;
}

struct ibv_device **ibv_get_device_list(int *count)
{
	struct ibv_device **list = alloc_lines(sizeof(struct ibv_device * [VENDOR_COUNT + 1]));

	for (int i = 0; i < VENDOR_COUNT; i++)
		list[i] = &devices[i];
	if (count)
		*count = VENDOR_COUNT;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

int ibv_get_device_index(struct ibv_device *device)
{
	return standin_device_vendor(device);
}

static __be64 guid_of(enum vendor vendor)
{
	return htobe64(0x020000fffe000001 + vendor);
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	return guid_of(standin_device_vendor(device));
}

static void describe_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){
		.fw_ver = "1.0",
		.node_guid = guid_of(vendor_of(context)),
		.sys_image_guid = guid_of(vendor_of(context)),
		.vendor_id = vendor_ids[vendor_of(context)],
		.device_cap_flags =
			IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_XRC,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = 4096,
		.max_qp = MAX_OBJECTS,
		.max_qp_wr = MAX_WR,
		.max_sge = MAX_SGE,
		.max_sge_rd = MAX_SGE,
		.max_cq = MAX_OBJECTS,
		.max_cqe = MAX_CQE,
		.max_mr = MAX_OBJECTS,
		.max_pd = MAX_OBJECTS,
		.max_mw = MAX_OBJECTS,
		.max_ah = MAX_OBJECTS,
		.max_srq = MAX_OBJECTS,
		.max_srq_wr = MAX_WR,
		.max_srq_sge = MAX_SGE,
		.max_qp_rd_atom = 16,
		.max_qp_init_rd_atom = 16,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	};
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	describe_device(context, attr);
	return 0;
}

static void copy_sized(void *to, size_t to_size, const void *from, size_t from_size)
{
	memset(to, 0, to_size);
	memcpy(to, from, to_size < from_size ? to_size : from_size);
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	struct ibv_device_attr_ex all = {
		.completion_timestamp_mask = UINT64_MAX,
		.hca_core_clock = 1000000,
		.max_wq_type_rq = MAX_OBJECTS,
		.cq_mod_caps = {.max_cq_count = UINT16_MAX, .max_cq_period = 4095},
		.max_dm_size = MAX_DM_SIZE,
		.phys_port_cnt_ex = 1,
	};

	describe_device(context, &all.orig_attr);
	copy_sized(attr, size, &all, sizeof(all));
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	static const struct ibv_port_attr all = {
		.state = IBV_PORT_ACTIVE,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_1024,
		.gid_tbl_len = GID_TABLE_LENGTH,
		.max_msg_sz = 1 << 30,
		.pkey_tbl_len = 1,
		.active_width = 1,
		.active_speed = 1,
		.phys_state = 5,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};

	if (port != 1)
		return EINVAL;
	copy_sized(attr, size, &all, sizeof(all));
	return 0;
}

/* The exported call fills only the structure's first, frozen layout. */
int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr)
{
	return query_port(context, port, (struct ibv_port_attr *)attr,
			  offsetof(struct ibv_port_attr, port_cap_flags2));
}

/* GID 0 is link-local, and GID 1 is 192.0.2.1 or 192.0.2.2. */
static int describe_gid(struct ibv_context *context, uint32_t port, uint32_t index,
			struct ibv_gid_entry *entry)
{
	if (port != 1 || index >= GID_TABLE_LENGTH)
		return EINVAL;
	if (index >= GIDS_IN_USE)
		return ENODATA;
	*entry = (struct ibv_gid_entry){
		.gid_index = index, .port_num = port, .gid_type = IBV_GID_TYPE_ROCE_V2};
	if (index == 0) {
		entry->gid.global.subnet_prefix = htobe64(0xfe80ULL << 48);
		entry->gid.global.interface_id = guid_of(vendor_of(context));
	} else {
		entry->gid.global.interface_id = htobe64(0xffffc0000201 + vendor_of(context));
	}
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	struct ibv_gid_entry entry = {};

	if (describe_gid(context, port, index, &entry) == EINVAL)
		return -1;
	*gid = entry.gid;
	return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	return describe_gid(context, port, index, entry);
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t max_entries, uint32_t flags, size_t entry_size)
{
	if (max_entries < GIDS_IN_USE)
		return -EINVAL;
	for (int i = 0; i < GIDS_IN_USE; i++)
		describe_gid(context, 1, i, (void *)((char *)entries + i * entry_size));
	return GIDS_IN_USE;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
	if (port != 1 || index)
		return -1;
	*pkey = 0xffff;
	return 0;
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port, __be16 pkey)
{
	return port == 1 && pkey == 0xffff ? 0 : -1;
}

static struct ibv_context *make_context(enum vendor vendor, int cmd_fd)
{
	struct context *context;
	struct verbs_context *verbs;
	int async[2];

	if (pipe2(async, O_CLOEXEC))
		return NULL;
	context = alloc_lines(sizeof(*context));
	context->vendor = vendor;
	context->async_writer = async[1];
	verbs = &context->verbs;
	verbs->sz = sizeof(*verbs);
	verbs->context = (struct ibv_context){
		.device = &devices[vendor],
		.ops = vendor_ops[vendor].context,
		.cmd_fd = cmd_fd,
		.async_fd = async[0],
		.num_comp_vectors = 2,
		.abi_compat = __VERBS_ABI_IS_EXTENDED,
	};
	verbs->query_port = query_port;
	verbs->query_device_ex = query_device_ex;
	verbs->create_cq_ex = vendor_ops[vendor].create_cq_ex;
	verbs->create_qp_ex = vendor_ops[vendor].create_qp_ex;
	memory_set_ops(verbs);
	cq_set_ops(verbs);
	receive_set_ops(verbs);
	qp_set_ops(verbs);
	/* As in an old release, the table ends early. What lies past its end is not to be touched. */
	if (vendor == VENDOR_EFA)
		verbs->sz -= offsetof(struct verbs_context, modify_cq);
	return &verbs->context;
}

/* The command descriptor is a file that holds the device's index, for ibv_import_device. */
struct ibv_context *standin_open(struct ibv_device *device)
{
	uint8_t vendor = standin_device_vendor(device);
	struct ibv_context *context = NULL;
	int fd = memfd_create(device->dev_name, MFD_CLOEXEC);

	if (fd < 0)
		return NULL;
	if (write(fd, &vendor, 1) == 1)
		context = make_context(vendor, fd);
	if (!context)
		close(fd);
	return context;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	return standin_open(device);
}

struct ibv_context *ibv_import_device(int cmd_fd)
{
	uint8_t vendor;

	if (pread(cmd_fd, &vendor, 1, 0) != 1 || vendor >= VENDOR_COUNT)
		return fail_with(EINVAL);
	return make_context(vendor, cmd_fd);
}

int ibv_close_device(struct ibv_context *context)
{
	close(context->cmd_fd);
	close(context->async_fd);
	close(to_context(context)->async_writer);
	free(to_context(context));
	return 0;
}

int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
	static _Thread_local char text[32];

	snprintf(text, sizeof(text), "status %d", status);
	return text;
}
