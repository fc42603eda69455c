/* OTLP files against the profile that they were written from. tests/e2e/otlp.bats has the rest. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "formats/otlp/otlp.h"
#include "formats/pprof.h"
#include "random_profile.h"

struct bytes {
	char *data;
	size_t size;
};

static struct bytes write_bytes(const struct profile *profile, size_t max_samples)
{
	struct otlp_options options = { .max_samples = max_samples };
	struct bytes bytes;
	FILE *out = open_memstream(&bytes.data, &bytes.size);

	assert_int_equal(otlp_write(profile, &options, out, NULL), 0);
	fclose(out);
	return bytes;
}

/* NULL if it is refused. */
static struct profile *read_bytes(const char *data, size_t size)
{
	struct profile *profile;
	struct input *input;

	assert_int_equal(input_from_memory(data, size, "test", &input, NULL), 0);
	otlp_read(input, &profile, NULL);
	input_free(input);
	return profile;
}

static struct profile *round_trip(const struct profile *profile, size_t max_samples)
{
	struct bytes bytes = write_bytes(profile, max_samples);
	struct profile *copy = read_bytes(bytes.data, bytes.size);

	assert_true(otlp_sniff((const u8 *)bytes.data, bytes.size));
	assert_non_null(copy);
	free(bytes.data);
	return copy;
}

static void a_file_keeps_everything(UNUSED void **state)
{
	for (unsigned seed = 0; seed < 50; seed++) {
		struct profile *profile = random_profile(seed);
		struct profile *copy = round_trip(profile, seed % 8);
		size_t count;

		assert_int_equal(profile_digest(copy, 0), profile_digest(profile, 0));
		assert_int_equal(profile_digest(copy, 1), profile_digest(profile, 1));
		assert_memory_equal(profile_header(copy), profile_header(profile),
				    offsetof(struct profile_header, default_type));
		assert_int_equal(profile_default_type(copy), 1);
		assert_string_equal(profile_string(copy, *profile_comments(copy, &count)),
				    "a comment");
		assert_int_equal(count, 1);
		profile_free(profile);
		profile_free(copy);
	}
}

/* No resource has all types, and one type has no values at all. */
static void types_keep_their_order(UNUSED void **state)
{
	static const char *const names[] = { "a", "b", "c" };

	for (s64 samples = 0; samples <= 2; samples++) {
		struct profile *profile = profile_new(), *copy;
		const struct profile_type *types;
		size_t count;

		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			profile_add_type(profile, names[i], "count");
		for (s64 pid = 1; pid <= samples; pid++) {
			struct profile_label label = { .key = profile_add_string(profile, "pid"),
						       .number = pid };

			profile_add_sample(profile, 0, profile_add_labels(profile, &label, 1),
					   (s64[]){ pid == 2, 0, pid == 1 });
		}
		copy = round_trip(profile, 0);
		types = profile_types(copy, &count);
		assert_int_equal(count, ARRAY_SIZE(names));
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			assert_string_equal(profile_string(copy, types[i].name), names[i]);
			assert_int_equal(profile_digest(copy, i), profile_digest(profile, i));
		}
		assert_int_equal(profile_sample_count(copy), samples);
		profile_free(profile);
		profile_free(copy);
	}
}

static bool has_text(struct bytes bytes, const char *text)
{
	return memmem(bytes.data, bytes.size, text, strlen(text));
}

static void attributes_depend_on_the_other_labels(UNUSED void **state)
{
	static const char *const pairs[][2] = {
		{ "service", "shop" },
		{ "container", "app" },
		{ "workload", "cart" },
		{ "pod", "cart-1" },
		{ "workload_kind", "Deployment" },
	};

	for (size_t count = 3; count <= ARRAY_SIZE(pairs); count += 2) {
		struct profile_label labels[ARRAY_SIZE(pairs)] = { 0 };
		struct profile *profile = profile_new(), *copy;
		struct bytes bytes;

		for (size_t i = 0; i < count; i++) {
			labels[i].key = profile_add_string(profile, pairs[i][0]);
			labels[i].text = profile_add_string(profile, pairs[i][1]);
		}
		profile_add_type(profile, "samples", "count");
		profile_add_sample(profile, 0, profile_add_labels(profile, labels, count),
				   (s64[]){ 1 });
		bytes = write_bytes(profile, 0);
		assert_true(has_text(bytes, "container.name"));
		assert_int_equal(has_text(bytes, "k8s.container.name"), count > 3);
		assert_int_equal(has_text(bytes, "k8s.deployment.name"), count > 3);
		copy = round_trip(profile, 0);
		assert_int_equal(profile_digest(copy, 0), profile_digest(profile, 0));
		free(bytes.data);
		profile_free(profile);
		profile_free(copy);
	}
}

static void a_cut_or_doubled_file_is_refused(UNUSED void **state)
{
	struct profile *profile = random_profile(1);
	struct bytes bytes = write_bytes(profile, 0);
	char *twice = malloc(2 * bytes.size);

	for (size_t size = 0; size < bytes.size; size++)
		assert_null(read_bytes(bytes.data, size));
	memcpy(mempcpy(twice, bytes.data, bytes.size), bytes.data, bytes.size);
	assert_null(read_bytes(twice, 2 * bytes.size));
	free(twice);
	free(bytes.data);
	profile_free(profile);
}

static void pprof_is_not_taken_for_otlp(UNUSED void **state)
{
	struct profile *profile = random_profile(1);
	struct bytes bytes;
	FILE *out = open_memstream(&bytes.data, &bytes.size);

	assert_int_equal(pprof_write(profile, out, false, NULL), 0);
	fclose(out);
	assert_false(otlp_sniff((const u8 *)bytes.data, bytes.size));
	free(bytes.data);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_keeps_everything),
		cmocka_unit_test(types_keep_their_order),
		cmocka_unit_test(attributes_depend_on_the_other_labels),
		cmocka_unit_test(a_cut_or_doubled_file_is_refused),
		cmocka_unit_test(pprof_is_not_taken_for_otlp),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
