#include "agent/privileges.h"

#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/address.h"
#include "agent/events.h"
#include "base/capabilities.h"
#include "capture/features.h"
#include "ftrace/tracefs.h"

/* Sampling may start anew at any time, and a runtime's programs load when it is first seen. */
#define FOR_KERNEL                                                                                 \
	(CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_SYSLOG) |                  \
	 CAPABILITY(CAP_CHECKPOINT_RESTORE))
#define ALWAYS_KEPT                                                                                \
	(FOR_KERNEL | CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_DAC_READ_SEARCH) |               \
	 CAPABILITY(CAP_IPC_LOCK))

static bool sets_uprobes(const struct agent_config *config)
{
	const struct sampling_config *sampling = &config->sampling;
	struct event_list events = { 0 };

	event_list_parse(sampling->events, sampling->frequency, sampling->period, &events, NULL);
	for (size_t i = 0; i < events.count; i++)
		if (events.samplers[i].type == SAMPLER_UPROBE)
			return true;
	return false;
}

/* Of the agent's events, only tracepoints have a colon in their names. */
static bool mounts_tracefs(const struct agent_config *config)
{
	return strchr(config->sampling.events, ':') && !ftrace_is_mounted();
}

/* Debian's kernels know this level, at which CAP_PERFMON is not enough. */
static bool kernel_is_paranoid(UNUSED const struct agent_config *config)
{
	return sysctl_number("kernel/perf_event_paranoid", 0) > 2;
}

/* A destination that is missing is made in the nearest folder that is there. */
static bool destination_is_foreign(const struct agent_config *config)
{
	const mode_t needed = S_IWUSR | S_IXUSR;
	char copy[CONFIG_TEXT], *path = copy;
	struct stat status;

	snprintf(copy, sizeof(copy), "%s", config->destination);
	for (; stat(path, &status); path = dirname(path))
		if (errno != ENOENT || !strcmp(path, "."))
			return false;
	return status.st_uid != geteuid() || (status.st_mode & needed) != needed;
}

static bool listens_on_low_port(const struct agent_config *config)
{
	union address address;
	u16 port;

	if (!*config->listen || address_parse(config->listen, &address, NULL))
		return false;
	port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
	return port && port < sysctl_number("net/ipv4/ip_unprivileged_port_start", IPPORT_RESERVED);
}

static const struct need {
	bool (*applies)(const struct agent_config *config);
	const char *reason, *name;
	int capability;
} needs[] = {
#define NEED(applies, reason, capability)                                                          \
	{                                                                                          \
		applies, reason, #capability, capability                                           \
	}
	NEED(sets_uprobes, "the event alloc", CAP_SYS_ADMIN),
	NEED(mounts_tracefs, "a tracepoint without a mounted tracefs", CAP_SYS_ADMIN),
	NEED(kernel_is_paranoid, "kernel.perf_event_paranoid above 2", CAP_SYS_ADMIN),
	NEED(destination_is_foreign, "a destination that is not the agent's own", CAP_DAC_OVERRIDE),
	NEED(listens_on_low_port, "a privileged port", CAP_NET_BIND_SERVICE),
};

/* These broader ones do the work of some that the agent was not given. */
static u64 stand_ins(u64 held)
{
	return (FOR_KERNEL & ~held ? CAPABILITY(CAP_SYS_ADMIN) : 0) |
	       (CAPABILITY(CAP_DAC_READ_SEARCH) & ~held ? CAPABILITY(CAP_DAC_OVERRIDE) : 0);
}

int privileges_drop(const struct agent_config *config, u64 *dropped, struct ktally_error *err)
{
	u64 held = capabilities_held(), kept = ALWAYS_KEPT | stand_ins(held);

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (needs[i].applies(config))
			kept |= CAPABILITY(needs[i].capability);
	/* Linux 5.10 counts BPF maps as locked memory, and only CAP_SYS_RESOURCE lifts the limit.
	 */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	*dropped = held & ~kept;
	return capabilities_keep(kept, err);
}

int privileges_check(const struct agent_config *config, u64 dropped, struct ktally_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (dropped & CAPABILITY(needs[i].capability) && needs[i].applies(config))
			return error_set(
				err, -EPERM,
				"%s needs %s, which the agent gave up at its start: restart it",
				needs[i].reason, needs[i].name);
	return 0;
}
