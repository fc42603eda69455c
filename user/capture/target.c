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

#include "base/map.h"
#include "base/proc.h"
#include "base/text.h"
#include "capture/users.h"

/* A family may grow faster than it can be listed. */
#define MAX_FAMILY_PASSES 8

int cgroup_find_mount(const char *controller, char *path, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char buffer[2 * PATH_MAX];
	struct mntent mount;
	int ret = -ENOENT;

	if (!mounts)
		return ret;
	while (ret && getmntent_r(mounts, &mount, buffer, sizeof(buffer))) {
		if (strcmp(mount.mnt_type, controller ? "cgroup" : "cgroup2") == 0 &&
		    (!controller || hasmntopt(&mount, controller))) {
			snprintf(path, size, "%s", mount.mnt_dir);
			ret = 0;
		}
	}
	endmntent(mounts);
	return ret;
}

int cgroup_mount_point(char *path, size_t size)
{
	return cgroup_find_mount(NULL, path, size);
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

/* Closes `folder`. Each level keeps a descriptor open, so `ulimit -n` limits the recursion. */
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

bool process_read_name(u32 pid, char name[PROCESS_NAME_SIZE])
{
	char shown[80];

	if (!proc_read(pid, "comm", shown, sizeof(shown)))
		return false;
	/* /proc adds to the name of a kernel worker what it is working on. */
	if (text_starts_with(shown, "kworker/") && !text_starts_with(shown, "kworker/R-"))
		shown[strcspn(shown, "+-")] = '\0';
	snprintf(name, PROCESS_NAME_SIZE, "%.*s", PROCESS_NAME_SIZE - 1, shown);
	return true;
}

struct visitor {
	const struct target *target;
	int (*visit)(void *context, u32 id);
	void *context;
};

static int visit_if_trait_fits(void *context, u32 pid)
{
	const struct visitor *visitor = context;
	const struct target *target = visitor->target;
	char name[PROCESS_NAME_SIZE];
	bool fits = target->kind == TARGET_USER ? user_has_process(target->uid, pid)
						: process_read_name(pid, name) &&
							  name_pattern_matches(target->name, name);

	return fits && pid != (u32)getpid() ? visitor->visit(visitor->context, pid) : 0;
}

struct family {
	struct visitor visitor;
	struct map parents; /* of every process that has been listed */
	struct map members;
	struct ktally_error *err;
};

static int family_note_parent(void *context, u32 pid)
{
	struct family *family = context;
	struct proc_stat stat;
	struct map_entry *entry;

	if (map_find(&family->parents, pid) || pid == (u32)getpid() || !proc_read_stat(pid, &stat))
		return 0;
	entry = map_insert(&family->parents, pid);
	if (!entry)
		return error_no_memory(family->err);
	entry->value = stat.parent;
	return 0;
}

static int family_add(struct family *family, u32 pid)
{
	if (map_find(&family->members, pid))
		return 0;
	if (!map_insert(&family->members, pid))
		return error_no_memory(family->err);
	return family->visitor.visit(family->visitor.context, pid);
}

static int family_add_listed(struct family *family)
{
	size_t before = 0;
	int ret = 0;

	while (!ret && before != family->members.count) {
		before = family->members.count;
		map_for_each(process, &family->parents) {
			if (!ret && map_find(&family->members, process->value))
				ret = family_add(family, (u32)process->key);
		}
	}
	return ret;
}

/*
 * A visit usually makes the kernel follow the process's later children. It may fork between the
 * listing and the visit, so /proc is listed again until there is nobody new.
 */
static int family_for_each(const struct visitor *visitor, struct ktally_error *err)
{
	const struct target *target = visitor->target;
	struct family family = { .visitor = *visitor, .err = err };
	size_t before = 0;
	int ret = 0;

	for (size_t i = 0; !ret && i < target->pid_count; i++)
		ret = family_add(&family, target->pids[i]);
	for (int pass = 0; !ret && pass < MAX_FAMILY_PASSES && before != family.members.count;
	     pass++) {
		before = family.members.count;
		ret = for_each_number("/proc", family_note_parent, &family)
			      ?: family_add_listed(&family);
	}
	map_free(&family.parents);
	map_free(&family.members);
	return ret;
}

int target_for_each_process(const struct target *target, int (*visit)(void *context, u32 pid),
			    void *context, struct ktally_error *err)
{
	struct visitor visitor = { target, visit, context };
	int ret = 0;

	if (target->kind == TARGET_MACHINE)
		return for_each_number("/proc", visit, context);
	if (target_is_by_trait(target))
		return for_each_number("/proc", visit_if_trait_fits, &visitor);
	if (target->kind == TARGET_CGROUP) {
		ret = cgroup_open(target->cgroup, err);
		return ret < 0 ? ret : cgroup_for_each(ret, visit, context);
	}
	if (target->descendants)
		return family_for_each(&visitor, err);
	for (size_t i = 0; !ret && i < target->pid_count; i++)
		ret = visit(context, target->pids[i]);
	return ret;
}

bool target_names_thread(const struct target *target, u32 tid)
{
	for (size_t i = 0; target->kind == TARGET_THREADS && i < target->pid_count; i++) {
		if (target->tids[i] == tid)
			return true;
	}
	return false;
}

static int visit_threads(void *context, u32 pid)
{
	const struct visitor *visitor = context;

	return process_for_each_thread(pid, visitor->visit, visitor->context);
}

int target_for_each_thread(const struct target *target, int (*visit)(void *context, u32 tid),
			   void *context, struct ktally_error *err)
{
	struct visitor visitor = { target, visit, context };
	int ret = 0;

	if (target->kind != TARGET_THREADS)
		return target_for_each_process(target, visit_threads, &visitor, err);
	for (size_t i = 0; !ret && i < target->pid_count; i++)
		ret = visit(context, target->tids[i]);
	return ret;
}

int process_for_each_thread(u32 pid, int (*visit)(void *context, u32 tid), void *context)
{
	char folder[32];

	snprintf(folder, sizeof(folder), "/proc/%u/task", pid);
	return for_each_number(folder, visit, context);
}
