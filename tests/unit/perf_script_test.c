/* The forms of `perf script` that the installed perf cannot print, and texts that were damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <ktally/ktally.h>

#include "formats/folded.h"
#include "formats/perf_script/fields.h"
#include "formats/perf_script/reader.h"

#define HEADER "app  4000 [001]    10.000000:       1000 cycles: \n"
#define LEAF "\t            1100 leaf+0x1 (/app)\n"
#define MAIN "\t            1200 main+0x2 (/app)\n"
#define SAMPLE HEADER LEAF MAIN "\n"

static char warnings[1000];

static struct span span_of(const char *text)
{
	return (struct span){ (const u8 *)text, (const u8 *)text + strlen(text) };
}

#define SPAN(span) (int)span_size(span), span_size(span) ? (const char *)(span).start : ""

/* `expected` is comm|pid|tid|cpu|period|event|symbol, with -1 for a number that is absent. */
static void assert_header(const char *line, const char *expected)
{
	struct script_frame frame = { 0 };
	struct script_header header;
	char found[300];

	script_parse_header(span_of(line), &header);
	script_parse_frame(header.frame, true, &frame);
	snprintf(found, sizeof(found), "%.*s|%d|%d|%d|%d|%.*s|%.*s", SPAN(header.comm),
		 header.has_pid ? (int)header.pid : -1, header.has_tid ? (int)header.tid : -1,
		 header.has_cpu ? (int)header.cpu : -1, header.has_period ? (int)header.period : -1,
		 SPAN(header.event), SPAN(frame.symbol));
	assert_string_equal(found, expected);
}

static void headers_of_many_versions(UNUSED void **state)
{
	assert_header("java 31912 cpu-clock: ", "java|-1|31912|-1|-1|cpu-clock|");
	assert_header("swapper     0 [002]  13.768806: cycles: ", "swapper|-1|0|2|-1|cycles|");
	assert_header("GC 2    4000/4001    [003]    10.123456789:     250000 cpu_core/cycles/P: ",
		      "GC 2|4000|4001|3|250000|cpu_core/cycles/P|");
	assert_header("Render 1\t40/41 [002] 10.000001: 7 cpu-cycles:",
		      "Render 1|40|41|2|7|cpu-cycles|");
	assert_header("app 42 1.5: 3 cycles:", "app|-1|42|-1|3|cycles|");
	assert_header(":-1    -1/-1    [-01]    10.000000:          1 raw 0x3c: ",
		      ":-1|-1|-1|-1|1|raw 0x3c|");
	assert_header("job 1.5: io  4000    10.000000: cs: ", "job 1.5: io|-1|4000|-1|-1|cs|");
	assert_header("tmux: server  4000 ", "tmux: server|-1|4000|-1|-1||");
	assert_header("kworker/0:1    12 [000] K     2031-04-05 06:07:08.000000    10.000000: cs: ",
		      "kworker/0:1|-1|12|0|-1|cs|");
	assert_header("     app  4000   1    10.000000: cs: ", "app|-1|4000|1|-1|cs|");
	assert_header("12345  4000       1000 cycles: ", "12345|-1|4000|-1|1000|cycles|");
}

static void frames_on_the_header_line(UNUSED void **state)
{
	assert_header("dd 7 1.000000: 9 cycles: 401000 add (/bin/dd)", "dd|-1|7|-1|9|cycles|add");
	assert_header("  app  4000    10.000000: cycles:            401000 f(int) (/app) "
		      "0x1/0x2/P/-/-/0 ",
		      "app|-1|4000|-1|-1|cycles|f(int)");
	assert_header(
		"  app  4000    10.000000: faults:             7000 heap (/app)           401000 f "
		"(/app)         12345000",
		"app|-1|4000|-1|-1|faults|f");
	assert_header("app  4000    10.000000: work:queue: item ffff888003a1c000 function flush",
		      "app|-1|4000|-1|-1|work:queue|");
	assert_header("app  4000    10.000000: block:rq: 8,0 R 4096 () 12 + 8 [app]",
		      "app|-1|4000|-1|-1|block:rq|");
	assert_header("app  4000    10.000000: probe:f: 12 bytes (cached)",
		      "app|-1|4000|-1|-1|probe:f|");
}

static void assert_frame(const char *text, bool expect_binary, const char *expected)
{
	struct script_frame frame;
	char found[300];

	assert_true(script_parse_frame(span_of(text), expect_binary, &frame));
	snprintf(found, sizeof(found), "%.*s|%.*s%s", SPAN(frame.symbol), SPAN(frame.binary),
		 frame.inlined ? "|inlined" : "");
	assert_string_equal(found, expected);
}

