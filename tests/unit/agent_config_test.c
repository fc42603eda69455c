/* The agent's settings, and the schedule that follows from them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "agent/address.h"
#include "agent/config.h"
#include "agent/config_keys.h"
#include "agent/schedule.h"

static int load(const char *text, struct agent_config *config, struct ktally_error *err)
{
	int fd = memfd_create("config", 0), ret;
	char path[32];
	struct config_source source = { .path = path };

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	ret = config_load(&source, NULL, config, err);
	close(fd);
	return ret;
}

static void defaults_are_19_hz_back_to_back(UNUSED void **state)
{
	struct agent_config config;

	assert_int_equal(load("", &config, NULL), 0);
	assert_int_equal(config.sampling.frequency, 19);
	assert_int_equal(config.schedule.interval, 15 * NS_PER_SEC);
	assert_int_equal(config.schedule.duration, 15 * NS_PER_SEC);
	assert_true(config.require_opt_in);
	assert_string_equal(config.config_directory, config.destination);
	assert_string_equal(config.listen, "");
	assert_true(config.max_windows >= 3600 / 15);
	assert_int_equal(load("collection_interval=1", &config, NULL), 0);
	assert_true(config.max_windows >= 3600);
}

static void files_as_people_save_them_read_the_same(UNUSED void **state)
{
	static const char *const variants[] = {
		"\xef\xbb\xbf"
		"collection_interval=60\r\nservice=a b\r\nmax_spool_bytes=2M\r\nstack_profile=0",
		"\n  Collection_Interval = 1m \n\tservice = \"a b\"\n\nmax_spool_bytes=2 MiB\n"
		"stack_profile=False\n",
		"# note\n[agent]\ncollection_interval=5\ncollection_interval: 60s # why\n"
		"service='a b' ; why\nmax_spool_bytes=2048k\nstack_profile=off\nhardwire_cpus=1\n",
	};
	struct agent_config clean, config;

	assert_int_equal(load("collection_interval=60\nservice=a b\nmax_spool_bytes=2097152\n"
			      "stack_profile=0\n",
			      &clean, NULL),
			 0);
	for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
		assert_int_equal(load(variants[i], &config, NULL), 0);
		assert_memory_equal(&config, &clean, sizeof(config));
	}
}

static void faults_are_named(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "\n\ncolour=red", "line 3: unknown key 'colour'" },
		{ "\njust words\ncolour=red", "line 2: expected KEY=VALUE" },
		{ "sample_duration=0.5",
		  "line 1: sample_duration: '0.5' is not a duration from 1s" },
		{ "sampling_frequency=-1", "not a whole number" },
		{ "max_spool_bytes=99999999999999G", "not a size" },
		{ "memory_budget=128", "from 48M" },
		{ "process=", "or -1 for all" },
		{ "process=12,x", "'x' is not a process id" },
		{ "process=1\ncgroup=/a", "both set" },
		{ "collection_interval=2\nsample_duration=3", "longer than" },
		{ "push_url=localhost:4040", "base address" },
		{ "push_url=http://me:secret@localhost", "push_basic_auth_file" },
		{ "# note\rprocess=1\r", "line 1: lines end in CR alone" },
		{ "\nservice=\"a #1\"", "line 2: the quote is not closed" },
		{ "push_url=http://localhost\ncollection_interval=1h", "older than push_max_age" },
		{ "listen=example:80", "IPV4:PORT" },
		{ "label.a-b=c", "letters, digits" },
		{ "label.service_name=c", "the agent sets" },
		{ "events=cpu-clock,nonsense", "nonsense" },
		{ "sample_labels=colour", "unknown label" },
	};
	struct ktally_error err;
	struct agent_config config;
	char line[5000] = "service=";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(load(cases[i][0], &config, &err) < 0);
		if (!strstr(err.message, cases[i][1]) || strstr(err.message, "secret"))
			fail_msg("%s gave: %s", cases[i][0], err.message);
	}
	memset(line + 8, 'x', 1023);
	assert_int_equal(load(line, &config, &err), 0);
	assert_int_equal(strlen(config.labels.service), 1023);
	memset(line + 8, 'x', 4900);
	assert_int_equal(load(line, &config, &err), -EINVAL);
	assert_non_null(strstr(err.message, "line 1: the line is too long"));
}

static void what_is_printed_reads_back(UNUSED void **state)
{
	struct agent_config config, again;
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	assert_int_equal(load("process=3, 4\nsampling_period=500000\nlabel.zone=b\nunwind=fp\n"
			      "collection_interval=90.5\nsample_duration=2\nlisten=[::1]:7\n",
			      &config, NULL),
			 0);
	config_print(&config, out);
	fclose(out);
	assert_int_equal(load(text, &again, NULL), 0);
	assert_memory_equal(&config, &again, sizeof(config));
	free(text);
}

static void a_port_alone_is_on_loopback(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "7071", "127.0.0.1:7071" },	  { ":7071", "127.0.0.1:7071" },
		{ "localhost:1", "127.0.0.1:1" }, { "0.0.0.0:80", "0.0.0.0:80" },
		{ "[::]:80", "[::]:80" },
	};
	char text[ADDRESS_TEXT];
	union address address;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(address_parse(cases[i][0], &address, NULL), 0);
		assert_string_equal(address_format(&address, text), cases[i][1]);
	}
	assert_int_equal(address_parse("65536", &address, NULL), -EINVAL);
}

/* perfprofd sleeps 90 of 100 s with seed 1, and 674 of 9999 s with seed 12345678. */
static void seeds_draw_as_in_perfprofd(UNUSED void **state)
{
	struct schedule_config config = { 103 * NS_PER_SEC, 3 * NS_PER_SEC, 0, 1 };
	struct schedule schedule;

	schedule_start(&schedule, &config, 0);
	assert_int_equal(schedule.open / NS_PER_SEC, 90);
	config.interval = 10002 * NS_PER_SEC;
	config.seed = 12345678;
	schedule_start(&schedule, &config, 0);
	assert_int_equal(schedule.open / NS_PER_SEC, 674);
	for (u64 i = 0; i < 1000; i++) {
		assert_in_range(schedule.open, i * config.interval,
				(i + 1) * config.interval - config.duration);
		assert_int_equal(schedule.close - schedule.open, config.duration);
		schedule_advance(&schedule, schedule.close);
	}
}

static void windows_neither_drift_nor_catch_up(UNUSED void **state)
{
	struct schedule_config config = { .interval = 100, .duration = 100 };
	struct schedule schedule;

	schedule_start(&schedule, &config, 1000);
	schedule_advance(&schedule, 1107);
	assert_int_equal(schedule.open, 1100);
	assert_int_equal(schedule.close, 1200);
	schedule_advance(&schedule, 5555);
	assert_int_equal(schedule.close, 5655);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_are_19_hz_back_to_back),
		cmocka_unit_test(files_as_people_save_them_read_the_same),
		cmocka_unit_test(faults_are_named),
		cmocka_unit_test(what_is_printed_reads_back),
		cmocka_unit_test(a_port_alone_is_on_loopback),
		cmocka_unit_test(seeds_draw_as_in_perfprofd),
		cmocka_unit_test(windows_neither_drift_nor_catch_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
