#include "cli/trace_options.h"

#include <ktally/ftrace.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"
#include "capture/samplers.h"
#include "cli/cli.h"
#include "cli/long_options.h"
#include "io/output_format.h"

#define NAME "trace"
#define MAX_FREQUENCY 100000

static const char help[] =
	"Usage: ktally trace -e EVENTS [OPTIONS] -- COMMAND [ARGUMENTS]\n"
	"  or:  ktally trace -e EVENTS [OPTIONS] TARGET\n"
	"  or:  ktally trace --list [EVENTS]\n"
	"Records kernel events in time order, as text or as a Perfetto trace. It works in an\n"
	"ftrace instance of its own. Ctrl-C stops tracing, and still writes the trace.\n"
	"\n"
	"Target:\n" TARGET_HELP "\n"
	"Events:\n"
	"  -e, --event EVENT,...    GROUP:NAME, a group or a name, with globs; may be repeated\n"
	"  -l, --list               print the events that match, or all\n"
	"      --buffer-size SIZE   for each CPU, such as 512K or 64M (8M)\n"
	"      --clock NAME         one of the kernel's trace clocks (mono)\n"
	"  -F, --frequency HZ       also sample whole stacks, so many times a second\n"
	"      --unwind auto|fp     by unwind tables, or by frame pointers alone\n" RUNTIMES_HELP
	"\n"
	"Output:\n"
	"  -o, --output FILE        may be repeated; .txt or .pftrace, and with -F the formats\n"
	"                           of record too (text on standard output)\n"
	"      --format FORMAT      the format of all outputs, whatever their names\n"
	"      --frames all|script|native\n"
	"                           script leaves out an interpreter's own frames above script\n"
	"                           functions, and native leaves out those functions (default:\n"
	"                           script for the page, all for other files)\n"
	"      --stats FILE         write the counts of events and losses as JSON\n"
	"  -q, --quiet              no summary; losses are still reported\n"
	"\n"
	"Examples:\n"
	"  $ sudo ktally trace -e 'syscalls:sys_enter_open*' -- make\n"
	"  $ sudo ktally trace -e sched_switch,sched_waking -F 999 -p 4121 -d 5s -o why.pftrace\n";

enum {
	OPTION_BUFFER_SIZE = 0x100,
	OPTION_CLOCK,
	OPTION_UNWIND,
	OPTION_RUNTIMES,
	OPTION_FORMAT,
	OPTION_FRAMES,
	OPTION_STATS,
};

static const struct option long_options[] = {
	TARGET_LONG_OPTIONS,
	{ "event", required_argument, NULL, 'e' },
	{ "list", no_argument, NULL, 'l' },
	{ "buffer-size", required_argument, NULL, OPTION_BUFFER_SIZE },
	{ "clock", required_argument, NULL, OPTION_CLOCK },
	{ "frequency", required_argument, NULL, 'F' },
	{ "unwind", required_argument, NULL, OPTION_UNWIND },
	{ "runtimes", required_argument, NULL, OPTION_RUNTIMES },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "frames", required_argument, NULL, OPTION_FRAMES },
	{ "stats", required_argument, NULL, OPTION_STATS },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int add_patterns(struct trace_options *options, const char *list)
{
	char *rest = arena_strdup(&options->text, list), *pattern;

	if (!rest)
		return cli_no_memory();
	while ((pattern = strsep(&rest, ", \t\r\n"))) {
		if (*pattern && vec_push(&options->patterns, pattern))
			return cli_no_memory();
	}
	return 0;
}

/* A bare number is in KiB, as in tracefs and trace-cmd. */
static int parse_buffer_size(struct trace_options *options, const char *text)
{
	static const char *const units[][3] = { { "k", "kb", "kib" },
						{ "m", "mb", "mib" },
						{ "g", "gb", "gib" } };
	char *unit = arena_strdup(&options->text, text);
	double size;

	if (!unit)
		return cli_no_memory();
	size = strtod(unit, &unit);
	unit = text_trim(unit);
	for (size_t power = 0; power < ARRAY_SIZE(units); power++) {
		size *= 1024;
		if (*unit && strcasecmp(unit, units[power][0]) != 0 &&
		    strcasecmp(unit, units[power][1]) != 0 &&
		    strcasecmp(unit, units[power][2]) != 0)
			continue;
		if (!(size >= 1024 && size <= (double)KTALLY_FTRACE_MAX_BUFFER_SIZE))
			break;
		options->tracer.buffer_bytes = (u64)size;
		return 0;
	}
	return cli_usage_error(
		NAME, "--buffer-size takes a size from 1K to 1G, such as 512K or 64M, not '%s'",
		text);
}

