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
#include "base/text.h"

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
		cmocka_unit_test(numbers_are_whole_and_in_range),
		cmocka_unit_test(durations_take_units),
		cmocka_unit_test(bytes_become_text),
		cmocka_unit_test(an_output_appears_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
