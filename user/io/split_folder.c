#include "io/split_folder.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/intern.h"

/*
 * Other tools use the same names, so a name does not prove that ktally wrote a file. This extended
 * attribute does. It holds the file's name, size and time, so it is void once a user has renamed
 * or edited the file.
 */
#define STAMP_ATTRIBUTE "user.ktally.split"
#define STAMP_SIZE (NAME_MAX + 80)

struct split_folder {
	const char *path;
	const struct outfile_options *options;
	DIR *dir;
	char *staging; /* a hidden folder inside it, where the new files wait */
	int staging_fd;
	struct intern names;  /* of the new files */
	struct outfile *file; /* the last of them, while it is being written */
};

bool split_folder_is_part(const char *name)
{
	return !fnmatch("@(profile.+([0-9]).pid.+([0-9])|java_heap_dump.+([0-9]).+([0-9])|"
			"heap_dump.+([0-9]).+([0-9]).*).@(pb.gz|pb|otlp|folded|html|txt)",
			name, FNM_EXTMATCH);
}

/* As Perfetto's traceconv names them. A heap's name comes from the input, and is made harmless. */
static void name_entry(const struct profile_entry *entry, size_t number, char *name, size_t size)
{
	if (entry->kind == PROFILE_HEAP)
		snprintf(name, size, "heap_dump.%zu.%u.%s", number, entry->pid,
			 entry->heap_name ? entry->heap_name : "unknown");
	else if (entry->kind == PROFILE_JAVA_HEAP)
		snprintf(name, size, "java_heap_dump.%zu.%u", number, entry->pid);
	else
		snprintf(name, size, "profile.%zu.pid.%u", number, entry->pid);
	for (char *at = name; *at; at++) {
		if (!isascii(*at) || (!isalnum(*at) && !strchr(".-+", *at)))
			*at = '_';
	}
}

/* Returns the length of the stamp, or 0 if the file cannot have one. */
static size_t make_stamp(int fd, const char *name, char stamp[STAMP_SIZE])
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return 0;
	return (size_t)snprintf(stamp, STAMP_SIZE, "%.255s %lld %lld.%09ld", name,
				(long long)status.st_size, (long long)status.st_mtim.tv_sec,
				status.st_mtim.tv_nsec);
}

static bool has_valid_stamp(int folder, const char *name)
{
	char expected[STAMP_SIZE], found[STAMP_SIZE];
	struct stat status;
	size_t size;
	bool valid;
	int fd;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return false;
	fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return false;
	size = make_stamp(fd, name, expected);
	valid = size && fgetxattr(fd, STAMP_ATTRIBUTE, found, sizeof(found)) == (ssize_t)size &&
		memcmp(found, expected, size) == 0;
	close(fd);
	return valid;
}

static int complete_file(struct split_folder *folder, struct ktally_error *err)
{
	char stamp[STAMP_SIZE];
	size_t size;
	int ret, fd;

	if (!folder->file)
		return 0;
	ret = outfile_commit(folder->file, err);
	fd = fileno(outfile_stream(folder->file));
	size = make_stamp(fd, intern_data(&folder->names, intern_count(&folder->names) - 1), stamp);
	/* Where the file system has no such attributes, a later run asks the user to clean up. */
	if (!ret && size)
		fsetxattr(fd, STAMP_ATTRIBUTE, stamp, size, 0);
	outfile_free(folder->file);
	folder->file = NULL;
	return ret;
}

int split_folder_next(struct split_folder *folder, const struct profile_entry *entry,
		      const char *suffix, struct outfile **file, struct ktally_error *err)
{
	char stem[200], name[NAME_MAX + 1], *path;
	int ret = complete_file(folder, err);
	u32 id;

	if (ret)
		return ret;
	name_entry(entry, intern_count(&folder->names) + 1, stem, sizeof(stem));
	snprintf(name, sizeof(name), "%s%s", stem, suffix);
	if (intern_add(&folder->names, name, strlen(name), &id) < 0 ||
	    asprintf(&path, "%s/%s", folder->staging, name) < 0)
		return error_no_memory(err);
	ret = outfile_open(path, folder->options, &folder->file, err);
	free(path);
	*file = folder->file;
	return ret;
}

/* Lists the files of earlier runs that no new file will replace. */
static int find_leftovers(struct split_folder *folder, struct intern *leftovers,
			  struct ktally_error *err)
{
	const struct dirent *entry;
	u32 id;

	for (errno = 0; (entry = readdir(folder->dir)); errno = 0) {
		const char *name = entry->d_name;

		if (!split_folder_is_part(name) ||
		    intern_find(&folder->names, name, strlen(name), &id))
			continue;
		if (!has_valid_stamp(dirfd(folder->dir), name))
			return error_set(
				err, -EEXIST,
				"%s/%s would be left among the new files, and ktally cannot "
				"tell that an earlier --split wrote it; move such files "
				"away, or name an empty folder",
				folder->path, name);
		if (intern_add(leftovers, name, strlen(name), &id) < 0)
			return error_no_memory(err);
	}
	return errno ? error_errno(err, "cannot read the folder %s", folder->path) : 0;
}

int split_folder_commit(struct split_folder *folder, struct ktally_error *err)
{
	struct intern leftovers = { 0 };
	int ret = complete_file(folder, err) ?: find_leftovers(folder, &leftovers, err);
	int fd = dirfd(folder->dir);

	for (u32 id = 0; !ret && id < intern_count(&folder->names); id++) {
		const char *name = intern_data(&folder->names, id);

		if (renameat(folder->staging_fd, name, fd, name))
			ret = error_errno(err, "cannot write %s/%s", folder->path, name);
	}
	for (u32 id = 0; !ret && id < intern_count(&leftovers); id++) {
		const char *name = intern_data(&leftovers, id);

		if (unlinkat(fd, name, 0) && errno != ENOENT)
			ret = error_errno(err, "cannot remove %s/%s, a file of an earlier run",
					  folder->path, name);
	}
	intern_free(&leftovers);
	return ret;
}

int split_folder_open(const char *path, const struct outfile_options *options,
		      struct split_folder **result, struct ktally_error *err)
{
	struct split_folder *folder = calloc(1, sizeof(*folder));
	int ret;

	if (!folder || asprintf(&folder->staging, "%s/.ktally-XXXXXX", path) < 0) {
		free(folder);
		return error_no_memory(err);
	}
	folder->path = path;
	folder->options = options;
	folder->staging_fd = -1;
	folder->dir = opendir(path);
	if (folder->dir && mkdtemp(folder->staging))
		folder->staging_fd = openat(dirfd(folder->dir), basename(folder->staging),
					    O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder->staging_fd >= 0) {
		*result = folder;
		return 0;
	}
	ret = error_errno(err, "cannot write into %s", path);
	split_folder_free(folder);
	return ret;
}

void split_folder_free(struct split_folder *folder)
{
	if (!folder)
		return;
	outfile_free(folder->file);
	if (folder->staging_fd >= 0) {
		for (u32 id = 0; id < intern_count(&folder->names); id++)
			unlinkat(folder->staging_fd, intern_data(&folder->names, id), 0);
		close(folder->staging_fd);
	}
	if (folder->dir) {
		unlinkat(dirfd(folder->dir), basename(folder->staging), AT_REMOVEDIR);
		closedir(folder->dir);
	}
	intern_free(&folder->names);
	free(folder->staging);
	free(folder);
}
