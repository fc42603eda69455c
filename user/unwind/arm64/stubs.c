#include "unwind/arm64/stubs.h"

#include <string.h>

#include "unwind/arm64/cfi_rules.h"
#include "unwind/arm64/decode.h"

#define MAX_ENTRY_SIZE 128
#define PROLOGUE_SIZE 48U
#define MAX_CORRECTIONS 64
/* How far a thread's start may be from the system call that has made the thread. */
#define CLONE_REACH 48U

#define MOV_X8_SIGRETURN 0xd2801168U
#define CMP_X0_0 0xf100001fU
#define MOV_X0_X19 0xaa1303e0U
#define MOV_X0_SP 0x910003e0U
#define PUSH_X8_X9 0xa9b327e8U /* stp x8, x9, [sp, #-208]! */
#define ADR_X1_AFTER_TWO 0x10000061U
#define STR_X1_AS_LINK 0xf9004c01U /* str x1, [x0, #0x98] */

/* Code at a file offset. */
struct words {
	const u8 *code;
	struct span span;
};

/* Gives 0, which is no instruction, outside the code. */
static u32 word_at(const struct words *words, u32 offset)
{
	if (offset < words->span.start || (u64)offset + INSTRUCTION_SIZE > words->span.end)
		return 0;
	return a64_word(words->code + (offset - words->span.start));
}

static u32 after(u32 offset, u32 instructions)
{
	return offset + instructions * INSTRUCTION_SIZE;
}

/* A return address is looked up one byte early, so the rule starts there. */
static void add_return_target(u32 start, u32 end, struct unwind_rule rule,
			      struct table_builder *builder)
{
	if (start)
		table_builder_add(builder, start - 1, end, rule);
}

/* During the system call the pc is just past the end, which matters unless a function is there. */
static void add_sigreturn(const struct words *words, u32 at, struct table_builder *builder)
{
	u32 next = word_at(words, after(at, 2));

	add_return_target(at, after(at, 2) + (!next || next == A64_NOP), SIGNAL_RULE, builder);
}

/*
 * For the code after a system call: if it returns unless the result is 0, gives where it goes then,
 * and sets `end` to the return. Otherwise gives 0.
 */
static u32 find_child(const struct words *words, u32 at, u32 *end)
{
	bool compares = word_at(words, at) == CMP_X0_0;
	u32 branch = after(at, compares), word = word_at(words, branch);

	/* b.eq, or cbz with x0 or w0 */
	if (compares ? (word & 0xff00001f) != 0x54000000 : (word & 0x7f00001f) != 0x34000000)
		return 0;
	*end = after(branch, 1);
	if (word_at(words, *end) != A64_RET && word_at(words, after(*end, 1)) != A64_RET)
		return 0;
	return branch + (u32)a64_decode(word).value;
}

/* A new thread calls a function at once, with no frame of its own, and then exits. */
static void add_clone(const struct words *words, u32 at, struct table_builder *builder)
{
	u32 end, child = find_child(words, at, &end);
	bool has_called = false;

	for (u32 last = child; child > at && last < child + CLONE_REACH; last = after(last, 1)) {
		struct a64_instruction next = a64_decode(word_at(words, last));

		if (word_at(words, last) == A64_SVC && has_called) {
			table_builder_add(builder, at, end, CLONE_RULE);
			table_builder_add(builder, child, after(last, 1) + 1, ROOT_RULE);
			return;
		}
		if (!a64_falls_through(&next) || next.operation == A64_STORE)
			return;
		has_called |= next.operation == A64_CALL_REGISTER;
	}
}

/*
 * Entry code runs straight on, up to a jump or to the next function. Some libraries name an
 * arbitrary entry point, which is no root. A loader is told from those by passing on its sp.
 */
static void add_entry(const struct image *image, const struct words *words,
		      struct table_builder *builder)
{
	bool is_start = image_is_program(image), has_called = false;
	u32 entry, limit, at;

	if (!image_locate_code(image, image->header.e_entry, MAX_ENTRY_SIZE, &entry, &limit))
		return;
	for (at = entry; at < limit && word_at(words, at);) {
		struct a64_instruction next = a64_decode(word_at(words, at));

		if (has_called && (next.operation == A64_STORE || next.operation == A64_SIGN ||
				   next.operation == A64_LANDING || next.operation == A64_PADDING))
			break;
		is_start |= word_at(words, at) == MOV_X0_SP && at < after(entry, 5);
		has_called |= a64_is_call(&next);
		at = after(at, 1);
		if (!a64_falls_through(&next))
			break;
	}
	if (is_start)
		table_builder_add(builder, entry, at, ROOT_RULE);
}

/*
 * A linker may move one instruction out of a function: it jumps to a veneer that has only that
 * instruction and a jump back. The veneer then has the rules of the place that it stands in for.
 */
static void add_veneer(const struct image *image, const struct words *words, u32 at,
		       struct table_builder *builder)
{
	struct a64_instruction back = a64_decode(word_at(words, after(at, 1))), out;
	u32 resumed = after(at, 1) + (u32)back.value, moved = resumed - INSTRUCTION_SIZE;
	const struct unwind_rule *first, *second;
	struct unwind_rule rules[2];
	u8 code[INSTRUCTION_SIZE];

