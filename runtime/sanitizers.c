// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Defaults for a traced program that was built with a sanitizer, which reads them before it is ready. */

/* ASan refuses to start behind another library unless told that it does not wrap malloc. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
const char *__asan_default_options(void);

__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}

/* LTTng-UST leaks under some sessions, which would change the program's exit status. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_options(void);

__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
	return "leak:liblttng-ust.so\n";
}

__attribute__((visibility("default"))) const char *__lsan_default_options(void)
{
	return "print_suppressions=0";
}
/* NOLINTEND(bugprone-reserved-identifier) */
