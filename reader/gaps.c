// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/gaps.h"

#include "reader/text.h"

void gaps_init(struct gaps *gaps)
{
	gaps->sentences = g_ptr_array_new_with_free_func(g_free);
	gaps->told = g_hash_table_new(g_str_hash, g_str_equal);
}

void gaps_clear(struct gaps *gaps)
{
	g_hash_table_unref(gaps->told);
	g_ptr_array_unref(gaps->sentences);
}

void gaps_add(struct gaps *gaps, const char *format, ...)
{
	g_autofree char *sentence = NULL;
	va_list args;

	va_start(args, format);
	sentence = text_escape_vprintf(format, args);
	va_end(args);
	if (g_hash_table_contains(gaps->told, sentence))
		return;
	g_hash_table_add(gaps->told, sentence);
	g_ptr_array_add(gaps->sentences, g_steal_pointer(&sentence));
}
