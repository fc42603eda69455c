/* What ktally finds in real builds of Perl, against their own headers; and the names of frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "bpf/runtimes/perl/types.h"
#include "interpreter_check.h"
#include "runtimes/perl/perl.h"

/* The layout of the binary that has a program's interpreter. */
static struct runtime_layout layout_of_program(const char *program)
{
	return runtime_layout_of(&perl_runtime,
				 shell_output("'%s' -e 'open M, q(/proc/self/maps); "
					      "print +(map(m{(/.*/libperl.so)$}, <M>), $^X)[0]'",
					      program));
}

static void check_build(const char *folder)
{
	struct runtime_layout layout;
	struct perl_layout perl;
	char program[4200];

	snprintf(program, sizeof(program), "%s/bin/perl", folder);
	layout = layout_of_program(program);
	assert_true(layout.readable);
	assert_string_equal(layout.version, shell_output("'%s' -e 'printf q(%%vd), $^V'", program));
	memcpy(&perl, layout.words, sizeof(perl));
	shell_output("H=$('%s' -MConfig -e 'print $Config{archlibexp}') && for form in THREADED "
		     "UNTHREADED; do gcc -w -fsyntax-only -D_GNU_SOURCE -D$form -I. -I\"$H/CORE\" "
		     "-Itests/workloads/perl/include -DPLACE=%u -DHASH_EXTRAS=%u -DSLAB_SLOTS=%u "
		     "tests/workloads/perl/offsets.c || exit; done",
		     program, perl.interpreter_place, perl.hash_extras, perl.slab_slots);
	for (size_t i = 0; i < ARRAY_SIZE(perl.entries); i++)
		assert_int_not_equal(perl.entries[i].parts[0].size, 0);
}

static void the_oldest_and_the_newest_match_their_headers(UNUSED void **state)
{
	check_build(runtime_folder("perl-5.32", true));
	check_build(runtime_folder("perl-5.44", true));
}

static void debians_does_too(UNUSED void **state)
{
	check_build("/usr");
}

static void assert_frame(u16 kind, const char *scope, const char *name, const char *expected)
{
	const char *frame = named_frame(&perl_runtime, kind, scope, name, "a.pl");

	assert_string_equal(frame ? frame : "refused", expected);
}

static void frames_are_named_as_perl_writes_them(UNUSED void **state)
{
	assert_frame(PERL_CODE_SUB, "A::B", "c", "A::B::c a.pl:7");
	assert_frame(PERL_CODE_SUB, "", "lexical", "lexical a.pl:7");
	assert_frame(PERL_CODE_SUB, "店", "caf\xe9", "店::café a.pl:7");
	assert_frame(PERL_CODE_REQUIRE, "", "A/B.pm", "(require A/B.pm) a.pl:7");
	assert_frame(PERL_CODE_REQUIRE, "", "", "(require) a.pl:7");
	assert_frame(PERL_CODE_DEFER, "", "", "(defer) a.pl:7");
	assert_frame(PERL_CODE_SUB, "A", "", "refused");
	assert_frame(PERL_CODE_DEFER + 1, "A", "c", "refused");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_oldest_and_the_newest_match_their_headers),
		cmocka_unit_test(debians_does_too),
		cmocka_unit_test(frames_are_named_as_perl_writes_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
