// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Symbols are looked up in the loaded objects' own hash tables. dlsym cannot do it: we wrap dlsym
 * itself, and RTLD_NEXT does not see a library that a plug-in loaded RTLD_LOCAL.
 *
 * Sanitizers call dlsym before they are ready for any libc call or instrumented code, so this file
 * is built without either.
 */
#include "runtime/symbol.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "runtime/runtime.h"

#define VERSION_HIDDEN 0x8000

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
extern struct symbol *const __start_rdmatrace_symbols[] __attribute__((visibility("hidden")));
extern struct symbol *const __stop_rdmatrace_symbols[] __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

struct tables {
	/* The type of symbol that is sought. */
	int type;
	const Elf64_Sym *symbols;
	const char *strings;
	const uint32_t *gnu_hash;
	const uint32_t *hash;
	const Elf64_Half *versions;
	const Elf64_Verdef *definitions;
};

static bool same(const char *a, const char *b)
{
	for (; *a && *a == *b; a++, b++)
		;
	return *a == *b;
}

/* The loader relocates some entries of the dynamic section in place, and not others. */
static const void *table(Elf64_Addr bias, const Elf64_Dyn *dynamic, Elf64_Sxword tag)
{
	for (; dynamic->d_tag != DT_NULL; dynamic++)
		if (dynamic->d_tag == tag)
			return (void *)(dynamic->d_un.d_ptr +
					(dynamic->d_un.d_ptr < bias ? bias : 0));
	return NULL;
}

/* As in the loader, a definition with no version, such as another preload's, matches any. */
static bool has_version(const struct tables *t, uint32_t i, const char *version)
{
	const Elf64_Verdef *def = t->definitions;
	Elf64_Half index = t->versions ? t->versions[i] & ~VERSION_HIDDEN : VER_NDX_GLOBAL;

	if (index <= VER_NDX_GLOBAL || !def)
		return true;
	if (!version)
		return !(t->versions[i] & VERSION_HIDDEN);
	while (def->vd_ndx != index && def->vd_next)
		def = (const void *)((const char *)def + def->vd_next);
	return same(t->strings +
			    ((const Elf64_Verdaux *)((const char *)def + def->vd_aux))->vda_name,
		    version);
}

static bool defines(const struct tables *t, uint32_t i, const char *name, const char *version)
{
	const Elf64_Sym *symbol = &t->symbols[i];

	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == t->type &&
	       same(t->strings + symbol->st_name, name) && has_version(t, i, version);
}

static uint32_t search_gnu_hash(const struct tables *t, const char *name, const char *version)
{
	const uint32_t *buckets = t->gnu_hash + 4 + 2 * (size_t)t->gnu_hash[2];
	const uint32_t *chain = buckets + t->gnu_hash[0] - t->gnu_hash[1];
	uint32_t hash = 5381;

	for (const char *c = name; *c; c++)
		hash = hash * 33 + (unsigned char)*c;
	for (uint32_t i = buckets[hash % t->gnu_hash[0]]; i; i = chain[i] & 1 ? 0 : i + 1)
		if (defines(t, i, name, version))
			return i;
	return 0;
}

static const Elf64_Sym *search_tables(Elf64_Addr bias, const Elf64_Dyn *dynamic, int type,
				      const char *name, const char *version)
{
	const struct tables t = {
		type,
		table(bias, dynamic, DT_SYMTAB),
		table(bias, dynamic, DT_STRTAB),
		table(bias, dynamic, DT_GNU_HASH),
		table(bias, dynamic, DT_HASH),
		table(bias, dynamic, DT_VERSYM),
		table(bias, dynamic, DT_VERDEF),
	};
	uint32_t i = 0;

	if (!t.symbols || !t.strings)
		return NULL;
	if (t.gnu_hash && t.gnu_hash[0])
		i = search_gnu_hash(&t, name, version);
	else if (t.hash)
		for (i = t.hash[1] - 1; i && !defines(&t, i, name, version); i--)
			;
	return i ? &t.symbols[i] : NULL;
}

static void *search_object(Elf64_Addr bias, const Elf64_Dyn *dynamic, const char *name,
			   const char *version)
{
	const Elf64_Sym *symbol = search_tables(bias, dynamic, STT_FUNC, name, version);

	return symbol ? (void *)(bias + symbol->st_value) : NULL;
}

/* libc comes before any object that dlclose could take away, so the list is safe to walk. */
void *symbol_in_libc(void **cache, const char *name)
{
	void *found = READ_ONCE(*cache);
	bool past_us = false;

	if (found)
		return found;
	for (const struct link_map *map = _r_debug.r_map; map && !found; map = map->l_next) {
		if (past_us)
			found = search_object(map->l_addr, map->l_ld, name, NULL);
		past_us |= map->l_ld == _DYNAMIC;
	}
	WRITE_ONCE(*cache, found);
	return found;
}

