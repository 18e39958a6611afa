// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/lane.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "reader/stream.h"

#define MAX_RECORD (LTTNG_MAX_EVENT_HEADER + sizeof(struct event_origin) + EVENT_MAX_SIZE)
#define MAX_TEXTS 3
/* Over a century of uptime. It keeps sums of times from wrapping. */
#define MAX_CLOCK (UINT64_C(1) << 62)

struct lane {
	struct source source;
	char *path;
	uint64_t clock_offset;

	/* `filled` bytes of the file, from `window_start` on. */
	char *window;
	size_t capacity;
	size_t filled;
	uint64_t window_start;
	int read_error;

	/* Offsets in the file. source.done is the next event's, and never passes content_end. */
	uint64_t content_end;
	uint64_t packet_end;
	uint64_t clock;
	uint64_t clock_end;
	bool is_damaged;

	/* NULL unless the stream is the kernel's. */
	const struct kernel_types *types;
	struct kernel_event kernel;
	/* NULL unless it is LTTng's, whose losses are only in its packets' running count. */
	const struct lttng_ids *ids;
	uint64_t discarded;
	uint64_t discarded_told;
};

static void refill(struct lane *lane, uint64_t offset)
{
	ssize_t got = stream_read(lane->path, lane->window, lane->capacity, offset);

	if (got < 0)
		lane->read_error = errno;
	lane->window_start = offset;
	lane->filled = MAX(got, 0);
}

/* The file's bytes at `offset`. Lowers `size` to what the file has. */
static inline char *view(struct lane *lane, uint64_t offset, size_t *size)
{
	if (offset < lane->window_start || offset + *size > lane->window_start + lane->filled) {
		refill(lane, offset);
		*size = MIN(*size, lane->filled);
	}
	return lane->window + (offset - lane->window_start);
}

static bool enter_packet(struct lane *lane, uint64_t offset)
{
	size_t size = sizeof(struct ctf_packet),
	       header = size + (lane->ids ? LTTNG_PACKET_EXTRA : 0);
	const struct ctf_packet *packet = (const void *)view(lane, offset, &size);

	if (size < sizeof(*packet) || packet->magic != CTF_MAGIC ||
	    (packet->content_bits | packet->packet_bits) % 8 || packet->content_bits / 8 < header ||
	    packet->content_bits > packet->packet_bits ||
	    (!lane->ids && packet->packet_bits / 8 > CTF_MAX_PACKET) ||
	    packet->time_begin < lane->clock || packet->time_begin > packet->time_end ||
	    packet->time_end > MAX_CLOCK)
		return false;
	lane->source.done = offset + header;
	if (lane->ids)
		lane->discarded = packet->discarded;
	lane->content_end = offset + packet->content_bits / 8;
	lane->packet_end = offset + packet->packet_bits / 8;
	lane->clock = packet->time_begin;
	lane->clock_end = packet->time_end;
	return true;
}

/* Enters the first sound packet from `offset` on, or else goes to the end of the file. */
static bool find_packet(struct lane *lane, uint64_t offset)
{
	static const uint32_t magic = CTF_MAGIC;

	while (offset < lane->source.size) {
		size_t size = MAX_RECORD;
		const char *start = view(lane, offset, &size);
		const char *found = memmem(start, size, &magic, sizeof(magic));

		if (size < sizeof(struct ctf_packet))
			break;
		if (!found) {
			offset += size - (sizeof(magic) - 1);
			continue;
		}
		offset += found - start;
		if (enter_packet(lane, offset++))
			return true;
	}
	lane->source.done = lane->content_end = lane->packet_end = lane->source.size;
	return false;
}

/* Gives a loss in place of what lies between `offset` and the next sound packet. */
static bool skip_damage(struct lane *lane, uint64_t offset, bool is_cut)
{
	uint64_t clock = lane->clock;
	bool resumes = find_packet(lane, offset);
	char *fault = NULL;

	if (lane->read_error)
		fault = g_strdup_printf("%s cannot be read (%s) past byte %" PRIu64, lane->path,
					g_strerror(lane->read_error), offset);
	else if (!lane->is_damaged || !resumes)
		fault = g_strdup_printf(
			"%s %s at byte %" PRIu64, lane->path,
			resumes	 ? "is damaged, and was read around the damage, first"
			: is_cut ? "is cut short: it stops"
				 : "is damaged: it stops",
			offset);
	lane->is_damaged = true;
	clock = clock ?: lane->clock;
	lane->source.time = clock ? lane->clock_offset + clock : 0;
	source_set_lost(&lane->source, 1, LOSS_FILE_DAMAGED, fault);
	return true;
}

/* By event, where each of its texts ends; then 0. Most have none. */
static uint16_t text_ends[EVENT_COUNT][MAX_TEXTS + 1];

static void find_text_ends(void)
{
	for (int id = 0; id < EVENT_COUNT; id++) {
		unsigned int offset = 0, count = 0;

		for_each_field(field, event_descs[id].fields) {
			offset += field->size;
			if (field->format != FORMAT_TEXT)
				continue;
			g_assert(count < MAX_TEXTS);
			text_ends[id][count++] = offset;
		}
	}
}

/*
 * False unless a whole and sound event lies in the `size` bytes at `record`. Its origin comes after
 * `header` bytes, which gave `id` and `clock`.
 */
