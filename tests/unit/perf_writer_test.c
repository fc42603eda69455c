/* What is written comes back through the reader. That perf reads it is shown end to end. */
#include <time.h>

#include "formats/perf/writer.h"
#include "perf_file.h"
#include "profile/sample_detail.h"

static const struct sampler samplers[] = {
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 1000, 0, WEIGHT_CPU_NS },
	{ "off-cpu", PERF_TYPE_TRACEPOINT, 0, 0, 1, WEIGHT_OFF_CPU_NS },
	{ "block:block_rq_issue", PERF_TYPE_TRACEPOINT, 5, 0, 1, WEIGHT_EVENTS },
};

static const struct stream_info info = { .samplers = samplers,
					 .sampler_count = ARRAY_SIZE(samplers),
					 .live = true,
					 .clock = CLOCK_MONOTONIC,
					 .realtime_offset = 5000,
					 .start_time = 1 };

static ssize_t append(void *bytes, const char *data, size_t size)
{
	bytes_put(bytes, data, size);
	return (ssize_t)size;
}

static struct bytes write_events(const struct event *events, size_t count, bool pipe)
{
	const char *const command[] = { "ktally", "record", NULL };
	struct bytes bytes = { 0 };
	char *text = NULL;
	size_t size = 0;
	FILE *out = pipe ? fopencookie(&bytes, "w", (cookie_io_functions_t){ .write = append })
			 : open_memstream(&text, &size);
	struct perf_writer *writer =
		perf_writer_new(out, &(struct perf_writer_options){ .command = command });
	struct event_sink sink = perf_writer_sink(writer);

	assert_int_equal(sink.begin(sink.context, &info, NULL), 0);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(sink.event(sink.context, &events[i], NULL), 0);
	assert_int_equal(sink.end(sink.context, 0, NULL), 0);
	perf_writer_free(writer);
	assert_int_equal(fclose(out), 0);
	bytes_put(&bytes, text, size);
	free(text);
	assert_int_equal(bytes.data.items[8],
			 pipe ? PERF_PIPE_HEADER_SIZE : sizeof(struct perf_file_header));
	return bytes;
}

static void expect_back(const struct event *events, size_t count, const char *expected)
{
	for (int pipe = 0; pipe < 2; pipe++)
		expect_events(&(struct perf_file){ .whole = write_events(events, count, pipe) },
			      &(struct transcript){ .from_pipe = pipe }, expected);
}

static void test_the_header_comes_back(void **state UNUSED)
{
	for (int pipe = 0; pipe < 2; pipe++) {
		struct bytes bytes = write_events(NULL, 0, pipe);
		struct transcript transcript = { .with_header = true };

		transcribe(bytes.data.items, bytes.data.count, &transcript);
		assert_non_null(strstr(transcript.text,
				       "event cpu-clock cpu\nevent off-cpu off-cpu\n"
				       "event block:block_rq_issue events\n"
				       "perf-version:ktally "));
		assert_string_equal(strstr(transcript.text, "perf-command"),
				    "perf-command:ktally record\nclock 1+5000\n");
		free(transcript.text);
		vec_free(&bytes.data);
	}
}

static void test_every_kind_of_event_comes_back(void **state UNUSED)
{
	const struct event events[] = {
		{ EVENT_MMAP, KERNEL_PID, .time = 1,
		  .mmap = { 0xf000, 0x100, 0xf000, "[kernel.kallsyms]_text",
			    .build_id = { 2, "kk" } } },
		{ EVENT_COMM, 7, 7, .time = 1, .comm = { .name = "found" } },
		{ EVENT_FORK, 8, 8, .time = 2, .task = { 7, 7 } },
		{ EVENT_COMM, 8, 8, .time = 3, .comm = { .name = "app", .exec = true } },
		{ EVENT_MMAP, 8, 8, .time = 4,
		  .mmap = { 0x100, 0x10, 0, "/app",
			    .build_id = { 32, "0000000000000000000011111111111" } } },
		{ EVENT_MMAP, 8, 8, .time = 4, .mmap = { 0x110, 0x10, 0x10, .path = "/app" } },
		{ EVENT_CGROUP, 8, 8, .time = 5, .cgroup = { 0xc9, "/a/b" } },
		{ EVENT_KSYMBOL, .time = 6, .ksymbol = { 0xfa00, 8, false, "bpf_prog_x" } },
		{ EVENT_KSYMBOL, .time = 7, .ksymbol = { 0xfa00, 8, true, "bpf_prog_x" } },
		{ EVENT_LOST, 8, 8, .time = 8, .lost = { .sampler = 2, .count = 4 } },
		{ EVENT_EXIT, 8, 8, .time = 9, .task = { 7, 7 } },
	};

	expect_back(events, ARRAY_SIZE(events),
		    "1 -1 mmap f000+100@f000 [kernel.kallsyms]_text 6b6b\n"
		    "1 7 comm found\n2 8 fork 7\n3 8 comm app exec\n"
		    "4 8 mmap 100+10@0 /app 3030303030303030303030303030303030303030\n"
		    "4 8 mmap 110+10@10 /app 3030303030303030303030303030303030303030\n"
		    "5 8 cgroup c9 /a/b\n6 0 ksymbol fa00+8 bpf_prog_x\n"
		    "7 0 ksymbol fa00+8 bpf_prog_x removed\n8 8 lost 2 4x4\n9 8 exit 7\n");
}

