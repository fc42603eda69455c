/* The forms that perf.data comes in, and what becomes of damaged ones. */
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>
#include <zstd.h>

#include "perf_file.h"

static void add_story(struct perf_file *file)
{
	add_attr(file, usual_attr());
	add_comm(file, 10, 7, "app", PERF_RECORD_MISC_COMM_EXEC);
	add_mmap(file, 20, 7, (struct mmap_event){ 0x1000, 0x2000, 0x3000, .path = "/bin/app" });
	add_sample(file, 40, 0x1040);
	add_sample(file, 30, 0x1030);
}

#define STORY                                                                                      \
	"10 7 comm app exec\n"                                                                     \
	"20 7 mmap 1000+2000@3000 /bin/app\n"                                                      \
	"30 7 sample 0 1x100 ip=1030\n"                                                            \
	"40 7 sample 0 1x100 ip=1040\n"

static void add_text_feature(struct perf_file *file, u32 feature, const char *text)
{
	if (file->pipe) {
		begin_record(file, RECORD_FEATURE, 0);
		PUT(file, feature);
	} else {
		begin_feature(file, feature);
	}
	if (feature == FEATURE_COMMAND) {
		put_u32(file, 2);
		put_string(file, "perf");
	} else if (feature == FEATURE_EVENT_DESC) {
		put_pair(file, 1, 0);
		put_u32(file, 0);
	}
	put_string(file, text);
	if (file->pipe)
		end_record(file);
}

static void test_every_layout_tells_the_same_story(void **state UNUSED)
{
	static const u32 attr_sizes[] = { 64, 72, 80, 96, 104, 112, 120, 128, 136, 200 };

	for (size_t i = 0; i < 16 * ARRAY_SIZE(attr_sizes); i++) {
		struct perf_file file = { .big_endian = i & 1,
					  .narrow_longs = i & 2,
					  .pipe = i & 4,
					  .attr_size = attr_sizes[i / 16] };

		add_story(&file);
		add_text_feature(&file, FEATURE_HOSTNAME, "host");
		add_text_feature(&file, FEATURE_VERSION, "4.19");
		add_text_feature(&file, FEATURE_COMMAND, "record");
		add_text_feature(&file, FEATURE_EVENT_DESC, "cpu-clock:u");
		expect_events(&file,
			      &(struct transcript){ .from_pipe = i & 8, .with_header = true },
			      "event cpu-clock:u cpu\nperf-version:4.19\n"
			      "perf-command:perf record\n" STORY);
	}
}

static void put_every_field(struct perf_file *file)
{
	/* Mispredicted, after 5 cycles. */
	u64 branch_flags = file->big_endian ? UINT64_C(1) << 63 | UINT64_C(5) << 44 : 1 | 5 << 4;

	PUT(file, 1, 0x1010);
	put_pair(file, 7, 8);
	PUT(file, 50, 0xadd, 1, 1);
	put_pair(file, 3, 0);
	PUT(file, 100);
	PUT(file, 2, 11, 12, 21, 1, 0, 22, 2, 0); /* a group of counters */
	PUT(file, 3, PERF_CONTEXT_USER, 0x1010, 0x1020);
	put_u32(file, 12);
	bytes_put(file->target, "raw raw raw", 12);
	PUT(file, 1, 99, 0xf0, 0x70, branch_flags, 77); /* with its index and its counters */
	PUT(file, PERF_SAMPLE_REGS_ABI_64, 0xa, 0xb);
	PUT(file, 8);
	bytes_put(file->target, "usedfree", 8);
	PUT(file, 4, UINT64_C(0x0003002200000011), 0x5c, 0);
	PUT(file, PERF_SAMPLE_REGS_ABI_64, 1, 2, 3);
	PUT(file, 0x9999, 0xc9, 0x1000, 0x200000, 8, 0);
}

