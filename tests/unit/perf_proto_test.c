/* PerfDataProto, encoded by hand so that the field numbers are checked too. */
#include "perf_file.h"

static void put_varint(struct bytes *out, u64 value)
{
	do {
		u8 byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);

		bytes_put(out, &byte, 1);
		value >>= 7;
	} while (value);
}

/* Pairs of a field's number and its value. */
static struct bytes numbers(const u64 *pairs, size_t size)
{
	struct bytes message = { 0 };

	for (size_t i = 0; i < size; i += 2) {
		put_varint(&message, pairs[i] << 3);
		put_varint(&message, pairs[i + 1]);
	}
	return message;
}

#define NUMBERS(...)                                                                               \
	numbers((const u64[]){ __VA_ARGS__ }, ARRAY_SIZE(((const u64[]){ __VA_ARGS__ })))
#define EMPTY ((struct bytes){ .failed = false })

/* Takes both messages, and returns the first with the second as a field. */
static struct bytes with(struct bytes message, u64 field, struct bytes inner)
{
	put_varint(&message, field << 3 | 2);
	put_varint(&message, inner.data.count);
	bytes_put(&message, inner.data.items, inner.data.count);
	vec_free(&inner.data);
	return message;
}

static struct bytes text(const char *value)
{
	struct bytes bytes = { 0 };

	bytes_put(&bytes, value, strlen(value));
	return bytes;
}

static struct bytes with_record(struct bytes file, u64 misc, u64 field, struct bytes body)
{
	return with(file, 2, with(with(EMPTY, 1, NUMBERS(2, misc)), field, body));
}

static struct bytes recording(void)
{
	struct bytes file = EMPTY;

	file = with(
		file, 1,
		with(with(EMPTY, 1, NUMBERS(1, 1, 2, 112, 3, 0, 4, 250, 39, 1)), 2, text("\x0b")));
	file = with(file, 1, with(NUMBERS(2, 12), 1, NUMBERS(1, 0, 4, 4000, 18, 1)));
	file = with_record(file, PERF_RECORD_MISC_COMM_EXEC, 4, NUMBERS(1, 7, 2, 7, 4, 0xc0ffee));
	file = with_record(file, IN_USER, 2,
			   with(NUMBERS(1, 7, 2, 7, 3, 0x100, 4, 0x10, 5, 0), 6, text("/app")));
	file = with_record(file, IN_USER, 2, NUMBERS(1, 7, 2, 7, 3, 0x200, 4, 0x10, 7, 0xabc));
	file = with_record(file, 0, 5, NUMBERS(1, 8, 2, 7, 3, 8, 4, 7, 5, 15));
	file = with_record(
		file, IN_USER, 3,
		with(NUMBERS(1, 0x101, 2, 8, 3, 8, 4, 20, 5, 0xadd, 6, 12, 8, 9, 9, 0, 11,
			     PERF_CONTEXT_USER, 11, 0x101, 11, 0x102, 15, 0x33, 16, 0x5c),
		     12, NUMBERS(1, 0xf0, 2, 0x70)));
	file = with_record(file, IN_USER, 3, NUMBERS(1, 0x103, 2, 7, 4, 10, 6, 11));
	file = with_record(file, IN_USER, 3, NUMBERS(1, 0x104, 2, 7, 6, 13));
	file = with_record(file, 0, 6, NUMBERS(1, 11, 2, 9));
	file = with_record(file, 0, 14, with(NUMBERS(1, 2), 2, NUMBERS(1, 7, 3, 30, 4, 11)));
	file = with_record(file, 0, 9, NUMBERS(1, 8, 2, 7, 3, 8, 4, 7, 5, 40));
	file = with(file, 7, with(with(NUMBERS(1, IN_USER), 3, text("iiii")), 4, text("/app")));
	file = with(file, 7, with(NUMBERS(1, IN_USER, 5, 0xabc, 6, 2), 3, text("hh")));
	file = with(file, 10, with(EMPTY, 2, text("cpu-clock")));
	file = with(file, 10, with(EMPTY, 2, text("cycles")));
	return with(file, 13,
		    with(with(EMPTY, 3, with(EMPTY, 1, text("6.2"))), 8,
			 with(EMPTY, 1, text("perf record"))));
}

