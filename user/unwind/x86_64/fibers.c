#include "unwind/x86_64/fibers.h"

#include "unwind/x86_64/frame.h"
#include "unwind/x86_64/pattern.h"

/* No version of these functions is longer. */
#define MAX_FUNCTION_SIZE 256U
#define ENDBR "\xf3\x0f\x1e\xfa"

/* The size of "xor %rdi, %rdi; call _exit; hlt", or 0 if the code is something else. */
static u32 finish_size(const u8 *code, u32 size)
{
	u32 at = MATCHES(code, size, ENDBR) ? 4 : 0;

	return MATCHES(code + at, size - at, "\x48\x31\xff\xe8????\xf4") ? at + 9 : 0;
}

/*
 * make_fcontext() prepares a stack so that the fiber's function returns to a few instructions that
 * exit the process. They follow its own return, in later versions behind a trampoline that starts
 * the fiber. All of that is the root.
 */
static void add_root(const u8 *code, u32 start, u32 size, struct table_builder *builder)
{
	struct unwind_rule at_return = ENTRY_RULE;
	u32 at = 0, finish = 0;

	while (at < size) {
		struct x86_instruction instruction = x86_decode(code + at, size - at);

		at += instruction.size;
		if (instruction.operation == X86_ADDRESS && instruction.base == X86_RIP)
			finish = at + (u32)instruction.value;
		if (instruction.operation == X86_RETURN)
			break;
	}
	if (finish < at || finish >= size || !finish_size(code + finish, size - finish))
		return;
	/* An address just past the return is looked up at the return, which also runs as a leaf. */
	at_return.flags = RULE_ENTERED_BY_RETURN;
	table_builder_add(builder, start + at - 1, start + at, at_return);
	table_builder_add(builder, start + at,
			  start + finish + finish_size(code + finish, size - finish), ROOT_RULE);
}

/* Where the context that rsp points to has rbx, rbp and the return address, one after another. */
static bool find_saved_bx(const u8 *code, u32 size, s32 *bx)
{
	s32 bp = 0;

	*bx = 0;
	for (u32 at = 0; at < size;) {
		struct x86_instruction instruction = x86_decode(code + at, size - at);

		if (instruction.operation == X86_LOAD && instruction.base == DWARF_SP) {
			if (instruction.reg == DWARF_BX)
				*bx = instruction.value;
			if (instruction.reg == DWARF_BP)
				bp = instruction.value;
		}
		if (instruction.operation >= X86_CALL)
			return instruction.operation == X86_JUMP_INDIRECT &&
			       instruction.reg == DWARF_R8 && *bx > 0 && *bx < 256 && bp == *bx + 8;
		at += instruction.size;
	}
	return false;
}

/*
 * jump_fcontext() and ontop_fcontext() leave by an indirect jump, so nothing shows their frame once
 * they have switched stacks. From there on they count as called by the fiber that they resume.
 */
static void add_switch(const u8 *code, u32 start, u32 size, struct table_builder *builder)
{
	struct unwind_rule rule = ENTRY_RULE;
	struct x86_instruction instruction;
	u32 at = 0;
	s64 growth;
	s32 bx;

	if (!find_saved_bx(code, size, &bx))
		return;
	rule.cfa_offset = bx + 24;
	rule.base_offset = -24;
	rule.fp_offset = -16;
	rule.rare_slots = RARE_UNKNOWN;
	do {
		instruction = x86_decode(code + at, size - at);
		table_builder_add(builder, start + at, start + at + instruction.size, rule);
		at += instruction.size;
		if (!frame_growth(&instruction, &growth))
			return;
		/* It drops the context, and with it the return address if that is in r8. */
		if (growth == -(bx + 24))
			rule = POPPED_RULE(DWARF_R8);
		else if (growth == -(bx + 16))
			rule = ENTRY_RULE;
		else if (growth)
			return;
	} while (instruction.operation != X86_JUMP_INDIRECT);
}

void fibers_add(const u8 *code, u32 start, u32 end, struct table_builder *builder)
{
	const u8 *limit = code + (end - start);

	/* mov %rdi, %rax; and $-16, %rax */
	for (const u8 *at = code; FIND(&at, limit, "\x48\x89\xf8\x48\x83\xe0\xf0"); at++)
		add_root(at, start + (u32)(at - code), MIN_OF((u32)(limit - at), MAX_FUNCTION_SIZE),
			 builder);
	/* mov %rsp, %rax; mov %rdi, %rsp */
	for (const u8 *at = code; FIND(&at, limit, "\x48\x89\xe0\x48\x89\xfc");) {
		at += 6;
		add_switch(at, start + (u32)(at - code),
			   MIN_OF((u32)(limit - at), MAX_FUNCTION_SIZE), builder);
	}
}
