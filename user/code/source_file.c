#include "code/source_file.h"

#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "binaries/file.h"
#include "code/privacy.h"

#define MAX_SOURCE_SIZE (64 << 20)
#define CURE "if a folder has the right file, name it with --symfs"

/* libiberty has this, but does not install its header. */
void *md5_buffer(const char *buffer, size_t size, void *digest);

enum origin {
	FROM_PATH,	 /* which only the profile has named */
	FROM_SYMFS,	 /* whoever names a folder vouches for the versions in it */
	FROM_DEBUGINFOD, /* by the binary's build-id */
};

struct attempt {
	const struct source_wanted *wanted;
	struct source_file *file;
	int symfs; /* negative if there is none */
	bool has_md5;
	u8 md5[MD5_SIZE];
	bool done;
	/* Why a file was refused: the first one under --symfs, or else the first of all. */
	struct ktally_error refusal;
	bool refused_in_symfs;
};

void source_file_close(struct source_file *file)
{
	free(file->path);
	free(file->text);
	vec_free(&file->lines);
	*file = (struct source_file){ 0 };
}

static int split_lines(struct source_file *file)
{
	for (char *line = file->text, *end; *line; line = end) {
		end = strchrnul(line, '\n');
		if (end > line && end[-1] == '\r')
			end[-1] = '\0';
		if (*end)
			*end++ = '\0';
		if (vec_push(&file->lines, line))
			return -ENOMEM;
	}
	return 0;
}

/* Why a file that no MD5 can vouch for seems to be of a later version; or NULL. */
static const char *find_later_change(const struct source_wanted *wanted, const struct stat *status)
{
	s64 modified_ns = timespec_ns(status->st_mtim);

	if (wanted->recorded_ns && modified_ns > wanted->recorded_ns)
		return "it has changed since the recording";
	if (wanted->binary && modified_ns > code_file_modified_ns(wanted->binary))
		return "it is newer than the binary";
	return wanted->binary_differs ? "its binary has been replaced since the recording" : NULL;
}

/* This and the other checks give NULL if the file will do, and otherwise the reason. */
static const char *check_privacy(const struct attempt *attempt, enum origin origin, int fd,
				 const struct stat *status)
{
	/* Whoever knows a file's MD5 knows the file. */
	if (attempt->has_md5 || origin == FROM_DEBUGINFOD)
		return NULL;
	if ((origin == FROM_PATH && !geteuid() && !(status->st_mode & S_IROTH)) ||
	    may_be_secret(fd, origin == FROM_SYMFS ? attempt->symfs : -1, attempt->file->text))
		return "not everyone may read it, and only the profile says that it is source";
	return NULL;
}

static const char *check_version(struct attempt *attempt, enum origin origin,
				 const struct stat *status)
{
	const struct source_wanted *wanted = attempt->wanted;
	const char *change = find_later_change(wanted, status);
	struct source_file *file = attempt->file;
	u32 md5[MD5_SIZE / sizeof(u32)];

	if (attempt->has_md5) {
		file->checked = "its MD5 is the one in the binary";
		md5_buffer(file->text, (size_t)status->st_size, md5);
		return memcmp(md5, attempt->md5, MD5_SIZE) == 0
			       ? NULL
			       : "it is not the file that was compiled: the MD5 differs";
	}
	if (origin == FROM_DEBUGINFOD)
		file->checked = "from debuginfod, by the binary's build-id";
	else if (change)
		file->checked = "not checked: it may have changed, but is under --symfs";
	else if (wanted->binary)
		file->checked = "checked only by its date: it is older than the binary";
	else if (wanted->recorded_ns)
		file->checked = "checked only by its date: it is older than the recording";
	else
		file->checked = "not checked: the profile has no time";
	file->may_differ = change && origin == FROM_SYMFS;
	return origin == FROM_PATH ? change : NULL;
}

/* Such files look regular, but reading one may work a device. */
static bool is_the_kernels(int fd)
{
	struct statfs mount;

	return fstatfs(fd, &mount) || mount.f_type == PROC_SUPER_MAGIC ||
	       mount.f_type == SYSFS_MAGIC || mount.f_type == DEBUGFS_MAGIC ||
	       mount.f_type == TRACEFS_MAGIC;
}

