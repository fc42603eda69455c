#include "unwind/stubs.h"

#include <string.h>

#include "unwind/x86.h"

#define MAX_ENTRY_SIZE 128
/* Each stub makes a system call, at most this far from its start. */
#define MAX_BEFORE_SYSCALL 7U
#define CLONE_RULE                                                                                 \
	((struct unwind_rule){ .kind = RULE_CLONE,                                                 \
			       .cfa_register = DWARF_SP,                                           \
			       .cfa_offset = 8,                                                    \
			       .other_register = DWARF_AX })

/* In a pattern, '?' stands for any byte. */
#define MATCHES(code, size, pattern) matches(code, size, pattern, sizeof(pattern) - 1)

static bool matches(const u8 *code, size_t size, const char *pattern, size_t length)
{
	if (size < length)
		return false;
	for (size_t i = 0; i < length; i++)
		if (pattern[i] != '?' && code[i] != (u8)pattern[i])
			return false;
	return true;
}

/* From the byte before, where a return address is looked up, to the byte after the system call. */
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

/*
 * The entry code runs straight on, up to a jump or to what must be the next function. Some
 * libraries name an arbitrary entry point; a loader's hands the stack pointer to its first call.
 */
static u32 entry_size(const struct image *image, const u8 *code, u32 size)
{
	bool is_start = image_is_program(image), after_call = false;
	u32 at = 0, callee = size;

	while (at < MIN_OF(size, callee)) {
		struct x86_instruction next = x86_decode(code + at, size - at);

		if (after_call && next.operation != X86_ADDRESS && next.operation != X86_OTHER &&
		    next.operation != X86_LOAD && !x86_is_call(&next))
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
	const u8 *call = code;

	while ((call = memmem(call, (size_t)(code + size - call), "\x0f\x05", 2))) {
		u32 at = (u32)(call++ - code);

		for (u32 from = at - MIN_OF(at, MAX_BEFORE_SYSCALL); from <= at; from++)
			add_stub_at(code + from, size - from, start + from, builder);
	}
	if (image_locate_code(image, image->header.e_entry, MAX_ENTRY_SIZE, &entry, &limit) &&
	    entry >= start && entry < end)
		table_builder_add(builder, entry,
				  entry + entry_size(image, code + (entry - start),
						     MIN_OF(limit, end) - entry),
				  ROOT_RULE);
}

bool stubs_is_context_start(const struct image *image, u32 start, u32 end)
{
	/* It has this size, or 4 bytes more with an endbr64. Other functions cost no read. */
	u8 code[26];
	const u32 size = sizeof(code);

	if (end - start != size && end - start != size + 4)
		return false;
	/* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	return image_copy(image, end - size, size, code) &&
	       MATCHES(code, size, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff");
}
