// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/drain.h"

/* How far another CPU's counter may seem to be ahead of ours. */
#define MAX_SKEW (1 << 20)
#define CHUNK_RECORDS sizeof(((struct shm_chunk *)0)->records)

struct position {
	uint32_t chunk;
	uint32_t offset;
};

struct cursor {
	struct position at;
	uint32_t marks;
	/* Just after the last mark. */
	uint64_t floor;
	/* The time of the mark ahead, if one has been found; else 0. */
	uint64_t next_mark;
	uint64_t dropped;
	/* About when the last full chunk ended. */
	uint64_t filled_at;
	bool damaged_here;
	struct event_origin origin;
	struct stream *stream;
};

/* One ring's turn in a pass. */
struct turn {
	struct drain *drain;
	struct cursor *cursor;
	const struct shm_ring *ring;
	struct timebase base;
	bool last;
	/* The latest time that the events up to the next mark may be given. */
	uint64_t ceiling;
};

enum outcome {
	TAKEN,
	NOT_YET,
	DAMAGED
};

struct shape {
	uint16_t size;
	uint16_t tail;
};

/* By a record's first byte. The size is 0 for what a process never writes. */
static struct shape shapes[256];

void drain_init(struct drain *drain, struct shm *shm, uint32_t segments, uint32_t pid,
		uint32_t proc, struct streams *streams)
{
	*drain =
		(struct drain){shm,	segments * SHM_SEGMENT_CHUNKS,
			       pid,	proc,
			       streams, .cursors = g_array_new(false, true, sizeof(struct cursor))};
	for (int id = 0; id < EVENT_COUNT; id++)
		if (!event_is_recorders(id))
			shapes[id] = (struct shape){event_descs[id].size, event_descs[id].tail};
	shapes[RECORD_MARK].size = sizeof(struct shm_mark);
}

static struct shm_chunk *chunk_at(const struct drain *drain, uint32_t number)
{
	return number && number <= drain->chunk_count ? &drain->shm->chunks[number - 1] : NULL;
}

/* The size of the record's struct and tail, and the count that it comes from; 0 if it is not sound. */
static inline size_t payload_size(const char *record, uint8_t id, size_t available, uint16_t *count)
{
	struct shape shape = shapes[id];
	size_t tail = 0;

	if (shape.tail) {
		memcpy(count, record + RECORD_HEADER + shape.size - sizeof(*count), sizeof(*count));
		/* Or the compiler could read it again, and find another value. */
		__asm__ volatile("" : "+r"(*count));
		tail = (size_t)*count * shape.tail;
	}
	if (unlikely(tail > EVENT_MAX_TAIL || RECORD_HEADER + shape.size + tail > available))
		return 0;
	return shape.size + tail;
}

static inline uint64_t read_header(const char *record)
{
	uint64_t header;

	memcpy(&header, record, sizeof(header));
	__asm__ volatile("" : "+r"(header));
	return header;
}

static struct shm_mark read_mark(const char *record)
{
	struct shm_mark mark;

	memcpy(&mark, record + RECORD_HEADER, sizeof(mark));
	return mark;
}

static uint64_t next_mark_time(const struct drain *drain, struct position at)
{
	const struct shm_chunk *chunk = chunk_at(drain, at.chunk);

	for (uint32_t steps = 0; chunk && steps < drain->chunk_count; steps++, at.offset = 0) {
		uint32_t next = LOAD_ACQUIRE(chunk->next), used = LOAD_ACQUIRE(chunk->used);

		while (at.offset < used && used <= CHUNK_RECORDS) {
			const char *record = chunk->records + at.offset;
			uint8_t id = read_header(record);
			uint16_t count;
			size_t size = payload_size(record, id, used - at.offset, &count);

			if (!size)
				return UINT64_MAX;
			if (id == RECORD_MARK)
				return read_mark(record).time;
			at.offset += RECORD_HEADER + size;
		}
		chunk = chunk_at(drain, next);
	}
	return UINT64_MAX;
}

/* A mark that is not published yet goes with an LTTng event later than this pass's reading. */
static void find_ceiling(struct turn *turn, struct position from)
{
	struct cursor *cursor = turn->cursor;

	if (!cursor->next_mark && LOAD_ACQUIRE(turn->ring->marks) != cursor->marks) {
		uint64_t time = next_mark_time(turn->drain, from);

		cursor->next_mark = time == UINT64_MAX ? 0 : time;
	}
	turn->ceiling = MIN(turn->base.time - 1, cursor->next_mark - 1);
}

