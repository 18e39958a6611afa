// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/session.h"

#include <inttypes.h>
#include <lttng/lttng.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "recorder/daemon.h"
#include "recorder/error.h"

#define CHANNEL "rdmatrace"
#define SUBBUFFERS 4
/* The largest event must fit in one. */
#define MIN_SUBBUFFER ((uint64_t)8 << 10)
#define CONTROL_PATH_BUFFERS ((uint64_t)32 << 20)
#define DATA_PATH_BUFFERS ((uint64_t)256 << 20)
/* How much a killed daemon or a full disk can take with it. */
#define FLUSH_US 200000
#define BLOCK_US 1000000
#define REGISTER_US 8000000

static bool checked(int result, const char *step, GError **error)
{
	return result >= 0 || FAIL(error, "LTTng could not %s: %s", step, lttng_strerror(result));
}

/* Buffers are per CPU and live in /dev/shm. If they do not fit, LTTng records nothing, silently. */
bool session_buffer_size(uint32_t options, uint64_t *size, GError **error)
{
	uint64_t total = options & OPTION_LTTNG_ONLY ? DATA_PATH_BUFFERS : CONTROL_PATH_BUFFERS;
	uint64_t count = (uint64_t)SUBBUFFERS * get_nprocs_conf(), room = UINT64_MAX;
	struct rlimit file_size;
	struct statvfs shm;

	if (!statvfs("/dev/shm", &shm) && shm.f_blocks)
		room = shm.f_bavail * shm.f_frsize;
	/* Half as much again, for each buffer's own pages and for the metadata. */
	if (room < count * MIN_SUBBUFFER * 3 / 2 + (1 << 20))
		return FAIL(error,
			    "/dev/shm has no room for LTTng's buffers; free some, or enlarge it");
	/* The rest is the program's. */
	total = MIN(total, room / 4);
	/* Each CPU's buffer is a file, which a daemon that we start must be allowed to make. */
	if (!getrlimit(RLIMIT_FSIZE, &file_size) && file_size.rlim_cur < 2 * total)
		total = MIN(total, file_size.rlim_cur / 2 * get_nprocs_conf());
	for (*size = MIN_SUBBUFFER * count; 2 * *size <= total;)
		*size *= 2;
	return true;
}

static bool add_channel(struct lttng_handle *handle, const struct session *session, GError **error)
{
	struct lttng_channel *channel = lttng_channel_create(&handle->domain);
	uint64_t size = 0;

	if (!session_buffer_size(session->run.options, &size, error))
		return false;
	channel->attr.subbuf_size = size / SUBBUFFERS / get_nprocs_conf();
	g_strlcpy(channel->name, CHANNEL, sizeof(channel->name));
	channel->attr.overwrite = 0;
	channel->attr.num_subbuf = SUBBUFFERS;
	channel->attr.switch_timer_interval = FLUSH_US;
	if (session->run.options & OPTION_LOSSLESS)
		lttng_channel_set_blocking_timeout(channel, BLOCK_US);
	if (!checked(lttng_enable_channel(handle, channel), "make a channel", error))
		return false;
	/* Without a timer of its own the metadata is written last, and all depends on a clean end. */
	channel = lttng_channel_create(&handle->domain);
	g_strlcpy(channel->name, "metadata", sizeof(channel->name));
	channel->attr.subbuf_size = 4096;
	channel->attr.num_subbuf = 32;
	channel->attr.switch_timer_interval = FLUSH_US;
	return checked(lttng_enable_channel(handle, channel), "time the metadata", error);
}

/* Buffers are per user, so the filter is what keeps that user's other processes out. */
static bool enable(struct lttng_handle *handle, const struct session *session, const char *provider,
		   const char *name, GError **error)
{
	g_autofree char *filter = session->pid
					  ? g_strdup_printf("pid == %d", session->pid)
					  : g_strdup_printf("run == %" PRIu64, session->run.token);
	struct lttng_event *event = lttng_event_create();

	g_snprintf(event->name, sizeof(event->name), "%s:%s", provider, name);
	event->type = LTTNG_EVENT_TRACEPOINT;
	event->loglevel = -1;
	return checked(lttng_enable_event_with_filter(handle, event, CHANNEL, filter),
		       "enable the events", error);
}

