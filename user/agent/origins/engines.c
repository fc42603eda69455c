#include "agent/origins/engines.h"

#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "agent/files.h"
#include "agent/origins/json_stream.h"
#include "base/text.h"
#include "binaries/file.h"

/*
 * Podman's list has less than 1 KB for each container. Any user can have a home searched, as often
 * as they make a cgroup, so less is read there.
 */
#define SYSTEM_BYTES (4 << 20)
#define HOME_BYTES (256 << 10)
#define FOUND 1

static bool search_file(int fd, struct json_stream *stream)
{
	struct engine_search *search = stream->context;
	char bytes[16384];
	ssize_t size;
	int ret = 0;

	for (off_t offset = 0; !ret && search->bytes_left; offset += size) {
		size = pread(fd, bytes, MIN_OF(sizeof(bytes), search->bytes_left), offset);
		if (size <= 0)
			break;
		search->bytes_left -= (size_t)size;
		ret = json_stream_feed(stream, bytes, (size_t)size);
	}
	json_stream_free(stream);
	return ret == FOUND;
}

static void set_name(char field[static ORIGIN_TEXT], const char *text)
{
	snprintf(field, ORIGIN_TEXT, "%s", text);
}

static int visit_docker_container(void *context, const json_t *container)
{
	const json_t *labels = json_object_get(json_object_get(container, "Config"), "Labels");
	const char *name = json_text(container, "Name");
	const char *project = json_text(labels, "com.docker.stack.namespace");
	const char *service = json_text(labels, "com.docker.swarm.service.name");
	struct engine_search *search = context;

	if (strcmp(json_text(container, "ID"), search->id) != 0)
		return -ENOENT;
	/* Swarm comes first, because containers inherit the Compose labels of their image. */
	if (!*service) {
		project = json_text(labels, "com.docker.compose.project");
		service = json_text(labels, "com.docker.compose.service");
		if (!*json_text(labels, "com.docker.compose.oneoff"))
			project = service = "";
	} else if (text_starts_with(service, project) && service[strlen(project)] == '_') {
		service += strlen(project) + 1;
	}
	set_name(search->names->container, name + (*name == '/'));
	set_name(search->names->compose_project, project);
	set_name(search->names->compose_service, service);
	return FOUND;
}

bool docker_read(int fd, struct engine_search *search)
{
	static const char *const pruned[] = { "Env", "State", "NetworkSettings", "MountPoints",
					      NULL };

	return search_file(fd, &(struct json_stream){ .pruned_keys = pruned,
						      .visit = visit_docker_container,
						      .context = search });
}

static int visit_podman_container(void *context, const json_t *container)
{
	const json_t *name = json_array_get(json_object_get(container, "names"), 0);
	struct engine_search *search = context;

	if (strcmp(json_text(container, "id"), search->id) != 0 || !json_is_string(name))
		return 0;
	set_name(search->names->container, json_string_value(name));
	return FOUND;
}

bool podman_read(int fd, struct engine_search *search)
{
	return search_file(fd, &(struct json_stream){ .item_depth = 1,
						      .visit = visit_podman_container,
						      .context = search });
}

static bool read_file(int folder, const char *path, __typeof__(docker_read) *read_names,
		      struct engine_search *search)
{
	struct stat status;
	int fd = file_open(folder, path, &status);
	bool found = fd >= 0 && read_names(fd, search);

	file_close(&fd);
	return found;
}

static bool search_docker(int folder, struct engine_search *search)
{
	char path[128];

	snprintf(path, sizeof(path), "containers/%s/config.v2.json", search->id);
	return read_file(folder, path, docker_read, search);
}

/* Each storage driver has a folder. Containers that are removed at their end are "volatile". */
static bool search_podman(int folder, struct engine_search *search)
{
	static const char *const drivers[] = { "overlay", "btrfs", "zfs", "vfs" };
	char path[64];

	for (size_t i = 0; i < 2 * ARRAY_SIZE(drivers); i++) {
		snprintf(path, sizeof(path), "%s-containers/%scontainers.json", drivers[i / 2],
			 i % 2 ? "volatile-" : "");
		if (read_file(folder, path, podman_read, search))
			return true;
	}
	return false;
}

/* Not by getpwuid(), which may wait for a directory server while samples pile up. */
static int find_home(u32 user)
{
	FILE *users = user ? files_open("/etc/passwd") : NULL;
	struct passwd entry, *found;
	int home = -ENOENT;
	char buffer[4096];

	if (!users)
		return home;
	while (home < 0 && !fgetpwent_r(users, &entry, buffer, sizeof(buffer), &found)) {
		if (entry.pw_uid == user)
			home = file_find_folder(OWN_ROOT, entry.pw_dir);
	}
	fclose(users);
	return home;
}

/* No link in a user's home can lead out of it. */
static int find_folder(const char *path, u32 user)
{
	int home, folder;

	if (!text_starts_with(path, "~/"))
		return file_find_folder(OWN_ROOT, path);
	home = find_home(user);
	folder = home < 0 ? home : file_find_folder(home, path + 2);
	file_close(&home);
	return folder;
}

static bool search_folders(const char *list, u32 user, __typeof__(search_docker) *search_folder,
			   struct engine_search *search)
{
	char paths[CONFIG_TEXT], *rest;
	bool found = false;

	snprintf(paths, sizeof(paths), "%s", list);
	for (char *path = strtok_r(paths, ",", &rest); path && !found;
	     path = strtok_r(NULL, ",", &rest)) {
		const char *name = text_trim(path);
		int folder = find_folder(name, user);

		search->bytes_left = *name == '~' ? HOME_BYTES : SYSTEM_BYTES;
		found = folder >= 0 && search_folder(folder, search);
		file_close(&folder);
	}
	return found;
}

bool engines_find(const struct label_config *config, const struct cgroup_place *place,
		  struct container_names *names)
{
	struct engine_search search = { .id = place->container_id, .names = names };

	return search_folders(config->docker_folders, place->user, search_docker, &search) ||
	       search_folders(config->podman_folders, place->user, search_podman, &search);
}
