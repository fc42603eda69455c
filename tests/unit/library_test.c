#include <ktally/ktally.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats/perf/writer.h"
#include "formats/pprof.h"
#include "tests/unit/feed.h"

static struct ktally_error err;
static char recording[4096], path[32], empty_path[32];
static size_t recording_size;

static FILE *memory_file(char *name, size_t size)
{
	int fd = memfd_create("recording", 0);

	snprintf(name, size, "/proc/self/fd/%d", fd);
	return fdopen(fd, "w+");
}

/* Process 1 changes its program between its samples; process 2 has one. */
static void write_recording(FILE *out, bool samples)
{
	static const struct sampler faults = { "page-faults", .type = 1, .config = 2, .period = 7 };
	static const struct stream_info info = { .samplers = &faults, .sampler_count = 1 };
	struct perf_writer *writer = perf_writer_new(out, NULL);
	struct feed feed = { .sink = perf_writer_sink(writer), .time = 100 };

	feed_begin(&feed, &info);
	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/missing/a");
	feed_mmap(&feed, 2, 0x1000, 0x1000, 0, "/missing/b");
	if (samples) {
		feed_sample(&feed, 1, (struct sample_event){ .ip = 0x1001, .weight = 7 });
		feed_sample(&feed, 2, (struct sample_event){ .ip = 0x1002, .weight = 7 });
		feed_mmap(&feed, 1, 0x400000, 0x1000, 0, "/missing/c");
		feed_sample(&feed, 1, (struct sample_event){ .ip = 0x1001, .weight = 7 });
	}
	feed_end(&feed);
	perf_writer_free(writer);
	fflush(out);
}

static int setup(UNUSED void **state)
{
	FILE *file = memory_file(path, sizeof(path));

	write_recording(file, true);
	rewind(file);
	recording_size = fread(recording, 1, sizeof(recording), file);
	write_recording(memory_file(empty_path, sizeof(empty_path)), false);
	return !feof(file);
}

static struct profile *parse(const struct ktally_profile *result)
{
	struct profile *profile;
	struct input *input;

	assert_int_equal(input_from_memory(result->data, result->size, "result", &input, NULL), 0);
	assert_int_equal(pprof_read(input, &profile, NULL), 0);
	input_free(input);
	return profile;
}

static void test_a_buffer_with_no_options(UNUSED void **state)
{
	struct ktally_profiles *profiles;
	struct profile *profile;

	assert_int_equal(ktally_convert_buffer(recording, recording_size, NULL, &profiles, NULL),
			 0);
	assert_int_equal(ktally_profiles_count(profiles), 1);
	assert_null(ktally_profiles_get(profiles, 1));
	assert_int_equal(ktally_profiles_get(profiles, 0)->pid, 0);
	profile = parse(ktally_profiles_get(profiles, 0));
	assert_samples(profile, "/missing/a+1 2 14\n/missing/b+2 1 7\n");
	profile_free(profile);
	ktally_profiles_free(profiles);
}

static const char *thread_type(void *context, UNUSED uint32_t tid)
{
	return context;
}

static void test_a_file_with_labels_build_ids_and_splitting(UNUSED void **state)
{
	struct ktally_options options = {
		.size = sizeof(options),
		.labels = KTALLY_LABEL_PID | KTALLY_LABEL_THREAD_TYPE,
		.flags = KTALLY_SPLIT | KTALLY_GZIP,
		.build_ids = &(struct ktally_build_id){ "/missing/a", "0123ABCD" },
		.build_id_count = 1,
		.thread_type = thread_type,
		.thread_type_context = "io",
	};
	const struct ktally_profile *first;
	struct ktally_profiles *profiles;
	struct profile *profile;

	assert_int_equal(ktally_convert_file(path, &options, &profiles, &err), 0);
	assert_int_equal(ktally_profiles_count(profiles), 2);
	first = ktally_profiles_get(profiles, 0);
	assert_int_equal(first->type, KTALLY_TYPE_PERF);
	assert_int_equal(first->pid, 1);
	assert_int_equal(first->first_time_ns, 103);
	assert_int_equal(first->last_time_ns, 106);
	assert_string_equal(first->heap_name, "");
	assert_memory_equal(first->data, "\x1f\x8b", 2);
	profile = parse(first);
	assert_samples(profile, "/missing/a+1 {pid=1} {thread_type=io} 2 14\n");
	assert_string_equal(profile_string(profile, profile_mapping(profile, 1)->build_id),
			    "0123abcd");
	profile_free(profile);
	ktally_profiles_free(profiles);

	options.flags |= KTALLY_FAIL_ON_MAIN_MAPPING_MISMATCH;
	assert_int_equal(ktally_convert_file(path, &options, &profiles, &err), -EEXIST);
	assert_non_null(strstr(err.message, "main mapping mismatch"));
	assert_null(profiles);
}

