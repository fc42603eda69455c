#include "cli/top_options.h"

#include "base/text.h"
#include "cli/cli.h"
#include "cli/long_options.h"

#define NAME "top"

static const char help[] =
	"Usage: ktally top [OPTIONS] TARGET\n"
	"  or:  ktally top [OPTIONS] -- COMMAND [ARGUMENTS]\n"
	"Shows live where the time goes. ? lists the keys, and q quits. Without a terminal, it\n"
	"samples for 3 s, or for -d, or until the command ends, and prints the list once.\n"
	"\n" SAMPLING_HELP "\n"
	"View:\n"
	"      --window DURATION    how far back the samples reach (10s)\n"
	"      --frames all|script|native\n"
	"                           script leaves out an interpreter's own frames above script\n"
	"                           functions, and native leaves out those functions (script)\n"
	"      --no-lines           skip DWARF: quicker, but with no inlined calls\n"
	"\n" BUFFERS_HELP "\n"
	"Examples:\n"
	"  $ sudo ktally top -a\n"
	"  $ sudo ktally top -p 4121 --descendants -e cpu-clock,off-cpu --window 1m\n";

enum {
	OPTION_WINDOW = 0x100,
	OPTION_FRAMES,
	OPTION_NO_LINES,
};

static const struct option long_options[] = {
	SAMPLING_LONG_OPTIONS,
	{ "window", required_argument, NULL, OPTION_WINDOW },
	{ "frames", required_argument, NULL, OPTION_FRAMES },
	{ "no-lines", no_argument, NULL, OPTION_NO_LINES },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int parse_option(struct top_options *options, int option)
{
	struct ktally_error err;

	switch (option) {
	case 'h':
		options->help = true;
		return 0;
	case OPTION_WINDOW:
		if (text_parse_duration(optarg, &options->window_ns) &&
		    options->window_ns >= NS_PER_SEC)
			return 0;
		return cli_usage_error(
			NAME, "--window takes a time of 1s or more, such as 30s or 5m, not '%s'",
			optarg);
	case OPTION_FRAMES:
		if (frame_view_parse(text_trim(optarg), &options->frames, &err))
			return cli_usage_error(NAME, "%s", err.message);
		return 0;
	case OPTION_NO_LINES:
		options->no_lines = true;
		return 0;
	default:
		return sampling_option(&options->sampling, NAME, option);
	}
}

static void describe_target(const struct target *target, char *text, size_t size)
{
	bool threads = target->kind == TARGET_THREADS;
	const char *cpus = target->cpus ? ", on some CPUs" : "";
	char more[40] = "";

	if (target->pid_count > 1)
		snprintf(more, sizeof(more), " and %zu more", target->pid_count - 1);
	if (target->argv)
		snprintf(text, size, "%s%s", basename(target->argv[0]), cpus);
	else if (target->pid_count)
		snprintf(text, size, "%s %u%s%s%s", threads ? "thread" : "process",
			 threads ? target->tids[0] : target->pids[0], more,
			 target->descendants ? ", with descendants" : "", cpus);
	else if (target->name)
		snprintf(text, size, "names that match '%s'%s", name_pattern_text(target->name),
			 cpus);
	else if (target->kind == TARGET_USER)
		snprintf(text, size, "user %u%s", target->uid, cpus);
	else if (target->cgroup)
		snprintf(text, size, "cgroup %s%s", target->cgroup, cpus);
	else
		snprintf(text, size, "all processes%s", cpus);
}

int top_options_parse(struct top_options *options, int argc, char **argv)
{
	int option, status = 0;

	options->frames = FRAMES_SCRIPT;
	while (!status && (option = cli_getopt(NAME, argc, argv, "+:h" SAMPLING_SHORT_OPTIONS,
					       long_options)) != -1)
		status = parse_option(options, option);
	if (status)
		return status;
	if (options->help) {
		cli_print_help(help);
		return 0;
	}
	status = sampling_finish_target(&options->sampling, NAME, argv + optind);
	if (status)
		return status;
	describe_target(&options->sampling.target.target, options->target, sizeof(options->target));
	return sampling_finish_events(&options->sampling, NAME);
}
