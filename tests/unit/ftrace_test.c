/* The public ftrace calls: on a made-up tracefs, and on an instance of the kernel's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ftrace/decoder.h"
#include "ftrace/instance.h"

#define PAGE 4096
#define FAKE_CPUS 13

#define assert_ok(call) assert_int_equal(call, 0)
#define assert_has(text, part) assert_non_null(strstr(text, part))

struct fixture {
	char root[32];
	struct ktally_ftrace *top;
	struct instance instance;
	struct ktally_error err;
};

static FILE *create(const struct fixture *fixture, const char *file)
{
	char path[PATH_MAX];
	FILE *stream;

	snprintf(path, sizeof(path), "%s/%s", fixture->root, file);
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	stream = fopen(path, "w");
	assert_non_null(stream);
	return stream;
}

static void put(const struct fixture *fixture, const char *file, const char *text)
{
	FILE *stream = create(fixture, file);

	fputs(text, stream);
	fclose(stream);
}

static void assert_file(struct ktally_ftrace *ftrace, const char *file, const char *expected)
{
	char *text;

	assert_ok(ftrace_read(ftrace, file, &text, NULL));
	assert_string_equal(text, expected);
	free(text);
}

/* Frees the list. */
static void assert_list(char **list, const char *expected)
{
	char joined[256] = "", *end = joined;

	for (char **item = list; *item; item++)
		end = stpcpy(stpcpy(end, item == list ? "" : " "), *item);
	assert_string_equal(joined, expected);
	ktally_ftrace_free_list(list);
}

static int make_fake(void **state)
{
	static const char *const empty[] = { "trace",
					     "instances/other/trace",
					     "events/enable",
					     "events/bare/enable",
					     "events/zoo/enable",
					     "events/zoo/feed/enable",
					     "events/zoo/feed_all/enable",
					     "events/farm/enable",
					     "events/farm/milk/format" };
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	assert_non_null(fixture);
	snprintf(fixture->root, sizeof(fixture->root), "/tmp/ktally-ftrace.XXXXXX");
	assert_non_null(mkdtemp(fixture->root));
	for (size_t i = 0; i < ARRAY_SIZE(empty); i++)
		put(fixture, empty[i], "");
	put(fixture, "events/zoo/feed/id", "77\n");
	put(fixture, "events/header_page",
	    "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
	    "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
	    "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
	    "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n");
	return ktally_ftrace_open(fixture->root, &fixture->top, NULL);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

static int make_nothing(void **state)
{
	*state = calloc(1, sizeof(struct fixture));
	return *state ? 0 : -1;
}

static int clean_up(void **state)
{
	struct fixture *fixture = *state;

	instance_remove(&fixture->instance, NULL);
	ktally_ftrace_close(fixture->top);
	if (*fixture->root)
		nftw(fixture->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free(fixture);
	return 0;
}

static void lists_and_matches_events(void **state)
{
	static const char *const cases[][2] = {
		{ "zoo:feed", "zoo:feed" },
		{ " ZOO / Feed\r\n", "zoo:feed" },
		{ "zoo", "zoo:feed zoo:feed_all" },
		{ "milk", "farm:milk" },
		{ "*:*l*", "farm:milk zoo:feed_all" },
	};
	struct fixture *fixture = *state;
	char **list;
	u32 id;

	assert_ok(ktally_ftrace_list_groups(fixture->top, &list, NULL));
	assert_list(list, "bare farm zoo");
	assert_ok(ktally_ftrace_list_events(fixture->top, "zoo", &list, NULL));
	assert_list(list, "feed feed_all");
	assert_ok(ktally_ftrace_list_events(fixture->top, "bare", &list, NULL));
	assert_list(list, "");
	assert_int_equal(ktally_ftrace_list_events(fixture->top, "sea", &list, NULL), -ENOENT);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(ktally_ftrace_match_events(fixture->top, cases[i][0], &list, NULL));
		assert_list(list, cases[i][1]);
	}
	assert_ok(ktally_ftrace_event_id(fixture->top, "zoo:feed", &id, NULL));
	assert_int_equal(id, 77);
	assert_int_equal(ktally_ftrace_event_id(fixture->top, "zoo:*", &id, NULL), -EINVAL);
}

static void names_the_nearest_events(void **state)
{
	struct fixture *fixture = *state;
	u32 id;

	assert_int_equal(ktally_ftrace_event_id(fixture->top, "zoo:fed", &id, &fixture->err),
			 -ENOENT);
	assert_has(fixture->err.message, "'zoo:fed'; the nearest are zoo:feed, zoo:feed_all,");
	assert_int_equal(ktally_ftrace_enable_event(fixture->top, "zoo", "milk", &fixture->err),
			 -ENOENT);
	assert_has(fixture->err.message, "'zoo:milk'; the nearest are farm:milk,");
}

static void names_stay_in_their_folder(void **state)
{
	char too_long[NAME_MAX + 2] = "", *text, **list;
	const char *names[] = { "",  ".",    "..",   "../zoo",	    "/etc",  "zoo/feed",
				"*", "!zoo", "a\nb", "other/trace", too_long };
	struct ktally_ftrace *top = ((struct fixture *)*state)->top, *instance;

	memset(too_long, 'a', NAME_MAX + 1);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *name = names[i];

		assert_int_equal(ktally_ftrace_enable_event(top, name, "feed", NULL), -EINVAL);
		assert_int_equal(ktally_ftrace_disable_event(top, "zoo", name, NULL), -EINVAL);
		assert_int_equal(ktally_ftrace_read_event_format(top, "zoo", name, &text, NULL),
				 -EINVAL);
		assert_int_equal(ktally_ftrace_list_events(top, name, &list, NULL), -EINVAL);
		assert_int_equal(ktally_ftrace_create_instance(top, name, &instance, NULL),
				 -EINVAL);
		assert_int_equal(ktally_ftrace_remove_instance(top, name, NULL), -EINVAL);
	}
	assert_int_equal(ktally_ftrace_match_events(top, "../events/zoo:feed", &list, NULL),
			 -ENOENT);
	assert_int_equal(ktally_ftrace_create_instance(top, "other", &instance, NULL), -EEXIST);
}

