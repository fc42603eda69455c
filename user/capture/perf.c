#include "capture/perf.h"

#include <bpf/bpf.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "capture/perf_open.h"
#include "capture/sideband.h"
#include "capture/thread_clocks.h"

/*
 * A follower is an event that reports what one thread and its children do on one CPU. Each takes a
 * descriptor. If more than this were needed, the whole machine's records are read and filtered.
 */
#define MAX_FOLLOWERS 8192

struct cpu_events {
	int anchor; /* owns the ring; -1 while the CPU is offline */
	struct sideband_ring ring;
	u64 running_ns;
	u64 lost, lost_by_closed; /* records dropped: by the open events, and by earlier ones */
	/* The kernel stops these three kinds when the CPU goes offline. */
	struct descriptors listeners; /* the anchor, and the event that follows the cgroup */
	struct descriptors samplers;
	struct descriptors clock;     /* takes the place of the threads' clocks */
	struct descriptors followers; /* belong to threads, and write to this CPU's ring */
};

struct perf_events {
	const struct capture_options *options;
	struct engine *engine;
	int cgroup_fd, epoll;
	bool whole_cpus;	    /* the anchors report all processes */
	bool adopted;		    /* followers have been added since the start */
	struct descriptors roaming; /* samplers that belong to no CPU */
	struct thread_clocks clocks;
	bool cpu_clocks;    /* each CPU has its `clock` */
	u64 missed_changes; /* as last reported by the engine */
	u64 refresh_time;
	u32 cpu_count;
	struct cpu_events cpus[];
};

int perf_event_probe(const struct sampler *sampler, struct ktally_error *err)
{
	int fd = sampler_check_rate(sampler, err) ?: sampler_open(sampler, false, SCOPE_SELF, err);

	return fd < 0 ? fd : close(fd);
}

static int cpu_listen(const struct cpu_events *cpu, int fd, struct ktally_error *err)
{
	if (cpu->anchor >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->anchor))
		return error_errno(err, "cannot join two perf events");
	return 0;
}

/* Call it once the program is attached, which keeps the samples themselves out of the ring. */
static int cpu_hear_throttling(struct cpu_events *cpu, int fd, u32 index,
			       const struct sampler *sampler, struct ktally_error *err)
{
	struct sideband_sampler *heard = &cpu->ring.samplers[index];

	*heard = (struct sideband_sampler){ 0 };
	if (sampler->frequency)
		heard->interval_ns = NS_PER_SEC / sampler->frequency;
	else if (sampler->unit == WEIGHT_CPU_NS)
		heard->interval_ns = sampler->period;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &heard->id))
		return error_errno(err, "cannot identify a perf event");
	return cpu_listen(cpu, fd, err);
}

static int sampler_attach(struct perf_events *events, u32 index, struct scope scope,
			  struct descriptors *links, struct ktally_error *err)
{
	const struct sampler *sampler = &events->options->samplers[index];
	int fd = sampler_open(sampler, events->options->idle, scope, err), ret;

	if (fd < 0)
		return fd;
	ret = descriptors_add(links, engine_attach(events->engine, fd, index, err), err);
	if (!ret && scope.cpu >= 0)
		ret = cpu_hear_throttling(&events->cpus[scope.cpu], fd, index, sampler, err);
	close(fd);
	return ret;
}

/*
 * With SCOPE_SELF this attaches the tracepoints. With any other scope it attaches the other
 * samplers, except for a clock that may run on threads.
 */
static int samplers_attach(struct perf_events *events, struct scope scope,
			   struct descriptors *links, struct ktally_error *err)
{
	const struct capture_options *options = events->options;
	int ret = 0;

	for (u32 i = 0; !ret && i < options->sampler_count; i++) {
		const struct sampler *sampler = &options->samplers[i];

		if (sampler->unit != WEIGHT_OFF_CPU_NS && sampler->type != SAMPLER_UPROBE &&
		    (sampler->type == PERF_TYPE_TRACEPOINT) == scope_is_self(scope) &&
		    i != events->clocks.sampler)
			ret = sampler_attach(events, i, scope, links, err);
	}
	return ret;
}

static u64 event_lost_records(int fd)
{
	struct sideband_totals totals;

	return read(fd, &totals, sizeof(totals)) == sizeof(totals) ? totals.lost : 0;
}