static struct stream *stream_of(struct turn *turn, uint64_t time)
{
	if (!turn->cursor->stream)
		turn->cursor->stream = stream_take(turn->drain->streams, time);
	return turn->cursor->stream;
}

/* A loss lies just after what came before it. */
static void lose(struct turn *turn, uint64_t count, uint8_t cause)
{
	struct cursor *cursor = turn->cursor;
	uint64_t time = cursor->stream ? cursor->floor : turn->ceiling;

	stream_lose(stream_of(turn, time), time, &cursor->origin, count, cause);
	if (turn->drain->watch)
		watch_event(turn->drain->watch, time, EV_lost, &(struct ev_lost){count, cause});
}

/* How many events the damage held cannot be known, so it counts as one. */
static void note_damage(struct turn *turn)
{
	if (!turn->cursor->damaged_here)
		lose(turn, 1, LOSS_RING_DAMAGED);
	turn->drain->damaged = turn->cursor->damaged_here = true;
	turn->cursor->next_mark = 0;
}

static void note_drops(struct turn *turn, uint64_t dropped)
{
	struct cursor *cursor = turn->cursor;

	if (dropped <= cursor->dropped)
		return;
	if (dropped - cursor->dropped > MAX_BELIEVABLE_COUNT) {
		note_damage(turn);
		return;
	}
	lose(turn, dropped - cursor->dropped, LOSS_RING_FULL);
	cursor->dropped = dropped;
}

static enum outcome take_mark(struct turn *turn, const char *record, struct position after)
{
	struct cursor *cursor = turn->cursor;
	struct shm_mark mark = read_mark(record);

	if (mark.time >= turn->base.time && mark.time > monotonic_ns())
		return DAMAGED;
	if (mark.time >= turn->base.time && !turn->last)
		return NOT_YET;
	stream_of(turn, mark.time);
	cursor->floor = mark.time + 1;
	cursor->origin.thread = mark.thread;
	cursor->marks++;
	cursor->next_mark = 0;
	find_ceiling(turn, after);
	return TAKEN;
}

static inline enum outcome take_event(struct turn *turn, const char *record, uint64_t header,
				      size_t size, uint16_t count)
{
	int64_t ticks = ticks_after(header, turn->base.stamp);
	struct stream *stream = turn->cursor->stream;
	uint8_t id = header;
	uint64_t time;
	char *event;

	/* A ring begins with a mark. */
	if (unlikely(!stream))
		return DAMAGED;
	if (unlikely(ticks > 0) && !turn->last &&
	    ticks_after(header, timebase_stamp_now(&turn->base)) < MAX_SKEW)
		return NOT_YET;
	time = turn->base.time - (int64_t)((double)-MIN(ticks, 0) * turn->base.ns_per_tick);
	time = MIN(time, turn->ceiling);
	time = MAX(time, MAX(turn->cursor->floor, stream->time));
	event = stream_reserve(stream, time, &turn->cursor->origin, id, size);
	if (likely(size <= STREAM_SLACK))
		memcpy(event, record + RECORD_HEADER, STREAM_SLACK);
	else
		memcpy(event, record + RECORD_HEADER, size);
	/* The count that was checked, whatever the ring holds by now. */
	if (shapes[id].tail)
		memcpy(event + shapes[id].size - sizeof(count), &count, sizeof(count));
	stream_commit(stream, time, size);
	if (turn->drain->watch)
		watch_event(turn->drain->watch, time, id, event);
	return TAKEN;
}

static enum outcome take_records(struct turn *turn, const struct shm_chunk *chunk, uint32_t used)
{
	struct position at = turn->cursor->at;
	enum outcome outcome = TAKEN;

	if (used > CHUNK_RECORDS || used < at.offset)
		return DAMAGED;
	while (at.offset < used) {
		const char *record = chunk->records + at.offset;
		uint64_t header = read_header(record);
		uint16_t count = 0;
		size_t size = payload_size(record, header, used - at.offset, &count);
		struct position after = {at.chunk, at.offset + RECORD_HEADER + size};

		__builtin_prefetch(record + 1024);
		if (unlikely(!size))
			outcome = DAMAGED;
		else if (unlikely((uint8_t)header == RECORD_MARK))
			outcome = take_mark(turn, record, after);
		else
			outcome = take_event(turn, record, header, size, count);
		if (unlikely(outcome != TAKEN))
			break;
		at = after;
	}
	/* `used` is where a record ends, so reading can go on from there. */
	turn->cursor->at.offset = outcome == DAMAGED ? used : at.offset;
	return outcome;
}

