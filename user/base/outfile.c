#include "base/outfile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

struct outfile {
	struct outfile_options options;
	FILE *stream;
	char *path;
	int folder;	    /* -1 when writing in place */
	char temporary[32]; /* its name in the folder, while it has one */
};

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static void outfile_pick_temporary(struct outfile *file)
{
	snprintf(file->temporary, sizeof(file->temporary), ".ktally-%08" PRIx32 "%08" PRIx32,
		 arc4random(), arc4random());
}

/*
 * Prefers a file with no name, which leaves nothing behind if ktally is killed. Not every file
 * system supports those, and it takes /proc to give one a name later.
 */
static int outfile_create(struct outfile *file)
{
	char *copy = strdup(file->path);
	int fd;

	if (!copy)
		return -1;
	file->folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	free(copy);
	if (file->folder < 0)
		return -1;
	if (access("/proc/self/fd", F_OK) == 0) {
		fd = openat(file->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
		if (fd >= 0 || errno != EOPNOTSUPP)
			return fd;
	}
	outfile_pick_temporary(file);
	return openat(file->folder, file->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
}

int outfile_named_descriptor(const char *path)
{
	static const char *const streams[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };
	u64 fd;

	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		if (strcmp(path, streams[i]) == 0)
			return (int)i;
	}
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (strncmp(path, folders[i], strlen(folders[i])) == 0 &&
		    text_parse_u64(path + strlen(folders[i]), 0, INT_MAX, &fd))
			return (int)fd;
	}
	return strcmp(path, "-") == 0 ? STDOUT_FILENO : -1;
}

/*
 * Duplicates a writable descriptor that the program inherited. A descriptor that closes on exec
 * cannot have been inherited: it is one of ktally's own files, and is refused.
 */
static int copy_inherited(int fd)
{
	if (fcntl(fd, F_GETFD) == 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
		return fcntl(fd, F_DUPFD_CLOEXEC, 3);
	errno = EBADF;
	return -1;
}

/*
 * Checks the type of the file again after opening it, because anyone who can write to the folder
 * may have replaced it since the first check.
 */
static int open_in_place(const char *path, bool follow)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | (follow ? 0 : O_NOFOLLOW));
	struct stat status;

	if (fd < 0 ||
	    (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode)))
		return fd;
	close(fd);
	errno = EAGAIN;
	return -1;
}

static bool outfile_trusts(const struct outfile *file, uid_t owner)
{
	return !owner || owner == geteuid() || (file->options.chown && owner == file->options.uid);
}

/*
 * Checks now whether the final rename will be allowed, so that a long recording is not wasted.
 * Returns an errno.
 */
static int outfile_check_replaceable(const struct outfile *file, const struct statx *old)
{
	uid_t self = geteuid();
	struct stat folder;

	if (old->stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return EBUSY;
	if (old->stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
		return EPERM;
	if (self && self != old->stx_uid && fstat(file->folder, &folder) == 0 &&
	    folder.st_mode & S_ISVTX && self != folder.st_uid)
		return EPERM;
	return 0;
}

/*
 * A symbolic link is replaced like any other file. It is followed only if it leads to a pipe or a
 * device, and does not belong to another user.
 */
static int outfile_descriptor(struct outfile *file)
{
	const char *name = base_name(file->path);
	int fd = outfile_named_descriptor(file->path), cause;
	struct stat target;
	struct statx old;
	bool exists, link;

	if (fd >= 0)
		return copy_inherited(fd);
	exists = !statx(AT_FDCWD, file->path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_UID, &old);
	link = exists && S_ISLNK(old.stx_mode);
	if (exists && (!link || outfile_trusts(file, old.stx_uid)) &&
	    stat(file->path, &target) == 0 && !S_ISREG(target.st_mode)) {
		errno = EINVAL;
		return S_ISBLK(target.st_mode) ? -1 : open_in_place(file->path, link);
	}
	if (!*name || strlen(name) > NAME_MAX) {
		errno = *name ? ENAMETOOLONG : ENOENT;
		return -1;
	}
	fd = outfile_create(file);
	cause = fd >= 0 && exists ? outfile_check_replaceable(file, &old) : 0;
	if (!cause)
		return fd;
	close(fd);
	errno = cause;
	return -1;
}

static const char *open_cure(int cause)
{
	if (cause == EBUSY)
		return "a mounted file cannot be replaced: mount its folder instead";
	if (cause == EPERM)
		return "if it is another user's or immutable, choose another name";
	if (cause == EBADF)
		return "open that descriptor for writing, or name a file";
	return "name a file in a writable folder";
}

int outfile_open(const char *path, const struct outfile_options *options, struct outfile **out,
		 struct ktally_error *err)
{
	struct outfile *file = calloc(1, sizeof(*file));
	int fd = -1, ret;

	if (!file)
		return error_no_memory(err);
	file->folder = -1;
	if (options)
		file->options = *options;
	file->path = strdup(path);
	if (file->path)
		fd = outfile_descriptor(file);
	if (fd >= 0)
		file->stream = fdopen(fd, "w");
	if (file->stream) {
		*out = file;
		return 0;
	}
	ret = error_set(err, -errno, "cannot write %s: %m; %s", path, open_cure(errno));
	if (fd >= 0)
		close(fd);
	outfile_free(file);
	return ret;
}

FILE *outfile_stream(const struct outfile *file)
{
	return file->stream;
}

static int outfile_publish(struct outfile *file)
{
	int fd = fileno(file->stream);
	char self[32];

	if (file->options.durable && fsync(fd))
		return -1;
	if (!file->temporary[0]) {
		/*
		 * linkat() cannot replace a file, so link under a temporary name and then rename.
		 */
		snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
		outfile_pick_temporary(file);
		if (linkat(AT_FDCWD, self, file->folder, file->temporary, AT_SYMLINK_FOLLOW))
			return -1;
	}
	/* Do not lose the output only because the file system cannot change its owner. */
	if (file->options.chown && fchown(fd, file->options.uid, file->options.gid) &&
	    errno != EPERM && errno != EINVAL)
		return -1;
	if (renameat(file->folder, file->temporary, file->folder, base_name(file->path)))
		return -1;
	file->temporary[0] = '\0';
	return file->options.durable ? fsync(file->folder) : 0;
}

int outfile_commit(struct outfile *file, struct ktally_error *err)
{
	if (fflush(file->stream))
		return error_errno(err, "cannot write %s", file->path);
	if (ferror(file->stream))
		return error_set(err, -EIO, "cannot write %s: a write failed; is the disk full?",
				 file->path);
	if (file->folder >= 0 && outfile_publish(file))
		return error_errno(err, "cannot write %s", file->path);
	return 0;
}

void outfile_free(struct outfile *file)
{
	if (!file)
		return;
	if (file->stream)
		fclose(file->stream);
	if (file->temporary[0])
		unlinkat(file->folder, file->temporary, 0);
	if (file->folder >= 0)
		close(file->folder);
	free(file->path);
	free(file);
}
