/* V8's tables as real releases have made them, damaged ones, and what ktally makes of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "runtimes/node/code.h"
#include "runtimes/node/tables.h"

#define OVER(bytes) ((struct cursor){ bytes, (bytes) + sizeof(bytes), false })

static void positions_have_one_flag_or_two(UNUSED void **state)
{
	static const u8 node_24[] = { 0x19, 0x94, 0x03, 0xb5, 0x01, 0x50, 0x11, 0x2b };
	static const u8 node_26[] = { 0x32, 0x94, 0x03, 0xda, 0x02, 0x50, 0x22, 0x2b };
	struct node_layout layout = { .position_flag_bits = 1 };
	struct node_positions positions = node_positions_begin(OVER(node_24), &layout);

	assert_int_equal(node_positions_find(positions, 10), -1);
	assert_int_equal(node_positions_find(positions, 11), 100);
	assert_int_equal(node_positions_find(positions, 101), 120);
	assert_int_equal(node_positions_find(positions, 109), 109);
	layout.position_flag_bits = 2;
	positions = node_positions_begin(OVER(node_26), &layout);
	assert_int_equal(node_positions_find(positions, 96), 100);
	assert_int_equal(node_positions_find(positions, 97), 120);
	positions.table.end--;
	assert_int_equal(node_positions_find(positions, 1000), 120);
}

static void a_position_has_an_offset_and_an_inlining(UNUSED void **state)
{
	assert_int_equal(node_position_unpack(3ULL << 31 | 42 << 1).offset, 41);
	assert_int_equal(node_position_unpack(3ULL << 31 | 42 << 1).inlining, 2);
	assert_int_equal(node_position_unpack(42 << 1).inlining, -1);
	assert_int_equal(node_position_unpack(42 << 1 | 1).offset, -1);
}

static void a_prefix_widens_a_bytecode(UNUSED void **state)
{
	static const u8 sizes[] = { 1, 1, 1, 1, 2, 1, 1, 1, 1, 3, 1, 1, 1, 1, 5 };
	static const u8 code[] = { 4, 9, 0, 4, 9, 9, 1, 4, 9, 9, 9, 9, 5, 4 };
	struct cursor cursor = OVER(code);

	assert_int_equal(node_bytecode_skip(&cursor, sizes, 5), 2);
	assert_int_equal(node_bytecode_skip(&cursor, sizes, 5), 4);
	assert_int_equal(node_bytecode_skip(&cursor, sizes, 5), 6);
	/* One is unknown, and one is cut short. */
	assert_int_equal(node_bytecode_skip(&cursor, sizes, 5), 0);
	assert_int_equal(node_bytecode_skip(&cursor, sizes, 5), 0);
}

static void maglev_lists_its_calls(UNUSED void **state)
{
	static const u8 table[] = "\7\0\0\0\3\0\0\0\xa1\0\0\0\0\0\0\0"
				  "\x5a\x01\x0b\xb5\x02\x00"
				  "\x5b\x02\x00\x00\x00\x01";
	struct node_calls calls = node_calls_begin(OVER(table));
	struct node_call call;

	assert_true(node_calls_next(&calls, &call));
	assert_int_equal(call.return_offset, 346);
	assert_int_equal(call.deopt_index, 10);
	assert_int_equal(call.exit_offset, 692);
	assert_true(node_calls_next(&calls, &call));
	assert_int_equal(call.deopt_index, -1);
	assert_false(node_calls_next(&calls, &call));
}

/* The second translation repeats all of the first. The third has a frame of its own. */
static const u8 translations[] = "\x0e\x00\x04\x04\x01\x06\x02\x00\x04\x26\x04\x28\x03\x28\x05\x26"
				 "\x06\x25\x25\x25\x25\x25\x01\x04\x00\x02\x00\x26\x08\x26\x0a\x28"
				 "\x05\x26\x06\x28\x05"
				 "\x0e\x25\x04\x04\x3d"
				 "\x0e\x2a\x02\x02\x01\x03\x02\x00\x04\x31";

