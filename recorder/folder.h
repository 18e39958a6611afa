/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A CTF trace on disk: its metadata, and a file of whole packets for each stream. */
#ifndef RECORDER_FOLDER_H
#define RECORDER_FOLDER_H

#include "recorder/stream.h"

struct folder {
	struct sink sink;
	int fd;
	uint8_t uuid[16];
	/* A stream's file is this and its index. */
	char prefix[32];
	uint64_t first_instance;
	uint64_t written;
	/* Writing stops while this much of the disk is still free. */
	uint64_t keep_free;
	uint64_t written_at_check;
	/* Why writing has stopped, or 0. */
	int error;
	/* The recording's last words are being written, into room that was set aside for them. */
	bool closing;
};

/* This boot's identity, with the offset of the clock measured now. */
bool identity_of_host(struct ctf_identity *identity, GError **error);

bool folder_create(struct folder *folder, const char *path, const struct ctf_identity *identity,
		   GError **error);
/* The same with no events declared; folder_declare() adds to the metadata. */
bool folder_create_bare(struct folder *folder, const char *path,
			const struct ctf_identity *identity, GError **error);
bool folder_declare(struct folder *folder, const char *declarations);
/* Later packets go to other files, as streams of their own. */
void folder_name_streams(struct folder *folder, const char *prefix, uint64_t first_instance);
/* Stops the writing if the disk is nearly full, by our doing or another's. */
void folder_check_room(struct folder *folder);
void folder_close(struct folder *folder);

#endif
