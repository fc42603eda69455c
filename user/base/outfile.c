#include "base/outfile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* A nameless file leaves nothing behind after kill -9, but not every file system has them. */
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
	fd = openat(file->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	outfile_pick_temporary(file);
	return openat(file->folder, file->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
}

static int outfile_descriptor(struct outfile *file)
{
	const char *name = base_name(file->path);
	struct stat status;

	if (strcmp(file->path, "-") == 0 || strcmp(file->path, "/dev/stdout") == 0)
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	if (stat(file->path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return open(file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (!*name || strlen(name) > NAME_MAX) {
		errno = *name ? ENAMETOOLONG : ENOENT;
		return -1;
	}
	return outfile_create(file);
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
	ret = error_set(err, -errno, "cannot write %s: %m; name a file in a writable folder", path);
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
		/* A link cannot replace a file, so it takes a rename as well. */
		snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
		outfile_pick_temporary(file);
		if (linkat(AT_FDCWD, self, file->folder, file->temporary, AT_SYMLINK_FOLLOW))
			return -1;
	}
	/* A file system that knows no owners is no reason to lose the profile. */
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
