#include "cli/report_options.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/long_options.h"

#define DEFAULT_MIN_SHARE 0.005

static const char usage[] =
	"Usage: ktally report [INPUT...] [OPTIONS]\n"
	"\n"
	"Shows where the cost is: the functions of a profile, by their own cost and with their\n"
	"callees. An input is anything that 'ktally convert' reads, such as pprof, perf.data,\n"
	"the text of 'perf script' or folded stacks. Several inputs are merged. Without an\n"
	"input, it reads " DEFAULT_PROFILE ", or else perf.data.\n"
	"\n"
	"Views:\n"
	"      --sort self|total    the order of the table (default: self)\n"
	"      --tree               show the call tree\n"
	"      --min-percent N      leave out smaller branches of the tree (default: 0.5)\n"
	"      --function NAME      show the callers and callees of one function\n"
	"      --by KEY             group by line, file, binary, process, thread or the key of a\n"
	"                           label\n"
	"      --source FUNCTION    show one function's source, with the share of each line\n"
	"      --disassemble FUNCTION\n"
	"                           show its machine code, with the share of each instruction\n"
	"  -n, --top N              show N rows; 0 for all (default: what fits the terminal)\n"
	"      --frames all|script|native\n"
	"                           script leaves out an interpreter's own frames above script\n"
	"                           functions, and native leaves out those functions (default:\n"
	"                           script for text and the page, all for JSON and folded stacks)\n"
	"\n"
	"Choosing samples:\n"
	"      --sample-type NAME   what to add up, such as samples, cpu or alloc_space\n"
	"      --focus PATTERN      only stacks with a function that matches this regular\n"
	"                           expression or has this name\n"
	"      --ignore PATTERN     only stacks with no such function\n"
	"      --hide PATTERN       charge matching functions and binaries, such as [kernel],\n"
	"                           to their callers\n"
	"      --label KEY=VALUE    only samples with this label; KEY!=VALUE for the others\n"
	"      --from OFFSET        only samples from this long after the start, such as 1.5s\n"
	"      --to OFFSET          only samples up to this long after the start\n"
	"      --since TIME         only samples from TIME on: 15m (ago), 06:07:08.5,\n"
	"                           '2031-04-05 06:07' or 2031-04-05T06:07:08Z\n"
	"      --until TIME         only samples before TIME\n"
	"      --pid PID            read only this process\n"
	"      --mode heap|java-heap|perf\n"
	"                           what to read from a Perfetto trace that has several\n"
	"      --timestamps LIST    read only the heap dumps taken at these trace times\n"
	"\n"
	"Comparing:\n"
	"      --diff BASE          show what has changed since BASE, largest first\n"
	"      --rate               compare for each second of recording\n"
	"      --normalize          compare shares: scale BASE to the same total first\n"
	"      --fail-above PERCENT\n"
	"                           exit with 3 if a function's share has grown by more than\n"
	"                           this many points, such as 5%, beyond the sampling noise\n"
	"      --diff-from OFFSET   as --from, for BASE\n"
	"      --diff-to OFFSET     as --to, for BASE\n"
	"      --diff-since TIME    as --since, for BASE\n"
	"      --diff-until TIME    as --until, for BASE\n"
	"      --diff-timestamps LIST\n"
	"                           as --timestamps, for BASE\n"
	"      --counts 1|2         the counts on a line of folded stacks; two make it a\n"
	"                           difference (default: told from the whole file)\n"
	"\n"
	"Options:\n"
	"  -i, --input INPUT        the same as naming it without -i\n"
	"      --stdio              does nothing; accepted as perf report takes it\n"
	"  -o, --output FILE        write FILE, which is .txt, .json, .html (a flame graph) or\n"
	"                           .folded, instead of standard output\n"
	"      --format text|json|html|folded\n"
	"                           the format of all outputs, whatever their names\n"
	"      --json               the same as --format json\n"
	"      --symfs DIR          look for binaries and source files under DIR too\n"
	"      --no-lines           name functions, but not inlined calls, files or lines\n"
	"  -h, --help               show this text\n"
	"\n"
	"Examples:\n"
	"  $ ktally report ktally.pb.gz\n"
	"  $ ktally report perf.data --function malloc\n"
	"  $ ktally report --source parse --symfs ~/src/shop\n"
	"  $ perf script -F +pid | ktally report - --by thread\n"
	"  $ ktally report off-cpu.pb.gz --hide '[kernel]|libc'\n"
	"  $ ktally report new.pb.gz --diff old.pb.gz --normalize -o change.html\n"
	"  $ ktally report new.pb.gz --diff old.pb.gz --fail-above 5%\n"
	"  $ ktally report timeline.pb.gz --from 41.1s --to 41.3s\n"
	"  $ ktally report /var/lib/ktally --since 1h --by process\n";

