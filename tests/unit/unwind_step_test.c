/* The step function and the walk, on stacks and tables that are laid out by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <asm/perf_regs.h>
#include <cmocka.h>
#include <ucontext.h>

#include "bpf/arch/x86_64/registers.h"
#include "unwind/walk.h"
#include "unwind/x86_64/cpu.h"

#define CODE 0x400000
#define STACK 0x7000000
#define WORDS 2048
/* Function n has rule n. */
#define IN(n) (CODE + 0x100 * (n) + 0x10)
#define SLOT(n) (STACK + 8 * (n))

struct scene {
	struct unwind_rule rules[4];
	u64 stack[WORDS];
	struct unwind_state state;
	u64 frames[MAX_USER_FRAMES];
	u32 frames_walked, depth;
};

static bool find_region(void *context, u64 address, struct unwind_region *region)
{
	*region = (struct unwind_region){ CODE, CODE + 0x400, 0x1000, context, NULL };
	return address >= region->start && address < region->end;
}

/* Starts in function 0, with rsp at slot 0 unless the scene says otherwise. */
static enum stack_end walk(struct scene *scene)
{
	struct unwind_row rows[] = { { 0x1000, 0 }, { 0x1100, 1 }, { 0x1200, 2 }, { 0x1300, 3 } };
	struct unwind_table table = { .rows = rows, .rules = scene->rules, .row_count = 4 };
	struct unwind_input input = {
		.state = scene->state,
		.cpu = &x86_64_cpu,
		.memory = { { { (u8 *)scene->stack, STACK, sizeof(scene->stack) } }, 1 },
		.find_region = find_region,
		.context = &table,
		.frames_walked = scene->frames_walked,
	};

	input.state.pc = IN(0);
	input.state.known = (1U << DWARF_REGISTERS) - 1;
	if (!input.state.regs[DWARF_SP])
		input.state.regs[DWARF_SP] = STACK;
	return unwind_walk(&input, scene->frames, &scene->depth);
}

#define assert_walk(scene, end, ...)                                                               \
	do {                                                                                       \
		const u64 expected[] = { __VA_ARGS__ };                                            \
		assert_int_equal(walk(scene), end);                                                \
		assert_int_equal((scene)->depth, ARRAY_SIZE(expected));                            \
		assert_memory_equal((scene)->frames, expected, sizeof(expected));                  \
	} while (0)

static struct unwind_rule from(u8 cfa_register, s32 cfa_offset)
{
	return (struct unwind_rule){ .kind = RULE_OFFSET,
				     .cfa_register = cfa_register,
				     .cfa_offset = cfa_offset };
}

static void saved_rbp_leads_on(UNUSED void **state)
{
	struct scene scene = { .rules = { from(DWARF_SP, 24), FRAME_POINTER_RULE, ROOT_RULE },
			       .stack = { [1] = SLOT(8), [2] = IN(1), [9] = IN(2) } };

	scene.rules[0].fp_offset = -16;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1), IN(2));
	scene.rules[0].fp_offset = SAVED_UNKNOWN;
	assert_walk(&scene, STACK_NO_RULE, IN(0), IN(1));
}

static void only_the_leaf_knows_scratch_registers(UNUSED void **state)
{
	struct scene scene = { .rules = { from(DWARF_AX, 8), from(DWARF_BX, 8),
					  from(DWARF_AX, 64) },
			       .stack = { [2] = IN(1), [4] = IN(2), [9] = IN(3) },
			       .state.regs = { [DWARF_AX] = SLOT(2), [DWARF_BX] = SLOT(4) } };

	assert_walk(&scene, STACK_NO_RULE, IN(0), IN(1), IN(2));
}

static void a_register_that_callees_keep_stays_known(UNUSED void **state)
{
	struct scene scene = { .rules = { ENTRY_RULE, ENTRY_RULE, from(DWARF_AX, 8), ROOT_RULE },
			       .stack = { IN(1), IN(2), [9] = IN(3) },
			       .state.regs[DWARF_AX] = SLOT(9) };

	assert_walk(&scene, STACK_NO_RULE, IN(0), IN(1), IN(2));
	scene.rules[2].flags = RULE_CALLEES_KEEP;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1), IN(2), IN(3));
}

static void rare_registers_come_from_their_slots(UNUSED void **state)
{
	for (u32 i = 0; i < RARE_REGISTERS; i++) {
		struct scene scene = {
			.rules = { from(DWARF_SP, 24), ENTRY_RULE, from(DWARF_R12 + i, 8),
				   ROOT_RULE },
			.stack = { SLOT(9), 0, IN(1), IN(2), [9] = IN(3) },
		};

		scene.rules[0].rare_slots = 3 << 4 * i;
		assert_walk(&scene, STACK_WHOLE, IN(0), IN(1), IN(2), IN(3));
		/* A frame on the way that says nothing about the register loses it. */
		scene.rules[1].rare_slots &= ~(RARE_LAST_SLOT << 4 * i);
		assert_walk(&scene, STACK_NO_RULE, IN(0), IN(1), IN(2));
	}
}

