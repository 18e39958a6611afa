/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Writes traces event by event, for tests that need exact times or a particular fault. */
#ifndef TESTS_UNIT_WRITTEN_H
#define TESTS_UNIT_WRITTEN_H

#include <glib.h>

#include "events/ctf.h"

#define WRITTEN_OFFSET UINT64_C(1700000000000000000)

/* All members may be 0. */
struct written_as {
	/* Each makes a UUID. */
	unsigned int trace, boot;
	int64_t offset_error;
	/* Not the recorder's: libbabeltrace2 reads it, as it does LTTng's. */
	bool foreign;
	/* Replaces the first with the second in the metadata. */
	const char *edit[2];
};

struct written {
	GByteArray *bytes;
	struct ctf_packet packet;
	size_t packet_start;
	bool in_packet;
	struct event_origin origin;
};

void written_metadata(const char *dir, struct written_as as);

struct written *written_new(unsigned int trace, uint64_t instance);
void written_add(struct written *stream, uint64_t time, enum event_id id, const void *data);
/* An event of any kind with random fields, each text ending in NULs. */
void written_add_random(struct written *stream, uint64_t time, enum event_id id, GRand *random);
void written_end_packet(struct written *stream);
/* Writes at most `size` bytes to dir/stream_INSTANCE. */
void written_save_part(struct written *stream, const char *dir, size_t size);
/* Writes all of it, and frees it. */
void written_save(struct written *stream, const char *dir);
void written_free(struct written *stream);

#define WRITE(stream, time, name, ...) \
	written_add(stream, time, EV_##name, &(struct ev_##name){__VA_ARGS__})

#endif
