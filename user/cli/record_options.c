#include "cli/record_options.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "cli/cli.h"
#include "ftrace/tracefs.h"
#include "pipeline/samplers.h"

#define NAME "record"

static const char help[] =
	"Usage: ktally record [OPTIONS] -- COMMAND [ARGUMENTS]\n"
	"  or:  ktally record [OPTIONS] (-p PID,... | --cgroup PATH | -a)\n"
	"Samples whole stacks, and writes a profile. A command is followed with all its\n"
	"descendants. Ctrl-C stops sampling, and still writes the profile.\n"
	"\n"
	"Target:\n" TARGET_HELP "      --idle               with -a, sample idle CPUs too\n"
	"\n"
	"Sampling:\n"
	"  -e, --event EVENT,...    cpu-clock (the default), off-cpu, a software or hardware\n"
	"                           event by perf's name, or a tracepoint as GROUP:NAME\n"
	"  -F, --frequency HZ       samples a second on each CPU (99)\n"
	"  -c, --period COUNT       one sample every so many events; nanoseconds for a clock\n"
	"      --min-off-cpu DURATION  leave out shorter waits, such as 100us\n"
	"      --unwind auto|fp     by unwind tables, or by frame pointers alone\n"
	"      --timeline           keep each sample's time and CPU\n"
	"      --spare-bystanders   interrupt only the target; misses short-lived processes\n"
	"\n"
	"Output:\n"
	"  -o, --output FILE        may be repeated; the name gives the format: .pb.gz or .pprof,\n"
	"                           .data, .folded, .html, .pftrace, .txt (ktally.pb.gz)\n"
	"      --format FORMAT      the format of all outputs, whatever their names\n"
	"      --labels LIST        of pid, tid, comm, thread_comm, timestamp_ns,\n"
	"                           execution_mode, cpu, cgroup\n"
	"      --no-lines           skip DWARF: no inlined calls, files or lines\n"
	"      --no-symbolize       addresses and build-ids only\n"
	"      --stats FILE         write the counts of samples and losses as JSON\n"
	"  -q, --quiet              no status line and no summary\n"
	"\n"
	"Buffers, which otherwise follow the rate and the machine:\n"
	"      --map-entries COUNT  distinct stacks between two drains\n"
	"      --ring-kb KIB        for new stacks, deferred samples and the timeline\n"
	"      --table-kb KIB       for unwind tables\n"
	"\n"
	"Examples:\n"
	"  $ sudo ktally record -o cpu.pb.gz -o cpu.html -- make -j8\n"
	"  $ sudo ktally record -e cpu-clock,off-cpu -p 4121 -d 30s -o wall.html\n";

enum {
	OPTION_IDLE = 0x100,
	OPTION_MIN_OFF_CPU,
	OPTION_UNWIND,
	OPTION_TIMELINE,
	OPTION_SPARE,
	OPTION_FORMAT,
	OPTION_LABELS,
	OPTION_NO_LINES,
	OPTION_NO_SYMBOLIZE,
	OPTION_STATS,
	OPTION_MAP_ENTRIES,
	OPTION_RING,
	OPTION_TABLE,
};

static const struct option long_options[] = {
	TARGET_LONG_OPTIONS,
	{ "idle", no_argument, NULL, OPTION_IDLE },
	{ "event", required_argument, NULL, 'e' },
	{ "frequency", required_argument, NULL, 'F' },
	{ "period", required_argument, NULL, 'c' },
	{ "min-off-cpu", required_argument, NULL, OPTION_MIN_OFF_CPU },
	{ "unwind", required_argument, NULL, OPTION_UNWIND },
	{ "timeline", no_argument, NULL, OPTION_TIMELINE },
	{ "spare-bystanders", no_argument, NULL, OPTION_SPARE },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "labels", required_argument, NULL, OPTION_LABELS },
	{ "no-lines", no_argument, NULL, OPTION_NO_LINES },
	{ "no-symbolize", no_argument, NULL, OPTION_NO_SYMBOLIZE },
	{ "stats", required_argument, NULL, OPTION_STATS },
	{ "quiet", no_argument, NULL, 'q' },
	{ "map-entries", required_argument, NULL, OPTION_MAP_ENTRIES },
	{ "ring-kb", required_argument, NULL, OPTION_RING },
	{ "table-kb", required_argument, NULL, OPTION_TABLE },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int out_of_memory(void)
{
	struct ktally_error err;

	error_no_memory(&err);
	return cli_fail(&err);
}

