/* Building tables: layers, limits, damaged files, and rules that come from the code alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "server/compile.h"
#include "unwind/builder.h"
#include "unwind/x86_64/decode.h"

#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"

/* A private copy of a binary, to be damaged. */
struct copy {
	u8 *bytes;
	size_t size;
	GElf_Shdr eh_frame, text;
	bool wanted_debug_file;
};

static struct copy copy_open(const char *path)
{
	int fd = open(path, O_RDONLY);
	struct copy copy = { .size = (size_t)lseek(fd, 0, SEEK_END) };
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	copy.bytes = mmap(NULL, copy.size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	assert_ptr_not_equal(copy.bytes, MAP_FAILED);
	assert_non_null(elf_file_section(elf, ".eh_frame", &copy.eh_frame));
	assert_non_null(elf_file_section(elf, ".text", &copy.text));
	elf_end(elf);
	close(fd);
	return copy;
}

static Elf *note_request(void *context)
{
	*(bool *)context = true;
	return NULL;
}

static struct unwind_table copy_compile(struct copy *copy)
{
	struct unwind_source source = { file_from_memory(copy->bytes, copy->size), note_request,
					&copy->wanted_debug_file, NULL };
	struct unwind_table table;

	assert_int_equal(unwind_table_compile(&source, &table), 0);
	close(source.fd);
	assert_int_equal(table.rows[0].offset, 0);
	for (u32 i = 1; i < table.row_count; i++) {
		assert_true(table.rows[i].offset > table.rows[i - 1].offset);
		assert_int_not_equal(table.rows[i].rule, table.rows[i - 1].rule);
		assert_true(table.rows[i].rule < table.rule_count);
	}
	return table;
}

static u32 next_random(u64 *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return (u32)(*seed >> 33);
}

static void earlier_layers_win(UNUSED void **state)
{
	for (u64 round = 0; round < 300; round++) {
		struct table_builder builder = { 0 };
		struct unwind_table table;
		s32 expected[256] = { 0 };
		u64 seed = round;

		for (u32 layer = 0; layer < 3; layer++) {
			/* Pieces of 16 bytes at most, which do not overlap, out of order. */
			for (u32 i = 0, step = next_random(&seed) | 1; i < 16; i++) {
				u32 cell = i * step % 16 * 16,
				    start = cell + next_random(&seed) % 8;
				u32 end = cell + 16 - next_random(&seed) % 12;
				struct unwind_rule rule = ENTRY_RULE;

				rule.cfa_offset = (s32)(1 + next_random(&seed) % 3);
				table_builder_add(&builder, start, end, rule);
				for (; start < end; start++)
					expected[start] = expected[start] ?: rule.cfa_offset;
			}
			table_builder_end_layer(&builder);
		}
		assert_int_equal(table_builder_finish(&builder, &table), 0);
		for (u32 i = 0; i < ARRAY_SIZE(expected); i++)
			assert_int_equal(unwind_table_rule(&table, i).cfa_offset, expected[i]);
		table_builder_free(&builder);
		unwind_table_free(&table);
	}
}

static void too_many_rules_are_refused(UNUSED void **state)
{
	struct table_builder builder = { 0 };
	struct unwind_rule rule = ENTRY_RULE;
	struct unwind_table table;

	for (u32 i = 0; i <= UNWIND_MAX_RULES; i++, rule.cfa_offset += 8)
		table_builder_add(&builder, i, i + 1, rule);
	assert_int_equal(table_builder_finish(&builder, &table), -E2BIG);
	table_builder_free(&builder);
}

static void section_headers_are_not_needed(UNUSED void **state)
{
	struct copy copy = copy_open(LIBC);
	struct unwind_table with = copy_compile(&copy), without;
	Elf64_Ehdr *header = (Elf64_Ehdr *)copy.bytes;
	Elf64_Phdr *segments = (Elf64_Phdr *)(copy.bytes + header->e_phoff);

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	for (u32 round = 0; round < 2; round++) {
		without = copy_compile(&copy);
		for (u64 at = copy.text.sh_offset; at < copy.text.sh_offset + copy.text.sh_size;
		     at += 5) {
			struct unwind_rule a = unwind_table_rule(&with, at);
			struct unwind_rule b = unwind_table_rule(&without, at);

			assert_memory_equal(&a, &b, sizeof(a));
		}
		unwind_table_free(&without);
		/* Nor is .eh_frame_hdr. */
		for (u32 i = 0; i < header->e_phnum; i++)
			if (segments[i].p_type == PT_GNU_EH_FRAME)
				segments[i].p_type = PT_NULL;
	}
	unwind_table_free(&with);
	munmap(copy.bytes, copy.size);
}

static void damaged_cfi_still_gives_a_sound_table(UNUSED void **state)
{
	for (u64 round = 0; round < 40; round++) {
		struct copy copy = copy_open("/lib64/ld-linux-x86-64.so.2");
		struct unwind_table table;
		u64 seed = round;

		for (u32 i = 0; i < 50; i++)
			copy.bytes[copy.eh_frame.sh_offset +
				   next_random(&seed) % copy.eh_frame.sh_size] =
				(u8)next_random(&seed);
		table = copy_compile(&copy);
		unwind_table_free(&table);
		munmap(copy.bytes, copy.size);
	}
}

/* With its CFI erased, what the code shows must be what the compiler said. */
static void compare_code_with_cfi(const char *path)
{
	struct copy copy = copy_open(path);
	struct unwind_table stated = copy_compile(&copy), derived;
	u64 at = copy.text.sh_offset, end = at + copy.text.sh_size;
	u32 all = 0, missing = 0, wrong = 0;

	assert_false(copy.wanted_debug_file);
	memset(copy.bytes + copy.eh_frame.sh_offset, 0, copy.eh_frame.sh_size);
	derived = copy_compile(&copy);
	assert_true(copy.wanted_debug_file);
	while (at < end) {
		struct x86_instruction instruction = x86_decode(copy.bytes + at, end - at);
		struct unwind_rule right = unwind_table_rule(&stated, at);
		struct unwind_rule found = unwind_table_rule(&derived, at);

		at += instruction.size;
		if (instruction.operation == X86_NOP || right.kind != RULE_OFFSET)
			continue;
		all++;
		missing += found.kind == RULE_STOP;
		wrong += found.kind == RULE_ROOT ||
			 (found.kind == RULE_OFFSET && found.cfa_register == right.cfa_register &&
			  found.cfa_offset != right.cfa_offset);
	}
	print_message("%s: of %u instructions, %u have no rule and %u a wrong one\n", path, all,
		      missing, wrong);
	assert_true(all > 100000);
	assert_in_range(missing, 0, all / 100);
	assert_in_range(wrong, 0, all / 1000);
	unwind_table_free(&stated);
	unwind_table_free(&derived);
	munmap(copy.bytes, copy.size);
}

static void code_agrees_with_the_compiler(UNUSED void **state)
{
	compare_code_with_cfi(LIBC);
	compare_code_with_cfi("/usr/bin/python3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(earlier_layers_win),
		cmocka_unit_test(too_many_rules_are_refused),
		cmocka_unit_test(section_headers_are_not_needed),
		cmocka_unit_test(damaged_cfi_still_gives_a_sound_table),
		cmocka_unit_test(code_agrees_with_the_compiler),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
