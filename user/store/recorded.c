#include "store/recorded.h"

#include <stdio.h>
#include <string.h>

#include "store/mapped.h"
#include "store/native.h"

#define CURE "put a copy under --symfs, or set DEBUGINFOD_URLS"

/* Whoever names a folder vouches for the files in it. */
static int open_in_symfs(const struct native *native)
{
	const char *symfs = native->binary.store->options.symfs;
	char path[PATH_MAX];
	struct stat status;

	if (!symfs || snprintf(path, sizeof(path), "%s/%s", symfs, native->binary.path) >= PATH_MAX)
		return -ENOENT;
	return file_open(OWN_ROOT, path, &status);
}

static int open_by_inode(const struct native *native)
{
	s64 recorded_ns = native->binary.store->host.recorded_ns;
	u64 device = native->key.numbers[0], inode = native->key.numbers[1];
	struct stat status;
	int fd;

	if (!recorded_ns)
		return FILE_UNPROVEN;
	if (!strcmp(native->binary.path, "[vdso]"))
		return vdso_open();
	if (!inode)
		return FILE_UNPROVEN;
	fd = file_open(OWN_ROOT, native->binary.path, &status);
	if (fd < 0 || (timespec_ns(status.st_ctim) <= recorded_ns &&
		       file_has_mapped_inode(fd, &status, device, inode)))
		return fd;
	file_close(&fd);
	return FILE_DIFFERENT;
}

static int open_without_build_id(struct native *native)
{
	int fd = open_in_symfs(native);

	if (fd < 0)
		fd = open_by_inode(native);
	native_stamp_afresh(native, fd);
	return fd;
}

/* When the file at `path` was written, if that is after `time` on the recording's clock; or 0. */
static s64 written_after(const struct binary_store *store, const char *path, u64 time)
{
	struct stat status;

	if (!time || !store->clock_offset_ns || !store->host.recorded_ns || *path != '/' ||
	    stat(path, &status) ||
	    timespec_ns(status.st_mtim) <= (s64)(time + (u64)store->clock_offset_ns))
		return 0;
	return timespec_ns(status.st_mtim);
}

/*
 * The build-id does not vouch for a file that was written in the middle of the recording. It leaves
 * out the symbols, and perf reads it only at the end. The ctime is of no use, because it moves when
 * perf links the file into its cache.
 */
static bool is_too_new(struct native *native)
{
	const struct binary_store *store = native->binary.store;
	s64 written_ns = written_after(store, native->binary.path, native->first_mapped);

	return written_ns && written_ns == native->stamp.modified_ns &&
	       written_ns <= store->host.recorded_ns;
}

struct binary *recorded_refer(struct binary_store *store, struct binary_key key, const char *path,
			      u64 time)
{
	static const struct native_source by_inode = { .open = open_without_build_id,
						       .is_too_new = is_too_new,
						       .cure = CURE };
	static const struct native_source by_build_id = { .is_too_new = is_too_new, .cure = CURE };
	struct native *native;

	/* Mappings from before the file's last change get a binary of their own. */
	key.numbers[2] = written_after(store, path, time) != 0;
	native = store_find(store, &key, path);
	if (!native)
		native = native_new(store, key.build_id.size ? &by_build_id : &by_inode,
				    sizeof(*native), &key, path);
	if (!native)
		return NULL;
	native->first_mapped = native->first_mapped ?: time;
	return &native->binary;
}
