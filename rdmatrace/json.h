/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Building the views' JSON. Keys are not copied, so they must be constants. */
#ifndef RDMATRACE_JSON_H
#define RDMATRACE_JSON_H

#include <json-c/json.h>
#include <stdint.h>

#include "reader/trace.h"

/* Takes `value`, and returns it. NULL is null. */
json_object *json_put(json_object *object, const char *key, json_object *value);
json_object *json_put_object(json_object *object, const char *key);
json_object *json_put_array(json_object *object, const char *key);
void json_put_count(json_object *object, const char *key, uint64_t value);
/* To six figures; null if the divisor is 0. */
void json_put_ratio(json_object *object, const char *key, double dividend, double divisor);
/* Escaped as a traced program's text; null for NULL. */
void json_put_text(json_object *object, const char *key, const char *text);
/* They are escaped already. */
void json_put_sentences(json_object *object, const char *key, const GPtrArray *sentences);
json_object *json_append_object(json_object *array);
/* "clocks": each host's correction and its uncertainty, once the trace has been read. */
void json_put_clocks(json_object *object, const struct trace *trace);

/* What lies at a JSON pointer such as "/totals/sends"; NULL, 0 or "" if there is nothing. */
json_object *json_at(json_object *object, const char *pointer);
uint64_t json_count_at(json_object *object, const char *pointer);
const char *json_text_at(json_object *object, const char *pointer);
/* 0 for NULL. */
size_t json_length(json_object *array);

#define for_each_json(item, array) \
	for (size_t item##_index = 0; item##_index < json_length(array); item##_index++) \
		for (json_object *item = json_object_array_get_idx(array, item##_index); item; \
		     item = NULL) /* NOLINT */

/* To standard output, indented. */
void json_print(json_object *document);

#endif
