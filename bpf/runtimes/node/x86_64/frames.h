/* V8's frames on x86-64. */
#pragma once

#include "bpf/arch/native.h"

#define ENTRY_EXIT_FP (-64)
#define ENTRY_CALL_FP (-72)
#define ENTRY_CALL_PC (-80)
#define ENTRY_CALLER_SP 16
#define EXIT_SP_EXCESS 0

#define BYTECODE_ARRAY_REGISTER DWARF_R12
#define BYTECODE_OFFSET_REGISTER (DWARF_R8 + 1)

static __always_inline __u64 leaf_link(const struct unwind_state *state __attribute__((unused)))
{
	return 0;
}

/* Whether an indirect call's opcode and operand byte start at this byte. */
static __always_inline bool is_indirect_call(__u64 bytes, __u32 at)
{
	return (bytes >> 8 * at & 0x38ff) == 0x10ff;
}

static __always_inline bool follows_call(__u64 bytes)
{
	return (__u8)(bytes >> 24) == 0xe8 || is_indirect_call(bytes, 6) ||
	       is_indirect_call(bytes, 5) || is_indirect_call(bytes, 2);
}
