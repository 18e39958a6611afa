// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * NCCL and others dlopen libibverbs and look its functions up on their own handle, which a preload
 * alone does not catch. dlsym_entry.S asks the route functions where to jump, so that a lookup of
 * any other name reaches libc with its caller's return address, on which RTLD_NEXT depends.
 *
 * Built like symbol.c, for the same reason.
 */
#include <dlfcn.h>

#include "runtime/lttng.h"
#include "runtime/symbol.h"

void *route_dlsym(void *handle, const char *name, const void *caller);
void *route_dlvsym(void *handle, const char *name);

static void *look_up(void *handle, const char *name, const char *version)
{
	/* The barrier keeps this from being a tail call: RTLD_NEXT must mean "after us". */
	void *found = version ? LIBC(dlvsym)(handle, name, version) : LIBC(dlsym)(handle, name);

	__asm__ volatile("" : "+r"(found));
	return found;
}

/* RTLD_DEFAULT also covers the dependencies of a caller that was loaded RTLD_LOCAL. */
static void *look_beside(const void *caller, const char *name, const char *version)
{
	void *handle = NULL, *found = NULL;
	Dl_info info;

	if (dladdr(caller, &info))
		handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (handle) {
		found = look_up(handle, name, version);
		dlclose(handle);
	}
	return found;
}

/* Succeeds exactly where the lookup would without us. The last lookup made decides dlerror(). */
static void *look_up_wrapped(void *handle, const char *name, const char *version,
			     const void *caller)
{
	struct symbol *symbol = symbol_named(name);
	void *found = look_up(handle, name, version);

	if (handle == RTLD_DEFAULT && (!found || found == symbol->wrapper)) {
		found = look_beside(caller, name, version);
		if (!found || found == symbol->wrapper)
			found = look_up(RTLD_NEXT, name, version);
	} else if (found == symbol->wrapper) {
		found = look_up(RTLD_NEXT, name, version);
	}
	/* Anything else is not what the wrapper calls: an old version, or beneath another preload. */
	return found && found == symbol_find(symbol) ? symbol->wrapper : found;
}

static void *traced_dlsym(void *handle, const char *name)
{
	return look_up_wrapped(handle, name, NULL, __builtin_return_address(0));
}

static void *traced_dlvsym(void *handle, const char *name, const char *version)
{
	return look_up_wrapped(handle, name, version, __builtin_return_address(0));
}

static void *unlocked_dlsym(void *handle, const char *name)
{
	return symbol_after(__builtin_return_address(0), name);
}

/*
 * While LTTng-UST is being loaded, the loader's lock is held and the load waits for LTTng's threads.
 * If another preload that they call were to wait for that lock, the program would hang.
 */
void *route_dlsym(void *handle, const char *name, const void *caller)
{
	if (handle == RTLD_NEXT && READ_ONCE(lttng_loaders) && symbol_after(caller, name))
		return unlocked_dlsym;
	return handle != RTLD_NEXT && symbol_named(name) ? traced_dlsym : LIBC(dlsym);
}

void *route_dlvsym(void *handle, const char *name)
{
	return handle != RTLD_NEXT && symbol_named(name) ? traced_dlvsym : LIBC(dlvsym);
}
