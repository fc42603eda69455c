/* The names of Ruby's frames, from the texts that BPF sends. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bpf/runtimes/ruby/types.h"
#include "runtimes/ruby/code.h"
#include "runtimes/ruby/layouts.h"

struct blob {
	struct ruby_code header;
	char texts[256];
	size_t size;
};

static struct source_lines lines;

static struct blob blob_of(const char *label, const char *owner, bool singleton, const char *path)
{
	struct blob blob = { .header = {
				     7,
				     { (u16)strlen(label), (u16)strlen(owner), (u16)strlen(path) },
				     singleton,
				     0 } };

	blob.size = sizeof(blob.header) +
		    (size_t)snprintf(blob.texts, sizeof(blob.texts), "%s%s%s", label, owner, path);
	return blob;
}

static void names_are_written_as_ruby_does(UNUSED void **state)
{
	static const struct {
		const char *label, *owner;
		bool singleton;
		const char *name;
	} cases[] = {
		{ "price", "Shop::Cart", false, "Shop::Cart#price" },
		{ "open", "Shop", true, "Shop.open" },
		{ "<=>", "Größe", false, "Größe#<=>" },
		{ "x", "Éclair", false, "Éclair#x" },
		{ "block", "Mutex", false, "Mutex#block" },
		{ "block in in", "Set", false, "block in Set#in" },
		{ "block (12 levels) in open", "Shop", true, "block (12 levels) in Shop.open" },
		{ "block in <class:Cart>", "", false, "block in <class:Cart>" },
		{ "price", "", true, "price" },
		{ "price", "#<Class:0x00007f01>::Cart", false, "price" },
		{ "price", "Fake<Cart>", false, "price" },
		{ "price", "fake", false, "price" },
		{ "caf\xe9", "Menu", false, "Menu#caf\uFFFD" },
	};
	struct arena arena = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct blob blob =
			blob_of(cases[i].label, cases[i].owner, cases[i].singleton, "a.rb");

		assert_int_equal(ruby_describe_code(&blob, blob.size, 9, &arena, &lines), 0);
		assert_string_equal(lines.items[0].name, cases[i].name);
		assert_string_equal(lines.items[0].file, "a.rb");
		assert_int_equal(lines.items[0].start_line, 7);
		assert_int_equal(lines.items[0].line, 9);
	}
	arena_free(&arena);
}

static void code_that_is_cut_or_has_no_label_is_refused(UNUSED void **state)
{
	struct blob blob = blob_of("price", "Cart", false, "a.rb");
	struct arena arena = { 0 };

	for (size_t size = 0; size < blob.size; size++)
		assert_int_equal(ruby_describe_code(&blob, size, 0, &arena, &lines), -EBADMSG);
	blob = blob_of("", "Cart", false, "a.rb");
	assert_int_equal(ruby_describe_code(&blob, blob.size, 0, &arena, &lines), -EBADMSG);
	arena_free(&arena);
}

static void only_known_series_are_read(UNUSED void **state)
{
	assert_non_null(ruby_version_find("3.1.0"));
	assert_non_null(ruby_version_find("4.0.12"));
	assert_null(ruby_version_find("3.0.7"));
	assert_null(ruby_version_find("3.10.0"));
	assert_null(ruby_version_find("4.1.0"));
	assert_null(ruby_version_find(""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_written_as_ruby_does),
		cmocka_unit_test(code_that_is_cut_or_has_no_label_is_refused),
		cmocka_unit_test(only_known_series_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
