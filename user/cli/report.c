#include "formats/report.h"

#include <getopt.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "formats/folded.h"
#include "formats/html.h"
#include "pipeline/load.h"

#define DEFAULT_MIN_SHARE 0.005
/* What a terminal needs besides the rows: header, footer and the prompt. */
#define SPARE_LINES 10
#define MIN_ROWS 10

static const char usage[] =
	"Usage: ktally report INPUT... [OPTIONS]\n"
	"\n"
	"Shows where the cost is: the functions of a profile, by their own cost and with their\n"
	"callees. An input is anything that 'ktally convert' reads. Several inputs are merged.\n"
	"\n"
	"Views:\n"
	"      --sort self|total    the order of the table (default: self)\n"
	"      --tree               show the call tree\n"
	"      --min-percent N      leave out smaller branches of the tree (default: 0.5)\n"
	"      --function NAME      show the callers and callees of one function\n"
	"      --by KEY             group by binary, process, thread or the key of a label\n"
	"  -n, --top N              show N rows; 0 for all (default: what fits the terminal)\n"
	"\n"
	"Choosing samples:\n"
	"      --sample-type NAME   what to add up, such as samples, cpu or alloc_space\n"
	"      --focus PATTERN      only stacks with a function that matches this regular\n"
	"                           expression or has this name\n"
	"      --ignore PATTERN     only stacks with no such function\n"
	"      --hide PATTERN       charge matching functions and binaries, such as [kernel],\n"
	"                           to their callers\n"
	"      --label KEY=VALUE    only samples with this label; KEY!=VALUE for the others\n"
	"      --since TIME         only profiles that end after TIME: 15m (ago), 06:07,\n"
	"                           '2031-04-05 06:07' or 2031-04-05T06:07:08Z\n"
	"      --until TIME         only profiles that begin before TIME\n"
	"      --pid PID            read only this process\n"
	"      --mode heap|java-heap|perf\n"
	"                           what to read from a Perfetto trace that has several\n"
	"      --timestamps LIST    read only the heap dumps taken at these trace times\n"
	"\n"
	"Comparing:\n"
	"      --diff BASE          show what has changed since BASE, largest first\n"
	"      --normalize          scale BASE to the same total first\n"
	"      --diff-since TIME    as --since, for BASE\n"
	"      --diff-until TIME    as --until, for BASE\n"
	"      --diff-timestamps LIST\n"
	"                           as --timestamps, for BASE\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE        write FILE, which is .txt, .json, .html (a flame graph) or\n"
	"                           .folded, instead of standard output\n"
	"      --format text|json|html|folded\n"
	"                           the format of all outputs, whatever their names\n"
	"      --json               the same as --format json\n"
	"      --symfs DIR          look for the binaries of a recording under DIR too\n"
	"      --no-lines           name functions, but not inlined calls, files or lines\n"
	"  -h, --help               show this text\n"
	"\n"
	"Examples:\n"
	"  $ ktally report ktally.pb.gz\n"
	"  $ ktally report perf.data --function malloc\n"
	"  $ ktally report off-cpu.pb.gz --hide '[kernel]|libc'\n"
	"  $ ktally report new.pb.gz --diff old.pb.gz --normalize -o change.html\n"
	"  $ ktally report /var/lib/ktally --since 1h --by process\n";

