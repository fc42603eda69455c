/*
 * arm64's rules against libdw, at every instruction of Debian's libraries for that CPU: once as
 * they come from CFI, and once as they come from the code alone. tests/vm/unwind.bats runs such
 * rules.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

#include "erase_cfi.h"
#include "server/compile.h"
#include "unwind/arm64/decode.h"
#include "unwind/image.h"

#define LIBRARIES "/usr/aarch64-linux-gnu/lib/"

struct tally {
	u32 agreed, declined, wrong;
	u64 last_wrong;
};

/* Where a frame has its CFA and its return address. A slot of 0 stands for a register. */
struct shape {
	u64 cfa_register;
	s64 cfa_offset, ra_slot;
};

/* False for a root, and for what is more than a register and offsets. */
static bool shape_by_libdw(Dwarf_CFI *cfi, u64 pc, struct shape *shape)
{
	Dwarf_Op room[3], *ops;
	Dwarf_Frame *frame;
	size_t count;
	bool is_plain;

	if (dwarf_cfi_addrframe(cfi, pc, &frame))
		return false;
	is_plain = !dwarf_frame_cfa(frame, &ops, &count) && count == 1 && ops->atom == DW_OP_bregx;
	if (is_plain) {
		*shape = (struct shape){ ops->number, (s64)ops->number2, 0 };
		assert_int_equal(dwarf_frame_register(frame, DWARF_LR, room, &ops, &count), 0);
		if (count == 2 && ops[1].atom == DW_OP_plus_uconst)
			shape->ra_slot = (s64)ops[1].number;
		else
			is_plain = !count && !ops;
	}
	free(frame);
	return is_plain;
}

/*
 * For a while the return address is both in x30 and in its slot, and the CFA can be found both from
 * sp and from x29. Either will do then; but a call overwrites x30.
 */
static bool agrees(const struct unwind_rule *rule, const struct shape *truth, bool is_call)
{
	s64 slot = rule->ra_offset - 8 - (s64)(rule->rare_slots & LINK_FAR) * FAR_STEP;

	if (rule->cfa_register == truth->cfa_register && rule->cfa_offset != truth->cfa_offset)
		return false;
	if (rule->flags & RULE_RA_IN_OTHER)
		return !is_call || !truth->ra_slot;
	return !truth->ra_slot || slot == truth->ra_slot;
}

static void compare_segment(const struct image *image, const struct unwind_table *table,
			    Dwarf_CFI *cfi, const struct image_segment *segment,
			    struct tally *tally)
{
	u8 *code = malloc(segment->size);

	assert_true(image_copy(image, segment->offset, segment->size, code));
	for (u64 at = 0; at + INSTRUCTION_SIZE <= segment->size; at += INSTRUCTION_SIZE) {
		struct unwind_rule rule = unwind_table_rule(table, segment->offset + at);
		struct a64_instruction next = a64_decode(a64_word(code + at));
		struct shape truth;

		/* Padding is never run. */
		if (next.operation == A64_PADDING || next.operation == A64_TRAP ||
		    !shape_by_libdw(cfi, segment->address + at, &truth))
			continue;
		if (rule.kind != RULE_OFFSET) {
			tally->declined++;
		} else if (agrees(&rule, &truth, a64_is_call(&next))) {
			tally->agreed++;
		} else {
			if (at - tally->last_wrong > 256)
				print_message("  differs from %#lx on\n", segment->address + at);
			tally->last_wrong = at;
			tally->wrong++;
		}
	}
	free(code);
}

static struct tally compare_binary(const char *path, bool has_cfi)
{
	int fd = open(path, O_RDONLY);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	struct unwind_source source = { 0 };
	struct unwind_table table;
	struct tally tally = { 0 };
	struct image image;

	assert_non_null(cfi);
	source.fd = has_cfi ? dup(fd) : erase_cfi(dup(fd));
	assert_int_equal(unwind_table_compile(&source, &table), 0);
	assert_true(image_open(&image, fd));
	for (u32 i = 0; i < image.segment_count; i++)
		if (image.segments[i].executable)
			compare_segment(&image, &table, cfi, &image.segments[i], &tally);
	print_message("%s: %u agreed, %u declined, %u differ\n", path, tally.agreed, tally.declined,
		      tally.wrong);
	unwind_table_free(&table);
	image_close(&image);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	close(source.fd);
	close(fd);
	assert_true(tally.agreed > 100000);
	return tally;
}

static void from_cfi(void **path)
{
	struct tally tally = compare_binary(*path, true);

	assert_int_equal(tally.wrong, 0);
	assert_in_range(tally.declined, 0, 64);
}

static void from_code(void **path)
{
	struct tally tally = compare_binary(*path, false);

	assert_int_equal(tally.wrong, 0);
	/* Most of these handle exceptions, where no jump leads. */
	assert_in_range(tally.declined, 0, tally.agreed / 15);
}

/* A new process is sampled there, with nothing in x30. */
static void loader_entry(UNUSED void **state)
{
	int fd = open(LIBRARIES "ld-linux-aarch64.so.1", O_RDONLY);
	struct unwind_table table;
	struct image image;
	u32 entry, end;

	assert_true(image_open(&image, fd));
	assert_true(image_locate_code(&image, image.header.e_entry, 1, &entry, &end));
	assert_int_equal(unwind_table_compile(&(struct unwind_source){ .fd = fd }, &table), 0);
	assert_int_equal(unwind_table_rule(&table, entry).kind, RULE_ROOT);
	unwind_table_free(&table);
	image_close(&image);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(from_cfi, LIBRARIES "libc.so.6"),
		cmocka_unit_test_prestate(from_cfi, LIBRARIES "libstdc++.so.6"),
		cmocka_unit_test_prestate(from_code, LIBRARIES "libc.so.6"),
		cmocka_unit_test_prestate(from_code, LIBRARIES "libstdc++.so.6"),
		cmocka_unit_test(loader_entry),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