enum {
	OPT_SORT = 256,
	OPT_TREE,
	OPT_MIN_PERCENT,
	OPT_FUNCTION,
	OPT_SOURCE,
	OPT_DISASSEMBLE,
	OPT_BY,
	OPT_FRAMES,
	OPT_SAMPLE_TYPE,
	OPT_FOCUS,
	OPT_IGNORE,
	OPT_HIDE,
	OPT_LABEL,
	OPT_FROM,
	OPT_TO,
	OPT_SINCE,
	OPT_UNTIL,
	OPT_PID,
	OPT_MODE,
	OPT_TIMESTAMPS,
	OPT_DIFF,
	OPT_NORMALIZE,
	OPT_RATE,
	OPT_FAIL_ABOVE,
	OPT_DIFF_FROM,
	OPT_DIFF_TO,
	OPT_DIFF_SINCE,
	OPT_DIFF_UNTIL,
	OPT_DIFF_TIMESTAMPS,
	OPT_COUNTS,
	OPT_STDIO,
	OPT_FORMAT,
	OPT_JSON,
	OPT_SYMFS,
	OPT_NO_LINES,
};

static const struct option long_options[] = {
	{ "sort", required_argument, NULL, OPT_SORT },
	{ "tree", no_argument, NULL, OPT_TREE },
	{ "min-percent", required_argument, NULL, OPT_MIN_PERCENT },
	{ "function", required_argument, NULL, OPT_FUNCTION },
	{ "source", required_argument, NULL, OPT_SOURCE },
	{ "disassemble", required_argument, NULL, OPT_DISASSEMBLE },
	{ "by", required_argument, NULL, OPT_BY },
	{ "frames", required_argument, NULL, OPT_FRAMES },
	{ "top", required_argument, NULL, 'n' },
	{ "sample-type", required_argument, NULL, OPT_SAMPLE_TYPE },
	{ "focus", required_argument, NULL, OPT_FOCUS },
	{ "ignore", required_argument, NULL, OPT_IGNORE },
	{ "hide", required_argument, NULL, OPT_HIDE },
	{ "label", required_argument, NULL, OPT_LABEL },
	{ "from", required_argument, NULL, OPT_FROM },
	{ "to", required_argument, NULL, OPT_TO },
	{ "since", required_argument, NULL, OPT_SINCE },
	{ "until", required_argument, NULL, OPT_UNTIL },
	{ "pid", required_argument, NULL, OPT_PID },
	{ "mode", required_argument, NULL, OPT_MODE },
	{ "timestamps", required_argument, NULL, OPT_TIMESTAMPS },
	{ "diff", required_argument, NULL, OPT_DIFF },
	{ "normalize", no_argument, NULL, OPT_NORMALIZE },
	{ "normalise", no_argument, NULL, OPT_NORMALIZE },
	{ "rate", no_argument, NULL, OPT_RATE },
	{ "fail-above", required_argument, NULL, OPT_FAIL_ABOVE },
	{ "diff-from", required_argument, NULL, OPT_DIFF_FROM },
	{ "diff-to", required_argument, NULL, OPT_DIFF_TO },
	{ "diff-since", required_argument, NULL, OPT_DIFF_SINCE },
	{ "diff-until", required_argument, NULL, OPT_DIFF_UNTIL },
	{ "diff-timestamps", required_argument, NULL, OPT_DIFF_TIMESTAMPS },
	{ "counts", required_argument, NULL, OPT_COUNTS },
	{ "input", required_argument, NULL, 'i' },
	{ "stdio", no_argument, NULL, OPT_STDIO },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, OPT_FORMAT },
	{ "json", no_argument, NULL, OPT_JSON },
	{ "symfs", required_argument, NULL, OPT_SYMFS },
	{ "no-lines", no_argument, NULL, OPT_NO_LINES },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static enum format format_named(const char *name)
{
	static const char *const names[][2] = {
		[FORMAT_TEXT] = { "text", "txt" },
		[FORMAT_JSON] = { "json", "json" },
		[FORMAT_HTML] = { "html", "htm" },
		[FORMAT_FOLDED] = { "folded", "collapsed" },
	};

	for (enum format format = FORMAT_TEXT; format <= FORMAT_FOLDED; format++) {
		if (!strcasecmp(name, names[format][0]) || !strcasecmp(name, names[format][1]))
			return format;
	}
	return FORMAT_BY_NAME;
}

