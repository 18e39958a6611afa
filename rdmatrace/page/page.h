/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* `report --html`: one page with no script, which refers to nothing outside itself. */
#ifndef RDMATRACE_PAGE_PAGE_H
#define RDMATRACE_PAGE_PAGE_H

#include <json-c/json.h>
#include <stdio.h>

#include "model/model.h"
#include "model/symbols.h"

struct page;

/* Call before the model is fed. */
struct page *page_new(struct model *model);
/* Call after model_finish(). `report` is the document of `report --json`. */
void page_write(const struct page *page, FILE *file, json_object *report, const struct trace *trace,
		struct symbols *symbols);
/* Call after model_free(). Takes NULL. */
void page_free(struct page *page);

#endif
