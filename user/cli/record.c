#include <unistd.h>

#include "base/clock.h"
#include "cli/children.h"
#include "cli/cli.h"
#include "cli/record_options.h"
#include "cli/record_summary.h"

struct recording {
	struct record_options options;
	struct binary_store *store;
	struct outputs *outputs;
	struct outfile *stats_file;
	struct capture *capture;
	struct capture_stats stats;
	u64 duration_ns;
	struct children children;
	bool shows_status;
};

/* If standard output is one of the outputs, send the command's output to standard error instead. */
static void keep_command_off_outputs(const struct record_options *options)
{
	bool taken = options->stats_path &&
		     outfile_named_descriptor(options->stats_path) == STDOUT_FILENO;

	vec_for_each(path, &options->paths)
		taken |= outfile_named_descriptor(*path) == STDOUT_FILENO;
	if (taken)
		dup2(STDERR_FILENO, STDOUT_FILENO);
}

/* Does everything that may fail before the target is touched, so that errors come early. */
static int recording_open(struct recording *recording, struct ktally_error *err)
{
	struct record_options *options = &recording->options;
	int ret;

	recording->store = binary_store_new(&options->store);
	if (!recording->store)
		return error_no_memory(err);
	ret = outputs_open(&options->outputs, recording->store, &recording->outputs, err);
	if (!ret && options->stats_path)
		ret = outfile_open(options->stats_path, &options->outputs.file,
				   &recording->stats_file, err);
	if (ret)
		return ret;
	keep_command_off_outputs(options);
	options->sampling.capture.timeline |= outputs_need_timeline(recording->outputs);
	ret = sampling_open(&options->sampling, recording->store, &recording->capture, err);
	if (!ret && !options->quiet)
		children_start(&recording->children, &options->sampling.target.target);
	return ret;
}

static int recording_service(void *context, struct ktally_error *err)
{
	struct recording *recording = context;

	return capture_service(recording->capture, err) ?: capture_target_gone(recording->capture);
}

static int recording_tick(void *context, u64 elapsed_ns, UNUSED struct ktally_error *err)
{
	struct recording *recording = context;

	children_watch(&recording->children, elapsed_ns);
	/* Print no status from a background job, as it would overwrite what the user is typing. */
	if (!recording->shows_status || tcgetpgrp(STDERR_FILENO) != getpgrp())
		return 0;
	capture_get_stats(recording->capture, &recording->stats);
	summary_print_status(stderr, &recording->stats, elapsed_ns);
	return 0;
}

static int recording_run(struct recording *recording, struct ktally_error *err)
{
	struct record_options *options = &recording->options;
	struct event_sink sink = outputs_sink(recording->outputs);
	struct cli_loop loop = {
		.context = recording,
		.fds = { capture_fd(recording->capture), -1 },
		.service = recording_service,
	};
	int ret = capture_start(recording->capture, &sink, err);
	u64 start = clock_ns(CLOCK_MONOTONIC);

	if (ret)
		return ret;
	if (!options->quiet) {
		recording->shows_status = isatty(STDERR_FILENO);
		cli_target_warn_if_absent(&options->sampling.target);
	}
	if (recording->shows_status || recording->children.list.count)
		loop.tick = recording_tick;
	log_debug(&cli_log, "sampling");
	ret = cli_target_run(&options->sampling.target, &loop, err);
	recording->duration_ns = clock_ns(CLOCK_MONOTONIC) - start;
	if (recording->shows_status)
		fputs("\r\033[K", stderr);
	if (!ret)
		ret = capture_stop(recording->capture, err);
	capture_get_stats(recording->capture, &recording->stats);
	/* Release the kernel's resources now, since naming the frames can take a while. */
	capture_free(recording->capture);
	recording->capture = NULL;
	children_measure(&recording->children);
	return ret;
}

static int recording_write_stats(struct recording *recording, struct ktally_error *err)
{
	if (!recording->stats_file)
		return 0;
	return summary_write_json(outfile_stream(recording->stats_file), &recording->stats,
				  recording->duration_ns, err)
		       ?: outfile_commit(recording->stats_file, err);
}

static void recording_print_summary(const struct recording *recording)
{
	const struct record_options *options = &recording->options;
	const struct capture_options *capture = &options->sampling.capture;
	const struct profile *profile = outputs_profile(recording->outputs);

	summary_print(stderr, &recording->stats, recording->duration_ns);
	if (profile && recording->stats.taken)
		summary_print_events(stderr, profile, capture, options->outputs.frames);
	if (children_are_busy(&recording->children))
		children_print_hint(stderr, &recording->children, options->words.items + 1);
	else if (cli_target_is_absent(&options->sampling.target) && !recording->stats.taken)
		fputs("  No process matched, or only too briefly for this rate.\n", stderr);
	else if (!recording->stats.taken)
		summary_print_idle(stderr, capture);
}

static int recording_finish(struct recording *recording, struct ktally_error *err)
{
	const struct record_options *options = &recording->options;
	int ret = outputs_finish(recording->outputs, err);
	int stats_ret = recording_write_stats(recording, ret ? NULL : err);

	if (options->quiet)
		return ret ?: stats_ret;
	recording_print_summary(recording);
	for (size_t i = 0; i < options->paths.count; i++) {
		if (outputs_written(recording->outputs, i))
			log_info(&cli_log, "wrote %s", options->paths.items[i]);
	}
	if (recording->stats_file && !stats_ret)
		log_info(&cli_log, "wrote %s", options->stats_path);
	return ret ?: stats_ret;
}

int record_main(int argc, char **argv)
{
	struct recording recording = { 0 };
	struct ktally_error err;
	int status = record_options_parse(&recording.options, argc, argv);

	if (status || recording.options.help)
		goto out;
	if (recording_open(&recording, &err) || recording_run(&recording, &err) ||
	    recording_finish(&recording, &err))
		status = cli_target_fail(&recording.options.sampling.target, &err);
	else
		status = cli_target_status(&recording.options.sampling.target);
out:
	capture_free(recording.capture);
	children_free(&recording.children);
	outfile_free(recording.stats_file);
	outputs_free(recording.outputs);
	binary_store_free(recording.store);
	record_options_free(&recording.options);
	return status;
}
