#include "unwind/go.h"

#include <string.h>

#include "symbols/gopclntab.h"
#include "unwind/frame.h"

/* Steps of all functions together: a damaged table can give each function the same long list. */
#define MAX_STEPS UNWIND_MAX_ROWS
#define MAX_SWITCHERS 256
#define MAX_SWITCHER_SIZE 4096

/* What is special about one of the runtime's functions. */
enum role {
	ROLE_NONE,
	ROLE_ROOT,
	ROLE_SIGTRAMP,	  /* a root to Go, but its caller is a signal frame */
	ROLE_SIGRETURN,	  /* that signal frame */
	ROLE_INJECTED,	  /* a signal handler made it seem to have been called */
	ROLE_NEW_STACK,	  /* a root once it has switched stacks */
	ROLE_SYSTEMSTACK, /* these three switch to the thread's own stack */
	ROLE_MORESTACK,
	ROLE_CALLS_C,
};

struct go_compiler {
	const struct image *image;
	struct table_builder *builder;
	struct gopclntab *table;
	s16 curg_offset; /* where a thread's m keeps its goroutine, or 0 */
	u32 steps, switchers;
};

/* How far a function that writes the stack pointer has been read. */
struct switcher {
	const u8 *code;
	u32 start, end, next;
	bool switched, has_called;
	s32 last_store;
};

static enum role role_of(struct go_compiler *go, const struct go_function *function)
{
	static const struct {
		const char *name;
		enum role role;
	} roles[] = {
		{ "goexit", ROLE_ROOT },
		{ "mstart", ROLE_ROOT },
		{ "rt0_go", ROLE_ROOT },
		{ "sigtramp", ROLE_SIGTRAMP },
		{ "sigreturn", ROLE_SIGRETURN },
		{ "sigreturn__sigaction", ROLE_SIGRETURN },
		{ "asyncPreempt", ROLE_INJECTED },
		{ "sigpanic", ROLE_INJECTED },
		{ "mcall", ROLE_NEW_STACK },
		{ "clone", ROLE_NEW_STACK },
		{ "systemstack", ROLE_SYSTEMSTACK },
		{ "morestack", ROLE_MORESTACK },
		{ "asmcgocall", ROLE_CALLS_C },
	};
	static const char package[] = "runtime.";
	char name[MAX_NAME_SIZE];

	if (!gopclntab_name(go->table, function, name))
		name[0] = '\0';
	/* A program's first instructions, which jump on to rt0_go. */
	if (!strcmp(name, "_rt0_amd64_linux") || !strcmp(name, "_rt0_amd64"))
		return ROLE_ROOT;
	if (!strncmp(name, package, strlen(package)))
		for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
			if (!strcmp(name + strlen(package), roles[i].name))
				return roles[i].role;
	return function->flags & GO_TOP_FRAME ? ROLE_ROOT : ROLE_NONE;
}

/* A frame starts with the caller's rbp. Go saves no other register. */
static struct unwind_rule plain_rule(enum role role, s32 frame_size)
{
	struct unwind_rule rule = ENTRY_RULE;

	if (role == ROLE_ROOT)
		return ROOT_RULE;
	if (frame_size < 0 || frame_size > INT32_MAX - 8)
		return STOP_RULE;
	rule.cfa_offset += frame_size;
	rule.bp_offset = frame_size ? -16 : SAVED_UNCHANGED;
	rule.bx_offset = SAVED_UNKNOWN;
	rule.flags = role == ROLE_INJECTED ? RULE_INTERRUPTS : 0;
	return rule;
}

/* Where the frame's size is -8, the return address has been popped: syscall; push %r12 */
static struct unwind_rule vfork_rule(const struct go_compiler *go, u32 start, u32 end)
{
	u8 code[4];

	return end - start == 4 && image_copy(go->image, start, 4, code) &&
			       !memcmp(code, "\x0f\x05\x41\x54", 4)
		       ? POPPED_RULE(DWARF_R8 + 4)
		       : STOP_RULE;
}

