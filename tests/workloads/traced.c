/*
 * Does a known number of things that a trace shows. Takes steps as pairs of words:
 *   calls N    N getppid() calls
 *   naps N     N sleeps of 1 ms, each inside a marked slice "nap" and followed by 1 ms of work
 *   threads N  N threads named "worker", one after the other, of 10 calls each
 *   children N N children, one after the other, that each work for 3 ms
 *   work MS    burns CPU time in outer > inner
 *   deep N     the same for 20 ms, N calls down
 *   mark TEXT  writes a marker
 *   await FILE waits until FILE exists
 *   touch FILE
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

KEEP static void inner(double seconds)
{
	spin(seconds);
}

KEEP static void outer(double seconds)
{
	inner(seconds);
}

KEEP static void descend(long depth)
{
	if (depth)
		descend(depth - 1);
	else
		outer(0.02);
}

static void mark(const char *text)
{
	const char *path = getenv("KTALLY_TRACE_MARKER");
	int fd = path ? open(path, O_WRONLY) : -1;

	if (fd < 0 || write(fd, text, strlen(text)) < 0) {
		perror("marker");
		exit(1);
	}
	close(fd);
}

static void nap(void)
{
	char text[32];

	snprintf(text, sizeof(text), "B|%d|nap\n", getpid());
	mark(text);
	usleep(1000);
	snprintf(text, sizeof(text), "E|%d\n", getpid());
	mark(text);
	outer(0.001);
}

static void *worker(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	for (int i = 0; i < 10; i++)
		getppid();
	return unused;
}

static void run_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL))
		exit(1);
}

KEEP static void run_child(void)
{
	if (fork() == 0) {
		outer(0.003);
		_exit(0);
	}
	wait(NULL);
}

static void call(void)
{
	getppid();
}

static void take_step(const char *step, const char *argument)
{
	static const struct {
		const char *name;
		void (*once)(void);
	} repeated[] = { { "calls", call },
			 { "naps", nap },
			 { "threads", run_thread },
			 { "children", run_child } };
	long number = atol(argument);

	for (size_t i = 0; i < sizeof(repeated) / sizeof(*repeated); i++) {
		for (long left = strcmp(step, repeated[i].name) == 0 ? number : 0; left; left--)
			repeated[i].once();
	}
	if (strcmp(step, "work") == 0)
		outer((double)number / 1000);
	if (strcmp(step, "deep") == 0)
		descend(number);
	if (strcmp(step, "mark") == 0)
		mark(argument);
	if (strcmp(step, "touch") == 0)
		close(creat(argument, 0600));
	while (strcmp(step, "await") == 0 && access(argument, F_OK) != 0)
		usleep(5000);
}

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2)
		take_step(argv[i], argv[i + 1]);
	return 0;
}
