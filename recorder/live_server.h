/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The recorder's side of live.h. It never blocks. */
#ifndef RECORDER_LIVE_SERVER_H
#define RECORDER_LIVE_SERVER_H

#include "recorder/live.h"

struct live_server {
	int fd;
	GPtrArray *clients;
};

typedef void live_answer_fn(void *arg, enum live_request request, GByteArray *answer);

bool live_listen(struct live_server *server, uint64_t token, GError **error);
void live_serve(struct live_server *server, live_answer_fn *answer, void *arg);
void live_close(struct live_server *server);

#endif
