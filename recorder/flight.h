/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The flight recorder: packets wait in memory, the oldest making room, until something calls for a
 * snapshot. Each snapshot adds the window to one trace, after the events of the object table that
 * the trace does not have yet, so no event is ever saved twice.
 */
#ifndef RECORDER_FLIGHT_H
#define RECORDER_FLIGHT_H

#include "recorder/state.h"

struct flight *flight_new(struct recorder *recorder);
void flight_free(struct flight *flight);
struct sink *flight_sink(struct flight *flight);

/* Asks for a snapshot at the end of this slice, unless its kind has had its share. */
void flight_trigger(struct flight *flight, enum trouble kind, const char *what);
/* After each slice: saves if that was asked for, or else lets the oldest go, unless `hold`. */
void flight_advance(struct flight *flight, bool hold);
/* Takes a process that has ended, whose object table is needed while the window has its events. */
void flight_adopt(struct flight *flight, struct tracee *tracee);
/* `why` completes "because". */
bool flight_save(struct flight *flight, const char *why, GError **error);
/* The command has been sent a signal that asks it to end. Saves, the first time. */
void flight_signalled(struct flight *flight, int number);
/* Saves if the command failed, and ends the trace if there is one. */
void flight_finish(struct flight *flight, struct recorder_outcome *outcome);

#endif
