#include "unwind/arm64/go_rules.h"

#include "unwind/arm64/decode.h"
#include "unwind/arm64/slots.h"

/* The runtime has a few dozen functions whose code must be read. A damaged table may claim more. */
#define MAX_CODE_READS 256
#define MAX_SWITCHER_SIZE 4096
/* A signal handler that fakes a call pushes the interrupted code's x30 in this much room. */
#define INJECTED_SIZE 16
#define MAX_FRAME_SIZE (1 << 30)

/* The registers that the runtime's assembly uses. */
#define MORESTACK_LINK 3 /* the return address of the function that needs more stack */
#define SYSTEMSTACK_M 4
#define SYSTEMSTACK_CURG 6
#define ASMCGOCALL_SP 2
#define LARGE_FRAME 20 /* the new sp, in the prologue of a large frame */
#define TEMPORARY 27

/* A function that writes the stack pointer, and how far it has been read. */
struct switcher {
	enum go_role role;
	struct go_notes *notes;
	u16 saved_link; /* the offset in a g at which morestack keeps MORESTACK_LINK */
	bool switched, has_called, has_popped, has_lost_fp, has_cloned;
};

/* A frame has its return address at the bottom, and the caller's x29 just below that. */
static struct unwind_rule framed_rule(s32 size, bool has_saved_fp)
{
	struct unwind_rule rule = { .kind = RULE_OFFSET,
				    .cfa_register = DWARF_SP,
				    .cfa_offset = size };
	struct slots slots = { -size, has_saved_fp ? -size - 8 : SAVED_UNCHANGED, SAVED_UNKNOWN };

	return rule_set_slots(&rule, slots) ? rule : STOP_RULE;
}

/* asyncPreempt ends by popping the handler's room too, and returns through a temporary. */
static struct unwind_rule injected_rule(s32 size, bool has_saved_fp)
{
	struct unwind_rule rule = ENTRY_RULE;

	if (size > FAR_STEP)
		return STOP_RULE;
	if (size > 0)
		rule = framed_rule(size + INJECTED_SIZE, has_saved_fp);
	rule.cfa_offset = size + INJECTED_SIZE;
	rule.flags |= RULE_INTERRUPTS;
	rule.rare_slots = size < 0 ? LINK_IN_REGISTER | DWARF_LR : LINK_BELOW_CFA | INJECTED_SIZE;
	if (size < 0)
		rule.other_register = TEMPORARY;
	return rule;
}

static struct unwind_rule plain_rule(enum go_role role, s32 size, bool has_saved_fp)
{
	struct unwind_rule rule = ENTRY_RULE;

	if (role == GO_ROLE_ROOT)
		return ROOT_RULE;
	if (role == GO_ROLE_INJECTED && (size >= 0 || size == -INJECTED_SIZE))
		return injected_rule(size, has_saved_fp);
	if (size < 0 || size > MAX_FRAME_SIZE)
		return STOP_RULE;
	if (role == GO_ROLE_MORESTACK)
		rule.rare_slots = LINK_IN_REGISTER | MORESTACK_LINK;
	return size ? framed_rule(size, has_saved_fp) : rule;
}

/* The rule for a frame that is on another stack, where `number` points `below` bytes under it. */
static struct unwind_rule distant_rule(s32 size, u8 number, s32 below)
{
	struct unwind_rule rule = framed_rule(size, true);

	rule.cfa_register = number;
	rule.cfa_offset += below;
	rule.flags = RULE_SWITCHES_STACK;
	return size && size <= FAR_STEP ? rule : STOP_RULE;
}

static struct unwind_rule switched_rule(const struct switcher *switcher, s32 size)
{
	struct unwind_rule rule = { .cfa_register = DWARF_SP,
				    .fp_offset = SAVED_UNKNOWN,
				    .base_offset = SAVED_UNKNOWN };
	enum go_role role = switcher->role;

	if (role == GO_ROLE_ROOT || role == GO_ROLE_NEW_STACK)
		return ROOT_RULE;
	if (size < 0 || size > FAR_STEP)
		return STOP_RULE;
	if (size)
		rule.fp_offset = (s16)(-size - 8);
	if (role == GO_ROLE_CALLS_C) {
		rule.kind = RULE_GO_CALLS_C;
		rule.cfa_addend = (s16)size;
		return switcher->has_called ? rule : distant_rule(size, ASMCGOCALL_SP, 0);
	}
	if (role != GO_ROLE_SYSTEMSTACK && role != GO_ROLE_MORESTACK)
		return switcher->has_lost_fp ? STOP_RULE : distant_rule(size, DWARF_FP, 8);
	rule.kind = RULE_GO_SWITCH;
	rule.cfa_offset = size;
	rule.cfa_addend = switcher->notes->curg_offset;
	rule.rare_slots = switcher->saved_link;
	return rule.cfa_addend && (size || switcher->saved_link) ? rule : STOP_RULE;
}

