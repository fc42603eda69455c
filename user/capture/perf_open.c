#include "capture/perf_open.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/features.h"
#include "capture/sideband.h"

int descriptors_add(struct descriptors *list, int fd, struct ktally_error *err)
{
	if (fd < 0)
		return fd;
	if (vec_push(&list->fds, fd) == 0)
		return 0;
	close(fd);
	return error_no_memory(err);
}

void descriptors_close(struct descriptors *list)
{
	vec_for_each(fd, &list->fds)
		close(*fd);
	vec_free(&list->fds);
}

int event_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	int fd =
		(int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int event_open_error(struct ktally_error *err, int code, const char *what)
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

static u64 max_rate(void)
{
	return (u64)sysctl_number("kernel/perf_event_max_sample_rate", INT64_MAX);
}

/* 0 for an event that has no rate by time. */
static u64 sampler_rate(const struct sampler *sampler)
{
	return sampler->unit == WEIGHT_CPU_NS ? NS_PER_SEC / sampler->period : sampler->frequency;
}

int sampler_check_rate(const struct sampler *sampler, struct ktally_error *err)
{
	u64 rate = sampler_rate(sampler), limit = max_rate();

	if (rate > limit)
		return error_set(err, -EINVAL,
				 "%" PRIu64 " Hz is above the kernel's limit of %" PRIu64
				 ": ask for less, or raise kernel.perf_event_max_sample_rate",
				 rate, limit);
	return 0;
}

/* The kernel counts samples from tick to tick, so it may throttle somewhat below its limit. */
bool sampler_may_be_throttled(const struct sampler *sampler)
{
	return sampler_rate(sampler) > max_rate() / 2;
}

int sampler_open(const struct sampler *sampler, bool idle, struct scope scope,
		 struct ktally_error *err)
{
	bool clock = sampler->unit == WEIGHT_CPU_NS;
	/* A clock is opened by its period, which still works after the kernel lowers its limit. */
	bool by_frequency = sampler->frequency && !clock;
	struct perf_event_attr attr = {
		.type = sampler->type,
		.size = sizeof(attr),
		.config = sampler->config,
		.sample_period = by_frequency ? sampler->frequency : sampler->period,
		.freq = by_frequency,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_idle = clock && !idle,
		.disabled = scope_is_self(scope),
		.inherit = scope.inherit,
	};
	int fd, ret;

	sideband_prepare_sampler(&attr);
	ret = clock ? 0 : sampler_check_rate(sampler, err);
	if (ret)
		return ret;
	fd = event_open(&attr, scope.pid, scope.cpu, scope.flags);
	if ((fd == -ENOENT || fd == -EOPNOTSUPP || fd == -EINVAL) &&
	    sampler->type != PERF_TYPE_SOFTWARE && sampler->type != PERF_TYPE_TRACEPOINT)
		return error_set(err, -EOPNOTSUPP,
				 "this machine has no hardware counter for %s, as is usual in "
				 "virtual machines: use -e cpu-clock",
				 sampler->name);
	if (fd == -ENOENT && sampler->type == PERF_TYPE_SOFTWARE &&
	    sampler->config == PERF_COUNT_SW_CGROUP_SWITCHES)
		return error_set(err, -EOPNOTSUPP, "the event %s needs Linux 5.13", sampler->name);
	return fd < 0 ? event_open_error(err, fd, sampler->name) : fd;
}
