/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The peer: plain LTTng-UST tracepoints with a handful of integers, as a provider can have. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench_peer
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/peer.h"

#if !defined(TESTS_BENCH_PEER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TESTS_BENCH_PEER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench_peer, request,
	LTTNG_UST_TP_ARGS(uint32_t, qp_num, uint64_t, wr_id, uint32_t, opcode, uint32_t, length),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(uint64_t, wr_id, wr_id)
		lttng_ust_field_integer(uint32_t, qp_num, qp_num)
		lttng_ust_field_integer(uint32_t, opcode, opcode)
		lttng_ust_field_integer(uint32_t, length, length)))

LTTNG_UST_TRACEPOINT_EVENT(bench_peer, completion,
	LTTNG_UST_TP_ARGS(uint32_t, qp_num, uint64_t, wr_id, uint32_t, status, uint32_t, length),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(uint64_t, wr_id, wr_id)
		lttng_ust_field_integer(uint32_t, qp_num, qp_num)
		lttng_ust_field_integer(uint32_t, status, status)
		lttng_ust_field_integer(uint32_t, length, length)))

LTTNG_UST_TRACEPOINT_EVENT(bench_peer, call,
	LTTNG_UST_TP_ARGS(uint32_t, object, uint32_t, argument, int, result),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(uint32_t, object, object)
		lttng_ust_field_integer(uint32_t, argument, argument)
		lttng_ust_field_integer(int, result, result)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
