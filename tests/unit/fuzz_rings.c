// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The ring decoder's fuzz target. test_ring_fuzz.c runs it on seeded damage. For libFuzzer:
 *
 *   clang -D_GNU_SOURCE -I. -g -O1 -fsanitize=fuzzer,address,undefined tests/unit/fuzz_rings.c \
 *     recorder/{drain,stream,watch,queues}.c reader/{lane,source}.c events/{events,names,shm}.c \
 *     $(pkg-config --cflags --libs glib-2.0)
 */
#include "tests/unit/fuzz_rings.h"

#include <sys/mman.h>
#include <unistd.h>

#include "reader/lane.h"
#include "recorder/drain.h"

#define CHUNKS_PER_RING 2
#define CHUNKS (FUZZ_RINGS * CHUNKS_PER_RING)
/* Early enough to be in the past on any machine. */
#define START_NS 1000000
#define STEP_NS 1000
#define QP_ID 1
#define CQ_ID 2

struct run_state {
	struct sink sink;
	/* A memfd for each stream. */
	GArray *files;
	struct streams streams;
	struct drain drain;
	struct timebase base;
};

static bool save_packet(struct sink *sink, unsigned int stream, struct ctf_packet *packet)
{
	GArray *files = ((struct run_state *)sink)->files;
	size_t size = packet->packet_bits / 8;

	while (files->len <= stream)
		g_array_append_vals(files, &(int){memfd_create("stream", 0)}, 1);
	return write(g_array_index(files, int, stream), packet, size) == size;
}

static void append(struct shm_chunk *chunk, uint64_t header, const void *data, size_t size)
{
	memcpy(chunk->records + chunk->used, &header, RECORD_HEADER);
	memcpy(chunk->records + chunk->used + RECORD_HEADER, data, size);
	chunk->used += RECORD_HEADER + size;
}

/* The data path's commonest events take turns with every other kind. Gives the size. */
static size_t make_event(unsigned int n, enum event_id *id, char *data)
{
	const struct event_desc *desc;
	uint16_t count = n % 3;

	*id = n % 3 == 0 ? EV_post_send : n % 3 == 1 ? EV_completion : n / 3 * 7 % EVENT_COUNT;
	if (event_is_recorders(*id))
		*id = EV_post_refused;
	desc = &event_descs[*id];
	memset(data, 0, EVENT_MAX_SIZE);
	*data = *id == EV_completion ? CQ_ID : QP_ID;
	if (desc->tail)
		memcpy(data + desc->size - sizeof(count), &count, sizeof(count));
	return event_size(desc, data);
}

static void fill_ring(struct shm *shm, unsigned int ring)
{
	struct shm_chunk *chunk = &shm->chunks[ring * CHUNKS_PER_RING];
	char data[EVENT_MAX_SIZE];
	enum event_id id;

	shm->rings[ring].first = ring * CHUNKS_PER_RING + 1;
	for (unsigned int i = 0; i < FUZZ_EVENTS_PER_RING; i++) {
		uint64_t time = START_NS + i * STEP_NS;
		size_t size = make_event(ring * FUZZ_EVENTS_PER_RING + i, &id, data);

		if (i == FUZZ_EVENTS_PER_RING / 2)
			chunk++->next = shm->rings[ring].first + 1;
		if (i % 10 == 0) {
			append(chunk, RECORD_MARK, &(struct shm_mark){time - 2, ring},
			       sizeof(struct shm_mark));
			shm->rings[ring].marks++;
		}
		append(chunk, time << 8 | id, data, size);
	}
}

static void fill_table(struct shm *shm)
{
	static const enum event_id ids[FUZZ_KEPT_EVENTS] = {
		EV_process_start, EV_cq_alloc,	 EV_qp_create, EV_qp_modify,
		EV_cm_qp_create,  EV_mr_alloc,	 EV_module,    EV_cm_disconnect,
		EV_qp_modify,	  EV_qp_destroy, EV_cq_free,   EV_pd_alloc,
	};
	struct shm_slot *slot = &shm->slots[1];

	*slot++ = (struct shm_slot){.use = SLOT_POLLS, .polls = {.own = 5, .cq_id = CQ_ID}};
	for (int i = 0; i < FUZZ_KEPT_EVENTS; i++) {
		*slot = (struct shm_slot){2, SLOT_EVENT, ids[i], event_descs[ids[i]].size, 1 + i};
		slot->event[0] = ids[i] == EV_cq_alloc || ids[i] == EV_cq_free ? CQ_ID : QP_ID;
		slot++;
	}
	shm->slot_count = slot - shm->slots;
}

