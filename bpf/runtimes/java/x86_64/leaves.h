/* HotSpot's frames on x86-64, and the instructions that build and remove them. */
#pragma once

#include "bpf/runtimes/java/guesses.h"

#define FRAME_BYTECODE(major) ((major) == 8 ? -56 : -64)
#define ENTRY_WRAPPER (-48)

/* The first bytes of instructions, read as little-endian numbers. */
#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define POP_RDI 0x5f
#define POP_R13 0x5d41
#define LEAVE 0xc9
#define RET 0xc3
#define CALL 0xe8
#define STACK_BANG 0x248489 /* mov [rsp + disp32], eax */
#define SUB_RSP_8 0xec8348
#define SUB_RSP_32 0xec8148
#define ADD_RSP_8 0xc48348
#define ADD_RSP_32 0xc48148
#define MOV_RBP_RSP 0xec8b48
#define MOV_RBP_RSP_OTHER 0xe58948
#define SAVE_RBP_8 0x246c8948 /* mov [rsp + disp8], rbp */
#define SAVE_RBP_32 0x24ac8948
#define MOV_RSP_RBX 0xe38b48
#define MOV_RSP_R11 0xe38b49
#define JMP_RDI 0xe7ff

#define STACK_BANG_SIZE 7
#define MAX_EPILOGUE 4 /* instructions between pop rbp and ret */
#define DWARF_R11 11
#define DWARF_R13 13

static __always_inline __u64 leaf_bytecode(const struct script_scratch *script)
{
	return REGISTER(script, DWARF_R13);
}

/* `bytes` are the eight before a return address. HotSpot calls directly or through a register. */
static __always_inline bool follows_call(__u64 bytes)
{
	return (__u8)(bytes >> 24) == CALL || (bytes >> 48 & 0xf8ff) == 0xd0ff;
}

static __always_inline bool allocates(__u32 code)
{
	return code == SUB_RSP_8 || code == SUB_RSP_32;
}

static __always_inline bool sets_frame_pointer(__u32 code)
{
	return code == MOV_RBP_RSP || code == MOV_RBP_RSP_OTHER;
}

/* The size of an instruction that may come between a frame's removal and ret, or 0. */
__noinline int epilogue_size(__u32 code)
{
	switch (code & 0xffffff) {
	case 0x028541: /* test [r10], eax */
		return 3;
	case 0x578b4d: /* mov r10, [r15 + disp8] */
	case 0x673b49: /* cmp rsp, [r15 + disp8] */
		return 4;
	case 0x7f8349: /* cmp [r15 + disp8], imm8: a native method's test for an exception */
		return 5;
	case 0x978b4d:
	case 0xa73b49:
		return 7;
	case 0x7f8149:
		return 8;
	}
	switch (code & 0xffff) {
	case 0x0585: /* test [rip + disp32], eax */
	case 0x870f: /* ja */
	case 0x850f: /* jne */
		return 6;
	case 0xba49: /* mov r10, imm64 */
		return 10;
	}
	return 0;
}

SUBPROGRAM(int, frame_is_removed, struct script_scratch *, script)
{
	int at = 0;

	if (!script)
		return false;
	if (code_at(script, -1, 1) == POP_RBP &&
	    (code_at(script, -5, 3) == ADD_RSP_8 || code_at(script, -8, 3) == ADD_RSP_32))
		return true;
	for (int i = 0; i < MAX_EPILOGUE; i++)
		at += epilogue_size(code_at(script, at, 4));
	return code_at(script, at, 1) == RET;
}

/* After the frame's allocation, only a check for the collector is left of the prologue. */
SUBPROGRAM(int, frame_is_allocated, struct script_scratch *, script)
{
	for (int distance = -CODE_BEFORE; script && distance <= -4; distance++)
		if (allocates(code_at(script, distance, 3)))
			return true;
	return false;
}

/* The caller of a frame that has nothing but its return address, `size` bytes up. */
static __always_inline void guess_bare(struct script_scratch *script, struct scratch *scratch,
				       __u64 size)
{
	__u64 sp = cursor_sp(script) + size;

	guess_add(script, WORD_AT(sp - 8), sp, cursor_fp(script), true);
}

/* How much of an nmethod's frame there is. */
enum frame_stage {
	STAGE_BARE,	 /* the return address */
	STAGE_PUSHED,	 /* and rbp */
	STAGE_ALLOCATED, /* all of it, but rbp is not saved yet */
	STAGE_COMPLETE,
};

/* A method that replaces a running loop may have a second prologue anywhere in its code. */
SUBPROGRAM(int, frame_stage, struct script_scratch *, script)
{
	__u32 code;

	if (!script)
		return STAGE_BARE;
	code = code_at(script, 0, 3);
	if (code_at(script, 0, 4) == SAVE_RBP_8 || code_at(script, 0, 4) == SAVE_RBP_32) {
		if (code_at(script, -7, 3) == SUB_RSP_32 && !(code_at(script, -4, 4) & 7) &&
		    code_at(script, -4, 4) + 8 == script->walker.blob.frame_size)
			return STAGE_ALLOCATED;
	}
	if ((__u8)code == POP_RBP &&
	    (code_at(script, -4, 3) == ADD_RSP_8 || code_at(script, -7, 3) == ADD_RSP_32))
		return STAGE_PUSHED;
	if (code_at(script, -1, 1) == PUSH_RBP &&
	    code_at(script, -1 - STACK_BANG_SIZE, 3) == STACK_BANG)
		return STAGE_PUSHED;
	if (!script->walker.blob.frame_size || frame_is_removed(script) ||
	    (code == STACK_BANG && (__s32)code_at(script, 3, 4) < 0) ||
	    ((__u8)code == PUSH_RBP && code_at(script, -STACK_BANG_SIZE, 3) == STACK_BANG))
		return STAGE_BARE;
	if (leaf_is_past_prologue(script))
		return STAGE_COMPLETE;
	if ((sets_frame_pointer(code) || allocates(code)) &&
	    (code_at(script, -1, 1) == PUSH_RBP || sets_frame_pointer(code_at(script, -3, 3))))
		return STAGE_PUSHED;
	return frame_is_allocated(script) ? STAGE_COMPLETE : STAGE_BARE;
}

