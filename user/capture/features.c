#include "capture/features.h"

#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

bool process_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK((u32)capability);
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
	if (access("/sys/kernel/btf/vmlinux", R_OK) == 0)
		return 0;
	return error_set(err, -ENOENT,
			 "cannot read /sys/kernel/btf/vmlinux: mount /sys, and use a kernel built "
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
	FILE *file = fopen("/proc/self/timens_offsets", "re");
	bool shifted = false;
	char line[128];

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file))
		shifted |= strncmp(line, "monotonic", 9) == 0 && strpbrk(line, "123456789");
	fclose(file);
	return shifted ? error_set(err, -EOPNOTSUPP,
				   "this time namespace shifts the monotonic clock: run ktally "
				   "outside it; its targets may stay inside")
		       : 0;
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
 * From 5.19, bpf_probe_read_user() could take a lock that the interrupted code holds. Trying it
 * would be the freeze itself, so this alone goes by version.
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
	static const enum bpf_func_id helpers[] = { BPF_FUNC_loop,
						    BPF_FUNC_ringbuf_reserve_dynptr };
	struct utsname kernel;

	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helpers[i], NULL) == 0)
			return error_set(err, -EOPNOTSUPP,
					 "this kernel's BPF lacks bpf_loop or dynamic pointers; "
					 "Linux 6.1.36 has both");
	}
	if (uname(&kernel) == 0 && !kernel_reads_user_memory_safely(kernel.release, kernel.version))
		return error_set(err, -EOPNOTSUPP,
				 "reading user stacks from BPF can freeze Linux %s; 6.1.36, 6.3.10 "
				 "and later versions are safe",
				 kernel.release);
	return 0;
}

s64 sysctl_number(const char *name, s64 fallback)
{
	char text[128];
	s64 number = fallback;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/sys/%s", name);
	file = fopen(text, "re");
	if (!file)
		return fallback;
	if (fgets(text, sizeof(text), file))
		number = strtoll(text, NULL, 10);
	fclose(file);
	return number;
}
