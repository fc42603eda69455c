/*
 * Decodes x86-64 instructions as far as unwinding needs: their length, the general registers that
 * they write, and what they do to the stack and to the flow of control.
 */
#pragma once

#include "base/util.h"
#include "bpf/arch/x86_64/registers.h"

#define X86_MAX_SIZE 15 /* of an instruction */
#define X86_NO_REGISTER DWARF_REGISTERS
#define X86_RIP (DWARF_REGISTERS + 1)
/* A register's bit in a set of registers. It is 0 for the two values above. */
#define X86_BIT(reg) ((u16)(1U << (reg)))

/* Operations on registers are listed only if they use all 64 bits. */
enum x86_operation {
	X86_OTHER,
	X86_NOP,
	X86_PUSH, /* `reg`, or something else */
	X86_POP,
	X86_ADDRESS,  /* reg = base + value: a mov, lea, add or sub */
	X86_LOAD,     /* reg = [base + value] */
	X86_STORE,    /* [base + value] = reg */
	X86_MODIFY,   /* changes [base + value] in another way */
	X86_EXCHANGE, /* swaps the registers `reg` and `base` */
	X86_COMPARE,  /* compares them */
	X86_ADJUST,   /* adds the register `base` to `reg`, or subtracts it */
	X86_ENTER,    /* sets up a frame pointer, with `value` bytes below it */
	X86_LEAVE,
	/* These go `value` bytes beyond their end. */
	X86_CALL,
	X86_BRANCH,
	X86_BRANCH_UNLESS_EQUAL,
	X86_JUMP,
	/* These go to the address in `reg`, or to one in memory that `base` points to. */
	X86_CALL_INDIRECT,
	X86_JUMP_INDIRECT,
	X86_RETURN,
	X86_TRAP, /* also bytes that are no instruction */
};

struct x86_instruction {
	u8 operation, size;
	u8 reg, base; /* by DWARF's numbers */
	s32 value;
	/* The registers that it may write. The way that push, pop, call and ret move rsp is left
	 * out. */
	u16 writes;
};

/* `size` is at least 1, and so is the result's. */
void x86_decode_into(struct x86_instruction *instruction, const u8 *code, size_t size);

/* Handier, but slower: the result is put together from narrow stores. */
static inline struct x86_instruction x86_decode(const u8 *code, size_t size)
{
	struct x86_instruction instruction;

	x86_decode_into(&instruction, code, size);
	return instruction;
}

static inline bool x86_is_call(const struct x86_instruction *instruction)
{
	return instruction->operation == X86_CALL || instruction->operation == X86_CALL_INDIRECT;
}

static inline bool x86_falls_through(const struct x86_instruction *instruction)
{
	return instruction->operation < X86_JUMP || instruction->operation == X86_CALL_INDIRECT;
}

static inline bool x86_writes(const struct x86_instruction *instruction, u8 reg)
{
	return instruction->writes & X86_BIT(reg);
}
