#include "runtimes/java/java.h"

#include <stdio.h>
#include <string.h>

#include "runtimes/java/fetch.h"
#include "runtimes/symbol_finder.h"
#include "unwind/cpus.h"

#define FIRST_MAJOR 8
#define LAST_MAJOR 25
#define MAX_PREPARE_READS 16384
#define MAX_FETCH_READS 2048
#define STUB_LIST "_ZN12StubCodeDesc5_listE"

_Static_assert(sizeof(struct java_library) <= LAYOUT_WORDS * sizeof(u64), "raise LAYOUT_WORDS");
_Static_assert(sizeof(struct java_process) <= PROCESS_WORDS * sizeof(u64), "raise PROCESS_WORDS");

/* The text is "... for linux-amd64 JRE (1.8.0_472-b08), built on ...". Vendors add to it. */
static int find_version(const struct symbol_finder *finder, char version[RUNTIME_VERSION_SIZE])
{
	char text[512], *end;
	int status = symbol_finder_search(finder, ") for linux-", NULL, text, sizeof(text));

	end = status ? NULL : strstr(text, "), built on");
	if (!end)
		return status;
	*end = '\0';
	end = strrchr(text, '(');
	if (end)
		snprintf(version, RUNTIME_VERSION_SIZE, "%.*s",
			 (int)strspn(end + 1, "0123456789._"), end + 1);
	return 0;
}

static u16 major_of(const char *version)
{
	unsigned long major = strtoul(version + (strncmp(version, "1.", 2) ? 0 : 2), NULL, 10);

	return (u16)MIN_OF(major, UINT16_MAX);
}

static int java_detect(Elf *elf, int fd, struct runtime_layout *layout)
{
	struct symbol_finder finder = symbol_finder_new(elf, fd);
	struct java_library library = { 0 };
	GElf_Sym symbol;
	int status;

	for (size_t i = 0; i < EXPORT_COUNT; i++) {
		if (!symbol_finder_find(&finder, java_export_names[i], &symbol))
			return -ENOENT;
		library.exports[i] = symbol.st_value;
	}
	status = find_version(&finder, layout->version);
	library.major = major_of(layout->version);
	if (status || library.major < FIRST_MAJOR || library.major > LAST_MAJOR ||
	    unwind_cpu_of_elf(elf) != unwind_cpu_native())
		return status;
	if (symbol_finder_use_symtab(&finder) && symbol_finder_find(&finder, STUB_LIST, &symbol))
		library.stub_list = symbol.st_value;
	memcpy(layout->words, &library, sizeof(library));
	layout->readable = true;
	return 0;
}

static bool read_process(const void *process, u64 address, void *buffer, size_t size)
{
	return runtime_read(process, address, buffer, size);
}

static int java_prepare(const struct runtime_process *process, u64 words[PROCESS_WORDS],
			char version[RUNTIME_VERSION_SIZE] UNUSED, void **state)
{
	struct java_memory *memory =
		java_memory_new((struct java_reader){ read_process, process }, MAX_PREPARE_READS);
	struct java_vm *vm = malloc(sizeof(*vm));
	struct java_library library;
	int status;

	memcpy(&library, process->layout->words, sizeof(library));
	status = memory && vm ? java_vm_read(vm, memory, &library, process->bias) : -ENOMEM;
	free(memory);
	if (status) {
		free(vm);
		return status;
	}
	vm->process.library_start = process->layout->code_start + process->bias;
	vm->process.library_size = process->layout->code_size;
	memcpy(words, &vm->process, sizeof(vm->process));
	*state = vm;
	return 0;
}

static int java_fetch_code(const struct runtime_process *process, void *state, const void *bytes,
			   size_t size, runtime_code *code)
{
	struct java_reference reference;
	struct java_memory *memory;
	int status;

	if (size != sizeof(reference))
		return -EBADMSG;
	memcpy(&reference, bytes, size);
	memory = java_memory_new((struct java_reader){ read_process, process }, MAX_FETCH_READS);
	status = memory ? java_fetch(state, memory, &reference, code) : -ENOMEM;
	free(memory);
	return status;
}

const struct runtime_kind java_runtime = {
	.name = "java",
	.otlp_frame_type = "jvm",
	.scope = RUNTIME_IN_KERNEL,
	.detect = java_detect,
	.prepare = java_prepare,
	.fetch_code = java_fetch_code,
	.describe_code = java_describe_code,
	.free = free,
};
