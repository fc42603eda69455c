/* Making sense of what the kernel says about a mapped file. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/util.h"

/* overlayfs may put the number of a file's layer in the top bits of its inode. */
#define LAYER_INODE_MASK ((UINT64_C(1) << 48) - 1)

/* Gives a mapping's path without the kernel's remark that the file was deleted. */
const char *path_without_remark(const char *path, char buffer[PATH_MAX]);

/* Whether a mapping of this name is of memory that only has a name so that it can be shared. */
bool path_is_shared_memory(const char *path);

/* Whether the kernel would report this file by this device and inode, were it mapped. */
bool file_has_mapped_inode(int fd, const struct stat *status, u64 device, u64 inode);
