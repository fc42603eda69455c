/* What libktally tells of each profile of a Perfetto trace. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <ktally/ktally.h>
#include <string.h>

#include "base/util.h"

/* Protobuf for numbers below 128 and messages shorter than that. */
#define SIZE(...) sizeof((u8[]){ __VA_ARGS__ })
#define TAG(field, type) ((((field) << 3 | (type)) & 127) | 128), (field) >> 4
#define NUMBER(field, value) TAG(field, 0), value
#define MESSAGE(field, ...) TAG(field, 2), SIZE(__VA_ARGS__), __VA_ARGS__

#define PACKET(...) MESSAGE(1, NUMBER(10, 1), __VA_ARGS__)
#define CLOCK(id, time) MESSAGE(1, NUMBER(1, id), NUMBER(2, time))
#define SAMPLE(pid, time) PACKET(NUMBER(8, time), MESSAGE(66, NUMBER(2, pid), NUMBER(4, 1)))
#define DUMP(pid, time, heap, bytes)                                                               \
	PACKET(MESSAGE(37, MESSAGE(5, NUMBER(1, pid), NUMBER(9, time), MESSAGE(11, heap),          \
				   MESSAGE(2, NUMBER(1, 1), NUMBER(2, bytes)))))

/* Heap dumps are stamped 100 ns before trace time. */
static const u8 trace[] = {
	PACKET(MESSAGE(6, CLOCK(4, 0), CLOCK(6, 100))),
	PACKET(NUMBER(13, 1),
	       MESSAGE(12, MESSAGE(6, NUMBER(1, 1)), MESSAGE(7, NUMBER(1, 1), NUMBER(2, 1)))),
	SAMPLE(9, 20),
	SAMPLE(8, 30),
	SAMPLE(9, 10),
	DUMP(7, 1, 'a', 16),
	DUMP(7, 1, 'b', 32),
	DUMP(7, 2, 'a', 48),
	PACKET(NUMBER(8, 55),
	       MESSAGE(56, NUMBER(1, 6), MESSAGE(2, NUMBER(1, 1)), MESSAGE(7, NUMBER(1, 1)))),
};

struct expected {
	u32 pid;
	const char *heap;
	u64 first, last;
};

static void expect(struct ktally_options options, const struct expected *wanted, size_t count)
{
	struct ktally_profiles *profiles;

	options.size = sizeof(options);
	assert_int_equal(ktally_convert_buffer(trace, sizeof(trace), &options, &profiles, NULL), 0);
	assert_int_equal(ktally_profiles_count(profiles), count);
	for (size_t i = 0; i < count; i++) {
		const struct ktally_profile *profile = ktally_profiles_get(profiles, i);

		assert_int_equal(profile->type, options.type);
		assert_int_equal(profile->pid, wanted[i].pid);
		assert_string_equal(profile->heap_name, wanted[i].heap);
		assert_int_equal(profile->first_time_ns, wanted[i].first);
		assert_int_equal(profile->last_time_ns, wanted[i].last);
		assert_non_null(memmem(profile->data, profile->size, "count", strlen("count")));
	}
	ktally_profiles_free(profiles);
}

static void test_split_profiles_tell_what_they_are(UNUSED void **state)
{
	expect((struct ktally_options){ .flags = KTALLY_SPLIT, .type = KTALLY_TYPE_PERF },
	       (struct expected[]){ { 8, "", 30, 30 }, { 9, "", 10, 20 } }, 2);
	expect((struct ktally_options){ .flags = KTALLY_SPLIT, .type = KTALLY_TYPE_HEAP },
	       (struct expected[]){
		       { 7, "a", 101, 101 }, { 7, "b", 101, 101 }, { 7, "a", 102, 102 } },
	       3);
	expect((struct ktally_options){ .flags = KTALLY_SPLIT, .type = KTALLY_TYPE_JAVA_HEAP },
	       &(struct expected){ 6, "", 55, 55 }, 1);
}

static void test_one_profile_tells_what_its_parts_share(UNUSED void **state)
{
	struct ktally_options heaps = { .type = KTALLY_TYPE_HEAP, .timestamp_count = 1 };

	expect((struct ktally_options){ .type = KTALLY_TYPE_PERF },
	       &(struct expected){ 0, "", 10, 30 }, 1);
	expect((struct ktally_options){ .type = KTALLY_TYPE_PERF, .pid = 9 },
	       &(struct expected){ 9, "", 10, 20 }, 1);
	heaps.timestamps = (u64[]){ 101 };
	expect(heaps, &(struct expected){ 7, "", 101, 101 }, 1);
	heaps.timestamps = (u64[]){ 102 };
	expect(heaps, &(struct expected){ 7, "a", 102, 102 }, 1);
}

static void test_too_much_and_too_little_have_their_codes(UNUSED void **state)
{
	struct ktally_options options = { .size = sizeof(options) };
	struct ktally_profiles *profiles;

	assert_int_equal(ktally_convert_buffer(trace, sizeof(trace), &options, &profiles, NULL),
			 -EINVAL);
	options.type = KTALLY_TYPE_HEAP;
	assert_int_equal(ktally_convert_buffer(trace, sizeof(trace), &options, &profiles, NULL),
			 -EINVAL);
	options.pid = 1;
	assert_int_equal(ktally_convert_buffer(trace, sizeof(trace), &options, &profiles, NULL),
			 -ENODATA);
	assert_null(profiles);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_split_profiles_tell_what_they_are),
		cmocka_unit_test(test_one_profile_tells_what_its_parts_share),
		cmocka_unit_test(test_too_much_and_too_little_have_their_codes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
