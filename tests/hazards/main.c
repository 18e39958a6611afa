// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What programs do that a preloaded library could break. Each exits with 0 if it was unharmed. */
#include <dirent.h>
#include <sys/wait.h>

#include "tests/hazards/hazards.h"

bool pause_for_test(void)
{
	char byte = 0;

	puts("paused");
	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		;
	return byte == '\n';
}

pthread_t start_thread(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, run, arg));
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;

	MUST(pthread_join(thread, &result));
	return result;
}

void join_child(pid_t pid)
{
	int status;

	CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
	if (status)
		errx(1, "a child ended with wait status %#x", status);
}

void print_folder(const char *path)
{
	DIR *dir = MUST_MAKE(opendir(path));

	for (const struct dirent *entry; (entry = readdir(dir));)
		if (*entry->d_name != '.')
			printf("%s ", entry->d_name);
	putchar('\n');
	closedir(dir);
}

int main(int argc, char **argv)
{
	const struct hazard *lists[] = {descriptor_hazards, memory_hazards, process_hazards,
					thread_hazards};

	setlinebuf(stdout);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (const struct hazard *hazard = lists[i]; hazard->name; hazard++) {
			if (argc == 1) {
				puts(hazard->name);
			} else if (!strcmp(argv[1], hazard->name)) {
				hazard->run(argc > 2 ? strtoull(argv[2], NULL, 0) : 0);
				return 0;
			}
		}
	}
	if (argc > 1)
		errx(2, "usage: hazards NAME [NUMBER]; with no arguments, it lists the names");
	return 0;
}
