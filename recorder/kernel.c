// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/kernel.h"

#include <kbuffer.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "recorder/error.h"
#include "recorder/kernel_format.h"
#include "recorder/kernel_instance.h"

/* Each look costs a system call for every CPU. */
#define PAUSE_NS (10 * NS_PER_MS)
/* So that a busy CPU cannot keep the recorder from the others, or from the rings. */
#define PAGES_AT_ONCE 256
/* The kernel's ids for events have 16 bits. */
#define KERNEL_TYPES (UINT16_MAX + 1)

static const char *const systems[] = {
	"rdma_core", "rdma_cma", "ib_cma", "ib_mad", "ib_umad", "ib_uverbs", "rdma_ucm",
};

/* How each of ftrace's records begins. */
struct common_fields {
	uint16_t type;
	uint8_t flags;
	uint8_t preempt_count;
	uint32_t pid;
} PACKED;

struct cpu {
	/* NULL until it has had an event. */
	struct stream *stream;
	/* Of those that the kernel has counted, how many the trace has too. */
	uint64_t lost;
};

struct kernel {
	struct recorder *recorder;
	struct instance instance;
	struct folder folder;
	struct streams streams;
	struct cpu *cpus;
	struct kbuffer *parser;
	char *page;
	uint64_t next_drain;
	/* By our id, and our id by the kernel's. Ours start after that of `lost`, and wrap around. */
	struct kernel_format *formats[UINT8_MAX + 1];
	uint8_t ids[KERNEL_TYPES];
	uint8_t last_id;
	/* The kernel has refused to enable it, or has too many events for a trace. */
	bool given_up[G_N_ELEMENTS(systems)];
};

static bool declares_the_same(const struct kernel_format *a, const struct kernel_format *b)
{
	g_autoptr(GString) left = g_string_new(NULL), right = g_string_new(NULL);

	kernel_format_declare(a, 0, left);
	kernel_format_declare(b, 0, right);
	return g_string_equal(left, right);
}

/* Takes the format. A module that is loaded again has its old events under new types. */
static bool add_format(struct kernel *kernel, struct kernel_format *format, GString *metadata)
{
	size_t id = 0;

	while (id < G_N_ELEMENTS(kernel->formats) &&
	       !(kernel->formats[id] && !strcmp(kernel->formats[id]->name, format->name) &&
		 declares_the_same(kernel->formats[id], format)))
		id++;
	if (id < G_N_ELEMENTS(kernel->formats)) {
		kernel_format_free(kernel->formats[id]);
	} else if ((uint8_t)(kernel->last_id + 1) != EV_lost && format->size <= EVENT_MAX_TAIL) {
		id = ++kernel->last_id;
		kernel_format_declare(format, id, metadata);
	} else {
		kernel_format_free(format);
		return false;
	}
	kernel->formats[id] = format;
	kernel->ids[format->type % KERNEL_TYPES] = id;
	return true;
}

/* The metadata comes first, so that the trace never holds an event that it does not declare. */
static bool enable(struct kernel *kernel, const char *system)
{
	char **events = tracefs_system_events(NULL, system);
	g_autoptr(GString) metadata = g_string_new(NULL);
	g_autofree char *switch_file = g_strdup_printf("events/%s/enable", system);
	bool known = true;

	for (char **event = events; known && event && *event; event++) {
		g_autofree char *file =
			tracefs_event_file_read(NULL, system, *event, "format", NULL);
		struct kernel_format *format = file ? kernel_format_new(file) : NULL;

		known = format && add_format(kernel, format, metadata);
	}
	tracefs_list_free(events);
	return folder_declare(&kernel->folder, metadata->str) && known &&
	       tracefs_instance_file_write(kernel->instance.tracefs, switch_file, "1") > 0;
}

/* Returns how many are being recorded. */
static unsigned int enable_systems(struct kernel *kernel, bool is_late)
{
	unsigned int count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(systems); i++) {
		g_autofree char *file = g_strdup_printf("events/%s/enable", systems[i]);
		g_autofree char *state =
			tracefs_instance_file_read(kernel->instance.tracefs, file, NULL);

		if (!state || kernel->given_up[i])
			continue;
		if (*state != '1' && !enable(kernel, systems[i])) {
			kernel->given_up[i] = true;
			note(kernel->recorder, NOTE_KERNEL_FAILED,
			     "the kernel's %s events could not be enabled, and are not in the "
			     "trace",
			     systems[i]);
			continue;
		}
		count++;
		if (*state != '1' && is_late)
			note(kernel->recorder, NOTE_KERNEL_LATE,
			     "a module with RDMA events (%s) was loaded during the recording, so "
			     "its first events may be missing; load it beforehand",
			     systems[i]);
	}
	return count;
}

static bool begin_metadata(struct kernel *kernel)
{
	g_autofree char *text = NULL;
	struct utsname system;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return false;
	uname(&system);
	fprintf(out, "env {\n\t" KERNEL_RELEASE_KEY " = \"%s\";\n};\n\n",
		g_strcanon(system.release, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".+-~", '_'));
	ctf_write_lost_event(out);
	return !fclose(out) && folder_declare(&kernel->folder, text);
}

