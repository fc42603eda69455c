#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pprof.pb-c.h>
#include <string.h>

#include "analysis/describe.h"
#include "analysis/top.h"
#include "formats/folded.h"
#include "formats/pprof.h"
#include "random_profile.h"

struct bytes {
	char *data;
	size_t size;
};

enum form {
	PLAIN,
	GZIPPED,
	FOLDED
};

static struct bytes write_as(enum form form, const struct profile *profile)
{
	struct bytes bytes;
	FILE *out = open_memstream(&bytes.data, &bytes.size);
	int status = form == FOLDED ? folded_write(profile, out, NULL)
				    : pprof_write(profile, out, form == GZIPPED, NULL);

	assert_int_equal(status, 0);
	fclose(out);
	return bytes;
}

static struct profile *read_as(enum form form, struct bytes bytes)
{
	struct profile *profile;
	struct input *input;

	assert_int_equal(input_from_memory(bytes.data, bytes.size, "test", &input, NULL), 0);
	(form == FOLDED ? folded_read : pprof_read)(input, &profile, NULL);
	input_free(input);
	return profile;
}

static void pprof_keeps_everything(UNUSED void **state)
{
	for (unsigned seed = 1; seed <= 100; seed++) {
		enum form form = seed % 2 ? PLAIN : GZIPPED;
		struct profile *profile = random_profile(seed);
		struct bytes bytes = write_as(form, profile);
		struct profile *copy = read_as(form, bytes);

		assert_non_null(copy);
		assert_int_equal(pprof_sniff((u8 *)bytes.data, bytes.size), form == PLAIN);
		assert_false(folded_sniff((u8 *)bytes.data, bytes.size));
		assert_int_equal(profile_digest(copy, 0), profile_digest(profile, 0));
		assert_int_equal(profile_digest(copy, 1), profile_digest(profile, 1));
		assert_int_equal(profile_header(copy)->time_ns, 1000 + seed);
		assert_int_equal(profile_header(copy)->duration_ns, 50);
		free(bytes.data);
		profile_free(profile);
		profile_free(copy);
	}
}

static void no_gzipped_pprof_that_is_cut_is_accepted(UNUSED void **state)
{
	struct profile *profile = random_profile(1);
	struct bytes bytes = write_as(GZIPPED, profile);

	while (bytes.size--)
		assert_null(read_as(GZIPPED, bytes));
	free(bytes.data);
	profile_free(profile);
}

static void ids_are_in_sequence_and_only_named_mappings_claim_functions(UNUSED void **state)
{
	struct profile *profile = random_profile(2);
	struct profile_mapping mapping = { .path = profile_add_string(profile, "stripped\xff") };
	struct profile_frame frame = { .mapping = profile_add_mapping(profile, &mapping) };
	Pprof__Profile *message;
	struct bytes bytes;

	profile_add_frame(profile, &frame);
	bytes = write_as(PLAIN, profile);
	message = pprof__profile__unpack(NULL, bytes.size, (u8 *)bytes.data);
	for (size_t i = 0; i < message->n_mappings; i++)
		assert_int_equal(message->mappings[i]->id, i + 1);
	for (size_t i = 0; i < message->n_functions; i++)
		assert_int_equal(message->functions[i]->id, i + 1);
	for (size_t i = 0; i < message->n_locations; i++) {
		const Pprof__Location *location = message->locations[i];

		assert_int_equal(location->id, i + 1);
		if (location->mapping && location->n_lines)
			assert_true(message->mappings[location->mapping - 1]->has_functions);
	}
	assert_false(message->mappings[frame.mapping - 1]->has_functions);
	assert_null(memchr(message->strings[mapping.path].data, 0xff,
			   message->strings[mapping.path].len));
	pprof__profile__free_unpacked(message, NULL);
	free(bytes.data);
	profile_free(profile);
}

