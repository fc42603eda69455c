/* The binaries that a recording names. A file is used only if it can be shown to be the one. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "symbols/debug_file.h"
#include "symbols/elf_file.h"
#include "symbols/jit.h"
#include "symbols/kernel.h"
#include "symbols/native.h"

static int open_own_vdso(const struct build_id *wanted, struct stat *status)
{
	int fd = live_open_vdso();
	struct build_id actual;

	if (fd < 0 || (!fstat(fd, status) && elf_file_identify(fd, &actual) &&
		       (!wanted->size || build_id_matches(wanted, &actual))))
		return fd;
	file_close(&fd);
	return -ENOENT;
}

static int open_by_build_id(struct native *native, struct stat *status)
{
	struct file_search search = { .store = native->binary.store,
				      .build_id = &native->binary.build_id,
				      .fd = -ENOENT };
	const char *path = native->binary.path, *symfs = search.store->options.symfs;

	if (!strcmp(path, "[vdso]"))
		search.fd = open_own_vdso(search.build_id, status);
	if (symfs) {
		file_search_try(&search, OWN_ROOT, "%s/%s", symfs, path);
		file_search_try(&search, OWN_ROOT, "%s/%s", symfs, basename(path));
	}
	if (*path == '/')
		file_search_try(&search, OWN_ROOT, "%s", path);
	file_search_executable(&search);
	if (search.fd >= 0)
		fstat(search.fd, status);
	return search.fd;
}

/* Whoever names a folder vouches for the files in it. */
static int open_in_symfs(const struct native *native, struct stat *status)
{
	const char *symfs = native->binary.store->options.symfs;
	char path[PATH_MAX];

	if (!symfs || snprintf(path, sizeof(path), "%s/%s", symfs, native->binary.path) >= PATH_MAX)
		return -ENOENT;
	return file_open(OWN_ROOT, path, status);
}

static int open_by_inode(const struct native *native, struct stat *status)
{
	s64 recorded_ns = native->binary.store->recorded_ns;
	const u64 *numbers = native->key.numbers;
	int fd;

	if (!recorded_ns)
		return FILE_UNPROVEN;
	if (!strcmp(native->binary.path, "[vdso]"))
		return open_own_vdso(&native->binary.build_id, status);
	if (!numbers[1])
		return FILE_UNPROVEN;
	fd = file_open(OWN_ROOT, native->binary.path, status);
	if (fd < 0 || (timespec_ns(status->st_ctim) <= recorded_ns &&
		       live_file_has_inode(fd, status, numbers[0], numbers[1])))
		return fd;
	file_close(&fd);
	return FILE_DIFFERENT;
}

int recorded_open(struct native *native, struct stat *status)
{
	int fd = -ENOENT;

	if (native->binary.build_id.size) {
		fd = open_by_build_id(native, status);
	} else if (native->source == SOURCE_RECORDED) {
		fd = open_in_symfs(native, status);
		if (fd < 0)
			fd = open_by_inode(native, status);
	}
	return fd < 0 && native->missed_for ? native->missed_for : fd;
}

static struct native *refer(struct binary_store *store, const struct binary_key *key,
			    const char *path)
{
	struct native *native = store_find(store, key, path);

	return native ? native : native_new(store, SOURCE_RECORDED, key, path);
}

u64 binary_store_refer(struct binary_store *store, u32 pid, const struct mmap_event *mmap)
{
	struct binary_key key = { .type = KEY_RECORDED, .build_id = mmap->build_id };
	char buffer[PATH_MAX];
	const char *path = path_without_remark(mmap->path, buffer);
	bool vdso = !strcmp(path, "[vdso]");
	struct native *native;

	if (pid == KERNEL_PID || !strncmp(path, KERNEL_NAME, strlen(KERNEL_NAME)))
		return kernel_refer(store, mmap);
	if (!key.build_id.size && (path_is_anonymous(path) || path_is_shared_memory(path) ||
				   !fnmatch("/tmp/perf-*.map", path, 0)))
		return jit_refer(store, pid, path);
	if (!key.build_id.size && !vdso && (!*path || *path == '['))
		return store_empty_binary(store, path);
	if (!key.build_id.size) {
		key.numbers[0] = makedev(mmap->major, mmap->minor);
		key.numbers[1] = mmap->inode;
	}
	/* A 32-bit process has another vDSO, though the recording may have one build-id for both.
	 */
	if (vdso && mmap->start && mmap->start <= UINT32_MAX)
		return store_empty_binary(store, path);
	native = refer(store, &key, path);
	return native ? native->binary.id : 0;
}

u64 binary_store_refer_linked(struct binary_store *store, const char *path,
			      const struct build_id *build_id)
{
	struct binary_key key = { .type = KEY_LINKED, .build_id = *build_id };
	struct native *native = refer(store, &key, path);

	return native ? native->binary.id : 0;
}