static int parse_number(const char *flag, u64 min, u64 max, u64 *value)
{
	if (text_parse_u64(optarg, min, max, value))
		return 0;
	return cli_usage_error(NAME,
			       "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			       flag, min, max, optarg);
}

static int parse_kib(const char *flag, size_t *bytes)
{
	u64 kib = 0;
	int status = parse_number(flag, 4, 1 << 20, &kib);

	*bytes = kib * 1024;
	return status;
}

static int add_events(struct record_options *options, const char *list)
{
	char *rest = arena_strdup(&options->text, list), *name;

	if (!rest)
		return out_of_memory();
	while ((name = strsep(&rest, ","))) {
		if (vec_push(&options->events, text_trim(name)))
			return out_of_memory();
	}
	return 0;
}

static int parse_option(struct record_options *options, int option, char **argv)
{
	struct capture_options *capture = &options->capture;
	struct ktally_error err;
	u64 number = 0;
	int status = 0;

	switch (option) {
	case 'e':
		return add_events(options, optarg);
	case 'F':
		return parse_number("-F", 1, 100000, &options->frequency);
	case 'c':
		return parse_number("-c", 1, INT64_MAX, &options->period);
	case 'o':
		return vec_push(&options->paths, optarg) ? out_of_memory() : 0;
	case 'q':
		options->quiet = true;
		break;
	case 'h':
		options->help = true;
		break;
	case OPTION_IDLE:
		capture->idle = true;
		break;
	case OPTION_MIN_OFF_CPU:
		if (!text_parse_duration(optarg, &capture->min_off_cpu_ns))
			return cli_usage_error(
				NAME, "--min-off-cpu takes a time, such as 100us or 5ms, not '%s'",
				optarg);
		break;
	case OPTION_UNWIND:
		capture->frame_pointers = strcasecmp(optarg, "fp") == 0;
		if (!capture->frame_pointers && strcasecmp(optarg, "auto") != 0)
			return cli_usage_error(NAME, "--unwind takes auto or fp, not '%s'", optarg);
		break;
	case OPTION_TIMELINE:
		capture->timeline = true;
		break;
	case OPTION_SPARE:
		capture->spare_bystanders = true;
		break;
	case OPTION_FORMAT:
		options->outputs.format = optarg;
		break;
	case OPTION_LABELS:
		if (labels_parse(optarg, &options->outputs.build.labels, &err))
			return cli_usage_error(NAME, "%s", err.message);
		break;
	case OPTION_NO_LINES:
		options->store.no_lines = true;
		break;
	case OPTION_NO_SYMBOLIZE:
		options->outputs.no_symbolize = true;
		break;
	case OPTION_STATS:
		options->stats_path = optarg;
		break;
	case OPTION_MAP_ENTRIES:
		status = parse_number("--map-entries", 1, 1 << 22, &number);
		capture->map_entries = (u32)number;
		break;
	case OPTION_RING:
		return parse_kib("--ring-kb", &capture->ring_bytes);
	case OPTION_TABLE:
		return parse_kib("--table-kb", &capture->table_bytes);
	default:
		return cli_target_option(&options->target, NAME, option, argv);
	}
	return status;
}

static int resolve_events(struct record_options *options)
{
	struct capture_options *capture = &options->capture;
	struct ktally_error err;
	bool off_cpu = false, has_rate = false;

	if (options->frequency && options->period)
		return cli_usage_error(NAME, "-F and -c both set the rate: give one of them");
	if (!options->events.count && vec_push(&options->events, "cpu-clock"))
		return out_of_memory();
	if (options->events.count > CAPTURE_MAX_SAMPLERS)
		return cli_usage_error(NAME, "one run takes at most %d events",
				       CAPTURE_MAX_SAMPLERS);
	capture->samplers = options->samplers;
	vec_for_each(name, &options->events) {
		struct sampler *sampler = &options->samplers[capture->sampler_count++];
		int ret = sampler_parse(*name, options->frequency, options->period, sampler, &err);

		if (ret)
			return ret == -EINVAL || ret == -ENOENT
				       ? cli_usage_error(NAME, "%s", err.message)
				       : cli_fail(&err);
		if (sampler->type == PERF_TYPE_TRACEPOINT)
			sampler->name = tracepoint_name(*name, &options->text);
		for (const struct sampler *other = options->samplers; other < sampler; other++) {
			if (other->unit == sampler->unit &&
			    (sampler->unit != WEIGHT_EVENTS ||
			     (other->type == sampler->type && other->config == sampler->config)))
				return cli_usage_error(NAME,
						       "%s and %s count the same thing: name one",
						       other->name, sampler->name);
		}
		off_cpu |= sampler->unit == WEIGHT_OFF_CPU_NS;
		has_rate |= sampler->frequency ||
			    (options->period && sampler->unit != WEIGHT_OFF_CPU_NS);
	}
	if (capture->min_off_cpu_ns && !off_cpu)
		return cli_usage_error(NAME, "--min-off-cpu goes with -e off-cpu");
	if ((options->frequency || options->period) && !has_rate)
		log_warn(&cli_log, "%s has no effect on these events: all are counted",
			 options->frequency ? "-F" : "-c");
	return 0;
}

static int resolve_outputs(struct record_options *options, int argc, char **argv)
{
	struct outputs_options *outputs = &options->outputs;
	struct ktally_error err;

	if (!options->paths.count && outputs->format)
		return cli_usage_error(NAME, "--format needs a file to write: add -o FILE");
	if ((!options->paths.count && vec_push(&options->paths, "ktally.pb.gz")) ||
	    vec_reserve(&options->words, (size_t)argc + 2))
		return out_of_memory();
	options->words.items[0] = "ktally";
	memcpy(options->words.items + 1, argv, ((size_t)argc + 1) * sizeof(*argv));
	vec_for_each(path, &options->paths) {
		if (options->stats_path && outputs_same_path(*path, options->stats_path))
			return cli_usage_error(
				NAME, "--stats and -o both name %s: give each its own", *path);
	}
	outputs->paths = options->paths.items;
	outputs->path_count = options->paths.count;
	outputs->command = options->words.items;
	outputs->title = options->target.argv ? basename(options->target.argv[0]) : NULL;
	outputs->live = true;
	outputs->summary = !options->quiet;
	outputs->file = cli_outfile_options();
	outputs->log = outputs->build.log = &cli_log;
	return outputs_check(outputs, &err) ? cli_usage_error(NAME, "%s", err.message) : 0;
}

int record_options_parse(struct record_options *options, int argc, char **argv)
{
	int option, status = 0;

	while (!status && (option = getopt_long(argc, argv, "+:e:F:c:o:qh" TARGET_SHORT_OPTIONS,
						long_options, NULL)) != -1)
		status = parse_option(options, option, argv);
	if (status)
		return status;
	if (options->help) {
		fputs(help, stdout);
		return 0;
	}
	options->capture.log = options->store.log = &cli_log;
	options->capture.cgroups = options->outputs.build.labels & LABEL_BIT(LABEL_CGROUP);
	status = cli_target_finish(&options->target, NAME, argv + optind);
	if (!status && options->capture.idle && options->target.target.kind != TARGET_MACHINE)
		return cli_usage_error(NAME, "--idle goes with -a");
	if (!status && options->capture.spare_bystanders &&
	    options->target.target.kind == TARGET_MACHINE)
		return cli_usage_error(NAME, "-a has no bystanders: leave out --spare-bystanders");
	return status ?: resolve_outputs(options, argc, argv) ?: resolve_events(options);
}

void record_options_free(struct record_options *options)
{
	cli_target_free(&options->target);
	vec_free(&options->paths);
	vec_free(&options->events);
	vec_free(&options->words);
	arena_free(&options->text);
}