static void test_every_sample_field(void **state UNUSED)
{
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		struct perf_file file = { .big_endian = big_endian };
		struct perf_event_attr attr = usual_attr();

		attr.sample_type = ((PERF_SAMPLE_WEIGHT_STRUCT << 1) - 1) & ~PERF_SAMPLE_WEIGHT;
		attr.read_format = (PERF_FORMAT_LOST << 1) - 1;
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | BRANCH_SAMPLE_COUNTERS;
		attr.sample_regs_user = 0x180;
		attr.sample_regs_intr = 0x7;
		add_attr(&file, attr);
		begin_record(&file, PERF_RECORD_SAMPLE, IN_USER);
		put_every_field(&file);
		end_record(&file);
		expect_events(
			&file, NULL,
			"50 7 sample 0 1x100 user=1010,1020 cpu=3 cgroup=c9 address=add "
			"branch=f0>70/51 registers=a,b stack=used cache=11 latency=22 source=5c "
			"data_page=1000 code_page=200000\n");
	}
}

static void test_samples_go_to_events_by_id(void **state UNUSED)
{
	struct perf_event_attr attr = { .sample_period = 500,
					.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ID };
	struct perf_file file = { .pipe = true };

	add_attr(&file, attr);
	attr.sample_period = 0;
	add_attr(&file, attr);
	attr.config = 5;
	add_attr(&file, attr);
	add_attr(&file, attr);
	begin_record(&file, RECORD_EVENT_UPDATE, 0);
	PUT(&file, EVENT_UPDATE_NAME, 2);
	put_bare_text(&file, "updated");
	end_record(&file);
	begin_record(&file, RECORD_EVENT_TYPE, 0);
	PUT(&file, 5);
	put_bare_text(&file, "by-type");
	end_record(&file);
	for (u64 id = 0; id <= 2; id++) {
		begin_record(&file, PERF_RECORD_SAMPLE, IN_USER);
		PUT(&file, 0xa0 + id, 2 - id);
		end_record(&file);
	}
	expect_events(&file, &(struct transcript){ .with_header = true },
		      "event event_0 events\nevent updated events\nevent by-type events\n"
		      "event event_1 events\n"
		      "0 0 sample 1 1x1 ip=a0\n0 0 sample 0 1x500 ip=a1\n"
		      "warning: it: left out 1 samples that belong to none of its events\n");
}

/* Replaces the records from `start` on with one zstd stream, cut into records of `piece` bytes. */
static void compress_data(struct perf_file *file, size_t start, u32 type, size_t piece)
{
	size_t size = file->data.data.count - start, room = ZSTD_compressBound(size);
	u8 *packed = malloc(room);

	size = ZSTD_compress(packed, room, file->data.data.items + start, size, 1);
	file->data.data.count = start;
	for (size_t at = 0; at < size; at += piece) {
		size_t part = MIN_OF(piece, size - at);

		begin_record(file, type, 0);
		if (type == RECORD_COMPRESSED2)
			PUT(file, part);
		bytes_put(file->target, packed + at, part);
		bytes_put(file->target, NULL, type == RECORD_COMPRESSED2 ? -part % 8 : 0);
		end_record(file);
	}
	free(packed);
}

static void test_both_kinds_of_compression(void **state UNUSED)
{
	for (int i = 0; i < 4; i++) {
		struct perf_file file = { .big_endian = i & 1 };

		add_story(&file);
		compress_data(&file, 0, i & 2 ? RECORD_COMPRESSED2 : RECORD_COMPRESSED, 29);
		expect_events(&file, NULL, STORY);
	}
}

static void test_simpleperf_compresses_its_own_records_too(void **state UNUSED)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	add_attr(&file, usual_attr());
	begin_record(&file, RECORD_EVENT_ID, 0);
	PUT(&file, 1, 1, 99);
	end_record(&file);
	begin_sample(&file, 99, 1, IN_USER, 0xa0);
	PUT(&file, 0);
	end_record(&file);
	compress_data(&file, 0, RECORD_COMPRESSED, 1000);
	begin_feature(&file, FEATURE_META_INFO);
	put_bare_text(&file, "clockid");
	put_bare_text(&file, "perf");
	expect_events(&file, NULL, "1 7 sample 1 1x100 ip=a0 adjusted\n");
}

static size_t count_samples(struct perf_file *file, size_t size, const char *last_line)
{
	struct transcript transcript = { 0 };

	transcribe(file->whole.data.items, size, &transcript);
	assert_int_equal(transcript.status, 0);
	if (last_line)
		assert_non_null(strstr(transcript.text, last_line));
	else
		assert_null(strstr(transcript.text, "warning"));
	free(transcript.text);
	return transcript.samples;
}

