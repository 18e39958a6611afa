// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/json.h"

#include <stdio.h>

#include "reader/text.h"

json_object *json_put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add_ex(object, key, value, JSON_C_OBJECT_KEY_IS_CONSTANT);
	return value;
}

json_object *json_put_object(json_object *object, const char *key)
{
	return json_put(object, key, json_object_new_object());
}

json_object *json_put_array(json_object *object, const char *key)
{
	return json_put(object, key, json_object_new_array());
}

void json_put_count(json_object *object, const char *key, uint64_t value)
{
	json_put(object, key, json_object_new_uint64(value));
}

void json_put_ratio(json_object *object, const char *key, double dividend, double divisor)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	if (!divisor) {
		json_put(object, key, NULL);
		return;
	}
	g_ascii_formatd(text, sizeof(text), "%.6g", dividend / divisor);
	json_put(object, key, json_object_new_double_s(dividend / divisor, text));
}

void json_put_text(json_object *object, const char *key, const char *text)
{
	g_autofree char *escaped = text ? text_escape(text) : NULL;

	json_put(object, key, escaped ? json_object_new_string(escaped) : NULL);
}

void json_put_sentences(json_object *object, const char *key, const GPtrArray *sentences)
{
	json_object *array = json_put_array(object, key);

	for (unsigned int i = 0; i < sentences->len; i++)
		json_object_array_add(array, json_object_new_string(sentences->pdata[i]));
}

json_object *json_append_object(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

void json_put_clocks(json_object *object, const struct trace *trace)
{
	json_object *list = json_put_array(object, "clocks");
	const GPtrArray *hosts = trace_hosts(trace);

	for (unsigned int i = 0; i < hosts->len; i++) {
		const struct host *host = hosts->pdata[i];
		json_object *row = json_append_object(list);

		json_put_text(row, "host", host->name);
		json_put_text(row, "aligned_with", host->reference ? host->reference->name : NULL);
		json_put(row, "correction_ns", json_object_new_int64(host->correction));
		json_put(row, "uncertainty_ns",
			 host->reference ? json_object_new_int64(host->uncertainty) : NULL);
		json_put(row, "final_uncertainty_ns",
			 host->reference ? json_object_new_int64(host->final_uncertainty) : NULL);
	}
}

json_object *json_at(json_object *object, const char *pointer)
{
	json_object *value;

	return !object || json_pointer_get(object, pointer, &value) ? NULL : value;
}

uint64_t json_count_at(json_object *object, const char *pointer)
{
	return json_object_get_uint64(json_at(object, pointer));
}

const char *json_text_at(json_object *object, const char *pointer)
{
	return json_object_get_string(json_at(object, pointer)) ?: "";
}

size_t json_length(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

void json_print(json_object *document)
{
	puts(json_object_to_json_string_ext(document, JSON_C_TO_STRING_PRETTY |
							      JSON_C_TO_STRING_SPACED |
							      JSON_C_TO_STRING_NOSLASHESCAPE));
}
