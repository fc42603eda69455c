#include "agent/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

FILE *files_open_at(int parent, const char *path)
{
	int fd = openat(parent, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;
	FILE *file = NULL;

	if (fd < 0)
		return NULL;
	errno = EINVAL;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		file = fdopen(fd, "r");
	if (!file)
		close(fd);
	return file;
}

FILE *files_open(const char *path)
{
	return files_open_at(AT_FDCWD, path);
}

char *files_trim(char *line)
{
	return text_trim(strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line);
}

DIR *files_list(int parent, const char *path)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder && fd >= 0)
		close(fd);
	return folder;
}

int files_make_folder(const char *path)
{
	char parent[PATH_MAX];

	for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		snprintf(parent, sizeof(parent), "%.*s", (int)(slash - path), path);
		mkdir(parent, 0755);
	}
	return mkdir(path, 0700) && errno != EEXIST ? -1 : 0;
}
