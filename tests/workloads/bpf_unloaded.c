/* Usage: bpf_unloaded ID...  Succeeds if the kernel has no BPF program with any of these ids. */
#include <errno.h>
#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static union bpf_attr attr;

	for (int i = 1; i < argc; i++) {
		attr.prog_id = (__u32)strtoul(argv[i], NULL, 10);
		if (syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &attr, sizeof(attr)) >= 0 ||
		    errno != ENOENT)
			return 1;
	}
	return 0;
}