static const char *read_and_check(struct attempt *attempt, enum origin origin, int fd)
{
	struct source_file *file = attempt->file;
	struct stat status;
	const char *refusal;
	size_t size;

	if (is_the_kernels(fd))
		return file_problem(FILE_NOT_REGULAR);
	if (fstat(fd, &status) || status.st_size > MAX_SOURCE_SIZE)
		return "it is larger than 64 MiB";
	size = (size_t)status.st_size;
	file->text = calloc(size + 1, 1);
	if (!file->text)
		return strerror(ENOMEM);
	if (!file_read(fd, file->text, size, 0) || strlen(file->text) != size)
		return "it is not a text file";
	refusal = check_privacy(attempt, origin, fd, &status)
			  ?: check_version(attempt, origin, &status);
	if (refusal)
		return refusal;
	if (split_lines(file))
		return strerror(ENOMEM);
	return file->lines.count < attempt->wanted->last_line
		       ? "it is too short to be the file that ran"
		       : NULL;
}

/* Takes over `fd`, which may be a negative code. `folder` and `path` only say where it is. */
static void consider(struct attempt *attempt, enum origin origin, int fd, const char *folder,
		     const char *path)
{
	struct source_file *file = attempt->file;
	const char *refusal;

	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ENAMETOOLONG)
		return;
	refusal = fd < 0 ? file_problem(fd) : read_and_check(attempt, origin, fd);
	file_close(&fd);
	if (asprintf(&file->path, "%s%s%s", folder, *folder && *path != '/' ? "/" : "", path) < 0) {
		file->path = NULL;
		refusal = strerror(ENOMEM);
	}
	attempt->done = !refusal;
	if (!refusal)
		return;
	if (!attempt->refusal.code || (origin == FROM_SYMFS && !attempt->refused_in_symfs))
		error_format(&attempt->refusal, FILE_DIFFERENT, "%.400s is not shown: %s; " CURE,
			     file->path ?: path, refusal);
	attempt->refused_in_symfs |= origin == FROM_SYMFS;
	source_file_close(file);
}

static void try_path(struct attempt *attempt, int root, const char *folder, const char *path)
{
	struct stat status;

	if (!attempt->done)
		consider(attempt, root == OWN_ROOT ? FROM_PATH : FROM_SYMFS,
			 file_open(root, path, &status), folder, path);
}

int source_file_open(struct code_search *search, const struct source_wanted *wanted,
		     struct source_file *file, struct ktally_error *err)
{
	int symfs = search->symfs ? file_find_folder(OWN_ROOT, search->symfs) : -1;
	struct attempt attempt = { .wanted = wanted, .file = file, .symfs = symfs };
	const char *path = wanted->path;

	*file = (struct source_file){ 0 };
	attempt.has_md5 = wanted->binary &&
			  code_file_checksum(wanted->binary, wanted->address, path, attempt.md5);
	/* Node names modules by their URLs. */
	if (text_starts_with(path, "file:///"))
		path += strlen("file://");
	if (symfs >= 0)
		try_path(&attempt, symfs, search->symfs, path);
	try_path(&attempt, OWN_ROOT, "", path);
	/* The folder may be a checkout, so drop the path's own folders one by one. */
	for (const char *rest = path; symfs >= 0 && *rest && (rest = strchr(rest + 1, '/'));)
		try_path(&attempt, symfs, search->symfs, rest);
	file_close(&symfs);
	if (!attempt.done && wanted->binary && *path == '/') {
		int fd = debuginfod_fetch_source(&search->debuginfod,
						 code_file_build_id(wanted->binary), path);

		consider(&attempt, FROM_DEBUGINFOD, fd < 0 ? -ENOENT : fd, "", path);
	}
	if (attempt.done)
		return 0;
	if (attempt.refusal.code)
		return error_set(err, attempt.refusal.code, "%s", attempt.refusal.message);
	return error_set(err, -ENOENT, "%.400s was not found; " CURE, path);
}
