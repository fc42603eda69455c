/* What ktally finds in real builds of PHP, against their own headers; and the names of frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "bpf/named_code_types.h"
#include "bpf/runtimes/php/types.h"
#include "interpreter_check.h"
#include "runtimes/php/php.h"

static void check_build(const char *program, const char *headers)
{
	struct runtime_layout layout = runtime_layout_of(&php_runtime, program);
	struct php_layout php;

	assert_true(layout.readable);
	assert_string_equal(layout.version, shell_output("'%s' -nr 'echo PHP_VERSION;'", program));
	memcpy(&php, layout.words, sizeof(php));
	shell_output("H='%s' && gcc -w -fsyntax-only -D_GNU_SOURCE -I. -I\"$H\" -I\"$H/main\" "
		     "-I\"$H/Zend\" -I\"$H/TSRM\" -DLAYOUT=%u,%u,%u,%u,%u,%u,%u,%u "
		     "tests/workloads/php/offsets.c",
		     headers, php.globals_frame, php.function_op_count, php.function_ops,
		     php.function_file, php.function_start_line, php.generator_frame,
		     php.generator_delegate, php.generator_placeholder);
	assert_int_not_equal(php.loop.parts[0].size, 0);
}

static void check_conda_build(const char *build, bool needed_in_ci)
{
	const char *folder = runtime_folder(build, needed_in_ci);
	char program[4200], headers[4200];

	snprintf(program, sizeof(program), "%s/bin/php", folder);
	snprintf(headers, sizeof(headers), "%s/include/php", folder);
	check_build(program, headers);
}

static void the_oldest_and_the_newest_match_their_headers(UNUSED void **state)
{
	check_conda_build("php-7.4", true);
	check_conda_build("php-8.5", true);
}

static void those_between_them_do_too(UNUSED void **state)
{
	check_conda_build("php-8.0", false);
	check_conda_build("php-8.1", false);
}

static void debians_does_too(UNUSED void **state)
{
	check_build("/usr/bin/php8.2", "/usr/include/php/20220829");
}

static void assert_frame(u16 kind, const char *scope, const char *name, const char *file,
			 const char *expected)
{
	const char *frame = named_frame(&php_runtime, kind, scope, name, file);

	assert_string_equal(frame ? frame : "refused", expected);
}

static void frames_are_named_as_php_writes_them(UNUSED void **state)
{
	assert_frame(PHP_CODE_FUNCTION, "A\\B", "c", "/d.php", "A\\B::c /d.php:7");
	assert_frame(PHP_CODE_FUNCTION, "", "usort", "", "usort :0");
	assert_frame(PHP_CODE_MAIN, "", "", "/d.php", "{main} /d.php:7");
	assert_frame(PHP_CODE_INCLUDE, "", "", "/c/d.php", "{include:d.php} /c/d.php:7");
	assert_frame(PHP_CODE_INCLUDE, "", "", "", "{include} :0");
	assert_frame(PHP_CODE_FUNCTION, "A", "", "/d.php", "refused");
	assert_frame(PHP_CODE_EVAL + 1, "A", "c", "/d.php", "refused");
}

static void names_become_valid_utf8(UNUSED void **state)
{
	char name[NAMED_MAX_NAME_SIZE + 1] = "", expected[sizeof(name) + 8];

	assert_frame(PHP_CODE_FUNCTION, "", "caf\xe9s", "/\xff", "caf\uFFFDs /\uFFFD:7");
	/* The limit has cut the last character in two. */
	memset(name, 'a', NAMED_MAX_NAME_SIZE - 1);
	snprintf(expected, sizeof(expected), "%s :0", name);
	name[NAMED_MAX_NAME_SIZE - 1] = '\xc3';
	assert_frame(PHP_CODE_FUNCTION, "", name, "", expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_oldest_and_the_newest_match_their_headers),
		cmocka_unit_test(those_between_them_do_too),
		cmocka_unit_test(debians_does_too),
		cmocka_unit_test(frames_are_named_as_php_writes_them),
		cmocka_unit_test(names_become_valid_utf8),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
