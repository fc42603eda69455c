#include "runtimes/ruby/internals.h"

#include <errno.h>
#include <string.h>

#include "binaries/elf_file.h"
#include "runtimes/loop.h"
#include "symbols/code_reader.h"
#include "symbols/frame_index.h"
#include "unwind/cpus.h"

#define LOOP_FUNCTION "rb_vm_exec"
#define CONTEXT_VARIABLE "ruby_current_ec"
#define MAX_ENTRY_SIZE 2048
#define MAX_JUMPS 16
#define MAX_DATA_SIZE (4 << 20)
/* A later release of a series may have a few more built-in names. */
#define SERIAL_LEEWAY 16

/* The starts of the functions that the exported function `name` jumps to. Gives their number. */
static size_t find_tail_calls(const struct symbol_finder *exports, const struct frame_index *index,
			      const char *name, u64 targets[MAX_JUMPS])
{
	const struct unwind_cpu *cpu = unwind_cpu_of_elf(exports->elf);
	u8 code[MAX_ENTRY_SIZE];
	size_t count = 0;
	GElf_Sym symbol;

	if (!cpu || !symbol_finder_find(exports, name, &symbol) || symbol.st_size > sizeof(code) ||
	    !symbol_finder_read(exports, symbol.st_value, code, symbol.st_size))
		return 0;
	for (u64 at = 0; at < symbol.st_size && count < MAX_JUMPS;) {
		struct code_jump jump = cpu->code_reader->read_jump(
			(struct code){ code + at, symbol.st_size - at, symbol.st_value + at });

		at += jump.size;
		if (jump.target && jump.target - symbol.st_value >= symbol.st_size &&
		    frame_index_size(index, jump.target))
			targets[count++] = jump.target;
	}
	return count;
}

/* Two exported functions set up a frame and then jump to the loop. They share no other jump. */
static int find_unnamed_loop(const struct symbol_finder *exports, struct loop_code *loop)
{
	struct frame_index index = { .elf = exports->elf, .fd = exports->fd };
	u64 first[MAX_JUMPS], second[MAX_JUMPS];
	size_t first_count, second_count;

	if (!frame_index_read(&index))
		return 0;
	first_count = find_tail_calls(exports, &index, "rb_iseq_eval", first);
	second_count = find_tail_calls(exports, &index, "rb_iseq_eval_main", second);
	for (size_t i = 0; i < first_count; i++)
		for (size_t j = 0; j < second_count; j++)
			if (first[i] == second[j])
				return loop_code_at(exports, first[i],
						    frame_index_size(&index, first[i]), loop);
	return 0;
}

/* `named` has the file's symbols, which are its exports if it is stripped. */
static bool find_context_variable(const struct symbol_finder *named, struct ruby_layout *layout)
{
	GElf_Sym symbol;
	GElf_Phdr block;

	if (!elf_file_segment(named->elf, PT_TLS, &block) || block.p_memsz < sizeof(u64))
		return false;
	if (symbol_finder_find(named, CONTEXT_VARIABLE, &symbol)) {
		layout->tls_offset = (u32)symbol.st_value;
		layout->tls_size = sizeof(u64);
		return symbol.st_value < block.p_memsz;
	}
	/* BPF searches all of Ruby's own small block, but not that of a larger program. */
	layout->tls_size = (u16)block.p_memsz;
	return block.p_memsz <= RUBY_MAX_TLS_SIZE;
}

/*
 * In the file, the table of symbols is a serial number and then null pointers. Few variables look
 * like that, and BPF tells which of them is the one.
 */
static void find_symbol_table(const struct symbol_finder *named, u32 first_serial,
			      struct ruby_layout *layout)
{
	Elf_Data *data;
	GElf_Shdr section;
	GElf_Sym symbol;
	size_t count = 0;

	if (symbol_finder_find(named, "ruby_global_symbols", &symbol)) {
		layout->symbols[0] = symbol.st_value;
		return;
	}
	data = elf_file_section_data(named->elf, ".data", MAX_DATA_SIZE);
	if (!data || !elf_file_section(named->elf, ".data", &section))
		return;
	for (u64 serial = first_serial; serial <= first_serial + SERIAL_LEEWAY; serial++) {
		const u64 wanted[] = { serial, 0, 0 };

		for (size_t at = 0; at + sizeof(wanted) <= data->d_size; at += sizeof(u64))
			if (count < RUBY_SYMBOL_CANDIDATES &&
			    !memcmp((const u8 *)data->d_buf + at, wanted, sizeof(wanted)))
				layout->symbols[count++] = section.sh_addr + at;
	}
}

int ruby_find_internals(const struct symbol_finder *exports, const struct ruby_version *version,
			struct ruby_layout *layout)
{
	struct symbol_finder named = *exports;
	int ret;

	symbol_finder_use_symtab(&named);
	ret = loop_code_find(&named, LOOP_FUNCTION, &layout->loop);
	if (!ret && !layout->loop.parts[0].size)
		ret = find_unnamed_loop(exports, &layout->loop);
	if (ret)
		return ret;
	find_symbol_table(&named, version->first_serial, layout);
	return layout->loop.parts[0].size && layout->symbols[0] &&
			       find_context_variable(&named, layout)
		       ? 0
		       : -ENOENT;
}
