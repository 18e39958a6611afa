/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A refused address, a QP's or an address handle's, judged against its port and its GIDs. */
#ifndef DIAGNOSE_PATH_H
#define DIAGNOSE_PATH_H

#include "diagnose/kind.h"

/* `text` is NULL if the trace shows none. */
struct reason {
	const char *variant, *text, *advice;
	bool about_gids;
};

struct reason judge_path(struct diagnosis *d, const struct device *device,
			 const struct ah_path *path, int error);
/* Gives the advice, and the usable GIDs if it is about those. */
void tell_reason(struct diagnosis *d, struct draft *draft, const struct device *device,
		 const struct reason *reason);

#endif
