/* Choosing among the rules that a runtime gives for its generated code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bpf/arch/x86_64/registers.h"
#include "unwind/walk.h"
#include "unwind/x86_64/cpu.h"

/* Three regions of this size. Every frame of the two binaries is a root. */
#define SIZE 0x1000
#define GENERATED 0x400000
#define RUNTIME 0x401000
#define LIBRARY 0x402000
#define STACK 0x7000000
#define WORDS 16
#define FRAME_POINTER_WORD 12

static bool find_region(UNUSED void *context, u64 address, struct unwind_region *region)
{
	static const struct generated_rules rules = { {
		{ .kind = RULE_OFFSET, .cfa_register = DWARF_SP, .cfa_offset = 4 * 8 },
		{ .kind = RULE_OFFSET, .cfa_register = DWARF_SP, .cfa_offset = 2 * WORDS * 8 },
		{ .kind = RULE_OFFSET, .cfa_register = DWARF_SP, .cfa_offset = 2 * 8 },
	} };
	static struct unwind_rule root = { .kind = RULE_ROOT };
	static struct unwind_row row;
	static const struct unwind_table table = { &row, &root, 1, 1 };
	u64 start = address / SIZE * SIZE;

	*region = (struct unwind_region){ .start = start, .end = start + SIZE };
	if (start == GENERATED)
		region->generated = &rules;
	else
		region->table = &table;
	return start >= GENERATED && start <= LIBRARY;
}

static bool is_runtime_code(UNUSED void *context, u64 address)
{
	return address - RUNTIME < SIZE;
}

static u64 caller_of_generated_code(const u64 stack[WORDS])
{
	struct unwind_input input = {
		.cpu = &x86_64_cpu,
		.state = { .pc = GENERATED,
			   .regs = { [DWARF_SP] = STACK,
				     [DWARF_BP] = STACK + 8 * FRAME_POINTER_WORD },
			   .known = FOLLOWED_MASK },
		.memory = { { { (const u8 *)stack, STACK, WORDS * sizeof(*stack) } }, 1 },
		.find_region = find_region,
		.is_runtime_code = is_runtime_code,
	};
	u64 frames[MAX_USER_FRAMES];
	u32 depth;

	assert_int_equal(unwind_walk(&input, frames, &depth), STACK_WHOLE);
	assert_int_equal(depth, 2);
	return frames[1];
}

static void the_first_rule_that_fits_is_taken(UNUSED void **state)
{
	const u64 stack[WORDS] = { [1] = RUNTIME + 0x10, [3] = RUNTIME + 0x30 };

	assert_int_equal(caller_of_generated_code(stack), RUNTIME + 0x30);
}

static void rules_that_lead_elsewhere_or_nowhere_are_passed_over(UNUSED void **state)
{
	const u64 stack[WORDS] = { [1] = RUNTIME + 0x10, [3] = LIBRARY + 0x30 };

	assert_int_equal(caller_of_generated_code(stack), RUNTIME + 0x10);
}

static void frame_pointers_come_last(UNUSED void **state)
{
	const u64 stack[WORDS] = { [3] = GENERATED + 1, [FRAME_POINTER_WORD + 1] = LIBRARY + 0x50 };

	assert_int_equal(caller_of_generated_code(stack), LIBRARY + 0x50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_rule_that_fits_is_taken),
		cmocka_unit_test(rules_that_lead_elsewhere_or_nowhere_are_passed_over),
		cmocka_unit_test(frame_pointers_come_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
