#include "cli/record_options.h"

#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/long_options.h"

#define NAME "record"

static const char help[] =
	"Usage: ktally record [OPTIONS] -- COMMAND [ARGUMENTS]\n"
	"  or:  ktally record [OPTIONS] TARGET\n"
	"Samples whole stacks, and writes a profile. A command is followed with all its\n"
	"descendants. Ctrl-C stops sampling, and still writes the profile.\n"
	"\n" SAMPLING_HELP "      --timeline           keep each sample's time and CPU\n"
	"\n"
	"Output:\n"
	"  -o, --output FILE        may be repeated; the name gives the format: .pb.gz or .pprof,\n"
	"                           .data, .folded, .html, .pftrace, .txt (ktally.pb.gz)\n"
	"      --format FORMAT      the format of all outputs, whatever their names\n"
	"      --labels LIST        of pid, tid, comm, thread_comm, timestamp_ns,\n"
	"                           execution_mode, cpu, cgroup\n"
	"      --no-lines           skip DWARF: no inlined calls, files or lines\n"
	"      --no-symbolize       only addresses and build-ids for native frames\n"
	"      --frames all|script|native\n"
	"                           script leaves out an interpreter's own frames above script\n"
	"                           functions, and native leaves out those functions (default:\n"
	"                           script for text and the page, all for other files)\n"
	"      --stats FILE         write the counts of samples and losses as JSON\n"
	"  -q, --quiet              no status line and no summary\n"
	"\n" BUFFERS_HELP "\n"
	"Examples:\n"
	"  $ sudo ktally record -o cpu.pb.gz -o cpu.html -- make -j8\n"
	"  $ sudo ktally record -e cpu-clock,off-cpu -p 4121 -d 30s -o wall.html\n"
	"  $ sudo ktally record --name '^gunicorn' -d 30s -o web.html\n"
	"  $ sudo ktally record -e alloc --timeline -o heap.html -- ./server\n";

enum {
	OPTION_TIMELINE = 0x100,
	OPTION_FORMAT,
	OPTION_FRAMES,
	OPTION_LABELS,
	OPTION_NO_LINES,
	OPTION_NO_SYMBOLIZE,
	OPTION_STATS,
};

static const struct option long_options[] = {
	SAMPLING_LONG_OPTIONS,
	/* These two abbreviations of --all would otherwise be ambiguous. */
	{ "a", no_argument, NULL, 'a' },
	{ "al", no_argument, NULL, 'a' },
	{ "timeline", no_argument, NULL, OPTION_TIMELINE },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "labels", required_argument, NULL, OPTION_LABELS },
	{ "no-lines", no_argument, NULL, OPTION_NO_LINES },
	{ "no-symbolize", no_argument, NULL, OPTION_NO_SYMBOLIZE },
	{ "frames", required_argument, NULL, OPTION_FRAMES },
	{ "stats", required_argument, NULL, OPTION_STATS },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int parse_option(struct record_options *options, int option)
{
	struct ktally_error err;

	switch (option) {
	case 'o':
		return vec_push(&options->paths, optarg) ? cli_no_memory() : 0;
	case 'q':
		options->quiet = true;
		break;
	case 'h':
		options->help = true;
		break;
	case OPTION_TIMELINE:
		options->sampling.capture.timeline = true;
		break;
	case OPTION_FRAMES:
		if (frame_view_parse(text_trim(optarg), &options->outputs.frames, &err))
			return cli_usage_error(NAME, "%s", err.message);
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
	default:
		return sampling_option(&options->sampling, NAME, option);
	}
	return 0;
}

static int resolve_outputs(struct record_options *options, int argc, char **argv)
{
	struct outputs_options *outputs = &options->outputs;
	struct ktally_error err;

	if (!options->paths.count && outputs->format)
		return cli_usage_error(NAME, "--format needs a file to write: add -o FILE");
	if ((!options->paths.count && vec_push(&options->paths, DEFAULT_PROFILE)) ||
	    vec_reserve(&options->words, (size_t)argc + 2))
		return cli_no_memory();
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
	outputs->title =
		options->sampling.target.argv ? basename(options->sampling.target.argv[0]) : NULL;
	outputs->live = true;
	outputs->summary = !options->quiet;
	outputs->file = cli_outfile_options();
	outputs->log = outputs->build.log = &cli_log;
	return outputs_check(outputs, &err) ? cli_usage_error(NAME, "%s", err.message) : 0;
}

int record_options_parse(struct record_options *options, int argc, char **argv)
{
	int option, status = 0;

	while (!status && (option = cli_getopt(NAME, argc, argv, "+:o:qh" SAMPLING_SHORT_OPTIONS,
					       long_options)) != -1)
		status = parse_option(options, option);
	if (status)
		return status;
	if (options->help) {
		cli_print_help(help);
		return 0;
	}
	options->store.log = &cli_log;
	options->sampling.capture.cgroups = options->outputs.build.labels & LABEL_BIT(LABEL_CGROUP);
	status = sampling_finish_target(&options->sampling, NAME, argv + optind);
	status = status ?: resolve_outputs(options, argc, argv);
	status = status ?: sampling_finish_events(&options->sampling, NAME);
	/* With a time, each allocation would be an entry of its own in the ledger of the heap. */
	options->outputs.timeline = options->sampling.capture.timeline && !options->sampling.heap;
	return status;
}

void record_options_free(struct record_options *options)
{
	sampling_options_free(&options->sampling);
	vec_free(&options->paths);
	vec_free(&options->words);
}
