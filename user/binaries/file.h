/*
 * Opening files whose paths and contents others control. Nothing but a regular file is ever opened,
 * no call waits for a writer, and no path leads out of the root that it is given.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/util.h"

/* As a root: this process's own. */
#define OWN_ROOT AT_FDCWD

/* Codes that stand for what can be wrong with a file. */
#define FILE_NOT_REGULAR (-EMEDIUMTYPE)
#define FILE_DAMAGED (-ENOEXEC)
#define FILE_TOO_LARGE (-EFBIG)
#define FILE_DIFFERENT (-ESTALE)
#define FILE_CHANGED (-ETXTBSY)
#define FILE_UNPROVEN (-ENOKEY)
#define FILE_UNPLACED (-EADDRNOTAVAIL)
#define FILE_FOREIGN (-EKEYREJECTED)
#define FILE_AMBIGUOUS (-ENOTUNIQ)
#define FILE_UNFINISHED (-EINPROGRESS)
#define FILE_UNKNOWN_VERSION (-EPROTONOSUPPORT)
#define FILE_HARMFUL (-EOWNERDEAD)

/* Completes "no names for PATH: ". */
const char *file_problem(int code);

/* These give a descriptor or a negative code. The first two only find the file: see O_PATH. */
int file_find(int root, const char *path, struct stat *status);
int file_find_folder(int root, const char *path);
int file_open_found(int found);
int file_open(int root, const char *path, struct stat *status);
/* Opens an entry of a folder, unless it is a link. */
int file_open_entry(int folder, const char *name, struct stat *status);
/* An anonymous file with these contents. */
int file_from_memory(const void *data, size_t size);

/* Closes a descriptor unless it is negative, and leaves -1. */
void file_close(int *fd);

/* Gives a new descriptor of the same file, or a negative code. A negative `fd` is passed on. */
int file_duplicate(int fd);

/* Whether a failure to open a file says nothing about the file, so that a later try may work. */
bool file_problem_is_passing(int code);

/* Reads exactly `size` bytes. */
bool file_read(int fd, void *buffer, size_t size, u64 offset);

/*
 * Whether `size` bytes of memory are in proportion to the room that the file takes on disk. Holes
 * and compression let a tiny file claim any size.
 */
bool file_justifies(int fd, u64 size);

static inline s64 timespec_ns(struct timespec time)
{
	return (s64)((u64)time.tv_sec * NS_PER_SEC + (u64)time.tv_nsec);
}
