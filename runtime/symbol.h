/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Exporting a wrapper under upstream's symbol version, and finding the function that it wraps. */
#ifndef RUNTIME_SYMBOL_H
#define RUNTIME_SYMBOL_H

#include <stdbool.h>

#include "events/shm.h"

struct symbol {
	const char *name;
	/* "@@VERSION" or "@VERSION", as exported. */
	const char *version;
	void *wrapper;
	void *real;
	bool returns_pointer;
};

/*
 * Defines the wrapper of `name`; its body follows. Give a function that some supported release or
 * installation lacks a single @, so that a lookup without a version does not find ours in its place.
 */
#define WRAP(type, name, version, params) \
	__attribute__((visibility("default"))) type wrap_##name params; \
	__asm__(".symver wrap_" #name "," #name version); \
	static struct symbol symbol_##name = {#name, version, (void *)wrap_##name, NULL, \
					      sizeof(type) == sizeof(void *)}; \
	static struct symbol *const listed_##name \
		__attribute__((used, section("rdmatrace_symbols"))) = &symbol_##name; \
	type wrap_##name params

#define REAL(name) ((__typeof__(wrap_##name) *)symbol_real(&symbol_##name))

/* A library function that we call but do not wrap. NULL if this release lacks it. */
#define UNWRAPPED(name, version) \
	({ \
		static struct symbol symbol = {#name, "@" version}; \
		(__typeof__(name) *)symbol_find(&symbol); \
	})

/* The next definition after ours, in any loaded object, which then stays loaded. Or NULL. */
void *symbol_find(struct symbol *symbol);
/* The same, but never NULL: what no library defines fails with ENOSYS. */
void *symbol_real(struct symbol *symbol);
/* Our wrapper of this name, or NULL. Calls no libc function. */
struct symbol *symbol_named(const char *name);
/* The next definition of a libc function. Takes no lock and calls no libc function. */
void *symbol_in_libc(void **cache, const char *name);

/*
 * What RTLD_NEXT would give a preload whose code lies at `caller`, if that is a plain function no
 * further on than libc; else NULL. Takes no lock.
 */
void *symbol_after(const void *caller, const char *name);

/* Whether two addresses lie in one loaded object: a library is calling its own export. */
bool symbol_beside(const void *address, const void *other);

/*
 * Any dl call forgets the thread's pending dlerror(), and frees the last message that it gave. For
 * the rest of the block, this sets the program's aside.
 */
#define KEEP_DLERROR \
	void *kept_dlerror __attribute__((cleanup(dlerror_put_back), unused)) = dlerror_set_aside()
void *dlerror_set_aside(void);
void dlerror_put_back(void *const *kept);

#define LIBC(name) \
	({ \
		static void *cache; \
		(__typeof__(name) *)symbol_in_libc(&cache, #name); \
	})

#endif
