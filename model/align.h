/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Puts the hosts of a trace on one clock, from the traffic between them. */
#ifndef MODEL_ALIGN_H
#define MODEL_ALIGN_H

#include "reader/trace.h"

/* Call before the first trace_next(). With one host it does nothing. */
void align_clocks(struct trace *trace);

#endif
