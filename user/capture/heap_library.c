#include "capture/heap_library.h"

#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "binaries/file.h"
#include "capture/program.h"
#include "preload/protocol.h"

/* Its code and data come first in the file, and take a small part of this. */
#define SEARCHED_BYTES (1 << 20)
#define FOLDER_NAME "ktally-XXXXXX"

__asm__(".pushsection .rodata\n"
	"heap_library_start: .incbin \"" HEAP_LIBRARY_NAME "\"\n"
	"heap_library_end:\n"
	".popsection");
extern const char heap_library_start[] __attribute__((visibility("hidden")));
extern const char heap_library_end[] __attribute__((visibility("hidden")));

/* The loader then drops LD_PRELOAD, for the program and all that it starts. */
static int check_not_set_id(char *const *argv, struct ktally_error *err)
{
	char path[PATH_MAX];
	struct stat status;

	if (!program_resolve(*argv, path) || stat(path, &status))
		return 0;
	if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	    (status.st_mode & S_ISGID && status.st_gid != getgid()))
		return error_set(
			err, -EPERM,
			"%s is set-user-ID or set-group-ID, so it ignores LD_PRELOAD and its "
			"allocations cannot be seen: profile a copy without that mode, or use "
			"-e page-faults",
			path);
	return 0;
}

/* Everybody may read the copy, because a command may change its user. */
static int write_copy(char path[PATH_MAX], struct ktally_error *err)
{
	const char *temporary = getenv("TMPDIR") ?: "/tmp";
	size_t size = (size_t)(heap_library_end - heap_library_start);
	char folder[PATH_MAX - sizeof(HEAP_LIBRARY_NAME)];
	struct statvfs mount;
	int fd, ret = 0;

	if (*temporary != '/' || strpbrk(temporary, " :$") ||
	    (!statvfs(temporary, &mount) && mount.f_flag & ST_NOEXEC))
		return error_set(
			err, -EINVAL,
			"a library cannot be preloaded from '%s': set TMPDIR to a full path "
			"with no space or colon, on a file system without noexec",
			temporary);
	snprintf(folder, sizeof(folder), "%s/" FOLDER_NAME, temporary);
	if (!mkdtemp(folder))
		return error_errno(err, "cannot make a folder in %s (TMPDIR)", temporary);
	snprintf(path, PATH_MAX, "%s/" HEAP_LIBRARY_NAME, folder);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	errno = fd < 0 ? errno : ENOSPC;
	if (fd < 0 || write(fd, heap_library_start, size) != (ssize_t)size || fchmod(fd, 0644) ||
	    chmod(folder, 0755))
		ret = error_errno(err, "cannot write %s", path);
	file_close(&fd);
	return ret;
}

int heap_library_offer(char *const *argv, char path[PATH_MAX], struct ktally_error *err)
{
	const char *others = getenv("LD_PRELOAD") ?: "";
	int ret = check_not_set_id(argv, err) ?: write_copy(path, err);
	char *list;

	if (ret)
		return ret;
	if (asprintf(&list, "%s%s%s", path, *others ? ":" : "", others) < 0)
		return error_no_memory(err);
	ret = setenv("LD_PRELOAD", list, 1) ? error_no_memory(err) : 0;
	free(list);
	return ret;
}

void heap_library_remove(const char *path)
{
	char folder[PATH_MAX];

	if (!*path)
		return;
	unlink(path);
	snprintf(folder, sizeof(folder), "%.*s", (int)(strrchr(path, '/') - path), path);
	rmdir(folder);
}

/* After an upgrade, the name of the mapped file goes on with " (deleted)". */
bool heap_library_is_at(const char *path)
{
	return !strncmp(basename(path), HEAP_LIBRARY_NAME, strlen(HEAP_LIBRARY_NAME));
}

/* The kernel gives a path with its links resolved, so only the folder's random name can tell. */
bool heap_library_is_offered(const char *offered, const char *path)
{
	return strstr(path, offered + strlen(offered) - strlen(FOLDER_NAME "/" HEAP_LIBRARY_NAME));
}

/* It goes by the marks, so that the drain parses no ELF. */
int heap_library_sites(int fd, u64 mean, probe_sites *sites, struct ktally_error *err)
{
	char *bytes = malloc(SEARCHED_BYTES);
	ssize_t size = bytes ? MAX_OF(pread(fd, bytes, SEARCHED_BYTES, 0), 0) : 0;
	const char *code_mark =
		bytes ? memmem(bytes, (size_t)size, HEAP_CODE_MARK, HEAP_MARK_SIZE) : NULL;
	const char *data_mark =
		bytes ? memmem(bytes, (size_t)size, HEAP_DATA_MARK, HEAP_MARK_SIZE) : NULL;
	u64 rate = (u64)__builtin_ctzll(mean);
	int ret = bytes && !vec_reserve(sites, 2) ? 0 : error_no_memory(err);

	if (!ret && (!code_mark || !data_mark))
		ret = error_set(
			err, -ENOEXEC,
			"it is damaged, or newer than this ktally: preload the one that came "
			"with it");
	if (!ret) {
		u64 code = (u64)(code_mark - bytes), data = (u64)(data_mark - bytes);

		sites->items[sites->count++] = (struct probe_site){
			code + HEAP_RATE_OFFSET(rate),
			data + offsetof(struct heap_semaphores, rates) + rate * sizeof(short),
		};
		sites->items[sites->count++] = (struct probe_site){
			code + HEAP_PROBE_OFFSET,
			data + offsetof(struct heap_semaphores, listening),
		};
	}
	free(bytes);
	return ret;
}
