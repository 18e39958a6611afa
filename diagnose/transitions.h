/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The QP state machine of the InfiniBand specification, as Linux enforces it. */
#ifndef DIAGNOSE_TRANSITIONS_H
#define DIAGNOSE_TRANSITIONS_H

#include <stdbool.h>
#include <stdint.h>

struct transition {
	bool allowed;
	/* Bits of attr_mask. Where the rule is not known, none is required and all are optional. */
	uint32_t required, optional;
};

struct transition transition_rule(uint8_t qp_type, uint8_t from, uint8_t to);

#endif
