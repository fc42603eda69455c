#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/outfile.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/wire.h"

#define KEYS 500

static void a_map_agrees_with_an_array(UNUSED void **state)
{
	u64 model[KEYS] = { 0 };
	struct map map = { 0 };
	size_t count = 0, seen = 0;
	unsigned seed = 1;

	for (u64 step = 1; step <= 100000; step++) {
		u64 index = (u64)rand_r(&seed) % KEYS, key = index << 40;
		const struct map_entry *entry = map_find(&map, key);

		assert_int_equal(entry ? entry->value : 0, model[index]);
		count -= model[index] != 0;
		model[index] = rand_r(&seed) % 3 ? step : 0;
		count += model[index] != 0;
		if (model[index])
			map_insert(&map, key)->value = step;
		else
			map_remove(&map, key);
		if (step % 10000 == 0)
			map_expect(&map, step / 4);
		assert_int_equal(map.count, count);
	}
	map_for_each(entry, &map) {
		assert_int_equal(entry->value, model[entry->key >> 40]);
		seen++;
	}
	assert_int_equal(seen, count);
	map_free(&map);
}

static void interned_keys_keep_their_numbers(UNUSED void **state)
{
	struct intern table = { 0 };
	u32 id;

	for (int round = 0; round < 2; round++) {
		for (u32 i = 0; i < 10000; i++) {
			assert_int_equal(intern_add(&table, &i, sizeof(i), &id), !round);
			assert_int_equal(id, i);
			assert_memory_equal(intern_data(&table, id), &i, sizeof(i));
		}
	}
	assert_false(intern_find(&table, "", 0, &id));
	intern_free(&table);
}

static void appended_and_changed_keys_are_found(UNUSED void **state)
{
	struct intern table = { 0 };
	u32 id;

	for (u32 i = 0; i < 10000; i++) {
		assert_int_equal(intern_append(&table, &i, sizeof(i), &id), 0);
		assert_int_equal(id, i);
		assert_true(intern_find(&table, &i, sizeof(i), &id));
		if (i % 3 == 0)
			assert_int_equal(intern_add(&table, &i, sizeof(i), &id), 0);
		assert_int_equal(id, i);
	}
	for (u32 i = 0; i < 10000; i++)
		*(u32 *)intern_data(&table, i) += 5000;
	intern_reindex(&table);
	for (u32 i = 0; i < 15000; i++) {
		assert_int_equal(intern_find(&table, &i, sizeof(i), &id), i >= 5000);
		assert_true(i < 5000 || id == i - 5000);
	}
	intern_free(&table);
}

struct ranked {
	u64 rank, key;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->rank, b->rank);
}

static void sorting_by_a_number_agrees_with_qsort(UNUSED void **state)
{
	static const u64 masks[] = { 0, 1, 0x3ff, 0x8000000000000001, 0xf0000ff0000, UINT64_MAX };
	static struct ranked stable[2000], tied[2000], expected[2000];
	u64 random = 1;

	for (size_t round = 0; round < 60; round++) {
		size_t count = round * round * ARRAY_SIZE(stable) / 3600;

		for (size_t i = 0; i < count; i++) {
			random = random * 6364136223846793005 + 1;
			stable[i] =
				(struct ranked){ i, (random ^ random >> 32) & masks[round % 6] };
			expected[i] = tied[count - 1 - i] = stable[i];
		}
		qsort(expected, count, sizeof(*expected), compare_ranked);
		assert_int_equal(sort_by_number(stable, count, sizeof(*stable), sizeof(u64)), 0);
		sort_by_number_first(tied, count, sizeof(*tied), sizeof(u64), compare_ranked);
		assert_memory_equal(stable, expected, count * sizeof(*expected));
		assert_memory_equal(tied, expected, count * sizeof(*expected));
	}
}

static void a_field_gets_its_size_whatever_that_is(UNUSED void **state)
{
	static const size_t sizes[] = { 0, 1, 127, 128, 16383, 16384 };
	static u8 bytes[16384 + WIRE_HEADER_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		u8 *body = wire_open(bytes, 300), *end;
		struct wire_field field;

		for (size_t at = 0; at < sizes[i]; at++)
			body[at] = (u8)at;
		end = wire_close(body, body + sizes[i]);
		assert_int_equal(wire_peek_field(bytes, sizeof(bytes), &field), 0);
		assert_int_equal(field.number, 300);
		assert_int_equal(field.body_size, sizes[i]);
		assert_ptr_equal(end, bytes + field.header_size + sizes[i]);
		for (size_t at = 0; at < sizes[i]; at++)
			assert_int_equal(bytes[field.header_size + at], (u8)at);
	}
}

static void numbers_are_whole_and_in_range(UNUSED void **state)
{
	static const char *const bad[] = { "",	 " ",	"-1",	"0",   "101",
					   "1x", "1 2", "0x10", "1.0", "18446744073709551617" };
	u64 value;

	assert_true(text_parse_u64(" 100\r\n", 1, 100, &value));
	assert_int_equal(value, 100);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(text_parse_u64(bad[i], 1, 100, &value));
}

static void durations_take_units(UNUSED void **state)
{
	static const struct {
		const char *text;
		u64 ns;
	} good[] = { { "30", 30 * NS_PER_SEC },	 { "1.5s", 1500 * NS_PER_MS },
		     { "10us", 10000 },		 { " 250 MS ", 250 * NS_PER_MS },
		     { "5m", 300 * NS_PER_SEC }, { "2h", 7200 * NS_PER_SEC } };
	static const char *const bad[] = { "", "s", "-1", "1x", "nan", "inf", "1e30", "1s1" };
	u64 ns;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_true(text_parse_duration(good[i].text, &ns));
		assert_int_equal(ns, good[i].ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(text_parse_duration(bad[i], &ns));
}

static void bytes_become_text(UNUSED void **state)
{
	char *text = text_to_utf8("é\xff-\0-", 6);

	assert_string_equal(text, "é\ufffd-\ufffd-");
	free(text);
	text = text_to_printable("a\033[2J\n\xc2\x9b");
	assert_string_equal(text, "a\ufffd[2J\ufffd\ufffd");
	free(text);
}

static off_t size_of(const char *path)
{
	struct stat status;

	return stat(path, &status) ? -1 : status.st_size;
}

static void an_output_appears_whole_or_not_at_all(UNUSED void **state)
{
	char folder[] = "/tmp/ktally-test.XXXXXX", path[64];
	struct outfile *file;

	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/out", folder);
	assert_int_equal(outfile_open(path, NULL, &file, NULL), 0);
	fputs("one", outfile_stream(file));
	fflush(outfile_stream(file));
	assert_int_equal(size_of(path), -1);
	assert_int_equal(outfile_commit(file, NULL), 0);
	outfile_free(file);

	assert_int_equal(outfile_open(path, NULL, &file, NULL), 0);
	fputs("second", outfile_stream(file));
	outfile_free(file);
	assert_int_equal(size_of(path), 3);
	assert_int_equal(outfile_open(folder, NULL, &file, NULL), -EISDIR);
	assert_int_equal(unlink(path), 0);
	assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(interned_keys_keep_their_numbers),
		cmocka_unit_test(appended_and_changed_keys_are_found),
		cmocka_unit_test(sorting_by_a_number_agrees_with_qsort),
		cmocka_unit_test(a_field_gets_its_size_whatever_that_is),
		cmocka_unit_test(numbers_are_whole_and_in_range),
		cmocka_unit_test(durations_take_units),
		cmocka_unit_test(bytes_become_text),
		cmocka_unit_test(an_output_appears_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
