#include "capture/features.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/proc.h"
#include "base/text.h"
#include "capture/kernel_types.h"
#include "capture/probes.h"

bool process_has_capability(int capability)
{
	return capabilities_held() & CAPABILITY(capability);
}

int features_check_privileges(struct ktally_error *err)
{
	bool bpf = process_has_capability(CAP_BPF), perf = process_has_capability(CAP_PERFMON);

	if ((bpf && perf) || process_has_capability(CAP_SYS_ADMIN))
		return 0;
	return error_set(err, -EPERM, "sampling needs %s%s%s: run it with sudo, or grant %s",
			 bpf ? "" : "CAP_BPF", bpf || perf ? "" : " and ",
			 perf ? "" : "CAP_PERFMON", bpf || perf ? "it" : "them");
}

int features_check_btf(struct ktally_error *err)
{
	if (access(KERNEL_TYPES_PATH, R_OK) == 0)
		return 0;
	return error_set(err, -ENOENT,
			 "cannot read " KERNEL_TYPES_PATH ": mount /sys, and use a kernel built "
			 "with CONFIG_DEBUG_INFO_BTF");
}

int features_check_procfs(struct ktally_error *err)
{
	char name[16] = { 0 };
	u64 pid;

	if (readlink("/proc/self", name, sizeof(name) - 1) > 0 &&
	    text_parse_u64(name, 1, INT32_MAX, &pid) && pid == (u64)getpid())
		return 0;
	return error_set(err, -ENOENT,
			 "/proc does not show this PID namespace: mount a proc file system of its "
			 "own there (unshare --mount-proc)");
}

/* BPF and perf stamp their records by the kernel's own clock, whatever the reader's namespace. */
int features_check_clock(struct ktally_error *err)
{
	if (!proc_clock_offset(PROC_SELF))
		return 0;
	return error_set(err, -EOPNOTSUPP,
			 "this time namespace shifts the monotonic clock: run ktally outside it; "
			 "its targets may stay inside");
}

static u32 version_code(u32 major, u32 minor, u32 patch)
{
	return major << 24 | minor << 16 | patch;
}

static u32 version_parse(const char *text)
{
	u32 parts[3] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *end;

		parts[i] = (u32)strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return version_code(parts[0], parts[1], parts[2]);
}

/*
 * From 5.19 until a fix, bpf_probe_read_user() could wait for a lock that the interrupted code
 * holds. A test for that could freeze the machine, so this is the one check that goes by version.
 */
bool kernel_reads_user_memory_safely(const char *release, const char *version)
{
	const char *debian = strstr(version, "Debian ");
	u32 code = version_parse(debian ? debian + strlen("Debian ") : release);

	return code < version_code(5, 19, 0) || code >= version_code(6, 3, 10) ||
	       (code >= version_code(6, 1, 36) && code < version_code(6, 2, 0));
}

int features_check_unwinding(struct ktally_error *err)
{
	struct utsname kernel;

	if (uname(&kernel) == 0 && !kernel_reads_user_memory_safely(kernel.release, kernel.version))
		return error_set(err, -EOPNOTSUPP,
				 "reading user stacks from BPF can freeze Linux %s; 6.1.36, 6.3.10 "
				 "and later versions are safe",
				 kernel.release);
	return 0;
}

s64 sysctl_number(const char *name, s64 fallback)
{
	char path[128], text[32];

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	return proc_read_path(path, text, sizeof(text)) ? strtoll(text, NULL, 10) : fallback;
}

int features_explain_failure(struct ktally_error *err, int code, const char *step)
{
	const char *cure = "run 'ktally doctor', or set KTALLY_DEBUG=1 to see why";

	if (probe_lockdown())
		return error_set(
			err, -EPERM,
			"kernel lockdown is at 'confidentiality', which forbids BPF to read "
			"the kernel's memory: boot with lockdown=integrity, which allows it");
	if (probe_too_old())
		cure = "this kernel's BPF is too old: ktally needs that of Linux 5.10";
	else if (code == -EPERM && probe_memlock_limit())
		cure = "before Linux 5.11 their memory counts as locked: raise 'ulimit -l', or "
		       "grant CAP_SYS_RESOURCE";
	else if (code == -EPERM)
		cure = "run it as root outside a user namespace, where no seccomp filter or "
		       "security policy forbids BPF";
	else if (code == -ENOMEM)
		cure = "raise this cgroup's memory limit, or lower the rate";
	errno = -code;
	return error_set(err, code, "cannot %s the BPF programs: %m; %s", step, cure);
}
