/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A report as text, as JSON, and as the few lines that end a recording. */
#ifndef RDMATRACE_FINDINGS_H
#define RDMATRACE_FINDINGS_H

#include <json-c/json.h>

#include "diagnose/diagnose.h"

/* To standard output. */
void findings_print(const struct report *report);
json_object *findings_to_json(const struct report *report);
/*
 * Reads the trace at `path` for at most budget_ms, and says its worst errors and warnings on
 * standard error. It says nothing of a healthy trace that it read whole.
 */
void findings_headline(const char *path, unsigned int budget_ms);

#endif
