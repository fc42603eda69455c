#include "capture/watch.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/vec.h"

struct watch {
	int epoll, cgroup;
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
				 "%u is a thread: name its process, the Tgid in /proc/%u/status",
				 pid, pid);
	if (fd < 0)
		return error_errno(err, "cannot watch process %u", pid);
	watch->pidfds.items[watch->pidfds.count++] = fd;
	if (epoll_ctl(watch->epoll, EPOLL_CTL_ADD, fd, &event))
		return error_errno(err, "cannot watch process %u", pid);
	return 0;
}

int watch_new(const struct target *target, struct watch **out, struct ktally_error *err)
{
	struct watch *watch = calloc(1, sizeof(*watch));
	int ret = 0;

	if (!watch)
		return error_no_memory(err);
	watch->cgroup = -1;
	watch->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (watch->epoll < 0) {
		ret = error_errno(err, "cannot watch the target");
	} else if (target->kind == TARGET_CGROUP) {
		watch->cgroup = cgroup_open(target->cgroup, err);
		ret = MIN_OF(watch->cgroup, 0);
	} else if (target->kind != TARGET_MACHINE) {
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

	if (watch->cgroup >= 0)
		return faccessat(watch->cgroup, "cgroup.procs", F_OK, 0) && errno == ENOENT;
	while (watch->ended < watch->pidfds.count && epoll_wait(watch->epoll, &event, 1, 0) > 0)
		watch->ended++;
	return watch->ended && watch->ended == watch->pidfds.count;
}
