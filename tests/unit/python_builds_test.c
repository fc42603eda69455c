/*
 * What ktally finds in real builds of CPython, against their own headers, symbols and line numbers;
 * and in small look-alikes. Runs from the top of the source tree. tools/runtimes gets the builds.
 */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/text.h"
#include "binaries/elf_file.h"
#include "bpf/runtimes/python/types.h"
#include "runtimes/python/code.h"
#include "runtimes/python/python.h"

#define WORKLOADS "tests/workloads/python/"
#define LOOK_ALIKE "gcc -nostdlib -fPIC -o \"$SCRATCH\" " WORKLOADS "exports.c "

static const char *const builds[] = { "3.8",  "3.9",   "3.10", "3.11",	"3.12",
				      "3.13", "3.13t", "3.14", "3.14t", "3.15" };
static char scratch[4096];

/* Starts a shell command. $BUILD is the folder of the build in use, and $SCRATCH a file's name. */
static FILE *start(const char *command)
{
	FILE *output = popen(command, "r"); // NOLINT(cert-env33-c)

	assert_non_null(output);
	return output;
}

static void read_output(const char *command, char *text, size_t room)
{
	FILE *output = start(command);

	text[fread(text, 1, room - 1, output)] = '\0';
	assert_int_equal(pclose(output), 0);
}

static u64 read_number(FILE *input, int base)
{
	char word[32];

	assert_int_equal(fscanf(input, "%31s", word), 1);
	return strtoull(word, NULL, base);
}

static void use_build(const char *name)
{
	const char *cache = getenv("RUNTIME_CACHE"), *ci = getenv("CI");
	char folder[4096];

	snprintf(folder, sizeof(folder), "%s/python-%s", cache ? cache : "build/runtimes", name);
	setenv("BUILD", folder, 1);
	if (!access(folder, X_OK))
		return;
	print_message("needs %s: run tools/runtimes\n", folder);
	if (ci && !strcmp(ci, "true"))
		fail();
	skip();
}

/* Examines the file that a command leaves in $SCRATCH. */
static int detect(const char *command, struct runtime_layout *layout)
{
	int fd, status;
	Elf *elf;

	unlink(scratch);
	assert_int_equal(pclose(start(command)), 0);
	fd = open(scratch, O_RDONLY | O_CLOEXEC);
	elf = elf_file_begin(fd);
	assert_non_null(elf);
	*layout = (struct runtime_layout){ 0 };
	status = python_runtime.detect(elf, fd, layout);
	elf_end(elf);
	close(fd);
	return status;
}

static void assert_detected(const char *command, const char *version, bool readable)
{
	struct runtime_layout layout;

	assert_int_equal(detect(command, &layout), 0);
	assert_string_equal(layout.version, version);
	assert_int_equal(layout.readable, readable);
}

static struct python_layout layout_of_build(struct runtime_layout *layout)
{
	struct python_layout python;

	assert_int_equal(detect("strip -o \"$SCRATCH\" \"$BUILD/bin/python\"", layout), 0);
	assert_true(layout->readable);
	memcpy(&python, layout->words, sizeof(python));
	return python;
}

static void assert_offset(const char *listing, const char *name, u64 found)
{
	char start_of_line[64];
	const char *line;
	u64 expected;

	snprintf(start_of_line, sizeof(start_of_line), "\n%s ", name);
	line = strstr(listing, start_of_line);
	expected = line ? strtoull(line + strlen(start_of_line), NULL, 10) : 0;
	if (found != expected)
		fail_msg("%s: %s is %lu, not %lu", getenv("BUILD"), name, expected, found);
}