static void test_a_whole_recording(void **state UNUSED)
{
	for (int from_pipe = 0; from_pipe < 2; from_pipe++)
		expect_events(
			&(struct perf_file){ .whole = recording() },
			&(struct transcript){ .with_header = true, .from_pipe = from_pipe },
			"event cpu-clock cpu\nevent cycles events\n"
			"perf-version:6.2\nperf-command:perf record\n"
			"0 7 comm c0ffee exec\n"
			"0 7 mmap 100+10@0 /app 69696969\n0 7 mmap 200+10@0 abc 6868\n"
			"15 8 fork 7\n"
			"20 8 sample 1 1x9 user=101,102 cpu=0 address=add branch=f0>70 latency=33 "
			"source=5c\n"
			"10 7 sample 0 1x250 ip=103\n30 7 lost 0 2x500\n40 8 exit 7\n"
			"warning: it: left out 1 samples that belong to none of its events\n");
}

static void test_later_fields(void **state UNUSED)
{
	struct bytes file = with(EMPTY, 1, with(EMPTY, 1, NUMBERS(1, 1, 2, 112)));

	file = with_record(file, 0, 24, with(NUMBERS(1, 0xc9), 2, text("/a/b")));
	file = with_record(file, IN_USER, 2,
			   with(with(NUMBERS(1, 7, 2, 7, 3, 0x100, 4, 0x10), 6, text("/app")), 17,
				text("c0ffee0000000000")));
	file = with_record(file, IN_USER, 3,
			   with(NUMBERS(1, 0x101, 2, 7, 20, 0xc9, 22, 0x1000, 23, 0x200000), 26,
				NUMBERS(1, 0x11, 2, 0x22, 3, 0x33)));
	expect_events(&(struct perf_file){ .whole = file }, NULL,
		      "0 0 cgroup c9 /a/b\n0 7 mmap 100+10@0 /app c0ffee00\n"
		      "0 7 sample 0 1x1 ip=101 cgroup=c9 cache=11 latency=22 data_page=1000 "
		      "code_page=200000\n");
}

static void test_cut_and_damaged(void **state UNUSED)
{
	struct bytes start = with(EMPTY, 1, with(EMPTY, 1, NUMBERS(1, 1, 2, 112)));
	struct perf_file cut = { 0 }, damaged = { 0 };

	bytes_put(&damaged.whole, start.data.items, start.data.count);
	bytes_put(&damaged.whole, "\x12\x02\x1a\x7f", 4);
	expect_events(
		&damaged, NULL,
		"error: it is damaged at offset 8: a field of the PerfDataProto is malformed\n");
	cut.whole = with_record(with_record(start, IN_USER, 3, NUMBERS(1, 0xa)), IN_USER, 3,
				NUMBERS(1, 0xb));
	cut.whole.data.count--;
	expect_events(&cut, NULL,
		      "0 0 sample 0 1x1 ip=a\n"
		      "warning: it is cut short at offset 18; using all that is whole before it\n");
}

static void test_other_protocol_buffers_are_not_taken_for_it(void **state UNUSED)
{
	struct bytes others[] = {
		/* A pprof profile, and Perfetto's ftrace bundles with and without events. */
		with(EMPTY, 1, NUMBERS(1, 1, 2, 2)),
		with(EMPTY, 1, with(EMPTY, 1, with(NUMBERS(1, 0), 2, NUMBERS(1, 5)))),
		with(EMPTY, 1, with(with(EMPTY, 1, NUMBERS(1, 0, 3, 1)), 10, EMPTY)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		assert_false(perf_proto_detect(others[i].data.items, others[i].data.count));
		vec_free(&others[i].data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_whole_recording),
		cmocka_unit_test(test_later_fields),
		cmocka_unit_test(test_cut_and_damaged),
		cmocka_unit_test(test_other_protocol_buffers_are_not_taken_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
