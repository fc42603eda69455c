#include "capture/capture.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "analysis/summary.h"
#include "base/clock.h"
#include "capture/dispatch.h"
#include "capture/features.h"
#include "capture/program.h"
#include "capture/watch.h"

#define SWEEP_INTERVAL_NS (30 * NS_PER_SEC)
/* So many waiting events call for a drain, whatever the time. */
#define MAX_QUEUED 65536
/* The longest that an event waits for the binary server. All later events wait behind it. */
#define MAX_WAIT_NS (30 * NS_PER_SEC)
/* While a flush waits for the server, the rings are emptied at least this often. */
#define WAIT_STEP_MS 5
/* See capture_nap(). It is no multiple of a usual sampling period. */
#define NAP_NS 3700000
/* Unwind tables that are kept in user space beyond those in use. The agent has its own budget. */
#define TABLE_BYTES (32 << 20)

struct capture {
	struct capture_options options;
	struct binary_store *store;
	struct watch *watch;
	struct engine *engine;
	struct members members;
	struct perf_events *perf;
	struct tables *tables;
	struct live *live;
	struct interpreters *interpreters;
	struct scripts *scripts;
	struct stacks *stacks;
	struct cgroup_names *cgroups;
	struct verdicts *verdicts;
	struct samples *samples;
	struct uprobes *uprobes;
	struct heap_doubts *heap_doubts;
	struct dispatch *dispatch;
	int epoll, timer;

	/* Counts come out of the maps late, so all else waits here to be merged with them. */
	struct queue out;
	struct event_sink sink;
	struct stream_info info;
	struct utsname machine;

	u32 generation;
	u64 attach_time, sent_time, drain_time, next_drain, next_sweep, armed;
	u64 horizon;	    /* the side-band has been read up to here */
	u64 nap_end;	    /* 0 if there is no nap */
	u64 complete_time;  /* the sink has had every event up to here */
	size_t held_events; /* that the last drain had to leave in the queue */
	bool serving;	    /* the store's server has its thread */

	/* Once the stream is complete up to this time, earlier generations' stacks can go. */
	struct {
		u64 time;
		u32 generation; /* 0 if none is noted */
	} expiry;

	/* For callbacks. */
	struct ktally_error *err;
	struct ktally_error side_error; /* of work that was done while the store waited */
};

/* Events from before this time have waited long enough. */
static u64 capture_deadline(const struct capture *capture)
{
	return capture->horizon > MAX_WAIT_NS ? capture->horizon - MAX_WAIT_NS : 0;
}

/* Handles all that has happened so far, each stack against the mappings of its own time. */
static int capture_catch_up(struct capture *capture, struct ktally_error *err)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);
	int ret;

	if (capture->side_error.code)
		return error_set(err, capture->side_error.code, "%s", capture->side_error.message);
	binary_store_take_answers(capture->store);
	engine_quiesce(capture->engine);
	capture->horizon = clock_ns(CLOCK_MONOTONIC);
	ret = interpreters_review(capture->interpreters, capture_deadline(capture), err)
		      ?: live_read(capture->live, err);
	if (!ret)
		ret = dispatch_read(capture->dispatch, capture->horizon, err);
	if (dispatch_calls_for_drain(capture->dispatch, capture->generation))
		capture->next_drain = 0;
	return ret ?: live_advance(capture->live, now, err) ?: stacks_resume(capture->stacks, capture_deadline(capture), err);
}

/* A sink may ask for names while sampling goes on. The store calls this while it waits for them. */
static void capture_keep_up(void *context)
{
	struct capture *capture = context;
	struct ktally_error err;

	/*
	 * Nothing leaves the queue meanwhile. If the server hangs, on a dead network mount for
	 * example, a long run must lose samples and not grow without end.
	 */
	if (capture->options.memory_budget && capture_deadline(capture) > capture->drain_time)
		return;
	if (capture->generation && capture_catch_up(capture, &err))
		capture->side_error = err;
}

/*
 * Events leave in time order. So none can pass a sample whose stack waits for a table, or a mapping
 * that waits for its build-id. This gives the last time before the first of those.
 */
static u64 capture_ready_time(const struct capture *capture)
{
	u64 first = stacks_oldest_waiting(capture->stacks), deadline = capture_deadline(capture);

	for (size_t i = 0; i < queue_length(&capture->out); i++) {
		const struct event *event = queue_peek(&capture->out, i);

		if (event->type == EVENT_MMAP && event->time < first && event->time >= deadline &&
		    !binary_is_identified(capture->store, event->mmap.binary))
			first = event->time;
	}
	return first - 1;
}

