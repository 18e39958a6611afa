// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "events/ctf.h"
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
	assert_int_equal(session_repair(dir, 0, false), 9);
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

	session_repair(dir, 0, true);
	assert_true(g_file_test(ours, G_FILE_TEST_IS_DIR));
	assert_false(g_file_test(before, G_FILE_TEST_EXISTS) ||
		     g_file_test(after, G_FILE_TEST_EXISTS));
	tree_remove(dir);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_never_fall_and_a_torn_packet_is_cut_off),
		cmocka_unit_test(a_user_with_no_events_leaves_no_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