static void scribble_on(struct shm *shm, const struct scribble *scribble)
{
	unsigned int part = scribble->part % (3 + CHUNKS);
	char *at;

	/* A table of a million slots is sound, but slow to walk. */
	if (part == 0)
		at = (char *)shm + scribble->offset % offsetof(struct shm, free_chunks);
	else if (part == 1)
		at = (char *)shm->rings +
		     scribble->offset % sizeof(struct shm_ring[FUZZ_RINGS + 1]);
	else if (part == 2)
		at = (char *)shm->slots + scribble->offset % (16 * sizeof(struct shm_slot));
	else
		at = (char *)&shm->chunks[part - 3] + scribble->offset % 2048;
	memcpy(at, &scribble->value, 1 + scribble->how % 8);
	shm->slot_count %= 4096;
}

static void ignore_trouble(void *arg, enum trouble kind, const char *what)
{
}

static void pass(struct run_state *state, bool last)
{
	g_autoptr(GByteArray) rows = g_byte_array_new();
	struct drain *drain = &state->drain;

	state->base.time = state->base.stamp += 16 * STEP_NS;
	drain_has_backlog(drain);
	drain_pass(drain, &state->base, last);
	watch_settle(drain->watch, last ? UINT64_MAX : state->base.time);
	watch_review(drain->watch, state->base.time, STEP_NS);
	watch_rows(drain->watch, rows);
}

static void add_event(void *stream, uint64_t time, enum event_id id, const void *data)
{
	stream_add(stream, time, &(struct event_origin){1, 1, 1}, id, data);
}

static void read_back(int fd, struct ring_findings *findings, uint64_t *total)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	struct source *source = lane_open(path, 0, 0);
	uint64_t time = 0;

	while (source->next(source)) {
		/* That would be the stream decoder's own report of damage. */
		g_assert(source->data != &source->lost);
		g_assert(source->time >= time);
		time = source->time;
		if (source->id == EV_lost)
			findings->lost += ((const struct ev_lost *)source->data)->count;
		else
			g_assert(!event_is_recorders(source->id));
		findings->events += source->id != EV_lost;
		++*total;
	}
	source->close(source);
	close(fd);
}

struct ring_findings fuzz_rings(const uint8_t *bytes, size_t size)
{
	struct shm *shm = mmap(NULL, shm_size(1), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct run_state state = {{save_packet},
				  g_array_new(false, false, sizeof(int)),
				  .base = {false, START_NS, START_NS, 1}};
	struct ring_findings findings = {};
	struct scribble scribble;
	struct stream *own;
	uint64_t total = 0;

	shm->ring_count = FUZZ_RINGS;
	for (unsigned int ring = 0; ring < FUZZ_RINGS; ring++)
		fill_ring(shm, ring);
	fill_table(shm);
	streams_init(&state.streams, &state.sink);
	own = stream_take(&state.streams, 0);
	drain_init(&state.drain, shm, 1, 1, 1, &state.streams);
	state.drain.watch = watch_new(shm, 1, 1, ignore_trouble, NULL);
	for (size_t at = 0; at + sizeof(scribble) <= size; at += sizeof(scribble)) {
		memcpy(&scribble, bytes + at, sizeof(scribble));
		if (scribble.how & 0x80)
			pass(&state, false);
		scribble_on(shm, &scribble);
	}
	pass(&state, true);
	shm_replay(shm, state.base.time, add_event, own);
	shm_idle_queues(shm, state.base.time, add_event, own);
	streams_flush(&state.streams);

	for (unsigned int i = 0; i < state.files->len; i++)
		read_back(g_array_index(state.files, int, i), &findings, &total);
	g_assert(total == state.streams.events && findings.lost == state.streams.lost);
	findings.damaged = state.drain.damaged;
	watch_free(state.drain.watch);
	drain_clear(&state.drain);
	streams_clear(&state.streams);
	g_array_unref(state.files);
	munmap(shm, shm_size(1));
	return findings;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_rings(bytes, size);
	return 0;
}
