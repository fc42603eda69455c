#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/windows.h"

#define WINDOW_COUNT 1000

/* One sample, whose value is the window's number plus one. */
static struct profile *make_window(s64 number)
{
	struct profile *profile = profile_new();
	u32 frame = profile_add_named_frame(profile, "work");
	s64 value = number + 1;

	profile_add_type(profile, "samples", "count");
	profile_add_sample(profile, profile_add_stack(profile, &frame, 1), 0, &value);
	profile_edit_header(profile)->time_ns = 100 + 10 * number;
	profile_edit_header(profile)->duration_ns = 5;
	return profile;
}

static void check_groups(size_t most_samples, unsigned int shift)
{
	struct windows windows = { .most_samples = most_samples };
	struct profile *sum = make_window(0);
	s64 size = 1 << shift;

	for (s64 number = 1; number < WINDOW_COUNT; number++) {
		struct profile *next = make_window(number);

		assert_int_equal(windows_merge(&windows, &sum, next, NULL), 0);
		profile_free(next);
	}
	assert_int_equal(windows.shift, shift);
	assert_int_equal(windows.list.count, WINDOW_COUNT);
	assert_int_equal(windows.list.items[0].end_ns, 105);
	assert_int_equal(windows.list.items[WINDOW_COUNT - 1].start_ns, 90 + 10 * WINDOW_COUNT);
	assert_int_equal(profile_header(sum)->duration_ns, 5 * WINDOW_COUNT);
	assert_int_equal(profile_sample_count(sum), WINDOW_COUNT / size);
	for (u32 id = 1; id <= profile_sample_count(sum); id++) {
		s64 first = (s64)windows_number(&windows, sum, id);

		assert_int_equal(profile_sample(sum, id).values[0],
				 size * first + size * (size + 1) / 2);
	}
	profile_free(sum);
	vec_free(&windows.list);
}

static void each_window_keeps_its_samples(UNUSED void **state)
{
	check_groups(0, 0);
}

static void neighbours_are_joined_to_bound_the_samples(UNUSED void **state)
{
	check_groups(300, 2);
}

static void enough_groups_are_left_for_a_chart(UNUSED void **state)
{
	check_groups(1, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_window_keeps_its_samples),
		cmocka_unit_test(neighbours_are_joined_to_bound_the_samples),
		cmocka_unit_test(enough_groups_are_left_for_a_chart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
