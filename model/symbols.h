/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Call sites as source lines, from the files on this machine and never from the network. A file is
 * used only if its build id is the recorded one. The model itself never calls this.
 */
#ifndef MODEL_SYMBOLS_H
#define MODEL_SYMBOLS_H

#include "model/objects.h"

/* Why a site has no source line. */
enum site_lack {
	LACKS_NOTHING = 0,
	/* The binary is not here, or has been built again since. */
	LACKS_FILE = 1,
	LACKS_DEBUG_INFO = 2,
	/* The call was made by an unoptimised copy of one of rdma-core's inline functions. */
	LACKS_INLINING = 4,
};

/* The strings are the traced side's, and last as long as the struct symbols. */
struct call_site {
	/* "client.c:88", or "client+0x1a2b" without line numbers, or a bare address. */
	char *place;
	enum site_lack lack;
	/* NULL without symbols. */
	char *function;
	/* If `function` was inlined, the place in the outermost function; else NULL. */
	char *outer_place;
};

struct symbols;

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);
/* `caller` is a return address. Processes that share a file share its call sites. Never NULL. */
const struct call_site *symbols_find(struct symbols *symbols, const struct proc *proc,
				     uint64_t caller);

#endif
