/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Finding the running recorders, and asking them. */
#ifndef RECORDER_LIVE_CLIENT_H
#define RECORDER_LIVE_CLIENT_H

#include "recorder/live.h"

/* Free it with g_free(). NULL if the recorder has gone, or is another user's. */
struct live_answer *live_ask(uint64_t token, enum live_request request, GError **error);
/* Of uint64_t: the tokens of the recorders that write in or under `path`, or of all if it is NULL. */
GArray *live_find_under(const char *path, GError **error);

#endif
