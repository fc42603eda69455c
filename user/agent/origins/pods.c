#include "agent/origins/pods.h"

#include <pthread.h>
#include <string.h>

#include "agent/origins/json_stream.h"
#include "base/clock.h"

#define HTTP_GONE 410

struct entry {
	struct pod *pod;
	u64 deletion_time; /* 0 while it exists */
	bool listed;	   /* by the list that is being read */
};

struct pods {
	struct pod_keys keys;
	const struct ktally_log *log;

	pthread_mutex_t lock; /* for these two */
	VEC(struct entry) entries;
	u64 changes;

	enum pods_answer answer;
	struct json_stream stream;
	struct ktally_error failure;
	char version[128];
	bool warned_of_size, warned_of_count;
};

struct pods *pods_new(const struct pod_keys *keys, const struct ktally_log *log)
{
	struct pods *pods = calloc(1, sizeof(*pods));

	if (!pods)
		return NULL;
	pods->keys = *keys;
	pods->log = log;
	pthread_mutex_init(&pods->lock, NULL);
	return pods;
}

void pods_free(struct pods *pods)
{
	if (!pods)
		return;
	vec_for_each(entry, &pods->entries)
		free(entry->pod);
	vec_free(&pods->entries);
	json_stream_free(&pods->stream);
	pthread_mutex_destroy(&pods->lock);
	free(pods);
}

/* The pod's own entry, or a new one, or that of the pod that has been deleted for the longest. */
static struct entry *pods_place(struct pods *pods, const char *uid)
{
	struct entry *oldest = NULL;

	vec_for_each(entry, &pods->entries) {
		if (strcmp(entry->pod->uid, uid) == 0)
			return entry;
		if (entry->deletion_time &&
		    (!oldest || entry->deletion_time < oldest->deletion_time))
			oldest = entry;
	}
	if (pods->entries.count == MAX_PODS || vec_push(&pods->entries, (struct entry){ 0 }))
		return oldest;
	return &pods->entries.items[pods->entries.count - 1];
}

static void pods_put(struct pods *pods, const json_t *object, bool deleted)
{
	struct pod *pod = pod_parse(object, &pods->keys), *old = pod;
	struct entry *entry;

	if (!pod)
		return;
	pthread_mutex_lock(&pods->lock);
	entry = pods_place(pods, pod->uid);
	if (entry) {
		old = entry->pod;
		pods->changes += !old || old->container_count != pod->container_count ||
				 memcmp(old, pod, pod_size(pod->container_count)) != 0;
		*entry = (struct entry){ pod, deleted ? clock_ns(CLOCK_MONOTONIC) : 0, true };
	}
	pthread_mutex_unlock(&pods->lock);
	free(old);
	if (!entry && !pods->warned_of_count)
		log_warn(pods->log,
			 "this node has more than %d pods; the others get no labels from the API "
			 "server, and cannot opt out",
			 MAX_PODS);
	pods->warned_of_count |= !entry;
}

/* One such pod must not cost the labels of all the others. */
static int pods_skip_unreadable(struct pods *pods)
{
	if (!pods->warned_of_size)
		log_warn(pods->log,
			 "a pod is malformed, or its metadata and status exceed %d KB; it gets no "
			 "labels from the API server, and cannot opt out",
			 JSON_STREAM_LIMIT >> 10);
	pods->warned_of_size = true;
	return 0;
}

static bool pods_note_version(struct pods *pods, const json_t *object)
{
	const char *version = json_text(json_object_get(object, "metadata"), "resourceVersion");

	if (!*version || strlen(version) >= sizeof(pods->version))
		return false;
	snprintf(pods->version, sizeof(pods->version), "%s", version);
	return true;
}

static int visit_item(void *context, const json_t *object)
{
	if (!object)
		return pods_skip_unreadable(context);
	pods_put(context, object, false);
	return 0;
}

static int visit_event(void *context, const json_t *event)
{
	const json_t *object = json_object_get(event, "object");
	const char *type = json_text(event, "type");
	bool deleted = strcmp(type, "DELETED") == 0;
	struct pods *pods = context;

	if (!event)
		return pods_skip_unreadable(pods);
	if (strcmp(type, "ERROR") == 0) {
		bool gone = json_number_value(json_object_get(object, "code")) == HTTP_GONE;

		return error_set(&pods->failure, gone ? -ESTALE : -EIO,
				 "the watch broke off: %.200s", json_text(object, "message"));
	}
	if (deleted || strcmp(type, "ADDED") == 0 || strcmp(type, "MODIFIED") == 0)
		pods_put(pods, object, deleted);
	/* A BOOKMARK has nothing else. */
	pods_note_version(pods, object);
	return 0;
}

