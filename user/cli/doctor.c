/* ktally doctor. It tests each feature by really using it on its own process. */
#include <fcntl.h>
#include <jansson.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/features.h"
#include "capture/perf.h"
#include "capture/probes.h"
#include "capture/samplers.h"
#include "cli/cli.h"
#include "cli/doctor_process.h"
#include "cli/long_options.h"
#include "cli/trial.h"
#include "ftrace/tracefs.h"

#define TRIAL_NS (40 * NS_PER_MS)

static const char help[] =
	"Usage: ktally doctor [OPTIONS]\n"
	"Says what works on this machine with these privileges, and the cure for what does\n"
	"not. It samples only itself, or the process of -p, and changes no setting. The exit\n"
	"status is 0 if CPU sampling works.\n"
	"\n"
	"Options:\n"
	"  -p, --pid PID            also say which runtime this process has, and whether\n"
	"                           ktally can read its frames\n"
	"      --json               print the findings as JSON\n";

/* Loads and attaches all that `event` needs. With `stats`, also takes some samples. */
static int try_event(const char *event, bool frame_pointers, struct capture_stats *stats,
		     struct ktally_error *err)
{
	struct trial trial = { .pid = (u32)getpid(),
			       .events = { event },
			       .frame_pointers = frame_pointers,
			       .duration_ns = stats ? TRIAL_NS : 0,
			       .clock = CLOCK_THREAD_CPUTIME_ID };
	struct capture_stats unused;

	return trial_run(&trial, stats ? stats : &unused, err);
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

	return sampler_parse("cycles", 0, 0, NULL, &sampler, err)
		       ?: perf_event_probe(&sampler, err);
}

/* The kernel checks the privilege before it finds that this uprobe names no file. */
static int check_uprobes(struct ktally_error *err)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	struct perf_event_attr attr = { .size = sizeof(attr) };
	char type[16] = "";

	if (!file)
		return error_set(
			err, -EOPNOTSUPP,
			"this kernel has no uprobes: it must be built with CONFIG_UPROBE_EVENTS");
	attr.type = fgets(type, sizeof(type), file) ? (u32)strtoul(type, NULL, 10) : UINT32_MAX;
	fclose(file);
	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0 && errno == EINVAL)
		return 0;
	return error_errno(err, "cannot set uprobes without sudo or CAP_SYS_ADMIN");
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
	/*
	 * Hidden addresses read as 0. So does the first per-CPU symbol, so look at several lines.
	 */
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

/* Only the first check decides the exit status. */
static const struct check {
	const char *key, *title;
	int (*run)(struct ktally_error *err);
	bool needs_sampling;
} checks[] = {
	{ "sampling", "CPU sampling", check_sampling, false },
	{ "unwinding", "whole stacks without frame pointers", check_unwinding, true },
	{ "off_cpu", "off-CPU profiles", check_off_cpu, true },
	{ "tracepoints", "stacks of tracepoints", check_tracepoints, true },
	{ "uprobes", "heap profiles and uprobes", check_uprobes, true },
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
	struct kernel_features features;		/* only if sampling works */
	json_t *process;				/* NULL without -p */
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
	if (!findings->errors[0].code)
		probe_features(&findings->features, NULL);
}

static void print_missing_features(const struct kernel_features *features)
{
	bool first = true;

	for (enum kernel_feature feature = 0; feature < KERNEL_FEATURE_COUNT; feature++) {
		const struct kernel_feature_info *info = kernel_feature_info(feature);

		if (features->has[feature])
			continue;
		if (first)
			printf("\n  %-17s %-11s %s\n", "the kernel lacks", "from Linux",
			       "so ktally uses");
		printf("  %-17s %-11s %s\n", info->name, info->since, info->instead);
		first = false;
	}
}

static json_t *features_to_json(const struct kernel_features *features)
{
	json_t *object = json_object();

	for (enum kernel_feature feature = 0; object && feature < KERNEL_FEATURE_COUNT; feature++) {
		if (json_object_set_new(object, kernel_feature_info(feature)->name,
					json_boolean(features->has[feature]))) {
			json_decref(object);
			return NULL;
		}
	}
	return object;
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
	if (!findings->errors[0].code)
		print_missing_features(&findings->features);
	if (findings->process)
		process_print(findings->process);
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
	if (!ret && !findings->errors[0].code)
		ret = json_object_set_new(root, "kernel_features",
					  features_to_json(&findings->features));
	if (!ret && findings->process)
		ret = json_object_set(root, "process", findings->process);
	if (!ret)
		ret = json_dumpf(root, stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(root);
	return ret;
}

int doctor_main(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int (*print)(const struct findings *findings) = print_text;
	struct findings findings = { 0 };
	struct ktally_error err;
	int option, ret = 0;
	u64 pid = 0;

	while ((option = cli_getopt("doctor", argc, argv, ":hp:", long_options)) != -1) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option == 'j')
			print = print_json;
		else if (option != 'p')
			return EXIT_USAGE;
		else if (!text_parse_u64(optarg, 1, INT32_MAX, &pid))
			return cli_usage_error("doctor", "-p takes one pid, not '%s'", optarg);
	}
	if (argv[optind])
		return cli_usage_error("doctor", "unexpected argument '%s'", argv[optind]);
	if (pid)
		ret = process_examine((u32)pid, &findings.process, &err);
	if (!ret) {
		examine(&findings);
		if (print(&findings) || fflush(stdout))
			ret = error_errno(&err, "cannot print the findings");
	}
	json_decref(findings.process);
	if (ret)
		return cli_fail(&err);
	return findings.errors[0].code ? EXIT_FAILURE : EXIT_SUCCESS;
}
