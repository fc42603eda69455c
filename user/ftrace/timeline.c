/*
 * Trace events can wait in the tracer as raw pages, but a capture's events must be passed on as
 * they come. So before each captured event, all older trace events are passed on.
 */
#include "ftrace/timeline.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"

/* The pipes are read on a timer, because kernels differ in when poll() on a raw pipe returns. */
#define TICK_NS (20 * NS_PER_MS)
#define FLUSH_INTERVAL_NS (200 * NS_PER_MS)

struct timeline {
	struct tracer *tracer;
	struct capture *capture;
	struct event_sink sink, from_capture;
	struct stream_info info;
	int poll, timer;
	bool tracing;
	u64 offset;	/* add this to a capture's time to get the tracer's */
	u64 collected;	/* the tracer has all events up to here */
	u64 last_time;	/* the time of the last event sent */
	u64 next_flush; /* MONOTONIC */
	u64 stopped_at;
	/* These two are used only inside a PID namespace. */
	struct map kernel_tids; /* maps our tids to the kernel's */
	/* Forks that wait for the child's tid, by the kernel's tid of the parent. */
	struct map held_forks;
};

/*
 * An event can arrive late if its CPU stalled while writing it. It then gets the time of the last
 * event sent, so that the stream stays in order.
 */
static int send_event(void *context, struct event *event, struct ktally_error *err)
{
	struct timeline *timeline = context;

	event->time = timeline->last_time = MAX_OF(event->time, timeline->last_time);
	return timeline->sink.event(timeline->sink.context, event, err);
}

static int collect(struct timeline *timeline, struct ktally_error *err)
{
	int status = tracer_now(timeline->tracer, &timeline->collected, err);

	return status ?: tracer_collect(timeline->tracer, timeline->collected, err);
}

static int catch_up(struct timeline *timeline, u64 time, struct ktally_error *err)
{
	int status = timeline->tracing && time > timeline->collected ? collect(timeline, err) : 0;

	return status ?: tracer_deliver(timeline->tracer, time, err);
}

static int remember_tid(struct timeline *timeline, u32 tid, u32 kernel_tid,
			struct ktally_error *err)
{
	struct map_entry *entry = map_insert(&timeline->kernel_tids, tid);

	if (!entry)
		return error_no_memory(err);
	entry->value = kernel_tid;
	return 0;
}

static int renumber(struct timeline *timeline, u32 *tid, struct ktally_error *err)
{
	const struct map_entry *known = map_find(&timeline->kernel_tids, *tid);
	u32 ours = *tid;
	int status;

	if (known) {
		*tid = (u32)known->value;
		return 0;
	}
	status = tracer_kernel_tid(timeline->tracer, ours, tid, err);
	return status ?: remember_tid(timeline, ours, *tid, err);
}

static int send_renumbered(struct timeline *timeline, struct event *event, struct ktally_error *err)
{
	int status = renumber(timeline, &event->pid, err) ?: renumber(timeline, &event->tid, err);

	if (!status && (event->type == EVENT_FORK || event->type == EVENT_EXIT))
		status = renumber(timeline, &event->task.parent_pid, err)
				 ?: renumber(timeline, &event->task.parent_tid, err);
	return status ?: send_event(timeline, event, err);
}

/*
 * If the child has already ended, the kernel cannot be asked for its tid. The fork is then held
 * back until the parent's task_newtask event supplies it, which happens before the child runs.
 */
static int take_fork(struct timeline *timeline, struct event *event, struct ktally_error *err)
{
	u32 child = event->tid, parent = event->task.parent_tid;
	struct map_entry *held;
	int status;

	map_remove(&timeline->kernel_tids, child);
	status = renumber(timeline, &child, err) ?: renumber(timeline, &parent, err);
	if (status || child)
		return status ?: send_renumbered(timeline, event, err);
	held = map_insert(&timeline->held_forks, parent);
	if (held && !held->pointer)
		held->pointer = malloc(sizeof(*event));
	if (!held || !held->pointer)
		return error_no_memory(err);
	*(struct event *)held->pointer = *event;
	return 0;
}

static int release_fork(void *context, u32 parent_tid, u32 tid, struct ktally_error *err)
{
	struct timeline *timeline = context;
	struct event *event = map_get(&timeline->held_forks, parent_tid);
	int status;

	if (!event)
		return 0;
	map_remove(&timeline->held_forks, parent_tid);
	status = remember_tid(timeline, event->tid, tid, err)
			 ?: send_renumbered(timeline, event, err);
	free(event);
	return status;
}

static int begin_stream(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct timeline *timeline = context;
	struct trace_clock clock = tracer_clock(timeline->tracer);
	int status = tracer_now(timeline->tracer, &timeline->collected, err);

	timeline->info = *info;
	timeline->info.clock = clock.id;
	timeline->info.start_time =
		info->start_time ? info->start_time + timeline->offset : timeline->collected;
	timeline->info.realtime_offset =
		clock.ticks ? 0 : (s64)(clock_ns(CLOCK_REALTIME) - timeline->collected);
	return status ?: timeline->sink.begin(timeline->sink.context, &timeline->info, err);
}

