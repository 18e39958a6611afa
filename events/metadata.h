/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* LTTng cuts its metadata's text into packets, wherever one is full. */
#ifndef EVENTS_METADATA_H
#define EVENTS_METADATA_H

#include "events/events.h"

#define METADATA_MAGIC 0x75d11d57
/* The recorder adds this to the name of a metadata file that no viewer could use. */
#define METADATA_SET_ASIDE ".incomplete"

/* Sizes are in bits. */
struct metadata_packet {
	uint32_t magic;
	uint8_t uuid[16];
	uint32_t checksum;
	uint32_t content_bits;
	uint32_t packet_bits;
	uint8_t schemes_and_version[5];
} PACKED;

/* A walk over the text in a metadata file. Set the first two; the rest start as 0. */
struct metadata_walk {
	const char *file;
	size_t size;
	/* The current packet's text, as a place in the file and a length. */
	size_t at, length;
	/* Where that packet ends: past `size` if it is torn, and its text is then what is left. */
	size_t end;
};

/* Moves to the next packet. False if none begins there; the file was whole if `end` is `size`. */
bool metadata_next(struct metadata_walk *walk);

#endif
