#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <ktally/ftrace.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/watch.h"
#include "cli/children.h"
#include "cli/cli.h"
#include "cli/record_summary.h"
#include "cli/trace_options.h"
#include "ftrace/timeline.h"
#include "store/store.h"

#define MARKER_VARIABLE "KTALLY_TRACE_MARKER"

struct tracing {
	struct trace_options options;
	struct binary_store *store;
	struct outputs *outputs;
	struct outfile *stats_file;
	struct tracer *tracer;
	struct capture *capture; /* with -F */
	struct watch *watch;	 /* without it */
	struct timeline *timeline;
	int instance_slot;
	struct tracer_stats events;
	struct capture_stats samples;
	struct children children;
	char **argv;
	u64 duration_ns;
};

static int list_events(const struct trace_options *options, struct ktally_error *err)
{
	struct ktally_ftrace *ftrace = NULL;
	int status = ktally_ftrace_open(NULL, &ftrace, err);

	for (size_t i = 0; !status && i < options->patterns.count; i++) {
		char **events = NULL;

		status = ktally_ftrace_match_events(ftrace, options->patterns.items[i], &events,
						    err);
		for (char **event = events; !status && *event; event++)
			puts(*event);
		ktally_ftrace_free_list(events);
	}
	ktally_ftrace_close(ftrace);
	if (!status && (fflush(stdout) || ferror(stdout)))
		return error_errno(err, "cannot write the list");
	return status;
}

/*
 * Tells the command where to write markers. It is forked before the instance exists, and may not
 * see tracefs at all. So the path goes through one of our descriptors, whose number is reserved
 * here and pointed at the instance later.
 */
static int announce_markers(struct tracing *tracing, struct ktally_error *err)
{
	char path[64];

	tracing->instance_slot = open("/", O_PATH | O_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/%d/fd/%d/trace_marker", getpid(),
		 tracing->instance_slot);
	if (tracing->instance_slot < 0 || setenv(MARKER_VARIABLE, path, 1))
		return error_errno(err, "cannot set " MARKER_VARIABLE);
	return 0;
}

static int open_outputs(struct tracing *tracing, struct ktally_error *err)
{
	const struct trace_options *options = &tracing->options;
	int status;

	tracing->store = binary_store_new(&(struct binary_store_options){ .log = &cli_log });
	if (!tracing->store)
		return error_no_memory(err);
	status = outputs_open(&options->outputs, tracing->store, &tracing->outputs, err);
	if (status || !options->stats_path)
		return status;
	return outfile_open(options->stats_path, &options->outputs.file, &tracing->stats_file, err);
}

/* Does everything that may fail before the target is touched, so that errors come early. */
static int tracing_open(struct tracing *tracing, struct ktally_error *err)
{
	struct trace_options *options = &tracing->options;
	int status = announce_markers(tracing, err);

	status = status ?: open_outputs(tracing, err);
	status = status ?: cli_target_prepare(&options->target, err);
	status = status ?: tracer_new(&options->tracer, &tracing->tracer, err);
	if (status)
		return status;
	if (dup3(tracer_folder(tracing->tracer), tracing->instance_slot, O_CLOEXEC) < 0)
		return error_errno(err, "cannot offer the marker file");
	if (tracer_in_namespace(tracing->tracer) && !options->quiet)
		log_info(&cli_log, "this is a PID namespace, and the trace has the host's pids");
	if (!options->frequency)
		return watch_new(&options->target.target, &tracing->watch, err);
	options->capture.target = options->target.target;
	return capture_new(&options->capture, tracing->store, &tracing->capture, err);
}

static int tracing_service(void *context, struct ktally_error *err)
{
	struct tracing *tracing = context;
	int status = timeline_service(tracing->timeline, err);

	/* Flush for anyone who reads the output live. A stream's writer reports any error later. */
	fflush(NULL);
	if (status)
		return status;
	return tracing->capture ? capture_target_gone(tracing->capture)
				: watch_target_gone(tracing->watch);
}