enum {
	OPT_SORT = 256,
	OPT_TREE,
	OPT_MIN_PERCENT,
	OPT_FUNCTION,
	OPT_BY,
	OPT_SAMPLE_TYPE,
	OPT_FOCUS,
	OPT_IGNORE,
	OPT_HIDE,
	OPT_LABEL,
	OPT_SINCE,
	OPT_UNTIL,
	OPT_PID,
	OPT_MODE,
	OPT_TIMESTAMPS,
	OPT_DIFF,
	OPT_NORMALIZE,
	OPT_DIFF_SINCE,
	OPT_DIFF_UNTIL,
	OPT_DIFF_TIMESTAMPS,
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
	{ "by", required_argument, NULL, OPT_BY },
	{ "top", required_argument, NULL, 'n' },
	{ "sample-type", required_argument, NULL, OPT_SAMPLE_TYPE },
	{ "focus", required_argument, NULL, OPT_FOCUS },
	{ "ignore", required_argument, NULL, OPT_IGNORE },
	{ "hide", required_argument, NULL, OPT_HIDE },
	{ "label", required_argument, NULL, OPT_LABEL },
	{ "since", required_argument, NULL, OPT_SINCE },
	{ "until", required_argument, NULL, OPT_UNTIL },
	{ "pid", required_argument, NULL, OPT_PID },
	{ "mode", required_argument, NULL, OPT_MODE },
	{ "timestamps", required_argument, NULL, OPT_TIMESTAMPS },
	{ "diff", required_argument, NULL, OPT_DIFF },
	{ "normalize", no_argument, NULL, OPT_NORMALIZE },
	{ "normalise", no_argument, NULL, OPT_NORMALIZE },
	{ "diff-since", required_argument, NULL, OPT_DIFF_SINCE },
	{ "diff-until", required_argument, NULL, OPT_DIFF_UNTIL },
	{ "diff-timestamps", required_argument, NULL, OPT_DIFF_TIMESTAMPS },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, OPT_FORMAT },
	{ "json", no_argument, NULL, OPT_JSON },
	{ "symfs", required_argument, NULL, OPT_SYMFS },
	{ "no-lines", no_argument, NULL, OPT_NO_LINES },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

enum format {
	FORMAT_BY_NAME,
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_HTML,
	FORMAT_FOLDED
};

struct output {
	const char *path;
	enum format format;
	struct outfile *file;
};

/* The profile, or its base. */
struct source {
	VEC(const char *) paths;
	s64 since_ns, until_ns;
	struct timestamps timestamps;
	struct profile *profile;
};

struct run {
	struct source own, base;
	VEC(struct output) outputs;
	VEC(const char *) labels;
	struct report_options report;
	struct load_options load;
	struct binary_store_options binaries;
	enum format format;
	bool has_top, has_min_share;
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

static int set_view(struct run *run, enum report_view view, const char *subject,
		    struct ktally_error *err)
{
	if (run->report.view != REPORT_FUNCTIONS)
		return error_set(err, -EINVAL, "choose one of --tree, --function and --by, once");
	run->report.view = view;
	run->report.subject = subject;
	return 0;
}

static int set_group(struct run *run, const char *key, struct ktally_error *err)
{
	static const char *const known[] = { "binary", "process", "thread" };

	if (strcasecmp(key, "function") == 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcasecmp(key, known[i]) == 0)
			key = known[i];
	}
	return set_view(run, REPORT_GROUPS, key, err);
}

static int set_min_share(struct run *run, const char *text, struct ktally_error *err)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
		return error_set(err, -EINVAL, "--min-percent takes 0 to 100, not '%s'", text);
	run->report.min_share = percent / 100;
	run->has_min_share = true;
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

