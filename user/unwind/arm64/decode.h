/* Decodes as much of an arm64 instruction as following a frame takes. */
#pragma once

#include "base/util.h"
#include "bpf/arch/arm64/registers.h"

#define A64_NOP 0xd503201fU
#define A64_SVC 0xd4000001U
#define A64_RET 0xd65f03c0U
/* In place of a register. Number 31 always means sp here, and never the zero register. */
#define NO_REGISTER 32

enum a64_operation {
	A64_OTHER,
	A64_PADDING,
	A64_LANDING,	  /* bti: an indirect call (value 1) or jump may come here */
	A64_SIGN,	  /* signs x30, which starts a function */
	A64_ADD,	  /* first = base + value; also a move */
	A64_ADD_REGISTER, /* first = base + second * value, where value is 1 or -1 */
	A64_CONSTANT,	  /* first = value */
	A64_INSERT,	  /* replaces the 16 bits of first from bit `second` on by value */
	A64_PAGE,	  /* adrp: first = the pc's page of 4 KB + value */
	A64_STORE,	  /* first and second go to base + value, and then base grows by `update` */
	A64_LOAD,	  /* the same, the other way; both only for registers of 64 bits */
	A64_LOAD_INDEXED, /* first comes from base + second */
	A64_CALL,	  /* to the pc + value */
	A64_CALL_REGISTER,
	A64_BRANCH,
	A64_JUMP, /* this and the rest do not go on to the next instruction */
	A64_JUMP_REGISTER,
	A64_RETURN,
	A64_TRAP,
};

struct a64_instruction {
	u8 operation;
	u8 first, second, base;
	u32 written; /* a bit for each general register that it sets, apart from an update */
	s32 update;  /* added to the base, by any load or store */
	s64 value;
};

struct a64_instruction a64_decode(u32 word);

static inline u32 a64_word(const u8 *code)
{
	return code[0] | (u32)code[1] << 8 | (u32)code[2] << 16 | (u32)code[3] << 24;
}

static inline bool a64_is_call(const struct a64_instruction *instruction)
{
	return instruction->operation == A64_CALL || instruction->operation == A64_CALL_REGISTER;
}

static inline bool a64_falls_through(const struct a64_instruction *instruction)
{
	return instruction->operation < A64_JUMP;
}

static inline bool a64_writes(const struct a64_instruction *instruction, u32 number)
{
	return instruction->written >> number & 1;
}

/* What A64_CONSTANT or A64_INSERT leaves in a register that had the value `old`. */
static inline s64 a64_constant(const struct a64_instruction *instruction, s64 old)
{
	if (instruction->operation == A64_CONSTANT)
		return instruction->value;
	return (s64)(((u64)old & ~(UINT64_C(0xffff) << instruction->second)) |
		     (u64)instruction->value << instruction->second);
}

/* mrs from tpidr_el0 */
static inline bool a64_reads_thread_pointer(u32 word)
{
	return (word & ~31U) == 0xd53bd040;
}