static void assert_offsets(const struct python_layout *layout)
{
	char listing[2048] = "\n";

	read_output("rm \"$SCRATCH\" && gcc -w -I \"$BUILD\"/include/python3* -o "
		    "\"$SCRATCH\" " WORKLOADS "offsets.c && \"$SCRATCH\"",
		    listing + 1, sizeof(listing) - 1);
#define CHECK(field) assert_offset(listing, #field, layout->field)
	CHECK(minor), CHECK(str_kind_shift);
	CHECK(thread_id), CHECK(thread_frame), CHECK(thread_cframe);
	CHECK(cframe_frame), CHECK(cframe_previous);
	CHECK(frame_previous), CHECK(frame_code), CHECK(frame_position), CHECK(frame_owner);
	CHECK(frame_tlbc_index);
	CHECK(code_first_line), CHECK(code_version), CHECK(code_file), CHECK(code_name);
	CHECK(code_lines), CHECK(code_first_traceable), CHECK(code_bytecode), CHECK(code_tlbc);
	CHECK(object_type), CHECK(type_name);
	CHECK(str_length), CHECK(str_state), CHECK(str_ascii_data), CHECK(str_other_data);
	CHECK(bytes_size), CHECK(bytes_data);
	assert_int_equal(layout->tls_size != 0, layout->minor >= 15);
}

/* In these builds, an address in the code is also its offset in the file. */
static void assert_loop(const struct runtime_layout *layout)
{
	FILE *parts = start("nm -S \"$BUILD/bin/python\" | "
			    "awk '$4 ~ /^_PyEval_EvalFrameDefault(.cold)?$/ { print $1, $2 }'");

	for (int part = 0; part < 2; part++) {
		u64 first = read_number(parts, 16), end = first + read_number(parts, 16);

		assert_false(python_runtime.is_anchor(layout, first - 1));
		assert_true(python_runtime.is_anchor(layout, first));
		assert_true(python_runtime.is_anchor(layout, end - 1));
		assert_false(python_runtime.is_anchor(layout, end));
	}
	assert_int_equal(pclose(parts), 0);
}

static void stripped_builds_give_their_version_offsets_and_loop(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct runtime_layout layout;
		struct python_layout python;
		char version[64];

		use_build(builds[i]);
		python = layout_of_build(&layout);
		read_output(
			"\"$BUILD/bin/python\" -ISc 'import sys; print(sys.version.split()[0] + "
			"\" free-threaded\" * (\"t\" in sys.abiflags), end=\"\")'",
			version, sizeof(version));
		assert_string_equal(layout.version, version);
		assert_offsets(&python);
		assert_loop(&layout);
	}
}

static void lines_are_those_of_the_interpreter(UNUSED void **state)
{
	static char hex[65536];
	static u8 table[sizeof(hex) / 2];

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		u8 minor = (u8)strtoul(builds[i] + 2, NULL, 10);
		u64 checked = 0;
		FILE *input;

		use_build(builds[i]);
		input = start("\"$BUILD/bin/python\" -IS " WORKLOADS "line_tables.py");
		while (fscanf(input, "%31s", hex) == 1) {
			u32 first_line = (u32)strtoul(hex, NULL, 10), count;
			size_t size;

			assert_int_equal(fscanf(input, "%65535s", hex), 1);
			size = text_from_hex(hex + 1, table, sizeof(table));
			count = (u32)read_number(input, 10);
			for (u32 at = 0; at < count; at++, checked++)
				assert_int_equal(python_line(minor, table, size, first_line,
							     (minor <= 9 ? 2 * at : at) + 1),
						 read_number(input, 10));
		}
		assert_int_equal(pclose(input), 0);
		assert_true(checked > 10000);
	}
}

static void an_old_build_is_known_but_not_readable(UNUSED void **state)
{
	struct runtime_layout layout;

	use_build("3.7");
	assert_int_equal(detect("cp \"$BUILD/bin/python\" \"$SCRATCH\"", &layout), 0);
	assert_memory_equal(layout.version, "3.7.", 4);
	assert_false(layout.readable);
}

static void exports_are_found_by_either_hash_table(UNUSED void **state)
{
	assert_detected(LOOK_ALIKE "-shared -s -Wl,--hash-style=gnu", "3.12.1", true);
	assert_detected(LOOK_ALIKE "-shared -s -Wl,--hash-style=sysv", "3.12.1", true);
}

