/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The CTF 1.8 that the recorder writes, and the packet header that it shares with LTTng. */
#ifndef EVENTS_CTF_H
#define EVENTS_CTF_H

#include <stdio.h>
#include <sys/types.h>

#include "events/events.h"

#define CTF_MAGIC 0xc1fc1fc1
#define CTF_UUID_TEXT 37
/* No packet of the fast lane is longer. */
#define CTF_MAX_PACKET ((size_t)256 << 10)

/*
 * A kernel trace has this key in its environment. There an event's origin is its CPU, its thread
 * and ftrace's flags, and its thread's name comes before its fields.
 */
#define KERNEL_RELEASE_KEY "rdmatrace_kernel"
#define KERNEL_COMM_SIZE 16

/* Sizes are in bits; `discarded` is the stream's running total. LTTng's packets begin the same. */
struct ctf_packet {
	uint32_t magic;
	uint8_t uuid[16];
	uint32_t stream_id;
	uint64_t stream_instance;
	uint64_t time_begin;
	uint64_t time_end;
	uint64_t content_bits;
	uint64_t packet_bits;
	uint64_t sequence;
	uint64_t discarded;
} PACKED;

/*
 * Before each event's struct. `time` is the low half of the clock: an event is less than 2^32 ns
 * after the one before it, or after its packet's time_begin.
 */
struct ctf_event {
	uint8_t id;
	uint32_t time;
	struct event_origin origin;
} PACKED;

static inline uint64_t ctf_time_after(uint64_t previous, uint32_t low_half)
{
	return previous + (uint32_t)(low_half - (uint32_t)previous);
}

struct ctf_identity {
	char uuid[CTF_UUID_TEXT];
	/* Names the clock, as in LTTng's traces. */
	char boot_id[CTF_UUID_TEXT];
	char hostname[65];
	/* The Unix time, in nanoseconds, at which CLOCK_MONOTONIC read 0. */
	uint64_t clock_offset;
};

/* A trace's metadata is the preamble, which declares stream 0, and then its events. */
void ctf_write_preamble(FILE *out, const struct ctf_identity *identity);
/* A trace whose metadata ends in exactly this text has the layout of events.h. */
void ctf_write_events(FILE *out);
/* Only `lost`, for a trace that declares its other events itself. */
void ctf_write_lost_event(FILE *out);

/* What LTTng's packet header has beyond struct ctf_packet: the CPU's number. */
#define LTTNG_PACKET_EXTRA 4

struct ctf_extent {
	/* Where the whole packets end, and where the file does. */
	off_t whole;
	off_t size;
	bool skips_packets;
	bool has_events;
};

/* Walks the packet headers of a stream, ours or LTTng's. */
struct ctf_extent ctf_measure_stream(int fd);

#endif
