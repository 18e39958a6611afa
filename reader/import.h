/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Reads through libbabeltrace2 what is not the fast lane's. The library runs in a child process: it
 * aborts on some damage, and its memory for a trace is given back as soon as that trace is read.
 */
#ifndef READER_IMPORT_H
#define READER_IMPORT_H

#include <stdio.h>

#include "reader/find.h"
#include "reader/source.h"

/*
 * One source for `dirs`, the parts of one trace. The child either keeps pace with the reader, or
 * with `spool` runs to its end at once, into a temporary file.
 */
struct source *import_open(const GPtrArray *dirs, bool spool, GError **error);
/* Returns once a spooling child has ended. */
void import_wait(struct source *source);

/* The child writes a struct source_record for each event, and last one with this id. */
#define IMPORT_END UINT16_MAX

/* False if libbabeltrace2 has no CTF plug-in. */
bool decoder_load(void);
/* The child's work: writes every record of `dirs` to `out`, and then IMPORT_END. */
void decoder_run(const GPtrArray *dirs, FILE *out);

#endif