	if (back.operation != A64_JUMP || word_at(words, moved))
		return;
	first = table_builder_rule_at(builder, moved);
	second = table_builder_rule_at(builder, resumed);
	if (!first || !second || !image_copy(image, moved, sizeof(code), code))
		return;
	out = a64_decode(a64_word(code));
	if (out.operation != A64_JUMP || moved + (u32)out.value != at)
		return;
	memcpy(&rules[0], first, sizeof(*first));
	memcpy(&rules[1], second, sizeof(*second));
	table_builder_add(builder, at, after(at, 1), rules[0]);
	table_builder_add(builder, after(at, 1), after(at, 2), rules[1]);
}

void a64_add_stubs(const struct image *image, const u8 *code, struct span gap,
		   struct table_builder *builder)
{
	const struct words words = { code, gap };

	add_entry(image, &words, builder);
	for (u32 at = gap.start; gap.end - at >= 2 * INSTRUCTION_SIZE; at = after(at, 1)) {
		u32 word = word_at(&words, at), next = word_at(&words, after(at, 1));

		if (word == MOV_X8_SIGRETURN && next == A64_SVC)
			add_sigreturn(&words, at, builder);
		else if (word == A64_SVC)
			add_clone(&words, after(at, 1), builder);
		/* make_fcontext gives a fiber the two instructions after its own end to return to.
		 */
		else if (word == ADR_X1_AFTER_TWO && next == STR_X1_AS_LINK &&
			 word_at(&words, after(at, 2)) == A64_RET)
			add_return_target(after(at, 3), after(at, 5), CONTEXT_ROOT_RULE, builder);
		else if (next >> 26 == 5)
			add_veneer(image, &words, at, builder);
	}
}

bool a64_is_context_start(const struct image *image, u32 start, u32 end)
{
	u8 code[3 * INSTRUCTION_SIZE];
	const struct words words = { code, { start, after(start, 3) } };

	if (end - start < sizeof(code) || end - start > PROLOGUE_SIZE ||
	    !image_copy(image, start, sizeof(code), code))
		return false;
	/* It may start with a landing pad. Then: mov x0, x19; cbz or cbnz x0. */
	if (word_at(&words, start) != MOV_X0_X19 &&
	    a64_decode(word_at(&words, start)).operation <= A64_LANDING)
		start = after(start, 1);
	return word_at(&words, start) == MOV_X0_X19 &&
	       (word_at(&words, after(start, 1)) & 0xfe00001f) == 0xb4000000;
}

static void correct_root(const struct image *image, u32 root, struct table_builder *builder)
{
	u8 code[2 * CLONE_REACH];
	struct words words = { code, { root - CLONE_REACH, root + CLONE_REACH } };
	u32 entry, end;

	/* The loader's CFI makes its entry a root only after a landing pad. */
	if (image_locate_code(image, image->header.e_entry, INSTRUCTION_SIZE, &entry, &end) &&
	    end == root)
		table_builder_add(builder, entry, root, ROOT_RULE);
	if (root < CLONE_REACH || !image_copy(image, words.span.start, sizeof(code), code))
		return;
	for (u32 at = words.span.start; at < root; at = after(at, 1))
		if (word_at(&words, at) == A64_SVC &&
		    find_child(&words, after(at, 1), &end) == root)
			table_builder_add(builder, after(at, 1), end, CLONE_RULE);
	if (a64_is_context_start(image, root, after(root, 3)))
		add_return_target(root, root, CONTEXT_ROOT_RULE, builder);
}

/* The resolver's CFI starts only after its first instruction, which is a landing pad. */
static void correct_resolver(const struct image *image, u32 start, struct table_builder *builder)
{
	u8 code[2 * INSTRUCTION_SIZE];
	u32 pad = start - INSTRUCTION_SIZE;

	if (start >= INSTRUCTION_SIZE && image_copy(image, pad, sizeof(code), code) &&
	    a64_word(code + INSTRUCTION_SIZE) == PUSH_X8_X9)
		table_builder_add(builder, pad, start, RESOLVER_RULE);
}

/* Shows `correct` where the first few rows with this rule start. */
static void
correct_rows(const struct image *image, struct table_builder *builder, struct unwind_rule rule,
	     void (*correct)(const struct image *image, u32 start, struct table_builder *builder))
{
	u32 id, count = 0;

	if (!intern_find(&builder->rules, &rule, sizeof(rule), &id))
		return;
	for (size_t i = 0; i < builder->rows.count && count < MAX_CORRECTIONS; i++) {
		if (builder->rows.items[i].rule != id)
			continue;
		correct(image, builder->rows.items[i].offset, builder);
		count++;
	}
	table_builder_end_revision(builder);
}

void a64_correct_cfi(const struct image *image, struct table_builder *builder)
{
	correct_rows(image, builder, ROOT_RULE, correct_root);
	correct_rows(image, builder, RESOLVER_RULE, correct_resolver);
}

bool a64_makes_frame(const struct image *image, u32 start, u32 end)
{
	u8 code[PROLOGUE_SIZE];
	u32 size = MIN_OF(end - start, PROLOGUE_SIZE);

	if (!image_copy(image, start, size, code))
		return false;
	for (u32 at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
		struct a64_instruction next = a64_decode(a64_word(code + at));

		if (next.base == DWARF_SP && (next.update < 0 || a64_writes(&next, DWARF_SP)))
			return true;
		/* A signal trampoline's frame is the one that the kernel has made. */
		if (a64_word(code + at) == MOV_X8_SIGRETURN)
			return true;
		if (a64_is_call(&next) || !a64_falls_through(&next))
			break;
	}
	return false;
}
