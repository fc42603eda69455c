/* HotSpot's frames on arm64, and the instructions that build and remove them. */
#pragma once

#include "bpf/runtimes/java/guesses.h"

#define FRAME_BYTECODE(major) ((major) == 8 ? -56 : -72)
#define ENTRY_WRAPPER (-64)

#define BYTECODE_REGISTER 22

#define RET 0xd65f03c0
#define PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define MOV_FP_SP 0x910003fd
#define STORE_RECORD 0xa9007bfd /* stp x29, x30, [sp, #N] */
#define ANY_OFFSET 0x003f8000

#define CALL_STUB_ENTRY 192 /* bytes of it, up to its call */
#define MAX_EPILOGUE 6	    /* instructions from a frame's removal to ret */

static __always_inline __u64 leaf_bytecode(const struct script_scratch *script)
{
	return REGISTER(script, BYTECODE_REGISTER);
}

/* The caller's sp, while an interpreted method is being entered. */
static __always_inline __u64 sender_sp(const struct script_scratch *script)
{
	return java_process(script)->major < 20 ? REGISTER(script, 13) : REGISTER(script, 19);
}

/* `bytes` are the eight before a return address. The calls are bl and blr. */
static __always_inline bool follows_call(__u64 bytes)
{
	return bytes >> 58 == 0x25 || (bytes >> 32 & 0xfffffc1f) == 0xd63f0000;
}

/* Counted from the leaf's. */
static __always_inline __u32 instruction(const struct script_scratch *script, int index)
{
	return code_at(script, index * INSTRUCTION_SIZE, INSTRUCTION_SIZE);
}

static __always_inline bool stores_record(__u32 code)
{
	return (code & ~ANY_OFFSET) == STORE_RECORD;
}

/* An add or a sub into sp, of a number or of a register. */
static __always_inline bool moves_sp(__u32 code)
{
	return (code & 0xbf80001f) == 0x9100001f || (code & 0xbfe0001f) == 0x8b20001f;
}

static __always_inline bool is_jump(__u32 code)
{
	return code >> 26 == 5 || (code & 0xfffffc1f) == 0xd61f0000;
}

/* Only a poll comes between a frame's removal and ret. */
SUBPROGRAM(int, frame_is_removed, struct script_scratch *, script)
{
	for (int i = 0; script && i < MAX_EPILOGUE; i++) {
		__u32 code = instruction(script, i);

		if (code == RET)
			return true;
		if (code == POP_RECORD || moves_sp(code) || is_jump(code))
			break;
	}
	return false;
}

/* After the frame's allocation, only a check for the collector is left of the prologue. */
SUBPROGRAM(int, frame_is_allocated, struct script_scratch *, script)
{
	for (int i = -CODE_BEFORE / INSTRUCTION_SIZE; script && i < 0; i++)
		if (moves_sp(instruction(script, i)))
			return true;
	return false;
}

static __always_inline bool record_is_pushed(const struct script_scratch *script)
{
	return instruction(script, 0) == POP_RECORD || instruction(script, -1) == PUSH_RECORD ||
	       (instruction(script, -2) == PUSH_RECORD && instruction(script, -1) == MOV_FP_SP);
}

/* The caller of a frame that ends at `sp`, and whose return address is still in its register. */
static __always_inline void guess_linked(struct script_scratch *script, __u64 sp)
{
	guess_add(script, REGISTER(script, DWARF_LR), sp, cursor_fp(script), true);
}

SUBPROGRAM(int, guess_in_nmethod, struct script_scratch *, script, struct scratch *, scratch)
{
	__u64 sp, size;

	if (!script || !scratch)
		return 0;
	code_read(script);
	sp = cursor_sp(script);
	size = script->walker.blob.frame_size;
	if (stores_record(instruction(script, 0)))
		guess_linked(script, sp + size);
	else if (record_is_pushed(script))
		guess_saved(script, scratch, sp + 16);
	else if (!size || frame_is_removed(script) || leaf_is_in_stubs(script) ||
		 !(leaf_is_past_prologue(script) || frame_is_allocated(script)))
		guess_linked(script, sp);
	guess_saved(script, scratch, sp + size);
	return 0;
}

/* The call stub is called so too, and keeps the link register for a while after it has moved sp. */
static __always_inline bool leave_bare_stub(const struct script_context *context)
{
	struct script_scratch *script = context->script;
	__u64 address = REGISTER(script, DWARF_LR);

	if (!in_library(script, address) ||
	    java_process(script)->call_stub_return - script->stretch.cursor.pc < CALL_STUB_ENTRY)
		return false;
	cursor_move(script, address, cursor_sp(script), cursor_fp(script));
	return true;
}

SUBPROGRAM(int, guess_in_stub, struct script_scratch *, script, struct scratch *, scratch)
{
	__u64 sp, sender;

	if (!script || !scratch)
		return 0;
	code_read(script);
	sp = cursor_sp(script);
	if (record_is_pushed(script))
		guess_saved(script, scratch, sp + 16);
	if (stub_has_frame(script, scratch))
		guess_saved(script, scratch, cursor_fp(script) + 16);
	guess_linked(script, sp);
	/* An adapter makes room for the arguments. */
	sender = sender_sp(script);
	if (sender - sp < MAX_STUB_FRAME)
		guess_linked(script, sender);
	if (script->walker.blob.frame_size)
		guess_saved(script, scratch, sp + script->walker.blob.frame_size);
	return 0;
}

/* Every stub that calls has set the frame pointer, which is tried anyway. */
#define guess_in_calling_stub(script, scratch) ((void)0)

/*
 * Makes no guess unless the interpreter is entering or leaving a method for a caller that is not
 * interpreted. For one that is, the frame pointer is that caller's, which serves as well.
 */
SUBPROGRAM(int, guess_in_interpreter, struct script_scratch *, script, struct scratch *, scratch)
{
	__u64 sp, sender, link;

	if (!script || !scratch)
		return 0;
	link = REGISTER(script, DWARF_LR);
	if (in_interpreter(script, link) || !java_heap_of(script, link))
		return 0;
	code_read(script);
	sp = cursor_sp(script);
	sender = sender_sp(script);
	if (instruction(script, 0) == RET)
		guess_linked(script, sp);
	else if (instruction(script, -1) == POP_RECORD)
		guess_linked(script, WORD_AT(sp - 16 + FRAME_SENDER_SP));
	else if (sender - sp < MAX_LOCALS && cursor_fp(script) - sp >= sender - sp)
		guess_linked(script, sender);
	return 0;
}
