#include "capture/cgroups.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "binaries/file.h"
#include "capture/procfs.h"
#include "capture/target.h"

#define FILEID_KERNFS 0xfe
#define CONTAINER_ID_LENGTH 64

/* In the order of preference. systemd gives each service a cgroup under the first two. */
static const char *const v1_controllers[] = {
	[V1_PIDS] = "pids",
	[V1_MEMORY] = "memory",
	[V1_CPUACCT] = "cpuacct",
};

struct hierarchy {
	const char *controller; /* NULL for cgroup v2 */
	int root;		/* -1 if it is not mounted */
	char mount[PATH_MAX];
};

struct cgroup_names {
	struct queue *queue;
	struct map known; /* id to the sweep in which it was last noted */
	u64 sweep;
	struct hierarchy v2, v1;
};

int cgroups_choose_v1(const char *own, enum v1_controller *controller, struct ktally_error *err)
{
	for (*controller = V1_PIDS; *controller < ARRAY_SIZE(v1_controllers); ++*controller) {
		if (procfs_cgroup_line(own, v1_controllers[*controller]))
			return 0;
	}
	*controller = V1_NONE;
	if (procfs_cgroup_line(own, NULL))
		return 0;
	return error_set(
		err, -ENOENT,
		"this machine uses neither cgroup v2 nor the v1 controllers pids, memory or "
		"cpuacct; mount one of them");
}