static int parse_view_option(struct run *run, int option, struct ktally_error *err)
{
	u64 rows;

	switch (option) {
	case OPT_TREE:
		return set_view(run, REPORT_TREE, NULL, err);
	case OPT_FUNCTION:
		return set_view(run, REPORT_NEIGHBOURS, text_trim(optarg), err);
	case OPT_BY:
		return set_group(run, text_trim(optarg), err);
	case OPT_MIN_PERCENT:
		return set_min_share(run, text_trim(optarg), err);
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

static int parse_option(struct run *run, int option, struct ktally_error *err)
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
	case OPT_SINCE:
		return load_parse_time(optarg, now, &run->own.since_ns, err);
	case OPT_UNTIL:
		return load_parse_time(optarg, now, &run->own.until_ns, err);
	case OPT_DIFF_SINCE:
		return load_parse_time(optarg, now, &run->base.since_ns, err);
	case OPT_DIFF_UNTIL:
		return load_parse_time(optarg, now, &run->base.until_ns, err);
	case OPT_TIMESTAMPS:
		return load_parse_timestamps(optarg, &run->own.timestamps, err);
	case OPT_DIFF_TIMESTAMPS:
		return load_parse_timestamps(optarg, &run->base.timestamps, err);
	case OPT_PID:
		return load_parse_pid(optarg, &run->load, err);
	case OPT_MODE:
		return load_parse_mode(text_trim(optarg), &run->load, err);
	case OPT_DIFF:
		return vec_push(&run->base.paths, optarg) ? error_no_memory(err) : 0;
	case OPT_NORMALIZE:
		run->report.select.normalize = true;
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
		run->binaries.symfs = optarg;
		return 0;
	case OPT_NO_LINES:
		run->binaries.no_lines = true;
		return 0;
	default:
		return parse_view_option(run, option, err);
	}
}

static bool is_standard_output(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static int choose_formats(struct run *run, struct ktally_error *err)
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
				 "--tree, --function and --by are views of text and JSON; "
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

static const char *find_misuse(const struct run *run)
{
	size_t from_stdin = count_standard_inputs(&run->own) + count_standard_inputs(&run->base);

	if (!run->own.paths.count)
		return "name an input, such as ktally.pb.gz, or - for standard input";
	if (from_stdin > 1)
		return "standard input can be read only once";
	if (from_stdin && isatty(STDIN_FILENO))
		return "standard input is a terminal; pipe a profile into it, or name a file";
	if (!run->base.paths.count && (run->report.select.normalize || run->base.since_ns ||
				       run->base.until_ns || run->base.timestamps.list.count))
		return "--normalize and the --diff-... options go with --diff BASE";
	if (run->has_min_share && run->report.view != REPORT_TREE)
		return "--min-percent goes with --tree";
	if ((run->own.until_ns && run->own.since_ns >= run->own.until_ns) ||
	    (run->base.until_ns && run->base.since_ns >= run->base.until_ns))
		return "a time range must start before it ends";
	return NULL;
}

/* A recording gets only the labels that are asked for. Other inputs have what they have. */
static void want_label(struct run *run, const char *text)
{
	char key[64] = "";

	sscanf(text, " %63[^!= ]", key);
	labels_parse(strcmp(key, "thread") == 0 ? "tid,thread_comm" : key, &run->load.build.labels,
		     NULL);
}

static int load_source(struct run *run, struct source *source, struct binary_store *store,
		       struct ktally_error *err)
{
	struct load_options options = run->load;

	if (!source->paths.count)
		return 0;
	options.since_ns = source->since_ns;
	options.until_ns = source->until_ns;
	options.timestamps = source->timestamps.list.items;
	options.timestamp_count = source->timestamps.list.count;
	return load_profile(source->paths.items, source->paths.count, &options, store,
			    &source->profile, err);
}

static void source_free(struct source *source)
{
	vec_free(&source->paths);
	vec_free(&source->timestamps.list);
	profile_free(source->profile);
}

static int load(struct run *run, struct ktally_error *err)
{
	struct binary_store *store = binary_store_new(&run->binaries);
	int status;

	if (!store)
		return error_no_memory(err);
	run->load.build.labels = LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_COMM);
	if (run->report.view == REPORT_GROUPS)
		want_label(run, run->report.subject);
	vec_for_each(label, &run->labels)
		want_label(run, *label);
	cli_raise_file_limit();
	status =
		load_source(run, &run->own, store, err) ?: load_source(run, &run->base, store, err);
	run->report.select.base = run->base.profile;
	binary_store_free(store);
	return status;
}

