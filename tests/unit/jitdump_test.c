/* The index of a jitdump file, and what the writers in the end-to-end tests never write. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "binaries/file.h"
#include "runtimes/jitdump/format.h"
#include "runtimes/jitdump/function.h"

#define CODE 0x1000
#define CODE_SIZE 0x100

static struct {
	u8 bytes[4096];
	size_t size;
	bool big_endian;
} file;

static void put_number(u64 value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		file.bytes[file.size++] = (u8)(value >> 8 * (file.big_endian ? size - 1 - i : i));
}

static void put_text(const char *text)
{
	memcpy(file.bytes + file.size, text, strlen(text) + 1);
	file.size += strlen(text) + 1;
}

static void put_header(bool big_endian, u32 version, u64 flags)
{
	file.size = 0;
	file.big_endian = big_endian;
	put_number(JITDUMP_MAGIC, 4);
	put_number(version, 4);
	put_number(HEADER_SIZE, 4);
	for (int i = 0; i < 5; i++)
		put_number(0, 4);
	put_number(flags, 8);
}

static void put_start(u32 type, size_t size, u64 time)
{
	put_number(type, 4);
	put_number(size, 4);
	put_number(time, 8);
}

/* The bytes of the code are left out, as .NET does for its stubs. */
static void put_load(u64 time, u64 address, const char *name)
{
	const u64 fields[] = { 0, address, address, CODE_SIZE, time };

	put_start(TYPE_LOAD, LOAD_SIZE + strlen(name) + 1, time);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		put_number(fields[i], 8);
	put_text(name);
}

/* Line 7 of a.src starts 8 bytes into the code, and line 9 at `offset`. */
static void put_lines(u64 offset, const char *second_file)
{
	put_start(TYPE_LINES, LINES_SIZE + 2 * ROW_SIZE + sizeof("a.src") + strlen(second_file) + 1,
		  1);
	put_number(CODE, 8);
	put_number(2, 8);
	for (int row = 0; row < 2; row++) {
		put_number(CODE + (row ? offset : 8), 8);
		put_number(row ? 9 : 7, 4);
		put_number(0, 4);
		put_text(row ? second_file : "a.src");
	}
}

/* "NAME FILE:LINE", or else "none", "unsure" or the problem with the file. */
static const char *name_at(u64 address, u64 time)
{
	static char text[256];
	int fd = file_from_memory(file.bytes, file.size);
	struct function function = { 0 };
	struct source_line line = { 0 };
	struct dump dump = { 0 };
	int problem = dump_update(&dump, fd, file.size);
	struct time_span when = dump.undated ? ANY_TIME : (struct time_span){ time, time };
	const struct change *change;
	enum verdict verdict = history_find(&dump.history, address, when, &change);

	if (verdict == VERDICT_FOUND) {
		assert_int_equal(function_read(&function, &dump, fd, change), 0);
		function_set_line(&function, address - change->start, &line);
		snprintf(text, sizeof(text), "%s %s:%u", function.name, line.file ?: "", line.line);
	}
	function_free(&function);
	dump_free(&dump);
	close(fd);
	if (verdict != VERDICT_NONE)
		return verdict == VERDICT_FOUND ? text : "unsure";
	return problem ? file_problem(problem) : "none";
}

static void both_byte_orders_give_names_and_lines(UNUSED void **state)
{
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		put_header(big_endian, 1, 0);
		put_lines(0x20, "\xff");
		put_start(99, RECORD_SIZE, 5);
		put_load(10, 2 * CODE, "of another thread");
		put_load(10, CODE, "f");
		put_load(20, CODE, "g");
		assert_string_equal(name_at(CODE, 9), "none");
		assert_string_equal(name_at(CODE, 10), "f a.src:0");
		assert_string_equal(name_at(CODE + 0x1f, 19), "f a.src:7");
		assert_string_equal(name_at(CODE + 0x20, 19), "f a.src:9");
		assert_string_equal(name_at(CODE + CODE_SIZE, 19), "none");
		assert_string_equal(name_at(CODE + 0x20, 20), "g :0");
	}
}

