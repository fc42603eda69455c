/*
 * Usage: binary_churn FOLDER COUNT CPU_MS PAUSE_MS
 * Runs COUNT programs in turn, each a new file with a build-id of its own, deleted once it has run.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static KEEP void short_job(const char *milliseconds)
{
	spin(strtod(milliseconds, NULL) / 1000);
}

static void run_copy(char *path, const char *image, size_t size, char *milliseconds)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
	pid_t child;

	if (fd < 0 || write(fd, image, size) != (ssize_t)size || close(fd) ||
	    posix_spawn(&child, path, NULL, NULL, (char *[]){ path, milliseconds, NULL }, environ))
		err(1, "%s", path);
	waitpid(child, NULL, 0);
	unlink(path);
}

int main(int argc, char **argv)
{
	static const char note[] = "\4\0\0\0\24\0\0\0\3\0\0\0GNU";
	static char image[1 << 20];
	char path[PATH_MAX], *build_id;
	ssize_t size;

	if (argc == 2) {
		short_job(argv[1]);
		return 0;
	}
	size = read(open("/proc/self/exe", O_RDONLY), image, sizeof(image));
	build_id = size > 0 ? memmem(image, (size_t)size, note, sizeof(note)) : NULL;
	if (argc != 5 || !build_id)
		errx(2, "needs four arguments, and a build-id of 20 bytes");
	for (long i = 0; i < strtol(argv[2], NULL, 10); i++) {
		arc4random_buf(build_id + sizeof(note), 20);
		snprintf(path, sizeof(path), "%s/job%ld", argv[1], i);
		run_copy(path, image, (size_t)size, argv[3]);
		usleep((useconds_t)strtol(argv[4], NULL, 10) * 1000);
	}
	return 0;
}