static u64 descriptors_lost_records(const struct descriptors *list)
{
	u64 lost = 0;

	vec_for_each(fd, &list->fds)
		lost += event_lost_records(*fd);
	return lost;
}

static void cpu_close(struct perf_events *events, u32 index)
{
	struct cpu_events *cpu = &events->cpus[index];
	u64 lost = descriptors_lost_records(&cpu->listeners);

	cpu->lost_by_closed += lost;
	cpu->lost -= MIN_OF(lost, cpu->lost);
	if (cpu->listeners.fds.count)
		bpf_map_delete_elem(engine_map_fd(events->engine, MAP_SIDEBAND), &index);
	descriptors_close(&cpu->listeners);
	descriptors_close(&cpu->samplers);
	descriptors_close(&cpu->clock);
	sideband_unmap(&cpu->ring);
	cpu->anchor = -1;
	cpu->running_ns = 0;
}

static int cpu_follow_cgroup(struct perf_events *events, u32 index, struct ktally_error *err)
{
	struct perf_event_attr attr = sideband_attr(events->engine, true);
	struct cpu_events *cpu = &events->cpus[index];
	int fd = event_open(&attr, events->cgroup_fd, (int)index, PERF_FLAG_PID_CGROUP);

	if (fd < 0)
		return event_open_error(err, fd, "the cgroup");
	return descriptors_add(&cpu->listeners, fd, err) ?: cpu_listen(cpu, fd, err);
}

static int cpu_start_clock(struct perf_events *events, u32 index, struct ktally_error *err)
{
	return sampler_attach(events, events->clocks.sampler,
			      (struct scope){ .pid = -1, .cpu = (int)index },
			      &events->cpus[index].clock, err);
}

static int cpu_sample(struct perf_events *events, u32 index, struct ktally_error *err)
{
	struct scope scope = { .pid = -1, .cpu = (int)index };

	if (!cpu_list_has(events->options->target.cpus, index))
		return 0;
	if (events->options->spare_bystanders) {
		if (events->cgroup_fd < 0)
			return 0;
		if (events->whole_cpus)
			return error_set(err, -EOPNOTSUPP,
					 "cgroup v2 has no perf_event controller here: leave out "
					 "--spare-bystanders, or use -p");
		scope.pid = events->cgroup_fd;
		scope.flags = PERF_FLAG_PID_CGROUP;
	}
	return samplers_attach(events, scope, &events->cpus[index].samplers, err);
}

/* Leaves an offline CPU as it is. */
static int cpu_open(struct perf_events *events, u32 index, struct ktally_error *err)
{
	struct perf_event_attr attr = sideband_attr(events->engine, events->whole_cpus);
	struct epoll_event wake = { .events = EPOLLIN };
	struct cpu_events *cpu = &events->cpus[index];
	int fd, ret;

	attr.ksymbol = 1;
	fd = event_open(&attr, -1, (int)index, 0);
	if (fd < 0)
		return fd == -ENODEV ? 0 : event_open_error(err, fd, "a CPU");
	cpu->anchor = fd;
	ret = descriptors_add(&cpu->listeners, fd, err)
		      ?: sideband_map(&cpu->ring, fd, engine_sizes(events->engine)->sideband_bytes,
				      err);
	if (!ret && epoll_ctl(events->epoll, EPOLL_CTL_ADD, fd, &wake))
		ret = error_errno(err, "cannot wait for a perf event");
	if (!ret &&
	    bpf_map_update_elem(engine_map_fd(events->engine, MAP_SIDEBAND), &index, &fd, BPF_ANY))
		ret = error_errno(err, "cannot give BPF a perf buffer");
	for (size_t i = 0; !ret && i < cpu->followers.fds.count; i++)
		ret = cpu_listen(cpu, cpu->followers.fds.items[i], err);
	if (!ret && events->cgroup_fd >= 0 && !events->whole_cpus)
		ret = cpu_follow_cgroup(events, index, err);
	if (!ret)
		ret = cpu_sample(events, index, err);
	if (!ret && events->cpu_clocks)
		ret = cpu_start_clock(events, index, err);
	if (ret)
		cpu_close(events, index);
	return ret == -ENODEV ? 0 : ret;
}

struct following {
	struct perf_events *events;
	struct map threads;
	struct ktally_error *err;
};

