/* Long and hostile names. Each is demangled on a stack of the size that demangle.h promises. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "symbols/demangle.h"

#define STACK_SIZE (4608 << 10)

static char name[2 * MAX_MANGLED_SIZE], buffer[MAX_NAME_SIZE];

static void repeat(const char *text, size_t count)
{
	char *end = name + strlen(name);

	assert_true(strlen(name) + count * strlen(text) < sizeof(name));
	while (count--)
		end = stpcpy(end, text);
}

static void start(const char *text)
{
	*name = '\0';
	repeat(text, 1);
}

static void *run(UNUSED void *context)
{
	return (void *)demangle(name, buffer);
}

static const char *demangled(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	void *result;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	assert_int_equal(pthread_create(&thread, &attributes, run, NULL), 0);
	pthread_join(thread, &result);
	pthread_attr_destroy(&attributes);
	return result;
}

static void long_names_are_demangled_up_to_the_limit(UNUSED void **state)
{
	start("_Z4scanIJ");
	repeat("6columnILi7EE", 2400);
	repeat("EEvv", 1);
	assert_memory_equal(demangled(), "void scan<column<7>, column<7>, ", 32);
	assert_int_equal(strlen(buffer), MAX_NAME_SIZE - 1);

	start("_Z4scanIJ");
	repeat("6columnILi7EE", 2600);
	repeat("EEvv", 1);
	assert_ptr_equal(demangled(), name);
}

static void deep_names_stay_within_the_stack(UNUSED void **state)
{
	static const char *const shapes[][2] = {
		{ "_Z1f", "P" },   { "_Z1f", "KP" },   { "_Z1f", "M" },	      { "_Z", "Z" },
		{ "_Z1fI", "J" },  { "_Z1f", "F" },    { "_Z1f", "NUl" },     { "_Z1f", "Dp" },
		{ "_Z1f", "1aI" }, { "_Z1fDT", "ng" }, { "_RINvC1a1b", "R" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		start(shapes[i][0]);
		repeat(shapes[i][1], (MAX_MANGLED_SIZE - 16) / strlen(shapes[i][1]));
		repeat("i", 1);
		assert_true(demangled() == name || strlen(buffer) == MAX_NAME_SIZE - 1);
	}
}

/* Before it writes anything, the printer would take room for each pair of these on the stack. */
static void many_templates_with_many_references_are_refused(UNUSED void **state)
{
	start("_Z1fIiEv");
	for (int i = 0; i < 60; i++) {
		repeat("1bI", 1);
		repeat("1aIRT_E", 60);
		repeat("E", 1);
	}
	assert_ptr_equal(demangled(), name);
}

static void nested_conversions_are_refused(UNUSED void **state)
{
	start("_ZN1acv");
	repeat("T_I", 60);
	repeat("i", 1);
	repeat("E", 61);
	assert_ptr_equal(demangled(), name);
	start("_ZN1acvT_IiEEv");
	assert_string_equal(demangled(), "a::operator int<int>()");
}

static void legacy_rust_is_decoded_past_ascii(UNUSED void **state)
{
	static const char *const pairs[][2] = {
		{ "14$u8ba1$$u7b97$", "a::计算" },
		{ "23caf$ue9$$LT$b..c$C$$GT$", "a::café<b::c,>" },
		{ "9x$u1f600$", "a::x😀" },
		{ "12$ue9$$ud800$", "a::é$ud800$" },
		{ "15$ue9$$u1b$$u9b$", "a::é$u1b$$u9b$" },
		{ "8$ue9$$u4", "a::é$u4" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		snprintf(name, sizeof(name), "_ZN1a%s17h0123456789abcdefE", pairs[i][0]);
		assert_string_equal(demangled(), pairs[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(long_names_are_demangled_up_to_the_limit),
		cmocka_unit_test(deep_names_stay_within_the_stack),
		cmocka_unit_test(many_templates_with_many_references_are_refused),
		cmocka_unit_test(nested_conversions_are_refused),
		cmocka_unit_test(legacy_rust_is_decoded_past_ascii),
	};

	/* A name that takes for ever must fail the test. */
	alarm(60);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