static void a_program_that_exports_nothing_is_found_by_its_section(UNUSED void **state)
{
	assert_detected(LOOK_ALIKE "-static -e 0 -DVERSION=0x030f00f0 -DPREVIOUS=16", "3.15.0",
			false);
	assert_detected(LOOK_ALIKE "-static -e 0 -DVERSION=0x030f00f0", "3.15.0", true);
	assert_detected(LOOK_ALIKE "-static -e 0 -DVERSION=0x030f00f0 -s", "3.15.0", true);
}

static void what_cannot_be_vouched_for_is_not_readable(UNUSED void **state)
{
	assert_detected(LOOK_ALIKE "-shared -DVERSION=0x031000f0", "3.16.0", false);
	assert_detected(LOOK_ALIKE "-shared -DVERSION=0x040c00f0", "4.12.0", false);
	assert_detected(LOOK_ALIKE "-shared -DVERSION=0x030c00b4", "3.12.0b4", false);
	assert_detected(LOOK_ALIKE "-shared -DVERSION=0x030c00c1", "3.12.0rc1", true);
	assert_detected(LOOK_ALIKE "-shared -DCODE_SIZE=208", "3.12.1", false);
	assert_detected(LOOK_ALIKE "-shared -m32", "3.12.1", false);
}

#define OLD(text, marker) LOOK_ALIKE "-shared -DTEXT='\"" text "\"' -DMARKER=" #marker

static void an_old_version_needs_its_functions_and_its_text_to_agree(UNUSED void **state)
{
	assert_detected(OLD("3.9.2", PyFrame_GetCode), "3.9.2", true);
	assert_detected(OLD("/opt/3.8.10+", PyConfig_Read), "3.8.10+", true);
	assert_detected(OLD("3.10.0rc2", Py_NewRef), "3.10.0rc2", true);
	assert_detected(OLD("3.10.0a7", Py_NewRef), "3.10.0a7", false);
	assert_detected(OLD("3.10.0a1", PyFrame_GetCode), "", false);
	assert_detected(OLD("13.9.2", PyFrame_GetCode), "", false);
	assert_detected(OLD("2.7.18", PyString_FromString), "2.7.18", false);
}

static void a_user_of_libpython_is_no_interpreter(UNUSED void **state)
{
	struct runtime_layout layout;

	assert_int_equal(detect("cp /bin/sh \"$SCRATCH\"", &layout), -ENOENT);
	/* The linker gives this one a copy of the variable, and a stub for the function. */
	assert_int_equal(
		detect(LOOK_ALIKE
		       "-shared && mv \"$SCRATCH\" \"$SCRATCH.so\" && echo '"
		       "extern long PyCode_Type; void PyEval_EvalFrameEx(void); "
		       "long main(void) { return PyCode_Type + (long)PyEval_EvalFrameEx; }' | "
		       "gcc -w -fno-pie -no-pie -o \"$SCRATCH\" -xc - -xnone \"$SCRATCH.so\" && "
		       "rm \"$SCRATCH.so\"",
		       &layout),
		-ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stripped_builds_give_their_version_offsets_and_loop),
		cmocka_unit_test(lines_are_those_of_the_interpreter),
		cmocka_unit_test(an_old_build_is_known_but_not_readable),
		cmocka_unit_test(exports_are_found_by_either_hash_table),
		cmocka_unit_test(a_program_that_exports_nothing_is_found_by_its_section),
		cmocka_unit_test(what_cannot_be_vouched_for_is_not_readable),
		cmocka_unit_test(an_old_version_needs_its_functions_and_its_text_to_agree),
		cmocka_unit_test(a_user_of_libpython_is_no_interpreter),
	};
	const char *folder = getenv("TMPDIR");
	int status;

	snprintf(scratch, sizeof(scratch), "%s/python-XXXXXX", folder ? folder : "/tmp");
	if (close(mkstemp(scratch)) || setenv("SCRATCH", scratch, 1))
		return 1;
	status = cmocka_run_group_tests(tests, NULL, NULL);
	unlink(scratch);
	return status;
}
