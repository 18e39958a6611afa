/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Looks at a stream's file, ours or LTTng's, without decoding its events or keeping it open. */
#ifndef READER_STREAM_H
#define READER_STREAM_H

#include "events/ctf.h"

/* As pread() does. */
ssize_t stream_read(const char *path, void *buffer, size_t size, uint64_t offset);
/* The first packet's header. False if there is none. */
bool stream_peek(const char *path, struct ctf_packet *packet);
/* Whether the file can be read and is all whole packets. `extent` is set if it is. */
bool stream_is_whole(const char *path, struct ctf_extent *extent);

#endif