static int set_view(struct report_run *run, enum report_view view, const char *subject,
		    struct ktally_error *err)
{
	if (run->report.view != REPORT_FUNCTIONS)
		return error_set(
			err, -EINVAL,
			"choose one of --tree, --function, --by, --source and --disassemble, once");
	run->report.view = view;
	run->report.subject = subject;
	return 0;
}

static int set_group(struct report_run *run, const char *key, struct ktally_error *err)
{
	static const char *const known[] = { "binary", "process", "thread", "line", "file" };

	if (strcasecmp(key, "function") == 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcasecmp(key, known[i]) == 0)
			key = known[i];
	}
	return set_view(run, REPORT_GROUPS, key, err);
}

static int parse_share(const char *text, const char *option, double *share,
		       struct ktally_error *err)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
		return error_set(err, -EINVAL, "%s takes 0 to 100, not '%s'", option, text);
	*share = percent / 100;
	return 0;
}

static int set_pattern(const char **pattern, const char *option, struct ktally_error *err)
{
	if (*pattern)
		return error_set(err, -EINVAL, "%s takes one pattern; join several as 'a|b'",
				 option);
	*pattern = optarg;
	return 0;
}

static int parse_view_option(struct report_run *run, int option, struct ktally_error *err)
{
	u64 rows;

	switch (option) {
	case OPT_TREE:
		return set_view(run, REPORT_TREE, NULL, err);
	case OPT_FUNCTION:
		return set_view(run, REPORT_NEIGHBOURS, text_trim(optarg), err);
	case OPT_SOURCE:
		return set_view(run, REPORT_SOURCE, text_trim(optarg), err);
	case OPT_DISASSEMBLE:
		return set_view(run, REPORT_DISASSEMBLY, text_trim(optarg), err);
	case OPT_BY:
		return set_group(run, text_trim(optarg), err);
	case OPT_FRAMES:
		return frame_view_parse(text_trim(optarg), &run->report.select.frames, err);
	case OPT_MIN_PERCENT:
		run->has_min_share = true;
		return parse_share(text_trim(optarg), "--min-percent", &run->report.min_share, err);
	case OPT_SORT:
		run->report.by_total = strcasecmp(text_trim(optarg), "total") == 0;
		if (!run->report.by_total && strcasecmp(text_trim(optarg), "self") != 0)
			return error_set(err, -EINVAL, "--sort is self or total, not '%s'", optarg);
		return 0;
	default:
		if (!text_parse_u64(optarg, 0, SIZE_MAX, &rows))
			return error_set(err, -EINVAL, "-n takes a number of rows, not '%s'",
					 optarg);
		run->report.max_rows = rows;
		run->has_top = true;
		return 0;
	}
}