static int follow_thread(void *context, u32 tid)
{
	struct following *following = context;
	struct perf_events *events = following->events;
	struct map_entry *thread = map_insert(&following->threads, tid);
	struct perf_event_attr attr = sideband_attr(events->engine, true);
	int ret = 0;

	if (!thread)
		return error_no_memory(following->err);
	if (thread->value++)
		return 0;
	attr.inherit = 1;
	attr.disabled = attr.enable_on_exec =
		events->options->target.kind == TARGET_COMMAND && !events->adopted;
	for (u32 index = 0; !ret && index < events->cpu_count; index++) {
		struct cpu_events *cpu = &events->cpus[index];
		int fd = event_open(&attr, (int)tid, (int)index, 0);

		if (fd == -ESRCH)
			break;
		if (fd < 0)
			return event_open_error(following->err, fd, "a thread");
		ret = descriptors_add(&cpu->followers, fd, following->err)
			      ?: cpu_listen(cpu, fd, following->err);
	}
	return ret;
}

static int follow_process(void *following, u32 pid)
{
	return process_for_each_thread(pid, follow_thread, following);
}

/* A thread that is not followed yet may start another meanwhile, so look more than once. */
static int follow_processes(struct perf_events *events, struct ktally_error *err)
{
	const struct target *target = &events->options->target;
	struct following following = { .events = events, .err = err };
	size_t before = SIZE_MAX;
	int ret = 0;

	for (int round = 0; !ret && round < 3 && before != following.threads.count; round++) {
		before = following.threads.count;
		ret = target_for_each_process(target, follow_process, &following, err);
	}
	map_free(&following.threads);
	return ret;
}

static int list_thread(void *threads, u32 tid)
{
	return map_insert(threads, tid) ? 0 : -ENOMEM;
}

/*
 * The threads are all listed before any event is opened. Otherwise a new thread could inherit
 * events and then get its own as well, and so be sampled twice.
 */
static int sample_threads(struct perf_events *events, struct ktally_error *err)
{
	const struct target *target = &events->options->target;
	struct map threads = { 0 };
	int ret = 0;

	if (target_for_each_thread(target, list_thread, &threads, NULL))
		ret = error_no_memory(err);
	map_for_each(thread, &threads) {
		struct scope scope = { .pid = (int)thread->key,
				       .cpu = -1,
				       .inherit = target->kind != TARGET_THREADS };

		if (!ret)
			ret = samplers_attach(events, scope, &events->roaming, err);
		if (ret == -ESRCH)
			ret = 0;
	}
	map_free(&threads);
	return ret;
}

static int count_thread(void *count, UNUSED u32 tid)
{
	++*(u64 *)count;
	return 0;
}

static int count_threads(void *count, u32 pid)
{
	return process_for_each_thread(pid, count_thread, count);
}

static bool may_follow(const struct perf_events *events, u64 threads)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	return threads * events->cpu_count <= MIN_OF(MAX_FOLLOWERS, files.rlim_cur / 2);
}

static bool needs_whole_cpus(const struct perf_events *events)
{
	const struct target *target = &events->options->target;
	struct perf_event_attr attr = sideband_attr(events->engine, false);
	u64 threads = 0;
	int fd;

	if (target->kind == TARGET_MACHINE || target_is_by_trait(target))
		return true;
	if (target->kind == TARGET_CGROUP) {
		/* This fails where the perf_event controller is missing, or bound to cgroup v1. */
		fd = event_open(&attr, events->cgroup_fd, sched_getcpu(), PERF_FLAG_PID_CGROUP);
		return fd < 0 || close(fd);
	}
	target_for_each_process(target, count_threads, &threads, NULL);
	return target->kind != TARGET_COMMAND && !may_follow(events, threads);
}

void perf_events_adopt(struct perf_events *events, u32 pid)
{
	struct following following = { .events = events };
	u64 threads = events->cpus[0].followers.fds.count;

	if (events->whole_cpus || events->cgroup_fd >= 0)
		return;
	events->adopted = true;
	process_for_each_thread(pid, count_thread, &threads);
	if (may_follow(events, threads))
		process_for_each_thread(pid, follow_thread, &following);
	map_free(&following.threads);
}

/* A follower hangs up once its thread and all that inherited from it have ended. */
static void cpu_drop_ended_followers(struct cpu_events *cpu)
{
	size_t kept = 0;

	vec_for_each(fd, &cpu->followers.fds) {
		struct pollfd state = { .fd = *fd };

		if (poll(&state, 1, 0) > 0 && state.revents & POLLHUP) {
			u64 lost = event_lost_records(*fd);

			cpu->lost_by_closed += lost;
			cpu->lost -= MIN_OF(lost, cpu->lost);
			close(*fd);
		} else {
			cpu->followers.fds.items[kept++] = *fd;
		}
	}
	cpu->followers.fds.count = kept;
}

