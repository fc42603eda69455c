#include "agent/session.h"

#include <malloc.h>
#include <string.h>

#include "agent/events.h"
#include "agent/labels.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/resident.h"
#include "builder/builder.h"
#include "capture/samplers.h"
#include "formats/perf/writer.h"
#include "process/replay.h"
#include "runtimes/kinds.h"
#include "store/symbolize.h"

/*
 * Unwind tables get a sixth of the memory budget, and symbols a quarter. The rest is for the
 * program, the BPF maps and the open window.
 */
#define TABLES_SHARE 6
#define SYMBOLS_SHARE 4
/* A sampled heap block takes about an eighth of this. */
#define BUDGET_FOR_A_BLOCK 1024
/*
 * Warnings are limited, because a build machine runs new binaries all the time and each may cause
 * one.
 */
#define MAX_WARNINGS 20
#define WARNINGS_SPAN (600 * NS_PER_SEC)
/* So much growth is let be. Each window would only fault the same pages in again. */
#define HEAP_SLACK (1 << 20)
/* When the binary server counts as hung. The largest binaries take it a few seconds. */
#define SERVER_IDLE_SECONDS 10
#define SERVER_CPU_SECONDS 30
#define SERVER_SECONDS 120

struct session {
	struct sampling_config config;
	const struct ktally_log *log;
	struct ktally_log limited_log;
	u64 warnings, warnings_end;
	struct event_list events;
	struct workloads *workloads;
	struct pid_list pids;
	struct capture_options options;
	struct warden *warden;
	struct answerer answerer;
	struct binary_store *store;
	struct builder *builder;
	struct capture *capture;
	struct stream_info info;
	u64 time;
	u64 trimmed_size; /* memory in use after the last trim */
	u64 lean_size;	  /* the least since free pages last went back to the kernel */
	struct perf_writer *recording;
	struct map recorded_mappings;
	struct ktally_error recording_error;
	bool warned_of_scripts; /* that a recording has left out script frames */
};

static void session_on_message(void *context, enum ktally_log_level level, const char *message)
{
	struct session *session = context;
	u64 now = clock_ns(CLOCK_MONOTONIC);

	if (now >= session->warnings_end) {
		session->warnings = 0;
		session->warnings_end = now + WARNINGS_SPAN;
	}
	if (level == KTALLY_LOG_WARNING && session->warnings++ >= MAX_WARNINGS) {
		if (session->warnings == MAX_WARNINGS + 1)
			log_warn(session->log,
				 "further warnings about binaries are left out for now");
		level = KTALLY_LOG_DEBUG;
	}
	log_write(session->log, level, "%s", message);
}

static int session_on_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct session *session = context;
	struct event_sink builder = builder_sink(session->builder);

	session->info = *info;
	session->time = info->start_time;
	return builder.begin(builder.context, info, err);
}

static int session_on_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct session *session = context;
	struct event_sink sink;

	if (event->type == EVENT_CGROUP && event->cgroup.path)
		workloads_note(session->workloads, event->cgroup.path);
	if (session->recording && !session->recording_error.code) {
		sink = perf_writer_sink(session->recording);
		if (event->type != EVENT_SAMPLE ||
		    !tracker_replay_sample(builder_tracker(session->builder), event,
					   &session->recorded_mappings, &sink,
					   &session->recording_error))
			sink.event(sink.context, event, &session->recording_error);
	}
	sink = builder_sink(session->builder);
	return sink.event(sink.context, event, err);
}

static int session_on_end(UNUSED void *context, UNUSED u64 time, UNUSED struct ktally_error *err)
{
	return 0;
}

static int session_build(struct session *session, struct ktally_error *err)
{
	const struct ktally_log *log = &session->limited_log;
	const struct sampling_config *config = &session->config;
	struct capture_options *options = &session->options;
	/* No debuginfod, because a download would hold up sampling. */
	struct binary_store_options store = { .log = log,
					      .no_lines = !config->source_lines,
					      .no_debuginfod = true,
					      .answerer = &session->answerer };
	struct builder_options builder = { .labels =
						   LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_CGROUP),
					   .max_blocks = config->memory_budget / BUDGET_FOR_A_BLOCK,
					   .log = log };
	int ret = labels_parse(config->sample_labels, &builder.labels, err);

	if (!ret)
		ret = event_list_parse(config->events, config->frequency, config->period,
				       &session->events, err);
	if (ret)
		return ret;
	if (*config->runtimes &&
	    (ret = runtimes_parse(config->runtimes, &options->skipped_runtimes, err)))
		return ret;
	for (size_t i = 0; i < session->events.count; i++)
		sampler_set_alloc_bytes(&session->events.samplers[i], config->alloc_bytes);
	options->samplers = session->events.samplers;
	options->sampler_count = session->events.count;
	options->frame_pointers = config->frame_pointers;
	options->no_stacks = !config->stacks;
	options->timeline = config->perf_data || builder.labels & LABELS_OF_TIMELINE;
	options->cgroups = true;
	options->min_off_cpu_ns = config->min_off_cpu;
	options->memory_budget = config->memory_budget;
	options->log = log;
	session->store = binary_store_new(&store);
	session->builder = session->store ? builder_new(&builder, session->store) : NULL;
	if (!session->builder)
		return error_no_memory(err);
	binary_store_trim(session->store, config->memory_budget / SYMBOLS_SHARE);
	return capture_new(options, session->store, &session->capture, err);
}

