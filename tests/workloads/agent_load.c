/*
 * Runs until it is ended. With no argument it burns CPU under main;serve;work for a fifth of the
 * time, and sleeps under main;serve;rest. With one, it stops itself, and burns that many CPU
 * seconds each time that it is continued, calling getppid() 1000 times on the way.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static KEEP void work(double seconds)
{
	spin(seconds);
}

static KEEP void rest(void)
{
	usleep(40000);
}

static KEEP void serve(void)
{
	work(0.01);
	rest();
}

static inline __attribute__((always_inline)) void work_and_call(double seconds)
{
	double start = cpu_seconds();

	for (int i = 1; i <= 1000; i++) {
		work(start + seconds * i / 1000 - cpu_seconds());
		getppid();
	}
}

int main(int argc, char **argv)
{
	for (;;) {
		if (argc > 1) {
			raise(SIGSTOP);
			work_and_call(strtod(argv[1], NULL));
		} else {
			serve();
		}
	}
}
