/* Naming Java's frames from a JVM's memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "java_image.h"
#include "runtimes/java/names.h"

#define PRICE "com.shop.Cart.price:"
#define TAX "com.shop.Cart.tax:"

static struct java_memory *memory_of(const struct java_image *image, u32 max_reads)
{
	struct java_memory *memory =
		java_memory_new((struct java_reader){ java_image_read, image }, max_reads);

	assert_non_null(memory);
	return memory;
}

/* `expected` has "NAME:LINE " for each call, innermost first. It is empty for no name. */
static void assert_named(const struct java_vm *vm, const struct java_image *image,
			 struct java_reference reference, u32 position, const char *expected)
{
	static struct source_lines lines;
	struct java_memory *memory = memory_of(image, 100);
	struct arena arena = { 0 };
	runtime_code code = { 0 };
	char text[256] = "";

	lines.count = 0;
	if (!java_fetch(vm, memory, &reference, &code))
		assert_int_equal(
			java_describe_code(code.items, code.count, position, &arena, &lines), 0);
	for (size_t i = 0; i < lines.count; i++) {
		assert_string_equal(lines.items[i].file, "com/shop/Cart.java");
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s:%u ",
			 lines.items[i].name, lines.items[i].line);
	}
	assert_string_equal(text, expected);
	arena_free(&arena);
	vec_free(&code);
	free(memory);
}

static struct java_reference interpreted(const struct java_vm *vm, const struct java_image *image)
{
	struct java_memory *memory = memory_of(image, 100);
	struct java_reference reference = { JAVA_INTERPRETED, .address = AT(price),
					    .stamp = java_method_stamp(vm, memory, AT(price)) };

	free(memory);
	return reference;
}

static void an_interpreted_frame_has_the_line_of_its_bytecode(UNUSED void **state)
{
	struct java_image image = java_image_new();
	struct java_vm vm = java_image_vm();

	assert_named(&vm, &image, interpreted(&vm, &image), 0, PRICE "0 ");
	assert_named(&vm, &image, interpreted(&vm, &image), 1 + 3, PRICE "10 ");
	assert_named(&vm, &image, interpreted(&vm, &image), 1 + 4, PRICE "12 ");
}

static void a_leaf_gets_only_the_calls_that_are_certain(UNUSED void **state)
{
	struct java_image image = java_image_new();
	struct java_vm vm = java_image_vm();

	/* At a point, between two that agree, between two that do not, and in a loop. */
	assert_named(&vm, &image, java_image_compiled(16), 0, TAX "31 " PRICE "12 ");
	assert_named(&vm, &image, java_image_compiled(20), 0, TAX "31 " PRICE "12 ");
	assert_named(&vm, &image, java_image_compiled(12), 0, PRICE "0 ");
	assert_named(&vm, &image, java_image_compiled(49), 0, TAX "31 " PRICE "12 ");
	assert_named(&vm, &image, java_image_compiled(60), 0, PRICE "0 ");
	vm.records_all_code = true;
	assert_named(&vm, &image, java_image_compiled(12), 0, TAX "31 " PRICE "12 ");
}

static void code_that_has_been_replaced_gets_no_name(UNUSED void **state)
{
	struct java_image image = java_image_new();
	struct java_vm vm = java_image_vm();
	struct java_reference method = interpreted(&vm, &image);

	image.symbols[0].uses++;
	assert_named(&vm, &image, method, 1, PRICE "10 ");
	image.symbols[0].hash++;
	assert_named(&vm, &image, method, 1, "");

	image.blob.compile_id++;
	assert_named(&vm, &image, java_image_compiled(16), 0, "");
	image.blob.compile_id--;
	image.used = 0;
	assert_named(&vm, &image, java_image_compiled(16), 0, "");
}

static void scopes_that_form_a_circle_leave_the_compiled_method(UNUSED void **state)
{
	struct java_image image = java_image_new();
	struct java_vm vm = java_image_vm();

	image.blob.scopes[4] = 7;
	assert_named(&vm, &image, java_image_compiled(16), 0, PRICE "0 ");
}

static void reading_stops_at_its_limit(UNUSED void **state)
{
	struct java_image image = java_image_new();
	struct java_memory *memory = memory_of(&image, 1);

	assert_int_equal(java_word(memory, AT(used)), 1);
	assert_int_equal(java_word(memory, AT(used) + sizeof(image)), 0);
	assert_true(memory->failed);
	free(memory);
}

static void names_are_the_same_from_run_to_run(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "com/shop/Cart$Item", "com.shop.Cart$Item.run" },
		{ "Cart$1", "Cart$1.run" },
		{ "Cart$$Lambda$14", "Cart$$Lambda.run" },
		{ "Cart$$Lambda$14+0x0000000800c01234", "Cart$$Lambda.run" },
		{ "Cart$$Lambda+0x00007f12a4001234", "Cart$$Lambda.run" },
		{ "java/lang/invoke/LambdaForm$MH+0x0800c0", "java.lang.invoke.LambdaForm$MH.run" },
		{ "a+0xyz", "a+0xyz.run" },
		{ "\xed\xa0\xb5\xed\xb2\xb3", "𝒳.run" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *name = java_function_name(cases[i][0], "run");

		assert_string_equal(name, cases[i][1]);
		free(name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interpreted_frame_has_the_line_of_its_bytecode),
		cmocka_unit_test(a_leaf_gets_only_the_calls_that_are_certain),
		cmocka_unit_test(code_that_has_been_replaced_gets_no_name),
		cmocka_unit_test(scopes_that_form_a_circle_leave_the_compiled_method),
		cmocka_unit_test(reading_stops_at_its_limit),
		cmocka_unit_test(names_are_the_same_from_run_to_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
