/* What users, containers and the API server can write, on its way to becoming labels. */
#include <string.h>
#include <unistd.h>

#include "agent/origins/engines.h"
#include "agent/origins/pods.h"
#include "binaries/file.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* Gives the number of pods. It must not depend on how the answer is cut into pieces. */
static size_t read_pods(enum pods_answer answer, const char *text, size_t size, size_t piece)
{
	struct cgroup_place place = { .container_id = ID, .pod_uid = "u" };
	char container[SHORT_NAME];
	struct pod_facts facts;
	struct pod_keys keys;
	struct pods *pods;
	size_t count;
	int ret = 0;

	pod_keys_parse("app", &keys, NULL);
	pods = pods_new(&keys, NULL);
	pods_begin(pods, answer);
	for (size_t at = 0; !ret && at < size; at += piece)
		ret = pods_feed(pods, text + at, MIN_OF(piece, size - at), NULL);
	if (!ret)
		pods_end(pods, NULL);
	pods_find(pods, &place, &facts, container);
	count = pods_count(pods);
	pods_free(pods);
	return count;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *path = strndup((const char *)data, size);
	int fd = file_from_memory(data, size);
	struct container_names names;
	struct cgroup_place place;

	for (const char *rest = path; rest && *rest;)
		rest = cgroup_path_parse(rest, &place);
	docker_read(fd, &(struct engine_search){ ID, &names, size });
	podman_read(fd, &(struct engine_search){ ID, &names, size });
	for (enum pods_answer answer = PODS_LIST; answer <= PODS_WATCH; answer++) {
		if (read_pods(answer, (const char *)data, size, size) !=
		    read_pods(answer, (const char *)data, size, 3))
			abort();
	}
	close(fd);
	free(path);
	return 0;
}