static void a_call_at_the_end_of_a_function_belongs_to_it(UNUSED void **state)
{
	struct scene scene = { .rules = { ENTRY_RULE, ROOT_RULE, STOP_RULE },
			       .stack = { CODE + 0x200 } };

	assert_walk(&scene, STACK_WHOLE, IN(0), CODE + 0x200);
}

static void damage_never_gives_a_root(UNUSED void **state)
{
	struct scene scene = { .rules = { ENTRY_RULE } };

	assert_walk(&scene, STACK_BAD_FRAME, IN(0));
	scene.stack[0] = SLOT(3);
	assert_walk(&scene, STACK_BAD_FRAME, IN(0));
	scene.rules[0] = from(DWARF_SP, 0);
	assert_walk(&scene, STACK_BAD_FRAME, IN(0));
	scene.rules[0] = from(DWARF_SP, 8 * WORDS + 1);
	assert_walk(&scene, STACK_UNREADABLE, IN(0));
}

static void depth_is_limited(UNUSED void **state)
{
	struct scene scene = { .rules = { ENTRY_RULE, ROOT_RULE } };

	for (u32 i = 0; i < WORDS; i++)
		scene.stack[i] = IN(0);
	scene.stack[MAX_USER_FRAMES - 1] = IN(1);
	assert_int_equal(walk(&scene), STACK_TOO_DEEP);
	assert_int_equal(scene.depth, MAX_USER_FRAMES);
	scene.stack[MAX_USER_FRAMES - 2] = IN(1);
	assert_int_equal(walk(&scene), STACK_WHOLE);
	assert_int_equal(scene.depth, MAX_USER_FRAMES);
}

/* The handler's stack lies above the interrupted one, as a sigaltstack may. */
static void a_signal_frame_restores_every_register(UNUSED void **state)
{
	static const int saved_as[DWARF_REGISTERS] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX,
						       REG_RSI, REG_RDI, REG_RBP, REG_RSP,
						       REG_R8,	REG_R9,	 REG_R10, REG_R11,
						       REG_R12, REG_R13, REG_R14, REG_R15 };

	for (u32 i = 0; i < DWARF_REGISTERS; i++) {
		struct scene scene = { .rules = { ENTRY_RULE, SIGNAL_RULE, from(i, 8), ROOT_RULE },
				       .stack = { [5] = IN(3), [100] = IN(1) },
				       .state.regs[DWARF_SP] = SLOT(100) };
		greg_t *saved = ((ucontext_t *)&scene.stack[101])->uc_mcontext.gregs;

		saved[REG_RIP] = CODE + 0x200;
		saved[REG_RSP] = SLOT(1);
		saved[saved_as[i]] = SLOT(5);
		assert_walk(&scene, STACK_WHOLE, IN(0), IN(1) + 1, CODE + 0x200 + 1, IN(3));
	}
}

static void a_resumed_walk_starts_at_a_caller(UNUSED void **state)
{
	struct scene scene = { .rules = { ROOT_RULE }, .frames = { 42 }, .frames_walked = 1 };

	assert_walk(&scene, STACK_WHOLE, 42, IN(0) + 1);
	scene.rules[0] = CONTEXT_ROOT_RULE;
	assert_walk(&scene, STACK_WHOLE, 42, IN(0) + 2);
	scene.rules[0] = ENTRY_RULE;
	scene.stack[0] = IN(1);
	scene.frames_walked = MAX_USER_FRAMES - 1;
	assert_int_equal(walk(&scene), STACK_TOO_DEEP);
	assert_int_equal(scene.depth, MAX_USER_FRAMES);
}

static void a_realigned_frame_finds_its_cfa_in_memory(UNUSED void **state)
{
	struct scene scene = {
		.rules = { { .kind = RULE_DEREF,
			     .cfa_register = DWARF_BP,
			     .cfa_offset = -8,
			     .flags = RULE_FP_FROM_OTHER | RULE_BASE_FROM_OTHER,
			     .other_register = DWARF_BP,
			     .base_offset = -16 },
			   from(DWARF_BX, 8),
			   FRAME_POINTER_RULE,
			   ROOT_RULE },
		.stack = { [2] = SLOT(12),
			   SLOT(9),
			   SLOT(20),
			   [8] = IN(1),
			   [12] = IN(2),
			   [21] = IN(3) },
		.state.regs[DWARF_BP] = SLOT(4),
	};

	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1), IN(2), IN(3));
}

