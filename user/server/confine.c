#include "server/confine.h"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/proc.h"
#include "base/thread.h"

/* Demangling and DWARF recurse, and `ulimit -s` may be small. */
#define STACK_SIZE (8 << 20)

struct filter_rule {
	int call;
	struct scmp_arg_cmp condition; /* all zeroes for none */
};

#define CALL(name) .call = SCMP_SYS(name)
#define ARGUMENT_IS(index, value) .condition = { index, SCMP_CMP_EQ, value, 0 }
#define ARGUMENT_LACKS(index, bits) .condition = { index, SCMP_CMP_MASKED_EQ, bits, 0 }

/* clang-format off */
static const struct filter_rule allowed[] = {
	/* The channel. */
	{ CALL(recvmsg) }, { CALL(sendto), ARGUMENT_IS(4, 0) }, { CALL(poll) }, { CALL(ppoll) },
	/* The files that it is handed. */
	{ CALL(pread64) }, { CALL(read) }, { CALL(lseek) }, { CALL(write) }, { CALL(fstat) },
	{ CALL(close) }, { CALL(fcntl), ARGUMENT_IS(1, F_GETFL) },
	{ CALL(fcntl), ARGUMENT_IS(1, F_GETFD) },
	/* Memory, which never becomes code. */
	{ CALL(mmap), ARGUMENT_LACKS(2, PROT_EXEC) }, { CALL(mremap) }, { CALL(munmap) },
	{ CALL(mprotect), ARGUMENT_LACKS(2, PROT_EXEC) }, { CALL(brk) },
	{ CALL(madvise), ARGUMENT_IS(2, MADV_DONTNEED) },
	{ CALL(madvise), ARGUMENT_IS(2, MADV_HUGEPAGE) },
	/* The C library's own needs: qsort() asks how much memory there is, for one. */
	{ CALL(clock_gettime) }, { CALL(futex) }, { CALL(getrandom) }, { CALL(sysinfo) },
	{ CALL(getpid) }, { CALL(gettid) }, { CALL(rt_sigprocmask) }, { CALL(restart_syscall) },
	{ CALL(exit_group) }, { CALL(sched_yield) }, { CALL(writev) },
	/* Where the vDSO cannot read the machine's clock. */
	{ CALL(clock_getres) }, { CALL(gettimeofday) },
#ifdef __SANITIZE_ADDRESS__
	{ CALL(sigaltstack) }, { CALL(madvise) },
#endif
};

/* Libraries try these in good faith: libdw, for one, looks for the folder of each file. */
static const int refused[] = {
	SCMP_SYS(open), SCMP_SYS(openat), SCMP_SYS(readlink), SCMP_SYS(readlinkat), SCMP_SYS(stat),
	SCMP_SYS(newfstatat), SCMP_SYS(statx), SCMP_SYS(access), SCMP_SYS(faccessat),
	SCMP_SYS(faccessat2), SCMP_SYS(openat2), SCMP_SYS(lstat), SCMP_SYS(getcwd),
};
/* clang-format on */

static int load_filter(struct ktally_error *err)
{
	/* For a process with one thread, this action is as good as SCMP_ACT_KILL_PROCESS. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL);
	int status = filter ? seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) : -ENOMEM;

	for (size_t i = 0; i < ARRAY_SIZE(allowed) && !status; i++)
		status =
			seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, allowed[i].call,
					       allowed[i].condition.op != 0, &allowed[i].condition);
	for (size_t i = 0; i < ARRAY_SIZE(refused) && !status; i++)
		status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused[i], 0);
	/* So that abort() ends it with SIGABRT, and does not look like an attack. */
	if (!status)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(tgkill), 1,
					  SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid(), 0));
	if (!status)
		status = seccomp_load(filter);
	seccomp_release(filter);
	errno = -status;
	return status ? error_errno(err, "cannot load a seccomp filter, which takes a kernel with "
					 "CONFIG_SECCOMP_FILTER")
		      : 0;
}

/* Never raises the hard limit, which would take a capability. */
static int set_limit(int resource, u64 value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return -1;
	limit.rlim_cur = limit.rlim_max = MIN_OF(value, limit.rlim_max);
	return setrlimit(resource, &limit);
}

static u64 mapped_bytes(void)
{
	char line[128];

	return proc_read(PROC_SELF, "statm", line, sizeof(line))
		       ? strtoull(line, NULL, 10) * (u64)sysconf(_SC_PAGESIZE)
		       : 0;
}

/* If a cgroup runs out of memory all the same, the kernel should choose this process. */
static void volunteer_for_killing(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	(void)!write(fd, "1000", 4);
	close(fd);
}

static void *enter_own_folder(void *entered)
{
	*(bool *)entered = !chroot("/proc/thread-self/fdinfo") && !chdir("/");
	return NULL;
}

/*
 * The folder in /proc of a thread that has ended is empty, and nobody can put anything into it.
 * This needs no mount namespace, whose copies of mounts would keep containers' file systems busy.
 */
static bool enter_empty_root(void)
{
	bool entered = false;
	pthread_t thread;

	return !thread_start(&thread, enter_own_folder, &entered) && !pthread_join(thread, NULL) &&
	       entered;
}

int confine_process(u64 memory_limit, struct ktally_error *err)
{
	int guards = 0;
	u64 mapped;

	volunteer_for_killing();
	mapped = mapped_bytes();
	/* The user namespace gives the right to make the others, and to call chroot(). */
	if (!unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWIPC))
		guards |= GUARD_NAMESPACES;
	if (enter_empty_root())
		guards |= GUARD_EMPTY_ROOT;
	if (set_limit(RLIMIT_AS, mapped + STACK_SIZE + memory_limit) ||
	    set_limit(RLIMIT_FSIZE, memory_limit) || set_limit(RLIMIT_STACK, STACK_SIZE) ||
	    set_limit(RLIMIT_CORE, 0) || prctl(PR_SET_DUMPABLE, 0))
		return error_errno(err, "cannot limit its memory");
	return capabilities_keep(0, err) ?: load_filter(err) ?: guards;
}
