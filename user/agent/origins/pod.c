#include "agent/origins/pod.h"

#include <ctype.h>
#include <time.h>

#include "agent/origins/json_stream.h"
#include "agent/settings.h"
#include "base/text.h"

#define MAX_CONTAINERS 128
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
/* How long after its scheduled time a CronJob's Job may still make a pod. */
#define MAX_JOB_MINUTES (90L * 24 * 60)

#define set_text(field, text) snprintf(field, sizeof(field), "%s", text)

static int pod_keys_add(struct pod_keys *keys, const char *word, struct ktally_error *err)
{
	struct pod_key *key = &keys->items[keys->count];

	if (keys->count == MAX_POD_LABELS)
		return error_set(err, -EINVAL, "more than %d labels", MAX_POD_LABELS);
	if (word[strspn(word, KEY_CHARACTERS)] || strlen(word) >= sizeof(key->key))
		return error_set(err, -EINVAL, "'%s' is not the key of a Kubernetes label", word);
	set_text(key->key, word);
	snprintf(key->name, sizeof(key->name), "label_%s", word);
	for (char *c = key->name; *c; c++)
		*c = isalnum((u8)*c) ? *c : '_';
	for (const struct pod_key *other = keys->items; other < key; other++) {
		if (strcmp(other->name, key->name) == 0)
			return error_set(err, -EINVAL, "'%s' and '%s' would both be %s; keep one",
					 other->key, key->key, key->name);
	}
	keys->count++;
	return 0;
}

int pod_keys_parse(const char *list, struct pod_keys *keys, struct ktally_error *err)
{
	char words[CONFIG_TEXT], *rest;
	int ret = 0;

	keys->count = 0;
	set_text(words, list);
	for (char *word = strtok_r(words, ", ", &rest); word && !ret;
	     word = strtok_r(NULL, ", ", &rest))
		ret = pod_keys_add(keys, word, err);
	return ret;
}

/* If `name` is STEM-SUFFIX, makes STEM the workload, of that kind. */
static bool set_workload_by_stem(struct pod_facts *facts, const char *kind, const char *name,
				 const char *suffix)
{
	size_t length = strlen(name), tail = strlen(suffix) + 1;

	if (!*suffix || length <= tail || name[length - tail] != '-' ||
	    strcmp(name + length - tail + 1, suffix) != 0)
		return false;
	snprintf(facts->workload, sizeof(facts->workload), "%.*s", (int)(length - tail), name);
	set_text(facts->workload_kind, kind);
	return true;
}

/*
 * A CronJob ends the name of each Job with its scheduled time, in minutes since 1970. Gives those
 * digits, or "". A date such as 20260101 would be a time long before the pod was made.
 */
static const char *scheduled_time(const char *job, const json_t *metadata)
{
	const char *dash = strrchr(job, '-');
	struct tm made = { 0 };
	u64 minutes;

	if (!dash || !text_parse_u64(dash + 1, 0, UINT32_MAX, &minutes) ||
	    !strptime(json_text(metadata, "creationTimestamp"), "%Y-%m-%dT%H:%M:%S", &made))
		return "";
	return llabs(timegm(&made) / 60 - (s64)minutes) <= MAX_JOB_MINUTES ? dash + 1 : "";
}

static const json_t *find_controller(const json_t *metadata)
{
	const json_t *owner;
	size_t i;

	json_array_foreach(json_object_get(metadata, "ownerReferences"), i, owner)
	{
		if (json_is_true(json_object_get(owner, "controller")))
			return owner;
	}
	return NULL;
}

/*
 * The owner of a ReplicaSet or a Job follows from its name. Asking for it would take a request for
 * each, and the right to read them all.
 */
static bool find_owners_owner(const json_t *metadata, const char *kind, const char *owner,
			      struct pod_facts *facts)
{
	const json_t *labels = json_object_get(metadata, "labels");

	if (strcmp(kind, "ReplicaSet") == 0)
		return set_workload_by_stem(facts, "Deployment", owner,
					    json_text(labels, "pod-template-hash")) ||
		       set_workload_by_stem(facts, "Rollout", owner,
					    json_text(labels, "rollouts-pod-template-hash"));
	return strcmp(kind, "Job") == 0 &&
	       set_workload_by_stem(facts, "CronJob", owner, scheduled_time(owner, metadata));
}

static void find_workload(const json_t *metadata, struct pod_facts *facts)
{
	const json_t *controller = find_controller(metadata);
	const char *kind = json_text(controller, "kind"), *owner = json_text(controller, "name");
	bool is_static = strcmp(kind, "Node") == 0; /* and so is named NAME-NODE */

	if (is_static ? set_workload_by_stem(facts, "Pod", facts->name, owner)
		      : find_owners_owner(metadata, kind, owner, facts))
		return;
	set_text(facts->workload, *owner && !is_static ? owner : json_text(metadata, "name"));
	set_text(facts->workload_kind, *owner && !is_static ? kind : "Pod");
}

/* An id is given as RUNTIME://ID. */
static void add_container(struct pod *pod, const char *name, const char *address)
{
	struct pod_container *container = &pod->containers[pod->container_count];
	const char *id = strrchr(address, '/');

	if (!id || strlen(id + 1) != CONTAINER_ID_LENGTH || pod->container_count == MAX_CONTAINERS)
		return;
	set_text(container->id, id + 1);
	set_text(container->name, name);
	pod->container_count++;
}

static void add_containers(struct pod *pod, const json_t *statuses)
{
	const json_t *status;
	size_t i;

	json_array_foreach(statuses, i, status)
	{
		const json_t *before =
			json_object_get(json_object_get(status, "lastState"), "terminated");

		add_container(pod, json_text(status, "name"), json_text(status, "containerID"));
		add_container(pod, json_text(status, "name"), json_text(before, "containerID"));
	}
}

static bool means_no(const char *word)
{
	return !strcasecmp(word, "false") || !strcasecmp(word, "no") || !strcasecmp(word, "off") ||
	       !strcmp(word, "0");
}

struct pod *pod_parse(const json_t *object, const struct pod_keys *keys)
{
	const json_t *metadata = json_object_get(object, "metadata");
	const json_t *annotations = json_object_get(metadata, "annotations");
	const json_t *status = json_object_get(object, "status");
	struct pod *pod = *json_text(metadata, "uid") ? calloc(1, pod_size(MAX_CONTAINERS)) : NULL;

	if (!pod)
		return NULL;
	set_text(pod->uid, json_text(metadata, "uid"));
	set_text(pod->static_uid, json_text(annotations, "kubernetes.io/config.mirror"));
	set_text(pod->facts.namespace, json_text(metadata, "namespace"));
	set_text(pod->facts.name, json_text(metadata, "name"));
	pod->facts.opted_out = means_no(json_text(annotations, OPT_OUT_ANNOTATION));
	for (size_t i = 0; i < keys->count; i++)
		set_text(pod->facts.labels[i],
			 json_text(json_object_get(metadata, "labels"), keys->items[i].key));
	find_workload(metadata, &pod->facts);
	add_containers(pod, json_object_get(status, "containerStatuses"));
	add_containers(pod, json_object_get(status, "initContainerStatuses"));
	add_containers(pod, json_object_get(status, "ephemeralContainerStatuses"));
	return realloc(pod, pod_size(pod->container_count)) ?: pod;
}
