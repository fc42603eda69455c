/* Decodes x86-64 instructions as far as their length, and what they do to the stack and the pc. */
#pragma once

#include "base/util.h"
#include "bpf/rows.h"

#define X86_NO_REGISTER DWARF_REGISTERS
#define X86_RIP (DWARF_REGISTERS + 1)

enum x86_operation {
	X86_OTHER, /* may write `reg` */
	X86_NOP,
	X86_PUSH, /* `reg`, or something else */
	X86_POP,
	X86_ADDRESS, /* reg = base + value: a mov, lea, add or sub */
	X86_LOAD,    /* reg = [base + value] */
	X86_STORE,   /* [base + value] = reg */
	X86_LEAVE,
	/* These go `value` bytes beyond their end. */
	X86_CALL,
	X86_BRANCH,
	X86_JUMP,
	/* If these go through memory, `base` is its base register. */
	X86_CALL_INDIRECT,
	X86_JUMP_INDIRECT,
	X86_RETURN,
	X86_TRAP, /* also what is no instruction */
};

struct x86_instruction {
	u8 operation, size;
	u8 reg, base; /* by DWARF's numbers */
	s32 value;
};

/* `size` is at least 1, and so is the result's. */
struct x86_instruction x86_decode(const u8 *code, size_t size);

static inline bool x86_is_call(const struct x86_instruction *instruction)
{
	return instruction->operation == X86_CALL || instruction->operation == X86_CALL_INDIRECT;
}

static inline bool x86_falls_through(const struct x86_instruction *instruction)
{
	return instruction->operation < X86_JUMP || instruction->operation == X86_CALL_INDIRECT;
}

/* The register that it writes by name, or X86_NO_REGISTER. */
static inline u8 x86_destination(const struct x86_instruction *instruction)
{
	return instruction->operation == X86_PUSH || instruction->operation == X86_STORE
		       ? X86_NO_REGISTER
		       : instruction->reg;
}