SUBPROGRAM(int, guess_in_nmethod, struct script_scratch *, script, struct scratch *, scratch)
{
	__u64 size;
	int stage;

	if (!script || !scratch)
		return 0;
	code_read(script);
	size = script->walker.blob.frame_size;
	stage = frame_stage(script);
	if (stage == STAGE_BARE || leaf_is_in_stubs(script))
		guess_bare(script, scratch, 8);
	if (stage == STAGE_ALLOCATED)
		guess_bare(script, scratch, size);
	else if (stage != STAGE_BARE)
		guess_saved(script, scratch,
			    cursor_sp(script) + (stage == STAGE_PUSHED ? 16 : size));
	return 0;
}

/* A stub that Java has called, and that has a frame, may have an old return address on top. */
static __always_inline bool leave_bare_stub(const struct script_context *context)
{
	struct script_scratch *script = context->script;
	__u64 address = stack_word(context, true, cursor_sp(script));

	if (!in_library(script, address) ||
	    (java_number(context, true, address - 5, 1) == CALL &&
	     !in_library(script, stack_word(context, true, cursor_fp(script) + FRAME_RETURN))))
		return false;
	cursor_move(script, address, cursor_sp(script) + 8, cursor_fp(script));
	return true;
}

SUBPROGRAM(int, guess_in_stub, struct script_scratch *, script, struct scratch *, scratch)
{
	__u64 sp, fp;

	if (!script || !scratch)
		return 0;
	code_read(script);
	sp = cursor_sp(script);
	fp = cursor_fp(script);
	if (code_at(script, -1, 1) == PUSH_RBP && sets_frame_pointer(code_at(script, 0, 3)))
		guess_saved(script, scratch, sp + 16);
	if (stub_has_frame(script, scratch))
		guess_saved(script, scratch, fp + 16);
	guess_bare(script, scratch, 8);
	/* An adapter holds the return address while it moves the arguments. */
	guess_add(script, REGISTER(script, DWARF_AX),
		  REGISTER(script, DWARF_R13) - sp < MAX_STUB_FRAME ? REGISTER(script, DWARF_R13)
								    : sp,
		  fp, true);
	if (script->walker.blob.frame_size)
		guess_saved(script, scratch, sp + script->walker.blob.frame_size);
	return 0;
}

/* An adapter that has its caller's call corrected keeps its own rsp in r13 meanwhile. */
static __always_inline void guess_in_calling_stub(struct script_scratch *script,
						  struct scratch *scratch)
{
	__u64 size = REGISTER(script, DWARF_R13) - cursor_sp(script);

	if (script->stretch.cursor.known >> DWARF_R13 & 1 && size < MAX_STUB_FRAME)
		guess_bare(script, scratch, size + 8);
}

/* After `leave`, the interpreter pops the return address and restores the caller's rsp. */
static __always_inline void guess_leaving(struct script_scratch *script, struct scratch *scratch)
{
	__u64 sp = cursor_sp(script), fp = cursor_fp(script);
	__u32 code = code_at(script, 0, 3);

	if (code_at(script, -1, 1) == LEAVE && ((__u16)code == POP_R13 || (__u8)code == POP_RDI))
		guess_add(script, WORD_AT(sp), WORD_AT(sp - 16), fp, true);
	else if (code == MOV_RSP_RBX)
		guess_add(script, REGISTER(script, DWARF_R13), REGISTER(script, DWARF_BX), fp,
			  true);
	else if (code == MOV_RSP_R11)
		guess_add(script, REGISTER(script, DWARF_DI), REGISTER(script, DWARF_R11), fp,
			  true);
	else if ((__u16)code == JMP_RDI)
		guess_add(script, REGISTER(script, DWARF_DI), sp, fp, true);
	else if (java_heap_of(script, REGISTER(script, DWARF_R13)))
		guess_add(script, REGISTER(script, DWARF_R13), sp, fp, true);
}

/* Makes no guess unless the interpreter seems to be entering or leaving a method. */
SUBPROGRAM(int, guess_in_interpreter, struct script_scratch *, script, struct scratch *, scratch)
{
	__u64 sp, fp, sender;

	if (!script || !scratch)
		return 0;
	sp = cursor_sp(script);
	fp = cursor_fp(script);
	/* On entry, r13 has the caller's rsp. The callee's locals may begin just above that. */
	sender = REGISTER(script, DWARF_R13);
	if (sender + 64 - sp < MAX_LOCALS) {
		if (fp >= sp && fp < sender)
			guess_add(script, WORD_AT(fp + FRAME_RETURN), sender, WORD_AT(fp), true);
		guess_add(script, REGISTER(script, DWARF_AX), sender, fp, true);
		guess_add(script, WORD_AT(sp), sender, fp, true);
		guess_add(script, WORD_AT(sp + 8), sender, fp, true);
	} else if (fp - sp < (__u64)-FRAME_BYTECODE(java_process(script)->major)) {
		guess_add(script, WORD_AT(fp + FRAME_RETURN), WORD_AT(fp + FRAME_SENDER_SP),
			  WORD_AT(fp), true);
	} else {
		code_read(script);
		guess_leaving(script, scratch);
	}
	return 0;
}
