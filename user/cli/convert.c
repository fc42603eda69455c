#include "io/convert.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/long_options.h"

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)

static const char usage[] =
	"Usage: ktally convert INPUT... [OPTIONS] -o FILE...\n"
	"\n"
	"Turns recordings and profiles into other formats. An input is perf.data (of perf or\n"
	"simpleperf), the text of 'perf script', a PerfDataProto, a Perfetto trace, pprof, OTLP,\n"
	"folded stacks, a perfprofd summary, an agent's folder, or - for standard input. It may\n"
	"be gzipped. Several inputs are merged.\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE        write FILE, which is .pb.gz, .pprof, .pb, .folded, .html,\n"
	"                           .txt, .otlp, .data or .pftrace; - is standard output\n"
	"      --format "
	"pprof|pb|otlp|folded|html|text|perf|perf-flat|perfetto|perfprofd|llvm-sample|bolt\n"
	"                           the format of all outputs, whatever their names\n"
	"      --binary PATH        the program or library to optimise, for llvm-sample (clang's\n"
	"                           -fprofile-sample-use) and bolt (llvm-bolt's -data)\n"
	"      --labels LIST        label samples by pid, tid, comm, thread_comm, timestamp_ns,\n"
	"                           execution_mode, cpu, cgroup, code_page_size, data_page_size,\n"
	"                           cache_latency, total_latency or data_src\n"
	"      --frames all|script|native\n"
	"                           script leaves out an interpreter's own frames above script\n"
	"                           functions, and native leaves out those functions (default:\n"
	"                           script for text and the page, all for other files)\n"
	"      --split              make -o a folder with a file for each process, dump or heap;\n"
	"                           the files of an earlier --split there are removed\n"
	"      --pid PID            keep only this process\n"
	"      --from OFFSET        keep only samples from this long after the start, such as "
	"1.5s\n"
	"      --to OFFSET          keep only samples up to this long after the start\n"
	"      --since TIME         keep only samples from TIME on: 15m (ago), 06:07:08.5,\n"
	"                           '2031-04-05 06:07' or 2031-04-05T06:07:08Z\n"
	"      --until TIME         keep only samples before TIME\n"
	"      --symfs DIR          look for binaries and jitdump files under DIR too\n"
	"      --no-symbolize       keep addresses and build-ids, and add no names\n"
	"      --no-lines           name functions, but not inlined calls, files or lines\n"
	"      --counts 1|2         the counts on a line of folded stacks; two make it a\n"
	"                           difference (default: told from the whole file)\n"
	"  -h, --help               show this text\n"
	"\n"
	"Options for perf.data:\n"
	"      --build-id PATH=HEX  the build-id of the binary that was mapped as PATH\n"
	"      --fail-on-main-mapping-mismatch\n"
	"                           with --split, fail if a process changes its program\n"
	"                           without an exec\n"
	"      --data-addresses     make each sample's data address its innermost frame\n"
	"      --drop-lost          leave out lost samples, which otherwise show as [lost]\n"
	"\n"
	"Options for Perfetto traces:\n"
	"      --mode heap|java-heap|perf\n"
	"                           what to convert, if the trace has several of these\n"
	"      --timestamps LIST    keep only the heap dumps taken at these trace times\n"
	"      --annotate-frames    mark Android's managed frames as [jit], [aot] or [interp]\n"
	"\n"
	"Examples:\n"
	"  $ ktally convert perf.data -o cpu.pb.gz -o cpu.html\n"
	"  $ perf record -g -o - ./server | ktally convert - --labels pid,comm -o cpu.pb.gz\n"
	"  $ ktally convert perf-script.txt.gz -o cpu.html\n"
	"  $ ktally convert /var/lib/ktally --since 1h -o last-hour.pb.gz\n"
	"  $ ktally convert cpu.pb.gz --format llvm-sample --binary ./server -o server.prof\n";

