#include "store/announced.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "binaries/file.h"
#include "store/mapped.h"

static int open_if_mapped(const struct announced *announced, int root, const char *path)
{
	struct stat status;
	int fd = file_open(root, path, &status);

	if (fd < 0 || !announced->inode ||
	    file_has_mapped_inode(fd, &status, announced->device, announced->inode))
		return fd;
	file_close(&fd);
	return FILE_DIFFERENT;
}

/* The user has chosen what lies under symfs: at the file's own path, or directly in that folder. */
static int open_in_symfs(const struct announced *announced, const char *symfs)
{
	const char *places[] = { announced->path, strrchr(announced->path, '/') };
	char path[PATH_MAX];
	struct stat status;
	int fd = -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(places) && fd == -ENOENT; i++)
		if (snprintf(path, sizeof(path), "%s%s", symfs, places[i] ?: "") < PATH_MAX)
			fd = file_open(OWN_ROOT, path, &status);
	return fd;
}

/* Tries the mapping itself, then its path in the process's root, and then that path in ours. */
static int open_on_this_machine(const struct announced *announced)
{
	int fd = -ENOENT, root = roots_find(&announced->store->roots, announced->root);
	char link[80];

	snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, announced->pid,
		 announced->start, announced->end);
	if (announced->inode)
		fd = open_if_mapped(announced, OWN_ROOT, link);
	if (fd < 0 && root >= 0)
		fd = open_if_mapped(announced, root, announced->path);
	return fd >= 0 ? fd : open_if_mapped(announced, OWN_ROOT, announced->path);
}

static int announced_open(const struct runtime_file *file)
{
	const struct announced *announced = (const struct announced *)file;
	const struct runtime_host *host = &announced->store->host;
	int fd = announced->recorded && host->symfs ? open_in_symfs(announced, host->symfs)
						    : -ENOENT;

	if (fd != -ENOENT || (announced->recorded && !host->recorded_ns))
		return fd;
	return open_on_this_machine(announced);
}

struct announced *announced_new(struct binary_store *store, u32 pid, bool recorded,
				const struct mmap_event *mmap)
{
	char buffer[PATH_MAX];
	const char *path = path_without_remark(mmap->path, buffer);
	size_t size = strlen(path) + 1;
	struct announced *announced = malloc(sizeof(*announced) + size);

	if (!announced)
		return NULL;
	*announced = (struct announced){ .file = { announced->path, announced_open },
					 .store = store,
					 .recorded = recorded,
					 .pid = pid,
					 .start = mmap->start,
					 .end = mmap->start + mmap->size,
					 .device = makedev(mmap->major, mmap->minor),
					 .inode = mmap->inode };
	memcpy(announced->path, path, size);
	if (!recorded)
		roots_of_process(&store->roots, pid, &announced->root);
	return announced;
}

bool announced_is_of(const struct announced *announced, const struct mmap_event *mmap)
{
	char buffer[PATH_MAX];

	return announced->inode == mmap->inode &&
	       !strcmp(announced->path, path_without_remark(mmap->path, buffer));
}
