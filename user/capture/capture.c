#include "capture/capture.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/features.h"
#include "capture/samples.h"
#include "capture/watch.h"
#include "profile/summary.h"

#define SWEEP_INTERVAL_NS (30 * NS_PER_SEC)
/* So many waiting events call for a drain, whatever the time. */
#define MAX_QUEUED 65536

struct capture {
	struct capture_options options;
	struct binary_store *store;
	struct watch *watch;
	struct engine *engine;
	struct perf_events *perf;
	struct ring_buffer *ring;
	struct unwind_cache *cache;
	struct tables *tables;
	struct live *live;
	struct stacks *stacks;
	struct cgroup_names *cgroups;
	struct samples *samples;
	int epoll, timer;

	/* Counts come out of the maps late, so all else waits here to be merged with them. */
	struct queue out;
	struct event_sink sink;
	struct stream_info info;
	struct utsname machine;

	u32 generation;
	u64 attach_time, sent_time, next_drain, next_sweep, armed;
	u64 deferred;

	/* For callbacks. */
	struct ktally_error *err;
	u64 horizon; /* the side-band has been read up to here */
	int failure;
};

const char *loss_cause_name(enum loss_cause cause)
{
	static const char *const names[LOSS_CAUSE_COUNT] = {
		[LOSS_MAP_FULL] = "map_full",
		[LOSS_RING_FULL] = "ring_full",
		[LOSS_NESTED] = "nested",
	};

	return names[cause];
}

const char *stack_end_name(enum stack_end end)
{
	static const char *const names[STACK_END_COUNT] = {
		[STACK_WHOLE] = "whole",	 [STACK_TOO_DEEP] = "too_deep",
		[STACK_NO_RULE] = "no_rule",	 [STACK_UNREADABLE] = "unreadable",
		[STACK_BAD_FRAME] = "bad_frame", [STACK_UNVERIFIED] = "unverified",
		[STACK_RING_FULL] = "ring_full",
	};

	return names[end];
}

static int capture_handle(struct capture *capture, const struct record_header *header)
{
	const struct stack_record *stack = (const void *)header;
	struct ktally_error *err = capture->err;
	int ret = 0;

	if (header->type == RECORD_DRAIN) {
		if (header->generation == capture->generation)
			capture->next_drain = 0;
		return 0;
	}
	if (header->type == RECORD_SAMPLE)
		return samples_add_record(capture->samples, (const void *)header, err);
	if (header->time > capture->horizon)
		ret = live_read(capture->live, err);
	if (!ret)
		ret = live_advance(capture->live, header->time, err);
	/* Now, while the thread is likely to be there still. */
	if (!ret && capture->cgroups)
		ret = cgroup_names_note(capture->cgroups, stack->cgroup, stack->pid, stack->tid,
					header->time, err);
	capture->deferred += header->type == RECORD_DEFERRED;
	return ret ?: stacks_define(capture->stacks, stack, err);
}

/*
 * A negative result ends the reading after this record. Without that it might never end; and a
 * record from after the horizon was reserved after all that were complete by then.
 */
static int on_record(void *context, void *data, UNUSED size_t size)
{
	const struct record_header *header = data;
	struct capture *capture = context;

	capture->failure = capture_handle(capture, header);
	return capture->failure || header->time > capture->horizon ? -1 : 0;
}

/* Handles all that has happened so far, each stack against the mappings of its own time. */
static int capture_catch_up(struct capture *capture, struct ktally_error *err)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);
	int ret;

	engine_quiesce(capture->engine);
	capture->horizon = clock_ns(CLOCK_MONOTONIC);
	capture->err = err;
	capture->failure = 0;
	ret = live_read(capture->live, err);
	if (ret)
		return ret;
	ring_buffer__consume(capture->ring);
	return capture->failure ?: live_advance(capture->live, now, err);
}

static int capture_send(struct capture *capture, u64 time, struct ktally_error *err)
{
	struct event event;
	int ret = 0;

	while (!ret && queue_pop(&capture->out, time, &event)) {
		/* A side-band record is stamped a moment before it can be read. */
		capture->sent_time = event.time = MAX_OF(event.time, capture->sent_time);
		ret = capture->sink.event(capture->sink.context, &event, err);
		if (event.type == EVENT_MMAP)
			binary_release(capture->store, event.mmap.binary);
	}
	return ret;
}

enum drain_kind {
	DRAIN_ROUTINE,
	DRAIN_FLUSH,
	DRAIN_LAST,
};

/*
 * The time is taken before the switch, so the new generation has no sample from before it. The
 * old one may have a few from after it; those wait in the queue, and their stacks outlive them.
 */
static int capture_drain(struct capture *capture, enum drain_kind kind, u64 *time,
			 struct ktally_error *err)
{
	u32 old = capture->generation;
	int ret;