int session_start(const struct sampling_config *config, const struct aim *aim,
		  struct warden *warden, const struct ktally_log *log, struct session **out,
		  struct ktally_error *err)
{
	struct session *session = calloc(1, sizeof(*session));
	struct event_sink sink = { session, session_on_begin, session_on_event, session_on_end };
	struct child_limits limits = { config->server_memory_limit, SERVER_IDLE_SECONDS,
				       SERVER_CPU_SECONDS, SERVER_SECONDS };
	int ret;

	if (!session)
		return error_no_memory(err);
	session->config = *config;
	session->workloads = aim->workloads;
	session->options.judge = workloads_judge(aim->workloads);
	session->options.v1_controller = aim->v1_controller;
	session->log = log;
	session->warden = warden;
	session->answerer = warden_answerer(warden);
	session->limited_log = (struct ktally_log){ session_on_message, session };
	ret = aim_resolve(aim, &session->config, &session->pids, &session->options.target, err);
	if (!ret)
		ret = warden_start(warden, &limits, err);
	if (!ret)
		ret = session_build(session, err);
	if (!ret)
		ret = capture_start(session->capture, &sink, err);
	if (ret) {
		/* The target may also have gone while the programs were loading. */
		int cause =
			aim_resolve(aim, config, &session->pids, &session->options.target, NULL);

		ret = cause == -ENOENT || cause == -ESRCH ? -ESRCH : ret;
		session_free(session);
		return ret;
	}
	resident_shed_start_up();
	*out = session;
	return 0;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	warden_stop(session->warden);
	capture_free(session->capture);
	perf_writer_free(session->recording);
	map_free(&session->recorded_mappings);
	builder_free(session->builder);
	binary_store_free(session->store);
	free(session);
	malloc_trim(0);
}

struct capture *session_capture(const struct session *session)
{
	return session->capture;
}

u64 session_time(const struct session *session)
{
	return session->time;
}

int session_cut(struct session *session, struct profile **piece, struct ktally_error *err)
{
	struct profile_list list = { 0 };
	u64 start = session->time;
	struct profile *profile;
	int ret = capture_flush(session->capture, &session->time, err);

	if (!ret)
		ret = builder_take(session->builder, session->time, &list, err);
	if (ret)
		goto out;
	profile = list.entries.items[0].profile;
	/* The wall clock may have been stepped since sampling began. */
	profile_edit_header(profile)->time_ns = (s64)start + realtime_offset();
	ret = symbolize_profile(session->store, profile, err);
	if (!ret)
		ret = labels_apply(session->workloads, profile, piece, err);
	workloads_tidy(session->workloads);
out:
	profile_list_free(&list);
	return ret;
}

static u64 session_size(const struct session *session)
{
	struct capture_stats stats;

	capture_get_stats(session->capture, &stats);
	return resident_size(PROC_SELF) + warden_get_stats(session->warden).memory +
	       stats.map_bytes;
}

/*
 * The memory use at which to trim. It is well below the budget, because naming a piece's frames
 * takes memory too.
 */
static u64 session_alarm(const struct session *session)
{
	return session->config.memory_budget / 4 * 3;
}

bool session_is_tight(const struct session *session)
{
	u64 size = session_size(session);

	/*
	 * Also require growth since the last trim, or a trim that does not help would be repeated
	 * every second.
	 */
	return size > session_alarm(session) &&
	       size > session->trimmed_size + session->config.memory_budget / 16;
}

static void session_trim_to(struct session *session, u64 budget)
{
	binary_store_trim(session->store, budget / SYMBOLS_SHARE);
	binary_store_trim_tables(session->store, budget / TABLES_SHARE, false);
	session->trimmed_size = session_size(session);
	if (session->trimmed_size >
	    MIN_OF(session->lean_size + HEAP_SLACK, session_alarm(session))) {
		malloc_trim(0);
		session->lean_size = session->trimmed_size = session_size(session);
	}
	session->lean_size = MIN_OF(session->lean_size, session->trimmed_size);
}

bool session_trim(struct session *session)
{
	u64 whole = session->config.memory_budget, budget = whole;

	/*
	 * Shrink step by step, because whatever is dropped while still in use must be read again
	 * for every window.
	 */
	session_trim_to(session, budget);
	while (budget && session->trimmed_size > session_alarm(session)) {
		budget = budget > whole / 8 ? budget / 2 : 0;
		session_trim_to(session, budget);
	}
	return budget < whole;
}

void session_begin_recording(struct session *session, FILE *out)
{
	struct ktally_error *err = &session->recording_error;
	struct perf_writer_options options = { .log = session->warned_of_scripts ? NULL
										 : session->log };
	struct event_sink sink;

	err->code = 0;
	session->recording = perf_writer_new(out, &options);
	if (!session->recording) {
		error_no_memory(err);
		return;
	}
	sink = perf_writer_sink(session->recording);
	session->info.start_time = session->time;
	session->info.realtime_offset = realtime_offset();
	if (!sink.begin(sink.context, &session->info, err))
		tracker_replay(builder_tracker(session->builder), session->time, &sink, err);
}

int session_end_recording(struct session *session, struct ktally_error *err)
{
	struct ktally_error *failure = &session->recording_error;

	if (session->recording && !failure->code) {
		struct event_sink sink = perf_writer_sink(session->recording);

		sink.end(sink.context, session->time, failure);
	}
	session->warned_of_scripts |=
		session->recording && perf_writer_has_omitted(session->recording);
	perf_writer_free(session->recording);
	session->recording = NULL;
	map_free(&session->recorded_mappings);
	return failure->code ? error_set(err, failure->code, "%s", failure->message) : 0;
}