static void test_compressed_records_beyond_the_buffer(void **state UNUSED)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	for (u64 i = 1; i <= 20000; i++)
		add_sample(&file, i, 0x1000);
	compress_data(&file, 0, RECORD_COMPRESSED, 65000);
	finish_file(&file);
	assert_int_equal(count_samples(&file, file.whole.data.count, NULL), 20000);
	/* The whole blocks of a record that was cut still count. */
	assert_in_range(count_samples(&file, file.whole.data.count - 10, "is cut short"), 15000,
			19999);
	vec_free(&file.whole.data);
}

static void test_trailing_data_and_unknown_records_are_skipped(void **state UNUSED)
{
	struct perf_file file = { .pipe = true };

	add_story(&file);
	begin_record(&file, RECORD_TRACING_DATA, 0);
	put_pair(&file, 8, 0);
	end_record(&file);
	PUT(&file, 0);
	begin_record(&file, RECORD_AUXTRACE, 0);
	PUT(&file, 16, 0, 0, 0, 0);
	end_record(&file);
	PUT(&file, 0, 0);
	for (u32 type = 50; type <= 250; type += 200) {
		begin_record(&file, type, 0);
		PUT(&file, 1, 2);
		end_record(&file);
	}
	add_sample(&file, 50, 0x1050);
	expect_events(
		&file, &(struct transcript){ .from_pipe = true },
		STORY
		"50 7 sample 0 1x100 ip=1050\n"
		"warning: it: skipped 2 records of unknown types; the first has type 50, at "
		"offset 520\n"
		"warning: it: its hardware trace is not decoded; `perf inject --itrace` turns "
		"it into samples\n");
}

static void test_a_cut_at_any_byte_keeps_the_whole_samples(void **state UNUSED)
{
	const size_t sample_size = 56, samples = 5;

	for (int pipe = 0; pipe < 2; pipe++) {
		struct perf_file file = { .pipe = pipe };
		size_t start;

		add_attr(&file, usual_attr());
		start = file.data.data.count;
		for (u64 i = 1; i <= samples; i++)
			add_sample(&file, i, 0x1000);
		add_text_feature(&file, FEATURE_VERSION, "6.1");
		start += finish_file(&file);
		for (size_t size = start; size < file.whole.data.count; size++) {
			size_t whole = MIN_OF((size - start) / sample_size, samples);
			bool looks_complete = pipe && size == start + whole * sample_size;

			assert_int_equal(
				count_samples(&file, size,
					      looks_complete ? NULL : "is cut short at offset"),
				whole);
		}
		vec_free(&file.whole.data);
	}
}

static void test_a_killed_recorder_leaves_usable_samples(void **state UNUSED)
{
	/* It may end cleanly, within a record, or in zeroes that were never written. */
	for (size_t zeroes = 0; zeroes <= 64; zeroes += 4) {
		struct perf_file file = { .unfinished = true };

		add_story(&file);
		add_text_feature(&file, FEATURE_VERSION, "6.1");
		bytes_put(&file.data, NULL, zeroes);
		expect_events(
			&file, NULL,
			STORY
			"warning: it was never finished, as when perf is killed: using all its "
			"whole records, without the event names and build-ids that come last\n");
	}
}

static void test_a_recording_without_records_is_not_unfinished(void **state UNUSED)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	add_text_feature(&file, FEATURE_VERSION, "6.1");
	expect_events(&file, NULL, "");
}

