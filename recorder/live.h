/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What `rdmatrace top` and `rdmatrace snapshot` ask of a running recorder, and what it answers. */
#ifndef RECORDER_LIVE_H
#define RECORDER_LIVE_H

#include <glib.h>
#include <limits.h>

#include "events/shm.h"

/* A request is one of these bytes. The answer is a struct live_answer and its rows, then the end. */
enum live_request {
	LIVE_DESCRIBE = 'd',
	LIVE_COUNTERS = 'c',
	LIVE_SNAPSHOT = 's',
};

enum live_kind {
	LIVE_PROCESS,
	LIVE_QP,
	LIVE_CQ
};

/* Counts run from the start of the recording. A process's include its destroyed objects'. */
struct live_counts {
	uint64_t sends;
	uint64_t receives;
	uint64_t bytes_sent;
	uint64_t completions;
	uint64_t errors;
	/* Polls that found work, and polls that did not. */
	uint64_t polls;
	uint64_t empty_polls;
	/* From post to poll, of the signaled sends that succeeded. */
	uint64_t latency_count;
	uint64_t latency_sum;
	uint64_t latency_max;
	uint64_t lost;
	/* Not a running count: sends that are not yet known to be done. */
	uint64_t depth;
};

/* A process's row comes before those of its QPs and CQs. */
struct live_row {
	uint8_t kind;
	uint32_t pid;
	uint32_t proc;
	/* -1 if it has none. */
	int32_t rank;
	/* The traced program's text. */
	char comm[16];
	uint32_t id;
	uint32_t qp_num;
	struct live_counts counts;
};

struct live_answer {
	/* LIVE_LAYOUT: the command and the recorder may be of different releases. */
	uint32_t layout;
	uint32_t pid;
	uint32_t options;
	bool is_flight;
	/* CLOCK_MONOTONIC at the start of the recording, and up to which the counts are whole. */
	uint64_t started;
	uint64_t time;
	char path[PATH_MAX];
	char command[256];
	/* Empty, or why a snapshot was not saved. */
	char failure[256];
	uint32_t row_count;
	struct live_row rows[];
};

#define LIVE_LAYOUT (sizeof(struct live_answer) + sizeof(struct live_row))

/* The socket's name is that of the run's, with this after it. */
#define LIVE_SUFFIX "-live"

socklen_t live_address(uint64_t token, struct sockaddr_un *address);
/* The user at the other end of a connection, or -1. */
uid_t live_peer_uid(int fd);

#endif