static void symbols_and_binaries_with_brackets(UNUSED void **state)
{
	assert_frame("1 f(void (*)(int)) const+0x1f (/a (x86)/b (deleted))", true,
		     "f(void (*)(int)) const|/a (x86)/b (deleted)");
	assert_frame("1 (anonymous namespace)::f (/smile :))", true,
		     "(anonymous namespace)::f|/smile :)");
	assert_frame("1 operator+ (/lib/a.so+0x1234)", true, "operator+|/lib/a.so");
	assert_frame("1 JS:*f (/app/a.js:3) (/tmp/perf-1.map)", true,
		     "JS:*f (/app/a.js:3)|/tmp/perf-1.map");
	assert_frame("1 RegExp:[( ] (app)", true, "RegExp:[( ]|app");
	assert_frame("1 StubRoutines (1)", false, "StubRoutines (1)|");
	assert_frame("1 main.(*T).Run(int)", true, "main.(*T).Run(int)|");
	assert_frame("1 f+0x1 (inlined)", false, "f||inlined");
	assert_frame("1 f (/app) (inlined)", true, "f|/app|inlined");
	assert_frame("1 ([kernel.kallsyms])", false, "|[kernel.kallsyms]");
}

static void note_warning(UNUSED void *context, UNUSED enum ktally_log_level level, const char *text)
{
	snprintf(warnings + strlen(warnings), sizeof(warnings) - strlen(warnings), "%s\n", text);
}

static struct profile *read_text(const char *text)
{
	struct ktally_log log = { note_warning, NULL };
	struct profile *profile;
	struct input *input;

	*warnings = '\0';
	assert_true(perf_script_sniff((const u8 *)text, strlen(text)));
	assert_int_equal(input_from_memory(text, strlen(text), "text", &input, NULL), 0);
	assert_int_equal(perf_script_read(input, &(struct perf_script_options){ .log = &log },
					  &profile, NULL),
			 0);
	input_free(input);
	return profile;
}

/* `warning` is NULL if there must be none. */
static void assert_stacks(const char *text, const char *expected, const char *warning)
{
	struct profile *profile = read_text(text);
	char *folded;
	size_t size;
	FILE *out = open_memstream(&folded, &size);

	assert_int_equal(folded_write(profile, out, NULL), 0);
	fclose(out);
	assert_string_equal(folded, expected);
	if (warning)
		assert_non_null(strstr(warnings, warning));
	else
		assert_string_equal(warnings, "");
	free(folded);
	profile_free(profile);
}

static void texts_as_people_save_them(UNUSED void **state)
{
	assert_stacks("\xef\xbb\xbf" SAMPLE "\xef\xbb\xbf" SAMPLE, "main;leaf 2\n", NULL);
	assert_stacks(HEADER LEAF MAIN HEADER LEAF "\t            1200 main+0x2 (/app)",
		      "main;leaf 2\n", NULL);
	assert_stacks(HEADER "\n" LEAF "\n" MAIN "\n\n\n" HEADER "\n" LEAF "\n" MAIN,
		      "main;leaf 2\n", NULL);
	assert_stacks("app 7 1.000000: cycles:\r1100 leaf (/app)\r1200 main (/app)\r",
		      "main;leaf 1\n", NULL);
	assert_stacks("app 7 cycles:\n 1100 leaf (/app)\n 1200 main (/app)\n", "main;leaf 1\n",
		      NULL);
	assert_stacks("dd \n                    1100 leaf\n                    1200 main\n",
		      "main;leaf 1\n", NULL);
	assert_stacks("# ========\n# captured on : Sat Apr  5 06:07:08 2031\n#\n", "", NULL);
	assert_stacks("cycles:              1200 main\n  app.c:7 insn: 66 0f ef c9\n", "main 1\n",
		      NULL);
	assert_stacks(HEADER "\n" SAMPLE, "[no stack] 1\nmain;leaf 1\n", NULL);
}

static void damage_never_joins_two_stacks(UNUSED void **state)
{
	assert_stacks("Warning:\nCheck IO/CPU overload!\n\n" SAMPLE, "main;leaf 1\n",
		      "skipped 2 lines that belong to no sample, first line 1");
	assert_stacks(MAIN "\n" SAMPLE, "main;leaf 1\n", "first line 1");
	assert_stacks(SAMPLE LEAF MAIN "\n" SAMPLE, "main;leaf 2\n", "first line 5");
	assert_stacks(SAMPLE "app 40\n" LEAF MAIN "\n", "main;leaf 1\n", "first line 5");
	assert_stacks(SAMPLE HEADER LEAF "\t            1200 ma", "main;leaf 1\n",
		      "cut short at line 7");
	assert_stacks(SAMPLE "app  40", "main;leaf 1\n", "cut short at line 5");
}

