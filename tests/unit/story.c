// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "tests/unit/story.h"

#include <glib/gstdio.h>

#include "tests/unit/written.h"

#define PACKET_BYTES 65536

static struct {
	struct written *streams[STORY_MAX_HOSTS], *current;
	uint64_t time;
	int64_t skews[STORY_MAX_HOSTS];
	char *dirs[STORY_MAX_HOSTS + 1];
	struct trace *trace;
} story;

void story_as(unsigned int host, uint32_t pid)
{
	if (!story.streams[host])
		story.streams[host] = written_new(host, 0);
	story.current = story.streams[host];
	story.current->origin = (struct event_origin){pid, pid, pid};
}

void story_thread(uint32_t thread)
{
	story.current->origin.thread = thread;
}

void story_wait(uint64_t ns)
{
	story.time += ns;
}

void story_skew(unsigned int host, int64_t ns)
{
	story.skews[host] = ns;
}

void story_add(enum event_id id, const void *data)
{
	story_wait(1000);
	written_add(story.current, story.time, id, data);
	if (story.current->bytes->len - story.current->packet_start > PACKET_BYTES)
		written_end_packet(story.current);
}

struct trace *story_open(void)
{
	char **dir = story.dirs;

	for (unsigned int host = 0; host < STORY_MAX_HOSTS; host++) {
		if (!story.streams[host])
			continue;
		*dir = g_dir_make_tmp(NULL, NULL);
		written_metadata(*dir, (struct written_as){host, host, story.skews[host]});
		written_save(story.streams[host], *dir++);
	}
	story.trace = trace_open(story.dirs, NULL);
	assert_non_null(story.trace);
	return story.trace;
}

int story_teardown(void **state)
{
	if (story.trace)
		trace_close(story.trace);
	for (char **dir = story.dirs; *dir; dir++) {
		g_autofree char *metadata = g_build_filename(*dir, "metadata", NULL);
		g_autofree char *stream = g_build_filename(*dir, "stream_0", NULL);

		g_remove(metadata);
		g_remove(stream);
		g_remove(*dir);
		g_free(*dir);
	}
	memset(&story, 0, sizeof(story));
	return 0;
}

static void set_gid(char *gid, unsigned int host)
{
	g_snprintf(gid, sizeof((struct ev_gid){}.gid), "::ffff:192.0.2.%u", host);
}

void story_qp(uint32_t id, uint32_t qp_num, uint32_t srq_id)
{
	TELL(qp_create, .qp_id = id, .qp_num = qp_num, .qp_type = IBV_QPT_RC, .pd_id = PD,
	     .send_cq_id = CQ, .recv_cq_id = CQ, .srq_id = srq_id, .max_send_wr = 64,
	     .max_recv_wr = 64, .max_send_sge = 1, .max_recv_sge = 1,
	     .res.call = CALL_ibv_create_qp);
}

void story_mr(uint32_t id, uint32_t key, uint64_t caller)
{
	TELL(mr_alloc, .mr_id = id, .pd_id = PD, .addr = MR_START, .iova = MR_START,
	     .length = MR_LENGTH, .access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
	     .lkey = key, .rkey = key, .res = {CALL_ibv_reg_mr, .caller = caller});
}

void story_end(unsigned int host, uint32_t pid)
{
	struct ev_gid gid = {.dev_id = DEVICE, .port_num = 1};

	story_as(host, pid);
	TELL(device_open, .dev_id = DEVICE, .name = "dev0", .res.call = CALL_ibv_open_device);
	set_gid(gid.gid, host);
	story_add(EV_gid, &gid);
	TELL(pd_alloc, .pd_id = PD, .on.dev_id = DEVICE, .res.call = CALL_ibv_alloc_pd);
	TELL(channel_create, CHANNEL, DEVICE, .res.call = CALL_ibv_create_comp_channel);
	TELL(cq_alloc, .cq_id = CQ, .cqe = 255, .channel_id = CHANNEL, .on.dev_id = DEVICE,
	     .res.call = CALL_ibv_create_cq);
	story_qp(QP, QP_NUM, 0);
	story_mr(MR, MR_KEY, 0x40);
}

void story_connect(unsigned int to_host, uint32_t dest_qp_num)
{
	struct ev_qp_modify modify = {
		.qp_id = QP,
		.qp_state = IBV_QPS_RTS,
		.attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_DEST_QPN | IBV_QP_RNR_RETRY,
		.dest_qp_num = dest_qp_num,
		.rnr_retry = 7,
		.ah.is_global = 1,
	};

	set_gid(modify.ah.dgid, to_host);
	story_add(EV_qp_modify, &modify);
}

static void add_with_sge(enum event_id id, const void *post, struct event_sge sge)
{
	char event[EVENT_MAX_SIZE];

	memcpy(event, post, event_descs[id].size);
	sge_put(event + event_descs[id].size, 1, 0, sge);
	story_add(id, event);
}

void story_send(struct ev_post_send post, uint32_t length)
{
	post.num_sge = 1;
	post.remote_addr = post.remote_addr ?: MR_START;
	post.rkey = post.rkey ?: MR_KEY;
	add_with_sge(EV_post_send, &post, (struct event_sge){MR_START, length, MR_KEY});
}

void story_receive(enum event_id id, uint32_t queue_id, uint64_t wr_id, struct event_sge sge)
{
	add_with_sge(id, &(struct ev_post_recv){queue_id, wr_id, .num_sge = 1}, sge);
}

void story_complete(uint64_t wr_id, enum ibv_wc_status status, enum ibv_wc_opcode opcode,
		    uint32_t qp_num)
{
	TELL(cq_poll, CQ, 1, 1);
	TELL(completion, CQ, wr_id, status, opcode, .qp_num = qp_num);
}
