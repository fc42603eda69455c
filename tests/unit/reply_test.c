/* The caller of the binary server must notice an answer that would lead it out of bounds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "server/reply.h"
#include "symbols/symtab.h"

#define SET_PART(reply, part, array)                                                               \
	((reply).parts[part] = (array), (reply).answer.sizes[part] = sizeof(array))

/* Checks that the reply is sound, and no longer once `field` has `value`. */
#define ASSERT_SPOILS(field, value)                                                                \
	do {                                                                                       \
		__typeof__(field) before = (field);                                                \
		assert_true(reply_is_sound(&reply, &request));                                     \
		(field) = (value);                                                                 \
		assert_false(reply_is_sound(&reply, &request));                                    \
		(field) = before;                                                                  \
	} while (0)

static void names_stay_within_their_parts(UNUSED void **state)
{
	struct request request = { .type = REQUEST_NAMES, .address_count = 2 };
	struct name_result results[] = { { .line_count = 1 }, { .first_line = 1, .inset = 7 } };
	struct name_line lines[] = { { .system_name = 0, .name = 6, .file = 10, .line = 3 } };
	char text[] = "_Z1fv\0f()\0a.cc", longest[MAX_NAME_SIZE + 1] = "";
	struct reply reply = { 0 };
	struct source_lines found;

	SET_PART(reply, PART_RESULTS, results);
	SET_PART(reply, PART_LINES, lines);
	SET_PART(reply, PART_TEXT, text);
	reply_get_lines(&reply, 0, &found);
	assert_int_equal(found.count, 1);
	assert_string_equal(found.items[0].name, "f()");
	assert_string_equal(found.items[0].file, "a.cc");
	reply_get_lines(&reply, 1, &found);
	assert_int_equal(found.inset, 7);

	ASSERT_SPOILS(request.address_count, 3);
	ASSERT_SPOILS(results[1].line_count, 1);
	ASSERT_SPOILS(results[0].first_line, UINT32_MAX);
	ASSERT_SPOILS(lines[0].file, sizeof(text));
	ASSERT_SPOILS(lines[0].name, 7);
	ASSERT_SPOILS(text[sizeof(text) - 1], 'x');
	ASSERT_SPOILS(reply.answer.status, 1);

	memset(longest, 'x', MAX_NAME_SIZE - 1);
	SET_PART(reply, PART_TEXT, longest);
	lines[0] = (struct name_line){ 0 };
	ASSERT_SPOILS(longest[MAX_NAME_SIZE - 1], 'x');
}

static void rows_are_sorted_and_have_rules(UNUSED void **state)
{
	struct unwind_row rows[] = { { .offset = 0, .rule = 0 }, { .offset = 16, .rule = 1 } };
	struct unwind_rule rules[2] = { 0 };
	struct request request = { .type = REQUEST_TABLE };
	struct reply reply = { 0 };

	SET_PART(reply, PART_ROWS, rows);
	SET_PART(reply, PART_RULES, rules);
	ASSERT_SPOILS(rows[1].rule, 2);
	ASSERT_SPOILS(rows[0].offset, 17);
	ASSERT_SPOILS(rows[0].offset, 1);
	ASSERT_SPOILS(rules[1].kind, RULE_GENERATED);
	ASSERT_SPOILS(rules[1].cfa_register, MAX_REGISTERS);
	ASSERT_SPOILS(rules[1].other_register, MAX_REGISTERS);
	ASSERT_SPOILS(reply.answer.status, -ENOMEM);
}

static void an_identity_keeps_to_its_arrays(UNUSED void **state)
{
	struct request request = { .type = REQUEST_OPEN };
	struct reply reply = { .answer.descriptors = 1 };
	struct identity *identity = &reply.answer.identity;

	ASSERT_SPOILS(identity->build_id.size, BUILD_ID_MAX + 1);
	ASSERT_SPOILS(identity->runtime.version[sizeof(identity->runtime.version) - 1], 'x');
	ASSERT_SPOILS(reply.answer.sizes[PART_SEGMENTS],
		      (MAX_SEGMENTS + 1) * sizeof(struct segment));
	ASSERT_SPOILS(reply.answer.descriptors, 0);
	ASSERT_SPOILS(reply.answer.descriptors, 3);
	ASSERT_SPOILS(identity->runtime.kind, UINT32_MAX);
	ASSERT_SPOILS(*(u8 *)&identity->runtime.readable, 2);
	ASSERT_SPOILS(reply.answer.names_problem, INT32_MIN);
	/* The store compares the build-id of a file that has changed. */
	reply.answer.status = -ETXTBSY;
	ASSERT_SPOILS(identity->build_id.size, BUILD_ID_MAX + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_stay_within_their_parts),
		cmocka_unit_test(rows_are_sorted_and_have_rules),
		cmocka_unit_test(an_identity_keeps_to_its_arrays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