static void hierarchy_open(struct hierarchy *hierarchy)
{
	if (!cgroup_find_mount(hierarchy->controller, hierarchy->mount, sizeof(hierarchy->mount)))
		hierarchy->root = open(hierarchy->mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct cgroup_names *cgroup_names_new(struct queue *queue, enum v1_controller controller)
{
	struct cgroup_names *names = calloc(1, sizeof(*names));

	if (!names)
		return NULL;
	names->queue = queue;
	names->v2.root = names->v1.root = -1;
	names->v1.controller = v1_controllers[controller];
	hierarchy_open(&names->v2);
	if (controller)
		hierarchy_open(&names->v1);
	return names;
}

void cgroup_names_free(struct cgroup_names *names)
{
	if (!names)
		return;
	file_close(&names->v2.root);
	file_close(&names->v1.root);
	map_free(&names->known);
	free(names);
}

/* A cgroup's id is also its file handle. Opening that needs CAP_DAC_READ_SEARCH. */
static int open_by_id(const struct hierarchy *hierarchy, u64 id)
{
	union {
		struct file_handle head;
		u8 bytes[sizeof(struct file_handle) + sizeof(id)];
	} handle = { .head = { .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS } };
	int fd;

	if (hierarchy->root < 0)
		return -EBADF;
	memcpy(handle.bytes + sizeof(handle.head), &id, sizeof(id));
	fd = open_by_handle_at(hierarchy->root, &handle.head, O_PATH | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* Works only if the cgroup is visible in our mount. */
static char *path_by_handle(const struct hierarchy *hierarchy, u64 id)
{
	size_t prefix = strlen(hierarchy->mount);
	int fd = open_by_id(hierarchy, id);
	char link[32], path[PATH_MAX];
	ssize_t length;

	if (fd < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	length = readlink(link, path, sizeof(path));
	close(fd);
	if (length < (ssize_t)prefix || memcmp(path, hierarchy->mount, prefix) != 0)
		return NULL;
	return (size_t)length == prefix ? strdup("/")
					: strndup(path + prefix, (size_t)length - prefix);
}

/*
 * The thread may have changed its cgroup since the sample, so its path is checked against the id.
 * If our mount does not show that path, there is no way to check, and the path is accepted.
 */
static char *path_by_thread(const struct hierarchy *hierarchy, u64 id, u32 pid, u32 tid)
{
	char *path = procfs_cgroup(pid, tid, hierarchy->controller);
	struct stat status;

	if (path && hierarchy->root >= 0 && !text_starts_with(path, "/..") &&
	    fstatat(hierarchy->root, path + 1, &status, AT_EMPTY_PATH) == 0 &&
	    (u32)status.st_ino != (u32)id) {
		free(path);
		return NULL;
	}
	return path;
}

static char *hierarchy_path(const struct hierarchy *hierarchy, u64 id, u32 pid, u32 tid)
{
	char *path = path_by_handle(hierarchy, id) ?: path_by_thread(hierarchy, id, pid, tid);

	return path || id != ROOT_CGROUP_ID ? path : strdup("/");
}

static size_t count_container_ids(const char *path)
{
	size_t count = 0;

	while (*path) {
		size_t digits = strspn(path, "0123456789abcdef");

		count += digits == CONTAINER_ID_LENGTH;
		path += digits ?: 1;
	}
	return count;
}

/*
 * Where both versions are mounted, systemd keeps up both, but a container runtime may move its
 * containers in v1 alone.
 */
char *cgroup_names_find(const struct cgroup_names *names, u64 id, u32 pid, u32 tid)
{
	char *v1, *v2;
	bool use_v1;

	if (!names->v1.controller || !(id >> 32))
		return hierarchy_path(&names->v2, id, pid, tid);
	v1 = hierarchy_path(&names->v1, id >> 32, pid, tid);
	if ((u32)id == ROOT_CGROUP_ID)
		return v1;
	v2 = hierarchy_path(&names->v2, (u32)id, pid, tid);
	use_v1 = v1 && (!v2 || count_container_ids(v1) > count_container_ids(v2));
	free(use_v1 ? v2 : v1);
	return use_v1 ? v1 : v2;
}

/* Gives 0 if the cgroup exists, -ESTALE if it is removed, or why there is no telling. */
static int hierarchy_probe(const struct hierarchy *hierarchy, u64 id)
{
	int fd = open_by_id(hierarchy, id);

	if (fd >= 0)
		close(fd);
	return MIN_OF(fd, 0);
}

static bool hierarchy_shows(const struct hierarchy *hierarchy, u64 id, const char *path)
{
	struct stat status;

	return fstatat(hierarchy->root, path + 1, &status, AT_EMPTY_PATH) == 0 &&
	       (u32)status.st_ino == (u32)id;
}

bool cgroup_names_is_removed(const struct cgroup_names *names, u64 id, const char *path)
{
	bool is_pair = names->v1.controller && id >> 32;
	int v2 = hierarchy_probe(&names->v2, is_pair ? (u32)id : id);
	int v1 = is_pair ? hierarchy_probe(&names->v1, id >> 32) : 0;

	/* The systemd unit forbids file handles, since they would get past its read-only mounts. */
	if (v2 == -EPERM || v1 == -EPERM)
		return !hierarchy_shows(&names->v2, id, path) &&
		       !hierarchy_shows(&names->v1, id >> 32, path);
	return v2 == -ESTALE || v1 == -ESTALE;
}

int cgroup_names_note(struct cgroup_names *names, u64 id, u32 pid, u32 tid, u64 time,
		      struct ktally_error *err)
{
	struct event event = { .type = EVENT_CGROUP, .time = time, .cgroup.id = id };
	struct map_entry *entry = map_find(&names->known, id);
	char *path;
	int ret = 0;

	if (!entry) {
		path = cgroup_names_find(names, id, pid, tid);
		if (!path)
			return 0;
		event.cgroup.path = path;
		ret = queue_push(names->queue, &event, err);
		free(path);
		entry = map_insert(&names->known, id);
	}
	if (!entry)
		return error_no_memory(err);
	entry->value = names->sweep;
	return ret;
}

int cgroup_names_sweep(struct cgroup_names *names, u64 time, struct ktally_error *err)
{
	struct event event = { .type = EVENT_CGROUP, .time = time };
	VEC(u64) unused = { 0 };
	int ret = 0;

	map_for_each(entry, &names->known) {
		if (entry->value + 1 < names->sweep && vec_push(&unused, entry->key))
			break;
	}
	for (size_t i = 0; !ret && i < unused.count; i++) {
		event.cgroup.id = unused.items[i];
		map_remove(&names->known, event.cgroup.id);
		ret = queue_push(names->queue, &event, err);
	}
	vec_free(&unused);
	names->sweep++;
	return ret;
}
