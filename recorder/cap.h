/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A cap on the trace's size that keeps the newest. The trace is written in pieces, each cut at one
 * time across all streams. A piece begins with its history, the events of the object table, in
 * files that stay hidden until the piece before it is deleted.
 */
#ifndef RECORDER_CAP_H
#define RECORDER_CAP_H

#include "recorder/state.h"

/* Call before anything is written to the folder. */
struct cap *cap_new(struct recorder *recorder);
/* After each slice. */
void cap_advance(struct cap *cap);
/* Leaves in the outcome's counts only what is in the pieces that remain. */
void cap_discount(const struct cap *cap, struct recorder_outcome *outcome);
void cap_free(struct cap *cap);

#endif
