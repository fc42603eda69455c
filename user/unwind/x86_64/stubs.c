#include "unwind/x86_64/stubs.h"

#include "unwind/x86_64/decode.h"
#include "unwind/x86_64/pattern.h"

#define MAX_ENTRY_SIZE 128
#define PROLOGUE_SIZE 64U
/* The stubs of C libraries make a system call, at most this far from their start. */
#define MAX_BEFORE_SYSCALL 7U
#define CLONE_RULE                                                                                 \
	((struct unwind_rule){ .kind = RULE_CLONE,                                                 \
			       .cfa_register = DWARF_SP,                                           \
			       .cfa_offset = 8,                                                    \
			       .other_register = DWARF_AX })

/*
 * A return address is looked up one byte early, and during the system call the pc is just past the
 * end. So the rule covers one more byte on each side.
 */
static void add_sigreturn(u32 start, u32 size, struct table_builder *builder)
{
	if (start)
		table_builder_add(builder, start - 1, start + size + 1, SIGNAL_RULE);
}

static void add_stub_at(const u8 *code, u32 size, u32 offset, struct table_builder *builder)
{
	/* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
	if (MATCHES(code, size, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"))
		add_sigreturn(offset, 9, builder);
	else if (MATCHES(code, size, "\xb8\x0f\0\0\0\x0f\x05"))
		add_sigreturn(offset, 7, builder);

	/* glibc's clone: syscall; test %rax, %rax; jl error; jz child; ret */
	if (MATCHES(code, size, "\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3"))
		table_builder_add(builder, offset + 2, offset + 9, CLONE_RULE);

	/* musl's: syscall; test %eax, %eax; jnz parent; xor %ebp, %ebp */
	if (MATCHES(code, size, "\x0f\x05\x85\xc0\x75?\x31\xed") && code[5] < 32) {
		table_builder_add(builder, offset + 2, offset + 6, CLONE_RULE);
		table_builder_add(builder, offset + 6, offset + 6 + code[5], ROOT_RULE);
	}

	/* musl's vfork: pop %rdx; mov $SYS_vfork, %eax; syscall; push %rdx */
	if (MATCHES(code, size, "\x5a\xb8\x3a\0\0\0\x0f\x05\x52"))
		table_builder_add(builder, offset + 1, offset + 9, POPPED_RULE(DWARF_DX));
}

static void add_depth(u32 start, u32 end, s32 depth, struct table_builder *builder)
{
	struct unwind_rule rule = ENTRY_RULE;

	rule.cfa_offset = depth;
	table_builder_add(builder, start, end, rule);
}

/*
 * lld's PLT with retpolines and lazy binding. Its header and its entries call the same thunk at
 * different depths, so following the code gives no rule there. This takes the depth of the entries.
 * The header comes by once for each symbol, and then the rule finds no code and cuts the stack.
 */
static void add_retpoline_plt(const u8 *code, u32 start, u32 end, struct table_builder *builder)
{
	/* push GOT; mov GOT, %r11; call thunk; a trap for speculation; thunk: mov %r11, (%rsp); ret
	 */
	if (!MATCHES(code, end - start,
		     "\xff\x35????\x4c\x8b\x1d????\xe8\x0e\0\0\0\xf3\x90\x0f\xae\xe8\xeb\xf9"
		     "???????\x4c\x89\x1c\x24\xc3???????????"))
		return;
	add_depth(start, start + 6, 16, builder);
	add_depth(start + 6, start + 18, 24, builder);
	add_depth(start + 18, start + 48, 16, builder);
}

/* In a static program the entries are in another section than the header. */
static void add_retpoline_entry(const u8 *code, u32 start, u32 end, struct table_builder *builder)
{
	/* mov GOT, %r11; call thunk; jmp trap; push $index; jmp header */
	if (!MATCHES(code, end - start, "\x4c\x8b\x1d????\xe8????\xe9????\x68????\xe9?????????"))
		return;
	add_depth(start, start + 22, 8, builder);
	add_depth(start + 22, start + 32, 16, builder);
}

static bool computes(const struct x86_instruction *instruction)
{
	u8 operation = instruction->operation;

	return operation == X86_OTHER ||
	       (operation >= X86_ADDRESS && operation <= X86_ADJUST && operation != X86_STORE);
}

/*
 * The size of the entry code, which runs straight on up to a jump or to the next function. Some
 * libraries name an arbitrary entry point, which is no root and gets the size 0. A loader is told
 * from those by the way it starts: it passes the stack pointer to its first call.
 */
