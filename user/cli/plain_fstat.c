/*
 * glibc's fstat() calls newfstatat() with an empty path. A seccomp filter cannot read a path, so to
 * allow that call is to let the confined server look up any file. This takes its place for the
 * whole program, libelf included.
 */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int fstat(int fd, struct stat *status)
{
	return (int)syscall(SYS_fstat, fd, status);
}

__attribute__((visibility("default"))) int fstat64(int fd, struct stat64 *status)
{
	return (int)syscall(SYS_fstat, fd, status);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
