#include "capture/perf.h"

#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "capture/features.h"
#include "capture/sideband.h"

/* Following each thread on each CPU takes a descriptor. Past this, listen to all and filter. */
#define MAX_FOLLOWERS 8192

struct descriptors {
	VEC(int) fds;
};

/* What a sampling event is bound to, as perf_event_open() takes it. */
struct scope {
	int pid, cpu;
	unsigned long flags;
};

/* For an event that need only exist: a tracepoint's program runs anyway, and on every CPU. */
#define SCOPE_SELF ((struct scope){ .cpu = -1 })

struct cpu_events {
	int anchor; /* owns the ring; -1 while the CPU is offline */
	struct sideband_ring ring;
	u64 running_ns;
	struct descriptors own;	      /* die when the CPU goes offline */
	struct descriptors followers; /* belong to threads, and write to this CPU's ring */
};

struct perf_events {
	const struct capture_options *options;
	struct engine *engine;
	int cgroup_fd, epoll;
	bool whole_cpus;	    /* the anchors report all processes */
	bool adopted;		    /* followers have been added since the start */
	struct descriptors roaming; /* samplers that belong to no CPU */
	u32 cpu_count;
	struct cpu_events cpus[];
};

/* Takes over `fd`, or passes on the failure that it is. */
static int descriptors_add(struct descriptors *list, int fd, struct ktally_error *err)
{
	if (fd < 0)
		return fd;
	if (vec_push(&list->fds, fd) == 0)
		return 0;
	close(fd);
	return error_no_memory(err);
}

static void descriptors_close(struct descriptors *list)
{
	vec_for_each(fd, &list->fds)
		close(*fd);
	vec_free(&list->fds);
}

static int event_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	int fd =
		(int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int open_error(struct ktally_error *err, int code, const char *what)
{
	const char *cure = "run 'ktally doctor'";

	if (code == -EMFILE)
		cure = "raise 'ulimit -n'";
	else if (code == -EACCES && sysctl_number("kernel/perf_event_paranoid", 0) > 2)
		cure = "use sudo, grant CAP_SYS_ADMIN, or set kernel.perf_event_paranoid to 2";
	else if (code == -EACCES || code == -EPERM)
		cure = "use sudo, or grant CAP_PERFMON and let seccomp allow perf_event_open";
	errno = -code;
	return error_set(err, code, "cannot open a perf event for %s: %m; %s", what, cure);
}

static bool scope_is_self(struct scope scope)
{
	return !scope.pid && scope.cpu < 0;
}

static int sampler_open(const struct sampler *sampler, bool idle, struct scope scope,
			struct ktally_error *err)
{
	s64 max_rate = sysctl_number("kernel/perf_event_max_sample_rate", INT64_MAX);
	bool clock = sampler->unit == WEIGHT_CPU_NS;
	u64 rate = clock ? NS_PER_SEC / sampler->period : sampler->frequency;
	struct perf_event_attr attr = {
		.type = sampler->type,
		.size = sizeof(attr),
		.config = sampler->config,
		.sample_period = sampler->frequency ?: sampler->period,
		.freq = sampler->frequency != 0,
		.exclude_idle = clock && !idle,
		.disabled = scope_is_self(scope),
		.inherit = scope.pid && scope.cpu < 0,
	};
	int fd;

	if (rate > (u64)max_rate)
		return error_set(err, -EINVAL,
				 "%" PRIu64 " Hz is above the kernel's limit of %" PRId64
				 ": ask for less, or raise kernel.perf_event_max_sample_rate",
				 rate, max_rate);
	fd = event_open(&attr, scope.pid, scope.cpu, scope.flags);
	if ((fd == -ENOENT || fd == -EOPNOTSUPP || fd == -EINVAL) &&
	    sampler->type != PERF_TYPE_SOFTWARE && sampler->type != PERF_TYPE_TRACEPOINT)
		return error_set(err, -EOPNOTSUPP,
				 "this machine has no hardware counter for %s, as is usual in "
				 "virtual machines: use -e cpu-clock",
				 sampler->name);
	return fd < 0 ? open_error(err, fd, sampler->name) : fd;
}

int perf_event_probe(const struct sampler *sampler, struct ktally_error *err)
{
	int fd = sampler_open(sampler, false, SCOPE_SELF, err);

	return fd < 0 ? fd : close(fd);
}

/* Attaches the samplers that are tracepoints, for SCOPE_SELF, or else the others. */
static int samplers_attach(struct perf_events *events, struct scope scope,
			   struct descriptors *links, struct ktally_error *err)
{
	const struct capture_options *options = events->options;
	int ret = 0;

	for (u32 i = 0; !ret && i < options->sampler_count; i++) {
		const struct sampler *sampler = &options->samplers[i];
		int fd;

		if (sampler->unit == WEIGHT_OFF_CPU_NS ||
		    (sampler->type == PERF_TYPE_TRACEPOINT) != scope_is_self(scope))
			continue;
		fd = sampler_open(sampler, options->idle, scope, err);
		if (fd < 0)
			return fd;
		ret = descriptors_add(links, engine_attach(events->engine, fd, i, err), err);
		close(fd);
	}
	return ret;
}

static int cpu_listen(const struct cpu_events *cpu, int fd, struct ktally_error *err)
{
	if (cpu->anchor >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->anchor))
		return error_errno(err, "cannot join two perf events");
	return 0;
}

