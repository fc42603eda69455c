#include "capture/target.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"

int cgroup_mount_point(char *path, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char buffer[2 * PATH_MAX];
	struct mntent mount;
	int ret = -ENOENT;

	if (!mounts)
		return ret;
	while (ret && getmntent_r(mounts, &mount, buffer, sizeof(buffer))) {
		if (strcmp(mount.mnt_type, "cgroup2") == 0) {
			snprintf(path, size, "%s", mount.mnt_dir);
			ret = 0;
		}
	}
	endmntent(mounts);
	return ret;
}

static int cgroup_open_folder(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;

	if (fd < 0 || (fstatfs(fd, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC))
		return fd;
	close(fd);
	return -1;
}

int cgroup_open(const char *path, struct ktally_error *err)
{
	char mount[PATH_MAX], full[2 * PATH_MAX];
	int fd = cgroup_open_folder(path);

	if (fd >= 0)
		return fd;
	if (cgroup_mount_point(mount, sizeof(mount)))
		return error_set(
			err, -ENOENT,
			"cannot find the cgroup %s: cgroup v2 is not mounted; mount it, or "
			"name processes instead",
			path);
	snprintf(full, sizeof(full), "%s/%s", mount, path);
	fd = *path ? cgroup_open_folder(full) : -1;
	if (fd < 0)
		return error_set(err, -ENOENT,
				 "there is no cgroup '%s': name a folder under %s, or the path on "
				 "the '0::' line of /proc/PID/cgroup",
				 path, mount);
	return fd;
}

static int for_each_number(const char *folder, int (*visit)(void *context, u32 id), void *context)
{
	DIR *listing = opendir(folder);
	const struct dirent *entry;
	int ret = 0;
	u64 id;

	if (!listing)
		return 0;
	while (!ret && (entry = readdir(listing))) {
		if (text_parse_u64(entry->d_name, 1, INT32_MAX, &id))
			ret = visit(context, (u32)id);
	}
	closedir(listing);
	return ret;
}

static int cgroup_for_each_own(int folder, int (*visit)(void *context, u32 pid), void *context)
{
	int fd = openat(folder, "cgroup.procs", O_RDONLY | O_CLOEXEC), ret = 0;
	FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
	char line[32];
	u64 pid;

	if (!list) {
		if (fd >= 0)
			close(fd);
		return 0;
	}
	/* A process outside this PID namespace is listed as 0. */
	while (!ret && fgets(line, sizeof(line), list)) {
		if (text_parse_u64(line, 1, INT32_MAX, &pid))
			ret = visit(context, (u32)pid);
	}
	fclose(list);
	return ret;
}

/* Closes `folder`. Each level holds a descriptor, so their limit bounds the depth. */
static int cgroup_for_each(int folder, int (*visit)(void *context, u32 pid), void *context)
{
	DIR *listing = fdopendir(folder);
	const struct dirent *entry;
	int ret;

	if (!listing) {
		close(folder);
		return 0;
	}
	ret = cgroup_for_each_own(folder, visit, context);
	while (!ret && (entry = readdir(listing))) {
		int child;

		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;
		child = openat(folder, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (child >= 0)
			ret = cgroup_for_each(child, visit, context);
	}
	closedir(listing);
	return ret;
}

int target_for_each_process(const struct target *target, int (*visit)(void *context, u32 pid),
			    void *context, struct ktally_error *err)
{
	int ret = 0;

	if (target->kind == TARGET_MACHINE)
		return for_each_number("/proc", visit, context);
	if (target->kind == TARGET_CGROUP) {
		ret = cgroup_open(target->cgroup, err);
		return ret < 0 ? ret : cgroup_for_each(ret, visit, context);
	}
	for (size_t i = 0; !ret && i < target->pid_count; i++)
		ret = visit(context, target->pids[i]);
	return ret;
}

int process_for_each_thread(u32 pid, int (*visit)(void *context, u32 tid), void *context)
{
	char folder[32];

	snprintf(folder, sizeof(folder), "/proc/%u/task", pid);
	return for_each_number(folder, visit, context);
}