static int parse_option(struct trace_options *options, int option)
{
	struct ktally_error err;

	switch (option) {
	case 'e':
		return add_patterns(options, optarg);
	case 'l':
		options->list = true;
		break;
	case 'F':
		if (!text_parse_u64(optarg, 1, MAX_FREQUENCY, &options->frequency))
			return cli_usage_error(NAME,
					       "-F takes a whole number from 1 to %d, not '%s'",
					       MAX_FREQUENCY, optarg);
		break;
	case 'o':
		return vec_push(&options->paths, optarg) ? cli_no_memory() : 0;
	case 'q':
		options->quiet = true;
		break;
	case 'h':
		options->help = true;
		break;
	case OPTION_BUFFER_SIZE:
		return parse_buffer_size(options, optarg);
	case OPTION_CLOCK:
		options->tracer.clock = optarg;
		break;
	case OPTION_RUNTIMES:
		return cli_parse_runtimes(NAME, optarg, &options->capture.skipped_runtimes);
	case OPTION_UNWIND:
		options->capture.frame_pointers = strcasecmp(optarg, "fp") == 0;
		if (!options->capture.frame_pointers && strcasecmp(optarg, "auto") != 0)
			return cli_usage_error(NAME, "--unwind takes auto or fp, not '%s'", optarg);
		break;
	case OPTION_FRAMES:
		if (frame_view_parse(text_trim(optarg), &options->outputs.frames, &err))
			return cli_usage_error(NAME, "%s", err.message);
		break;
	case OPTION_FORMAT:
		options->outputs.format = optarg;
		break;
	case OPTION_STATS:
		options->stats_path = optarg;
		break;
	default:
		return cli_target_option(&options->target, NAME, option);
	}
	return 0;
}

static int resolve_list(struct trace_options *options, char **rest)
{
	int status = 0;

	if (options->target.target.kind || options->paths.count)
		return cli_usage_error(NAME, "--list only prints names: give it no target or -o");
	while (!status && *rest)
		status = add_patterns(options, *rest++);
	return status || options->patterns.count ? status : add_patterns(options, "*:*");
}

/* Refuses an output that would stay empty, and samples that no output would hold. */
static int check_formats(struct trace_options *options)
{
	bool holds_samples = false;
	struct ktally_error err;

	vec_for_each(path, &options->paths) {
		const struct output_format *format;
		bool text, perfetto;

		if (output_format_choose(&options->outputs, *path, &format, &err))
			return cli_usage_error(NAME, "%s", err.message);
		text = strcmp(format->name, "text") == 0;
		perfetto = strcmp(format->name, "perfetto") == 0;
		options->tracer.describe |= text;
		holds_samples |= !text;
		if (!text && !perfetto && !options->frequency)
			return cli_usage_error(
				NAME,
				"%s would hold only samples: add -F, or write .txt or .pftrace",
				*path);
		if (options->stats_path && outputs_same_path(*path, options->stats_path))
			return cli_usage_error(
				NAME, "--stats and -o both name %s: give each its own", *path);
		if (perfetto && trace_clock_of(options->tracer.clock).ticks)
			return cli_usage_error(
				NAME,
				"Perfetto needs a clock that counts nanoseconds, such "
				"as mono or boot, not '%s'",
				options->tracer.clock);
	}
	if (options->frequency && !holds_samples)
		return cli_usage_error(NAME, "text has no place for the samples of -F: add an "
					     "output such as -o trace.pftrace");
	return 0;
}

static int resolve_outputs(struct trace_options *options)
{
	struct outputs_options *outputs = &options->outputs;
	struct ktally_error err;

	if (!options->paths.count && vec_push(&options->paths, "-"))
		return cli_no_memory();
	outputs->paths = options->paths.items;
	outputs->path_count = options->paths.count;
	outputs->title = options->target.argv ? basename(options->target.argv[0]) : NULL;
	outputs->trace = outputs->live = true;
	outputs->file = cli_outfile_options();
	outputs->log = outputs->build.log = &cli_log;
	if (outputs_check(outputs, &err))
		return cli_usage_error(NAME, "%s", err.message);
	return check_formats(options);
}

static int resolve_sampling(struct trace_options *options)
{
	int clock = trace_clock_of(options->tracer.clock).id;
	struct ktally_error err;

	if (!options->frequency)
		return 0;
	if (clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME)
		return cli_usage_error(NAME, "-F needs the clock mono or boot, not '%s'",
				       options->tracer.clock);
	if (sampler_parse("cpu-clock", options->frequency, 0, NULL, &options->sampler, &err))
		return cli_usage_error(NAME, "%s", err.message);
	options->capture.samplers = &options->sampler;
	options->capture.sampler_count = 1;
	options->capture.timeline = true;
	return 0;
}

int trace_options_parse(struct trace_options *options, int argc, char **argv)
{
	int option, status = 0;

	options->tracer.clock = "mono";
	options->tracer.log = options->capture.log = &cli_log;
	while (!status && (option = cli_getopt(NAME, argc, argv, "+:e:lF:o:qh" TARGET_SHORT_OPTIONS,
					       long_options)) != -1)
		status = parse_option(options, option);
	if (status)
		return status;
	if (options->help) {
		cli_print_help(help);
		return 0;
	}
	if (options->list)
		return resolve_list(options, argv + optind);
	if (!options->patterns.count)
		return cli_usage_error(NAME, "name the events to trace, such as -e "
					     "sched:sched_switch; --list shows them all");
	options->tracer.patterns = options->patterns.items;
	options->tracer.pattern_count = options->patterns.count;
	status = cli_target_finish(&options->target, NAME, argv + optind);
	status = status ?: resolve_outputs(options);
	return status ?: resolve_sampling(options);
}

void trace_options_free(struct trace_options *options)
{
	cli_target_free(&options->target);
	vec_free(&options->patterns);
	vec_free(&options->paths);
	arena_free(&options->text);
}
