#include "agent/origins/cgroup_path.h"

#include <stdlib.h>

#include "base/text.h"

#define HEX "0123456789abcdef"

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

/*
 * A container's cgroup is named ID, RUNTIME-ID or SLICE:RUNTIME:ID, and that of its monitor
 * RUNTIME-conmon-ID. Under systemd the name ends in ".scope".
 */
static bool parse_container(const char *part, struct cgroup_place *place)
{
	size_t length = strlen(part) - (ends_with(part, ".scope") ? strlen(".scope") : 0);
	const char *id;

	if (length < CONTAINER_ID_LENGTH)
		return false;
	id = part + length - CONTAINER_ID_LENGTH;
	if (strspn(id, HEX) != CONTAINER_ID_LENGTH || (id > part && !strchr("-:", id[-1])))
		return false;
	place->conmon = strstr(part, "conmon-");
	if (!place->conmon)
		memcpy(place->container_id, id, CONTAINER_ID_LENGTH);
	return true;
}

/*
 * A pod's cgroup is named podUID, or kubepods-CLASS-podUID.slice with "_" in place of each "-" of
 * the UID. The UID of a static pod is 32 digits with no dashes.
 */
static void parse_pod(const char *part, struct cgroup_place *place)
{
	const char *uid = text_starts_with(part, "pod") ? part : strstr(part, "-pod");
	size_t length;

	if (!uid)
		return;
	uid += uid == part ? 3 : 4;
	length = strspn(uid, HEX "-_");
	if (length != 32 && length != POD_UID_LENGTH)
		return;
	snprintf(place->pod_uid, sizeof(place->pod_uid), "%.*s", (int)length, uid);
	for (char *mark = place->pod_uid; (mark = strchr(mark, '_'));)
		*mark = '-';
}

/* Only the first counts, since a user can name the slices below their own. */
static void parse_user(const char *part, struct cgroup_place *place)
{
	unsigned long user;
	char *end;

	if (place->user || !text_starts_with(part, "user-"))
		return;
	user = strtoul(part + strlen("user-"), &end, 10);
	if (user <= UINT32_MAX && strcmp(end, ".slice") == 0)
		place->user = (u32)user;
}

const char *cgroup_path_parse(const char *path, struct cgroup_place *place)
{
	memset(place, 0, sizeof(*place));
	while (*path) {
		size_t length = strcspn(path, "/");
		char part[ORIGIN_TEXT];

		snprintf(part, sizeof(part), "%.*s", (int)length, path);
		path += length ?: 1;
		if (ends_with(part, ".service") || ends_with(part, ".scope"))
			memcpy(place->unit, part, strlen(part) + 1);
		parse_user(part, place);
		parse_pod(part, place);
		if (parse_container(part, place))
			break;
	}
	return path;
}