static void cpu_close(struct cpu_events *cpu)
{
	descriptors_close(&cpu->own);
	sideband_unmap(&cpu->ring);
	cpu->anchor = -1;
	cpu->running_ns = 0;
}

static int cpu_follow_cgroup(struct perf_events *events, u32 index, struct ktally_error *err)
{
	struct perf_event_attr attr = sideband_attr(true);
	struct cpu_events *cpu = &events->cpus[index];
	int fd = event_open(&attr, events->cgroup_fd, (int)index, PERF_FLAG_PID_CGROUP);

	if (fd < 0)
		return open_error(err, fd, "the cgroup");
	return descriptors_add(&cpu->own, fd, err) ?: cpu_listen(cpu, fd, err);
}

static int cpu_sample(struct perf_events *events, u32 index, struct ktally_error *err)
{
	struct scope scope = { .pid = -1, .cpu = (int)index };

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
	return samplers_attach(events, scope, &events->cpus[index].own, err);
}

/* Leaves an offline CPU as it is. */
static int cpu_open(struct perf_events *events, u32 index, struct ktally_error *err)
{
	struct perf_event_attr attr = sideband_attr(events->whole_cpus);
	struct epoll_event wake = { .events = EPOLLIN };
	struct cpu_events *cpu = &events->cpus[index];
	int fd, ret;

	attr.ksymbol = 1;
	fd = event_open(&attr, -1, (int)index, 0);
	if (fd < 0)
		return fd == -ENODEV ? 0 : open_error(err, fd, "a CPU");
	cpu->anchor = fd;
	ret = descriptors_add(&cpu->own, fd, err)
		      ?: sideband_map(&cpu->ring, fd, engine_sizes(events->engine)->sideband_bytes,
				      err);
	if (!ret && epoll_ctl(events->epoll, EPOLL_CTL_ADD, fd, &wake))
		ret = error_errno(err, "cannot wait for a perf event");
	for (size_t i = 0; !ret && i < cpu->followers.fds.count; i++)
		ret = cpu_listen(cpu, cpu->followers.fds.items[i], err);
	if (!ret && events->cgroup_fd >= 0 && !events->whole_cpus)
		ret = cpu_follow_cgroup(events, index, err);
	if (!ret)
		ret = cpu_sample(events, index, err);
	if (ret)
		cpu_close(cpu);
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
	struct perf_event_attr attr = sideband_attr(true);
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
			return open_error(following->err, fd, "a thread");
		ret = descriptors_add(&cpu->followers, fd, following->err)
			      ?: cpu_listen(cpu, fd, following->err);
	}
	return ret;
}

/* A thread that an unfollowed one starts meanwhile inherits nothing, so look more than once. */
static int follow_processes(struct perf_events *events, struct ktally_error *err)
{
	const struct target *target = &events->options->target;
	struct following following = { .events = events, .err = err };
	size_t before = SIZE_MAX;
	int ret = 0;

	for (int round = 0; !ret && round < 3 && before != following.threads.count; round++) {
		before = following.threads.count;
		for (size_t i = 0; !ret && i < target->pid_count; i++)
			ret = process_for_each_thread(target->pids[i], follow_thread, &following);
	}
	map_free(&following.threads);
	return ret;
}

static int list_thread(void *threads, u32 tid)
{
	return map_insert(threads, tid) ? 0 : -ENOMEM;
}