static inline bool decode_payload(struct lane *lane, char *record, size_t size, size_t header,
				  unsigned int id, uint64_t clock)
{
	const struct event_desc *desc = &event_descs[id];
	size_t fixed = header + sizeof(struct event_origin) + desc->size, tail;
	char *data = record + header + sizeof(struct event_origin);

	if (size < fixed)
		return false;
	tail = event_tail_count(desc, data) * desc->tail;
	if (tail > EVENT_MAX_TAIL || tail > size - fixed || clock > lane->clock_end)
		return false;
	for (const uint16_t *end = text_ends[id]; *end; end++)
		data[*end - 1] = '\0';

	lane->clock = clock;
	lane->source.time = lane->clock_offset + clock;
	lane->source.id = id;
	lane->source.origin = *(const struct event_origin *)(record + header);
	lane->source.data = data;
	lane->source.done += fixed + tail;
	return true;
}

static inline bool decode(struct lane *lane, char *record, size_t size)
{
	const struct ctf_event *header = (const void *)record;

	return size >= sizeof(*header) && header->id < EVENT_COUNT &&
	       decode_payload(lane, record, size, offsetof(struct ctf_event, origin), header->id,
			      ctf_time_after(lane->clock, header->time));
}

static bool decode_lttng(struct lane *lane, char *record, size_t size)
{
	uint64_t clock = lane->clock;
	unsigned int id;
	size_t header = lttng_event_header(lane->ids, record, size, &id, &clock);

	return header && decode_payload(lane, record, size, header, id, clock);
}

/* The events went some time before the end of the packet that counts them. */
static bool tell_discarded(struct lane *lane)
{
	lane->source.time = lane->clock_offset + lane->clock;
	source_set_lost(&lane->source, lane->discarded - lane->discarded_told, LOSS_LTTNG_FULL,
			NULL);
	lane->discarded_told = lane->discarded;
	return true;
}

static bool decode_kernel(struct lane *lane, const char *record, size_t size)
{
	const struct ctf_event *header = (const void *)record;
	const char *data = record + sizeof(*header);
	const struct kernel_type *type;
	uint64_t clock;
	size_t needed;

	if (size < sizeof(*header))
		return false;
	type = lane->types->by_id[header->id];
	needed = sizeof(*header) + (type ? KERNEL_COMM_SIZE + type->size : sizeof(struct ev_lost));
	clock = ctf_time_after(lane->clock, header->time);
	if ((!type && header->id != lane->types->lost_id) || size < needed ||
	    clock > lane->clock_end)
		return false;
	lane->clock = clock;
	lane->source.time = lane->clock_offset + clock;
	lane->source.done += needed;
	if (!type) {
		source_set_lost(&lane->source, ((const struct ev_lost *)data)->count, LOSS_KERNEL,
				NULL);
		return true;
	}
	lane->kernel =
		(struct kernel_event){type, header->origin.pid, data, data + KERNEL_COMM_SIZE};
	lane->source.id = EV_kernel;
	lane->source.origin = (struct event_origin){.thread = header->origin.thread};
	lane->source.data = &lane->kernel;
	return true;
}

static bool lane_next(struct source *source)
{
	struct lane *lane = (struct lane *)source;
	char *record;
	size_t size;

	while (source->done == lane->content_end) {
		uint64_t offset = lane->packet_end;

		/* LTTng has a stream for each CPU, and most end at once. */
		if (offset == source->size) {
			g_clear_pointer(&lane->window, g_free);
			return false;
		}
		if (offset > source->size)
			return skip_damage(lane, source->size, true);
		if (!enter_packet(lane, offset))
			return skip_damage(lane, offset,
					   source->size - offset < sizeof(struct ctf_packet));
		if (lane->discarded > lane->discarded_told)
			return tell_discarded(lane);
	}
	size = MIN(lane->content_end - source->done, MAX_RECORD);
	record = view(lane, source->done, &size);
	return (lane->types ? decode_kernel(lane, record, size)
		: lane->ids ? decode_lttng(lane, record, size)
			    : decode(lane, record, size)) ||
	       skip_damage(lane, source->done, lane->content_end > source->size);
}

static void lane_close(struct source *source)
{
	struct lane *lane = (struct lane *)source;

	g_free(source->fault);
	g_free(lane->window);
	g_free(lane->path);
	g_free(lane);
}

struct source *lane_open(const char *path, uint64_t clock_offset, size_t window)
{
	struct lane *lane = g_new0(struct lane, 1);
	static gsize has_text_ends;
	struct stat info;

	if (g_once_init_enter(&has_text_ends)) {
		find_text_ends();
		g_once_init_leave(&has_text_ends, 1);
	}

	lane->source.next = lane_next;
	lane->source.close = lane_close;
	lane->source.can_be_copied = true;
	lane->source.size = stat(path, &info) ? 1 : info.st_size;
	lane->path = g_strdup(path);
	lane->clock_offset = clock_offset;
	lane->capacity = MAX(MIN(window, lane->source.size), MAX_RECORD);
	lane->window = g_malloc(lane->capacity);
	return &lane->source;
}

void lane_read_as_kernel(struct source *source, const struct kernel_types *types)
{
	((struct lane *)source)->types = types;
	source->can_be_copied = false;
}

void lane_read_as_lttng(struct source *source, const struct lttng_ids *ids)
{
	((struct lane *)source)->ids = ids;
}
