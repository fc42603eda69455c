#include "capture/program.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "binaries/file.h"
#include "runtimes/kinds.h"

#define FIRST_LINE_SIZE 256

bool program_resolve(const char *name, char path[PATH_MAX])
{
	const char *folders = getenv("PATH");
	char candidate[PATH_MAX];

	if (strchr(name, '/'))
		return realpath(name, path);
	for (size_t size; folders && *folders; folders += size + (folders[size] == ':')) {
		size = strcspn(folders, ":");
		snprintf(candidate, sizeof(candidate), "%.*s/%s", (int)size, folders, name);
		if (!access(candidate, X_OK))
			return realpath(candidate, path);
	}
	return false;
}

/* The program that a script's first line names, also through `env`. NULL if it is no script. */
static const char *script_runner(const char *path, char line[FIRST_LINE_SIZE])
{
	struct stat status;
	int fd = file_open(OWN_ROOT, path, &status);
	ssize_t size = fd < 0 ? 0 : read(fd, line, FIRST_LINE_SIZE - 1);
	char *word, *rest;

	file_close(&fd);
	if (size < 2 || memcmp(line, "#!", 2) != 0)
		return NULL;
	line[size] = '\0';
	line[strcspn(line, "\r\n")] = '\0';
	word = strtok_r(line + 2, " \t", &rest);
	while (word && (!strcmp(basename(word), "env") || *word == '-' || strchr(word, '=')))
		word = strtok_r(NULL, " \t", &rest);
	return word;
}

static u32 namesake_of(const char *word)
{
	const struct runtime_kind *runtime;

	for (u32 row = 1; (runtime = runtime_kind(row)); row++)
		if (runtime->scope == RUNTIME_IN_KERNEL && strstr(word, runtime->name))
			return row;
	return 0;
}

struct program program_open(struct binary_store *store, char *const *argv)
{
	struct program program = { 0 };
	char path[PATH_MAX], line[FIRST_LINE_SIZE];
	const char *runner;
	struct stat status;

	for (char *const *word = argv; *word && !program.namesake; word++)
		program.namesake = namesake_of(*word);
	if (!*argv || !program_resolve(*argv, path))
		return program;
	runner = script_runner(path, line);
	if (runner && !program.namesake)
		program.namesake = namesake_of(runner);
	if ((runner && !program_resolve(runner, path)) || stat(path, &status))
		return program;
	program.binary = binary_store_open(store, 0,
					   &(struct mmap_event){ .path = path,
								 .major = major(status.st_dev),
								 .minor = minor(status.st_dev),
								 .inode = status.st_ino });
	return program;
}