/* All are listed first: one that had inherited its events, and got more, would count twice. */
static int sample_threads(struct perf_events *events, struct ktally_error *err)
{
	const struct target *target = &events->options->target;
	struct map threads = { 0 };
	int ret = 0;

	for (size_t i = 0; !ret && i < target->pid_count; i++) {
		if (process_for_each_thread(target->pids[i], list_thread, &threads))
			ret = error_no_memory(err);
	}
	map_for_each(thread, &threads) {
		struct scope scope = { .pid = (int)thread->key, .cpu = -1 };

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

static bool may_follow(const struct perf_events *events, u64 threads)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	return threads * events->cpu_count <= MIN_OF(MAX_FOLLOWERS, files.rlim_cur / 2);
}

static bool needs_whole_cpus(const struct perf_events *events)
{
	const struct target *target = &events->options->target;
	struct perf_event_attr attr = sideband_attr(false);
	u64 threads = 0;
	int fd;

	if (target->kind == TARGET_MACHINE)
		return true;
	if (target->kind == TARGET_CGROUP) {
		/* This fails where the perf_event controller is missing, or bound to cgroup v1. */
		fd = event_open(&attr, events->cgroup_fd, sched_getcpu(), PERF_FLAG_PID_CGROUP);
		return fd < 0 || close(fd);
	}
	for (size_t i = 0; i < target->pid_count; i++)
		process_for_each_thread(target->pids[i], count_thread, &threads);
	return target->kind == TARGET_PROCESSES && !may_follow(events, threads);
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

		if (poll(&state, 1, 0) > 0 && state.revents & POLLHUP)
			close(*fd);
		else
			cpu->followers.fds.items[kept++] = *fd;
	}
	cpu->followers.fds.count = kept;
}

int perf_events_new(const struct capture_options *options, struct engine *engine, int cgroup_fd,
		    int epoll, struct perf_events **out, struct ktally_error *err)
{
	u32 cpu_count = engine_cpu_count(engine);
	struct perf_events *events = calloc(1, sizeof(*events) + cpu_count * sizeof(*events->cpus));
	int ret;

	if (!events)
		return error_no_memory(err);
	events->options = options;
	events->engine = engine;
	events->cgroup_fd = cgroup_fd;
	events->epoll = epoll;
	events->cpu_count = cpu_count;
	events->whole_cpus = needs_whole_cpus(events);
	ret = samplers_attach(events, SCOPE_SELF, &events->roaming, err);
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

void perf_events_free(struct perf_events *events)
{
	if (!events)
		return;
	for (u32 index = 0; index < events->cpu_count; index++) {
		descriptors_close(&events->cpus[index].followers);
		cpu_close(&events->cpus[index]);
	}
	descriptors_close(&events->roaming);
	free(events);
}

bool perf_events_unfiltered(const struct perf_events *events)
{
	return events->whole_cpus && events->options->target.kind != TARGET_MACHINE;
}

u64 perf_events_memory(const struct perf_events *events)
{
	u64 bytes = 0;

	for (u32 index = 0; index < events->cpu_count; index++)
		bytes += events->cpus[index].ring.page ? events->cpus[index].ring.size : 0;
	return bytes;
}

int perf_events_read(struct perf_events *events, struct queue *queue, struct ktally_error *err)
{
	int ret = 0;

	for (u32 index = 0; !ret && index < events->cpu_count; index++)
		ret = sideband_read(&events->cpus[index].ring, index, queue, err);
	return ret;
}

/* A CPU that goes offline stops its events for good, however soon it is back. */
static bool cpu_is_running(struct cpu_events *cpu)
{
	struct {
		u64 count, running_ns;
	} now;

	if (cpu->anchor < 0 || read(cpu->anchor, &now, sizeof(now)) != sizeof(now) ||
	    now.running_ns == cpu->running_ns)
		return false;
	cpu->running_ns = now.running_ns;
	return true;
}

int perf_events_refresh(struct perf_events *events, struct queue *queue, struct ktally_error *err)
{
	struct event gap = { .type = EVENT_LOST, .time = clock_ns(CLOCK_MONOTONIC) };
	int ret = 0;

	for (u32 index = 0; !ret && index < events->cpu_count; index++) {
		struct cpu_events *cpu = &events->cpus[index];
		struct ktally_error why;

		if (cpu_is_running(cpu)) {
			if (!events->adopted)
				continue;
			/* Asking takes the ring's wake-up away. */
			cpu_drop_ended_followers(cpu);
			ret = sideband_read(&cpu->ring, index, queue, err);
			continue;
		}
		ret = sideband_read(&cpu->ring, index, queue, err);
		cpu_close(cpu);
		/* The CPU may be halfway up; the next refresh tries again. */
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
