/* Preloaded into ktally, holds up its binary server until the file `finished` exists. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	while (!strcmp(name, "ktally-server") && access("finished", F_OK))
		usleep(10000);
	return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
