#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "analysis/merge.h"
#include "analysis/top.h"
#include "random_profile.h"

static s64 sum_of(const struct profile *profile, size_t type)
{
	s64 sum = 0;

	for (u32 id = 1; id <= profile_sample_count(profile); id++)
		sum += profile_sample(profile, id).values[type];
	return sum;
}

static void merging_adds_samples_and_headers(UNUSED void **state)
{
	for (unsigned seed = 1; seed <= 50; seed++) {
		struct profile *a = random_profile(seed + 1), *b = random_profile(seed);
		u64 expected = profile_digest(a, 1) + profile_digest(b, 1);
		size_t comments;

		assert_int_equal(profile_merge(a, b, NULL, NULL), 0);
		assert_int_equal(profile_digest(a, 1), expected);
		assert_int_equal(profile_header(a)->time_ns, 1000 + seed);
		assert_int_equal(profile_header(a)->duration_ns, 100);
		profile_comments(a, &comments);
		assert_int_equal(comments, 1);
		profile_free(a);
		profile_free(b);
	}
}

static bool has_parity(void *context, UNUSED const struct profile *source, u32 sample)
{
	return sample % 2 == *(u32 *)context;
}

static void the_parts_of_a_split_add_up(UNUSED void **state)
{
	struct profile *whole = random_profile(7), *part;
	u64 digest = 0;

	for (u32 parity = 0; parity < 2; parity++) {
		struct merge_options options = { .keep_sample = has_parity, .context = &parity };

		assert_int_equal(profile_copy(whole, &options, &part, NULL), 0);
		digest += profile_digest(part, 0);
		profile_free(part);
	}
	assert_int_equal(digest, profile_digest(whole, 0));
	profile_free(whole);
}

static void only_what_is_used_is_copied_and_mappings_keep_their_order(UNUSED void **state)
{
	struct profile *source = profile_new(), *copy;
	u32 frames[3], leaf_first[2], chosen = 2;
	struct merge_options options = { .samples = &chosen, .sample_count = 1 };
	s64 one = 1;

	profile_add_type(source, "samples", "count");
	for (u32 i = 0; i < 3; i++) {
		struct profile_mapping mapping = { .binary = 10 + i };
		struct profile_frame frame = { .mapping = profile_add_mapping(source, &mapping) };

		frames[i] = profile_add_frame(source, &frame);
	}
	leaf_first[0] = frames[2];
	leaf_first[1] = frames[0];
	profile_add_sample(source, profile_add_stack(source, &frames[1], 1), 0, &one);
	profile_add_sample(source, profile_add_stack(source, leaf_first, 2), 0, &one);
	assert_int_equal(profile_copy(source, &options, &copy, NULL), 0);
	assert_int_equal(profile_frame_count(copy), 2);
	assert_int_equal(profile_mapping_count(copy), 2);
	assert_int_equal(profile_mapping(copy, 1)->binary, 10);
	assert_int_equal(profile_mapping(copy, 2)->binary, 12);
	profile_free(source);
	profile_free(copy);
}

static bool keep_none(UNUSED void *context, UNUSED const char *key)
{
	return false;
}

static void dropping_labels_and_scaling_keep_the_total(UNUSED void **state)
{
	struct merge_options options = { .keep_label = keep_none, .scale = 0.01 };
	struct profile *source = random_profile(3), *copy;

	assert_int_equal(profile_copy(source, &options, &copy, NULL), 0);
	assert_int_equal(profile_sample_count(copy), profile_stack_count(copy) + 1);
	for (size_t type = 0; type < 2; type++)
		assert_in_range(100 * sum_of(copy, type), sum_of(source, type) - 50,
				sum_of(source, type) + 50);
	profile_free(source);
	profile_free(copy);
}

static void types_are_matched_by_name_and_unit(UNUSED void **state)
{
	struct profile *wide = random_profile(4), *narrow = profile_new(), *other = profile_new();
	s64 expected = sum_of(wide, 1) + 5, five = 5;
	struct ktally_error err;
	size_t count;

	profile_add_type(narrow, "cpu", "nanoseconds");
	profile_add_sample(narrow, 0, 0, &five);
	profile_add_type(other, "cpu", "seconds");
	assert_int_equal(profile_merge(wide, narrow, NULL, &err), -EINVAL);
	assert_non_null(strstr(err.message, "samples/count"));
	assert_int_equal(profile_merge_common(&wide, other, NULL, &err), -EINVAL);
	assert_int_equal(profile_merge_common(&wide, narrow, NULL, &err), 0);
	profile_types(wide, &count);
	assert_int_equal(count, 1);
	assert_int_equal(sum_of(wide, 0), expected);
	profile_free(wide);
	profile_free(narrow);
	profile_free(other);
}

static void values_that_would_overflow_are_refused(UNUSED void **state)
{
	struct profile *profile = random_profile(5);
	s64 huge[] = { INT64_MAX, INT64_MIN };
	struct top top;

	assert_int_equal(profile_top(profile, 0, FRAMES_ALL, &top, NULL), 0);
	assert_int_equal(top.sum, sum_of(profile, 0));
	top_free(&top);
	profile_add_sample(profile, 0, 0, huge);
	assert_int_equal(profile_top(profile, 0, FRAMES_ALL, &top, NULL), -EOVERFLOW);
	assert_int_equal(profile_top(profile, 1, FRAMES_ALL, &top, NULL), -EOVERFLOW);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_adds_samples_and_headers),
		cmocka_unit_test(the_parts_of_a_split_add_up),
		cmocka_unit_test(only_what_is_used_is_copied_and_mappings_keep_their_order),
		cmocka_unit_test(dropping_labels_and_scaling_keep_the_total),
		cmocka_unit_test(types_are_matched_by_name_and_unit),
		cmocka_unit_test(values_that_would_overflow_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
