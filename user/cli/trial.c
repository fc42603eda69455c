#include "cli/trial.h"

#include <poll.h>

#include "base/clock.h"
#include "capture/samplers.h"
#include "ftrace/tracefs.h"

#define TRIAL_HZ 499
#define STEP_MS 20

static int ignore_begin(UNUSED void *context, UNUSED const struct stream_info *info,
			UNUSED struct ktally_error *err)
{
	return 0;
}

static int ignore_event(UNUSED void *context, UNUSED const struct event *event,
			UNUSED struct ktally_error *err)
{
	return 0;
}

static int ignore_end(UNUSED void *context, UNUSED u64 time, UNUSED struct ktally_error *err)
{
	return 0;
}

static int sample(const struct trial *trial, struct capture *capture, struct ktally_error *err)
{
	struct event_sink sink = { NULL, ignore_begin, ignore_event, ignore_end };
	struct pollfd work = { capture_fd(capture), POLLIN, 0 };
	int ret = capture_start(capture, &sink, err);
	u64 end = clock_ns(trial->clock) + trial->duration_ns;

	while (!ret && clock_ns(trial->clock) < end) {
		if (trial->clock != CLOCK_THREAD_CPUTIME_ID)
			poll(&work, 1, STEP_MS);
		ret = capture_service(capture, err);
		if (capture_target_gone(capture))
			break;
	}
	return ret ?: capture_stop(capture, err);
}

int trial_run(const struct trial *trial, struct capture_stats *stats, struct ktally_error *err)
{
	struct binary_store *store =
		binary_store_new(&(struct binary_store_options){ .no_debuginfod = true });
	struct sampler samplers[ARRAY_SIZE(trial->events)];
	struct capture_options options = {
		.target = { .kind = TARGET_PROCESSES, .pids = &trial->pid, .pid_count = 1 },
		.samplers = samplers,
		.frame_pointers = trial->frame_pointers,
	};
	struct capture *capture = NULL;
	int ret = store ? 0 : error_no_memory(err);

	*stats = (struct capture_stats){ 0 };
	for (size_t i = 0; !ret && i < ARRAY_SIZE(samplers) && trial->events[i]; i++)
		ret = sampler_parse(trial->events[i], TRIAL_HZ, 0, tracepoint_id,
				    &samplers[options.sampler_count++], err);
	if (!ret)
		ret = capture_new(&options, store, &capture, err);
	if (!ret && trial->duration_ns)
		ret = sample(trial, capture, err);
	if (!ret)
		capture_get_stats(capture, stats);
	capture_free(capture);
	binary_store_free(store);
	return ret;
}
