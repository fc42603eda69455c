#include "analysis/views.h"

#include <ktally/ktally.h>
#include <stdlib.h>

#include "analysis/merge.h"
#include "formats/pprof.h"
#include "tests/unit/feed.h"

static u32 add_frame(struct profile *profile, const char *name, const char *path, u64 start)
{
	struct profile_mapping mapping = { .start = start,
					   .limit = start + 0x1000,
					   .path = profile_add_string(profile, path) };
	struct profile_frame frame = profile_frame(profile, profile_add_named_frame(profile, name));

	frame.mapping = profile_add_mapping(profile, &mapping);
	return profile_add_frame(profile, &frame);
}

/* A script function that is called back by its interpreter, and calls a helper of that. */
static struct profile *make_profile(const char *script_path, u64 script_start)
{
	struct profile *profile = profile_new();
	u32 frames[4];

	profile_add_type(profile, "samples", "count");
	frames[0] = add_frame(profile, "helper", "/vm", 0x1000);
	frames[1] = add_frame(profile, "work", script_path, script_start);
	frames[2] = add_frame(profile, "eval", "/vm", 0x1000);
	frames[3] = add_frame(profile, "start", "/libc", 0x5000);
	profile_mark_interpreter(profile, profile_add_string(profile, "/vm"));
	profile_add_sample(profile, profile_add_stack(profile, frames, 4), 0, &(s64){ 7 });
	return profile;
}

static void assert_view(const struct profile *profile, enum frame_view view, const char *expected)
{
	struct profile *copy;

	assert_int_equal(
		profile_copy(profile, &(struct merge_options){ .frames = view }, &copy, NULL), 0);
	assert_samples(copy, expected);
	profile_free(copy);
}

static void the_library_keeps_the_marks(UNUSED void **state)
{
	struct profile *profile = make_profile("[lang]", SCRIPT_ADDRESS_BASE), *back;
	const struct ktally_profile *converted;
	struct ktally_profiles *profiles;
	struct input *input;
	size_t size;
	char *data;
	FILE *out = open_memstream(&data, &size);

	assert_int_equal(pprof_write(profile, out, true, NULL), 0);
	assert_int_equal(fclose(out), 0);
	assert_int_equal(ktally_convert_buffer(data, size, NULL, &profiles, NULL), 0);
	converted = ktally_profiles_get(profiles, 0);
	assert_int_equal(input_from_memory(converted->data, converted->size, "x", &input, NULL), 0);
	assert_int_equal(pprof_read(input, &back, NULL), 0);
	assert_view(back, FRAMES_ALL, "helper work eval start 7\n");
	assert_view(back, FRAMES_SCRIPT, "helper work start 7\n");
	assert_view(back, FRAMES_NATIVE, "helper eval start 7\n");
	profile_free(back);
	input_free(input);
	ktally_profiles_free(profiles);
	free(data);
	profile_free(profile);
}

static void a_script_mapping_needs_its_name_and_its_address(UNUSED void **state)
{
	struct profile *others[] = { make_profile("[vdso]", 0x9000),
				     make_profile("/lang", SCRIPT_ADDRESS_BASE) };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		assert_view(others[i], FRAMES_SCRIPT, "helper work eval start 7\n");
		assert_view(others[i], FRAMES_NATIVE, "helper work eval start 7\n");
		profile_free(others[i]);
	}
}

static void generated_code_above_a_script_stays_only_with_a_name(UNUSED void **state)
{
	struct profile *profile = profile_new();
	struct profile_frame nameless;
	u32 frames[3];

	profile_add_type(profile, "samples", "count");
	frames[0] = add_frame(profile, "work", "[lang]", SCRIPT_ADDRESS_BASE);
	frames[1] = add_frame(profile, "named", "//anon", 0x1000);
	nameless = profile_frame(profile, frames[1]);
	nameless.lines = 0;
	frames[2] = profile_add_frame(profile, &nameless);
	profile_add_sample(profile, profile_add_stack(profile, frames, 3), 0, &(s64){ 7 });
	assert_view(profile, FRAMES_SCRIPT, "work named 7\n");
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_library_keeps_the_marks),
		cmocka_unit_test(a_script_mapping_needs_its_name_and_its_address),
		cmocka_unit_test(generated_code_above_a_script_stays_only_with_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