/* The layouts of m and g differ by release, but the registers that these functions use do not. */
static void learn_offsets(struct switcher *switcher, const struct a64_instruction *next)
{
	if (switcher->role == GO_ROLE_SYSTEMSTACK && next->operation == A64_LOAD &&
	    next->first == SYSTEMSTACK_CURG && next->base == SYSTEMSTACK_M)
		switcher->notes->curg_offset = (s16)next->value;
	if (switcher->role == GO_ROLE_MORESTACK && next->operation == A64_STORE &&
	    next->first == MORESTACK_LINK && next->base == DWARF_X28 && next->value <= LINK_NUMBER)
		switcher->saved_link = (u16)(next->value & LINK_NUMBER);
}

/* Takes note of what an instruction does. The runtime's assembly is simple enough to read in order.
 */
static void pass(struct switcher *switcher, const struct a64_instruction *next, s32 size)
{
	bool never_returns =
		switcher->role == GO_ROLE_NEW_STACK || switcher->role == GO_ROLE_MORESTACK;

	learn_offsets(switcher, next);
	if (a64_writes(next, DWARF_FP))
		switcher->has_lost_fp = next->operation != A64_ADD || next->base != DWARF_SP;
	if (never_returns) {
		/* These call a helper between changing the g and changing the stack. */
		switcher->switched |= a64_writes(next, DWARF_X28);
	} else if (a64_writes(next, DWARF_SP) && next->base != DWARF_SP) {
		/* After its call it switches back. */
		switcher->switched = !switcher->has_called && (size || next->base != LARGE_FRAME);
		switcher->has_called = false;
	} else if (next->operation == A64_LOAD && next->base == DWARF_SP && next->update) {
		switcher->has_popped = true;
	} else if (next->operation == A64_RETURN || next->operation == A64_JUMP_REGISTER) {
		switcher->switched = switcher->has_called = switcher->has_popped = false;
		switcher->has_lost_fp = false;
	}
}

/* Adds the rules for a span one instruction at a time. */
static void add_switcher(struct switcher *switcher, const u8 *code, const struct go_span *span,
			 struct table_builder *builder)
{
	for (u32 at = span->start; span->end - at >= INSTRUCTION_SIZE; at += INSTRUCTION_SIZE) {
		u32 word = a64_word(code + (at - span->start));
		struct a64_instruction next = a64_decode(word);
		s32 size = switcher->has_popped ? 0 : span->frame_size;
		struct unwind_rule rule = plain_rule(switcher->role, size, at > span->start);

		switcher->has_called |= switcher->switched && a64_is_call(&next);
		if (switcher->switched)
			rule = switched_rule(switcher, size);
		else if (switcher->has_cloned)
			rule = CLONE_RULE;
		table_builder_add(builder, at, at + INSTRUCTION_SIZE, rule);
		pass(switcher, &next, size);
		/* In clone, the parent returns soon after its system call. The rest is the child's.
		 */
		if (switcher->role == GO_ROLE_NEW_STACK) {
			switcher->has_cloned = word == A64_SVC || (switcher->has_cloned &&
								   next.operation != A64_BRANCH);
			switcher->switched |= next.operation == A64_RETURN;
		}
	}
}

void a64_add_go_function(const struct image *image, const struct go_code *function,
			 struct go_notes *notes, struct table_builder *builder)
{
	struct switcher switcher = { .role = function->role, .notes = notes };
	u32 start = function->start, size = function->end - start;
	u8 code[MAX_SWITCHER_SIZE];
	bool has_code;

	/* The analysis of code finds where these keep the return address. */
	if (function->role == GO_ROLE_FROM_C || function->role == GO_ROLE_SIGRETURN)
		return;
	has_code = function->switches_stacks && size <= sizeof(code) &&
		   notes->code_reads++ < MAX_CODE_READS && image_copy(image, start, size, code);
	for (size_t i = 0; i < function->span_count; i++) {
		const struct go_span *span = &function->spans[i];
		/* A prologue saves x29 one instruction after it has made the frame. */
		bool is_first = i == 1 && span->end - span->start > INSTRUCTION_SIZE;
		u32 saved = span->start + (is_first ? INSTRUCTION_SIZE : 0);

		if (has_code) {
			add_switcher(&switcher, code + (span->start - start), span, builder);
			continue;
		}
		table_builder_add(builder, span->start, saved,
				  plain_rule(function->role, span->frame_size, false));
		table_builder_add(builder, saved, span->end,
				  plain_rule(function->role, span->frame_size, true));
	}
}