static void switches_events_by_either_file(void **state)
{
	struct fixture *fixture = *state;
	struct ktally_ftrace *none;

	put(fixture, "set_event", "kept:event\n");
	assert_ok(ktally_ftrace_enable_event(fixture->top, "zoo", "feed", NULL));
	assert_file(fixture->top, "events/zoo/feed/enable", "1");
	assert_file(fixture->top, "events/zoo/feed_all/enable", "");
	assert_ok(ktally_ftrace_enable_event(fixture->top, "farm", "milk", NULL));
	assert_ok(ktally_ftrace_disable_event(fixture->top, "farm", "milk", NULL));
	assert_file(fixture->top, "set_event", "kept:event\nfarm:milk\n!farm:milk\n");
	assert_ok(ktally_ftrace_enable_all_events(fixture->top, NULL));
	assert_file(fixture->top, "events/enable", "1");
	assert_int_equal(ktally_ftrace_open("/proc", &none, &fixture->err), -ENOENT);
	assert_has(fixture->err.message, "/proc is no usable tracefs");
}

static void reads_each_statistic(void **state)
{
	const struct ktally_ftrace_cpu_stats expected = { 1, 4, 8, 2, 3, 7, 5000010000, 66, { 0 } };
	struct ktally_ftrace_cpu_stats stats;
	struct fixture *fixture = *state;

	put(fixture, "per_cpu/cpu0/stats",
	    "entries: 1\noverrun: 2\ncommit overrun: 3\nbytes: 4\noldest event ts:     5.000010\n"
	    "now ts: 66\ndropped events: 7\nread events: 8\n");
	assert_ok(ktally_ftrace_read_cpu_stats(fixture->top, 0, &stats, NULL));
	assert_memory_equal(&stats, &expected, sizeof(stats));
	assert_int_equal(ktally_ftrace_read_cpu_stats(fixture->top, -1, &stats, NULL), -ENOENT);
}

/* A page of records that each hold their own time. Returns how many there are. */
static u32 write_page(FILE *pipe, u64 *time, u64 lost, unsigned *seed)
{
	u32 count = 1 + (u32)rand_r(seed) % 300, *word;
	u64 page[PAGE / 8] = { *time, count * 12 };

	word = (u32 *)&page[2];
	for (u32 i = 0; i < count; i++, word += 3) {
		u32 delta = i ? (u32)rand_r(seed) % 5000 : 0, header = delta << 5 | 2;

		*time += delta;
		memcpy(word, &header, sizeof(header));
		memcpy(word + 1, time, sizeof(*time));
	}
	page[1] |= lost ? UINT64_C(3) << 30 : 0;
	memcpy(word, &lost, sizeof(lost));
	fwrite(page, sizeof(page), 1, pipe);
	return count;
}

