/*
 * Usage: shares SECONDS
 * Of that CPU time, major() takes a half and minor() a quarter, both eight calls deep in nest(),
 * and a thread named "helper" takes the rest in assist().
 */
#include <pthread.h>
#include <stdlib.h>

#include "spin.h"

static double seconds;

KEEP static void major(void)
{
	spin(seconds / 2);
}

KEEP static void minor(void)
{
	spin(seconds / 4);
}

KEEP static void *assist(void *unused)
{
	pthread_setname_np(pthread_self(), "helper");
	spin(seconds / 4);
	return unused;
}

KEEP static void nest(int depth)
{
	if (depth > 1) {
		nest(depth - 1);
		return;
	}
	major();
	minor();
}

int main(int argc, char **argv)
{
	pthread_t helper;

	if (argc != 2)
		return 2;
	seconds = atof(argv[1]);
	nest(8);
	return pthread_create(&helper, NULL, assist, NULL) || pthread_join(helper, NULL);
}
