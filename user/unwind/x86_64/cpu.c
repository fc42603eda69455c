#include "unwind/x86_64/cpu.h"

#include "unwind/memory.h"
#include "unwind/x86_64/analysis.h"
#include "unwind/x86_64/callees.h"
#include "unwind/x86_64/cfi_rules.h"
#include "unwind/x86_64/decode.h"
#include "unwind/x86_64/go_rules.h"
#include "unwind/x86_64/names.h"
#include "unwind/x86_64/pattern.h"
#include "unwind/x86_64/stubs.h"

/* Last, because it uses unwind_read(). */
#include "bpf/arch/x86_64/step.h"

/* From the kernel's asm/perf_regs.h, which a build for another CPU does not have. */
enum perf_register {
	PERF_AX,
	PERF_BX,
	PERF_CX,
	PERF_DX,
	PERF_SI,
	PERF_DI,
	PERF_BP,
	PERF_SP,
	PERF_IP,
	PERF_R8 = 16,
};

static enum stack_end step(struct unwind_state *state, const struct unwind_rule *rule,
			   struct unwind_memory *memory)
{
	u32 known = state->known;
	enum stack_end end = unwind_step(state, rule, memory);

	if (end == STACK_CONTINUES)
		unwind_restore_rare(state, rule, known);
	return end;
}

/* The program's block ends at the thread pointer. */
static bool find_thread_local(const u8 *code, size_t size, u64 block_size,
			      u64 alignment __attribute__((unused)), u64 *offset)
{
	for (size_t at = 0; at < size; at += x86_decode(code + at, size - at).size) {
		const u8 *here = code + at;
		s32 distance;

		/* A linker makes the first, mov and lea, of code that was compiled for a library.
		 */
		if (MATCHES(here, size - at, "\x64\x48\x8b\x04\x25\0\0\0\0\x48\x8d\x80????"))
			memcpy(&distance, here + 12, sizeof(distance));
		else if (MATCHES(here, size - at, "\x64\x48\x8b\x04\x25????"))
			memcpy(&distance, here + 5, sizeof(distance));
		else
			continue;
		*offset = block_size + (u64)distance;
		return *offset < block_size;
	}
	return false;
}

const struct unwind_cpu x86_64_cpu = {
	.elf_machine = EM_X86_64,
	.name = "x86_64",
	.go_name = "amd64",
	.stack_pointer = DWARF_SP,
	.entry_rule = ENTRY_RULE,
	.frame_pointer_rule = FRAME_POINTER_RULE,
	.signal_rule = SIGNAL_RULE,
	.step = step,
	.perf_pc = PERF_IP,
	.perf_registers = { PERF_AX, PERF_DX, PERF_CX, PERF_BX, PERF_SI, PERF_DI, PERF_BP, PERF_SP,
			    PERF_R8, PERF_R8 + 1, PERF_R8 + 2, PERF_R8 + 3, PERF_R8 + 4,
			    PERF_R8 + 5, PERF_R8 + 6, PERF_R8 + 7 },
	.register_count = DWARF_REGISTERS,
	.cfi_columns = { [DWARF_SP] = COLUMN_SP,
			 [DWARF_BP] = COLUMN_FP,
			 [DWARF_BX] = COLUMN_BASE,
			 [DWARF_R12] = COLUMN_RARE,
			 COLUMN_RARE + 1,
			 COLUMN_RARE + 2,
			 COLUMN_RARE + 3 },
	.first_cie = { 0x14, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1 },
	.add_cfi_row = x86_add_cfi_row,
	.check_callees = callees_check,
	.is_sigreturn = x86_is_sigreturn,
	.is_context_start = stubs_is_context_start,
	.makes_frame = stubs_makes_frame,
	.add_go_function = x86_add_go_function,
	.find_thread_local = find_thread_local,
	.analyse_code = x86_analyse_code,
	.code_reader = &x86_code_reader,
};
