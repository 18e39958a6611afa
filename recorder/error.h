/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef RECORDER_ERROR_H
#define RECORDER_ERROR_H

#include <glib.h>

#define RECORDER_ERROR g_quark_from_static_string("rdmatrace-recorder")

/* Sets the error, which names the cause and the remedy, and gives false. */
#define FAIL(error, ...) (g_set_error(error, RECORDER_ERROR, 0, __VA_ARGS__), false)

#endif
