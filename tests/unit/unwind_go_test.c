/* Rules for a Go function that switches stacks, at instructions that a timer seldom hits. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "bpf/arch/x86_64/registers.h"
#include "unwind/x86_64/cpu.h"
#include "unwind/x86_64/go_rules.h"

/* The shape of a call into the vDSO, as Go 1.19 has it in time.now. */
static const u8 code[] = {
	0x48, 0x83, 0xec, 0x18,	      /*  0: sub $24, %rsp */
	0x48, 0x89, 0x6c, 0x24, 0x10, /*  4: mov %rbp, 16(%rsp) */
	0x48, 0x8d, 0x6c, 0x24, 0x10, /*  9: lea 16(%rsp), %rbp */
	0x49, 0x89, 0xe4,	      /* 14: mov %rsp, %r12 */
	0x48, 0x8b, 0x62, 0x38,	      /* 17: mov 56(%rdx), %rsp */
	0xff, 0xd0,		      /* 21: call *%rax */
	0x4c, 0x89, 0xe4,	      /* 23: mov %r12, %rsp */
	0x48, 0x8b, 0x6c, 0x24, 0x10, /* 26: mov 16(%rsp), %rbp */
	0x48, 0x83, 0xc4, 0x18,	      /* 31: add $24, %rsp */
	0xc3,			      /* 35: ret */
};

static void assert_cfa(const struct table_builder *builder, u32 offset, u8 reg, s32 cfa_offset)
{
	const struct unwind_rule *rule = table_builder_rule_at(builder, offset);

	assert_non_null(rule);
	assert_int_equal(rule->cfa_register, reg);
	assert_int_equal(rule->cfa_offset, cfa_offset);
}

static void the_frame_pointer_is_used_only_while_it_is_the_functions_own(UNUSED void **state)
{
	static const struct go_span spans[] = { { 0, 4, 0 }, { 4, 35, 24 }, { 35, 36, 0 } };
	const struct go_code function = { .switches_stacks = true,
					  .end = sizeof(code),
					  .spans = spans,
					  .span_count = ARRAY_SIZE(spans) };
	struct image image = { .fd = memfd_create("code", MFD_CLOEXEC) };
	struct table_builder builder = { .cpu = &x86_64_cpu };
	struct go_notes notes = { 0 };

	assert_int_equal(write(image.fd, code, sizeof(code)), sizeof(code));
	x86_add_go_function(&image, &function, &notes, &builder);
	table_builder_end_layer(&builder);
	assert_cfa(&builder, 9, DWARF_SP, 32);
	assert_cfa(&builder, 21, DWARF_BP, 16);
	assert_cfa(&builder, 23, DWARF_BP, 16);
	assert_cfa(&builder, 31, DWARF_SP, 32);
	assert_cfa(&builder, 35, DWARF_SP, 8);
	table_builder_free(&builder);
	close(image.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_frame_pointer_is_used_only_while_it_is_the_functions_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
