/* V8's frames on arm64. */
#pragma once

#include "bpf/arch/native.h"

#define ENTRY_EXIT_FP (-24)
#define ENTRY_CALL_FP (-40)
#define ENTRY_CALL_PC (-48)
#define ENTRY_CALLER_SP 160 /* the callee-saved registers lie above the frame pointer */
#define EXIT_SP_EXCESS 8

#define BYTECODE_ARRAY_REGISTER (DWARF_X19 + 1)
#define BYTECODE_OFFSET_REGISTER DWARF_X19

static __always_inline __u64 leaf_link(const struct unwind_state *state)
{
	return state->regs[DWARF_LR];
}

/* bl or blr. */
static __always_inline bool follows_call(__u64 bytes)
{
	__u32 instruction = bytes >> 32;

	return instruction >> 26 == 0x25 || (instruction & 0xfffffc1f) == 0xd63f0000;
}
