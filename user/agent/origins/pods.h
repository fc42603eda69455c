/*
 * This node's pods, as the API server's answers describe them. One thread feeds it those answers,
 * and any may ask it.
 */
#pragma once

#include "agent/origins/pod.h"

#define MAX_PODS 2048

struct pods;

struct pods *pods_new(const struct pod_keys *keys, const struct ktally_log *log);
void pods_free(struct pods *pods);

enum pods_answer {
	PODS_LIST,
	PODS_WATCH,
};

/*
 * An answer is fed between these two calls. Both of the others fail with -ESTALE if the server says
 * that the pods must be listed again.
 */
void pods_begin(struct pods *pods, enum pods_answer answer);
int pods_feed(struct pods *pods, const char *bytes, size_t size, struct ktally_error *err);
int pods_end(struct pods *pods, struct ktally_error *err);

/* The resource version at which a watch goes on. Only for the thread that feeds. */
const char *pods_version(const struct pods *pods);

/*
 * Finds the pod whose cgroup has this UID, and the name of one of its containers, or "". A deleted
 * pod is still found for a while, since its last samples have yet to be labelled.
 */
bool pods_find(struct pods *pods, const struct cgroup_place *place, struct pod_facts *facts,
	       char container[static SHORT_NAME]);
/* Forgets the pods that were deleted before this MONOTONIC time. */
void pods_expire(struct pods *pods, u64 time);

/* Those that are not deleted. */
size_t pods_count(struct pods *pods);
/* Goes up whenever an answer of pods_find() may have changed. */
u64 pods_changes(struct pods *pods);