static void folded_stacks_keep_the_table_of_functions(UNUSED void **state)
{
	for (unsigned seed = 1; seed <= 50; seed++) {
		struct profile *profile = random_profile(seed);
		struct bytes bytes = write_as(FOLDED, profile);
		struct profile *copy = read_as(FOLDED, bytes);
		struct top a, b;

		assert_true(folded_sniff((u8 *)bytes.data, bytes.size));
		assert_int_equal(profile_top(profile, 0, FRAMES_ALL, &a, NULL), 0);
		assert_int_equal(profile_top(copy, 0, FRAMES_ALL, &b, NULL), 0);
		assert_int_equal(a.rows.count, b.rows.count);
		for (size_t i = 0; i < a.rows.count; i++) {
			assert_string_equal(a.rows.items[i].name, b.rows.items[i].name);
			assert_int_equal(a.rows.items[i].self, b.rows.items[i].self);
			assert_int_equal(a.rows.items[i].total, b.rows.items[i].total);
		}
		top_free(&a);
		top_free(&b);
		free(bytes.data);
		profile_free(profile);
		profile_free(copy);
	}
}

static void other_protobuf_formats_are_not_taken_for_pprof(UNUSED void **state)
{
	static const u8 trace[] = { 0x0a, 0x04, 0x40, 0x01, 0x50, 0x01 };
	static const u8 nested[] = { 0x0a, 0x04, 0x0a, 0x02, 0x08, 0x01 };

	assert_false(pprof_sniff(trace, sizeof(trace)));
	assert_false(pprof_sniff(nested, sizeof(nested)));
}

/* The reader skips labels that repeat the last sample's. Other writers may put them anywhere. */
static void each_sample_keeps_its_own_labels(UNUSED void **state)
{
#define LABEL(number) "\x1a\x04\x08\x01\x18" number
#define VALUE(number) "\x10" number
	// clang-format off
	static char file[] = "\x32\x00" "\x32\x01k" "\x0a\x02\x08\x01"
		"\x12\x08" VALUE("\x01") LABEL("\x07")
		"\x12\x08" VALUE("\x02") LABEL("\x07")
		"\x12\x0e" LABEL("\x08") VALUE("\x04") LABEL("\x07")
		"\x12\x08" VALUE("\x08") LABEL("\x07")
		"\x12\x02" VALUE("\x10")
		"\x12\x08" LABEL("\x09") VALUE("\x20")
		"\x12\x08" VALUE("\x40") LABEL("\x09");
	// clang-format on
	static const struct {
		s64 sum, first_label;
		size_t labels;
	} expected[] = { { 11, 7, 1 }, { 4, 8, 2 }, { 16, 0, 0 }, { 96, 9, 1 } };
	struct profile *profile = read_as(PLAIN, (struct bytes){ file, sizeof(file) - 1 });

	assert_non_null(profile);
	assert_int_equal(profile_sample_count(profile), ARRAY_SIZE(expected));
	for (u32 i = 0; i < ARRAY_SIZE(expected); i++) {
		struct profile_sample sample = profile_sample(profile, i + 1);
		size_t count;
		const struct profile_label *labels = profile_labels(profile, sample.labels, &count);

		assert_int_equal(sample.values[0], expected[i].sum);
		assert_int_equal(count, expected[i].labels);
		assert_int_equal(count ? labels->number : 0, expected[i].first_label);
	}
	profile_free(profile);
}

static void amounts_come_in_their_units(UNUSED void **state)
{
	assert_string_equal(describe_amount(999, "nanoseconds").text, "999ns");
	assert_string_equal(describe_amount(-1500, "microseconds").text, "-1.50ms");
	assert_string_equal(describe_amount(86400, "seconds").text, "86400s");
	assert_string_equal(describe_amount(3 << 29, "bytes").text, "1.50GiB");
	assert_string_equal(describe_amount(INT64_MIN, "count").text, "-9223372036854775808");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pprof_keeps_everything),
		cmocka_unit_test(no_gzipped_pprof_that_is_cut_is_accepted),
		cmocka_unit_test(ids_are_in_sequence_and_only_named_mappings_claim_functions),
		cmocka_unit_test(folded_stacks_keep_the_table_of_functions),
		cmocka_unit_test(other_protobuf_formats_are_not_taken_for_pprof),
		cmocka_unit_test(each_sample_keeps_its_own_labels),
		cmocka_unit_test(amounts_come_in_their_units),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
