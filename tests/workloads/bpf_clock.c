/*
 * Usage: bpf_clock COMMAND...
 * Has the kernel time BPF programs for as long as the command runs. Unlike the sysctl, that ends
 * by itself, however the command does.
 */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	union bpf_attr attr = { .enable_stats.type = BPF_STATS_RUN_TIME };
	int fd;

	if (argc < 2)
		return 2;
	fd = (int)syscall(SYS_bpf, BPF_ENABLE_STATS, &attr, sizeof(attr));
	if (fd >= 0 && fcntl(fd, F_SETFD, 0) == 0)
		execvp(argv[1], argv + 1);
	perror("bpf_clock");
	return 1;
}
