#include "symbols/kernel.h"

#include <limits.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "symbols/elf_file.h"
#include "symbols/file.h"

#define MAX_SUBPROGRAMS 256
#define MAX_PROGRAMS 65536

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

struct kernel *kernel_of(struct binary_store *store)
{
	struct kernel *kernel = store->kernel;
	FILE *file;

	if (kernel)
		return kernel;
	kernel = store->kernel = calloc(1, sizeof(*kernel));
	if (!kernel)
		return NULL;
	kernel->log = store->options.log;
	read_build_id("/sys/kernel/notes", &kernel->build_id);
	file = fopen("/proc/kallsyms", "re");
	if (file) {
		kernel->text = kallsyms_find_text(file);
		fclose(file);
	}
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
	kernel_shed(kernel);
	vec_free(&kernel->modules);
	free(kernel);
}

size_t kernel_memory(const struct kernel *kernel)
{
	return kernel ? symtab_memory(&kernel->symbols.table) : 0;
}

void kernel_expire(struct kernel *kernel)
{
	if (kernel)
		kernel->modules_are_fresh = kernel->programs_are_fresh = false;
}

static void warn_hidden(struct kernel *kernel)
{
	if (!kernel->warned)
		log_warn(kernel->log,
			 "no names for the kernel: /proc/kallsyms hides its addresses; that takes "
			 "CAP_SYSLOG and kernel.kptr_restrict below 2");
	kernel->warned = true;
}

void kernel_warn_if_hidden(struct kernel *kernel)
{
	if (!kernel->text)
		warn_hidden(kernel);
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

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static bool next_program(u32 *id)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.start_id = *id;
	if (bpf(BPF_PROG_GET_NEXT_ID, &attr))
		return false;
	*id = attr.next_id;
	return true;
}

static int add_program_sizes(u32 id, struct map *sizes)
{
	u64 starts[MAX_SUBPROGRAMS] = { 0 };
	u32 lengths[MAX_SUBPROGRAMS] = { 0 };
	struct bpf_prog_info info;
	union bpf_attr attr;
	int fd;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	fd = bpf(BPF_PROG_GET_FD_BY_ID, &attr);
	if (fd < 0)
		return 0;
	memset(&info, 0, sizeof(info));
	info.nr_jited_ksyms = info.nr_jited_func_lens = MAX_SUBPROGRAMS;
	info.jited_ksyms = (uintptr_t)starts;
	info.jited_func_lens = (uintptr_t)lengths;
	attr.info.bpf_fd = (u32)fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	bpf(BPF_OBJ_GET_INFO_BY_FD, &attr);
	close(fd);
	for (size_t i = 0; i < MAX_SUBPROGRAMS && starts[i] && lengths[i]; i++) {
		struct map_entry *entry = map_insert(sizes, starts[i]);

		if (!entry)
			return -ENOMEM;
		entry->value = lengths[i];
	}
	return 0;
}

/*
 * BPF programs come and go side by side, so one must not be taken to reach to the next. Notes which
 * are loaded and, if `sizes` is not NULL, how long their functions are.
 */
static int read_programs(struct kernel *kernel, struct map *sizes)
{
	int status = 0;
	u32 id = 0;

	kernel->programs_now = 1;
	kernel->programs_are_fresh = true;
	for (int i = 0; i < MAX_PROGRAMS && !status && next_program(&id); i++) {
		kernel->programs_now = hash_bytes(kernel->programs_now, &id, sizeof(id));
		if (sizes)
			status = add_program_sizes(id, sizes);
	}
	return status;
}

static int read_symbols(struct kernel *kernel)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	struct map sizes = { 0 };
	int status = read_programs(kernel, &sizes);

	kernel_shed(kernel);
	if (!status)
		status = kernel_read_modules(kernel);
	if (!status && file)
		status = kallsyms_read(&kernel->symbols, file, &sizes);
	kernel->symbols_are_read = true;
	kernel->modules_then = kernel->modules_now;
	kernel->programs_then = kernel->programs_now;
	if (!status && !kernel->symbols.table.symbols.count)
		warn_hidden(kernel);
	if (file)
		fclose(file);
	map_free(&sizes);
	return status == -ENOMEM ? status : 0;
}

int kernel_read_symbols(struct kernel *kernel, u64 address)
{
	char name[MAX_NAME_SIZE];
	const char *owner;
	int status;

	if (!kernel->text) {
		warn_hidden(kernel);
		return 0;
	}
	if (!kernel->symbols_are_read)
		return read_symbols(kernel);
	if (address >= kernel->text && address <= kernel->symbols.image_end)
		return 0;
	status = kernel_read_modules(kernel);
	if (status || kernel->modules_now != kernel->modules_then)
		return status ? status : read_symbols(kernel);
	owner = kallsyms_find(&kernel->symbols, address, name);
	if (owner && strcmp(owner, "[bpf]") != 0)
		return 0;
	if (!kernel->programs_are_fresh)
		read_programs(kernel, NULL);
	return kernel->programs_now == kernel->programs_then ? 0 : read_symbols(kernel);
}