static void fit_terminal(const struct run *run, struct report_options *options)
{
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
	struct winsize size = { 0 };
	u64 columns;

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	if (!text_parse_u64(getenv("COLUMNS") ?: "", 1, UINT16_MAX, &columns))
		columns = size.ws_col ?: 80;
	options->width = columns;
	options->colour = !(no_colour && *no_colour) && !(term && strcmp(term, "dumb") == 0);
	if (!run->has_top && options->view != REPORT_TREE)
		options->max_rows = (size_t)MAX_OF(size.ws_row - SPARE_LINES, MIN_ROWS);
}

/* Pages get passed around, and need not tell where their input was kept. */
static const char *input_title(const char *path)
{
	const char *name = path + strlen(path);

	while (name > path && name[-1] == '/')
		name--;
	while (name > path && name[-1] != '/')
		name--;
	return strcmp(path, "-") == 0 ? "standard input" : name;
}

static int write_page(const struct run *run, FILE *out, struct ktally_error *err)
{
	char title[600];
	struct html_options options = { .title = title, .select = run->report.select };
	bool has_base = run->base.paths.count != 0;

	snprintf(title, sizeof(title), "%.255s%s%s%.255s", input_title(run->own.paths.items[0]),
		 run->own.paths.count > 1 ? " and others" : "", has_base ? ", compared with " : "",
		 has_base ? input_title(run->base.paths.items[0]) : "");
	return html_write(run->own.profile, &options, out, err);
}

static int write_output(const struct run *run, const struct output *output,
			struct ktally_error *err)
{
	struct report_options options = run->report;
	FILE *out = outfile_stream(output->file);

	if (output->format == FORMAT_HTML)
		return write_page(run, out, err);
	if (output->format == FORMAT_FOLDED)
		return folded_write_selection(run->own.profile, &options.select, out, err);
	options.json = output->format == FORMAT_JSON;
	if (!options.json && is_standard_output(output->path) && isatty(STDOUT_FILENO))
		fit_terminal(run, &options);
	return report_write(run->own.profile, &options, out, err);
}

static int report(struct run *run, struct ktally_error *err)
{
	struct outfile_options file_options = cli_outfile_options();
	int status = 0;

	vec_for_each(output, &run->outputs)
		status = status ?: outfile_open(output->path, &file_options, &output->file, err);
	status = status ?: load(run, err);
	vec_for_each(output, &run->outputs)
		status = status ?: write_output(run, output, err);
	vec_for_each(output, &run->outputs)
		status = status ?: outfile_commit(output->file, err);
	return status;
}

static int parse_and_report(struct run *run, int argc, char **argv)
{
	struct ktally_error err;
	const char *misuse;
	int option;

	while ((option = getopt_long(argc, argv, ":n:o:h", long_options, NULL)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (option == '?' || option == ':')
			return cli_option_error("report", option, argv);
		if (parse_option(run, option, &err))
			return cli_usage_error("report", "%s", err.message);
	}
	for (int i = optind; i < argc; i++) {
		if (vec_push(&run->own.paths, argv[i])) {
			error_no_memory(&err);
			return cli_fail(&err);
		}
	}
	run->report.select.labels = run->labels.items;
	run->report.select.label_count = run->labels.count;
	misuse = find_misuse(run);
	if (misuse || choose_formats(run, &err) || selection_check(&run->report.select, &err))
		return cli_usage_error("report", "%s", misuse ?: err.message);
	return report(run, &err) ? cli_fail(&err) : EXIT_SUCCESS;
}

int report_main(int argc, char **argv)
{
	struct run run = {
		.report.min_share = DEFAULT_MIN_SHARE,
		.load.log = &cli_log,
		.load.build.log = &cli_log,
		.binaries.log = &cli_log,
	};
	int status = parse_and_report(&run, argc, argv);

	vec_for_each(output, &run.outputs)
		outfile_free(output->file);
	vec_free(&run.outputs);
	vec_free(&run.labels);
	source_free(&run.own);
	source_free(&run.base);
	return status;
}
