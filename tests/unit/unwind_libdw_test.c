/*
 * The rows and the step function against libdw, at every row of real binaries. Both unwind the same
 * made-up machine, in which each word of memory is a hash of its address.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/compile.h"
#include "unwind/image.h"
#include "unwind/x86_64/stubs.h"

#define RA_COLUMN 16

struct unwind_memory;

static u64 word_at(u64 address)
{
	return address * 0x9e3779b97f4a7c15 >> 8 | UINT64_C(1) << 60;
}

static bool unwind_read(UNUSED struct unwind_memory *memory, __u64 address, __u64 *word)
{
	*word = word_at(address);
	return true;
}

#define unwind_read_rare unwind_read
#include "bpf/arch/x86_64/step.h"

static u64 register_value(u64 number, u64 pc)
{
	return number == RA_COLUMN ? pc : number == DWARF_SP ? 0x10000 : (number + 1) << 32;
}

static u64 apply(u8 operation, u64 left, u64 right)
{
	switch (operation) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_shl:
		return left << right;
	default:
		assert_int_equal(operation, DW_OP_ge);
		return left >= right;
	}
}

static u64 evaluate(const Dwarf_Op *ops, size_t count, u64 pc, u64 cfa)
{
	u64 stack[16] = { 0 }, *top = stack;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
			*++top = register_value(op->atom - DW_OP_breg0, pc) + op->number;
		} else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
			*++top = register_value(op->number, pc) + op->number2;
		} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
			*++top = op->atom - DW_OP_lit0;
		} else if (op->atom == DW_OP_call_frame_cfa) {
			*++top = cfa;
		} else if (op->atom == DW_OP_plus_uconst) {
			*top += op->number;
		} else if (op->atom == DW_OP_deref) {
			*top = word_at(*top);
		} else {
			assert_true(top > stack + 1);
			top--;
			*top = apply(op->atom, top[0], top[1]);
		}
	}
	return *top;
}

struct location {
	bool is_stated, in_memory;
	u64 address, value;
};

static struct location locate(Dwarf_Frame *frame, int number, u64 pc, u64 cfa)
{
	struct location location = { .value = register_value((u64)number, pc) };
	Dwarf_Op room[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
	if (!count)
		return location;
	location.is_stated = true;
	location.in_memory = ops[0].atom != DW_OP_regx;
	location.address = evaluate(ops, count, pc, cfa);
	location.value = location.in_memory ? word_at(location.address) : location.address;
	return location;
}

/* The rows know that a register whose slot is no longer on the stack has been popped. */
static bool register_agrees(struct unwind_state *state, Dwarf_Frame *frame, int number, u64 pc,
			    u64 cfa)
{
	struct location location = locate(frame, number, pc, cfa);
	u64 sp = register_value(DWARF_SP, pc);
	__u64 value;

	if (!unwind_register(state, NULL, (u32)number, &value))
		return location.is_stated && !location.in_memory;
	return value == location.value || (value == register_value((u64)number, pc) &&
					   (location.address < sp || cfa == sp + 8));
}

struct tally {
	u32 refuted; /* rows that the code proves wrong */
	u32 agreed, roots, declined;
	u32 rare_unknown; /* places of r12 to r15 that a rule cannot express */
};

static bool rare_registers_agree(struct unwind_state *state, const struct unwind_rule *rule,
				 Dwarf_Frame *frame, u64 pc, struct tally *tally)
{
	unwind_restore_rare(state, rule, RARE_MASK);
	for (u32 number = DWARF_R12; number < DWARF_REGISTERS; number++) {
		__u64 value;

		if (!unwind_register(state, NULL, number, &value))
			tally->rare_unknown++;
		else if (value != locate(frame, (int)number, pc, state->regs[DWARF_SP]).value)
			return false;
	}
	return true;
}

static void compare_at(const struct unwind_rule *rule, Dwarf_Frame *frame, u64 pc,
		       struct tally *tally)
{
	struct unwind_state state = { .pc = pc, .known = (1U << DWARF_REGISTERS) - 1 };
	struct location ra;
	enum stack_end end;
	Dwarf_Op *ops;
	size_t count;
	bool is_signal;
	u64 cfa;

