// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/peer.h"
