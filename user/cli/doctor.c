/* ktally doctor: tries each ability on its own process, so that the verdict is no guess. */
#include <fcntl.h>
#include <getopt.h>
#include <jansson.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/features.h"
#include "capture/perf.h"
#include "cli/cli.h"
#include "ftrace/tracefs.h"
#include "pipeline/samplers.h"

#define TRIAL_HZ 499
#define TRIAL_NS (40 * NS_PER_MS)

static const char help[] =
	"Usage: ktally doctor [OPTIONS]\n"
	"Says what works on this machine with these privileges, and the cure for what does\n"
	"not. It samples only itself, and changes no setting. The exit status is 0 if CPU\n"
	"sampling works.\n"
	"\n"
	"Options:\n"
	"      --json               print the findings as JSON\n";

static int ignore_begin(UNUSED void *context, UNUSED const struct stream_info *info,
			UNUSED struct ktally_error *err)
{
	return 0;
}

static int ignore_event(UNUSED void *context, UNUSED const struct event *event,
			UNUSED struct ktally_error *err)
{
	return 0;
}

static int ignore_end(UNUSED void *context, UNUSED u64 time, UNUSED struct ktally_error *err)
{
	return 0;
}

static int sample_busy_loop(struct capture *capture, struct capture_stats *stats,
			    struct ktally_error *err)
{
	struct event_sink sink = { NULL, ignore_begin, ignore_event, ignore_end };
	int ret = capture_start(capture, &sink, err);
	u64 end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_NS;

	while (!ret && clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		ret = capture_service(capture, err);
	if (!ret)
		ret = capture_stop(capture, err);
	capture_get_stats(capture, stats);
	return ret;
}

/* Loads and attaches all that `event` needs. With `stats`, also takes some samples. */
static int try_event(const char *event, bool frame_pointers, struct capture_stats *stats,
		     struct ktally_error *err)
{
	struct binary_store *store =
		binary_store_new(&(struct binary_store_options){ .no_debuginfod = true });
	u32 pid = (u32)getpid();
	struct sampler sampler;
	struct capture_options options = {
		.target = { .kind = TARGET_PROCESSES, .pids = &pid, .pid_count = 1 },
		.samplers = &sampler,
		.sampler_count = 1,
		.frame_pointers = frame_pointers,
	};
	struct capture *capture = NULL;
	int ret;