void *symbol_after(const void *caller, const char *name)
{
	bool past_caller = false;

	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		void *found =
			past_caller ? search_object(map->l_addr, map->l_ld, name, NULL) : NULL;

		if (found || search_object(map->l_addr, map->l_ld, "gnu_get_libc_version", NULL))
			return found;
		/* An object's code lies before its dynamic section. */
		past_caller |= map->l_addr && (uintptr_t)caller >= map->l_addr &&
			       (uintptr_t)caller < (uintptr_t)map->l_ld;
	}
	return NULL;
}

struct search {
	const char *name;
	const char *version;
	bool past_us;
	void *found;
	const char *object;
};

/* Under our lock, so that no fork comes meanwhile: glibc would leave its own locked in the child. */
static int for_each_loaded(int (*visit)(struct dl_phdr_info *info, size_t size, void *arg),
			   void *arg)
{
	int result;

	runtime_lock();
	result = dl_iterate_phdr(visit, arg);
	runtime_unlock();
	return result;
}

static const Elf64_Dyn *dynamic_of(const struct dl_phdr_info *info)
{
	for (int i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
			return (void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
	return NULL;
}

static int search_loaded(struct dl_phdr_info *info, size_t size, void *arg)
{
	const Elf64_Dyn *dynamic = dynamic_of(info);
	struct search *search = arg;

	if (dynamic && search->past_us)
		search->found =
			search_object(info->dlpi_addr, dynamic, search->name, search->version);
	search->past_us |= dynamic == _DYNAMIC;
	search->object = info->dlpi_name;
	return search->found != NULL;
}

/* glibc has no call for this, but since 2.34 it exports the thread's variable. */
static int search_dlerror(struct dl_phdr_info *info, size_t size, void *found)
{
	const Elf64_Dyn *dynamic = info->dlpi_tls_data ? dynamic_of(info) : NULL;
	const Elf64_Sym *symbol = dynamic ? search_tables(info->dlpi_addr, dynamic, STT_TLS,
							  "__libc_dlerror_result", NULL)
					  : NULL;

	if (symbol && symbol->st_size == sizeof(void *))
		*(void **)found = (char *)info->dlpi_tls_data + symbol->st_value;
	return symbol != NULL;
}

static void *exchange_dlerror(void *state)
{
	void **variable = NULL;

	for_each_loaded(search_dlerror, &variable);
	return variable ? __atomic_exchange_n(variable, state, __ATOMIC_RELAXED) : NULL;
}

void *dlerror_set_aside(void)
{
	return exchange_dlerror(NULL);
}

void dlerror_put_back(void *const *kept)
{
	int saved_errno = errno;

	/* The first call reads an error of our own, and the second frees it. */
	while (dlerror())
		;
	exchange_dlerror(*kept);
	errno = saved_errno;
}

/* We keep pointers into the object, so it must outlive the program's dlclose. */
static void pin(const char *object)
{
	static const char *pinned[8];
	static unsigned int count;

	for (size_t i = 0; i < COUNT_OF(pinned); i++)
		if (READ_ONCE(pinned[i]) == object)
			return;
	KEEP_DLERROR;

	dlopen(object, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
	WRITE_ONCE(pinned[ADD_ONCE(count, 1) % COUNT_OF(pinned)], object);
}

void *symbol_find(struct symbol *symbol)
{
	struct search search = {symbol->name, symbol->version + 1 + (symbol->version[1] == '@')};
	void *real = READ_ONCE(symbol->real);
	int saved_errno;

	if (likely(real))
		return real;
	saved_errno = errno;
	if (for_each_loaded(search_loaded, &search)) {
		pin(search.object);
		WRITE_ONCE(symbol->real, search.found);
	}
	errno = saved_errno;
	return search.found;
}

static void *missing_pointer(void)
{
	errno = ENOSYS;
	return NULL;
}

static int missing_status(void)
{
	errno = ENOSYS;
	return -1;
}

void *symbol_real(struct symbol *symbol)
{
	void *real = symbol_find(symbol);

	if (likely(real))
		return real;
	return symbol->returns_pointer ? (void *)missing_pointer : (void *)missing_status;
}

bool symbol_beside(const void *address, const void *other)
{
	Dl_info first, second;

	return dladdr(address, &first) && dladdr(other, &second) &&
	       first.dli_fbase == second.dli_fbase;
}

struct symbol *symbol_named(const char *name)
{
	for (struct symbol *const *s = __start_rdmatrace_symbols; s < __stop_rdmatrace_symbols; s++)
		if (same((*s)->name, name))
			return *s;
	return NULL;
}