	*time = clock_ns(CLOCK_MONOTONIC);
	capture->generation = kind == DRAIN_LAST ? 0 : old + 1 ?: 2;
	capture->next_drain = *time + engine_sizes(capture->engine)->drain_interval_ns;
	engine_set_generation(capture->engine, capture->generation);
	if (kind == DRAIN_LAST)
		*time = clock_ns(CLOCK_MONOTONIC);
	ret = capture_catch_up(capture, err) ?:
		      samples_drain(capture->samples, old, *time, kind != DRAIN_ROUTINE, err) ?:
		      capture_send(capture, *time, err);
	if (ret || kind == DRAIN_LAST)
		return ret;
	stacks_expire(capture->stacks, old);
	if (*time >= capture->next_sweep) {
		capture->next_sweep = *time + SWEEP_INTERVAL_NS;
		live_sweep(capture->live, *time);
		if (capture->cgroups)
			ret = cgroup_names_sweep(capture->cgroups, *time, err);
	}
	return ret ?: live_refresh(capture->live, err);
}

/* Setting the timer also clears it. */
static void capture_arm(struct capture *capture)
{
	u64 due = live_is_behind(capture->live) ? 1 : MAX_OF(capture->next_drain, 1);
	struct itimerspec when = { .it_value = { (time_t)(due / NS_PER_SEC),
						 (long)(due % NS_PER_SEC) } };

	if (due != capture->armed || due == 1)
		timerfd_settime(capture->timer, TFD_TIMER_ABSTIME, &when, NULL);
	capture->armed = due;
}

static int capture_check(const struct capture_options *options, struct ktally_error *err)
{
	size_t off_cpu = 0;

	if (!options->sampler_count || options->sampler_count > MAX_SAMPLERS)
		return error_set(err, -EINVAL, "one run takes 1 to %d events", MAX_SAMPLERS);
	for (size_t i = 0; i < options->sampler_count; i++)
		off_cpu += options->samplers[i].unit == WEIGHT_OFF_CPU_NS;
	if (off_cpu > 1)
		return error_set(err, -EINVAL, "name off-cpu only once");
	return features_check_privileges(err) ?: features_check_btf(err) ?: features_check_procfs(err) ?: features_check_clock(err);
}

static int capture_wait_for(struct capture *capture, int fd, struct ktally_error *err)
{
	struct epoll_event event = { .events = EPOLLIN };

	if (epoll_ctl(capture->epoll, EPOLL_CTL_ADD, fd, &event))
		return error_errno(err, "cannot wait for samples");
	return 0;
}

static int add_member(void *context, u32 pid)
{
	engine_add_member(context, pid);
	return 0;
}

static int capture_open_kernel_side(struct capture *capture, struct ktally_error *err)
{
	const struct capture_options *options = &capture->options;
	int cgroup = watch_cgroup_fd(capture->watch), ring, ret;

	capture->epoll = epoll_create1(EPOLL_CLOEXEC);
	capture->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (capture->epoll < 0 || capture->timer < 0)
		return error_errno(err, "cannot wait for samples");
	ret = engine_new(options, cgroup, &capture->engine, err);
	if (ret)
		return ret;
	ring = engine_map_fd(capture->engine, MAP_RING);
	capture->ring = ring_buffer__new(ring, on_record, capture, NULL);
	if (!capture->ring)
		return error_errno(err, "cannot map the BPF ring");
	capture->attach_time = clock_ns(CLOCK_MONOTONIC);
	return perf_events_new(options, capture->engine, cgroup, capture->epoll, &capture->perf, err) ?:
	       capture_wait_for(capture, ring, err) ?:
	       capture_wait_for(capture, capture->timer, err) ?:
	       capture_wait_for(capture, watch_fd(capture->watch), err) ?:
	       target_for_each_process(&options->target, add_member, capture->engine, err);
}

static int capture_open_user_side(struct capture *capture, struct ktally_error *err)
{
	bool by_tables = engine_unwind_mode(capture->engine) == UNWIND_TABLES;

	capture->cache = unwind_cache_new(capture->store, capture->options.log);
	capture->tables = tables_new(capture->engine, capture->cache);
	capture->live = live_new(&(struct live_parts){
		.store = capture->store,
		.engine = capture->engine,
		.perf = capture->perf,
		.tables = capture->tables,
		.out = &capture->out,
		.log = capture->options.log,
	});
	capture->stacks =
		stacks_new(capture->live, capture->cache, by_tables ? capture->tables : NULL);
	if (capture->options.cgroups)
		capture->cgroups = cgroup_names_new(&capture->out);
	capture->samples = samples_new(&capture->options, capture->engine, capture->stacks,
				       capture->cgroups, &capture->out);
	if (!capture->cache || !capture->tables || !capture->live || !capture->stacks ||
	    !capture->samples || (capture->options.cgroups && !capture->cgroups))
		return error_no_memory(err);
	return 0;
}

int capture_new(const struct capture_options *options, struct binary_store *store,
		struct capture **out, struct ktally_error *err)
{
	struct capture *capture = calloc(1, sizeof(*capture));
	int ret;