/* `plain` is what would hold had the function stayed on its stack. */
static struct unwind_rule switched_rule(const struct go_compiler *go, enum role role,
					const struct switcher *switcher, struct unwind_rule plain)
{
	struct unwind_rule rule = plain;

	if (role == ROLE_ROOT || role == ROLE_NEW_STACK)
		return ROOT_RULE;
	if (role == ROLE_CALLS_C && switcher->has_called) {
		rule.kind = RULE_GO_CALLS_C;
		rule.cfa_offset = switcher->last_store;
		rule.cfa_addend = (s16)plain.cfa_offset;
		return rule;
	}
	if (plain.bp_offset != SAVED_UNCHANGED) {
		rule = FRAME_POINTER_RULE;
		rule.flags = RULE_SWITCHES_STACK;
		return rule;
	}
	if ((role != ROLE_SYSTEMSTACK && role != ROLE_MORESTACK) || !go->curg_offset)
		return STOP_RULE;
	rule.kind = RULE_GO_SWITCH;
	rule.cfa_offset = role == ROLE_MORESTACK ? 0 : plain.cfa_offset;
	rule.cfa_addend = go->curg_offset;
	return rule;
}

/* The layout of m changes with each release; systemstack has "cmp curg(%rbx), %rax". */
static void find_curg_offset(struct go_compiler *go, const struct switcher *switcher)
{
	const u8 *end = switcher->code + (switcher->end - switcher->start);
	const u8 *found = memmem(switcher->code, (size_t)(end - switcher->code), "\x48\x3b\x83", 3);

	if (found && end - found >= 7)
		memcpy(&go->curg_offset, found + 3, sizeof(go->curg_offset));
}

/* Adds rules an instruction at a time, up to `end`. */
static void add_switcher(struct go_compiler *go, enum role role, struct switcher *switcher, u32 end,
			 struct unwind_rule plain)
{
	while (switcher->next < end) {
		u32 offset = switcher->next;
		struct x86_instruction instruction = x86_decode(
			switcher->code + (offset - switcher->start), switcher->end - offset);
		bool has_frame = plain.bp_offset != SAVED_UNCHANGED;
		s64 growth;

		switcher->next += instruction.size;
		switcher->switched &= instruction.operation != X86_RETURN;
		switcher->has_called |= switcher->switched && x86_is_call(&instruction);
		table_builder_add(go->builder, offset, switcher->next,
				  switcher->switched ? switched_rule(go, role, switcher, plain)
						     : plain);
		if (instruction.operation == X86_STORE && instruction.base == DWARF_SP &&
		    !switcher->has_called)
			switcher->last_store = instruction.value;
		if (!frame_growth(&instruction, &growth)) {
			/* After the call it switches back, but rbp serves either way. */
			switcher->switched = !switcher->has_called || has_frame;
			switcher->has_called = false;
		} else if (!x86_falls_through(&instruction) && !has_frame) {
			switcher->switched = switcher->has_called = false;
		}
	}
}

static void add_function(struct go_compiler *go, const struct go_function *function)
{
	struct go_steps steps = gopclntab_frame_sizes(go->table, function);
	enum role role = role_of(go, function);
	struct switcher switcher = { 0 };
	u8 code[MAX_SWITCHER_SIZE];
	u32 start, end;

	if (!image_locate_code(go->image, function->start, function->end - function->start, &start,
			       &end))
		return;
	/* Its return address is looked up a byte earlier, in the padding. */
	if (role == ROLE_SIGRETURN) {
		table_builder_add(go->builder, start - 1, end, SIGNAL_RULE);
		return;
	}
	if ((function->flags & GO_WRITES_SP || role >= ROLE_NEW_STACK) &&
	    end - start <= sizeof(code) && go->switchers++ < MAX_SWITCHERS &&
	    image_copy(go->image, start, end - start, code))
		switcher = (struct switcher){
			.code = code, .start = start, .end = end, .next = start
		};
	if (switcher.code && role == ROLE_SYSTEMSTACK)
		find_curg_offset(go, &switcher);
	while (go_steps_next(&steps) && steps.start < function->end && go->steps++ < MAX_STEPS) {
		struct unwind_rule rule = plain_rule(role, steps.value);
		u32 from = (u32)MIN_OF(start + (steps.start - function->start), end);
		u32 to = (u32)MIN_OF(start + (steps.end - function->start), end);

		if (steps.value == -8 && go->switchers++ < MAX_SWITCHERS)
			rule = vfork_rule(go, from, to);
		if (switcher.code)
			add_switcher(go, role, &switcher, to, rule);
		else
			table_builder_add(go->builder, from, to, rule);
	}
}

bool go_add_functions(const struct image *image, struct table_builder *builder)
{
	struct go_compiler go = { .image = image, .builder = builder };
	struct go_function function;

	if (gopclntab_open(image->elf, image->fd, &go.table))
		return false;
	for (u32 i = 0; i < gopclntab_count(go.table) && !builder->status; i++)
		if (gopclntab_function(go.table, i, &function))
			add_function(&go, &function);
	gopclntab_free(go.table);
	table_builder_end_layer(builder);
	return true;
}
