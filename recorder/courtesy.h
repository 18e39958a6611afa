/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the recorder does only so that a busy thread loses less time to it. */
#ifndef RECORDER_COURTESY_H
#define RECORDER_COURTESY_H

#include "recorder/drain.h"

/* The CPUs that the recorder was given, and those of them that it keeps to for now. */
struct placement {
	cpu_set_t given;
	cpu_set_t kept;
};

void placement_init(struct placement *placement);
/*
 * Keeps the calling thread off the `busy` CPUs, unless it was given no other. Left to itself the
 * scheduler may wake it beside a spinning thread, and stop that for milliseconds, while another CPU
 * idles: in a virtual machine it often does.
 */
void placement_avoid(struct placement *placement, const cpu_set_t *busy);
void placement_restore(struct placement *placement);

/*
 * Has the kernel allocate a segment of what a pool that has grown may need next, which leaves the
 * process only to map it. For spare time: during a burst, draining is the cheaper way to make room.
 * `prepared` counts the chunks dealt with so far, from 0.
 */
void prepare_pool(const struct drain *drain, uint32_t *prepared);

#endif