static int parse_option(struct report_run *run, int option, struct ktally_error *err)
{
	s64 now = (s64)clock_ns(CLOCK_REALTIME);

	switch (option) {
	case OPT_SAMPLE_TYPE:
		run->report.select.type = text_trim(optarg);
		return 0;
	case OPT_FOCUS:
		return set_pattern(&run->report.select.focus, "--focus", err);
	case OPT_IGNORE:
		return set_pattern(&run->report.select.ignore, "--ignore", err);
	case OPT_HIDE:
		return set_pattern(&run->report.select.hide, "--hide", err);
	case OPT_LABEL:
		return vec_push(&run->labels, optarg) ? error_no_memory(err) : 0;
	case OPT_FROM:
		return load_parse_offset(optarg, false, &run->own.range.from_ns, err);
	case OPT_TO:
		return load_parse_offset(optarg, true, &run->own.range.to_ns, err);
	case OPT_DIFF_FROM:
		return load_parse_offset(optarg, false, &run->base.range.from_ns, err);
	case OPT_DIFF_TO:
		return load_parse_offset(optarg, true, &run->base.range.to_ns, err);
	case OPT_SINCE:
		return load_parse_time(optarg, now, &run->own.range.since_ns, err);
	case OPT_UNTIL:
		return load_parse_time(optarg, now, &run->own.range.until_ns, err);
	case OPT_DIFF_SINCE:
		return load_parse_time(optarg, now, &run->base.range.since_ns, err);
	case OPT_DIFF_UNTIL:
		return load_parse_time(optarg, now, &run->base.range.until_ns, err);
	case OPT_TIMESTAMPS:
		return load_parse_timestamps(optarg, &run->own.timestamps, err);
	case OPT_DIFF_TIMESTAMPS:
		return load_parse_timestamps(optarg, &run->base.timestamps, err);
	case OPT_PID:
		return load_parse_pid(optarg, &run->load, err);
	case OPT_MODE:
		return load_parse_mode(text_trim(optarg), &run->load, err);
	case OPT_COUNTS:
		return load_parse_counts(optarg, &run->load, err);
	case OPT_DIFF:
		return vec_push(&run->base.paths, optarg) ? error_no_memory(err) : 0;
	case OPT_NORMALIZE:
		run->report.select.normalize = true;
		return 0;
	case OPT_RATE:
		run->report.select.rate = true;
		return 0;
	case OPT_FAIL_ABOVE:
		run->has_gate = true;
		return parse_share(text_trim(optarg), "--fail-above", &run->gate_limit, err);
	case 'i':
		return vec_push(&run->own.paths, optarg) ? error_no_memory(err) : 0;
	case OPT_STDIO:
		return 0;
	case 'o':
		if (vec_push(&run->outputs, (struct output){ .path = optarg }))
			return error_no_memory(err);
		return 0;
	case OPT_JSON:
	case OPT_FORMAT:
		run->format = option == OPT_JSON ? FORMAT_JSON : format_named(text_trim(optarg));
		if (run->format)
			return 0;
		return error_set(err, -EINVAL, "--format is text, json, html or folded, not '%s'",
				 optarg);
	case OPT_SYMFS:
		run->binaries.symfs = run->report.symfs = optarg;
		return 0;
	case OPT_NO_LINES:
		run->binaries.no_lines = true;
		return 0;
	default:
		return parse_view_option(run, option, err);
	}
}

