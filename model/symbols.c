// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "model/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "model/model.h"

/* Of the tree of DWARF, which a damaged file could make deeper than our stack. */
#define MAX_DEPTH 256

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

static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo};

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

	/* Or libdw would ask these servers for what it does not find here. */
	g_unsetenv("DEBUGINFOD_URLS");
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
	if (!site->place)
		site->function = g_strdup(function);
	g_free(*place);
	*place = g_strdup_printf("%s:%d", base_name(path), line);
}

/*
 * Adds the functions that hold `pc`, innermost first. dwarf_getscopes() would miss a lambda, which lies
 * inside a function that does not hold its code, and fails on what link-time optimisation inlined.
 */
static bool find_functions(Dwarf_Die *parent, Dwarf_Addr pc, unsigned int depth, GArray *functions)
{
	Dwarf_Die die;

	if (depth == MAX_DEPTH || dwarf_child(parent, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);
		bool holds = (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
			     dwarf_haspc(&die, pc) > 0;
		bool found = find_functions(&die, pc, depth + 1, functions);

		if (holds)
			g_array_append_val(functions, die);
		if (holds || found)
			return true;
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

/*
 * libdw's own search needs an index that clang does not write. With -gsplit-dwarf `unit` has the lines
 * and `tree` the functions; otherwise they are the same.
 */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr pc, Dwarf_Die *unit, Dwarf_Die *tree)
{
	Dwarf_CU *at = NULL;

	while (!dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL)) {
		if (dwarf_haspc(unit, pc) <= 0)
			continue;
		if (dwarf_cu_info(at, NULL, NULL, NULL, tree, NULL, NULL, NULL) || !tree->addr)
			*tree = *unit;
		return true;
	}
	return false;
}

static void read_frames(struct call_site *site, Dwfl_Module *module, Dwarf_Addr pc)
{
	g_autoptr(GArray) functions = g_array_new(false, false, sizeof(Dwarf_Die));
	Dwarf_Addr bias = 0;
	Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
	Dwarf_Die unit, tree;
	Dwarf_Line *row = find_unit(dwarf, pc - bias, &unit, &tree)
				  ? dwarf_getsrc_die(&unit, pc - bias)
				  : NULL;
	const char *path = dwarf_linesrc(row, NULL, NULL);
	Dwarf_Files *files;
	int line = 0;

	site->lack = LACKS_DEBUG_INFO;
	if (!path || dwarf_lineno(row, &line) || dwarf_getsrcfiles(&unit, &files, NULL))
		return;
	if (!find_functions(&tree, pc - bias, 0, functions))
		add_frame(site, dwfl_module_addrname(module, pc), path, line);
	for (unsigned int i = 0; i < functions->len; i++) {
		Dwarf_Die *function = &g_array_index(functions, Dwarf_Die, i);

		add_frame(site, dwarf_diename(function), path, line);
		if (dwarf_tag(function) == DW_TAG_subprogram)
			break;
		path = dwarf_filesrc(files, number_attribute(function, DW_AT_call_file), NULL,
				     NULL);
		line = number_attribute(function, DW_AT_call_line);
	}
	if (site->place)
		site->lack = LACKS_NOTHING;
	else if (functions->len)
		site->lack = LACKS_INLINING;
	/* Only the file that holds this copy of the header's function is known. */
	if (site->lack == LACKS_INLINING && dwarf_diename(&tree) && *dwarf_diename(&tree) != '<')
		site->place = g_strdup(base_name(dwarf_diename(&tree)));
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
	site->lack = LACKS_FILE;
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