enum {
	OPT_FORMAT = 256,
	OPT_BINARY,
	OPT_LABELS,
	OPT_FRAMES,
	OPT_SPLIT,
	OPT_PID,
	OPT_FROM,
	OPT_TO,
	OPT_SINCE,
	OPT_UNTIL,
	OPT_SYMFS,
	OPT_NO_SYMBOLIZE,
	OPT_NO_LINES,
	OPT_COUNTS,
	OPT_BUILD_ID,
	OPT_FAIL_ON_MISMATCH,
	OPT_DATA_ADDRESSES,
	OPT_DROP_LOST,
	OPT_MODE,
	OPT_TIMESTAMPS,
	OPT_ANNOTATE,
};

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, OPT_FORMAT },
	{ "binary", required_argument, NULL, OPT_BINARY },
	{ "labels", required_argument, NULL, OPT_LABELS },
	{ "frames", required_argument, NULL, OPT_FRAMES },
	{ "split", no_argument, NULL, OPT_SPLIT },
	{ "pid", required_argument, NULL, OPT_PID },
	{ "from", required_argument, NULL, OPT_FROM },
	{ "to", required_argument, NULL, OPT_TO },
	{ "since", required_argument, NULL, OPT_SINCE },
	{ "until", required_argument, NULL, OPT_UNTIL },
	{ "symfs", required_argument, NULL, OPT_SYMFS },
	{ "no-symbolize", no_argument, NULL, OPT_NO_SYMBOLIZE },
	{ "no-lines", no_argument, NULL, OPT_NO_LINES },
	{ "counts", required_argument, NULL, OPT_COUNTS },
	{ "build-id", required_argument, NULL, OPT_BUILD_ID },
	{ "fail-on-main-mapping-mismatch", no_argument, NULL, OPT_FAIL_ON_MISMATCH },
	{ "data-addresses", no_argument, NULL, OPT_DATA_ADDRESSES },
	{ "drop-lost", no_argument, NULL, OPT_DROP_LOST },
	{ "mode", required_argument, NULL, OPT_MODE },
	{ "timestamps", required_argument, NULL, OPT_TIMESTAMPS },
	{ "annotate-frames", no_argument, NULL, OPT_ANNOTATE },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct arguments {
	struct conversion conversion;
	VEC(const char *) outputs;
	VEC(struct perf_build_id) build_ids;
	struct timestamps timestamps;
};

struct progress {
	u64 last_ns;
	bool shown;
};

static void show_progress(void *context, u64 done, u64 total)
{
	struct progress *progress = context;
	u64 now = clock_ns(CLOCK_MONOTONIC);
	bool finished = total && done >= total;

	if (now - progress->last_ns < PROGRESS_INTERVAL_NS && !(finished && progress->shown))
		return;
	progress->last_ns = now;
	progress->shown = true;
	if (total)
		fprintf(stderr, "\r\033[Kktally: read %" PRIu64 " of %" PRIu64 " MB (%.0f%%)",
			done / 1000000, total / 1000000, 100.0 * (double)done / (double)total);
	else
		fprintf(stderr, "\r\033[Kktally: read %" PRIu64 " MB", done / 1000000);
}

/* Splits at the last '=', because a path may hold one too. */
static int parse_build_id(struct arguments *arguments, char *text, struct ktally_error *err)
{
	char *equals = strrchr(text, '=');
	struct perf_build_id entry = { .path = text };
	int ret;

	if (!equals || equals == text)
		return error_set(err, -EINVAL, "--build-id takes PATH=HEX, not '%s'", text);
	*equals = '\0';
	ret = load_parse_build_id(equals + 1, &entry.id, err);
	if (!ret && vec_push(&arguments->build_ids, entry))
		return error_no_memory(err);
	return ret;
}

static int parse_symfs(struct conversion *conversion, const char *path, struct ktally_error *err)
{
	struct stat status;

	if (stat(path, &status) || !S_ISDIR(status.st_mode))
		return error_set(err, -ENOTDIR, "--symfs takes a folder, and %s is none", path);
	conversion->binaries.symfs = path;
	return 0;
}

static int parse_option(struct arguments *arguments, int option, struct ktally_error *err)
{
	struct conversion *conversion = &arguments->conversion;
	struct load_options *load = &conversion->load;

	switch (option) {
	case 'o':
		return vec_push(&arguments->outputs, optarg) ? error_no_memory(err) : 0;
	case OPT_LABELS:
		return labels_parse(optarg, &load->build.labels, err);
	case OPT_FRAMES:
		return frame_view_parse(text_trim(optarg), &load->frames, err);
	case OPT_PID:
		return load_parse_pid(optarg, load, err);
	case OPT_COUNTS:
		return load_parse_counts(optarg, load, err);
	case OPT_FROM:
		return load_parse_offset(optarg, false, &load->range.from_ns, err);
	case OPT_TO:
		return load_parse_offset(optarg, true, &load->range.to_ns, err);
	case OPT_SINCE:
	case OPT_UNTIL:
		return load_parse_time(
			optarg, (s64)clock_ns(CLOCK_REALTIME),
			option == OPT_SINCE ? &load->range.since_ns : &load->range.until_ns, err);
	case OPT_SYMFS:
		return parse_symfs(conversion, optarg, err);
	case OPT_BUILD_ID:
		return parse_build_id(arguments, optarg, err);
	case OPT_MODE:
		return load_parse_mode(text_trim(optarg), load, err);
	case OPT_TIMESTAMPS:
		return load_parse_timestamps(optarg, &arguments->timestamps, err);
	case OPT_BINARY:
		/* Its formats go by addresses, and naming the other binaries would only take time.
		 */
		load->no_symbolize = true;
		conversion->outputs.binary = optarg;
		return 0;
	case OPT_FORMAT:
		conversion->outputs.format = text_trim(optarg);
		return 0;
	default:
		load->build.split |= option == OPT_SPLIT;
		load->build.fail_on_main_mapping_mismatch |= option == OPT_FAIL_ON_MISMATCH;
		load->build.data_address_frames |= option == OPT_DATA_ADDRESSES;
		load->build.drop_lost |= option == OPT_DROP_LOST;
		load->no_symbolize |= option == OPT_NO_SYMBOLIZE;
		load->annotate_frames |= option == OPT_ANNOTATE;
		conversion->binaries.no_lines |= option == OPT_NO_LINES;
		return 0;
	}
}