/* Emptied first, so that a chain that was made to loop cannot give the same records twice. */
static void free_chunk(struct drain *drain, uint32_t number)
{
	WRITE_ONCE(drain->shm->chunks[number - 1].used, 0);
	WRITE_ONCE(drain->shm->chunks[number - 1].next, 0);
	__atomic_fetch_or(&drain->shm->free_chunks[(number - 1) / SHM_SEGMENT_CHUNKS],
			  (uint64_t)1 << (number - 1) % SHM_SEGMENT_CHUNKS, __ATOMIC_RELEASE);
}

static size_t take_ring(struct turn *turn)
{
	/* Read first: if the chain then ends, these drops came after all that is in it. */
	uint64_t dropped = LOAD_ACQUIRE(turn->ring->dropped);
	struct cursor *cursor = turn->cursor;
	struct drain *drain = turn->drain;
	size_t bytes = 0;

	if (!chunk_at(drain, cursor->at.chunk))
		cursor->at.chunk = LOAD_ACQUIRE(turn->ring->first);
	find_ceiling(turn, cursor->at);
	for (uint32_t steps = 0; chunk_at(drain, cursor->at.chunk); steps++) {
		const struct shm_chunk *chunk = chunk_at(drain, cursor->at.chunk);
		uint32_t next = LOAD_ACQUIRE(chunk->next), start = cursor->at.offset;
		enum outcome outcome;

		if (!start)
			note_drops(turn, READ_ONCE(chunk->dropped));
		outcome = take_records(turn, chunk, LOAD_ACQUIRE(chunk->used));
		bytes += cursor->at.offset - start;
		if (outcome == DAMAGED || (next && !chunk_at(drain, next)))
			note_damage(turn);
		if (outcome == NOT_YET || steps > drain->chunk_count)
			return bytes;
		if (!chunk_at(drain, next))
			break;
		free_chunk(drain, cursor->at.chunk);
		cursor->at = (struct position){next};
		cursor->filled_at = turn->base.time;
		cursor->damaged_here = false;
	}
	if (cursor->at.chunk > drain->chunk_count)
		note_damage(turn);
	note_drops(turn, dropped);
	return bytes;
}

size_t drain_pass(struct drain *drain, const struct timebase *base, bool last)
{
	uint32_t rings = LOAD_ACQUIRE(drain->shm->ring_count);
	size_t bytes = 0;

	if (rings > SHM_MAX_RINGS || rings < drain->cursors->len)
		drain->damaged = true;
	else
		g_array_set_size(drain->cursors, rings);
	for (unsigned int i = 0; i < drain->cursors->len; i++) {
		struct cursor *cursor = &g_array_index(drain->cursors, struct cursor, i);
		struct turn turn = {drain, cursor, &drain->shm->rings[i], *base, last};

		cursor->origin.pid = drain->pid;
		cursor->origin.proc = drain->proc;
		bytes += take_ring(&turn);
	}
	return bytes;
}

static uint32_t ring_count(const struct drain *drain)
{
	uint32_t rings = LOAD_ACQUIRE(drain->shm->ring_count);

	return rings <= SHM_MAX_RINGS ? rings : 0;
}

/* A ring that no pass has met yet has a cursor of zeroes. */
static const struct cursor *cursor_at(const struct drain *drain, uint32_t ring)
{
	static const struct cursor unmet;

	return ring < drain->cursors->len ? &g_array_index(drain->cursors, struct cursor, ring)
					  : &unmet;
}

static bool has_full_chunk(const struct drain *drain, uint32_t ring)
{
	uint32_t at = cursor_at(drain, ring)->at.chunk;
	const struct shm_chunk *chunk =
		chunk_at(drain, at ? at : LOAD_ACQUIRE(drain->shm->rings[ring].first));

	return chunk && chunk_at(drain, READ_ONCE(chunk->next));
}

bool drain_has_backlog(const struct drain *drain)
{
	for (uint32_t i = 0, rings = ring_count(drain); i < rings; i++)
		if (has_full_chunk(drain, i))
			return true;
	return false;
}

void drain_busy_cpus(const struct drain *drain, uint64_t since, cpu_set_t *cpus)
{
	for (uint32_t i = 0, rings = ring_count(drain); i < rings; i++)
		if (cursor_at(drain, i)->filled_at > since || has_full_chunk(drain, i))
			CPU_SET(READ_ONCE(drain->shm->rings[i].cpu), cpus);
}

void drain_clear(struct drain *drain)
{
	for (unsigned int i = 0; i < drain->cursors->len; i++)
		if (g_array_index(drain->cursors, struct cursor, i).stream)
			stream_give_back(g_array_index(drain->cursors, struct cursor, i).stream);
	g_array_unref(drain->cursors);
}
