/* Finishing a walk over the frames that only a runtime's walker can step through. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bpf/arch/x86_64/registers.h"
#include "bpf/script_types.h"
#include "unwind/walk.h"
#include "unwind/x86_64/cpu.h"

/* Four regions of this size. */
#define SIZE 0x1000
#define GENERATED 0x400000 /* has no table */
#define PLAIN 0x401000	   /* each frame has two words */
#define FRAMED 0x402000	   /* each frame is found by the frame pointer */
#define ROOT 0x403000
#define WORDS 256
#define AT(word) (0x7000000 + 8 * (word))

struct walk {
	u64 stack[WORDS];
	struct unwind_bridge bridges[3]; /* up to the first empty one */
	u64 frames[MAX_USER_FRAMES];
	u32 bottoms[MAX_USER_FRAMES + 1];
	u32 depth, depth_to_bridge;
};

static bool find_region(UNUSED void *context, u64 address, struct unwind_region *region)
{
	static struct unwind_rule rules[] = {
		{ .kind = RULE_OFFSET, .cfa_register = DWARF_SP, .cfa_offset = 16 },
		{ .kind = RULE_OFFSET, .cfa_register = DWARF_BP, .cfa_offset = 16 },
		{ .kind = RULE_ROOT },
	};
	static struct unwind_row row;
	static const struct unwind_table tables[] = {
		{ &row, &rules[0], 1, 1 },
		{ &row, &rules[1], 1, 1 },
		{ &row, &rules[2], 1, 1 },
	};
	u64 start = address / SIZE * SIZE;

	*region = (struct unwind_region){ .start = start, .end = start + SIZE };
	if (start >= PLAIN && start <= ROOT)
		region->table = &tables[(start - PLAIN) / SIZE];
	return start >= GENERATED && start <= ROOT;
}

static enum stack_end walk_from(struct walk *walk, u64 pc)
{
	struct unwind_input input = {
		.cpu = &x86_64_cpu,
		.state = { .pc = pc, .regs = { [DWARF_SP] = AT(0) }, .known = FOLLOWED_MASK },
		.memory = { { { (const u8 *)walk->stack, AT(0), sizeof(walk->stack) } }, 1 },
		.find_region = find_region,
		.bottoms = walk->bottoms,
		.bridges = walk->bridges,
	};
	enum stack_end end;

	while (walk->bridges[input.bridge_count].sp)
		input.bridge_count++;
	end = unwind_walk(&input, walk->frames, &walk->depth);
	walk->depth_to_bridge = unwind_depth_to_bridge(&input, walk->depth);
	return end;
}

/* The frame is the one that the bridge's script frames will take the place of. */
static void assert_stands_for(const struct walk *walk, u32 frame, u32 bridge)
{
	assert_true(frame_holds_anchor(walk->bottoms[frame], walk->bottoms[frame + 1],
				       (u32)walk->bridges[bridge].sp - 1));
}

static void each_bridge_is_one_frame_between_native_ones(UNUSED void **state)
{
	struct walk walk = {
		.stack = { [1] = GENERATED + 1, [21] = GENERATED + 3 },
		.bridges = { { AT(2), AT(10), AT(20), FRAMED + 2 },
			     { AT(22), AT(30), 0, ROOT + 4 } },
	};
	const u64 expected[] = { PLAIN, GENERATED + 1, FRAMED + 2, GENERATED + 3, ROOT + 4 };

	assert_int_equal(walk_from(&walk, PLAIN), STACK_WHOLE);
	assert_int_equal(walk.depth, ARRAY_SIZE(expected));
	assert_memory_equal(walk.frames, expected, sizeof(expected));
	assert_stands_for(&walk, 1, 0);
	assert_stands_for(&walk, 3, 1);
	assert_int_equal(walk.depth_to_bridge, 2);
}

static void a_leaf_on_a_bridge_needs_no_mapping(UNUSED void **state)
{
	struct walk walk = { .bridges = { { AT(0), AT(10), 0, ROOT + 1 } } };

	assert_int_equal(walk_from(&walk, 0x999000), STACK_WHOLE);
	assert_int_equal(walk.depth, 2);
	assert_int_equal(walk.depth_to_bridge, 1);
}

static void only_code_without_a_table_may_start_below_its_bridge(UNUSED void **state)
{
	struct walk walk = {
		.stack = { [1] = PLAIN + 1, [3] = GENERATED + 2 },
		.bridges = { { AT(8), AT(10), 0, ROOT + 3 } },
	};
	const u64 expected[] = { PLAIN, PLAIN + 1, GENERATED + 2, ROOT + 3 };

	assert_int_equal(walk_from(&walk, PLAIN), STACK_WHOLE);
	assert_int_equal(walk.depth, ARRAY_SIZE(expected));
	assert_memory_equal(walk.frames, expected, sizeof(expected));
	assert_stands_for(&walk, 2, 0);
}

static void a_distant_bridge_is_not_taken(UNUSED void **state)
{
	struct walk walk = { .bridges = { { AT(200), AT(210), 0, ROOT + 1 } } };

	assert_int_not_equal(walk_from(&walk, GENERATED), STACK_WHOLE);
	assert_int_equal(walk.depth_to_bridge, 0);
}

static void a_bridge_with_no_caller_cuts_the_stack(UNUSED void **state)
{
	struct walk walk = { .stack = { [1] = GENERATED + 1 },
			     .bridges = { { AT(2), AT(10), 0, 0 } } };

	assert_int_equal(walk_from(&walk, PLAIN), STACK_BAD_FRAME);
	assert_int_equal(walk.depth, 2);
	assert_stands_for(&walk, 1, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_bridge_is_one_frame_between_native_ones),
		cmocka_unit_test(a_leaf_on_a_bridge_needs_no_mapping),
		cmocka_unit_test(only_code_without_a_table_may_start_below_its_bridge),
		cmocka_unit_test(a_distant_bridge_is_not_taken),
		cmocka_unit_test(a_bridge_with_no_caller_cuts_the_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