static int capture_wait_until_ready(struct capture *capture, u64 time, struct ktally_error *err)
{
	struct pollfd answers = { binary_store_answers_fd(capture->store), POLLIN, 0 };
	int ret = 0;

	while (!ret && capture_ready_time(capture) < time) {
		poll(&answers, 1, stacks_can_resume(capture->stacks) ? 0 : WAIT_STEP_MS);
		ret = capture_catch_up(capture, err);
	}
	return ret;
}

static int capture_send(struct capture *capture, u64 time, struct ktally_error *err)
{
	struct event event;
	int ret = 0;

	while (!ret && queue_pop(&capture->out, time, &event)) {
		const struct build_id *build_id =
			event.type == EVENT_MMAP
				? binary_build_id(capture->store, event.mmap.binary)
				: NULL;

		if (build_id)
			event.mmap.build_id = *build_id;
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
	DRAIN_READY, /* also cuts the waits of blocked threads */
	DRAIN_FLUSH, /* also waits for the server */
	DRAIN_LAST,
};

/* An event in the queue points into its stack, so a stack has to stay until its samples have left.
 */
static void capture_expire(struct capture *capture, u32 generation, u64 end_time)
{
	if (!capture->expiry.generation) {
		capture->expiry.generation = generation;
		capture->expiry.time = end_time;
	}
	if (capture->complete_time < capture->expiry.time)
		return;
	stacks_expire(capture->stacks, capture->expiry.generation);
	scripts_expire(capture->scripts, capture->expiry.generation);
	capture->expiry.generation = 0;
}

static int capture_tidy(struct capture *capture, u64 time, struct ktally_error *err)
{
	int ret = 0;

	if (!capture->options.memory_budget)
		binary_store_trim_tables(capture->store, TABLE_BYTES, true);
	uprobes_tidy(capture->uprobes);
	if (time >= capture->next_sweep) {
		capture->next_sweep = time + SWEEP_INTERVAL_NS;
		live_sweep(capture->live, time);
		if (capture->cgroups)
			ret = cgroup_names_sweep(capture->cgroups, time, err);
	}
	return ret ?: live_refresh(capture->live, err);
}

/*
 * The time is taken before the switch, so the new generation has no sample from before it. The
 * old one may have a few from after it; those wait in the queue, and their stacks outlive them.
 */
static int capture_drain(struct capture *capture, enum drain_kind kind, struct ktally_error *err)
{
	u64 time = clock_ns(CLOCK_MONOTONIC), ready;
	u32 old = capture->generation;
	int ret;

	capture->generation = kind == DRAIN_LAST ? 0 : old + 1 ?: 2;
	capture->next_drain = time + engine_sizes(capture->engine)->drain_interval_ns;
	engine_set_generation(capture->engine, capture->generation);
	if (kind == DRAIN_LAST)
		time = clock_ns(CLOCK_MONOTONIC);
	ret = capture_catch_up(capture, err)
		      ?: samples_drain(capture->samples, old, time, kind != DRAIN_ROUTINE, err);
	/*
	 * A wait that has ended since the ring was read was no longer in the list of waits. Only
	 * its record can keep its stacks from expiring.
	 */
	if (!ret && engine_sizes(capture->engine)->waits > 1)
		ret = capture_catch_up(capture, err);
	if (!ret && kind >= DRAIN_FLUSH)
		ret = capture_wait_until_ready(capture, time, err);
	if (ret)
		return ret;
	capture->drain_time = capture->horizon;
	walkers_check(engine_walkers(capture->engine), false);
	ready = capture_ready_time(capture);
	capture->complete_time = MAX_OF(capture->complete_time, MIN_OF(time, ready));
	ret = samples_release(capture->samples, err)
		      ?: capture_send(capture, capture->complete_time, err);
	if (ret || kind == DRAIN_LAST)
		return ret;
	capture->held_events = queue_length(&capture->out);
	capture_expire(capture, old, time);
	return capture_tidy(capture, time, err);
}

/* Setting the timer also clears it. */
static void capture_arm(struct capture *capture)
{
	bool behind = live_is_behind(capture->live) || stacks_can_resume(capture->stacks);
	u64 due =
		behind ? 1 : MAX_OF(MIN_OF(capture->next_drain, capture->nap_end ?: UINT64_MAX), 1);
	struct itimerspec when = { .it_value = { (time_t)(due / NS_PER_SEC),
						 (long)(due % NS_PER_SEC) } };

	if (due != capture->armed || due == 1)
		timerfd_settime(capture->timer, TFD_TIMER_ABSTIME, &when, NULL);
	capture->armed = due;
}

static int capture_check(const struct capture_options *options, struct ktally_error *err)
{
	size_t off_cpu = 0, heaps = 0;

	if (!options->sampler_count || options->sampler_count > MAX_SAMPLERS)
		return error_set(err, -EINVAL, "one run takes 1 to %d events", MAX_SAMPLERS);
	for (size_t i = 0; i < options->sampler_count; i++) {
		off_cpu += options->samplers[i].unit == WEIGHT_OFF_CPU_NS;
		heaps += options->samplers[i].unit == WEIGHT_BYTES;
	}
	if (off_cpu > 1 || heaps > 1)
		return error_set(err, -EINVAL, "name %s only once",
				 off_cpu > 1 ? "off-cpu" : "alloc");
	return features_check_privileges(err) ?: features_check_btf(err) ?: features_check_procfs(err) ?: features_check_clock(err);
}

static int capture_wait_for(struct capture *capture, int fd, struct ktally_error *err)
{
	struct epoll_event event = { .events = EPOLLIN };

	if (epoll_ctl(capture->epoll, EPOLL_CTL_ADD, fd, &event))
		return error_errno(err, "cannot wait for samples");
	return 0;
}

static int capture_open_kernel_side(struct capture *capture, struct ktally_error *err)
{
	const struct capture_options *options = &capture->options;
	int cgroup = watch_cgroup_fd(capture->watch), ret;

	capture->epoll = epoll_create1(EPOLL_CLOEXEC);
	capture->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (capture->epoll < 0 || capture->timer < 0)
		return error_errno(err, "cannot wait for samples");
	ret = engine_new(options, cgroup, &capture->engine, err);
	if (ret)
		return ret;
	capture->members = (struct members){ .options = options, .engine = capture->engine };
	capture->attach_time = clock_ns(CLOCK_MONOTONIC);
	return perf_events_new(options, capture->engine, cgroup, capture->epoll, &capture->perf, err) ?:
	       capture_wait_for(capture, engine_map_fd(capture->engine, MAP_RING), err) ?:
	       capture_wait_for(capture, capture->timer, err) ?:
	       capture_wait_for(capture, watch_fd(capture->watch), err) ?:
	       members_start(&capture->members, err) ?:
	       perf_events_aim(capture->perf, err);
}

static int capture_open_user_side(struct capture *capture, struct ktally_error *err)
{
	const struct capture_options *options = &capture->options;
	bool by_tables = engine_unwind_mode(capture->engine) == UNWIND_TABLES;
	struct binary_store *store = capture->store;
	int ret = uprobes_new(options, capture->engine, store, &capture->uprobes, err);

	if (ret)
		return ret;
	capture->heap_doubts = heap_doubts_new(options);
	capture->tables = tables_new(capture->engine, store);
	capture->interpreters = interpreters_new(options, store, capture->engine, &capture->out);
	capture->scripts = scripts_new(store, capture->interpreters,
				       engine_sizes(capture->engine)->code_bytes);
	capture->live = live_new(&(struct live_parts){
		.target = &options->target,
		.store = store,
		.engine = capture->engine,
		.members = &capture->members,
		.perf = capture->perf,
		.tables = capture->tables,
		.interpreters = capture->interpreters,
		.uprobes = capture->uprobes,
		.heap_doubts = capture->heap_doubts,
		.out = &capture->out,
		.log = options->log,
	});
	if (!capture->tables || !capture->interpreters || !capture->scripts ||
	    !capture->heap_doubts || !capture->live)
		return error_no_memory(err);
	capture->stacks = stacks_new(&(struct stacks_parts){
		.store = store,
		.live = capture->live,
		.tables = by_tables ? capture->tables : NULL,
		.interpreters = capture->interpreters,
		.scripts = capture->scripts,
		.parking_bytes = engine_sizes(capture->engine)->parking_bytes,
	});
	if (options->cgroups)
		capture->cgroups = cgroup_names_new(&capture->out, options->v1_controller);
	if (options->judge &&
	    !(capture->verdicts = verdicts_new(options->judge, capture->engine, capture->cgroups)))
		return error_no_memory(err);
	capture->samples = samples_new(options, capture->engine, capture->stacks, capture->cgroups,
				       &capture->out);
	if (!capture->stacks || !capture->samples || (options->cgroups && !capture->cgroups))
		return error_no_memory(err);
	return 0;
}

static int capture_open_ring(struct capture *capture, struct ktally_error *err)
{
	struct dispatch_parts parts = {
		.engine = capture->engine,
		.live = capture->live,
		.scripts = capture->scripts,
		.stacks = capture->stacks,
		.samples = capture->samples,
		.heap_doubts = capture->heap_doubts,
		.cgroups = capture->cgroups,
		.verdicts = capture->verdicts,
	};

	return dispatch_new(&parts, &capture->dispatch, err);
}

static int capture_start_server(struct capture *capture, struct ktally_error *err)
{
	const struct target *target = &capture->options.target;
	struct keep_up keep_up = { capture_keep_up, capture };
	int ret;

	/* Before the thread starts, the answer comes at once. */
	if (target->argv)
		interpreters_expect(capture->interpreters, target->pids[0],
				    program_open(capture->store, target->argv));
	ret = binary_store_start_server(capture->store, &keep_up, err);
	capture->serving = !ret;
	return ret ?: capture_wait_for(capture, binary_store_answers_fd(capture->store), err);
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
	      capture_open_user_side(capture, err) ?:
	      capture_open_ring(capture, err) ?:
	      capture_start_server(capture, err);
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
	dispatch_free(capture->dispatch);
	samples_free(capture->samples);
	verdicts_free(capture->verdicts);
	cgroup_names_free(capture->cgroups);
	stacks_free(capture->stacks);
	scripts_free(capture->scripts);
	live_free(capture->live);
	heap_doubts_free(capture->heap_doubts);
	uprobes_free(capture->uprobes);
	interpreters_free(capture->interpreters);
	tables_free(capture->tables);
	if (capture->serving)
		binary_store_stop_server(capture->store);
	binary_store_trim_tables(capture->store, 0, false);
	perf_events_free(capture->perf);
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
	return ret ?: heap_doubts_start(capture->heap_doubts, capture->uprobes, err);
}

/* Interpreters that are running already, or are about to, get script frames from the first sample.
 */
static int capture_get_ready(struct capture *capture, struct ktally_error *err)
{
	int ret = capture_wait_until_ready(capture, capture->attach_time, err);

	walkers_check(engine_walkers(capture->engine), true);
	if (!ret && capture->verdicts)
		ret = engine_announce_tasks(capture->engine, err) ?: capture_catch_up(capture, err);
	return ret;
}

int capture_start(struct capture *capture, const struct event_sink *sink, struct ktally_error *err)
{
	static const char *const accounted[] = { ACCOUNTED_COMMENT };
	int ret = capture_describe(capture, err) ?: capture_get_ready(capture, err);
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
	capture->err = err;
	ret = engine_find_waiting(capture->engine, make_room, capture);
	capture_arm(capture);
	return ret;
}

int capture_fd(const struct capture *capture)
{
	return capture->epoll;
}

/*
 * If each deferred sample woke us, we would always run just after a tick of the sampling timer, and
 * a target on our CPU would be there for more than its share of the ticks. While samples only queue
 * up for a table there is no hurry, so they are fetched by our own timer.
 */
static void capture_nap(struct capture *capture, bool nap)
{
	if (nap || capture->nap_end)
		engine_set_napping(capture->engine, nap);
	capture->nap_end = nap ? clock_ns(CLOCK_MONOTONIC) + NAP_NS : 0;
}

int capture_service(struct capture *capture, struct ktally_error *err)
{
	u64 deferred = dispatch_deferred(capture->dispatch);
	int ret;

	/* First, so that each sample that has not woken us is read now. */
	capture_nap(capture, false);
	ret = capture_catch_up(capture, err);
	if (!ret && (capture->horizon >= capture->next_drain ||
		     queue_length(&capture->out) >= capture->held_events + MAX_QUEUED))
		ret = capture_drain(capture, DRAIN_ROUTINE, err);
	capture_nap(capture, dispatch_deferred(capture->dispatch) != deferred &&
				     !stacks_can_resume(capture->stacks) &&
				     stacks_oldest_waiting(capture->stacks) != UINT64_MAX);
	capture_arm(capture);
	return ret;
}

static int capture_drain_now(struct capture *capture, enum drain_kind kind, u64 *time,
			     struct ktally_error *err)
{
	int ret = capture_drain(capture, kind, err);

	*time = capture->complete_time;
	capture_arm(capture);
	return ret;
}

int capture_flush(struct capture *capture, u64 *time, struct ktally_error *err)
{
	return capture_drain_now(capture, DRAIN_FLUSH, time, err);
}

int capture_flush_ready(struct capture *capture, u64 *time, struct ktally_error *err)
{
	return capture_drain_now(capture, DRAIN_READY, time, err);
}

int capture_review(struct capture *capture, bool everything, struct ktally_error *err)
{
	return capture->verdicts ? verdicts_review(capture->verdicts, everything, err) : 0;
}

int capture_stop(struct capture *capture, struct ktally_error *err)
{
	int ret = capture_drain(capture, DRAIN_LAST, err);

	if (ret)
		return ret;
	perf_events_stop(capture->perf);
	heap_doubts_finish(capture->heap_doubts, samples_stats(capture->samples));
	return capture->sink.end(capture->sink.context, capture->complete_time, err);
}

bool capture_target_gone(struct capture *capture)
{
	return watch_target_gone(capture->watch);
}

void capture_get_stats(const struct capture *capture, struct capture_stats *stats)
{
	*stats = *samples_stats(capture->samples);
	stats->deferred = dispatch_deferred(capture->dispatch);
	perf_events_get_stats(capture->perf, stats);
	engine_get_stats(capture->engine, stats);
	stats->map_bytes += tables_kernel_memory(capture->tables);
}