	if (!store)
		return error_no_memory(err);
	ret = sampler_parse(event, TRIAL_HZ, 0, &sampler, err)
		      ?: capture_new(&options, store, &capture, err);
	if (!ret && stats)
		ret = sample_busy_loop(capture, stats, err);
	capture_free(capture);
	binary_store_free(store);
	return ret;
}

static int check_sampling(struct ktally_error *err)
{
	struct capture_stats stats = { 0 };
	int ret = try_event("cpu-clock", true, &stats, err);

	if (!ret && !stats.recorded)
		return error_set(err, -EIO,
				 "perf events open but never fire, as in sandboxes that imitate "
				 "the kernel: run it on the host");
	return ret;
}

static int check_unwinding(struct ktally_error *err)
{
	struct capture_stats stats = { 0 };
	int ret = features_check_unwinding(err);

	if (ret) {
		error_prefix(err, "frame pointers are used instead");
		return ret;
	}
	ret = try_event("cpu-clock", false, &stats, err);
	if (!ret && stats.ends[STACK_WHOLE] * 2 <= stats.recorded)
		return error_set(err, -EIO,
				 "ktally's own stacks came out cut: let it read its binary and "
				 "its libraries");
	return ret;
}

static int check_off_cpu(struct ktally_error *err)
{
	return try_event("off-cpu", false, NULL, err);
}

static int check_tracepoints(struct ktally_error *err)
{
	return try_event("sched:sched_process_exec", false, NULL, err);
}

static int check_counters(struct ktally_error *err)
{
	struct sampler sampler;

	return sampler_parse("cycles", 0, 0, &sampler, err) ?: perf_event_probe(&sampler, err);
}

static int check_cgroups(struct ktally_error *err)
{
	int fd = cgroup_open("/", err);

	return fd < 0 ? fd : close(fd);
}

static int check_other_users(struct ktally_error *err)
{
	if (process_has_capability(CAP_SYS_PTRACE) &&
	    (process_has_capability(CAP_DAC_READ_SEARCH) ||
	     process_has_capability(CAP_DAC_OVERRIDE)))
		return 0;
	return error_set(err, -EPERM,
			 "their mappings and binaries cannot be read: use sudo, or grant "
			 "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
}

static int check_deleted_files(struct ktally_error *err)
{
	if (process_has_capability(CAP_CHECKPOINT_RESTORE) || process_has_capability(CAP_SYS_ADMIN))
		return 0;
	return error_set(err, -EPERM,
			 "a library that is deleted or upgraded while in use gets no names: use "
			 "sudo, or grant CAP_CHECKPOINT_RESTORE");
}

static int check_kernel_names(struct ktally_error *err)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	bool shown = false;
	char line[1024];

	if (!file)
		return error_errno(err, "cannot read /proc/kallsyms");
	/* Per-CPU symbols come first, and the first of those is at 0. */
	for (int i = 0; !shown && i < 100 && fgets(line, sizeof(line), file); i++)
		shown = strtoull(line, NULL, 16) != 0;
	fclose(file);
	return shown ? 0
		     : error_set(
			       err, -EPERM,
			       "/proc/kallsyms hides its addresses: use sudo or grant CAP_SYSLOG, "
			       "and set kernel.kptr_restrict below 2");
}

static int check_tracing(struct ktally_error *err)
{
	struct ktally_ftrace *ftrace;
	int ret = ktally_ftrace_open(NULL, &ftrace, err);

	if (ret)
		return ret;
	if (faccessat(ftrace->folder, "instances", W_OK, AT_EACCESS))
		ret = error_errno(err, "tracing needs root, and tracefs mounted for writing");
	ktally_ftrace_close(ftrace);
	return ret;
}

/* The first decides the exit status. */
static const struct check {
	const char *key, *title;
	int (*run)(struct ktally_error *err);
	bool needs_sampling;
} checks[] = {
	{ "sampling", "CPU sampling", check_sampling, false },
	{ "unwinding", "whole stacks without frame pointers", check_unwinding, true },
	{ "off_cpu", "off-CPU profiles", check_off_cpu, true },
	{ "tracepoints", "stacks of tracepoints", check_tracepoints, true },
	{ "counters", "hardware events", check_counters, true },
	{ "cgroups", "cgroups as targets", check_cgroups, false },
	{ "other_users", "other users' processes", check_other_users, false },
	{ "deleted_files", "names from deleted files", check_deleted_files, false },
	{ "kernel_names", "names of kernel functions", check_kernel_names, false },
	{ "tracing", "ktally trace", check_tracing, false },
};

struct findings {
	struct utsname kernel;
	struct ktally_error errors[ARRAY_SIZE(checks)]; /* the code is 0 for what works */
};

static void examine(struct findings *findings)
{
	uname(&findings->kernel);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct ktally_error *err = &findings->errors[i];

		err->code = checks[i].needs_sampling && findings->errors[0].code
				    ? error_set(err, -ECANCELED, "needs CPU sampling")
				    : checks[i].run(err);
	}
}

static int print_text(const struct findings *findings)
{
	printf("Linux %s on %s\n\n", findings->kernel.release, findings->kernel.machine);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		const struct ktally_error *err = &findings->errors[i];

		printf("  %-4s %s\n", err->code ? "no" : "yes", checks[i].title);
		if (!err->code)
			continue;
		fputs("         ", stdout);
		text_print(stdout, err->message);
		putchar('\n');
	}
	return 0;
}

static int print_json(const struct findings *findings)
{
	json_t *root = json_pack("{ss s{}}", "kernel", findings->kernel.release, "checks");
	int ret = 0;

	for (size_t i = 0; !ret && i < ARRAY_SIZE(checks); i++) {
		const struct ktally_error *err = &findings->errors[i];
		char *why = err->code ? text_to_printable(err->message) : NULL;

		ret = json_object_set_new(json_object_get(root, "checks"), checks[i].key,
					  json_pack("{sb ss*}", "works", !err->code, "why", why));
		free(why);
	}
	if (!ret)
		ret = json_dumpf(root, stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(root);
	return ret;
}

int doctor_main(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int (*print)(const struct findings *findings) = print_text;
	struct findings findings = { 0 };
	struct ktally_error err;
	int option;

	while ((option = getopt_long(argc, argv, ":h", long_options, NULL)) != -1) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option != 'j')
			return cli_option_error("doctor", option, argv);
		print = print_json;
	}
	if (argv[optind])
		return cli_usage_error("doctor", "unexpected argument '%s'", argv[optind]);
	examine(&findings);
	if (print(&findings) || fflush(stdout)) {
		error_errno(&err, "cannot print the findings");
		return cli_fail(&err);
	}
	return findings.errors[0].code ? EXIT_FAILURE : EXIT_SUCCESS;
}
