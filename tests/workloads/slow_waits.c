/* Preloaded into ktally, pauses each drain just before it lists the threads that are blocked. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long sysno, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list arguments;

	va_start(arguments, sysno);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (sysno == SYS_bpf && (int)words[0] == BPF_MAP_LOOKUP_BATCH)
		usleep(400000);
	return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
