#include "capture/cgroups.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "capture/procfs.h"
#include "capture/target.h"

#define FILEID_KERNFS 0xfe

struct cgroup_names {
	struct queue *queue;
	struct map known; /* id to the sweep in which it was last noted */
	u64 sweep;
	int root; /* -1 if cgroup v2 is not mounted */
	char mount[PATH_MAX];
};

struct cgroup_names *cgroup_names_new(struct queue *queue)
{
	struct cgroup_names *names = calloc(1, sizeof(*names));

	if (!names)
		return NULL;
	names->queue = queue;
	names->root = cgroup_mount_point(names->mount, sizeof(names->mount))
			      ? -1
			      : open(names->mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return names;
}

void cgroup_names_free(struct cgroup_names *names)
{
	if (!names)
		return;
	if (names->root >= 0)
		close(names->root);
	map_free(&names->known);
	free(names);
}

/* A cgroup's id is its file handle. This needs CAP_DAC_READ_SEARCH, and the cgroup in the mount. */
static char *path_by_handle(const struct cgroup_names *names, u64 id)
{
	union {
		struct file_handle head;
		u8 bytes[sizeof(struct file_handle) + sizeof(id)];
	} handle = { .head = { .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS } };
	size_t prefix = strlen(names->mount);
	char link[32], path[PATH_MAX];
	ssize_t length;
	int fd;

	memcpy(handle.bytes + sizeof(handle.head), &id, sizeof(id));
	fd = names->root < 0 ? -1
			     : open_by_handle_at(names->root, &handle.head, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	length = readlink(link, path, sizeof(path));
	close(fd);
	if (length < (ssize_t)prefix || memcmp(path, names->mount, prefix) != 0)
		return NULL;
	return (size_t)length == prefix ? strdup("/")
					: strndup(path + prefix, (size_t)length - prefix);
}

/* The thread may have moved on since. Where the mount does not show its cgroup, it is believed. */
static char *path_by_thread(const struct cgroup_names *names, u64 id, u32 pid, u32 tid)
{
	char *path = procfs_cgroup(pid, tid);
	struct stat status;

	if (path && names->root >= 0 && strncmp(path, "/..", 3) != 0 &&
	    fstatat(names->root, path + 1, &status, AT_EMPTY_PATH) == 0 && status.st_ino != id) {
		free(path);
		return NULL;
	}
	return path;
}

int cgroup_names_note(struct cgroup_names *names, u64 id, u32 pid, u32 tid, u64 time,
		      struct ktally_error *err)
{
	struct event event = { .type = EVENT_CGROUP, .time = time, .cgroup.id = id };
	struct map_entry *entry = map_find(&names->known, id);
	char *path;
	int ret = 0;

	if (!entry) {
		path = path_by_handle(names, id) ?: path_by_thread(names, id, pid, tid);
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
