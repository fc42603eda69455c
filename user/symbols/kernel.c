#include "symbols/kernel.h"

#include <limits.h>
#include <string.h>

#include "base/hash.h"
#include "binaries/elf_file.h"
#include "binaries/file.h"

#define GENERATED "[bpf]"
#define MAX_UNLOADED 65536

static void read_build_id(const char *path, struct build_id *id)
{
	FILE *file = fopen(path, "re");
	u8 notes[4096];

	*id = (struct build_id){ 0 };
	if (!file)
		return;
	build_id_from_notes(notes, fread(notes, 1, sizeof(notes), file), 4, id);
	fclose(file);
}

struct kernel *kernel_new(const struct ktally_log *log)
{
	struct kernel *kernel = calloc(1, sizeof(*kernel));
	struct kallsyms start = { 0 };
	FILE *file;

	if (!kernel)
		return NULL;
	kernel->log = log;
	read_build_id("/sys/kernel/notes", &kernel->build_id);
	file = fopen("/proc/kallsyms", "re");
	if (file) {
		kallsyms_read_start(&start, file);
		fclose(file);
	}
	kernel->text = start.text ? start.text : start.stext;
	kernel->stext = start.stext;
	return kernel;
}

void kernel_shed(struct kernel *kernel)
{
	if (!kernel)
		return;
	kallsyms_free(&kernel->symbols);
	kernel->symbols_are_read = false;
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	kernel_lookup_free(kernel->lookup);
	kernel_shed(kernel);
	vec_free(&kernel->modules);
	symtab_free(&kernel->unloaded);
	free(kernel);
}

size_t kernel_memory(const struct kernel *kernel)
{
	return kernel ? symtab_memory(&kernel->symbols.table) : 0;
}

void kernel_expire(struct kernel *kernel)
{
	if (!kernel)
		return;
	if (kernel->lookup)
		kernel_lookup_forget(kernel->lookup);
	symtab_sort(&kernel->unloaded);
	kernel->modules_are_fresh = kernel->lookup_is_tried = false;
}

void kernel_warn_if_hidden(struct kernel *kernel)
{
	if (kernel->text || kernel->warned)
		return;
	log_warn(kernel->log,
		 "no names for the kernel: /proc/kallsyms hides its addresses; that takes "
		 "CAP_SYSLOG and kernel.kptr_restrict below 2");
	kernel->warned = true;
}

static int compare_modules(const void *left, const void *right)
{
	const struct kernel_module *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* NAME SIZE USERS DEPENDENTS STATE 0xADDRESS */
static bool parse_module(const char *line, struct kernel_module *module)
{
	const char *address = strstr(line, " 0x");
	size_t size = strcspn(line, " ");

	if (!address || size + sizeof("[]") > sizeof(module->name))
		return false;
	*module = (struct kernel_module){ .start = strtoull(address, NULL, 16),
					  .size = strtoull(line + size, NULL, 10) };
	snprintf(module->name, sizeof(module->name), "[%.*s]", (int)size, line);
	return module->start;
}

int kernel_read_modules(struct kernel *kernel)
{
	struct kernel_module module;
	char *line = NULL;
	size_t size = 0;
	int status = 0;
	FILE *file;

	if (kernel->modules_are_fresh)
		return 0;
	kernel->modules_are_fresh = true;
	kernel->modules.count = 0;
	file = fopen("/proc/modules", "re");
	if (!file)
		return 0;
	while (!status && getline(&line, &size, file) > 0)
		if (parse_module(line, &module))
			status = vec_push(&kernel->modules, module);
	free(line);
	fclose(file);
	vec_sort(&kernel->modules, compare_modules);
	kernel->modules_now =
		hash_bytes(1, kernel->modules.items, kernel->modules.count * sizeof(module));
	return status;
}

void kernel_module_build_id(const struct kernel_module *module, struct build_id *id)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/module/%.*s/notes/.note.gnu.build-id",
		 (int)strlen(module->name) - 2, module->name + 1);
	read_build_id(path, id);
}

void kernel_note_unloaded(struct kernel *kernel, const struct ksymbol_event *ksymbol)
{
	/* If memory runs out, only the name is lost. */
	if (ksymbol->name && kernel->unloaded.symbols.count < MAX_UNLOADED)
		symtab_add(&kernel->unloaded, ksymbol->start, ksymbol->size, RANK_GLOBAL,
			   ksymbol->name, strlen(ksymbol->name));
}

static bool is_in_image(const struct kernel *kernel, u64 address)
{
	return address - kernel->text < IMAGE_SIZE;
}

static void find_by_lookup(struct kernel *kernel, u64 address, char name[MAX_NAME_SIZE],
			   struct kernel_symbol *symbol)
{
	struct kernel_lookup *lookup = kernel->lookup;

	if (!kernel_lookup_find(lookup, address))
		return;
	memcpy(name, lookup->text, strlen(lookup->text) + 1);
	if (*lookup->owner || is_in_image(kernel, address))
		symbol->owner = lookup->owner;
	else
		*symbol = (struct kernel_symbol){ GENERATED, lookup->start, lookup->size };
}

static int read_symbols(struct kernel *kernel)
{
	int status = kernel_read_modules(kernel);
	FILE *file;

	if (status || (kernel->symbols_are_read && kernel->modules_now == kernel->modules_then))
		return status;
	kernel_shed(kernel);
	file = fopen("/proc/kallsyms", "re");
	if (!file)
		return 0;
	status = kallsyms_read(&kernel->symbols, file);
	fclose(file);
	kernel->symbols_are_read = true;
	kernel->modules_then = kernel->modules_now;
	return status == -ENOMEM ? status : 0;
}

int kernel_find_symbol(struct kernel *kernel, u64 address, char name[MAX_NAME_SIZE],
		       struct kernel_symbol *symbol)
{
	int status;

	*symbol = (struct kernel_symbol){ 0 };
	/* The kernel would still answer, but its administrator has said no. */
	kernel_warn_if_hidden(kernel);
	if (!kernel->text)
		return 0;
	if (symtab_find(&kernel->unloaded, address, name)) {
		symbol->owner = GENERATED;
		return 0;
	}
	if (!kernel->lookup && !kernel->lookup_is_tried)
		kernel->lookup = kernel_lookup_new();
	kernel->lookup_is_tried = true;
	if (kernel->lookup) {
		find_by_lookup(kernel, address, name, symbol);
		return 0;
	}
	status = read_symbols(kernel);
	symbol->owner = kallsyms_find(&kernel->symbols, address, name);
	/* Programs come and go side by side, and the list does not say where one ends. */
	if (symbol->owner && !strcmp(symbol->owner, GENERATED))
		symbol->owner = NULL;
	return status;
}
