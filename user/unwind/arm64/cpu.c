#include "unwind/arm64/cpu.h"

#include "unwind/arm64/analysis.h"
#include "unwind/arm64/cfi_rules.h"
#include "unwind/arm64/decode.h"
#include "unwind/arm64/go_rules.h"
#include "unwind/arm64/names.h"
#include "unwind/arm64/stubs.h"
#include "unwind/memory.h"

/* Last, because it uses unwind_read(). */
#include "bpf/arch/arm64/step.h"

#define PERF_PC 32
/* The program's thread-local block starts this far after the thread pointer, once aligned. */
#define RESERVED_AFTER_POINTER 16

/* Follows the thread pointer through additions, up to the load of the variable. */
static bool find_thread_local(const u8 *code, size_t size, u64 block_size, u64 alignment,
			      u64 *offset)
{
	s64 distances[DWARF_REGISTERS] = { 0 }, constants[NO_REGISTER + 1] = { 0 };
	u32 pointers = 0;

	for (size_t at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
		u32 word = a64_word(code + at);
		struct a64_instruction next = a64_decode(word);
		bool from_pointer = pointers >> next.base & 1;
		s64 distance = distances[next.base] + next.value;

		if (next.operation == A64_LOAD && from_pointer) {
			*offset = (u64)distance - MAX_OF(alignment, RESERVED_AFTER_POINTER);
			return *offset < block_size;
		}
		/* A linker makes constants of code that was compiled for a library. */
		if (next.operation == A64_LOAD_INDEXED &&
		    pointers & (1U << next.base | 1U << next.second)) {
			*offset = (u64)constants[from_pointer ? next.second : next.base] -
				  MAX_OF(alignment, RESERVED_AFTER_POINTER);
			return *offset < block_size;
		}
		pointers &= ~next.written;
		if (next.operation == A64_CONSTANT || next.operation == A64_INSERT)
			constants[next.first] = a64_constant(&next, constants[next.first]);
		if (a64_reads_thread_pointer(word) || (next.operation == A64_ADD && from_pointer)) {
			pointers |= next.written;
			distances[word & 31] = next.operation == A64_ADD ? distance : 0;
		}
	}
	return false;
}

const struct unwind_cpu arm64_cpu = {
	.elf_machine = EM_AARCH64,
	.name = "aarch64",
	.go_name = "arm64",
	.stack_pointer = DWARF_SP,
	.entry_rule = ENTRY_RULE,
	.frame_pointer_rule = FRAME_POINTER_RULE,
	.signal_rule = SIGNAL_RULE,
	.step = unwind_step,
	.perf_pc = PERF_PC,
	.perf_registers = { 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10, 11, 12, 13, 14, 15,
			    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
	.register_count = DWARF_REGISTERS,
	.cfi_columns = { [DWARF_SP] = COLUMN_SP,
			 [DWARF_FP] = COLUMN_FP,
			 [DWARF_X19] = COLUMN_BASE },
	.first_cie = { 0x10, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 4, 0x78, 30, 1 },
	.has_coarse_cfi = true,
	.add_cfi_row = a64_add_cfi_row,
	.is_context_start = a64_is_context_start,
	.makes_frame = a64_makes_frame,
	.add_go_function = a64_add_go_function,
	.find_thread_local = find_thread_local,
	.has_code_in_padding = true,
	.analyse_code = a64_analyse_code,
	.code_reader = &a64_code_reader,
};