static u32 entry_size(const struct image *image, const u8 *code, u32 size)
{
	bool is_start = image_is_program(image), after_call = false;
	u32 at = 0, callee = size;

	while (at < MIN_OF(size, callee)) {
		struct x86_instruction next = x86_decode(code + at, size - at);

		if (after_call && !computes(&next) && !x86_is_call(&next))
			break;
		at += next.size;
		is_start |= next.operation == X86_ADDRESS && next.base == DWARF_SP &&
			    next.reg == DWARF_DI && at <= 16;
		if (next.operation == X86_CALL && next.value >= 0)
			callee = MIN_OF(callee, at + (u32)next.value);
		after_call |= x86_is_call(&next);
		if (!x86_falls_through(&next))
			break;
	}
	return is_start ? at : 0;
}

void stubs_add(const struct image *image, const u8 *code, u32 start, u32 end,
	       struct table_builder *builder)
{
	u32 size = end - start, entry, limit;

	for (const u8 *call = code; FIND(&call, code + size, "\x0f\x05"); call++) {
		u32 at = (u32)(call - code);

		for (u32 from = at - MIN_OF(at, MAX_BEFORE_SYSCALL); from <= at; from++)
			add_stub_at(code + from, size - from, start + from, builder);
	}
	for (const u8 *found = code;
	     FIND(&found, code + size, "\xe8\x0e\0\0\0\xf3\x90\x0f\xae\xe8"); found++)
		if (found - code >= 13)
			add_retpoline_plt(found - 13, start + (u32)(found - code) - 13, end,
					  builder);
	for (const u8 *found = code; FIND(&found, code + size, "\x4c\x8b\x1d"); found++)
		add_retpoline_entry(found, start + (u32)(found - code), end, builder);
	if (image_locate_code(image, image->header.e_entry, MAX_ENTRY_SIZE, &entry, &limit) &&
	    entry >= start && entry < end)
		table_builder_add(builder, entry,
				  entry + entry_size(image, code + (entry - start),
						     MIN_OF(limit, end) - entry),
				  ROOT_RULE);
}

bool stubs_is_context_start(const struct image *image, u32 start, u32 end)
{
	/* It has this size, or 4 bytes more with an endbr64. Functions of other sizes are not read.
	 */
	u8 code[26];
	const u32 size = sizeof(code);

	if (end - start != size && end - start != size + 4)
		return false;
	/* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	return image_copy(image, end - size, size, code) &&
	       MATCHES(code, size, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff");
}

bool stubs_makes_frame(const struct image *image, u32 start, u32 end)
{
	u8 code[PROLOGUE_SIZE];
	u32 size = MIN_OF(end - start, PROLOGUE_SIZE);
	/* An instruction that the buffer cuts short must not be read. */
	u32 limit = end - start > size ? size - X86_MAX_SIZE : size;

	if (!image_copy(image, start, size, code))
		return false;
	for (u32 at = 0; at < limit;) {
		struct x86_instruction next = x86_decode(code + at, size - at);
		bool replaces = next.operation == X86_LOAD ||
				(next.operation == X86_ADDRESS && next.base != DWARF_SP);

		if (next.operation == X86_PUSH)
			return true;
		/* Code that only leaves for another stack, as longjmp does, has no frame. */
		if (x86_writes(&next, DWARF_SP))
			return !replaces;
		if (x86_is_call(&next) || !x86_falls_through(&next))
			break;
		at += next.size;
	}
	return false;
}

/*
 * The thunk calls "lea 8(%rsp), %rsp; ret", with an int3 after it in hardened code. Its CFI has one
 * row for all that, with the depth at the lea. Few other rows have that size and rule.
 */
void stubs_correct_cfi(const struct image *image, struct table_builder *builder)
{
	const struct unwind_row *rows = builder->rows.items;
	struct unwind_rule pushed = ENTRY_RULE;
	u8 code[13];
	u32 id;

	pushed.cfa_offset = 16;
	if (!intern_find(&builder->rules, &pushed, sizeof(pushed), &id))
		return;
	for (size_t i = 0; i + 1 < builder->rows.count; i++) {
		u32 start = rows[i].offset, size = rows[i + 1].offset - start;

		/* The pattern starts in the trap for speculation: pause; lfence; jmp */
		if (rows[i].rule == id && (size == 6 || size == 7) && start >= 7 &&
		    image_copy(image, start - 7, sizeof(code), code) &&
		    MATCHES(code, sizeof(code),
			    "\xf3\x90\x0f\xae\xe8\xeb\xf9\x48\x8d\x64\x24\x08\xc3"))
			table_builder_add(builder, start + 5, start + 6, ENTRY_RULE);
	}
	table_builder_end_revision(builder);
}
