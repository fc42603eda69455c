#include "symbols/jit.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "symbols/file.h"
#include "symbols/perf_map.h"

#define MAP_PREFIX "/tmp/perf-"
#define START_TIME_FIELD 22
/* File times and start times both come from coarse clocks. */
#define CLOCK_SLACK_NS (50 * (s64)NS_PER_MS)

struct jit {
	struct binary binary; /* its path is the map's, as the process sees it */
	u32 pid;
	bool recorded, ended;
	bool vouched; /* it is under symfs */
	u64 root;
	uid_t owner;
	u64 start_ticks; /* 0 if the process was not seen alive */
	int folder;	 /* the process's /tmp */
	int fd, problem;
	u64 warning; /* its key in the store's jit_warnings, if it gave one */
	u64 inode;
	struct perf_map map;
};

bool path_is_shared_memory(const char *path)
{
	return !strncmp(path, "/memfd:", strlen("/memfd:")) ||
	       !strncmp(path, "/SYSV", strlen("/SYSV"));
}

static bool read_proc(u32 pid, const char *name, char *text, size_t size)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	file = fopen(path, "re");
	if (!file)
		return false;
	text[fread(text, 1, size - 1, file)] = '\0';
	fclose(file);
	return true;
}

static u64 read_start_ticks(u32 pid)
{
	char text[1024];
	const char *field = read_proc(pid, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;

	for (int i = 2; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

/* The last number on a line of /proc/PID/status. */
static u32 last_number(const char *status, const char *label, u32 otherwise)
{
	const char *line = strstr(status, label), *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

	return tab ? (u32)strtoul(tab, NULL, 10) : otherwise;
}

static int find_folder(struct jit *jit)
{
	struct binary_store *store = jit->binary.store;
	const char *symfs = store->options.symfs;
	char path[PATH_MAX];
	int root;
	u64 id;

	if (jit->recorded && symfs) {
		snprintf(path, sizeof(path), "%s%s", symfs, jit->binary.path);
		if (!access(path, F_OK)) {
			jit->vouched = true;
			*strrchr(path, '/') = '\0';
			return file_find_folder(OWN_ROOT, path);
		}
	}
	if (jit->recorded && !store->recorded_ns)
		return -ENOENT;
	if (!jit->start_ticks)
		return file_find_folder(OWN_ROOT, "/tmp");
	root = roots_of_process(&store->roots, jit->pid, &id);
	if (root < 0 || read_start_ticks(jit->pid) != jit->start_ticks)
		root = roots_find(&store->roots, jit->root);
	else
		jit->root = id;
	return root < 0 ? root : file_find_folder(root, "/tmp");
}

/* A map that was last written before the process began is that of an earlier one with its pid. */
static bool is_stale(const struct jit *jit, const struct stat *status)
{
	s64 slack = status->st_mtim.tv_nsec ? CLOCK_SLACK_NS : (s64)NS_PER_SEC;
	s64 start = boot_time_ns();

	if (jit->start_ticks)
		start += (s64)(jit->start_ticks * (NS_PER_SEC / (u64)sysconf(_SC_CLK_TCK)));
	else if (!jit->recorded)
		start = jit->binary.store->created_ns;
	return timespec_ns(status->st_mtim) < start - slack;
}

static int check(const struct jit *jit, const struct stat *status)
{
	if (jit->vouched)
		return 0;
	if (is_stale(jit, status))
		return -ENOENT;
	return status->st_uid == jit->owner || !status->st_uid ? 0 : FILE_FOREIGN;
}

/* Switches to the file that has the map's name now, if any does. */
static int open_map(struct jit *jit)
{
	struct binary_store *store = jit->binary.store;
	struct stat status;
	int fd, problem;

	if (jit->folder < 0)
		jit->folder = store_keep(store, find_folder(jit));
	if (jit->folder < 0)
		return -ENOENT;
	fd = file_open_entry(jit->folder, basename(jit->binary.path), &status);
	problem = fd < 0 ? fd : check(jit, &status);
	if (problem) {
		file_close(&fd);
		return problem;
	}
	if (status.st_ino != jit->inode)
		perf_map_free(&jit->map);
	jit->inode = status.st_ino;
	store_close(store, &jit->fd);
	jit->fd = store_keep(store, fd);
	return 0;
}

static void refresh(struct jit *jit, bool complete)
{
	struct stat status;

	jit->problem = open_map(jit);
	if (jit->fd < 0 || fstat(jit->fd, &status))
		return;
	jit->problem = perf_map_update(&jit->map, jit->fd, (u64)status.st_size, complete);
	if (!jit->problem && jit->map.bad_lines && !jit->map.table.symbols.count)
		jit->problem = FILE_DAMAGED;
}

/* A process gets a new binary with each exec and each reading of /proc, but has one map. */
static void warn_once(struct jit *jit)
{
	struct map *warnings = &jit->binary.store->jit_warnings;
	u64 key = (u64)jit->pid << 32 | (u32)jit->problem;

	if (jit->binary.warned || map_find(warnings, key))
		return;
	if (!jit->recorded && map_insert(warnings, key))
		jit->warning = key;
	binary_warn(&jit->binary, jit->problem, NULL);
}

static int jit_begin(struct binary *binary)
{
	struct jit *jit = (struct jit *)binary;

	if (!jit->ended)
		refresh(jit, jit->recorded);
	if (jit->problem == -ENOMEM)
		return -ENOMEM;
	/* Much generated code has no map, and that is nobody's fault. */
	if (jit->problem && jit->problem != -ENOENT)
		warn_once(jit);
	return 0;
}

static int jit_find(struct binary *binary, UNUSED const struct profile_mapping *mapping,
		    u64 address, struct source_lines *lines)
{
	if (symtab_find(&((struct jit *)binary)->map.table, address, lines->buffer))
		source_lines_set(lines, lines->buffer);
	return 0;
}

static size_t jit_memory(const struct binary *binary)
{
	const struct jit *jit = (const struct jit *)binary;

	return jit->ended ? 0 : symtab_memory(&jit->map.table);
}

static void jit_shed(struct binary *binary, enum shed what)
{
	struct jit *jit = (struct jit *)binary;

	if (what == SHED_TABLES && !jit->ended)
		perf_map_free(&jit->map);
	if (what == SHED_DESCRIPTORS) {
		store_close(binary->store, &jit->fd);
		store_close(binary->store, &jit->folder);
	}
}

static void jit_destroy(struct binary *binary)
{
	struct jit *jit = (struct jit *)binary;

	jit_shed(binary, SHED_DESCRIPTORS);
	perf_map_free(&jit->map);
	map_remove(&binary->store->jit_warnings, jit->warning);
}

static struct jit *jit_new(struct binary_store *store, const char *path)
{
	static const struct binary_kind kind = { .begin = jit_begin,
						 .find = jit_find,
						 .memory = jit_memory,
						 .shed = jit_shed,
						 .destroy = jit_destroy };
	struct jit *jit = store_add(store, &kind, sizeof(*jit), path, NULL);

	if (jit) {
		jit->folder = jit->fd = -1;
		jit->owner = geteuid();
	}
	return jit;
}

u64 jit_open(struct binary_store *store, u32 pid)
{
	struct map_entry *entry = map_insert(&store->jit_maps, pid);
	char status[8192] = "", path[32];
	struct jit *jit;

	if (!entry || entry->value)
		return entry ? entry->value : 0;
	store_make_room(store, true);
	read_proc(pid, "status", status, sizeof(status));
	snprintf(path, sizeof(path), MAP_PREFIX "%u.map", last_number(status, "\nNStgid:", pid));
	jit = jit_new(store, path);
	if (!jit)
		return 0;
	jit->pid = pid;
	jit->owner = last_number(status, "\nUid:", jit->owner);
	jit->start_ticks = read_start_ticks(pid);
	/* A process that has ended has no root, but it may have had ours. */
	if (!root_id_of(pid) && last_number(status, "\nNStgid:", pid) == pid)
		jit->start_ticks = 0;
	open_map(jit);
	entry->value = jit->binary.id;
	return entry->value;
}

/* The next process with this pid will overwrite the map, so this is the last chance to read it. */
void binary_store_forget_process(struct binary_store *store, u32 pid)
{
	const struct map_entry *entry = map_find(&store->jit_maps, pid);
	struct jit *jit = entry ? (struct jit *)store_get(store, entry->value) : NULL;

	map_remove(&store->jit_maps, pid);
	if (!jit)
		return;
	refresh(jit, true);
	jit->ended = true;
	jit_shed(&jit->binary, SHED_DESCRIPTORS);
}

u64 jit_refer(struct binary_store *store, u32 pid, const char *path)
{
	struct binary_key key = { .type = KEY_RECORDED_JIT };
	char map_path[32];
	struct jit *jit;

	if (!strncmp(path, MAP_PREFIX, strlen(MAP_PREFIX)))
		pid = (u32)strtoul(path + strlen(MAP_PREFIX), NULL, 10);
	snprintf(map_path, sizeof(map_path), MAP_PREFIX "%u.map", pid);
	jit = store_find(store, &key, map_path);
	if (!jit)
		jit = jit_new(store, map_path);
	if (!jit)
		return 0;
	jit->recorded = true;
	return store_index(&jit->binary, &key);
}
