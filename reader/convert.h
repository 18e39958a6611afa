/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* From libbabeltrace2's fields to the structures of events.h, matched by name. */
#ifndef READER_CONVERT_H
#define READER_CONVERT_H

#include <babeltrace2/babeltrace.h>

#include "reader/source.h"

/*
 * Sets the source's id and origin, and fills `data`, of EVENT_MAX_SIZE bytes. A field that the trace
 * lacks is 0. False for an event that is not ours.
 */
bool convert_event(const bt_event *event, struct source *source, char *data);

#endif
