// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/hazards/hazards.h"

#define LOW_NUMBERS 256
#define ALL_NUMBERS 2048
/* Enough events to fill a sub-buffer, at which LTTng writes to a descriptor. */
#define REGISTRATIONS 30000

static volatile sig_atomic_t disturbances;

static void disturb(void)
{
	disturbances++;
}

static void on_signal(int number)
{
	disturb();
}

static void list_descriptors(uint64_t unused)
{
	print_folder("/proc/self/fd");
}

/* Everything but an RDMA call. */
static void idle(uint64_t unused)
{
	pid_t pid = fork();

	if (!pid)
		exit(0);
	join_child(pid);
	closefrom(3);
	print_folder("/proc/self/fd");
	print_folder("/proc/self/task");
	printf("%d\n", dlopen("liblttng-ust.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL);
}

/* What the first RDMA calls could disturb. */
static void footprint(uint64_t unused)
{
	sigset_t mask;
	int state;

	signal(SIGCHLD, on_signal);
	MUST(pthread_atfork(disturb, NULL, NULL));
	errno = EDOM;
	ibv_free_device_list(ibv_get_device_list(NULL));
	printf("errno %d\n", errno);
	loop_once(1);
	MUST(pthread_sigmask(SIG_SETMASK, NULL, &mask));
	MUST(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state));
	printf("forks and signals %d, mask empty %d, cancel state %d, dlerror %d\n", disturbances,
	       sigisemptyset(&mask), state, dlerror() != NULL);
	for (int i = 0; i < 16; i++)
		printf("%d\n", dup(STDOUT_FILENO));
}

/* Takes the free numbers, or with `by_force` the low ones, for one file that must stay empty. */
static void survive(void (*clear)(void), bool by_force)
{
	struct stat status;
	int file, last = -1;

	loop_once(1);
	clear();
	file = memfd_create("precious", 0);
	CHECK(file == 3);
	for (int fd = file + 1; fd < (by_force ? LOW_NUMBERS : ALL_NUMBERS); fd++) {
		last = by_force ? dup2(file, fd) : dup(file);
		CHECK(last == fd || (!by_force && (last > fd || errno == EMFILE)));
	}
	/* Wherever the tracer's own are, they are either refused or given up. */
	for (int fd = LOW_NUMBERS; by_force && fd < ALL_NUMBERS; fd++)
		CHECK(dup3(file, fd, 0) == fd || errno == EBUSY || errno == EBADF);
	for (int i = 0; i < REGISTRATIONS; i++)
		loop_register(0);
	CHECK(!fstat(file, &status) && !status.st_size);
	clear();
	loop_once(2);
}

static void close_each(void)
{
	for (int fd = 3; fd < ALL_NUMBERS; fd++)
		close(fd);
}

static void close_from(void)
{
	closefrom(3);
	CHECK(fcntl(3, F_GETFD) < 0 && fcntl(ALL_NUMBERS - 1, F_GETFD) < 0);
}

static void close_ranges(void)
{
	int kept = fcntl(STDOUT_FILENO, F_DUPFD, 3);

	MUST(close_range(kept + 1, ~0U, 0));
	CHECK(kept < 0 || fcntl(kept, F_GETFD) == 0);
	MUST(close_range(3, 3 * ALL_NUMBERS, 0));
	CHECK(fcntl(3, F_GETFD) < 0 && fcntl(ALL_NUMBERS - 1, F_GETFD) < 0);
	CHECK(close_range(9, 3, 0) && errno == EINVAL);
}

static void after_close(uint64_t unused)
{
	survive(close_each, false);
}

static void after_closefrom(uint64_t unused)
{
	survive(close_from, false);
}

static void after_close_range(uint64_t unused)
{
	survive(close_ranges, false);
}

static void after_dup2(uint64_t unused)
{
	survive(close_from, true);
}

/* Prints how many more descriptors it can open once it has made RDMA calls. */
static void room(uint64_t unused)
{
	int count = 0;

	loop_once(1);
	while (dup(STDOUT_FILENO) >= 0)
		count++;
	closefrom(3);
	printf("%d\n", count);
}

const struct hazard descriptor_hazards[] = {
	{"list-descriptors", list_descriptors},
	{"idle", idle},
	{"footprint", footprint},
	{"close", after_close},
	{"closefrom", after_closefrom},
	{"close-range", after_close_range},
	{"dup2", after_dup2},
	{"room", room},
	{},
};
