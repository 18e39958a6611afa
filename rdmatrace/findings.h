/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A report as text and as JSON. */
#ifndef RDMATRACE_FINDINGS_H
#define RDMATRACE_FINDINGS_H

#include <json-c/json.h>

#include "diagnose/diagnose.h"

/* To standard output. */
void findings_print(const struct report *report);
json_object *findings_to_json(const struct report *report);

#endif
