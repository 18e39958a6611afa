/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Keeping LTTng-UST's descriptors and the program's apart. */
#ifndef RUNTIME_DESCRIPTORS_H
#define RUNTIME_DESCRIPTORS_H

#include <stdbool.h>

/* LTTng holds two for each CPU. False if that is over a quarter of what the program may open. */
bool descriptors_suffice(void);
/* Before LTTng's threads exist: to grow a table that threads share takes an RCU grace period. */
void descriptors_make_room(void);
/* In a forked child. While it holds its parent's sockets, a daemon waits on a parent that has gone. */
void descriptors_hang_up(void);

#endif