static void merges_cpus_by_time(void **state)
{
	struct fixture *fixture = *state;
	u64 written = 0, read = 0, lost = 0, last = 0, time;
	struct trace_reader *reader;
	struct raw_record record;
	unsigned seed = 1;

	for (int cpu = 0; cpu < FAKE_CPUS; cpu++) {
		char path[64];
		FILE *pipe;

		snprintf(path, sizeof(path), "per_cpu/cpu%d/trace_pipe_raw", cpu);
		pipe = create(fixture, path);
		time = (u64)rand_r(&seed) % 100000;
		for (int page = 0; page < cpu; page++)
			written += write_page(pipe, &time, page == 3 ? 100 : 0, &seed);
		fclose(pipe);
	}
	assert_int_equal(ktally_ftrace_cpu_count(fixture->top, NULL), FAKE_CPUS);
	assert_ok(trace_reader_new(fixture->top, &reader, NULL));
	for (u64 until = 0; until < 20000000; until += 77777) {
		assert_ok(trace_reader_fill(reader, until, NULL));
		for (; trace_reader_next(reader, until, &record); read++) {
			assert_int_equal(record.size, sizeof(time));
			memcpy(&time, record.data, sizeof(time));
			assert_int_equal(record.time, time);
			assert_in_range(time, last, until);
			last = time;
			lost += record.lost;
		}
	}
	trace_reader_free(reader);
	assert_int_equal(read, written);
	assert_int_equal(lost, 100 * (FAKE_CPUS - 4));
}

static void decodes_each_kind_of_field(void **state)
{
	const struct {
		u16 type, flags;
		u32 tid;
		s16 small;
		u8 address[2];
		u32 path, note, wild;
		char texts[8];
	} data = { 77, 0, 42, -2, { 10, 0 }, 4 << 16 | 24, 3 << 16 | 8, 9 << 16 | 30, "abc\0xyz!" };
	struct raw_record record = { .data = (const u8 *)&data, .size = sizeof(data) };
	struct trace_decoder *decoder = trace_decoder_new(true);
	struct fixture *fixture = *state;
	struct trace_event event;

	put(fixture, "events/zoo/feed/format",
	    "name: feed\nID: 77\nformat:\n"
	    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
	    "\tfield:short small;\toffset:8;\tsize:2;\tsigned:1;\n"
	    "\tfield:__u8 address[2];\toffset:10;\tsize:2;\tsigned:0;\n"
	    "\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;\n"
	    "\tfield:__rel_loc char[] note;\toffset:16;\tsize:4;\tsigned:0;\n"
	    "\tfield:__data_loc char[] wild;\toffset:20;\tsize:4;\tsigned:0;\n\n"
	    "print fmt: \"%s\", only_the_kernel_knows(REC->small)\n");
	assert_ok(trace_decoder_add(decoder, fixture->top, "zoo", "feed", 5, NULL));
	assert_int_equal(trace_decoder_decode(decoder, &record, &event), 5);
	assert_int_equal(event.task.tid, 42);
	assert_string_equal(event.text, "small=-2 address={0xa,0x0} path=abc note=xyz wild=");
	trace_decoder_free(decoder);
}

static struct ktally_ftrace *real_instance(struct fixture *fixture)
{
	if (geteuid() != 0 && strcmp(getenv("CI") ?: "", "true") != 0) {
		print_message("needs root\n");
		skip();
	}
	if (ktally_ftrace_open(NULL, &fixture->top, &fixture->err) ||
	    instance_create(fixture->top, &fixture->instance, &fixture->err))
		fail_msg("%s", fixture->err.message);
	return fixture->instance.ftrace;
}

static struct ktally_ftrace_cpu_stats sum_stats(struct ktally_ftrace *ftrace)
{
	struct ktally_ftrace_cpu_stats sum = { 0 }, stats;

	for (int cpu = 0; cpu < ktally_ftrace_cpu_count(ftrace, NULL); cpu++) {
		assert_ok(ktally_ftrace_read_cpu_stats(ftrace, cpu, &stats, NULL));
		sum.entries += stats.entries;
		sum.overrun += stats.overrun;
	}
	return sum;
}

