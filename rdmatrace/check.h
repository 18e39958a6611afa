/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The parts of `rdmatrace check`. It looks, and changes nothing. */
#ifndef RDMATRACE_CHECK_H
#define RDMATRACE_CHECK_H

#include <glib.h>
#include <json-c/json.h>
#include <stdbool.h>

enum verdict {
	VERDICT_OK,
	/* Tracing works, but not all of it, or not at its best. */
	VERDICT_LIMITED,
	/* A plain `rdmatrace record` of an RDMA program cannot work. */
	VERDICT_MISSING,
	VERDICTS
};

/* Adds a line to the JSON array `checks`. `remedy` is NULL for VERDICT_OK. */
G_GNUC_PRINTF(5, 6)
void check_tell(json_object *checks, const char *name, enum verdict verdict, const char *remedy,
		const char *format, ...);
/* A small file's text without the blanks around it, or "" if it cannot be read. */
G_GNUC_PRINTF(1, 2) char *check_read(const char *path_format, ...);

/* check_machine.c: devices, ports, memlock, and the kernel's events. */
void check_devices(json_object *checks);
void check_memlock(json_object *checks);
void check_kernel(json_object *checks);

/* check_tracer.c: what the recorder stands on. */
void check_library(json_object *checks);
void check_lttng(json_object *checks);
void check_shm(json_object *checks);
void check_clock(json_object *checks);

#endif
