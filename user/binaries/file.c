#include "binaries/file.h"

#include <errno.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALWAYS_JUSTIFIED (UINT64_C(32) << 20)
#define NEVER_JUSTIFIED (UINT64_C(2) << 30)
#define MAX_EXPANSION 32

const char *file_problem(int code)
{
	switch (code) {
	case -ENOENT:
		return "the file was not found";
	case -ELOOP:
		return "its path is a link that is not safe to follow";
	case FILE_NOT_REGULAR:
		return "it is not a regular file";
	case FILE_DAMAGED:
		return "the file is damaged or cut short";
	case FILE_TOO_LARGE:
		return "its tables are too large";
	case FILE_DIFFERENT:
		return "the file at that path is not the one that ran";
	case FILE_CHANGED:
		return "the file was overwritten or cut short after it was mapped";
	case FILE_UNPROVEN:
		return "the recording has no build-id to check it by";
	case FILE_UNPLACED:
		return "the recording does not say where it was loaded";
	case FILE_FOREIGN:
		return "the file belongs to another user";
	case FILE_AMBIGUOUS:
		return "addresses were used again, and the samples' clock is not the file's";
	case FILE_UNFINISHED:
		return "the file is cut short, or its process has not written all of it yet";
	case FILE_UNKNOWN_VERSION:
		return "its format is of a version that ktally does not know";
	case FILE_HARMFUL:
		return "the binary server failed while it read this file";
	default:
		return strerror(-code);
	}
}

static int find(int root, const char *path, int flags)
{
	struct open_how how = { .flags = (u64)(O_PATH | O_CLOEXEC | flags),
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = -1;

	if (root == OWN_ROOT) {
		fd = open(path, (int)how.flags);
		return fd < 0 ? -errno : fd;
	}
	/* A rename anywhere on the machine can make the kernel ask for another try. */
	for (int attempt = 0; attempt < 8; attempt++) {
		fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return fd < 0 ? -errno : fd;
}

static int keep_if_regular(int found, struct stat *status)
{
	int code = 0;

	if (found < 0)
		return found;
	if (fstat(found, status))
		code = -EIO;
	else if (!S_ISREG(status->st_mode))
		code = S_ISLNK(status->st_mode) ? -ELOOP : FILE_NOT_REGULAR;
	if (!code)
		return found;
	close(found);
	return code;
}

int file_find(int root, const char *path, struct stat *status)
{
	return keep_if_regular(find(root, path, 0), status);
}

int file_find_folder(int root, const char *path)
{
	return find(root, path, O_DIRECTORY);
}

int file_open_found(int found)
{
	char path[48];
	int fd;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", found);
	/* Without O_NONBLOCK, the holder of a lease could make us wait. */
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? -errno : fd;
}

static int open_and_close_found(int found)
{
	int fd = found < 0 ? found : file_open_found(found);

	file_close(&found);
	return fd;
}

/* Without /proc, a file that has been found can only be opened by its name once more. */
static int open_by_name_again(const char *path, const struct stat *found)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &status) && status.st_dev == found->st_dev && status.st_ino == found->st_ino)
		return fd;
	close(fd);
	return FILE_DIFFERENT;
}

int file_open(int root, const char *path, struct stat *status)
{
	int found = file_find(root, path, status), fd;

	if (found < 0)
		return found;
	fd = open_and_close_found(found);
	return fd == -ENOENT && root == OWN_ROOT ? open_by_name_again(path, status) : fd;
}

int file_open_entry(int folder, const char *name, struct stat *status)
{
	int found = openat(folder, name, O_PATH | O_CLOEXEC | O_NOFOLLOW);

	return open_and_close_found(keep_if_regular(found < 0 ? -errno : found, status));
}

int file_from_memory(const void *data, size_t size)
{
	int fd = memfd_create("ktally", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (write(fd, data, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -ENOSPC;
}

void file_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

int file_duplicate(int fd)
{
	if (fd < 0)
		return fd;
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

bool file_problem_is_passing(int code)
{
	return code == -EMFILE || code == -ENFILE || code == -ENOMEM || code == -EAGAIN;
}

bool file_read(int fd, void *buffer, size_t size, u64 offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));

		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool file_justifies(int fd, u64 size)
{
	struct stat status;

	if (size <= ALWAYS_JUSTIFIED)
		return true;
	return size <= NEVER_JUSTIFIED && !fstat(fd, &status) &&
	       size / MAX_EXPANSION / 512 <= (u64)status.st_blocks;
}