/* A process that was started under the recorder leaves out the unwanted classes itself. */
static bool enable_events(struct lttng_handle *handle, const struct session *session,
			  GError **error)
{
	if (!session->pid || session->run.classes == CLASS_ALL)
		return enable(handle, session, "rdma_*", "*", error) &&
		       enable(handle, session, "ib_*mad", "*", error);
	for (const struct event_desc *desc = event_descs; desc < event_descs + EVENT_COUNT; desc++)
		if ((desc->class & session->run.classes) &&
		    !enable(handle, session, desc->provider, desc->name, error))
			return false;
	return true;
}

static bool is_registered(struct lttng_handle *handle, pid_t pid)
{
	struct lttng_event *events = NULL;
	int count = lttng_list_tracepoints(handle, &events), i = 0;

	while (i < count && events[i].pid != pid)
		i++;
	free(events);
	return i < count;
}

/* A process that has seen a daemon go tries again only every five seconds. */
static bool await_process(struct lttng_handle *handle, pid_t pid, GError **error)
{
	int64_t deadline = g_get_monotonic_time() + REGISTER_US;

	while (pid && !is_registered(handle, pid)) {
		if (g_get_monotonic_time() > deadline)
			return FAIL(error,
				    "process %d did not reach LTTng's daemon; if it is stopped, "
				    "continue it, and give this command its HOME and LTTNG_HOME",
				    pid);
		g_usleep(20000);
	}
	return true;
}

/* A job's process ends with it, and so frees what it allocated. */
bool session_start(void *arg, GError **error)
{
	struct lttng_domain domain = {.type = LTTNG_DOMAIN_UST, .buf_type = LTTNG_BUFFER_PER_UID};
	const struct session *session = arg;
	g_autofree char *name = session_name(session->run.token);
	struct lttng_session_descriptor *descriptor =
		session->streamed
			? lttng_session_descriptor_network_create(name, session->output, NULL)
			: lttng_session_descriptor_local_create(name, session->output);
	struct lttng_handle *handle;
	int created;

	if (!descriptor)
		return FAIL(error, "LTTng cannot write to '%s'%s", session->output,
			    session->streamed ? "; give net://HOST[:PORT[:PORT]][/PATH]" : "");
	created = lttng_create_session_ext(descriptor);
	if (!checked(created == LTTNG_OK ? 0 : -created, "make a session", error))
		return false;
	handle = lttng_create_handle(name, &domain);
	return await_process(handle, session->awaited, error) &&
	       add_channel(handle, session, error) && enable_events(handle, session, error) &&
	       checked(lttng_start_tracing(name), "start", error);
}

/* A session stops without complaint even so. A listing asks the consumer for its counters. */
static bool consumer_has_died(const char *name)
{
	struct lttng_domain domain = {.type = LTTNG_DOMAIN_UST, .buf_type = LTTNG_BUFFER_PER_UID};
	struct lttng_channel *channels;

	return lttng_list_channels(lttng_create_handle(name, &domain), &channels) < 0;
}

/* lttng_destroy_session() would wait in steps of half a second. */
bool session_finish(void *arg, GError **error)
{
	const struct session *session = arg;
	g_autofree char *name = session_name(session->run.token);
	int result = lttng_stop_tracing_no_wait(name);
	bool died;

	if (result >= 0)
		while ((result = lttng_data_pending(name)) > 0)
			g_usleep(2000);
	died = result >= 0 && consumer_has_died(name);
	/* Only the closing of its folder on the relay shows whether that is still there. */
	if (!session->streamed)
		lttng_destroy_session_no_wait(name);
	else if (lttng_destroy_session(name) < 0 && !died)
		return FAIL(error,
			    "the connection to lttng-relayd broke, so the trace there ends early");
	return died ? FAIL(error, "LTTng's consumer daemon died")
		    : checked(result, "finish the trace", error);
}
