#include "unwind/x86_64/go_rules.h"

#include <string.h>

#include "unwind/x86_64/frame.h"

/* The runtime has a few dozen functions whose code must be read. A damaged table may claim more. */
#define MAX_CODE_READS 256
#define MAX_SWITCHER_SIZE 4096

/* A function that writes the stack pointer, and how far it has been read. */
struct switcher {
	enum go_role role;
	struct go_notes *notes;
	const u8 *code;
	u32 start, end, next;
	bool switched, has_called;
	s32 last_store; /* the offset from rsp of the last store before its call */
};

/* A frame starts with the caller's rbp. Go saves no other register. */
static struct unwind_rule plain_rule(enum go_role role, s32 frame_size)
{
	struct unwind_rule rule = ENTRY_RULE;

	if (role == GO_ROLE_ROOT)
		return ROOT_RULE;
	if (frame_size < 0 || frame_size > INT32_MAX - 8)
		return STOP_RULE;
	rule.cfa_offset += frame_size;
	rule.fp_offset = frame_size ? -16 : SAVED_UNCHANGED;
	rule.base_offset = SAVED_UNKNOWN;
	rule.flags = role == GO_ROLE_INJECTED ? RULE_INTERRUPTS : 0;
	return rule;
}

/* A frame size of -8 means that the return address was popped. vfork has "syscall; push %r12". */
static struct unwind_rule vfork_rule(const struct image *image, u32 start, u32 end)
{
	u8 code[4];

	return end - start == 4 && image_copy(image, start, 4, code) &&
			       !memcmp(code, "\x0f\x05\x41\x54", 4)
		       ? POPPED_RULE(DWARF_R12)
		       : STOP_RULE;
}

/* The rule while the function is on the other stack. `plain` is the one for its own stack. */
static struct unwind_rule switched_rule(const struct switcher *switcher, struct unwind_rule plain)
{
	enum go_role role = switcher->role;
	struct unwind_rule rule = plain;

	if (role == GO_ROLE_ROOT || role == GO_ROLE_NEW_STACK)
		return ROOT_RULE;
	if (role == GO_ROLE_CALLS_C && switcher->has_called) {
		rule.kind = RULE_GO_CALLS_C;
		rule.cfa_offset = switcher->last_store;
		rule.cfa_addend = (s16)plain.cfa_offset;
		return rule;
	}
	if (plain.fp_offset != SAVED_UNCHANGED) {
		rule = FRAME_POINTER_RULE;
		rule.flags = RULE_SWITCHES_STACK;
		return rule;
	}
	if ((role != GO_ROLE_SYSTEMSTACK && role != GO_ROLE_MORESTACK) ||
	    !switcher->notes->curg_offset)
		return STOP_RULE;
	rule.kind = RULE_GO_SWITCH;
	rule.cfa_offset = role == GO_ROLE_MORESTACK ? 0 : plain.cfa_offset;
	rule.cfa_addend = switcher->notes->curg_offset;
	return rule;
}

/* The layout of m differs by release, but systemstack always has "cmp curg(%rbx), %rax". */
static void find_curg_offset(const struct switcher *switcher)
{
	const u8 *end = switcher->code + (switcher->end - switcher->start);
	const u8 *found = memmem(switcher->code, (size_t)(end - switcher->code), "\x48\x3b\x83", 3);

	if (found && end - found >= 7)
		memcpy(&switcher->notes->curg_offset, found + 3,
		       sizeof(switcher->notes->curg_offset));
}

static bool restores_frame_pointer(const struct x86_instruction *instruction,
				   struct unwind_rule plain)
{
	return instruction->operation == X86_LOAD && instruction->reg == DWARF_BP &&
	       instruction->base == DWARF_SP &&
	       instruction->value == plain.cfa_offset + plain.fp_offset;
}

/* Adds rules an instruction at a time, up to `end`. */
static void add_switcher(struct switcher *switcher, u32 end, struct unwind_rule plain,
			 struct table_builder *builder)
{
	while (switcher->next < end) {
		u32 offset = switcher->next;
		struct x86_instruction instruction = x86_decode(
			switcher->code + (offset - switcher->start), switcher->end - offset);
		bool has_frame = plain.fp_offset != SAVED_UNCHANGED;
		s64 growth;

		switcher->next += instruction.size;
		switcher->switched &= instruction.operation != X86_RETURN;
		switcher->has_called |= switcher->switched && x86_is_call(&instruction);
		table_builder_add(builder, offset, switcher->next,
				  switcher->switched ? switched_rule(switcher, plain) : plain);
		if (instruction.operation == X86_STORE && instruction.base == DWARF_SP &&
		    !switcher->has_called)
			switcher->last_store = instruction.value;
		if (!frame_growth(&instruction, &growth)) {
			/* After the call it switches back. A rule from rbp holds either way. */
			switcher->switched = !switcher->has_called || has_frame;
			switcher->has_called = false;
		} else if (!x86_falls_through(&instruction) && !has_frame) {
			switcher->switched = switcher->has_called = false;
		}
		/* It is back on its own stack, and a rule from rbp would now skip its caller. */
		if (has_frame && restores_frame_pointer(&instruction, plain))
			switcher->switched = false;
	}
}

void x86_add_go_function(const struct image *image, const struct go_code *function,
			 struct go_notes *notes, struct table_builder *builder)
{
	u32 start = function->start, end = function->end;
	struct switcher switcher = {
		.role = function->role, .notes = notes, .start = start, .end = end, .next = start
	};
	u8 code[MAX_SWITCHER_SIZE];

	/* A handler's return address is looked up a byte earlier, in the padding. */
	if (function->role == GO_ROLE_SIGRETURN) {
		table_builder_add(builder, start - 1, end, SIGNAL_RULE);
		return;
	}
	if (function->switches_stacks && end - start <= sizeof(code) &&
	    notes->code_reads++ < MAX_CODE_READS && image_copy(image, start, end - start, code))
		switcher.code = code;
	if (switcher.code && function->role == GO_ROLE_SYSTEMSTACK)
		find_curg_offset(&switcher);
	for (size_t i = 0; i < function->span_count; i++) {
		const struct go_span *span = &function->spans[i];
		struct unwind_rule rule = plain_rule(function->role, span->frame_size);

		if (span->frame_size == -8 && notes->code_reads++ < MAX_CODE_READS)
			rule = vfork_rule(image, span->start, span->end);
		if (switcher.code)
			add_switcher(&switcher, span->end, rule, builder);
		else
			table_builder_add(builder, span->start, span->end, rule);
	}
}
