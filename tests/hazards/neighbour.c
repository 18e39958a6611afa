// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Somebody else's preload, which wraps a verb and close() by RTLD_NEXT, and says that it ran. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
/* No descriptor has this number. */
#define PROBE (-7)

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = NEXT(ibv_alloc_pd)(context);

	printf("neighbour: ibv_alloc_pd, close %d\n", close(PROBE));
	return pd;
}

int close(int fd)
{
	return fd == PROBE ? 7 : NEXT(close)(fd);
}
