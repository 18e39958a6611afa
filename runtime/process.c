// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "runtime/process.h"

#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/emit.h"
#include "runtime/kept.h"

#define MAX_MAPPINGS 8

struct module {
	uintptr_t start;
	uint32_t name_hash;
};

static struct module *modules;
static size_t module_count;
static unsigned long long modules_loaded;

/* Holding the lock also keeps these reads from being cancellation points. */
static size_t read_file(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(text, 1, size, file) : 0;

	if (file)
		fclose(file);
	return length;
}

static void emit_for_good(enum event_id id, const void *data)
{
	kept_put(NULL, 0, id, data);
	emit(id, data);
}

void process_announce(uint32_t parent_pid, uint32_t parent_proc)
{
	EVENT_BUFFER(process_start)
	start = {.ev = {TRACE_FORMAT, parent_pid, parent_proc, getuid(), launcher_rank()}};
	size_t length = read_file("/proc/self/cmdline", start.ev.cmdline, EVENT_MAX_TAIL);
	char *cmdline = start.ev.cmdline;

	while (length && !cmdline[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		if (!cmdline[i])
			cmdline[i] = ' ';
	start.ev.cmdline_len = length;
	length = read_file("/proc/self/comm", start.ev.comm, sizeof(start.ev.comm));
	if (length)
		start.ev.comm[length - 1] = '\0';
	emit_for_good(EV_process_start, &start);
	/* A child lists its modules afresh, so that its own table describes it. */
	module_count = modules_loaded = 0;
}

static void find_build_id(const char *notes, const Elf64_Phdr *segment, struct ev_module *module)
{
	size_t align = segment->p_align == 8 ? 7 : 3;

	for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= segment->p_memsz;) {
		const Elf64_Nhdr *note = (const void *)(notes + at);
		size_t id = (at + sizeof(*note) + note->n_namesz + align) & ~align;

		at = (id + note->n_descsz + align) & ~align;
		if (note->n_type != NT_GNU_BUILD_ID || note->n_namesz != 4 || at > segment->p_memsz)
			continue;
		for (size_t i = 0; i < note->n_descsz && 2 * i + 2 < sizeof(module->build_id); i++)
			snprintf(module->build_id + 2 * i, 3, "%02x", (uint8_t)notes[id + i]);
	}
}

static void measure_module(const struct dl_phdr_info *info, struct ev_module *module)
{
	*module = (struct ev_module){.start = UINT64_MAX, .bias = info->dlpi_addr};
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];
		uint64_t start = info->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_NOTE)
			find_build_id((const char *)start, segment, module);
		if (segment->p_type == PT_LOAD && start < module->start)
			module->start = start;
		if (segment->p_type == PT_LOAD && start + segment->p_memsz > module->end)
			module->end = start + segment->p_memsz;
	}
}

/* False if the module was known already. */
static bool remember_module(uintptr_t start, const char *name)
{
	struct module module = {start}, *more;

	while (*name)
		module.name_hash = module.name_hash * 31 + *name++;
	for (size_t i = 0; i < module_count; i++) {
		if (modules[i].start == start) {
			bool replaced = modules[i].name_hash != module.name_hash;

			modules[i] = module;
			return replaced;
		}
	}
	more = reallocarray(modules, module_count + 1, sizeof(*modules));
	if (more) {
		modules = more;
		modules[module_count++] = module;
	}
	return true;
}

__attribute__((noinline)) static void list_module(const struct dl_phdr_info *info)
{
	const char *name = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
	EVENT_BUFFER(module) module;
	char *path;

	if (!remember_module(info->dlpi_addr, name))
		return;
	measure_module(info, &module.ev);
	path = realpath(name, NULL);
	module.ev.path_len = put_string(module.ev.path, path ? path : name);
	free(path);
	emit_for_good(EV_module, &module);
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *loaded)
{
	if (info->dlpi_adds == modules_loaded)
		return 1;
	*(unsigned long long *)loaded = info->dlpi_adds;
	list_module(info);
	return 0;
}

void process_list_modules(void)
{
	unsigned long long loaded;

	if (thread.listing_modules)
		return;
	thread.listing_modules = true;
	runtime_lock();
	if (!dl_iterate_phdr(visit_module, &loaded))
		modules_loaded = loaded;
	runtime_unlock();
	thread.listing_modules = false;
}

static uint64_t status_field(const char *status, const char *name, int base)
{
	const char *line = strstr(status, name);

	return line ? strtoull(line + strlen(name), NULL, base) : 0;
}

void process_explain_memlock(void)
{
	struct rlimit limit;
	char status[4096];

	if (!wanted(EV_memlock) || getrlimit(RLIMIT_MEMLOCK, &limit))
		return;
	runtime_lock();
	status[read_file("/proc/self/status", status, sizeof(status) - 1)] = '\0';
	runtime_unlock();
	EMIT(memlock, .limit = limit.rlim_cur, .pinned = status_field(status, "\nVmPin:", 10) << 10,
	     .exempt = status_field(status, "\nCapEff:", 16) >> CAP_IPC_LOCK & 1);
}

static bool parse_mapping(char *line, struct ev_mapping *mapping)
{
	char *rest;
	int path = 0;

	*mapping = (struct ev_mapping){.start = strtoull(line, &rest, 16)};
	mapping->end = strtoull(rest + 1, &rest, 16);
	rest[strcspn(rest, "\n")] = '\0';
	if (sscanf(rest, "%4s %*s %*s %*s %n", mapping->perms, &path) != 1)
		return false;
	mapping->path_len = put_string(mapping->path, path ? rest + path : "");
	return true;
}

void process_explain_range(uint64_t start, uint64_t length)
{
	uint64_t end = start + length < start ? UINT64_MAX : start + length;
	EVENT_BUFFER(mapping) mapping;
	size_t size = 0, count = 0;
	char *line = NULL;
	FILE *maps;

	if (!wanted(EV_mapping))
		return;
	runtime_lock();
	maps = fopen("/proc/self/maps", "re");
	while (maps && count < MAX_MAPPINGS && getline(&line, &size, maps) > 0 &&
	       parse_mapping(line, &mapping.ev) && mapping.ev.start < end) {
		if (mapping.ev.end > start) {
			emit(EV_mapping, &mapping);
			count++;
		}
	}
	if (maps)
		fclose(maps);
	runtime_unlock();
	free(line);
}
