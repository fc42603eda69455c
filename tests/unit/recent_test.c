#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "analysis/recent.h"
#include "analysis/summary.h"

#define HOURS_IN_SECONDS (3 * 3600)

/* One second in which `functions` functions ran, which no other second has. */
static void add_second(struct recent *recent, u32 second, u32 functions)
{
	struct profile *piece = profile_new();
	char name[32];

	profile_add_type(piece, "samples", "count");
	profile_edit_header(piece)->duration_ns = NS_PER_SEC;
	for (u32 i = 0; i < functions; i++) {
		u32 frame;

		snprintf(name, sizeof(name), "f%u_%u", second, i);
		frame = profile_add_named_frame(piece, name);
		profile_add_sample(piece, profile_add_stack(piece, &frame, 1), 0, &(s64){ 1 });
	}
	assert_int_equal(recent_add(recent, piece, NULL), 0);
}

/* Checks that the sum has whole seconds and ends with the last one, and gives their number. */
static u64 seconds_kept(const struct recent *recent, u32 last, u32 functions)
{
	struct profile *sum;
	char name[32];
	u64 seconds;

	assert_int_equal(recent_profile(recent, &sum, NULL), 0);
	seconds = (u64)profile_header(sum)->duration_ns / NS_PER_SEC;
	assert_int_equal(profile_type_sum(sum, 0), seconds * functions);
	snprintf(name, sizeof(name), "f%u_%u", last, functions - 1);
	assert_true(profile_frame_is(sum, profile_frame_count(sum), name));
	profile_free(sum);
	return seconds;
}

static void test_keeps_its_span_in_few_pieces(UNUSED void **state)
{
	static const u64 spans[] = { 1, 10, 600 };

	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		struct recent recent = { .span_ns = spans[i] * NS_PER_SEC, .max_size = 1 << 20 };

		for (u32 second = 1; second <= 2000; second++) {
			add_second(&recent, second, 1);
			assert_in_range(recent.pieces.count, 1, 21);
		}
		assert_in_range(seconds_kept(&recent, 2000, 1), spans[i], spans[i] * 21 / 20);
		recent_clear(&recent);
	}
}

static void test_keeps_its_size_for_hours(UNUSED void **state)
{
	struct recent recent = { .span_ns = UINT64_MAX, .max_size = 3000 };

	for (u32 second = 1; second <= HOURS_IN_SECONDS; second++)
		add_second(&recent, second, 5);
	/* Each function has a sample, a string and a frame in a stack. */
	assert_in_range(seconds_kept(&recent, HOURS_IN_SECONDS, 5), 170, 200);
	/* A piece that is too large by itself is all that stays. */
	add_second(&recent, 0, 2000);
	add_second(&recent, 1, 2000);
	assert_int_equal(seconds_kept(&recent, 1, 2000), 1);
	recent_clear(&recent);
}

static void test_has_no_profile_when_empty(UNUSED void **state)
{
	struct recent recent = { .span_ns = NS_PER_SEC, .max_size = 100 };
	struct profile *sum = (void *)&recent;

	add_second(&recent, 1, 1);
	recent_clear(&recent);
	assert_int_equal(recent_profile(&recent, &sum, NULL), 0);
	assert_null(sum);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_keeps_its_span_in_few_pieces),
		cmocka_unit_test(test_keeps_its_size_for_hours),
		cmocka_unit_test(test_has_no_profile_when_empty),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
