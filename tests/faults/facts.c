// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The true numbers of a scenario, printed as one line of JSON. Texts are ours, and need no escapes. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "tests/faults/faults.h"

#define MAX_FACTS 64

static struct fact {
	char key[48];
	char json[112];
} * facts;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void facts_init(void)
{
	facts = mmap(NULL, sizeof(*facts) * (MAX_FACTS + 1), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (facts == MAP_FAILED)
		err(1, "mmap");
}

__attribute__((format(printf, 2, 3))) static void state(const char *key, const char *format, ...)
{
	struct fact *entry = facts;
	va_list arguments;

	pthread_mutex_lock(&mutex);
	while (entry->key[0] && strcmp(entry->key, key) != 0)
		entry++;
	if (entry == facts + MAX_FACTS)
		errx(1, "too many facts");
	snprintf(entry->key, sizeof(entry->key), "%s", key);
	va_start(arguments, format);
	vsnprintf(entry->json, sizeof(entry->json), format, arguments);
	va_end(arguments);
	pthread_mutex_unlock(&mutex);
}

void fact(const char *key, int64_t value)
{
	state(key, "%" PRId64, value);
}

void fact_unsigned(const char *key, uint64_t value)
{
	state(key, "%" PRIu64, value);
}

void fact_text(const char *key, const char *text)
{
	state(key, "\"%s\"", text);
}

void fact_site(const char *key, const char *file, int line)
{
	state(key, "\"%s:%d\"", basename(file), line);
}

void fact_address(const char *key, const void *ipv6)
{
	const struct in6_addr *address = ipv6;
	char text[INET6_ADDRSTRLEN];

	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], text, sizeof(text));
	else
		inet_ntop(AF_INET6, address, text, sizeof(text));
	fact_text(key, text);
}

void fact_of_end(const struct end *end, const char *key, uint64_t value)
{
	char full[sizeof(facts->key)];

	snprintf(full, sizeof(full), "%s_%s", end->is_client ? "client" : "server", key);
	fact_unsigned(full, value);
}

void facts_print(bool hangs)
{
	static bool printed;

	pthread_mutex_lock(&mutex);
	if (!printed) {
		putchar('{');
		for (struct fact *entry = facts; entry->key[0]; entry++)
			printf("%s\"%s\": %s", entry == facts ? "" : ", ", entry->key, entry->json);
		puts(hangs ? ", \"hangs\": true}" : "}");
		fflush(stdout);
	}
	printed = true;
	pthread_mutex_unlock(&mutex);
}

void expect_either(const char *key, int64_t value, int64_t meant, int64_t or_else)
{
	fact(key, value);
	if (value != meant && value != or_else)
		errx(1, "%s is %" PRId64 ", where this scenario is meant to give %" PRId64, key,
		     value, meant);
}

void expect(const char *key, int64_t value, int64_t meant)
{
	expect_either(key, value, meant, meant);
}
