#include "agent/aim.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <unistd.h>

static int aim_reopen(const struct aim *aim, u32 pid)
{
	for (size_t i = 0; i < aim->pids.count; i++) {
		if (aim->pids.pids[i] == pid)
			return fcntl(aim->descriptors[i], F_DUPFD_CLOEXEC, 3);
	}
	return pidfd_open((pid_t)pid, 0);
}

void aim_configure(struct aim *aim, const struct pid_list *pids)
{
	struct aim next = *aim;

	next.pids = *pids;
	for (size_t i = 0; i < pids->count; i++)
		next.descriptors[i] = aim_reopen(aim, pids->pids[i]);
	aim_free(aim);
	*aim = next;
}

void aim_free(struct aim *aim)
{
	for (size_t i = 0; i < aim->pids.count; i++) {
		if (aim->descriptors[i] >= 0)
			close(aim->descriptors[i]);
	}
	aim->pids.count = 0;
}

static int resolve_processes(const struct aim *aim, struct pid_list *alive, struct target *target,
			     struct ktally_error *err)
{
	alive->count = 0;
	for (size_t i = 0; i < aim->pids.count; i++) {
		struct pollfd ended = { aim->descriptors[i], POLLIN, 0 };

		if (ended.fd >= 0 && poll(&ended, 1, 0) == 0)
			alive->pids[alive->count++] = aim->pids.pids[i];
	}
	if (!alive->count)
		return error_set(err, -ESRCH,
				 "process %u is not running; a cgroup follows a service through "
				 "restarts",
				 aim->pids.pids[0]);
	*target = (struct target){ .kind = TARGET_PROCESSES,
				   .pids = alive->pids,
				   .pid_count = alive->count };
	return 0;
}

int aim_resolve(const struct aim *aim, const struct sampling_config *config, struct pid_list *alive,
		struct target *target, struct ktally_error *err)
{
	int folder;

	if (aim->pids.count)
		return resolve_processes(aim, alive, target, err);
	*target = (struct target){ .kind = TARGET_MACHINE };
	if (!*config->cgroup)
		return 0;
	folder = cgroup_open(config->cgroup, err);
	if (folder < 0)
		return folder;
	close(folder);
	*target = (struct target){ .kind = TARGET_CGROUP, .cgroup = config->cgroup };
	return 0;
}