static void test_damage_is_told_with_its_offset(void **state UNUSED)
{
	/* The attr is at 112; the records at 256, 304, 416 and 472; the features at 528. */
	static const struct {
		size_t offset, size;
		u64 value;
		const char *message;
	} cases[] = {
		{ 8, 8, 40, "8: the header cannot have 40 bytes" },
		{ 16, 8, 0, "16: attrs cannot have 0 bytes" },
		{ 32, 8, 0, "24: the header lists no event" },
		{ 24, 8, 9999, "9999: an event's attr, of 144 bytes, would pass the end at 556" },
		{ 40, 8, 9999, "40: the data cannot be 272 bytes at offset 9999" },
		{ 116, 4, 4000, "112: an event's attr has the impossible size 4000" },
		{ 248, 8, UINT64_C(1) << 40,
		  "104: an event's list of ids, of 1099511627776 bytes, would pass the end at "
		  "556" },
		{ 422, 2, 4, "416: a record has the impossible size 4" },
		{ 478, 2, 64, "472: a record runs past the end of the data, at 528" },
		{ 464, 8, UINT64_C(1) << 61,
		  "416: the fields of a record of type 9 do not fit its 56 bytes" },
		{ 256, 4, PERF_RECORD_MMAP2,
		  "256: the fields of a record of type 10 do not fit its 48 bytes" },
		{ 416, 4, RECORD_COMPRESSED,
		  "416: a compressed record cannot be unpacked (Unknown frame descriptor)" },
		{ 416, 6, RECORD_SPLIT_END, "416: the pieces of a split record come to 0 bytes" },
		{ 544, 4, UINT32_MAX, "544: header feature 5 is malformed" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct perf_file file = { .attr_size = 128 };
		struct transcript transcript = { 0 };
		char expected[200];

		add_story(&file);
		add_text_feature(&file, FEATURE_VERSION, "6.1");
		finish_file(&file);
		memcpy(file.whole.data.items + cases[i].offset, &cases[i].value, cases[i].size);
		transcribe(file.whole.data.items, file.whole.data.count, &transcript);
		snprintf(expected, sizeof(expected), "error: it is damaged at offset %s\n",
			 cases[i].message);
		assert_int_equal(transcript.status, -EBADMSG);
		assert_string_equal(strstr(transcript.text, "error: "), expected);
		free(transcript.text);
		vec_free(&file.whole.data);
	}
}

static void test_a_pipe_needs_its_events_first(void **state UNUSED)
{
	struct perf_file empty = { .pipe = true }, early = { .pipe = true };

	expect_events(&empty, NULL,
		      "error: it is damaged at offset 16: it ends before any event is described\n");
	add_sample(&early, 1, 0x1000);
	expect_events(&early, NULL,
		      "error: it is damaged at offset 16: records begin before any event is "
		      "described\n");
}

/* Checks the order, and how far the reader has read ahead of the sample at hand. */
struct order_check {
	struct input *input;
	u64 count, last_time, last_ip, most_ahead;
};

static int ignore_begin(void *context UNUSED, const struct stream_info *info UNUSED,
			struct ktally_error *err UNUSED)
{
	return 0;
}

static int ignore_end(void *context UNUSED, u64 time UNUSED, struct ktally_error *err UNUSED)
{
	return 0;
}

/* Each ip is the sample's offset within the data. */
static int check_order(void *context, const struct event *event, struct ktally_error *err UNUSED)
{
	struct order_check *check = context;

	assert_true(event->time > check->last_time ||
		    (event->time == check->last_time && event->sample.ip > check->last_ip));
	check->last_time = event->time;
	check->last_ip = event->sample.ip;
	check->most_ahead = MAX_OF(check->most_ahead, input_offset(check->input) - check->last_ip);
	check->count++;
	return 0;
}

/* Four CPUs' buffers are emptied in turn, with times that overlap and often tie. */
static u64 read_shuffled(u64 rounds, u64 padding, bool marked)
{
	struct order_check check = { 0 };
	struct event_sink sink = { &check, ignore_begin, check_order, ignore_end };
	struct perf_file file = { 0 };
	unsigned int seed = 1;

	add_attr(&file, usual_attr());
	for (u64 i = 0; i < rounds * 4; i++) {
		for (u64 time = 1 + i * 25, n = 0; n < 25; n++, time += (u64)rand_r(&seed) % 4) {
			begin_sample(&file, 1, time, IN_USER, file.data.data.count);
			bytes_put(&file.data, NULL, 8 + padding);
			end_record(&file);
		}
		if (marked && i % 4 == 3)
			add_round(&file);
	}
	finish_file(&file);
	assert_int_equal(input_from_memory(file.whole.data.items, file.whole.data.count, "it",
					   &check.input, NULL),
			 0);
	assert_int_equal(perf_read(check.input, &(struct perf_read_options){ 0 }, &sink, NULL), 0);
	assert_int_equal(check.count, rounds * 100);
	input_free(check.input);
	vec_free(&file.whole.data);
	return check.most_ahead;
}

static void test_rounds_bound_what_is_held(void **state UNUSED)
{
	assert_in_range(read_shuffled(300, 0, true), 1, 3 * 100 * 56);
}

static void test_without_rounds_a_window_bounds_what_is_held(void **state UNUSED)
{
	assert_in_range(read_shuffled(80, 8192, false), 16 << 20, 33 << 20);
}

static void test_records_of_an_overwritten_buffer_come_backwards(void **state UNUSED)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	for (u64 time = 3; time > 0; time--)
		add_sample(&file, time, time);
	add_round(&file);
	add_mmap(&file, 0, 7, (struct mmap_event){ 0, 0x1000, .path = "/found/last" });
	expect_events(&file, NULL,
		      "0 7 mmap 0+1000@0 /found/last\n1 7 sample 0 1x100 ip=1\n"
		      "2 7 sample 0 1x100 ip=2\n3 7 sample 0 1x100 ip=3\n");
}

