/* What the agent keeps of a Pod object of the Kubernetes API. */
#pragma once

#include <jansson.h>

#include "agent/origins/cgroup_path.h"
#include "base/error.h"

#define OPT_OUT_ANNOTATION "ktally/profile"
#define MAX_POD_LABELS 8
/* For a namespace, a container, a kind and the value of a label. */
#define SHORT_NAME 64
/* A label's key is at most a domain, a slash and a short name. */
#define POD_KEY_TEXT 320

/* The keys of the pod labels that samples carry, and the names that they have there. */
struct pod_keys {
	size_t count;
	struct pod_key {
		char key[POD_KEY_TEXT], name[POD_KEY_TEXT + 8];
	} items[MAX_POD_LABELS];
};

/* Reads the setting pod_labels. */
int pod_keys_parse(const char *list, struct pod_keys *keys, struct ktally_error *err);

struct pod_facts {
	char namespace[SHORT_NAME], name[ORIGIN_TEXT];
	char workload[ORIGIN_TEXT], workload_kind[SHORT_NAME];
	char labels[MAX_POD_LABELS][SHORT_NAME]; /* in the order of the keys */
	bool opted_out;
};

/* Unused bytes are zeroes, so two pods can be compared with memcmp(). */
struct pod {
	char uid[POD_UID_LENGTH + 1];
	char static_uid[POD_UID_LENGTH + 1]; /* of a static pod: the one that its cgroup has */
	struct pod_facts facts;
	u8 container_count;
	struct pod_container {
		char id[CONTAINER_ID_LENGTH + 1], name[SHORT_NAME];
	} containers[];
};

/* NULL if the object is no pod, or memory has run out. The caller frees it. */
struct pod *pod_parse(const json_t *object, const struct pod_keys *keys);

static inline size_t pod_size(size_t container_count)
{
	return sizeof(struct pod) + container_count * sizeof(struct pod_container);
}
