/* Which of ktally's perf.data files can vouch for their share of whole stacks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/summary.h"
#include "formats/perf/format.h"
#include "formats/perf/writer.h"
#include "io/load.h"

struct origin {
	bool first_release, live, has_command, has_stack, accounted;
};

static char *write_file(struct origin origin, size_t *size)
{
	static const char *const command[] = { "ktally", NULL }, *const marks[] = {
		ACCOUNTED_COMMENT
	};
	static const struct sampler sampler = { .name = "cpu-clock", .type = PERF_TYPE_SOFTWARE };
	static const u64 frames[] = { 0x1000, 0x2000 };
	struct perf_writer_options options = { .command = origin.has_command ? command : NULL };
	struct stream_info info = { &sampler, 1, origin.live, .comments = marks,
				    .comment_count = origin.accounted };
	struct event event = {
		EVENT_SAMPLE, 7, 7, .time = 1,
		.sample = { .count = 1, .user = frames, .user_depth = 1 + origin.has_stack }
	};
	struct perf_file_header header;
	char *data;
	FILE *out = open_memstream(&data, size);
	struct perf_writer *writer = perf_writer_new(out, &options);
	struct event_sink sink = perf_writer_sink(writer);

	assert_int_equal(sink.begin(sink.context, &info, NULL), 0);
	assert_int_equal(sink.event(sink.context, &event, NULL), 0);
	assert_int_equal(sink.end(sink.context, 0, NULL), 0);
	perf_writer_free(writer);
	assert_int_equal(fclose(out), 0);
	memcpy(&header, data, sizeof(header));
	if (origin.first_release)
		memset(data + header.attrs.offset + offsetof(struct perf_event_attr, config2), 0,
		       sizeof(u64));
	return data;
}

static bool vouches(struct origin origin)
{
	struct binary_store *store = binary_store_new(&(struct binary_store_options){ 0 });
	struct load_result result = { 0 };
	size_t size;
	char *data = write_file(origin, &size);
	bool accounted;

	assert_int_equal(load_buffer(data, size, &(struct load_options){ 0 }, store, &result, NULL),
			 0);
	accounted = profile_is_accounted(result.list.entries.items[0].profile);
	profile_list_free(&result.list);
	binary_store_free(store);
	free(data);
	return accounted;
}

static void a_file_says_what_its_source_said(UNUSED void **state)
{
	assert_true(vouches((struct origin){ .accounted = true }));
	assert_false(
		vouches((struct origin){ .live = true, .has_command = true, .has_stack = true }));
}

static void the_first_release_is_judged_by_its_header_and_stacks(UNUSED void **state)
{
	struct origin record = { .first_release = true, .live = true, .has_command = true };
	struct origin agent = { .first_release = true, .live = true, .has_stack = true };
	struct origin agent_without_stacks = { .first_release = true, .live = true };
	struct origin convert = { .first_release = true, .has_stack = true };

	assert_true(vouches(record));
	assert_true(vouches(agent));
	assert_false(vouches(agent_without_stacks));
	assert_false(vouches(convert));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_says_what_its_source_said),
		cmocka_unit_test(the_first_release_is_judged_by_its_header_and_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
