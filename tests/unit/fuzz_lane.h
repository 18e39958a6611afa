/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TESTS_UNIT_FUZZ_LANE_H
#define TESTS_UNIT_FUZZ_LANE_H

#include <stddef.h>
#include <stdint.h>

/* Decodes the bytes as a stream, and returns its events. Aborts if one breaks trace.h's promises. */
size_t fuzz_lane(const uint8_t *bytes, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
