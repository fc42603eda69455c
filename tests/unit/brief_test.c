#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/brief.h"
#include "base/util.h"

static void check(const char *name, const char *expected)
{
	char *brief = name_brief(name);

	assert_string_equal(brief, expected);
	free(brief);
}

static void signatures_and_paths_go(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "a::Result a::B::run<false>(a::Handle<a::C>, bool)", "a::B::run" },
		{ "a::(anonymous namespace)::B::get() const [clone .cold]", "a::B::get" },
		{ "non-virtual thunk to a::B::read(long, void (*)(int))", "a::B::read" },
		{ "a::B::run() const::{lambda(int)#2}::operator()(int) const",
		  "a::B::run::{lambda#2}::operator()" },
		{ "std::ostream& std::operator<< <char>(std::ostream&, char)", "std::operator<<" },
		{ "a::B::operator new(unsigned long)", "a::B::operator new" },
		{ "a::B<int>::operator->() const", "a::B::operator->" },
		{ "a::operators::find(int)", "a::operators::find" },
		{ "<alloc::vec::Vec<fn() -> u8> as core::ops::Drop>::drop", "drop" },
		{ "app::main::{{closure}}", "app::main::{{closure}}" },
		{ "example.org/shop/cart.(*Cart).Add", "cart.(*Cart).Add" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check(cases[i][0], cases[i][1]);
}

static void other_names_stay(UNUSED void **state)
{
	static const char *const names[] = {
		"",	    "main",   "[lost]", "libc.so.6+0x1234", "JS:*run /app/a.js:1:2",
		"a::b<int", "(a::b)",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		check(names[i], names[i]);
}

static void no_name_grows(UNUSED void **state)
{
	static const char *const parts[] = {
		"::", "(", ")", "<", ">", " ", "operator", " const", "a", "/", ".", "-",
	};

	srandom(1);
	for (int round = 0; round < 20000; round++) {
		char name[200] = "", *end = name, *brief;

		for (long left = random() % 16; left > 0; left--)
			end = stpcpy(end, parts[(size_t)random() % ARRAY_SIZE(parts)]);
		brief = name_brief(name);
		assert_in_range(strlen(brief), *name != '\0', strlen(name));
		free(brief);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(signatures_and_paths_go),
		cmocka_unit_test(other_names_stay),
		cmocka_unit_test(no_name_grows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
