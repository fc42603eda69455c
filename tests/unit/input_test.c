#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "base/input.h"

#include <cmocka.h>

#define SIZE 700000

enum form {
	PLAIN = 0,
	PIPED = 1,
	GZIPPED = 2
};

static u8 byte_at(u64 offset)
{
	return (u8)(offset * offset >> 7);
}

/* Gzipped, it is two members. */
static void write_contents(int fd, bool gzipped)
{
	for (u64 start = 0; start < SIZE; start += SIZE / 2) {
		gzFile out = gzdopen(dup(fd), gzipped ? "w1" : "wT");

		for (u64 i = start; i < start + SIZE / 2; i++)
			gzputc(out, byte_at(i));
		gzclose(out);
	}
}

static struct input *open_descriptor(int fd)
{
	struct input *input;
	char path[32];

	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	assert_int_equal(input_open(path, &input, NULL), 0);
	close(fd);
	assert_int_equal(input_inflate(input, NULL), 0);
	return input;
}

static struct input *open_form(int form)
{
	int ends[2];

	if (!(form & PIPED)) {
		ends[0] = memfd_create("input", 0);
		write_contents(ends[0], form & GZIPPED);
		return open_descriptor(ends[0]);
	}
	assert_int_equal(pipe(ends), 0);
	if (!fork()) {
		close(ends[0]);
		write_contents(ends[1], form & GZIPPED);
		_exit(0);
	}
	close(ends[1]);
	return open_descriptor(ends[0]);
}

static void expect_read(struct input *input, size_t size)
{
	u64 offset = input_offset(input);
	const u8 *data;
	ssize_t got = input_read(input, size, &data, NULL);

	assert_int_equal(got, MIN_OF(size, SIZE - offset));
	for (ssize_t i = 0; i < got; i += 1 + i / 50)
		assert_int_equal(data[i], byte_at(offset + (u64)i));
}

static void test_every_form_reads_the_same(void **state UNUSED)
{
	for (int form = PLAIN; form <= (PIPED | GZIPPED); form++) {
		struct input *input = open_form(form);

		assert_int_equal(input_seekable(input), form == PLAIN);
		expect_read(input, 3);
		expect_read(input, 200000);
		assert_int_equal(input_seek(input, 400001, NULL), 0);
		expect_read(input, 10);
		assert_int_equal(input_seek(input, 5, NULL), form == PLAIN ? 0 : -ESPIPE);
		/* A size from a hostile file costs only what is there. */
		expect_read(input, (size_t)1 << 60);
		expect_read(input, 1);
		assert_false(input_was_cut(input));
		input_free(input);
		wait(NULL);
	}
}

static void test_any_form_can_be_made_seekable(void **state UNUSED)
{
	for (int form = PLAIN; form <= (PIPED | GZIPPED); form++) {
		struct input *input = open_form(form);

		expect_read(input, 7);
		assert_int_equal(input_make_seekable(input, NULL), 0);
		assert_int_equal(input_size(input), SIZE);
		expect_read(input, 7);
		assert_int_equal(input_seek(input, SIZE + 5, NULL), 0);
		assert_int_equal(input_offset(input), SIZE);
		assert_int_equal(input_seek(input, 300000, NULL), 0);
		expect_read(input, SIZE);
		input_free(input);
		wait(NULL);
	}
}

static void test_gzip_that_is_cut_or_damaged(void **state UNUSED)
{
	int cut = memfd_create("cut", 0), damaged = memfd_create("damaged", 0);
	struct ktally_error err;
	struct input *input;
	const u8 *data;

	write_contents(cut, true);
	assert_int_equal(ftruncate(cut, lseek(cut, 0, SEEK_CUR) * 3 / 4), 0);
	input = open_descriptor(cut);
	assert_in_range(input_read(input, SIZE, &data, NULL), SIZE / 2, SIZE - 1);
	assert_true(input_was_cut(input));
	input_free(input);

	write_contents(damaged, true);
	assert_int_equal(pwrite(damaged, "\xff", 1, 10), 1);
	input = open_descriptor(damaged);
	assert_int_equal(input_read(input, SIZE, &data, &err), -EBADMSG);
	assert_non_null(strstr(err.message, "offset 11: the gzip data is damaged"));
	input_free(input);
}

static void test_what_cannot_be_opened(void **state UNUSED)
{
	struct ktally_error err;
	struct input *input;

	assert_int_equal(input_open("tests/absent", &input, &err), -ENOENT);
	assert_string_equal(err.message, "cannot open tests/absent: No such file or directory");
	assert_int_equal(input_open("/", &input, &err), -EISDIR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_form_reads_the_same),
		cmocka_unit_test(test_any_form_can_be_made_seekable),
		cmocka_unit_test(test_gzip_that_is_cut_or_damaged),
		cmocka_unit_test(test_what_cannot_be_opened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
