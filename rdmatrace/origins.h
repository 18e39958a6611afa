/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* For `show`: where in the program's source an event comes from. */
#ifndef RDMATRACE_ORIGINS_H
#define RDMATRACE_ORIGINS_H

#include "reader/trace.h"

struct origins;

struct origins *origins_new(void);
void origins_free(struct origins *origins);

/* Call with every event, shown or not. The other two are about the event just fed. */
void origins_feed(struct origins *origins, const struct event *event);
/* Its caller, as in "client.c:88", unescaped; NULL if it has none. */
const char *origins_caller(struct origins *origins, const struct event *event);
/* If it is the error completion of a known request, appends a few words on that. */
void origins_append_request(struct origins *origins, GString *out, uint64_t epoch, int decimals);

#endif
