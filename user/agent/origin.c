#include "agent/origin.h"

#include <stdio.h>
#include <string.h>

#include "agent/origins/engines.h"
#include "base/clock.h"
#include "base/hash.h"

/* Docker and Podman write their files before a container starts, so a miss is likely to last. */
#define ENGINE_RETRY (60 * NS_PER_SEC)
#define MAX_KNOWN 4096

struct known {
	char container_id[CONTAINER_ID_LENGTH + 1], pod_uid[POD_UID_LENGTH + 1];
	struct container_names names;
	u64 use_time, engine_time;
};

void origins_free(struct origins *origins)
{
	map_for_each(entry, &origins->known)
		free(entry->pointer);
	map_free(&origins->known);
	kubelet_free(&origins->kubelet);
}

static void origins_forget(struct origins *origins, u64 time)
{
	VEC(u64) unused = { 0 };

	map_for_each(entry, &origins->known) {
		const struct known *known = entry->pointer;

		if (known->use_time < time && vec_push(&unused, entry->key))
			break;
	}
	vec_for_each(key, &unused) {
		free(map_get(&origins->known, *key));
		map_remove(&origins->known, *key);
	}
	vec_free(&unused);
}

void origins_expire(struct origins *origins, u64 time)
{
	origins_forget(origins, time);
	if (origins->pods)
		pods_expire(origins->pods, time);
}

/* NULL if memory has run out. */
static struct known *origins_recall(struct origins *origins, const struct cgroup_place *place)
{
	u64 key = hash_bytes(hash_bytes(0, place->container_id, strlen(place->container_id)),
			     place->pod_uid, strlen(place->pod_uid));
	struct known *known = map_get(&origins->known, key);
	struct map_entry *entry;

	if (!known) {
		if (origins->known.count >= MAX_KNOWN)
			origins_forget(origins, UINT64_MAX);
		known = calloc(1, sizeof(*known));
		entry = known ? map_insert(&origins->known, key) : NULL;
		if (!entry) {
			free(known);
			return NULL;
		}
		entry->pointer = known;
	}
	if (strcmp(known->container_id, place->container_id) != 0 ||
	    strcmp(known->pod_uid, place->pod_uid) != 0) {
		memset(known, 0, sizeof(*known));
		memcpy(known->container_id, place->container_id, sizeof(known->container_id));
		memcpy(known->pod_uid, place->pod_uid, sizeof(known->pod_uid));
	}
	known->use_time = clock_ns(CLOCK_MONOTONIC);
	return known;
}

static void origins_read_files(struct origins *origins, struct origin *origin)
{
	const struct cgroup_place *place = &origin->place;
	struct known *known = origins_recall(origins, place);

	if (!known)
		return;
	if (!*known->names.container)
		kubelet_find(&origins->kubelet, origins->config->kubelet_logs, place,
			     &known->names);
	if (!*known->names.container && !*place->pod_uid && known->use_time >= known->engine_time) {
		engines_find(origins->config, place, &known->names);
		known->engine_time = known->use_time + ENGINE_RETRY;
	}
	origin->names = known->names;
}

/* Returns the part of the path that lies inside its first container. */
static const char *origins_find_outermost(struct origins *origins, const char *cgroup,
					  struct origin *origin)
{
	struct container_names *names = &origin->names;
	char container[SHORT_NAME] = "";
	const char *rest;

	memset(origin, 0, sizeof(*origin));
	rest = cgroup_path_parse(cgroup, &origin->place);
	origin->in_pod = *origin->place.pod_uid;
	origin->has_pod =
		origins->pods && pods_find(origins->pods, &origin->place, &origin->pod, container);
	if (!*container && (origin->in_pod || *origin->place.container_id))
		origins_read_files(origins, origin);
	if (origin->has_pod) {
		snprintf(names->namespace, sizeof(names->namespace), "%s", origin->pod.namespace);
		snprintf(names->pod, sizeof(names->pod), "%s", origin->pod.name);
	}
	if (*container)
		snprintf(names->container, sizeof(names->container), "%s", container);
	return rest;
}

/*
 * A node of kind is a container with pods inside. But any container can make cgroups that look like
 * those. So they count only if our kubelet or API server knows the pod, and none that holds it.
 */
void origins_find(struct origins *origins, const char *cgroup, struct origin *origin)
{
	const char *rest = origins_find_outermost(origins, cgroup, origin);
	struct origin inner;

	while (*rest && !*origin->names.pod) {
		const char *start = rest;

		rest = cgroup_path_parse(start, &inner.place);
		if (!*inner.place.pod_uid)
			continue;
		origins_find_outermost(origins, start, &inner);
		if (*inner.names.pod)
			*origin = inner;
		origin->in_pod = true;
	}
}
