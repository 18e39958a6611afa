/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TESTS_HAZARDS_HAZARDS_H
#define TESTS_HAZARDS_HAZARDS_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/hazards/loop.h"

/* Each takes the number after its name on the command line, or 0. */
struct hazard {
	const char *name;
	void (*run)(uint64_t number);
};

/* Each of these ends at a NULL name. */
extern const struct hazard descriptor_hazards[], memory_hazards[], process_hazards[],
	thread_hazards[];

/* Says "paused" on standard output, and reads a line. False at the end of the input. */
bool pause_for_test(void);
pthread_t start_thread(void *(*run)(void *), void *arg);
void *join_thread(pthread_t thread);
/* The child must exit with 0. */
void join_child(pid_t pid);
/* Prints the names in a folder, on one line. */
void print_folder(const char *path);

#endif