bool is_standard_output(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static int choose_formats(struct report_run *run, struct ktally_error *err)
{
	bool has_table = false;

	if (!run->outputs.count && vec_push(&run->outputs, (struct output){ .path = "-" }))
		return error_no_memory(err);
	vec_for_each(output, &run->outputs) {
		const char *dot = strrchr(output->path, '.');

		output->format = run->format
					 ?: is_standard_output(output->path)
					    ? FORMAT_TEXT
					    : format_named(dot ? dot + 1 : "");
		if (!output->format)
			return error_set(
				err, -EINVAL,
				"the name of '%s' does not tell its format; end it in .txt, "
				".json, .html or .folded, add --format, or use 'ktally convert'",
				output->path);
		has_table |= output->format == FORMAT_TEXT || output->format == FORMAT_JSON;
	}
	if (!has_table && run->report.view != REPORT_FUNCTIONS)
		return error_set(err, -EINVAL,
				 "--tree, --function, --by, --source and --disassemble are views "
				 "of text and JSON; "
				 "narrow other outputs with --focus or --label");
	return 0;
}

static size_t count_standard_inputs(const struct source *source)
{
	size_t count = 0;

	for (size_t i = 0; i < source->paths.count; i++)
		count += strcmp(source->paths.items[i], "-") == 0;
	return count;
}

static const char *find_misuse(const struct report_run *run)
{
	size_t from_stdin = count_standard_inputs(&run->own) + count_standard_inputs(&run->base);

	if (!run->own.paths.count)
		return "there is no " DEFAULT_PROFILE
		       " here; name an input, or - for standard input";
	if (from_stdin > 1)
		return "standard input can be read only once";
	if (from_stdin && isatty(STDIN_FILENO))
		return "standard input is a terminal; pipe a profile into it, or name a file";
	if (!run->base.paths.count &&
	    (time_range_is_set(&run->base.range) || run->base.timestamps.list.count))
		return "the --diff-... options go with --diff BASE";
	if (run->report.select.rate && run->report.select.normalize)
		return "choose one of --rate and --normalize";
	if (run->report.select.rate && !run->base.paths.count)
		return "--rate must go with --diff BASE";
	if (run->base.paths.count &&
	    (run->report.view == REPORT_SOURCE || run->report.view == REPORT_DISASSEMBLY))
		return "--source and --disassemble show one profile; compare two with --by line";
	if (run->has_min_share && run->report.view != REPORT_TREE)
		return "--min-percent goes with --tree";
	if (time_range_is_reversed(&run->own.range) || time_range_is_reversed(&run->base.range))
		return "a time range must start before it ends";
	return NULL;
}

static int add_inputs(struct report_run *run, char **words, struct ktally_error *err)
{
	static const char *const defaults[] = { DEFAULT_PROFILE, "perf.data" };
	int status = 0;

	for (; !status && *words; words++)
		status = vec_push(&run->own.paths, *words);
	for (size_t i = 0; !status && !run->own.paths.count && i < ARRAY_SIZE(defaults); i++) {
		if (access(defaults[i], F_OK) == 0)
			status = vec_push(&run->own.paths, defaults[i]);
	}
	return status ? error_no_memory(err) : 0;
}

int report_parse(int argc, char **argv, struct report_run *run)
{
	struct ktally_error err;
	const char *misuse;
	int option;

	*run = (struct report_run){
		.report.min_share = DEFAULT_MIN_SHARE,
		.report.log = &cli_log,
		.load.log = &cli_log,
		.load.build.log = &cli_log,
		.binaries.log = &cli_log,
	};
	while ((option = cli_getopt("report", argc, argv, ":i:n:o:h", long_options)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (option == OPTION_WRONG)
			return EXIT_USAGE;
		if (parse_option(run, option, &err))
			return cli_usage_error("report", "%s", err.message);
	}
	if (add_inputs(run, argv + optind, &err))
		return cli_fail(&err);
	run->report.show_range = time_range_is_set(&run->own.range);
	run->report.select.labels = run->labels.items;
	run->report.select.label_count = run->labels.count;
	misuse = find_misuse(run);
	if (misuse || choose_formats(run, &err) || selection_check(&run->report.select, &err))
		return cli_usage_error("report", "%s", misuse ?: err.message);
	return REPORT_GO_ON;
}

static void source_free(struct source *source)
{
	vec_free(&source->paths);
	vec_free(&source->timestamps.list);
	profile_free(source->profile);
}

void report_run_free(struct report_run *run)
{
	vec_for_each(output, &run->outputs)
		outfile_free(output->file);
	vec_free(&run->outputs);
	vec_free(&run->labels);
	vec_free(&run->windows.list);
	source_free(&run->own);
	source_free(&run->base);
}