static void translations_give_frames(UNUSED void **state)
{
	struct node_frame frames[NODE_MAX_FRAMES];

	for (u32 start = 0; start <= 37; start += 37) {
		assert_int_equal(node_translation_frames(OVER(translations), start, frames), 2);
		assert_int_equal(frames[0].bytecode_offset, 3);
		assert_int_equal(frames[0].literal, 1);
		assert_int_equal(frames[1].bytecode_offset, 2);
		assert_int_equal(frames[1].literal, 0);
	}
	assert_int_equal(node_translation_frames(OVER(translations), 42, frames), 1);
	assert_int_equal(frames[0].bytecode_offset, -1);
}

static void damaged_translations_give_none(UNUSED void **state)
{
	static const u8 endless[] = { 0x0e, 0x00, 0x02, 0x02, 0x2c, 0xff, 0xff, 0xff, 0x7f };
	static const u8 too_far_back[] = { 0x0e, 0x01, 0x02, 0x02, 0x01, 0x06, 0x02, 0x00, 0x04 };
	struct cursor cut = { translations, translations + 24, false };
	struct node_frame frames[NODE_MAX_FRAMES];

	assert_int_equal(node_translation_frames(cut, 0, frames), 0);
	assert_int_equal(node_translation_frames(OVER(translations), 1, frames), 0);
	assert_int_equal(node_translation_frames(OVER(translations), 1000, frames), 0);
	assert_int_equal(node_translation_frames(OVER(endless), 0, frames), 0);
	assert_int_equal(node_translation_frames(OVER(too_far_back), 0, frames), 0);
}

static void a_description_gives_inlined_calls_and_refuses_damage(UNUSED void **state)
{
	static struct source_lines lines;
	struct node_draft draft = { 0 };
	struct arena arena = { 0 };
	runtime_code code = { 0 };
	u32 call;

	node_draft_function(&draft, "outer", "/a.js", 10);
	node_draft_function(&draft, "inner", "/b\xff.js", 20);
	node_draft_place(&draft, (struct node_place){ .caller = NODE_NO_CALLER });
	call = node_draft_place(&draft, (struct node_place){ 0, 11, NODE_NO_CALLER });
	node_draft_row(&draft, 4, call);
	node_draft_row(&draft, 8, node_draft_place(&draft, (struct node_place){ 1, 21, call }));
	assert_int_equal(node_draft_write(&draft, &code), 0);

	assert_int_equal(node_describe_code(code.items, code.count, 0, &arena, &lines), 0);
	assert_int_equal(lines.count, 1);
	assert_int_equal(lines.items[0].line, 0);
	assert_int_equal(node_describe_code(code.items, code.count, 8, &arena, &lines), 0);
	assert_int_equal(lines.items[0].line, 11);
	assert_int_equal(node_describe_code(code.items, code.count, 9, &arena, &lines), 0);
	assert_int_equal(lines.count, 2);
	assert_string_equal(lines.items[0].file, "/b\xef\xbf\xbd.js");
	assert_int_equal(lines.items[0].line, 21);
	assert_string_equal(lines.items[1].name, "outer");
	assert_int_equal(lines.items[1].start_line, 10);
	for (size_t size = 0; size < code.count; size++)
		assert_int_equal(node_describe_code(code.items, size, 9, &arena, &lines), -EBADMSG);

	draft.places.items[call].caller = call;
	code.count = 0;
	assert_int_equal(node_draft_write(&draft, &code), 0);
	assert_int_equal(node_describe_code(code.items, code.count, 9, &arena, &lines), -EBADMSG);
	node_draft_free(&draft);
	arena_free(&arena);
	vec_free(&code);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(positions_have_one_flag_or_two),
		cmocka_unit_test(a_position_has_an_offset_and_an_inlining),
		cmocka_unit_test(a_prefix_widens_a_bytecode),
		cmocka_unit_test(maglev_lists_its_calls),
		cmocka_unit_test(translations_give_frames),
		cmocka_unit_test(damaged_translations_give_none),
		cmocka_unit_test(a_description_gives_inlined_calls_and_refuses_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