static int tracing_run(struct tracing *tracing, struct ktally_error *err)
{
	struct cli_target *target = &tracing->options.target;
	struct event_sink sink = outputs_sink(tracing->outputs);
	struct cli_loop loop = { .context = tracing, .service = tracing_service };
	int status = timeline_start(tracing->tracer, tracing->capture, &target->target, &sink,
				    &tracing->timeline, err);
	u64 start = clock_ns(CLOCK_MONOTONIC);

	if (status)
		return status;
	loop.fds[0] = timeline_fd(tracing->timeline);
	loop.fds[1] = tracing->watch ? watch_fd(tracing->watch) : -1;
	if (!tracing->options.quiet) {
		children_start(&tracing->children, &target->target);
		cli_target_warn_if_absent(target);
	}
	log_debug(&cli_log, "tracing");
	status = cli_target_run(target, &loop, err);
	tracing->duration_ns = clock_ns(CLOCK_MONOTONIC) - start;
	status = status ?: timeline_stop(tracing->timeline, err);
	children_measure(&tracing->children);
	tracing->events = tracer_get_stats(tracing->tracer);
	if (tracing->capture)
		capture_get_stats(tracing->capture, &tracing->samples);
	return status;
}

static void tracing_leave_kernel(struct tracing *tracing)
{
	if (tracing->instance_slot >= 0)
		close(tracing->instance_slot);
	timeline_free(tracing->timeline);
	capture_free(tracing->capture);
	watch_free(tracing->watch);
	tracer_free(tracing->tracer);
}

static int write_stats(struct tracing *tracing, struct ktally_error *err)
{
	const struct capture_stats *samples = &tracing->samples;
	FILE *out = outfile_stream(tracing->stats_file);
	/* clang-format off */
	json_t *root = json_pack("{sI sI sI sI sI sI}",
				 "duration_ns", (json_int_t)tracing->duration_ns,
				 "events", (json_int_t)tracing->events.events,
				 "switches", (json_int_t)tracing->events.switches,
				 "lost_events", (json_int_t)tracing->events.lost,
				 "samples", (json_int_t)samples->recorded,
				 "lost_samples", (json_int_t)(samples->taken - samples->recorded));
	/* clang-format on */

	if (!root)
		return error_no_memory(err);
	json_dumpf(root, out, JSON_INDENT(2));
	fputc('\n', out);
	json_decref(root);
	return outfile_commit(tracing->stats_file, err);
}

static void print_summary(const struct tracing *tracing)
{
	const struct trace_options *options = &tracing->options;
	const struct tracer_stats *stats = &tracing->events;

	log_info(&cli_log, "%" PRIu64 " event%s in %.1f s, %" PRIu64 " lost", stats->events,
		 stats->events == 1 ? "" : "s", (double)tracing->duration_ns / NS_PER_SEC,
		 stats->lost);
	if (tracing->samples.taken)
		summary_print(stderr, &tracing->samples, tracing->duration_ns);
	if (children_are_busy(&tracing->children))
		children_print_hint(stderr, &tracing->children, (const char *const *)tracing->argv);
	for (size_t i = 0; i < options->paths.count; i++) {
		if (outputs_written(tracing->outputs, i) &&
		    strcmp(options->paths.items[i], "-") != 0)
			log_info(&cli_log, "wrote %s", options->paths.items[i]);
	}
}

static int tracing_finish(struct tracing *tracing, struct ktally_error *err)
{
	int status = outputs_finish(tracing->outputs, err);
	int stats_status = tracing->stats_file ? write_stats(tracing, status ? NULL : err) : 0;

	if (!tracing->options.quiet)
		print_summary(tracing);
	if (tracing->events.lost)
		log_warn(&cli_log,
			 "%" PRIu64 " events were lost to overruns: choose fewer events, or raise "
			 "--buffer-size above %" PRIu64 "K",
			 tracing->events.lost, tracing->events.buffer_bytes / 1024);
	return status ?: stats_status;
}

static int trace(struct tracing *tracing, struct ktally_error *err)
{
	int status = tracing_open(tracing, err) ?: tracing_run(tracing, err);

	/* Do this first, because naming frames and waiting for the command can take a while. */
	tracing_leave_kernel(tracing);
	status = status ?: tracing_finish(tracing, err);
	/* A reader that closes the pipe, such as head, ends the trace without an error. */
	return status == -EPIPE ? 0 : status;
}

int trace_main(int argc, char **argv)
{
	struct tracing tracing = { .instance_slot = -1, .argv = argv };
	struct trace_options *options = &tracing.options;
	int status = trace_options_parse(options, argc, argv);
	struct ktally_error err;

	if (status || options->help)
		goto out;
	if (options->list ? list_events(options, &err) : trace(&tracing, &err))
		status = cli_target_fail(&options->target, &err);
	else
		status = cli_target_status(&options->target);
out:
	children_free(&tracing.children);
	outfile_free(tracing.stats_file);
	outputs_free(tracing.outputs);
	binary_store_free(tracing.store);
	trace_options_free(options);
	return status;
}