	if (!capture)
		return error_no_memory(err);
	capture->options = *options;
	capture->store = store;
	capture->epoll = capture->timer = -1;
	ret = watch_new(&options->target, &capture->watch, err) ?:
	      capture_check(options, err) ?:
	      capture_open_kernel_side(capture, err) ?:
	      capture_open_user_side(capture, err);
	if (ret)
		capture_free(capture);
	else
		*out = capture;
	return ret;
}

void capture_free(struct capture *capture)
{
	struct event event;

	if (!capture)
		return;
	while (queue_pop(&capture->out, UINT64_MAX, &event)) {
		if (event.type == EVENT_MMAP)
			binary_release(capture->store, event.mmap.binary);
	}
	queue_free(&capture->out);
	samples_free(capture->samples);
	cgroup_names_free(capture->cgroups);
	stacks_free(capture->stacks);
	live_free(capture->live);
	tables_free(capture->tables);
	unwind_cache_free(capture->cache);
	perf_events_free(capture->perf);
	ring_buffer__free(capture->ring);
	engine_free(capture->engine);
	watch_free(capture->watch);
	if (capture->timer >= 0)
		close(capture->timer);
	if (capture->epoll >= 0)
		close(capture->epoll);
	free(capture);
}

static int add_process(void *context, u32 pid)
{
	struct capture *capture = context;

	return live_add_process(capture->live, pid, capture->attach_time, capture->err);
}

static int make_room(void *context)
{
	struct capture *capture = context;

	return capture_catch_up(capture, capture->err);
}

static int capture_describe(struct capture *capture, struct ktally_error *err)
{
	struct event idle = { .type = EVENT_COMM,
			      .time = capture->attach_time,
			      .comm.name = "swapper" };
	const struct capture_options *options = &capture->options;
	int ret = 0;

	if (options->idle)
		ret = queue_push(&capture->out, &idle, err);
	capture->err = err;
	if (!ret && options->target.kind != TARGET_COMMAND)
		ret = target_for_each_process(&options->target, add_process, capture, err);
	return ret;
}

int capture_start(struct capture *capture, const struct event_sink *sink, struct ktally_error *err)
{
	static const char *const accounted[] = { ACCOUNTED_COMMENT };
	int ret = capture_describe(capture, err);
	u64 now = clock_ns(CLOCK_MONOTONIC);

	if (ret)
		return ret;
	uname(&capture->machine);
	capture->sink = *sink;
	capture->info = (struct stream_info){
		.samplers = capture->options.samplers,
		.sampler_count = capture->options.sampler_count,
		.live = true,
		.clock = CLOCK_MONOTONIC,
		.realtime_offset = (s64)(clock_ns(CLOCK_REALTIME) - now),
		.start_time = now,
		.comments = accounted,
		.comment_count = !capture->options.no_stacks,
		.machine = capture->machine.machine,
		.absent_fields = capture->options.cgroups ? 0 : SAMPLE_HAS_CGROUP,
	};
	ret = sink->begin(sink->context, &capture->info, err)
		      ?: binary_store_describe_kernel(capture->store, capture->attach_time, sink,
						      err);
	if (ret)
		return ret;
	capture->next_drain = now + engine_sizes(capture->engine)->drain_interval_ns;
	capture->next_sweep = now + SWEEP_INTERVAL_NS;
	capture->generation = 1;
	engine_set_generation(capture->engine, capture->generation);
	ret = engine_find_waiting(capture->engine, make_room, capture);
	capture_arm(capture);
	return ret;
}

int capture_fd(const struct capture *capture)
{
	return capture->epoll;
}

int capture_service(struct capture *capture, struct ktally_error *err)
{
	int ret = capture_catch_up(capture, err);
	u64 time;

	if (!ret &&
	    (capture->horizon >= capture->next_drain || queue_length(&capture->out) >= MAX_QUEUED))
		ret = capture_drain(capture, DRAIN_ROUTINE, &time, err);
	capture_arm(capture);
	return ret;
}

int capture_flush(struct capture *capture, u64 *time, struct ktally_error *err)
{
	int ret = capture_drain(capture, DRAIN_FLUSH, time, err);

	capture_arm(capture);
	return ret;
}

int capture_stop(struct capture *capture, struct ktally_error *err)
{
	u64 time;

	return capture_drain(capture, DRAIN_LAST, &time, err)
		       ?: capture->sink.end(capture->sink.context, time, err);
}

bool capture_target_gone(struct capture *capture)
{
	return watch_target_gone(capture->watch);
}

void capture_trim(struct capture *capture, size_t budget)
{
	unwind_cache_trim(capture->cache, budget);
}

void capture_get_stats(const struct capture *capture, struct capture_stats *stats)
{
	*stats = *samples_stats(capture->samples);
	stats->deferred = capture->deferred;
	stats->lost_records = live_lost_records(capture->live);
	stats->map_bytes = perf_events_memory(capture->perf);
	engine_get_stats(capture->engine, stats);
	stats->map_bytes += tables_kernel_memory(capture->tables);
}