int perf_events_new(const struct capture_options *options, struct engine *engine, int cgroup_fd,
		    int epoll, struct perf_events **out, struct ktally_error *err)
{
	u32 cpu_count = engine_cpu_count(engine);
	struct perf_events *events = calloc(1, sizeof(*events) + cpu_count * sizeof(*events->cpus));
	int ret = 0;

	if (!events)
		return error_no_memory(err);
	events->options = options;
	events->engine = engine;
	events->cgroup_fd = cgroup_fd;
	events->epoll = epoll;
	events->cpu_count = cpu_count;
	events->refresh_time = clock_ns(CLOCK_MONOTONIC);
	thread_clocks_init(&events->clocks, options, engine);
	events->whole_cpus = needs_whole_cpus(events);
	for (u32 i = 0; !ret && i < options->sampler_count; i++)
		ret = sampler_check_rate(&options->samplers[i], err);
	ret = ret ?: samplers_attach(events, SCOPE_SELF, &events->roaming, err);
	for (u32 index = 0; !ret && index < cpu_count; index++) {
		events->cpus[index].anchor = -1;
		ret = cpu_open(events, index, err);
	}
	if (!ret && !events->whole_cpus && cgroup_fd < 0)
		ret = follow_processes(events, err);
	if (!ret && options->spare_bystanders && cgroup_fd < 0)
		ret = sample_threads(events, err);
	if (ret)
		perf_events_free(events);
	else
		*out = events;
	return ret;
}

static void stop_cpu_clocks(struct perf_events *events)
{
	for (u32 index = 0; index < events->cpu_count; index++)
		descriptors_close(&events->cpus[index].clock);
	events->cpu_clocks = false;
}

/* The new clocks are started before the old ones stop, and BPF changes over at one instant. */
static int move_clocks_to_cpus(struct perf_events *events, struct ktally_error *err)
{
	int ret = 0;

	engine_choose_clocks(events->engine, CLOCKS_OF_THREADS);
	for (u32 index = 0; !ret && index < events->cpu_count; index++) {
		ret = events->cpus[index].anchor < 0 ? 0 : cpu_start_clock(events, index, err);
		if (ret == -ENODEV)
			ret = 0;
	}
	if (ret) {
		stop_cpu_clocks(events);
	} else {
		events->cpu_clocks = true;
		engine_choose_clocks(events->engine, CLOCKS_OF_CPUS);
		thread_clocks_stop(&events->clocks);
	}
	engine_choose_clocks(events->engine, CLOCKS_ANY);
	return ret;
}

static void try_thread_clocks(struct perf_events *events)
{
	engine_choose_clocks(events->engine, CLOCKS_OF_CPUS);
	if (!thread_clocks_start(&events->clocks, NULL)) {
		engine_choose_clocks(events->engine, CLOCKS_OF_THREADS);
		stop_cpu_clocks(events);
		log_debug(events->options->log, "the clock runs on threads again");
	}
	engine_choose_clocks(events->engine, CLOCKS_ANY);
}

static void give_up_thread_clocks(struct perf_events *events, const char *reason)
{
	struct ktally_error why;

	if (!move_clocks_to_cpus(events, &why)) {
		log_debug(events->options->log, "the clock runs on CPUs, because %s", reason);
		return;
	}
	log_warn(events->options->log, "short-lived threads and processes are missed: %s",
		 why.message);
	events->clocks.fixed = true;
}

static void review_clocks(struct perf_events *events)
{
	if (thread_clocks_fall_short(&events->clocks))
		give_up_thread_clocks(events, "the threads' clocks miss too much");
	else if (thread_clocks_cost_too_much(&events->clocks))
		give_up_thread_clocks(events, "the threads switch too often");
	else if (events->cpu_clocks && thread_clocks_are_due(&events->clocks))
		try_thread_clocks(events);
}

int perf_events_aim(struct perf_events *events, struct ktally_error *err)
{
	int ret;

	if (events->clocks.sampler == MAX_SAMPLERS)
		return 0;
	ret = thread_clocks_start(&events->clocks, err);
	return ret && !events->clocks.fixed ? move_clocks_to_cpus(events, err) : ret;
}