static void kernel_keeps_settings(void **state)
{
	struct fixture *fixture = *state;
	struct ktally_ftrace *ftrace = real_instance(fixture);
	char *text, **clocks;
	u64 bytes;

	assert_int_equal(ktally_ftrace_cpu_count(ftrace, NULL), sysconf(_SC_NPROCESSORS_CONF));
	assert_ok(ktally_ftrace_set_buffer_size(ftrace, 64 << 10, NULL));
	assert_ok(ktally_ftrace_get_buffer_size(ftrace, &bytes, NULL));
	assert_in_range(bytes, 64 << 10, 68 << 10);
	assert_int_equal(ktally_ftrace_set_buffer_size(ftrace, (1 << 30) + 1, NULL), -EINVAL);
	assert_ok(ktally_ftrace_set_clock(ftrace, "BOOT", NULL));
	assert_ok(ktally_ftrace_get_clock(ftrace, &text, NULL));
	assert_string_equal(text, "boot");
	free(text);
	assert_int_equal(ktally_ftrace_set_clock(ftrace, "sundial", &fixture->err), -EINVAL);
	assert_has(fixture->err.message, "mono, mono_raw");
	assert_ok(ktally_ftrace_list_clocks(ftrace, &clocks, NULL));
	assert_string_equal(clocks[0], "boot");
	ktally_ftrace_free_list(clocks);
	assert_ok(ktally_ftrace_read_event_format(ftrace, "sched", "sched_switch", &text, NULL));
	assert_has(text, "next_pid");
	free(text);
	assert_ok(ktally_ftrace_read_page_header_format(ftrace, &text, NULL));
	assert_has(text, "commit");
	free(text);
	assert_int_equal(ktally_ftrace_remove_instance(fixture->top, fixture->instance.name, NULL),
			 -EBUSY);
}

static void kernel_records_what_is_switched_on(void **state)
{
	struct ktally_ftrace *ftrace = real_instance(*state);
	struct ktally_ftrace_cpu_stats stats;
	char text[16];

	snprintf(text, sizeof(text), "%d", gettid());
	assert_ok(ftrace_append(ftrace, "set_event_pid", text, NULL));
	assert_int_equal(ktally_ftrace_is_tracing(ftrace, NULL), 0);
	assert_int_equal(ktally_ftrace_write_marker(ftrace, "unheard", NULL), -EBADF);
	assert_ok(ktally_ftrace_set_tracing(ftrace, true, NULL));
	assert_int_equal(ktally_ftrace_is_tracing(ftrace, NULL), 1);
	assert_ok(ktally_ftrace_enable_event(ftrace, "syscalls", "sys_enter_getppid", NULL));
	assert_ok(ktally_ftrace_enable_event(ftrace, "syscalls", "sys_exit_getppid", NULL));
	getppid();
	assert_ok(ktally_ftrace_disable_event(ftrace, "syscalls", "sys_exit_getppid", NULL));
	getppid();
	assert_ok(ktally_ftrace_disable_all_events(ftrace, NULL));
	getppid();
	assert_int_equal(sum_stats(ftrace).entries, 3);
	assert_ok(ktally_ftrace_set_buffer_size(ftrace, PAGE, NULL));
	assert_ok(ktally_ftrace_clear(ftrace, NULL));
	assert_int_equal(sum_stats(ftrace).entries, 0);
	for (int i = 0; i < 2000; i++)
		assert_ok(ktally_ftrace_write_marker(ftrace, "one of many", NULL));
	stats = sum_stats(ftrace);
	assert_int_not_equal(stats.overrun, 0);
	assert_int_equal(stats.entries + stats.overrun, 2000);
}

#define FAKE(test) cmocka_unit_test_setup_teardown(test, make_fake, clean_up)
#define REAL(test) cmocka_unit_test_setup_teardown(test, make_nothing, clean_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE(lists_and_matches_events),
		FAKE(names_the_nearest_events),
		FAKE(names_stay_in_their_folder),
		FAKE(switches_events_by_either_file),
		FAKE(reads_each_statistic),
		FAKE(merges_cpus_by_time),
		FAKE(decodes_each_kind_of_field),
		REAL(kernel_keeps_settings),
		REAL(kernel_records_what_is_switched_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
