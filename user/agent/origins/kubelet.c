#include "agent/origins/kubelet.h"

#include <limits.h>
#include <string.h>

#include "agent/files.h"
#include "base/clock.h"
#include "binaries/file.h"

#define LOG_SUFFIX ".log"
/* With fewer digits of an id, one container could get the name of another. */
#define MIN_ID_DIGITS 6
/* File times are coarse, so a folder that changed this recently may change again unnoticed. */
#define TIME_GRAIN ((s64)(2 * NS_PER_SEC))

static void folder_free(struct log_folder *folder)
{
	vec_free(&folder->entries);
	arena_free(&folder->arena);
	folder->change_time = 0;
}

void kubelet_free(struct kubelet *kubelet)
{
	folder_free(&kubelet->containers);
	folder_free(&kubelet->pods);
}

static void folder_update(struct log_folder *folder, const char *logs, const char *name)
{
	s64 now = (s64)clock_ns(CLOCK_REALTIME);
	char path[PATH_MAX];
	struct stat status;
	DIR *listing;

	snprintf(path, sizeof(path), "%s/%s", logs, name);
	if (stat(path, &status) || timespec_ns(status.st_ctim) == folder->change_time)
		return;
	folder_free(folder);
	listing = files_list(AT_FDCWD, path);
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		char *copy = arena_strdup(&folder->arena, entry->d_name);

		if (!copy || vec_push(&folder->entries, copy))
			break;
	}
	closedir(listing);
	if (llabs(now - timespec_ns(status.st_ctim)) > TIME_GRAIN)
		folder->change_time = timespec_ns(status.st_ctim);
}

/*
 * The files in containers/ are named POD_NAMESPACE_CONTAINER-ID.log, and names in Kubernetes cannot
 * contain "_". The kubelet keeps a name within NAME_MAX by cutting off what precedes the suffix.
 */
static bool parse_container_log(const char *name, const char *id, struct container_names *names)
{
	const char *dash = strrchr(name, '-'), *suffix = dash ? strchr(dash, '.') : NULL;
	size_t digits = suffix ? (size_t)(suffix - dash - 1) : 0;
	struct container_names found = { 0 };

	if (digits < (strlen(name) == NAME_MAX ? MIN_ID_DIGITS : CONTAINER_ID_LENGTH) ||
	    strncmp(dash + 1, id, digits) != 0 || strcmp(suffix, LOG_SUFFIX) != 0 ||
	    sscanf(name, "%255[^_]_%255[^_]_%255s", found.pod, found.namespace, found.container) !=
		    3 ||
	    !strchr(found.container, '-'))
		return false;
	*strrchr(found.container, '-') = '\0';
	if (digits < CONTAINER_ID_LENGTH && *names->pod && strcmp(names->pod, found.pod) != 0)
		return false;
	*names = found;
	return true;
}

/*
 * The folders in pods/ are named NAMESPACE_POD_UID. They give names to a pod's sandbox, and to a
 * container that has no log yet.
 */
static bool parse_pod_folder(const char *name, const char *uid, struct container_names *names)
{
	const char *mark = strrchr(name, '_');

	return mark && strcmp(mark + 1, uid) == 0 && mark != strchr(name, '_') &&
	       sscanf(name, "%255[^_]_%255[^_]", names->namespace, names->pod) == 2;
}

void kubelet_find(struct kubelet *kubelet, const char *logs, const struct cgroup_place *place,
		  struct container_names *names)
{
	if (!*logs)
		return;
	if (*place->pod_uid && !*names->pod) {
		folder_update(&kubelet->pods, logs, "pods");
		vec_for_each(name, &kubelet->pods.entries) {
			if (parse_pod_folder(*name, place->pod_uid, names))
				break;
		}
	}
	if (!*place->container_id)
		return;
	folder_update(&kubelet->containers, logs, "containers");
	vec_for_each(name, &kubelet->containers.entries) {
		if (parse_container_log(*name, place->container_id, names))
			break;
	}
}