static void an_index_register_counts_words(UNUSED void **state)
{
	struct scene scene = { .rules = { { .kind = RULE_DEREF,
					    .cfa_register = DWARF_SP,
					    .cfa_offset = 8,
					    .cfa_addend = 8,
					    .flags = RULE_INDEXED,
					    .other_register = DWARF_R8 + 1 },
					  ROOT_RULE },
			       .stack = { [4] = SLOT(30), [30] = IN(1) },
			       .state.regs[DWARF_R8 + 1] = 3 };

	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1));
}

static void vfork_keeps_its_return_address_in_a_register(UNUSED void **state)
{
	struct scene scene = { .rules = { from(DWARF_SP, 0), ENTRY_RULE, ROOT_RULE },
			       .stack = { IN(2) },
			       .state.regs[DWARF_DI] = IN(1) };

	scene.rules[0].flags = RULE_RA_IN_OTHER;
	scene.rules[0].other_register = DWARF_DI;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1), IN(2));
}

static void clone_is_a_root_only_in_the_child(UNUSED void **state)
{
	struct scene scene = { .rules = { ENTRY_RULE, ROOT_RULE }, .stack = { IN(1) } };

	scene.rules[0].kind = RULE_CLONE;
	assert_walk(&scene, STACK_WHOLE, IN(0));
	scene.state.regs[DWARF_AX] = 4242;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1));
}

/* The system stack is at slot 1000, a g at 100, its m at 200, and that m's goroutine at 300. */
static void go_leaves_the_system_stack_for_the_goroutine(UNUSED void **state)
{
	struct scene scene = {
		.rules = { ENTRY_RULE, from(DWARF_SP, 8), ROOT_RULE, ROOT_RULE },
		.stack = { [10] = IN(2),
			   [106] = SLOT(200),
			   [224] = SLOT(300),
			   [307] = SLOT(10),
			   IN(3),
			   [1000] = IN(1) },
		.state.regs = { [DWARF_SP] = SLOT(1000), [DWARF_R14] = SLOT(100) },
	};

	scene.rules[1].kind = RULE_GO_SWITCH;
	scene.rules[1].cfa_addend = 8 * 24;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1), IN(2));
	scene.rules[1].cfa_offset = 0;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1), IN(3));
	scene.stack[224] = 0;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1));
	scene.rules[1].cfa_offset = 8;
	assert_walk(&scene, STACK_BAD_FRAME, IN(0), IN(1));
}

static void go_calls_c_from_either_stack(UNUSED void **state)
{
	struct scene scene = {
		.rules = { from(DWARF_SP, 0), ROOT_RULE, ROOT_RULE },
		.stack = { 16, SLOT(100), [48] = IN(1), [60] = IN(2), [101] = SLOT(50) },
	};

	scene.rules[0].kind = RULE_GO_CALLS_C;
	scene.rules[0].cfa_addend = 8;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(1));
	scene.stack[0] = SLOT(60);
	scene.stack[1] = 0;
	assert_walk(&scene, STACK_WHOLE, IN(0), IN(2));
}

static void perf_registers_are_packed_by_mask(UNUSED void **state)
{
	const u64 mask = 1 << PERF_REG_X86_CX | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP |
			 1 << PERF_REG_X86_CS | 1 << PERF_REG_X86_R15;
	const u64 registers[] = { 10, 20, 30, 40, 50 };
	struct unwind_state start;

	assert_true(unwind_state_from_perf(&start, &x86_64_cpu, mask, registers));
	assert_int_equal(start.known, 1 << DWARF_CX | 1 << DWARF_SP | 1 << 15);
	assert_int_equal(start.regs[DWARF_CX], 10);
	assert_int_equal(start.regs[DWARF_SP], 20);
	assert_int_equal(start.pc, 30);
	assert_int_equal(start.regs[15], 50);
	assert_false(unwind_state_from_perf(&start, &x86_64_cpu, mask & ~(1 << PERF_REG_X86_SP),
					    registers));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(saved_rbp_leads_on),
		cmocka_unit_test(only_the_leaf_knows_scratch_registers),
		cmocka_unit_test(a_register_that_callees_keep_stays_known),
		cmocka_unit_test(rare_registers_come_from_their_slots),
		cmocka_unit_test(a_call_at_the_end_of_a_function_belongs_to_it),
		cmocka_unit_test(damage_never_gives_a_root),
		cmocka_unit_test(depth_is_limited),
		cmocka_unit_test(a_signal_frame_restores_every_register),
		cmocka_unit_test(a_resumed_walk_starts_at_a_caller),
		cmocka_unit_test(a_realigned_frame_finds_its_cfa_in_memory),
		cmocka_unit_test(an_index_register_counts_words),
		cmocka_unit_test(vfork_keeps_its_return_address_in_a_register),
		cmocka_unit_test(clone_is_a_root_only_in_the_child),
		cmocka_unit_test(go_leaves_the_system_stack_for_the_goroutine),
		cmocka_unit_test(go_calls_c_from_either_stack),
		cmocka_unit_test(perf_registers_are_packed_by_mask),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
