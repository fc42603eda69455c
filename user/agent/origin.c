#include "agent/origin.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "agent/files.h"

#define HEX "0123456789abcdef"
#define ID_LENGTH 64

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

/* ID or RUNTIME-ID, with ".scope" under systemd; or SLICE:RUNTIME:ID. */
static bool parse_container(const char *part, struct origin *origin)
{
	size_t length = strlen(part) - (ends_with(part, ".scope") ? strlen(".scope") : 0);
	const char *id;

	/* conmon watches a container from outside, under the same id. */
	if (length < ID_LENGTH || strstr(part, "conmon"))
		return false;
	id = part + length - ID_LENGTH;
	if (strspn(id, HEX) != ID_LENGTH || (id > part && !strchr("-:", id[-1])))
		return false;
	memcpy(origin->container_id, id, ID_LENGTH);
	return true;
}

/* podUID, or kubepods-CLASS-podUID.slice with "_" for "-". A static pod's is 32 digits. */
static void parse_pod(const char *part, struct origin *origin)
{
	const char *uid = strncmp(part, "pod", 3) == 0 ? part : strstr(part, "-pod");
	size_t length;

	if (!uid)
		return;
	uid += uid == part ? 3 : 4;
	length = strspn(uid, HEX "-_");
	if (length != 32 && length != 36)
		return;
	snprintf(origin->pod_uid, sizeof(origin->pod_uid), "%.*s", (int)length, uid);
	for (char *mark = origin->pod_uid; (mark = strchr(mark, '_'));)
		*mark = '-';
}

static void parse_cgroup(const char *cgroup, struct origin *origin)
{
	char path[PATH_MAX], *rest;

	snprintf(path, sizeof(path), "%s", cgroup);
	for (char *part = strtok_r(path, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
		if (ends_with(part, ".service") || ends_with(part, ".scope"))
			snprintf(origin->unit, sizeof(origin->unit), "%s", part);
		parse_pod(part, origin);
		/* What lies below a container is named by that container, and proves nothing. */
		if (parse_container(part, origin))
			break;
	}
}

static void kubelet_list(struct kubelet *kubelet, const char *name,
			 __typeof__(kubelet->pods) *names)
{
	char path[PATH_MAX];
	DIR *folder;

	snprintf(path, sizeof(path), "%s/%s", kubelet->logs, name);
	folder = files_list(AT_FDCWD, path);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		char *copy = arena_strdup(&kubelet->arena, entry->d_name);

		if (!copy || vec_push(names, copy))
			break;
	}
	closedir(folder);
}

void kubelet_free(struct kubelet *kubelet)
{
	vec_free(&kubelet->containers);
	vec_free(&kubelet->pods);
	arena_free(&kubelet->arena);
}

/* containers/ has POD_NAMESPACE_CONTAINER-ID.log. No name in Kubernetes holds a "_". */
static bool kubelet_name_container(struct kubelet *kubelet, struct origin *origin)
{
	char suffix[ID_LENGTH + 8];

	snprintf(suffix, sizeof(suffix), "-%s.log", origin->container_id);
	vec_for_each(name, &kubelet->containers) {
		if (ends_with(*name, suffix) &&
		    sscanf(*name, "%255[^_]_%255[^_]_%255s", origin->pod, origin->namespace,
			   origin->container) == 3 &&
		    ends_with(origin->container, suffix)) {
			origin->container[strlen(origin->container) - strlen(suffix)] = '\0';
			return true;
		}
	}
	*origin->pod = *origin->namespace = *origin->container = '\0';
	return false;
}

/* pods/ has NAMESPACE_POD_UID, which serves for the sandbox and for a container with no log yet. */
static void kubelet_name_pod(struct kubelet *kubelet, struct origin *origin)
{
	char suffix[40];

	snprintf(suffix, sizeof(suffix), "_%s", origin->pod_uid);
	vec_for_each(name, &kubelet->pods) {
		if (ends_with(*name, suffix) &&
		    sscanf(*name, "%255[^_]_%255[^_]", origin->namespace, origin->pod) == 2)
			return;
	}
}

void origin_find(const char *cgroup, struct kubelet *kubelet, struct origin *origin)
{
	memset(origin, 0, sizeof(*origin));
	parse_cgroup(cgroup, origin);
	if (!*kubelet->logs || (!*origin->pod_uid && !*origin->container_id))
		return;
	if (!kubelet->listed) {
		kubelet_list(kubelet, "containers", &kubelet->containers);
		kubelet_list(kubelet, "pods", &kubelet->pods);
		kubelet->listed = true;
	}
	if (!kubelet_name_container(kubelet, origin) && *origin->pod_uid)
		kubelet_name_pod(kubelet, origin);
}