static void unknown_frames_and_losses(UNUSED void **state)
{
	assert_stacks(HEADER "\t            7000 [unknown] ([unknown])\n"
			     "\t            1150 [unknown] (/lib/a.so)\n" MAIN
			     "\t               0 [unknown] ([unknown])\n\n"
			     "app  4000 [001]    10.000001: PERF_RECORD_LOST lost 12\n",
		      "[lost] 12\nmain;a.so+0x1150;0x0 1\n", NULL);
}

static void binaries_have_their_kinds(UNUSED void **state)
{
	struct profile *profile = read_text(HEADER "\tffffffffc0001000 f ([nf_nat])\n"
						   "\t          5b0415 g (/boot/vmlinux-4.4)\n"
						   "\t    7f0000001000 h (/tmp/perf-7.map)\n" MAIN);
	static const enum mapping_kind kinds[] = { MAPPING_KERNEL, MAPPING_KERNEL, MAPPING_JIT,
						   MAPPING_NATIVE };
	size_t depth;
	const u32 *frames = profile_stack(profile, profile_sample(profile, 1).stack, &depth);

	assert_int_equal(depth, ARRAY_SIZE(kinds));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		assert_int_equal(
			profile_mapping_kind(profile, profile_frame(profile, frames[i]).mapping),
			kinds[i]);
	profile_free(profile);
}

/* The depth of the first sample, in a text with two samples of these depths. */
static size_t first_depth(int first, int second)
{
	struct profile *profile;
	size_t size, depth;
	char *text;
	FILE *out = open_memstream(&text, &size);

	for (int i = 0; i < first + second; i++)
		fputs(i == 0 || i == first ? HEADER MAIN : MAIN, out);
	fclose(out);
	profile = read_text(text);
	profile_stack(profile, profile_sample(profile, 1).stack, &depth);
	profile_free(profile);
	free(text);
	return depth;
}

static void a_stack_at_the_depth_limit_is_marked(UNUSED void **state)
{
	assert_int_equal(first_depth(126, 1), 126);
	assert_int_equal(first_depth(127, 1), 128);
	assert_int_equal(first_depth(127, 200), 127);
}

static void other_texts_are_not_taken_for_it(UNUSED void **state)
{
	static const char *const texts[] = {
		"main                       5\n",
		"main;work 1000000000000000\n",
		"main; 00007f0000401234 5\n",
		"\tadd 12\n",
		"java 12/13;Thread: run;f (/a) 3\n",
		"main;release 1.2: notes 3\n",
		" 50.00%  app  [.] f\n   |\n   ---f\n      main\n                     0\n",
		"Changes in 1.2:\n  * add a switch\n",
		"     1: 0000000000001000    12 FUNC    GLOBAL DEFAULT   14 main\n",
		"main;step 2 1.5: load 3\n",
		"main                     10 30\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		if (perf_script_sniff((const u8 *)texts[i], strlen(texts[i])))
			fail_msg("%s", texts[i]);
	}
}

static void the_library_reads_it(UNUSED void **state)
{
	static const char text[] = "a 7/7 1.000000: cs:\n" MAIN "b 8/9 2.000000: cs:\n" MAIN;
	struct ktally_options options = { .size = sizeof(options), .flags = KTALLY_SPLIT };
	struct ktally_profiles *profiles;

	assert_int_equal(ktally_convert_buffer(text, strlen(text), &options, &profiles, NULL), 0);
	assert_int_equal(ktally_profiles_count(profiles), 2);
	assert_int_equal(ktally_profiles_get(profiles, 1)->pid, 8);
	ktally_profiles_free(profiles);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(headers_of_many_versions),
		cmocka_unit_test(frames_on_the_header_line),
		cmocka_unit_test(symbols_and_binaries_with_brackets),
		cmocka_unit_test(texts_as_people_save_them),
		cmocka_unit_test(damage_never_joins_two_stacks),
		cmocka_unit_test(unknown_frames_and_losses),
		cmocka_unit_test(binaries_have_their_kinds),
		cmocka_unit_test(a_stack_at_the_depth_limit_is_marked),
		cmocka_unit_test(other_texts_are_not_taken_for_it),
		cmocka_unit_test(the_library_reads_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
