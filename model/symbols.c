// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "model/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "model/model.h"

struct elf_file {
	/* The key: a module's, and so interned. */
	const char *path, *build_id;
	Dwfl *session;
	/* NULL if no file with the recorded build id is here. */
	Dwfl_Module *module;
	/* From an address in the file to its struct call_site. */
	GHashTable *sites;
};

struct symbols {
	/* Of struct elf_file. */
	GHashTable *files;
};

/* Unlike libdw's standard search, this one never asks a debuginfod server. */
static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};

static void site_free(void *pointer)
{
	struct call_site *site = pointer;

	g_free(site->place);
	g_free(site->function);
	g_free(site->outer_place);
	g_free(site);
}

static unsigned int hash_file(const void *file)
{
	return g_direct_hash(((const struct elf_file *)file)->path);
}

static gboolean same_file(const void *left, const void *right)
{
	const struct elf_file *a = left, *b = right;

	return a->path == b->path && a->build_id == b->build_id;
}

static void file_free(void *pointer)
{
	struct elf_file *file = pointer;

	dwfl_end(file->session);
	g_hash_table_unref(file->sites);
	g_free(file);
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = g_new(struct symbols, 1);

	symbols->files = g_hash_table_new_full(hash_file, same_file, file_free, NULL);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	g_hash_table_unref(symbols->files);
	g_free(symbols);
}

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const unsigned char *bits;
	GElf_Addr unused;
	int length = dwfl_module_build_id(module, &bits, &unused);

	for (int i = 0; i < length && i < 32; i++)
		g_string_append_printf(text, "%02x", bits[i]);
	return !strcmp(text->str, wanted);
}

static bool file_open(struct elf_file *file, const char *path, const char *build_id)
{
	/* Opening a FIFO would block. */
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;
	file->session = dwfl_begin(&callbacks);
	file->module = dwfl_report_elf(file->session, path, path, -1, 0, true);
	dwfl_report_end(file->session, NULL, NULL);
	if (file->module && has_build_id(file->module, build_id))
		return true;
	dwfl_end(g_steal_pointer(&file->session));
	file->module = NULL;
	return false;
}

static struct elf_file *file_get(struct symbols *symbols, const char *path, const char *build_id)
{
	struct elf_file key = {path, build_id}, *file = g_hash_table_lookup(symbols->files, &key);

	if (file)
		return file;
	file = g_memdup2(&key, sizeof(key));
	file->sites = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, site_free);
	if (!file_open(file, path, build_id) && strlen(build_id) > 2) {
		g_autofree char *debug = g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug",
							 build_id, build_id + 2);

		file_open(file, debug, build_id);
	}
	g_hash_table_add(symbols->files, file);
	return file;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool is_rdma_header(const char *path)
{
	return strstr(path, "infiniband/verbs.h") || strstr(path, "infiniband/mlx5dv.h") ||
	       strstr(path, "infiniband/efadv.h") || strstr(path, "rdma/rdma_verbs.h") ||
	       strstr(path, "rdma/rdma_cma.h");
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
	return value;
}

/* Frames come innermost first. The first outside rdma-core's headers is the call site. */
static void add_frame(struct call_site *site, const char *function, const char *path, int line)
{
	char **place = site->place ? &site->outer_place : &site->place;

	if (!path || is_rdma_header(path))
		return;
	g_free(*place);
	*place = g_strdup_printf("%s:%d", base_name(path), line);
	if (!site->has_line)
		site->function = g_strdup(function);
	site->has_line = true;
}

static void read_frames(struct call_site *site, Dwfl_Module *module, Dwarf_Addr pc)
{
	Dwarf_Die *scopes = NULL, *frames = NULL;
	Dwarf_Files *files;
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, pc, &bias);
	Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, pc - bias) : NULL;
	const char *path = dwarf_linesrc(row, NULL, NULL);
	int count = 0, line = 0;

	if (!path || dwarf_lineno(row, &line) || dwarf_getsrcfiles(unit, &files, NULL))
		return;
	/* dwarf_getscopes goes on into an inlined function's definition, not into its caller. */
	if (dwarf_getscopes(unit, pc - bias, &scopes) > 0)
		count = dwarf_getscopes_die(&scopes[0], &frames);
	if (count <= 0)
		add_frame(site, dwfl_module_addrname(module, pc), path, line);
	for (int i = 0; i < count; i++) {
		int tag = dwarf_tag(&frames[i]);

		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram)
			continue;
		add_frame(site, dwarf_diename(&frames[i]), path, line);
		if (tag == DW_TAG_subprogram)
			break;
		path = dwarf_filesrc(files, number_attribute(&frames[i], DW_AT_call_file), NULL,
				     NULL);
		line = number_attribute(&frames[i], DW_AT_call_line);
	}
	/* An unoptimised build has its own copy of the header's function, and only that is known. */
	if (!site->place && dwarf_diename(unit))
		site->place = g_strdup(base_name(dwarf_diename(unit)));
	free(scopes);
	free(frames);
}

const struct call_site *symbols_find(struct symbols *symbols, const struct proc *proc,
				     uint64_t caller)
{
	const struct module *module = proc_module(proc, caller);
	struct elf_file *file =
		file_get(symbols, module ? module->path : "", module ? module->build_id : "");
	uint64_t address = caller - (module ? module->bias : 0);
	struct call_site *site = g_hash_table_lookup(file->sites, &address);

	if (site)
		return site;
	site = g_new0(struct call_site, 1);
	/* The return address may belong to the next line. */
	if (file->module)
		read_frames(site, file->module, address - 1);
	if (file->module && !site->function)
		site->function = g_strdup(dwfl_module_addrname(file->module, address - 1));
	if (!site->place && module)
		site->place = g_strdup_printf("%s+0x%" PRIx64, base_name(module->path), address);
	else if (!site->place)
		site->place = caller ? g_strdup_printf("0x%" PRIx64, caller)
				     : g_strdup("an unknown place");
	g_hash_table_insert(file->sites, g_memdup2(&address, sizeof(address)), site);
	return site;
}
