// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A program that has LTTng-UST tracepoints of its own, and forks. */
#include <lttng/tracef.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hazards/loop.h"

int main(void)
{
	int status = 0;

	lttng_ust_tracef("before");
	loop_once(1);
	if (!fork()) {
		loop_once(2);
		exit(0);
	}
	wait(&status);
	lttng_ust_tracef("after");
	return status != 0;
}
