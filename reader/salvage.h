/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * libbabeltrace2 refuses a whole trace for one torn packet. This lays each stream out as a trace of
 * its own, in a temporary directory and with what is torn mended, so that damage stays in its stream.
 */
#ifndef READER_SALVAGE_H
#define READER_SALVAGE_H

#include "reader/find.h"

struct salvaged {
	/* The user's file, and the trace that stands for it: NULL if nothing could be saved. */
	char *stream;
	char *dir;
	/* Where the user's file stops being sound, as a sentence; NULL if its packets are whole. */
	char *fault;
};

bool salvage_is_needed(const struct ctf_dir *dir);
/* Adds a struct salvaged for each of the trace's streams. */
void salvage(const struct ctf_dir *dir, GArray *salvaged);
/* Removes the temporary files. Those that are open stay readable. */
void salvage_remove(const struct salvaged *salvaged);

#endif