static int take_captured(void *context, const struct event *captured, struct ktally_error *err)
{
	struct timeline *timeline = context;
	struct event event = *captured;
	int status;

	event.time += timeline->offset;
	status = catch_up(timeline, event.time, err);
	if (status || !tracer_in_namespace(timeline->tracer))
		return status ?: send_event(timeline, &event, err);
	if (event.type == EVENT_FORK)
		return take_fork(timeline, &event, err);
	return send_renumbered(timeline, &event, err);
}

static int end_stream(void *context, UNUSED u64 time, struct ktally_error *err)
{
	struct timeline *timeline = context;
	int status = tracer_deliver(timeline->tracer, UINT64_MAX, err);

	return status
		       ?: timeline->sink.end(timeline->sink.context,
					     MAX_OF(timeline->stopped_at, timeline->last_time),
					     err);
}

/* The timer is set anew each time, so that a full tick always passes between two collections. */
static int wind_timer(struct timeline *timeline, struct ktally_error *err)
{
	struct itimerspec once = { .it_value.tv_nsec = TICK_NS };

	if (timerfd_settime(timeline->timer, 0, &once, NULL) != 0)
		return error_errno(err, "cannot set a timer");
	return 0;
}

static int set_up_polling(struct timeline *timeline, struct ktally_error *err)
{
	struct epoll_event readable = { .events = EPOLLIN };

	timeline->poll = epoll_create1(EPOLL_CLOEXEC);
	timeline->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (timeline->poll < 0 || timeline->timer < 0 ||
	    epoll_ctl(timeline->poll, EPOLL_CTL_ADD, timeline->timer, &readable) != 0 ||
	    (timeline->capture && epoll_ctl(timeline->poll, EPOLL_CTL_ADD,
					    capture_fd(timeline->capture), &readable) != 0))
		return error_errno(err, "cannot wait for trace events");
	return wind_timer(timeline, err);
}

int timeline_start(struct tracer *tracer, struct capture *capture, const struct target *target,
		   const struct event_sink *sink, struct timeline **result,
		   struct ktally_error *err)
{
	struct timeline *timeline = calloc(1, sizeof(*timeline));
	struct tracer_output output = { timeline, send_event, release_fork };
	int status;

	*result = timeline;
	if (!timeline)
		return error_no_memory(err);
	timeline->tracer = tracer;
	timeline->capture = capture;
	timeline->sink = *sink;
	timeline->from_capture =
		(struct event_sink){ timeline, begin_stream, take_captured, end_stream };
	if (tracer_clock(tracer).id == CLOCK_BOOTTIME) {
		u64 awake = clock_ns(CLOCK_MONOTONIC);

		timeline->offset = clock_ns(CLOCK_BOOTTIME) - awake;
	}
	status = set_up_polling(timeline, err);
	if (!status && capture)
		status = capture_start(capture, &timeline->from_capture, err);
	else if (!status)
		status = begin_stream(timeline, &(struct stream_info){ .live = true }, err);
	status = status ?: tracer_start(tracer, target, &output, err);
	timeline->tracing = !status;
	return status;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	if (timeline->poll >= 0)
		close(timeline->poll);
	if (timeline->timer >= 0)
		close(timeline->timer);
	map_for_each(entry, &timeline->held_forks)
		free(entry->pointer);
	map_free(&timeline->held_forks);
	map_free(&timeline->kernel_tids);
	free(timeline);
}

int timeline_fd(const struct timeline *timeline)
{
	return timeline->poll;
}

/* Events are sent one tick late, so that every CPU has finished writing any older ones. */
static int tick(struct timeline *timeline, struct ktally_error *err)
{
	u64 settled = timeline->collected, flushed;
	int status = wind_timer(timeline, err) ?: collect(timeline, err);

	if (status || !timeline->capture)
		return status ?: tracer_deliver(timeline->tracer, settled, err);
	if (clock_ns(CLOCK_MONOTONIC) < timeline->next_flush)
		return 0;
	timeline->next_flush = clock_ns(CLOCK_MONOTONIC) + FLUSH_INTERVAL_NS;
	status = capture_flush_ready(timeline->capture, &flushed, err);
	return status
		       ?: tracer_deliver(timeline->tracer,
					 MIN_OF(settled, flushed + timeline->offset), err);
}

int timeline_service(struct timeline *timeline, struct ktally_error *err)
{
	u64 expirations;
	int status = read(timeline->timer, &expirations, sizeof(expirations)) > 0
			     ? tick(timeline, err)
			     : 0;

	return status || !timeline->capture ? status : capture_service(timeline->capture, err);
}

int timeline_stop(struct timeline *timeline, struct ktally_error *err)
{
	int status = tracer_now(timeline->tracer, &timeline->stopped_at, err);

	timeline->tracing = false;
	status = status ?: tracer_stop(timeline->tracer, err);
	if (status)
		return status;
	return timeline->capture ? capture_stop(timeline->capture, err)
				 : end_stream(timeline, 0, err);
}
