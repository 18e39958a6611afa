/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TESTS_UNIT_FUZZ_RINGS_H
#define TESTS_UNIT_FUZZ_RINGS_H

#include "events/events.h"

#define FUZZ_RINGS 3
#define FUZZ_EVENTS_PER_RING 48
#define FUZZ_KEPT_EVENTS 12

/* The input is a list of these. Each changes shared memory that starts out sound. */
struct scribble {
	/* The header, the ring table, the object table, or one of the chunks. */
	uint8_t part;
	uint16_t offset;
	/* The low three bits: how many more bytes of `value` than one. The top bit: drain first. */
	uint8_t how;
	uint64_t value;
} PACKED;

struct ring_findings {
	/* What the stream decoder reads back, less the recorder's own events. */
	size_t events;
	uint64_t lost;
	bool damaged;
};

/* Does all that the recorder does with a process's memory. Aborts if the output is not readable. */
struct ring_findings fuzz_rings(const uint8_t *bytes, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