static struct event sample_at(u64 time, struct sample_event sample)
{
	return (struct event){ EVENT_SAMPLE, 7, 7, .cpu = 3, .time = time, .sample = sample };
}

static void test_weights_are_shared_out_exactly(void **state UNUSED)
{
	const struct event events[] = {
		sample_at(1, (struct sample_event){ .count = 3, .weight = 11, .ip = 0xa }),
		sample_at(2, (struct sample_event){ .count = 2, .weight = 1, .ip = 0xb }),
		sample_at(3, (struct sample_event){ .sampler = 1, .weight = 50, .ip = 0xc }),
	};

	expect_back(events, ARRAY_SIZE(events),
		    "1 7 sample 0 1x4 ip=a\n1 7 sample 0 1x4 ip=a\n1 7 sample 0 1x3 ip=a\n"
		    "2 7 sample 0 1x1 ip=b\n2 7 sample 0 1x0 ip=b\n3 7 sample 1 0x50 ip=c\n");
}

static void test_stacks_come_back(void **state UNUSED)
{
	const u64 kernel[] = { 0xf1, 0xf2 }, user[] = { 0xa1, 0xa2 };
	const struct sample_event both = {
		.count = 1, .kernel = kernel, .kernel_depth = 2, .user = user, .user_depth = 2
	};
	struct event events[] = { sample_at(1, both), sample_at(2, both), sample_at(3, both),
				  sample_at(4, both) };

	events[0].sample.fields = SAMPLE_HAS_CPU | SAMPLE_HAS_CGROUP;
	events[0].sample.cgroup = 0xc9;
	events[1].sample.truncated = events[2].sample.truncated = true;
	events[2].sample.user_depth = 0;
	events[3].sample.detail = &(struct sample_detail){ .returns_adjusted = true };
	expect_back(events, ARRAY_SIZE(events),
		    "1 7 sample 0 1x0 kernel=f1,f2 user=a1,a2 cpu=3 cgroup=c9\n"
		    "2 7 sample 0 1x0 kernel=f1,f2 user=a1,a2 truncated\n"
		    "3 7 sample 0 1x0 kernel=f1,f2 truncated\n"
		    "4 7 sample 0 1x0 kernel=f1,f3 user=a1,a3\n");
}

static void test_only_a_stack_too_deep_for_a_record_is_cut(void **state UNUSED)
{
	static const u64 frames[9000];
	static const u32 depths[] = { PERF_MAX_STACK_DEPTH, 8000, 9000 };

	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		struct event event =
			sample_at(1, (struct sample_event){
					     .count = 1, .user = frames, .user_depth = depths[i] });
		struct bytes bytes = write_events(&event, 1, false);
		struct transcript transcript = { 0 };

		transcribe(bytes.data.items, bytes.data.count, &transcript);
		assert_int_equal(strspn(strchr(transcript.text, '=') + 1, "0,"),
				 2 * MIN_OF(depths[i], 8000) - 1);
		assert_int_equal(strstr(transcript.text, "truncated") != NULL, depths[i] > 8000);
		free(transcript.text);
		vec_free(&bytes.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_header_comes_back),
		cmocka_unit_test(test_every_kind_of_event_comes_back),
		cmocka_unit_test(test_weights_are_shared_out_exactly),
		cmocka_unit_test(test_stacks_come_back),
		cmocka_unit_test(test_only_a_stack_too_deep_for_a_record_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
