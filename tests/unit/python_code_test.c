/* Code objects as BPF sends them: sound ones whose answers are known, and damaged ones. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "bpf/runtimes/python/types.h"
#include "runtimes/python/code.h"

#define UNKNOWN "\xef\xbf\xbd"
#define LOCATION(kind, length) (0x80 | (kind) << 3 | ((length)-1))
#define LINE(minor, table, index) python_line(minor, table, sizeof(table), 100, (index) + 1)

static void steps_give_lines_up_to_3_9(UNUSED void **state)
{
	static const u8 table[] = { 0, 1, 6, 127, 0, 73, 255, 0, 5, (u8)-101 };

	assert_int_equal(LINE(8, table, 0), 101);
	assert_int_equal(LINE(8, table, 4), 101);
	assert_int_equal(LINE(8, table, 6), 301);
	assert_int_equal(LINE(9, table, 264), 301);
	assert_int_equal(LINE(9, table, 266), 200);
}

static void ranges_give_lines_in_3_10(UNUSED void **state)
{
	static const u8 table[] = { 4, 1, 2, 0x80, 0, 127, 2, 3, 2, (u8)-31 };

	assert_int_equal(LINE(10, table, 1), 101);
	assert_int_equal(LINE(10, table, 2), 0);
	assert_int_equal(LINE(10, table, 3), 231);
	assert_int_equal(LINE(10, table, 4), 200);
	assert_int_equal(LINE(10, table, 5), 0);
}

static void locations_give_lines_from_3_11(UNUSED void **state)
{
	// clang-format off
	static const u8 table[] = {
		LOCATION(3, 2), 0x11,
		LOCATION(12, 1), 4, 9,
		LOCATION(15, 1),
		LOCATION(13, 8), 0x40 | 8, 3,
		LOCATION(14, 1), 5, 0, 1, 1,
	};
	// clang-format on

	assert_int_equal(LINE(11, table, 1), 100);
	assert_int_equal(LINE(11, table, 2), 102);
	assert_int_equal(LINE(12, table, 3), 0);
	assert_int_equal(LINE(13, table, 11), 202);
	assert_int_equal(LINE(14, table, 12), 200);
	assert_int_equal(LINE(15, table, 13), 0);
}

static void damaged_tables_give_no_line(UNUSED void **state)
{
	static const u8 below_one[] = { 0, (u8)-127 };
	static const u8 cut[] = { LOCATION(13, 1), 0x42 };
	static const u8 endless[] = { LOCATION(13, 1), 0x7e, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f };

	assert_int_equal(LINE(8, below_one, 0), 0);
	assert_int_equal(LINE(11, cut, 0), 0);
	assert_int_equal(LINE(11, endless, 0), 0);
}

static void assert_text(const void *data, size_t size, u8 width, const char *expected)
{
	struct arena arena = { 0 };

	assert_string_equal(python_text(data, size, width, &arena), expected);
	arena_free(&arena);
}

static void text_of_each_width_becomes_utf8(UNUSED void **state)
{
	assert_text("caf\xe9", 4, 1, "café");
	assert_text("a\0b", 3, 1, "a" UNKNOWN "b");
	assert_text((u16[]){ 0x8a08, 'x' }, 4, 2, "計x");
	assert_text((u16[]){ 'a', 'b' }, 3, 2, "a");
	/* Python has no pairs of surrogates. It keeps a file name's stray bytes in single ones. */
	assert_text((u16[]){ 0xd83d, 0xdc0d }, 4, 2, UNKNOWN UNKNOWN);
	assert_text((u32[]){ 0x1f40d, 0x110000, 0xdc80, 0 }, 16, 4, "🐍" UNKNOWN UNKNOWN UNKNOWN);
}

struct blob {
	struct python_code header;
	char name[4], file[4];
	u8 table[2];
} __attribute__((packed));

static const struct blob sound = {
	{ .first_line = 7,
	  .name_size = 4,
	  .file_size = 4,
	  .lines_size = 2,
	  .name_width = 1,
	  .file_width = 1,
	  .minor = 9 },
	{ '_', 'Z', '1', 'f' },
	{ 'a', '.', 'p', 'y' },
	{ 0, 2 },
};

static void code_becomes_one_line_that_is_not_demangled(UNUSED void **state)
{
	static struct source_lines lines;
	struct arena arena = { 0 };

	assert_int_equal(python_describe_code(&sound, sizeof(sound), 1, &arena, &lines), 0);
	assert_int_equal(lines.count, 1);
	assert_string_equal(lines.items[0].name, "_Z1f");
	assert_string_equal(lines.items[0].system_name, "_Z1f");
	assert_string_equal(lines.items[0].file, "a.py");
	assert_int_equal(lines.items[0].line, 9);
	assert_int_equal(lines.items[0].start_line, 7);

	/* Before its first instruction, a frame is on its first line. */
	assert_int_equal(python_describe_code(&sound, sizeof(sound), 0, &arena, &lines), 0);
	assert_int_equal(lines.items[0].line, 7);
	arena_free(&arena);
}

static void a_table_that_was_left_out_gives_no_line(UNUSED void **state)
{
	static struct source_lines lines;
	struct arena arena = { 0 };
	struct blob blob = sound;

	/* An empty table is that of a function on one line. */
	blob.header.lines_size = 0;
	assert_int_equal(python_describe_code(&blob, sizeof(blob), 9, &arena, &lines), 0);
	assert_int_equal(lines.items[0].line, 7);

	blob.header.lines_left_out = true;
	for (blob.header.minor = 8; blob.header.minor <= 15; blob.header.minor++) {
		assert_int_equal(python_describe_code(&blob, sizeof(blob), 9000, &arena, &lines),
				 0);
		assert_int_equal(lines.items[0].line, 0);
	}
	arena_free(&arena);
}

static void damaged_code_is_refused(UNUSED void **state)
{
	static struct source_lines lines;
	struct arena arena = { 0 };
	struct blob blobs[] = { sound, sound, sound, sound };

	for (size_t size = 0; size < sizeof(sound); size++)
		assert_int_equal(python_describe_code(&sound, size, 1, &arena, &lines), -EBADMSG);
	blobs[0].header.name_width = 0;
	blobs[1].header.file_width = 3;
	blobs[2].header.name_size = 0;
	blobs[3].header.file_size = UINT16_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(blobs); i++)
		assert_int_equal(python_describe_code(&blobs[i], sizeof(sound), 1, &arena, &lines),
				 -EBADMSG);
	assert_int_equal(lines.count, 0);
	arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steps_give_lines_up_to_3_9),
		cmocka_unit_test(ranges_give_lines_in_3_10),
		cmocka_unit_test(locations_give_lines_from_3_11),
		cmocka_unit_test(damaged_tables_give_no_line),
		cmocka_unit_test(text_of_each_width_becomes_utf8),
		cmocka_unit_test(code_becomes_one_line_that_is_not_demangled),
		cmocka_unit_test(a_table_that_was_left_out_gives_no_line),
		cmocka_unit_test(damaged_code_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
