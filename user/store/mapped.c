#include "store/mapped.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#define DELETED " (deleted)"

const char *path_without_remark(const char *path, char buffer[PATH_MAX])
{
	size_t size = strlen(path), bare = size - strlen(DELETED);

	if (size <= strlen(DELETED) || size >= PATH_MAX || strcmp(path + bare, DELETED) != 0)
		return path;
	memcpy(buffer, path, bare);
	buffer[bare] = '\0';
	return buffer;
}

bool path_is_shared_memory(const char *path)
{
	return !strncmp(path, "/memfd:", strlen("/memfd:")) ||
	       !strncmp(path, "/SYSV", strlen("/SYSV"));
}

static bool own_mapping_has_inode(const void *address, u64 device, u64 inode)
{
	FILE *maps = fopen("/proc/thread-self/maps", "re");
	char *line = NULL, wanted[64];
	bool same = false;
	size_t size = 0;

	if (!maps)
		return false;
	snprintf(wanted, sizeof(wanted), " 00000000 %02x:%02x %" PRIu64 " ", major(device),
		 minor(device), inode);
	while (getline(&line, &size, maps) > 0) {
		if (strtoull(line, NULL, 16) == (uintptr_t)address) {
			same = strstr(line, wanted) == strchr(line, ' ') + strlen(" r--p");
			break;
		}
	}
	free(line);
	fclose(maps);
	return same;
}

static bool is_on_overlay(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/*
 * On overlayfs and btrfs, stat and the kernel's list of mappings disagree: so map it and look. Some
 * kernels report the layer's disk in perf's records only, and nothing else tells which that is.
 */
bool file_has_mapped_inode(int fd, const struct stat *status, u64 device, u64 inode)
{
	void *page;
	bool same;

	if (status->st_dev == device && status->st_ino == inode)
		return true;
	if (major(device) && !((status->st_ino ^ inode) & LAYER_INODE_MASK) && is_on_overlay(fd))
		return true;
	page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	if (page == MAP_FAILED)
		return false;
	same = own_mapping_has_inode(page, device, inode);
	munmap(page, 1);
	return same;
}
