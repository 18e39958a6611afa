/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What these programs put wherever a trace must not look. tests/harness/secrets.py searches for it. */
#ifndef TESTS_COVERAGE_SECRET_H
#define TESTS_COVERAGE_SECRET_H

#include <stdint.h>
#include <string.h>

/* One byte over and over, so that neither byte order nor alignment can hide a copy. */
#define SECRET_BYTE 0xe7
#define SECRET_64 (SECRET_BYTE * UINT64_C(0x0101010101010101))

static inline void fill_with_secret(void *buffer, size_t size)
{
	memset(buffer, SECRET_BYTE, size);
}

#endif