void pods_begin(struct pods *pods, enum pods_answer answer)
{
	/* Most of a pod's bytes are in these. */
	static const char *const pruned[] = { "managedFields", "spec", "conditions", NULL };

	json_stream_free(&pods->stream);
	pods->stream =
		(struct json_stream){ .item_depth = answer == PODS_LIST ? 2 : 0,
				      .pruned_keys = pruned,
				      .visit = answer == PODS_LIST ? visit_item : visit_event,
				      .context = pods };
	pods->answer = answer;
	pods->failure.code = 0;
	pthread_mutex_lock(&pods->lock);
	vec_for_each(entry, &pods->entries)
		entry->listed = false;
	pthread_mutex_unlock(&pods->lock);
}

int pods_feed(struct pods *pods, const char *bytes, size_t size, struct ktally_error *err)
{
	int ret = json_stream_feed(&pods->stream, bytes, size);

	if (!ret)
		return 0;
	return error_set(err, ret, "%s",
			 pods->failure.code ? pods->failure.message
					    : "the answer is not the JSON of pods");
}

int pods_end(struct pods *pods, struct ktally_error *err)
{
	json_t *list;
	bool whole;

	if (pods->answer == PODS_WATCH)
		return 0;
	list = json_stream_envelope(&pods->stream);
	whole = strcmp(json_text(list, "kind"), "PodList") == 0 && pods_note_version(pods, list);
	json_decref(list);
	if (!whole)
		return error_set(err, -EBADMSG, "the answer is not a whole list of pods");
	pthread_mutex_lock(&pods->lock);
	vec_for_each(entry, &pods->entries) {
		if (!entry->listed && !entry->deletion_time)
			entry->deletion_time = clock_ns(CLOCK_MONOTONIC);
	}
	pthread_mutex_unlock(&pods->lock);
	return 0;
}

const char *pods_version(const struct pods *pods)
{
	return pods->version;
}

/* Any pod can claim to stand for a static one, so a pod's own UID comes first. */
static const struct pod *pods_lookup(const struct pods *pods, const char *uid)
{
	const struct entry *mirror = NULL;

	vec_for_each(entry, &pods->entries) {
		if (strcmp(entry->pod->uid, uid) == 0)
			return entry->pod;
		if (strcmp(entry->pod->static_uid, uid) == 0 && (!mirror || mirror->deletion_time))
			mirror = entry;
	}
	return mirror ? mirror->pod : NULL;
}

bool pods_find(struct pods *pods, const struct cgroup_place *place, struct pod_facts *facts,
	       char container[static SHORT_NAME])
{
	const struct pod *pod;

	*container = '\0';
	pthread_mutex_lock(&pods->lock);
	pod = *place->pod_uid ? pods_lookup(pods, place->pod_uid) : NULL;
	if (pod)
		*facts = pod->facts;
	for (size_t i = 0; pod && i < pod->container_count; i++) {
		if (strcmp(pod->containers[i].id, place->container_id) == 0)
			memcpy(container, pod->containers[i].name, SHORT_NAME);
	}
	pthread_mutex_unlock(&pods->lock);
	return pod;
}

void pods_expire(struct pods *pods, u64 time)
{
	size_t kept = 0;

	pthread_mutex_lock(&pods->lock);
	vec_for_each(entry, &pods->entries) {
		if (entry->deletion_time && entry->deletion_time < time)
			free(entry->pod);
		else
			pods->entries.items[kept++] = *entry;
	}
	pods->entries.count = kept;
	pthread_mutex_unlock(&pods->lock);
}

size_t pods_count(struct pods *pods)
{
	size_t count = 0;

	pthread_mutex_lock(&pods->lock);
	vec_for_each(entry, &pods->entries)
		count += !entry->deletion_time;
	pthread_mutex_unlock(&pods->lock);
	return count;
}

u64 pods_changes(struct pods *pods)
{
	u64 changes;

	pthread_mutex_lock(&pods->lock);
	changes = pods->changes;
	pthread_mutex_unlock(&pods->lock);
	return changes;
}