static void test_options_of_other_versions(UNUSED void **state)
{
	struct {
		struct ktally_options known;
		u64 later;
	} options = { .known.size = sizeof(options) };
	struct ktally_profiles *profiles;

	assert_int_equal(ktally_convert_file(path, &options.known, &profiles, &err), 0);
	ktally_profiles_free(profiles);
	options.later = 1;
	assert_int_equal(ktally_convert_file(path, &options.known, &profiles, &err), -ENOTSUP);
	options.known = (struct ktally_options){ .size = sizeof(options.known), .flags = 1 << 30 };
	assert_int_equal(ktally_convert_file(path, &options.known, &profiles, &err), -ENOTSUP);
	options.known.size = 0;
	assert_int_equal(ktally_convert_file(path, &options.known, &profiles, &err), -EINVAL);
}

static void test_bad_input(UNUSED void **state)
{
	struct ktally_profiles *profiles;

	assert_int_equal(ktally_convert_buffer("\177ELF", 5, NULL, &profiles, &err), -EBADMSG);
	assert_int_equal(ktally_convert_buffer("", 0, NULL, &profiles, &err), -EBADMSG);
	assert_int_equal(ktally_convert_file("/missing", NULL, &profiles, &err), -ENOENT);
	assert_int_equal(ktally_convert_file(NULL, NULL, &profiles, &err), -EINVAL);
}

static void test_encoding_tells_its_failures_apart(UNUSED void **state)
{
	static const char *const formats[] = { "pprof", "perfprofd", "perf" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		const char *format = formats[i];

		assert_int_equal(ktally_encode_file(path, "/dev/null", format, NULL, &err),
				 KTALLY_ENCODED);
		assert_int_equal(ktally_encode_file("/missing", "/dev/null", format, NULL, &err),
				 KTALLY_CANNOT_ENCODE);
		assert_int_equal(ktally_encode_file(empty_path, "/dev/null", format, NULL, &err),
				 KTALLY_CANNOT_ENCODE);
		assert_int_equal(ktally_encode_file(path, "/missing/out", format, NULL, &err),
				 KTALLY_CANNOT_OPEN_OUTPUT);
		assert_int_equal(ktally_encode_file(path, "/dev/full", format, NULL, &err),
				 KTALLY_CANNOT_WRITE_OUTPUT);
	}
}

static void *convert_often(void *size)
{
	for (int i = 0; i < 20; i++) {
		struct ktally_profiles *profiles;

		if (ktally_convert_buffer(recording, recording_size, NULL, &profiles, NULL) == 0)
			*(size_t *)size += ktally_profiles_get(profiles, 0)->size;
		ktally_profiles_free(profiles);
	}
	return NULL;
}

static void test_threads_do_not_disturb_each_other(UNUSED void **state)
{
	size_t alone = 0, sizes[4] = { 0 };
	pthread_t threads[4];

	convert_often(&alone);
	assert_true(alone > 0);
	for (int i = 0; i < 4; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, convert_often, &sizes[i]), 0);
	for (int i = 0; i < 4; i++) {
		pthread_join(threads[i], NULL);
		assert_int_equal(sizes[i], alone);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_buffer_with_no_options),
		cmocka_unit_test(test_a_file_with_labels_build_ids_and_splitting),
		cmocka_unit_test(test_options_of_other_versions),
		cmocka_unit_test(test_bad_input),
		cmocka_unit_test(test_encoding_tells_its_failures_apart),
		cmocka_unit_test(test_threads_do_not_disturb_each_other),
	};

	return cmocka_run_group_tests(tests, setup, NULL);
}
