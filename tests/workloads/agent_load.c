/*
 * Runs until it is ended. With no argument it burns CPU under main;serve;work for a fifth of the
 * time, and sleeps under main;serve;rest. With one, it stops itself, and burns that many CPU
 * seconds each time that it is continued.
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

int main(int argc, char **argv)
{
	for (;;) {
		if (argc > 1) {
			raise(SIGSTOP);
			work(strtod(argv[1], NULL));
		} else {
			serve();
		}
	}
}