static void one_bad_row_costs_a_function_its_lines(UNUSED void **state)
{
	const struct {
		u64 offset;
		const char *file;
	} rows[] = { { CODE_SIZE + 1, "b.src" }, { 0x20, "\x01" }, { 0x20, "b\xfe" } };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		put_header(false, 1, 0);
		put_lines(rows[i].offset, rows[i].file);
		put_load(10, CODE, "f");
		assert_string_equal(name_at(CODE + 8, 10), "f :0");
	}
}

static void with_another_clock_only_addresses_used_once_have_names(UNUSED void **state)
{
	for (int wall_clock = 0; wall_clock < 2; wall_clock++) {
		u64 time = wall_clock ? 1700000000 * NS_PER_SEC : 100;

		put_header(false, 1, wall_clock ? 0 : JITDUMP_ARCH_TIMESTAMP);
		put_load(time, CODE, "f");
		put_load(time + 10, CODE + 0x80, "g");
		assert_string_equal(name_at(CODE, 1), "f :0");
		assert_string_equal(name_at(CODE + 0x80, 105), "unsure");
	}
}

static void other_files_and_versions_are_refused(UNUSED void **state)
{
	put_header(false, 3, 0);
	put_load(10, CODE, "f");
	assert_string_equal(name_at(CODE, 10), file_problem(FILE_UNKNOWN_VERSION));
	file.bytes[0]++;
	assert_string_equal(name_at(CODE, 10), file_problem(FILE_DAMAGED));
}

/* The record of the last change that covers the address by that time, or 0. */
static u32 search_plainly(const struct change *changes, size_t count, u64 address, u64 time)
{
	while (count--)
		if (changes[count].time <= time &&
		    address - changes[count].start < changes[count].size)
			return changes[count].record;
	return 0;
}

static void a_growing_history_agrees_with_a_plain_search(UNUSED void **state)
{
	static struct change changes[3000];
	struct history history = { 0 };
	unsigned int seed = 1;

	for (u32 i = 0; i < ARRAY_SIZE(changes); i++) {
		u32 bits = (u32)rand_r(&seed) % 13;

		changes[i] = (struct change){ .start = 1 + (u64)rand_r(&seed) % 200000,
					      .size = 1 + (u32)rand_r(&seed) % (1U << bits),
					      .time = 1 + i / 2,
					      .record = 1 + i };
		assert_int_equal(history_add(&history, changes[i]), 0);
		if (i % 100)
			continue;
		assert_int_equal(history_index(&history), 0);
		for (int question = 0; question < 300; question++) {
			const struct change *near = &changes[(u32)rand_r(&seed) % (i + 1)], *found;
			u64 address = near->start - 1 + (u64)rand_r(&seed) % (near->size + 2);
			u64 time = (u64)rand_r(&seed) % (i + 2);
			enum verdict verdict = history_find(
				&history, address, (struct time_span){ time, time }, &found);

			assert_int_equal(verdict == VERDICT_FOUND ? found->record : 0,
					 search_plainly(changes, i + 1, address, time));
		}
	}
	history_free(&history);
}

static void a_history_is_bounded(UNUSED void **state)
{
	struct history history = { 0 };
	u32 count = 0;

	while (!history_add(&history, (struct change){ .start = CODE, .size = 1 }))
		count++;
	assert_int_equal(count, HISTORY_MAX_CHANGES);
	assert_in_range(history_memory(&history), 32 << 20, 48 << 20);
	history_free(&history);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_byte_orders_give_names_and_lines),
		cmocka_unit_test(one_bad_row_costs_a_function_its_lines),
		cmocka_unit_test(with_another_clock_only_addresses_used_once_have_names),
		cmocka_unit_test(other_files_and_versions_are_refused),
		cmocka_unit_test(a_growing_history_agrees_with_a_plain_search),
		cmocka_unit_test(a_history_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
