#include "binaries/roots.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "binaries/file.h"

static u64 identify(int folder, const char *path)
{
	struct statx status;

	if (statx(folder, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
		  &status))
		return 0;
	return ((status.stx_mnt_id << 40) ^ ((u64)status.stx_dev_minor << 20) ^ status.stx_ino) |
	       UINT64_C(1) << 63;
}

u64 root_id_of(u32 pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/root", pid);
	return identify(AT_FDCWD, pid ? path : "/");
}

static int put_first(struct roots *roots, size_t index, struct root root)
{
	memmove(roots->recent + 1, roots->recent, index * sizeof(root));
	roots->recent[0] = root;
	return root.fd;
}

int roots_of_process(struct roots *roots, u32 pid, u64 *id)
{
	char path[32];
	int fd;

	*id = pid ? root_id_of(pid) : 0;
	if (!*id)
		return -ENOENT;
	for (size_t i = 0; i < roots->count; i++)
		if (roots->recent[i].id == *id)
			return put_first(roots, i, roots->recent[i]);
	snprintf(path, sizeof(path), "/proc/%u/root", pid);
	fd = file_find_folder(OWN_ROOT, path);
	if (fd < 0)
		return fd;
	*id = identify(fd, "");
	if (roots->count == MAX_ROOTS)
		file_close(&roots->recent[--roots->count].fd);
	return put_first(roots, roots->count++, (struct root){ *id, fd });
}

int roots_find(const struct roots *roots, u64 id)
{
	for (size_t i = 0; i < roots->count; i++)
		if (roots->recent[i].id == id)
			return roots->recent[i].fd;
	return -ENOENT;
}

void roots_close(struct roots *roots)
{
	while (roots->count)
		file_close(&roots->recent[--roots->count].fd);
}
