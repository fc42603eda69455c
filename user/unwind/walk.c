#include "unwind/walk.h"

#include <asm/perf_regs.h>
#include <string.h>

struct unwind_memory {
	const u8 *bytes;
	u64 address;
	size_t size;
};

static bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word)
{
	u64 offset = address - memory->address;

	if (offset >= memory->size || memory->size - offset < sizeof(*word))
		return false;
	memcpy(word, memory->bytes + offset, sizeof(*word));
	return true;
}

#include "bpf/step.h"

enum stack_end unwind_walk(const struct unwind_input *input, u64 *frames, u32 *depth)
{
	struct unwind_memory memory = { input->stack, input->stack_address, input->stack_size };
	struct unwind_state state = input->state;
	struct unwind_region region = { 0 };

	if (!input->frames_walked)
		frames[0] = state.pc;
	*depth = MAX_OF(input->frames_walked, 1);
	for (u32 i = input->frames_walked; i < MAX_USER_FRAMES; i++) {
		struct unwind_rule rule;
		enum stack_end end;

		if ((state.pc < region.start || state.pc >= region.end) &&
		    !input->find_region(input->context, state.pc, &region))
			return STACK_BAD_FRAME;
		rule = unwind_table_rule(region.table, state.pc - region.start + region.offset);
		frames[i] = unwind_frame(&state, &rule, i == 0);
		*depth = i + 1;
		end = unwind_step(&state, &rule, &memory);
		if (end != STACK_CONTINUES)
			return end;
	}
	return STACK_TOO_DEEP;
}

/* Perf stores only the registers of `mask`, in the order of their numbers. */
static bool perf_register(u64 mask, const u64 *registers, u32 number, __u64 *value)
{
	if (!(mask >> number & 1))
		return false;
	*value = registers[__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1))];
	return true;
}

bool unwind_state_from_perf(struct unwind_state *state, u64 mask, const u64 *registers)
{
	static const u8 numbers[DWARF_REGISTERS] = {
		PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,
		PERF_REG_X86_SI,  PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,
		PERF_REG_X86_R8,  PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11,
		PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15,
	};

	*state = (struct unwind_state){ 0 };
	for (u32 i = 0; i < DWARF_REGISTERS; i++)
		if (perf_register(mask, registers, numbers[i], &state->regs[i]))
			state->known |= 1U << i;
	return perf_register(mask, registers, PERF_REG_X86_IP, &state->pc) &&
	       state->known >> DWARF_SP & 1;
}
