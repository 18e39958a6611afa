// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "events/ctf.h"
#include "events/metadata.h"
#include "recorder/files.h"
#include "recorder/session.h"

static void totals_never_fall_and_a_torn_packet_is_cut_off(void **state)
{
	static const uint64_t given[] = {0, 7, 0, 9, 0, 50}, expected[] = {0, 7, 7, 9, 9};
	g_autofree char *dir = g_dir_make_tmp(NULL, NULL), *repaired = NULL;
	g_autofree char *path = g_build_filename(dir, "stream", NULL);
	struct ctf_packet packets[G_N_ELEMENTS(given)];
	size_t size;

	for (size_t i = 0; i < G_N_ELEMENTS(given); i++)
		packets[i] = (struct ctf_packet){CTF_MAGIC, .packet_bits = 8 * sizeof(*packets),
						 .discarded = given[i]};
	assert_true(g_file_set_contents(path, (char *)packets, sizeof(packets) - 1, NULL));
	assert_int_equal(session_repair(dir, 0, CLASS_ALL, false), 9);
	assert_true(g_file_get_contents(path, &repaired, &size, NULL));
	assert_int_equal(size, G_N_ELEMENTS(expected) * sizeof(*packets));
	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
		assert_int_equal(((struct ctf_packet *)repaired)[i].discarded, expected[i]);
	tree_remove(dir);
}

static char *write_user(const char *dir, const char *uid, size_t event_bytes)
{
	char *folder = g_build_filename(dir, "ust/uid", uid, "64-bit", NULL);
	g_autofree char *path = g_build_filename(folder, "stream", NULL);
	struct ctf_packet packet[2] = {{
		CTF_MAGIC,
		.content_bits = 8 * (sizeof(*packet) + LTTNG_PACKET_EXTRA + event_bytes),
		.packet_bits = 8 * sizeof(packet),
	}};

	assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
	assert_true(g_file_set_contents(path, (char *)packet, sizeof(packet), NULL));
	return folder;
}

static void a_user_with_no_events_leaves_no_folder(void **state)
{
	g_autofree char *dir = g_dir_make_tmp(NULL, NULL);
	g_autofree char *before = write_user(dir, "0", 0), *ours = write_user(dir, "1", 20);
	g_autofree char *after = write_user(dir, "2", 0);

	session_repair(dir, 0, CLASS_ALL, true);
	assert_true(g_file_test(ours, G_FILE_TEST_IS_DIR));
	assert_false(g_file_test(before, G_FILE_TEST_EXISTS) ||
		     g_file_test(after, G_FILE_TEST_EXISTS));
	tree_remove(dir);
}

/* The clock's offset lies across the first two packets. */
static void write_metadata(const char *path, uint32_t classes)
{
	g_autoptr(GString) text = g_string_new("\n\toffset = 1111;\n");
	g_autoptr(GString) file = g_string_new(NULL);

	for (int id = 0; id < EVENT_COUNT; id++)
		if (event_descs[id].class & classes)
			g_string_append_printf(text, "\nevent {\n\tname = \"%s:%s\";\n};\n\n",
					       event_descs[id].provider, event_descs[id].name);
	for (size_t at = 0, length; at < text->len; at += length) {
		struct metadata_packet packet = {METADATA_MAGIC};

		length = MIN(text->len - at, strlen("\n\toffset = 11"));
		packet.content_bits = 8 * (sizeof(packet) + length);
		packet.packet_bits = packet.content_bits + 8;
		g_string_append_len(file, (const char *)&packet, sizeof(packet));
		g_string_append_len(file, text->str + at, (gssize)length);
		g_string_append_c(file, '\0');
	}
	assert_true(g_file_set_contents(path, file->str, (gssize)file->len, NULL));
}

static void metadata_is_kept_if_it_declares_all_that_was_recorded(void **state)
{
	const uint32_t some = CLASS_BASE | CLASS_CM;
	g_autofree char *dir = g_dir_make_tmp(NULL, NULL), *file = NULL;
	g_autofree char *path = g_build_filename(dir, "metadata", NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	struct metadata_walk walk = {};

	write_metadata(path, some);
	session_repair(dir, 2345, some, false);
	assert_true(g_file_get_contents(path, &file, &walk.size, NULL));
	for (walk.file = file; metadata_next(&walk);)
		g_string_append_len(text, file + walk.at, (gssize)walk.length);
	assert_true(g_str_has_prefix(text->str, "\n\toffset = 2345;\n"));

	session_repair(dir, 2345, CLASS_ALL, false);
	assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
	tree_remove(dir);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_never_fall_and_a_torn_packet_is_cut_off),
		cmocka_unit_test(a_user_with_no_events_leaves_no_folder),
		cmocka_unit_test(metadata_is_kept_if_it_declares_all_that_was_recorded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
