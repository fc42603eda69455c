#include "agent/session.h"

#include <linux/perf_event.h>
#include <malloc.h>
#include <string.h>

#include "agent/labels.h"
#include "agent/metrics.h"
#include "base/clock.h"
#include "formats/perf/writer.h"
#include "pipeline/builder.h"
#include "pipeline/samplers.h"
#include "symbols/symbolize.h"

/* Shares of the memory budget. The rest is for the program, the maps and the open window. */
#define TABLES_SHARE 6
#define SYMBOLS_SHARE 4
/* A build machine has binaries without end, and any of them may be worth a warning. */
#define MAX_WARNINGS 20
#define WARNINGS_SPAN (600 * NS_PER_SEC)

struct event_list {
	char names[CONFIG_TEXT];
	struct sampler samplers[CAPTURE_MAX_SAMPLERS];
	size_t count;
};

struct session {
	struct sampling_config config;
	const struct ktally_log *log;
	struct ktally_log limited_log;
	u64 warnings, warnings_end;
	struct event_list events;
	struct pid_list pids;
	struct capture_options options;
	struct binary_store *store;
	struct builder *builder;
	struct capture *capture;
	struct stream_info info;
	u64 time;
	u64 trimmed_size; /* memory in use after the last trim */
	struct perf_writer *recording;
	struct ktally_error recording_error;
};

/* The rate is for clocks and counters; every wait and every hit of a tracepoint counts. */
static int parse_event(const char *name, u64 frequency, u64 period, struct sampler *sampler,
		       struct ktally_error *err)
{
	int ret = sampler_parse(name, 0, 0, sampler, err);

	if (ret || sampler->unit == WEIGHT_OFF_CPU_NS || sampler->type == PERF_TYPE_TRACEPOINT)
		return ret;
	return sampler_parse(name, frequency, period, sampler, err);
}

static int parse_events(const char *text, u64 frequency, u64 period, struct event_list *list,
			struct ktally_error *err)
{
	char *rest = list->names;
	int ret = 0;

	snprintf(list->names, sizeof(list->names), "%s", text);
	for (const char *name; !ret && (name = strsep(&rest, ", \t"));) {
		if (*name && list->count == CAPTURE_MAX_SAMPLERS)
			ret = error_set(err, -EINVAL, "more than %d events", CAPTURE_MAX_SAMPLERS);
		else if (*name)
			ret = parse_event(name, frequency, period, &list->samplers[list->count++],
					  err);
	}
	return ret || list->count ? ret : error_set(err, -EINVAL, "name at least one event");
}

int session_check_events(const char *list, struct ktally_error *err)
{
	struct event_list events = { 0 };

	return parse_events(list, 0, 0, &events, err);
}

int session_check_labels(const char *list, struct ktally_error *err)
{
	u32 labels = 0;

	return labels_parse(list, &labels, err);
}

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

	if (session->recording && !session->recording_error.code) {
		sink = perf_writer_sink(session->recording);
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
	/* A download would hold up sampling. */
	struct binary_store_options store = { .log = log,
					      .no_lines = !config->source_lines,
					      .no_debuginfod = true };
	struct builder_options builder = { .labels =
						   LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_CGROUP),
					   .log = log };
	int ret = labels_parse(config->sample_labels, &builder.labels, err);

	if (!ret)
		ret = parse_events(config->events, config->frequency, config->period,
				   &session->events, err);
	if (ret)
		return ret;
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
		  const struct ktally_log *log, struct session **out, struct ktally_error *err)
{
	struct session *session = calloc(1, sizeof(*session));
	struct event_sink sink = { session, session_on_begin, session_on_event, session_on_end };
	int ret;

	if (!session)
		return error_no_memory(err);
	session->config = *config;
	session->log = log;
	session->limited_log = (struct ktally_log){ session_on_message, session };
	ret = aim_resolve(aim, &session->config, &session->pids, &session->options.target, err);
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
	malloc_trim(0);
	*out = session;
	return 0;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	capture_free(session->capture);
	perf_writer_free(session->recording);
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

int session_cut(struct session *session, const struct label_config *labels, struct profile **piece,
		struct ktally_error *err)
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
		ret = labels_apply(labels, profile, piece, err);
out:
	profile_list_free(&list);
	return ret;
}

static u64 session_size(const struct session *session)
{
	struct capture_stats stats;

	capture_get_stats(session->capture, &stats);
	return resident_bytes() + stats.map_bytes;
}

/* Naming a piece takes memory too, so the alarm comes well before the budget. */
static u64 session_alarm(const struct session *session)
{
	return session->config.memory_budget / 4 * 3;
}

bool session_is_tight(const struct session *session)
{
	u64 size = session_size(session);

	/* Where trimming does not help, it must not come every second. */
	return size > session_alarm(session) &&
	       size > session->trimmed_size + session->config.memory_budget / 16;
}

static void session_trim_to(struct session *session, u64 budget)
{
	binary_store_trim(session->store, budget / SYMBOLS_SHARE);
	capture_trim(session->capture, budget / TABLES_SHARE);
	malloc_trim(0);
	session->trimmed_size = session_size(session);
}

bool session_trim(struct session *session)
{
	u64 whole = session->config.memory_budget, budget = whole;

	/* What is dropped while in use is read again for every window, so give way step by step. */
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
	struct event_sink sink;

	err->code = 0;
	session->recording = perf_writer_new(out, NULL);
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
	perf_writer_free(session->recording);
	session->recording = NULL;
	return failure->code ? error_set(err, failure->code, "%s", failure->message) : 0;
}