void perf_events_note(struct perf_events *events, const struct event *event)
{
	if (thread_clocks_note(&events->clocks, event))
		give_up_thread_clocks(events, "tasks come and go");
}

void perf_events_stop(struct perf_events *events)
{
	thread_clocks_stop(&events->clocks);
}

void perf_events_free(struct perf_events *events)
{
	if (!events)
		return;
	thread_clocks_stop(&events->clocks);
	for (u32 index = 0; index < events->cpu_count; index++) {
		descriptors_close(&events->cpus[index].followers);
		cpu_close(events, index);
	}
	descriptors_close(&events->roaming);
	free(events);
}

bool perf_events_unfiltered(const struct perf_events *events)
{
	return events->whole_cpus && events->options->target.kind != TARGET_MACHINE;
}

void perf_events_get_stats(const struct perf_events *events, struct capture_stats *stats)
{
	stats->lost_records += events->missed_changes;
	stats->withheld[WITHHELD_UNFINISHED] += events->clocks.unfinished;
	stats->withheld[WITHHELD_THROTTLED] += events->clocks.throttled;
	for (u32 index = 0; index < events->cpu_count; index++) {
		const struct cpu_events *cpu = &events->cpus[index];

		stats->map_bytes += cpu->ring.page ? cpu->ring.size : 0;
		stats->lost_records += engine_kernel_has(events->engine, KERNEL_LOST_COUNTS)
					       ? cpu->lost + cpu->lost_by_closed
					       : cpu->ring.reported_lost;
		stats->withheld[WITHHELD_THROTTLED] += cpu->ring.throttled;
	}
}

static int cpu_read(struct perf_events *events, u32 index, struct queue *queue,
		    struct ktally_error *err)
{
	struct cpu_events *cpu = &events->cpus[index];
	int ret = sideband_read(&cpu->ring, index, events->engine, queue, err);

	if (cpu->ring.overflowed)
		cpu->lost = descriptors_lost_records(&cpu->listeners) +
			    descriptors_lost_records(&cpu->followers);
	cpu->ring.overflowed = false;
	return ret;
}

int perf_events_read(struct perf_events *events, struct queue *queue, struct ktally_error *err)
{
	int ret = 0;

	for (u32 index = 0; !ret && index < events->cpu_count; index++)
		ret = cpu_read(events, index, queue, err);
	return ret;
}

/* When a CPU goes offline, its events stop for good. They show that only by their running time. */
static bool cpu_is_running(struct cpu_events *cpu)
{
	struct sideband_totals now;

	if (cpu->anchor < 0 ||
	    read(cpu->anchor, &now, sizeof(now)) <
		    (ssize_t)offsetof(struct sideband_totals, lost) ||
	    now.running_ns == cpu->running_ns)
		return false;
	cpu->running_ns = now.running_ns;
	return true;
}

int perf_events_refresh(struct perf_events *events, struct queue *queue, struct ktally_error *err)
{
	struct event gap = { .type = EVENT_LOST, .time = events->refresh_time };
	u64 missed = engine_missed_changes(events->engine);
	int ret = 0;

	review_clocks(events);
	events->refresh_time = clock_ns(CLOCK_MONOTONIC);
	/* BPF has not noted whose change it missed, so the gap has no start: it concerns all. */
	if (missed > events->missed_changes)
		ret = queue_push(queue, &(struct event){ .type = EVENT_LOST }, err);
	events->missed_changes = MAX_OF(missed, events->missed_changes);
	for (u32 index = 0; !ret && index < events->cpu_count; index++) {
		struct cpu_events *cpu = &events->cpus[index];
		struct ktally_error why;

		if (cpu_is_running(cpu)) {
			if (!events->adopted)
				continue;
			/* Polling a follower uses up the ring's wake-up, so read the ring now. */
			cpu_drop_ended_followers(cpu);
			ret = cpu_read(events, index, queue, err);
			continue;
		}
		ret = cpu_read(events, index, queue, err);
		cpu_close(events, index);
		/* The CPU may still be starting. The next refresh tries again. */
		if (cpu_open(events, index, &why))
			log_warn(events->options->log, "CPU %u is not sampled: %s", index,
				 why.message);
		if (ret || cpu->anchor < 0)
			continue;
		log_debug(events->options->log, "CPU %u is online", index);
		ret = queue_push(queue, &gap, err);
	}
	return ret;
}
