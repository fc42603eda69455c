#include <unistd.h>

#include "base/clock.h"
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
};

/* The outputs have their own copy of standard output, and the command must not print into it. */
static void keep_command_off_outputs(const struct record_options *options)
{
	bool taken = options->stats_path &&
		     outfile_named_descriptor(options->stats_path) == STDOUT_FILENO;

	vec_for_each(path, &options->paths)
		taken |= outfile_named_descriptor(*path) == STDOUT_FILENO;
	if (taken)
		dup2(STDERR_FILENO, STDOUT_FILENO);
}

/* All that can be known to fail fails here, before the target is touched. */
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
	ret = cli_target_prepare(&options->target, err);
	if (ret)
		return ret;
	options->capture.target = options->target.target;
	options->capture.timeline |= outputs_need_timeline(recording->outputs);
	return capture_new(&options->capture, recording->store, &recording->capture, err);
}

static int recording_service(void *context, struct ktally_error *err)
{
	struct recording *recording = context;

	return capture_service(recording->capture, err) ?: capture_target_gone(recording->capture);
}

static void recording_tick(void *context, u64 elapsed_ns)
{
	struct recording *recording = context;

	/* A job in the background must not write over what is being typed. */
	if (tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	capture_get_stats(recording->capture, &recording->stats);
	summary_print_status(stderr, &recording->stats, elapsed_ns);
}

static int recording_run(struct recording *recording, struct ktally_error *err)
{
	struct record_options *options = &recording->options;
	struct event_sink sink = outputs_sink(recording->outputs);
	struct cli_loop loop = {
		.context = recording,
		.fds = { capture_fd(recording->capture), -1 },
		.service = recording_service,
		.tick = !options->quiet && isatty(STDERR_FILENO) ? recording_tick : NULL,
	};
	int ret = capture_start(recording->capture, &sink, err);
	u64 start = clock_ns(CLOCK_MONOTONIC);

	if (ret)
		return ret;
	log_debug(&cli_log, "sampling");
	ret = cli_target_run(&options->target, &loop, err);
	recording->duration_ns = clock_ns(CLOCK_MONOTONIC) - start;
	if (loop.tick)
		fputs("\r\033[K", stderr);
	if (!ret)
		ret = capture_stop(recording->capture, err);
	capture_get_stats(recording->capture, &recording->stats);
	/* Names can take a while, and need nothing in the kernel. */
	capture_free(recording->capture);
	recording->capture = NULL;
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

static int recording_finish(struct recording *recording, struct ktally_error *err)
{
	const struct record_options *options = &recording->options;
	int ret = outputs_finish(recording->outputs, err);
	int stats_ret = recording_write_stats(recording, ret ? NULL : err);

	if (options->quiet)
		return ret ?: stats_ret;
	summary_print(stderr, &recording->stats, recording->duration_ns,
		      outputs_profile(recording->outputs));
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
		status = cli_target_fail(&recording.options.target, &err);
	else
		status = cli_target_status(&recording.options.target);
out:
	capture_free(recording.capture);
	outfile_free(recording.stats_file);
	outputs_free(recording.outputs);
	binary_store_free(recording.store);
	record_options_free(&recording.options);
	return status;
}
