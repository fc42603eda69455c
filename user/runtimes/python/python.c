#include "runtimes/python/python.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "binaries/elf_file.h"
#include "bpf/script_types.h"
#include "runtimes/loop.h"
#include "runtimes/python/code.h"
#include "runtimes/python/layouts.h"
#include "unwind/cpus.h"

#define LOOP_FUNCTION "_PyEval_EvalFrameDefault"
#define FIRST_MINOR_WITHOUT_KEY 15
#define MAX_GETTER_SIZE 64

_Static_assert(sizeof(struct python_layout) <= LAYOUT_WORDS * sizeof(u64), "raise LAYOUT_WORDS");

/*
 * Only functions count. A program that merely uses libpython may define its variables, because
 * the linker copies them.
 */
static bool holds_interpreter(struct symbol_finder *finder)
{
	GElf_Shdr section;

	if (symbol_finder_find(finder, "PyEval_EvalFrameEx", NULL) ||
	    symbol_finder_find(finder, LOOP_FUNCTION, NULL))
		return true;
	/* From 3.10, this section gives away a program that exports nothing of its interpreter. */
	if (!elf_file_section(finder->elf, ".PyRuntime", &section))
		return false;
	symbol_finder_use_symtab(finder);
	return true;
}

/* Finds the variable that points to the thread's state, which is not exported. */
static bool find_state_variable(struct symbol_finder finder, const struct unwind_cpu *cpu,
				const GElf_Phdr *block, u64 *offset)
{
	u64 alignment = MAX_OF(block->p_align, 1);
	u64 block_size = (block->p_memsz + alignment - 1) / alignment * alignment;
	u8 code[MAX_GETTER_SIZE];
	GElf_Sym symbol;

	if (symbol_finder_find(&finder, "PyGILState_GetThisThreadState", &symbol) &&
	    symbol.st_size <= sizeof(code) &&
	    symbol_finder_read(&finder, symbol.st_value, code, symbol.st_size) &&
	    cpu->find_thread_local(code, symbol.st_size, block_size, alignment, offset))
		return true;
	if (!symbol_finder_use_symtab(&finder) ||
	    !symbol_finder_find(&finder, "_Py_tss_gilstate", &symbol))
		return false;
	*offset = symbol.st_value;
	return true;
}

/* BPF searches all of the interpreter's own small block, but not that of a larger program. */
static bool find_tls(const struct symbol_finder *finder, const struct unwind_cpu *cpu,
		     struct python_layout *layout)
{
	GElf_Phdr block;
	u64 offset;

	if (!elf_file_segment(finder->elf, PT_TLS, &block) || !block.p_memsz)
		return false;
	if (block.p_memsz <= PYTHON_MAX_TLS_SIZE) {
		layout->tls_size = (u16)block.p_memsz;
		return true;
	}
	if (!find_state_variable(*finder, cpu, &block, &offset) || offset > UINT32_MAX)
		return false;
	layout->tls_offset = (u32)offset;
	layout->tls_size = sizeof(u64);
	return true;
}

static int python_detect(Elf *elf, int fd, struct runtime_layout *layout)
{
	struct symbol_finder finder = symbol_finder_new(elf, fd);
	struct image image = { .fd = fd, .elf = elf };
	const struct unwind_cpu *cpu;
	struct python_version version;
	struct python_layout python;
	int status;

	if (!holds_interpreter(&finder) || !gelf_getehdr(elf, &image.header))
		return -ENOENT;
	status = python_find_version(&finder, &version);
	if (status)
		return status;
	snprintf(layout->version, sizeof(layout->version), "%.12s%s", version.text,
		 version.is_free_threaded ? " free-threaded" : "");

	cpu = unwind_cpu_of_image(&image);
	if (!cpu || !python_find_layout(&finder, &version, &python) ||
	    (version.minor >= FIRST_MINOR_WITHOUT_KEY && !find_tls(&finder, cpu, &python)))
		return 0;
	status = loop_code_find(&finder, LOOP_FUNCTION, &python.loop);
	memcpy(layout->words, &python, sizeof(python));
	layout->readable = true;
	return status;
}

static bool python_is_anchor(const struct runtime_layout *layout, u64 offset)
{
	struct python_layout python;

	memcpy(&python, layout->words, sizeof(python));
	return loop_code_holds(&python.loop, offset);
}

const struct runtime_kind python_runtime = {
	.name = "python",
	.otlp_frame_type = "cpython",
	.scope = RUNTIME_IN_KERNEL,
	.detect = python_detect,
	.describe_code = python_describe_code,
	.is_anchor = python_is_anchor,
};
