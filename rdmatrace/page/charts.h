/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The page's figures, as inline SVG. `stats` is the document of stats.h. */
#ifndef RDMATRACE_PAGE_CHARTS_H
#define RDMATRACE_PAGE_CHARTS_H

#include "rdmatrace/json.h"
#include "rdmatrace/page/series.h"

/* printf, with every argument escaped. Whatever goes onto the page goes through this. */
G_GNUC_PRINTF(2, 3) void html(GString *out, const char *format, ...);

void chart_series(GString *out, const struct series *series, uint64_t epoch);
void chart_histograms(GString *out, json_object *stats);
void chart_connections(GString *out, json_object *stats);
void chart_peers(GString *out, json_object *stats);

#endif