static const char *find_misuse(const struct conversion *conversion)
{
	const struct load_options *load = &conversion->load;
	size_t from_stdin = 0;

	for (size_t i = 0; i < conversion->input_count; i++)
		from_stdin += strcmp(conversion->inputs[i], "-") == 0;
	if (!conversion->input_count)
		return "name an input, or - for standard input";
	if (!conversion->outputs.path_count)
		return "name an output, as in -o profile.pb.gz";
	if (from_stdin > 1)
		return "standard input can be read only once";
	if (from_stdin && isatty(STDIN_FILENO))
		return "standard input is a terminal; pipe a recording into it, or name a file";
	if (load->build.fail_on_main_mapping_mismatch && !load->build.split)
		return "--fail-on-main-mapping-mismatch goes with --split";
	if (time_range_is_reversed(&load->range))
		return "--since must be earlier than --until, and --from than --to";
	return NULL;
}

static void note_interrupt(UNUSED int signal_number)
{
	static const char note[] =
		"\nktally: waiting for the input to end; press Ctrl-C again to quit\n";
	int saved = errno;
	UNUSED ssize_t written = write(STDERR_FILENO, note, sizeof(note) - 1);

	errno = saved;
}

/*
 * Ctrl-C is the usual way to end `perf record -o - | ktally convert -`, and both programs get the
 * signal. So survive the first one, and read on until the recorder closes the pipe.
 */
static void outlast_the_recorder(const struct conversion *conversion)
{
	struct sigaction once = { .sa_handler = note_interrupt,
				  .sa_flags = SA_RESETHAND | SA_RESTART };
	struct sigaction before;
	struct stat status;

	if (sigaction(SIGINT, NULL, &before) || before.sa_handler == SIG_IGN)
		return;
	for (size_t i = 0; i < conversion->input_count; i++) {
		const char *path = conversion->inputs[i];
		int failed =
			strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(path, &status);

		if (!failed && S_ISFIFO(status.st_mode))
			sigaction(SIGINT, &once, NULL);
	}
}

static int run(struct conversion conversion)
{
	struct progress progress = { .last_ns = clock_ns(CLOCK_MONOTONIC) };
	const char *misuse = find_misuse(&conversion);
	enum convert_stage stage;
	struct ktally_error err;
	int ret;

	if (misuse)
		return cli_usage_error("convert", "%s", misuse);
	conversion.binaries.log = conversion.load.log = conversion.outputs.log = &cli_log;
	conversion.outputs.file = cli_outfile_options();
	conversion.outputs.title = basename(conversion.inputs[0]);
	if (isatty(STDERR_FILENO)) {
		conversion.load.progress = show_progress;
		conversion.load.progress_context = &progress;
	}
	cli_raise_file_limit();
	outlast_the_recorder(&conversion);
	ret = convert_run(&conversion, &stage, &err);
	if (progress.shown)
		fputs("\r\033[K", stderr);
	if (!ret)
		return EXIT_SUCCESS;
	return stage == CONVERT_CHECKING ? cli_usage_error("convert", "%s", err.message)
					 : cli_fail(&err);
}

static int parse_and_run(struct arguments *arguments, int argc, char **argv)
{
	struct conversion *conversion = &arguments->conversion;
	struct ktally_error err;
	int option;

	while ((option = cli_getopt("convert", argc, argv, ":o:h", long_options)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (option == OPTION_WRONG)
			return EXIT_USAGE;
		if (parse_option(arguments, option, &err))
			return cli_usage_error("convert", "%s", err.message);
	}
	conversion->inputs = (const char *const *)argv + optind;
	conversion->input_count = argc - optind;
	conversion->outputs.paths = arguments->outputs.items;
	conversion->outputs.path_count = arguments->outputs.count;
	conversion->load.build_ids = arguments->build_ids.items;
	conversion->load.build_id_count = arguments->build_ids.count;
	conversion->load.timestamps = arguments->timestamps.list.items;
	conversion->load.timestamp_count = arguments->timestamps.list.count;
	return run(*conversion);
}

int convert_main(int argc, char **argv)
{
	struct arguments arguments = { 0 };
	int status = parse_and_run(&arguments, argc, argv);

	vec_free(&arguments.outputs);
	vec_free(&arguments.build_ids);
	vec_free(&arguments.timestamps.list);
	return status;
}