static int expect_next_time(void *context, const struct event *event,
			    struct ktally_error *err UNUSED)
{
	u64 *last_time = context;

	assert_int_equal(event->time, ++*last_time);
	return 0;
}

static void save(const char *folder, const char *name, struct bytes *bytes, char path[PATH_MAX])
{
	FILE *out;

	snprintf(path, PATH_MAX, "%s/%s", folder, name);
	out = fopen(path, "w");
	assert_non_null(out);
	fwrite(bytes->data.items, 1, bytes->data.count, out);
	assert_int_equal(fclose(out), 0);
	vec_free(&bytes->data);
}

static void test_the_parts_of_a_folder_are_merged_by_time(void **state UNUSED)
{
	static const char *const names[] = { "data.0", "data.1", "data.10" };
	struct perf_file header = { 0 }, parts[3] = { 0 };
	char folder[] = "/tmp/ktally-test-XXXXXX", paths[4][PATH_MAX];
	u64 last_time = 0;
	struct event_sink sink = { &last_time, ignore_begin, expect_next_time, ignore_end };
	struct input *input;

	assert_non_null(mkdtemp(folder));
	add_attr(&header, usual_attr());
	add_comm(&header, 1, 7, "app", 0);
	begin_feature(&header, FEATURE_FOLDER);
	PUT(&header, 1);
	finish_file(&header);
	/* One part is busy, one is seldom used, and one starts late. Neighbours come swapped. */
	for (u64 i = 2; i < 40000; i++)
		add_sample(&parts[i / 2 % 50 == 0	   ? 1
				  : i > 30000 && i / 2 % 2 ? 2
							   : 0],
			   i ^ 1, 0xa0);
	save(folder, "data", &header.whole, paths[3]);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		save(folder, names[i], &parts[i].data, paths[i]);
	assert_int_equal(input_open(paths[3], &input, NULL), 0);
	assert_int_equal(perf_read(input, &(struct perf_read_options){ 0 }, &sink, NULL), 0);
	assert_int_equal(last_time, 39999);
	input_free(input);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		unlink(paths[i]);
	assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_layout_tells_the_same_story),
		cmocka_unit_test(test_every_sample_field),
		cmocka_unit_test(test_samples_go_to_events_by_id),
		cmocka_unit_test(test_both_kinds_of_compression),
		cmocka_unit_test(test_simpleperf_compresses_its_own_records_too),
		cmocka_unit_test(test_compressed_records_beyond_the_buffer),
		cmocka_unit_test(test_trailing_data_and_unknown_records_are_skipped),
		cmocka_unit_test(test_a_cut_at_any_byte_keeps_the_whole_samples),
		cmocka_unit_test(test_a_killed_recorder_leaves_usable_samples),
		cmocka_unit_test(test_a_recording_without_records_is_not_unfinished),
		cmocka_unit_test(test_damage_is_told_with_its_offset),
		cmocka_unit_test(test_a_pipe_needs_its_events_first),
		cmocka_unit_test(test_rounds_bound_what_is_held),
		cmocka_unit_test(test_without_rounds_a_window_bounds_what_is_held),
		cmocka_unit_test(test_the_parts_of_a_folder_are_merged_by_time),
		cmocka_unit_test(test_records_of_an_overwritten_buffer_come_backwards),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
