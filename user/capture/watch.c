#include "capture/watch.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/proc.h"
#include "base/vec.h"

#define THREAD_CHECK_NS (100 * NS_PER_MS)

struct watch {
	int epoll, cgroup;
	int timer; /* before Linux 6.9 a thread has no pidfd, so threads are looked for in /proc */
	VEC(u32) tids;
	VEC(int) pidfds;
	size_t ended;
};

static int watch_add(struct watch *watch, u32 pid, struct ktally_error *err)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT };
	int fd;

	if (vec_reserve(&watch->pidfds, 1))
		return error_no_memory(err);
	fd = pidfd_open((pid_t)pid, 0);
	if (fd < 0 && errno == ESRCH)
		return error_set(err, -ESRCH,
				 "there is no process %u; find its pid with ps or pgrep", pid);
	if (fd < 0 && (errno == EINVAL || errno == ENOENT))
		return error_set(err, -ESRCH,
				 "%u is a thread: use -t, or name its process, the Tgid in "
				 "/proc/%u/status",
				 pid, pid);
	if (fd < 0)
		return error_errno(err, "cannot watch process %u", pid);
	watch->pidfds.items[watch->pidfds.count++] = fd;
	if (epoll_ctl(watch->epoll, EPOLL_CTL_ADD, fd, &event))
		return error_errno(err, "cannot watch process %u", pid);
	return 0;
}

static bool thread_runs(u32 tid)
{
	struct proc_stat stat;

	return proc_read_stat(tid, &stat) && !stat.has_ended;
}

static int watch_add_threads(struct watch *watch, const struct target *target,
			     struct ktally_error *err)
{
	struct itimerspec every = { { 0, THREAD_CHECK_NS }, { 0, THREAD_CHECK_NS } };
	struct epoll_event event = { .events = EPOLLIN };

	for (size_t i = 0; i < target->pid_count; i++) {
		if (!thread_runs(target->tids[i]))
			return error_set(err, -ESRCH,
					 "there is no thread %u; 'ps -eLo tid,pid,comm' lists them",
					 target->tids[i]);
		if (vec_push(&watch->tids, target->tids[i]))
			return error_no_memory(err);
	}
	watch->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (watch->timer < 0 || timerfd_settime(watch->timer, 0, &every, NULL) ||
	    epoll_ctl(watch->epoll, EPOLL_CTL_ADD, watch->timer, &event))
		return error_errno(err, "cannot watch the threads");
	return 0;
}

static bool watch_threads_gone(struct watch *watch)
{
	u64 expirations;

	if (read(watch->timer, &expirations, sizeof(expirations)) > 0) {
		while (watch->tids.count && !thread_runs(watch->tids.items[watch->tids.count - 1]))
			watch->tids.count--;
	}
	return !watch->tids.count;
}

int watch_new(const struct target *target, struct watch **out, struct ktally_error *err)
{
	struct watch *watch = calloc(1, sizeof(*watch));
	int ret = 0;

	if (!watch)
		return error_no_memory(err);
	watch->cgroup = watch->timer = -1;
	watch->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (watch->epoll < 0) {
		ret = error_errno(err, "cannot watch the target");
	} else if (target->kind == TARGET_CGROUP) {
		watch->cgroup = cgroup_open(target->cgroup, err);
		ret = MIN_OF(watch->cgroup, 0);
	} else if (target->kind == TARGET_THREADS) {
		ret = watch_add_threads(watch, target, err);
	} else {
		for (size_t i = 0; !ret && i < target->pid_count; i++)
			ret = watch_add(watch, target->pids[i], err);
		if (!ret && target->kind == TARGET_PROCESSES && watch_target_gone(watch))
			ret = error_set(err, -ESRCH,
					"process %u has ended, and waits for its parent; name a "
					"running one",
					target->pids[0]);
	}
	if (ret)
		watch_free(watch);
	else
		*out = watch;
	return ret;
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	vec_for_each(fd, &watch->pidfds)
		close(*fd);
	vec_free(&watch->pidfds);
	vec_free(&watch->tids);
	if (watch->timer >= 0)
		close(watch->timer);
	if (watch->cgroup >= 0)
		close(watch->cgroup);
	if (watch->epoll >= 0)
		close(watch->epoll);
	free(watch);
}

int watch_fd(const struct watch *watch)
{
	return watch->epoll;
}

int watch_cgroup_fd(const struct watch *watch)
{
	return watch->cgroup;
}

bool watch_target_gone(struct watch *watch)
{
	struct epoll_event event;

	if (watch->timer >= 0)
		return watch_threads_gone(watch);
	if (watch->cgroup >= 0)
		return faccessat(watch->cgroup, "cgroup.procs", F_OK, 0) && errno == ENOENT;
	while (watch->ended < watch->pidfds.count && epoll_wait(watch->epoll, &event, 1, 0) > 0)
		watch->ended++;
	return watch->ended && watch->ended == watch->pidfds.count;
}