	for (u32 i = 0; i < DWARF_REGISTERS; i++)
		state.regs[i] = register_value(i, pc);
	end = unwind_step(&state, rule, NULL);
	assert_int_equal(dwarf_frame_info(frame, NULL, NULL, &is_signal), RA_COLUMN);
	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	cfa = evaluate(ops, count, pc, 0);
	ra = locate(frame, RA_COLUMN, pc, cfa);
	if (!ra.is_stated) {
		assert_int_equal(end, STACK_WHOLE);
		tally->agreed++;
	} else if (end == STACK_WHOLE) {
		tally->roots++;
	} else if (end != STACK_CONTINUES) {
		tally->declined++;
	} else if (state.regs[DWARF_SP] != cfa || state.pc + !is_signal != ra.value ||
		   !register_agrees(&state, frame, DWARF_BP, pc, cfa) ||
		   !register_agrees(&state, frame, DWARF_BX, pc, cfa) ||
		   !rare_registers_agree(&state, rule, frame, pc, tally)) {
		fail_msg("the rule at %#lx differs from libdw's", pc);
	} else {
		tally->agreed++;
	}
}

/*
 * A row that claims an empty frame, and goes on after the code has made one, is wrong. glibc's
 * __mpn_addmul_1 and OpenSSL's bn_gather5 have such CFI, and get their rules from the code.
 */
static bool is_refuted(const struct image *image, Dwarf_Frame *frame, u64 pc, u64 next)
{
	u32 start, end;
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	return evaluate(ops, count, pc, 0) == register_value(DWARF_SP, pc) + 8 &&
	       image_locate_code(image, pc, next - pc - 1, &start, &end) &&
	       stubs_makes_frame(image, start, end);
}

/* At both ends of each of libdw's rows, and wherever ours change within one. */
static void compare_segment(const struct image *image, const struct unwind_table *table,
			    Dwarf_CFI *cfi, const struct image_segment *segment,
			    struct tally *tally)
{
	for (u64 pc = segment->address, end; pc < segment->address + segment->size; pc = end) {
		const struct unwind_row *previous = NULL;
		Dwarf_Frame *frame;

		end = pc + 1;
		if (dwarf_cfi_addrframe(cfi, pc, &frame))
			continue;
		dwarf_frame_info(frame, NULL, &end, NULL);
		assert_true(end > pc);
		if (is_refuted(image, frame, pc, end)) {
			assert_true(++tally->refuted < 20);
			pc = end;
		}
		for (; pc < end; pc++) {
			const struct unwind_row *row =
				unwind_row_find(table->rows, table->row_count,
						pc - segment->address + segment->offset);

			if (row != previous || pc == end - 1)
				compare_at(&table->rules[row->rule], frame, pc, tally);
			previous = row;
		}
		free(frame);
	}
}

static struct tally compare_binary(const char *path)
{
	int fd = open(path, O_RDONLY);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	struct unwind_table table;
	struct tally tally = { 0 };
	struct image image;

	assert_non_null(cfi);
	assert_int_equal(unwind_table_compile(&(struct unwind_source){ .fd = fd }, &table), 0);
	assert_true(image_open(&image, fd));
	for (u32 i = 0; i < image.segment_count; i++)
		if (image.segments[i].executable)
			compare_segment(&image, &table, cfi, &image.segments[i], &tally);
	print_message("%s: %u agreed, %u further roots, %u declined, %u registers unknown\n", path,
		      tally.agreed, tally.roots, tally.declined, tally.rare_unknown);
	assert_in_range(tally.rare_unknown, 0, tally.agreed / 100);
	unwind_table_free(&table);
	image_close(&image);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	close(fd);
	return tally;
}

static void python(UNUSED void **state)
{
	struct tally tally = compare_binary("/usr/bin/python3");

	assert_true(tally.agreed > 50000);
	assert_int_equal(tally.roots + tally.declined, 0);
}

/* Its entry point and __start_context are roots; the ends of longjmp and setcontext have no rule.
 */
static void libc(UNUSED void **state)
{
	struct tally tally = compare_binary("/lib/x86_64-linux-gnu/libc.so.6");

	assert_true(tally.agreed > 20000);
	assert_in_range(tally.roots, 2, 8);
	assert_in_range(tally.declined, 0, 16);
}

static void loader(UNUSED void **state)
{
	struct tally tally = compare_binary("/lib64/ld-linux-x86-64.so.2");

	assert_true(tally.agreed > 2000);
	assert_int_equal(tally.roots, 0);
	assert_in_range(tally.declined, 0, 4);
}

static void openssl(UNUSED void **state)
{
	struct tally tally = compare_binary("/lib/x86_64-linux-gnu/libcrypto.so.3");

	assert_true(tally.agreed > 50000);
	assert_int_equal(tally.roots, 0);
	assert_in_range(tally.declined, 0, 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(python),
		cmocka_unit_test(libc),
		cmocka_unit_test(loader),
		cmocka_unit_test(openssl),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
