/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Counts, rates and histograms, gathered from the model in bounded memory. */
#ifndef RDMATRACE_STATS_STATS_H
#define RDMATRACE_STATS_STATS_H

#include <json-c/json.h>

#include "model/model.h"
#include "model/symbols.h"

struct stats;

/* Call before the model is fed. */
struct stats *stats_new(struct model *model);
void stats_free(struct stats *stats);

/* Call before each model_feed(), or never to count everything: whether that event is counted. */
void stats_choose(struct stats *stats, bool chosen);

/* The document of `stat --json`. Call after model_finish() and before model_free(). */
json_object *stats_to_json(const struct stats *stats, const struct trace *trace,
			   struct symbols *symbols);

#endif