bool kernel_start(struct recorder *recorder, GError **error)
{
	g_autofree char *path = g_build_filename(recorder->settings->path, "kernel", NULL);
	struct kernel *kernel = recorder->kernel = g_new0(struct kernel, 1);

	kernel->recorder = recorder;
	kernel->folder.fd = -1;
	kernel->last_id = EV_lost;
	memset(kernel->ids, EV_lost, sizeof(kernel->ids));
	streams_init(&kernel->streams, &kernel->folder.sink);
	if (!instance_open(&kernel->instance, recorder->settings->buffer_size, error) ||
	    !folder_create_bare(&kernel->folder, path, &recorder->identity, error))
		return false;
	kernel->cpus = g_new0(struct cpu, kernel->instance.pages->len);
	kernel->page = g_malloc(getpagesize());
	kernel->parser = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
	if (!kernel->parser || !begin_metadata(kernel))
		return FAIL(error, "cannot write in %s; choose another place with -o", path);
	if (!enable_systems(kernel, false))
		recorder->settings->tell(
			"the kernel has no RDMA events yet: ib_core is not loaded");
	return true;
}

static struct stream *stream_of(struct kernel *kernel, unsigned int cpu)
{
	if (!kernel->cpus[cpu].stream)
		kernel->cpus[cpu].stream = stream_take(&kernel->streams, 0);
	return kernel->cpus[cpu].stream;
}

static void lose(struct kernel *kernel, unsigned int cpu, uint64_t time, uint64_t count)
{
	stream_lose(stream_of(kernel, cpu), time, &(struct event_origin){}, count, LOSS_KERNEL);
}

/* A page says that events were lost before it, but has no room for their number if it is full. */
static void count_losses(struct kernel *kernel, unsigned int cpu, uint64_t time)
{
	uint64_t lost = instance_lost(&kernel->instance, cpu);

	if (lost <= kernel->cpus[cpu].lost)
		return;
	lose(kernel, cpu, time, lost - kernel->cpus[cpu].lost);
	kernel->cpus[cpu].lost = lost;
}

static void take_record(struct kernel *kernel, unsigned int cpu, uint64_t time, const char *record,
			size_t size)
{
	const struct common_fields *common = (const void *)record;
	uint8_t id = size < sizeof(*common) ? EV_lost : kernel->ids[common->type];
	const struct kernel_format *format = kernel->formats[id];
	struct stream *stream = stream_of(kernel, cpu);
	char *out;

	time = MAX(time, stream->time);
	if (!format || size < format->record_size) {
		lose(kernel, cpu, time, 1);
		return;
	}
	out = stream_reserve(stream, time, &(struct event_origin){cpu, common->pid, common->flags},
			     id, KERNEL_COMM_SIZE + format->size);
	memcpy(out, instance_thread_name(&kernel->instance, common->pid), KERNEL_COMM_SIZE);
	kernel_format_convert(format, record, size, out + KERNEL_COMM_SIZE);
	stream_commit(stream, time, KERNEL_COMM_SIZE + format->size);
}

/* False once the CPU's buffer is empty. */
static bool take_page(struct kernel *kernel, unsigned int cpu)
{
	int fd = g_array_index(kernel->instance.pages, int, cpu);
	unsigned long long time;
	const char *record;
	bool has_gap;

	if (fd < 0 || read(fd, kernel->page, getpagesize()) <= 0 ||
	    kbuffer_load_subbuffer(kernel->parser, kernel->page))
		return false;
	has_gap = kbuffer_missed_events(kernel->parser);
	record = kbuffer_read_event(kernel->parser, &time);
	if (has_gap && record)
		count_losses(kernel, cpu, time);
	for (; record; record = kbuffer_next_event(kernel->parser, &time))
		take_record(kernel, cpu, time, record, kbuffer_event_size(kernel->parser));
	return true;
}

static bool take_pages(struct kernel *kernel)
{
	bool has_more = false;

	for (unsigned int cpu = 0; cpu < kernel->instance.pages->len; cpu++) {
		int pages = 0;

		while (pages < PAGES_AT_ONCE && take_page(kernel, cpu))
			pages++;
		has_more |= pages == PAGES_AT_ONCE;
	}
	return has_more;
}

bool kernel_drain(struct kernel *kernel)
{
	uint64_t now = monotonic_ns();

	if (now < kernel->next_drain)
		return false;
	kernel->next_drain = take_pages(kernel) ? 0 : now + PAUSE_NS;
	return !kernel->next_drain;
}

static void write_out(struct kernel *kernel)
{
	struct folder *lane = &kernel->recorder->folder;

	folder_check_room(&kernel->folder);
	streams_flush(&kernel->streams);
	lane->error = lane->error ?: kernel->folder.error;
}

void kernel_tick(struct kernel *kernel)
{
	write_out(kernel);
	instance_forget_names(&kernel->instance);
	enable_systems(kernel, true);
}

uint64_t kernel_finish(struct kernel *kernel)
{
	struct streams *total = &kernel->recorder->streams;

	enable_systems(kernel, true);
	tracefs_trace_off(kernel->instance.tracefs);
	while (take_pages(kernel))
		continue;
	for (unsigned int cpu = 0; cpu < kernel->instance.pages->len; cpu++)
		count_losses(kernel, cpu, monotonic_ns());
	write_out(kernel);
	total->events += kernel->streams.events;
	total->lost += kernel->streams.lost;
	total->refused += kernel->streams.refused;
	if (kernel->streams.lost)
		kernel->recorder->settings->tell(
			"the kernel's events came faster than they could be "
			"written, and it cannot be made to wait");
	return kernel->streams.events;
}

void kernel_free(struct kernel *kernel)
{
	instance_close(&kernel->instance);
	folder_close(&kernel->folder);
	streams_clear(&kernel->streams);
	for (size_t id = 0; id < G_N_ELEMENTS(kernel->formats); id++)
		g_clear_pointer(&kernel->formats[id], kernel_format_free);
	g_clear_pointer(&kernel->parser, kbuffer_free);
	g_free(kernel->cpus);
	g_free(kernel->page);
	g_free(kernel);
}
